//! One connection's RPCs, from being queued until they are known to have arrived.
//!
//! A verdict is never wrong, so sending again only what was reported lost gives exactly once, and only
//! ordered RPCs need numbers. So do the records that name parcels, and all that concerns a ghost: any RPC on it,
//! the state that this is to find, and its removal. Each of those holds the ghost until it and all before
//! it have arrived.
//!
//! A large RPC takes its number only once its pieces have gone, so that it holds up no ghost. If it is ordered, later
//! ordered RPCs wait with it. One on a ghost cannot wait, since its state would be outdated, so it numbers them all.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use tickwright::{Side, Tick};

use super::parcels::{Purpose, SentParcels};
use super::queue::{Message, Queue};
use super::{Guarantee, ParcelId, PartOf, WINDOW, WINDOW_WORDS};
use crate::protocol::bits::{BitString, BitWriter, Blob};
use crate::protocol::packet::{Body, Content, Note};

/// What may wait.
const MAX_RELIABLE_WORDS: usize = (1 << 20) / 8;
const MAX_RELIABLE: usize = 1 << 15;
const MAX_PARCEL_BYTES: usize = 32 << 20;
const MAX_UNGUARANTEED_WORDS: usize = (64 << 10) / 8;
const MAX_UNGUARANTEED_WAIT: Duration = Duration::from_millis(500);

/// Keeps a ghost's later changes behind the numbered messages that concern it.
pub(crate) trait GhostHolds {
    /// A message on the ghost has been queued, with the number `order`.
    fn hold(&mut self, ghost: u32, order: u16);

    /// One of the ghost's messages has been sent for the first time.
    fn note_begun(&mut self, ghost: u32);

    /// The edit of that part has been named, so a state that is queued from now on can show it.
    fn note_edited(&mut self, part: PartOf);
}

/// An encoded RPC, for one connection.
pub(crate) struct Outbound<'a> {
    pub(crate) kind: u16,
    pub(crate) guarantee: Guarantee,
    pub(crate) ghost: Option<u32>,
    pub(crate) payload: Payload<'a>,
}

#[derive(Clone, Copy)]
pub(crate) enum Payload<'a> {
    Record(Blob<'a>),
    Parcel(&'a Arc<BitString>),
}

pub(crate) struct RpcSender {
    /// This side.
    sender: Side,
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
    parcels: SentParcels,
    /// Ordered RPCs from a large one on, which have no numbers yet. The blob of a large one is its parcel's id.
    unnumbered: Queue,
    pub(crate) dropped: u64,
    /// A reliable RPC is missing, so no later one may go.
    pub(crate) has_gap: bool,
}

impl RpcSender {
    pub(crate) fn to(peer: Side) -> Self {
        Self {
            sender: match peer {
                // Only its limits matter, which are those of any client.
                Side::Server => Side::Client(tickwright::ClientId(0)),
                Side::Client(_) => Side::Server,
            },
            reliable: Queue::default(),
            first_serial: 0,
            begun: 0,
            next_order: 0,
            rpc_count: 0,
            rpc_words: 0,
            lost: VecDeque::new(),
            unguaranteed: Queue::default(),
            is_unguaranteed_first: false,
            parcels: SentParcels::default(),
            unnumbered: Queue::default(),
            dropped: 0,
            has_gap: false,
        }
    }

    #[inline(always)]
    pub(crate) fn has_room_for(&self, rpc: &Outbound<'_>) -> bool {
        let (reliable, loose) = (&self.reliable, &self.unguaranteed);
        let len_words = match rpc.payload {
            Payload::Record(blob) => blob.0.len(),
            Payload::Parcel(_) => 0,
        };
        let waiting_words = match rpc.ghost {
            _ if rpc.guarantee.is_reliable() => {
                return self.rpc_words + self.unnumbered.len_words() + len_words
                    <= MAX_RELIABLE_WORDS
                    && self.rpc_count + self.unnumbered.messages.len() < MAX_RELIABLE
                    && self.parcels.queued_bytes < MAX_PARCEL_BYTES;
            }
            // It must not take the room of the reliable ones.
            Some(_)
                if self.rpc_count > MAX_RELIABLE / 2
                    || self.parcels.queued_bytes > MAX_PARCEL_BYTES / 2 =>
            {
                return false;
            }
            Some(_) => (reliable.messages.get(self.begun))
                .map_or(0, |next| (reliable.end() - next.start) as usize),
            None => loose.len_words(),
        };
        waiting_words + len_words <= MAX_UNGUARANTEED_WORDS
    }

    #[inline(always)]
    pub(crate) fn add(&mut self, rpc: &Outbound<'_>, now: Duration, table: &mut impl GhostHolds) {
        let is_ordered = rpc.guarantee == Guarantee::Ordered;
        let mut must_wait = is_ordered && !self.unnumbered.messages.is_empty();
        if must_wait && rpc.ghost.is_some() {
            self.number_waiting(true, table);
            must_wait = false;
        }
        let blob = match rpc.payload {
            Payload::Record(blob) => blob,
            Payload::Parcel(bits) => return self.add_large(rpc, bits.clone(), table),
        };
        let message = Message {
            expiry: (!rpc.guarantee.is_reliable()).then(|| now + MAX_UNGUARANTEED_WAIT),
            ghost: rpc.ghost,
            subject: rpc.kind.into(),
            content: Content::Rpc,
            is_labelled: rpc.ghost.is_some() && !is_ordered,
            ..Message::default()
        };
        if message.expiry.is_some() && rpc.ghost.is_none() {
            return self.unguaranteed.push(message, blob);
        }
        match must_wait {
            true => self.keep_unnumbered(message, blob),
            false => self.push(message, is_ordered, blob, table),
        }
    }

    #[cold]
    fn add_large(&mut self, rpc: &Outbound<'_>, bits: Arc<BitString>, table: &mut impl GhostHolds) {
        let (kind, is_ordered) = (rpc.kind, rpc.guarantee == Guarantee::Ordered);
        let parcel = self.parcels.add(bits, Purpose::Rpc { kind, is_ordered });
        if rpc.ghost.is_some() {
            self.name(parcel, rpc.ghost, false, table);
        } else if is_ordered {
            let message = Message {
                content: Content::LargeRpc,
                ..Message::default()
            };
            self.keep_unnumbered(message, Blob(&Blob::handle_for(parcel.0)));
        }
    }

    #[cold]
    fn keep_unnumbered(&mut self, message: Message, blob: Blob<'_>) {
        self.unnumbered.push(message, blob);
    }

    /// Numbers the ordered RPCs that wait: all of them, or those before the first whose pieces have yet to go.
    #[cold]
    fn number_waiting(&mut self, takes_all: bool, table: &mut impl GhostHolds) {
        let mut waiting = std::mem::take(&mut self.unnumbered);
        while let Some(message) = waiting.messages.front() {
            let blob = waiting.blob_of(message);
            match blob.as_handle().map(ParcelId) {
                None => self.push(*message, true, blob, table),
                Some(id) if takes_all || self.parcels.has_all_gone(id) => {
                    self.name(id, None, false, table)
                }
                Some(_) => break,
            }
            waiting.messages.pop_front();
        }
        self.unnumbered = waiting;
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
            subject: ghost,
            content,
            is_labelled: true,
            ..Message::default()
        };
        self.push(message, false, blob, table);
    }

    /// Starts sending a patch of a large part. It is named once it has all gone, unless the caller hastens or discards it.
    pub(crate) fn add_edit(&mut self, part: PartOf, patch: Arc<BitString>) -> ParcelId {
        self.parcels.add(patch, Purpose::Edit(part))
    }

    /// Names an edit now, so that all later numbered records wait for it.
    pub(crate) fn hasten(&mut self, edit: ParcelId, table: &mut impl GhostHolds) {
        self.name(edit, None, false, table);
    }

    pub(crate) fn discard(&mut self, edit: ParcelId, table: &mut impl GhostHolds) {
        if self.parcels.cut_short(edit) {
            self.name(edit, None, true, table);
        }
    }

    #[cold]
    fn name(
        &mut self,
        parcel: ParcelId,
        ghost: Option<u32>,
        is_discarded: bool,
        table: &mut impl GhostHolds,
    ) {
        let (mut writer, mut words) = (BitWriter::new(), Vec::new());
        let (content, subject, ghost) = match self.parcels.name(parcel, &mut writer) {
            _ if is_discarded => (Content::Discard, 0, None),
            Purpose::Rpc { kind, .. } => (Content::LargeRpc, kind.into(), ghost),
            Purpose::Edit(part) => {
                table.note_edited(part);
                (Content::Edit, part.to_subject(), Some(part.ghost))
            }
        };
        Blob::append_record(&mut writer, &mut words);
        let message = Message {
            ghost,
            subject,
            content,
            is_labelled: true,
            was_late: true,
            ..Message::default()
        };
        self.push(message, false, Blob(&words), table);
    }

    #[inline(always)]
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
        if is_rpc(&message) {
            self.rpc_count += 1;
            self.rpc_words += blob.0.len();
        }
        self.next_order = self.next_order.wrapping_add(order.is_some().into());
        self.reliable.push(Message { order, ..message }, blob);
    }

    /// Counts RPCs and what they wait for, and not the other states of ghosts.
    pub(crate) fn queued_bytes(&self) -> usize {
        8 * (self.rpc_words + self.unnumbered.len_words() + self.unguaranteed.len_words())
            + self.parcels.queued_bytes
    }

    #[inline]
    pub(crate) fn has_work(&self) -> bool {
        !self.lost.is_empty()
            || self.may_begin_next()
            || !self.unguaranteed.messages.is_empty()
            || self.parcels.has_work(self.sender)
    }

    #[inline(always)]
    fn may_begin_next(&self) -> bool {
        self.reliable.messages.get(self.begun).is_some_and(|next| {
            self.begun < WINDOW && self.reliable.words_before(next.start) < WINDOW_WORDS
        })
    }

    pub(crate) fn fill(&mut self, body: &mut Body<'_>, table: &mut impl GhostHolds, now: Duration) {
        let start = body.bits.len_bits();
        if self.is_unguaranteed_first {
            self.fill_unguaranteed(body, now);
        }
        let has_room = self.fill_reliable(body, table, now);
        self.fill_unguaranteed(body, now);
        self.is_unguaranteed_first ^= body.bits.len_bits() > start && self.has_work();
        // Pieces must not use up the bytes for which a larger record waits.
        if has_room && self.unguaranteed.messages.is_empty() && self.parcels.has_work(self.sender) {
            while let Some((parcel, purpose)) = self.parcels.fill(body, self.sender) {
                match purpose {
                    Purpose::Rpc {
                        is_ordered: true, ..
                    } => self.number_waiting(false, table),
                    _ => self.name(parcel, None, false, table),
                }
            }
        }
    }

    /// Returns false if the packet is full.
    pub(crate) fn fill_reliable(
        &mut self,
        body: &mut Body<'_>,
        table: &mut impl GhostHolds,
        now: Duration,
    ) -> bool {
        while let Some(&serial) = self.lost.front() {
            if !self.write_reliable((serial - self.first_serial) as usize, body, now) {
                return false;
            }
            body.notes.push_back(Note::Rpcs { serial, count: 1 });
            self.lost.pop_front();
        }
        let first = self.begun;
        while self.may_begin_next() && self.write_reliable(self.begun, body, now) {
            let ghost = self.reliable.messages[self.begun].ghost;
            ghost.into_iter().for_each(|ghost| table.note_begun(ghost));
            self.begun += 1;
        }
        if self.begun > first {
            body.notes.push_back(Note::Rpcs {
                serial: self.first_serial + first as u64,
                count: (self.begun - first) as u32,
            });
        }
        !self.may_begin_next()
    }

    #[inline(always)]
    fn write_reliable(&mut self, place: usize, body: &mut Body<'_>, now: Duration) -> bool {
        let message = &mut self.reliable.messages[place];
        if message.expiry.take_if(|expiry| now > *expiry).is_some() {
            message.content = Content::Nothing;
            self.dropped += 1;
        }
        self.reliable.write(&self.reliable.messages[place], body)
    }

    fn fill_unguaranteed(&mut self, body: &mut Body<'_>, now: Duration) {
        while let Some(message) = self.unguaranteed.messages.front() {
            let is_stale = Some(now) > message.expiry;
            if !is_stale && !self.unguaranteed.write(message, body) {
                return;
            }
            self.dropped += u64::from(is_stale);
            self.unguaranteed.messages.pop_front();
        }
    }

    /// Takes the verdict on so many messages. `let_go` is given the ghost of each message that is done with, and
    /// whether that message was late.
    pub(crate) fn settle(
        &mut self,
        serials: std::ops::Range<u64>,
        is_delivered: bool,
        let_go: impl FnMut(u32, bool),
    ) {
        let first = (serials.start - self.first_serial) as usize;
        let mut is_late = !is_delivered || first > 0;
        for (serial, message) in serials.zip(self.reliable.messages.range_mut(first..)) {
            is_late |= message.content.has_parcel();
            message.was_late |= is_late;
            message.has_arrived = is_delivered;
            if !is_delivered {
                if message.expiry.take().is_some() {
                    message.content = Content::Nothing;
                }
                self.lost.push_back(serial);
            }
        }
        self.forget_arrived(let_go);
    }

    pub(crate) fn settle_piece(
        &mut self,
        (parcel, index): (u64, u32),
        is_delivered: bool,
        let_go: impl FnMut(u32, bool),
    ) {
        (self.parcels).settle(ParcelId(parcel), index as usize, is_delivered);
        self.forget_arrived(let_go);
    }

    fn forget_arrived(&mut self, mut let_go: impl FnMut(u32, bool)) {
        while let Some(message) = self.reliable.messages.front()
            && message.has_arrived
            && (!message.content.has_parcel() || self.parcels.close_oldest())
        {
            self.first_serial += 1;
            self.begun -= 1;
            if is_rpc(message) {
                self.rpc_count -= 1;
                self.rpc_words -= self.reliable.blob_of(message).0.len();
            }
            (message.ghost.into_iter()).for_each(|ghost| let_go(ghost, message.was_late));
            self.reliable.messages.pop_front();
        }
    }
}

fn is_rpc(message: &Message) -> bool {
    matches!(
        message.content,
        Content::Rpc | Content::Nothing | Content::LargeRpc
    )
}
