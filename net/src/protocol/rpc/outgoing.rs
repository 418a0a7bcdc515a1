//! One connection's RPCs, from being queued until they are known to have arrived.
//!
//! A verdict is never wrong, so sending again only what was reported lost gives exactly once, and only
//! ordered RPCs need numbers. So do the pieces of a large one, and all that concerns a ghost: any RPC on it,
//! the state that this is to find, and its removal. Each of those holds the ghost until it and all before
//! it have arrived.

use std::collections::VecDeque;
use std::time::Duration;

use tickwright::Tick;

use super::{Guarantee, WINDOW, WINDOW_WORDS};
use crate::protocol::bits::Blob;
use crate::protocol::packet::{Body, Content, Note, ORDER_BITS, Sort};

/// What may wait.
const MAX_RELIABLE_WORDS: usize = (1 << 20) / 8;
const MAX_RELIABLE: usize = 1 << 15;
const MAX_UNGUARANTEED_WORDS: usize = (64 << 10) / 8;
const MAX_UNGUARANTEED_WAIT: Duration = Duration::from_millis(500);

/// Keeps a ghost's later changes behind the numbered messages that concern it.
pub(crate) trait GhostHolds {
    /// A message on the ghost has been queued, with the number `order`.
    fn hold(&mut self, ghost: u32, order: u16);

    /// One of the ghost's messages has been sent for the first time.
    fn note_begun(&mut self, ghost: u32);
}

/// An encoded RPC, for one connection.
pub(crate) struct Outbound<'a> {
    pub(crate) kind: u16,
    pub(crate) guarantee: Guarantee,
    pub(crate) ghost: Option<u32>,
    pub(crate) is_in_pieces: bool,
    pub(crate) blobs: &'a [u64],
}

#[derive(Clone, Copy, Default)]
struct Message {
    /// In words, counted from the connection's start.
    start: u64,
    /// When an unguaranteed RPC is no longer worth sending.
    expiry: Option<Duration>,
    /// The tick of a ghost's state or removal.
    tick: Tick,
    ghost: Option<u32>,
    kind: u16,
    content: Content,
    order: Option<u16>,
    /// It has a number that its kind does not imply.
    is_labelled: bool,
    has_arrived: bool,
    /// It was lost, or came before an earlier one, so the states that were gated by it may have been dropped.
    was_late: bool,
}

/// Messages, first in and first out, with their blobs.
#[derive(Default)]
struct Queue {
    messages: VecDeque<Message>,
    words: Vec<u64>,
    words_dropped: u64,
}

impl Queue {
    fn end(&self) -> u64 {
        self.words_dropped + self.words.len() as u64
    }

    /// From the oldest to that place.
    fn words_before(&self, place: u64) -> usize {
        self.messages
            .front()
            .map_or(0, |oldest| (place - oldest.start) as usize)
    }

    fn push(&mut self, message: Message, blob: Blob<'_>) {
        let spent = self.words.len() - self.words_before(self.end());
        if spent > self.words.len() / 2 {
            self.words.drain(..spent);
            self.words_dropped += spent as u64;
        }
        self.messages.push_back(Message {
            start: self.end(),
            ..message
        });
        self.words.extend_from_slice(blob.0);
    }

    fn blob_of(&self, message: &Message) -> Blob<'_> {
        Blob::first_in(&self.words[(message.start - self.words_dropped) as usize..])
    }

    /// Returns whether it fitted.
    fn write(&self, message: &Message, body: &mut Body<'_>) -> bool {
        let blob = match message.content {
            Content::Nothing => Blob::EMPTY,
            _ => self.blob_of(message),
        };
        if !body.admit(std::iter::once(blob)) {
            return false;
        }
        if let Some(order) = message.order.filter(|_| message.is_labelled) {
            let subject = message.ghost.filter(|_| message.content.is_of_ghost());
            let subject = subject.unwrap_or(message.kind.into());
            body.start(Sort::Numbered);
            body.label(order, message.content, subject, message.tick);
        } else {
            body.start(Sort::Rpc);
            body.bits.write_varint(message.kind.into());
            (message.order.iter())
                .for_each(|&order| body.bits.write_bits(order.into(), ORDER_BITS));
        }
        body.bits.write_varint(blob.len_bits() as u64);
        blob.copy_to(body.bits);
        true
    }
}

#[derive(Default)]
pub(crate) struct RpcSender {
    reliable: Queue,
    /// The serial of the oldest reliable message, and then how many reliable messages have been sent.
    first_serial: u64,
    begun: usize,
    next_order: u16,
    /// How many of them are RPCs, and their words. The rest is bounded by these and by the ghosts.
    rpc_count: usize,
    rpc_words: usize,
    /// Serials to send again.
    lost: VecDeque<u64>,
    unguaranteed: Queue,
    /// While not all fit, the two queues take turns to go first.
    is_unguaranteed_first: bool,
    pub(crate) dropped: u64,
    /// A reliable RPC is missing, so no later one may go.
    pub(crate) has_gap: bool,
}

impl RpcSender {
    pub(crate) fn has_room_for(&self, rpc: &Outbound<'_>) -> bool {
        let (reliable, loose) = (&self.reliable, &self.unguaranteed);
        let has_room =
            self.rpc_words + rpc.blobs.len() <= MAX_RELIABLE_WORDS && self.rpc_count < MAX_RELIABLE;
        let waiting_words = match rpc.ghost {
            _ if rpc.guarantee.is_reliable() => return has_room,
            // It must not take the room of the reliable ones.
            Some(_) if self.rpc_count > MAX_RELIABLE / 2 => return false,
            Some(_) => (reliable.messages.get(self.begun))
                .map_or(0, |next| (reliable.end() - next.start) as usize),
            None => loose.words_before(loose.end()),
        };
        waiting_words + rpc.blobs.len() <= MAX_UNGUARANTEED_WORDS
    }

    pub(crate) fn add(&mut self, rpc: &Outbound<'_>, now: Duration, table: &mut impl GhostHolds) {
        let is_ordered = rpc.guarantee == Guarantee::Ordered;
        let message = Message {
            expiry: (!rpc.guarantee.is_reliable()).then(|| now + MAX_UNGUARANTEED_WAIT),
            ghost: rpc.ghost,
            kind: rpc.kind,
            content: Content::Rpc,
            is_labelled: rpc.is_in_pieces || rpc.ghost.is_some() && !is_ordered,
            ..Message::default()
        };
        if message.expiry.is_some() && rpc.ghost.is_none() {
            return self.unguaranteed.push(message, Blob(rpc.blobs));
        }
        let mut blobs = Blob::all_in(rpc.blobs).peekable();
        while let Some(blob) = blobs.next() {
            let content = match (rpc.is_in_pieces, blobs.peek()) {
                (false, _) => Content::Rpc,
                (true, Some(_)) => Content::Piece,
                (true, None) => Content::LastPiece,
            };
            self.rpc_count += 1;
            self.rpc_words += blob.0.len();
            self.push(Message { content, ..message }, is_ordered, blob, table);
        }
    }

    /// Queues a ghost's state or removal.
    pub(crate) fn add_ghost(
        &mut self,
        content: Content,
        ghost: u32,
        tick: Tick,
        blob: Blob<'_>,
        table: &mut impl GhostHolds,
    ) {
        let message = Message {
            tick,
            ghost: Some(ghost),
            content,
            is_labelled: true,
            ..Message::default()
        };
        self.push(message, false, blob, table);
    }

    fn push(
        &mut self,
        message: Message,
        is_ordered: bool,
        blob: Blob<'_>,
        table: &mut impl GhostHolds,
    ) {
        let order = (is_ordered || message.is_labelled).then_some(self.next_order);
        if let Some(ghost) = message.ghost {
            table.hold(ghost, self.next_order);
        }
        self.next_order = self.next_order.wrapping_add(order.is_some().into());
        self.reliable.push(Message { order, ..message }, blob);
    }

    /// Counts RPCs, and not the ghosts' states that go with them.
    pub(crate) fn queued_bytes(&self) -> usize {
        8 * (self.rpc_words + self.unguaranteed.words_before(self.unguaranteed.end()))
    }

    pub(crate) fn has_work(&self) -> bool {
        self.next_reliable().is_some() || !self.unguaranteed.messages.is_empty()
    }

    /// The place in the queue of the next reliable message to send.
    fn next_reliable(&self) -> Option<usize> {
        let is_in_window = |next: &Message| {
            self.begun < WINDOW && self.reliable.words_before(next.start) < WINDOW_WORDS
        };
        let fresh = || {
            self.reliable
                .messages
                .get(self.begun)
                .is_some_and(is_in_window)
                .then_some(self.begun)
        };
        self.lost
            .front()
            .map(|&serial| (serial - self.first_serial) as usize)
            .or_else(fresh)
    }

    pub(crate) fn fill(&mut self, body: &mut Body<'_>, table: &mut impl GhostHolds, now: Duration) {
        let start = body.bits.len_bits();
        if self.is_unguaranteed_first {
            self.fill_unguaranteed(body, now);
        }
        self.fill_reliable(body, table, now);
        self.fill_unguaranteed(body, now);
        self.is_unguaranteed_first ^= body.bits.len_bits() > start && self.has_work();
    }

    fn fill_reliable(&mut self, body: &mut Body<'_>, table: &mut impl GhostHolds, now: Duration) {
        while let Some(place) = self.next_reliable() {
            let message = &mut self.reliable.messages[place];
            if message.expiry.take_if(|expiry| now > *expiry).is_some() {
                message.content = Content::Nothing;
                self.dropped += 1;
            }
            let (message, serial) = (*message, self.first_serial + place as u64);
            if !self.reliable.write(&message, body) {
                return;
            }
            body.notes.push_back(Note::Rpc { serial });
            if self.lost.pop_front().is_none() {
                self.begun += 1;
                (message.ghost.into_iter()).for_each(|ghost| table.note_begun(ghost));
            }
        }
    }

    fn fill_unguaranteed(&mut self, body: &mut Body<'_>, now: Duration) {
        while let Some(&message) = self.unguaranteed.messages.front() {
            let is_stale = Some(now) > message.expiry;
            if !is_stale && !self.unguaranteed.write(&message, body) {
                return;
            }
            self.dropped += u64::from(is_stale);
            self.unguaranteed.messages.pop_front();
        }
    }

    /// `let_go` is given the ghost of each message that is done with, and whether that message was late.
    pub(crate) fn settle(
        &mut self,
        serial: u64,
        is_delivered: bool,
        mut let_go: impl FnMut(u32, bool),
    ) {
        let (queue, place) = (&mut self.reliable, (serial - self.first_serial) as usize);
        let message = &mut queue.messages[place];
        message.was_late |= !is_delivered || place > 0;
        message.has_arrived = is_delivered;
        if !is_delivered {
            if message.expiry.take().is_some() {
                message.content = Content::Nothing;
            }
            return self.lost.push_back(serial);
        }
        while let Some(message) = queue.messages.pop_front_if(|message| message.has_arrived) {
            self.first_serial += 1;
            self.begun -= 1;
            if !message.content.is_of_ghost() {
                self.rpc_count -= 1;
                self.rpc_words -= queue.blob_of(&message).0.len();
            }
            (message.ghost.into_iter()).for_each(|ghost| let_go(ghost, message.was_late));
        }
    }
}
