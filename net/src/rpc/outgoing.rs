//! One connection's RPCs, from being queued until they are known to have arrived.
//!
//! A verdict is never wrong, so sending again only what was reported lost gives exactly once, and only
//! ordered RPCs need numbers. A reliable one on a ghost goes only where the peer has that ghost, and
//! holds it until this RPC and all before it have arrived.

use std::collections::VecDeque;
use std::time::Duration;

use super::{Guarantee, ORDER_BITS, WINDOW, WINDOW_WORDS};
use crate::bits::Blob;
use crate::ghosts::GhostTable;
use crate::packet::{Body, Note, Sort};

/// What may wait.
const MAX_RELIABLE_WORDS: usize = (1 << 20) / 8;
const MAX_RELIABLE: usize = 1 << 15;
const MAX_UNGUARANTEED_WORDS: usize = (64 << 10) / 8;
const MAX_UNGUARANTEED_WAIT: Duration = Duration::from_millis(500);

#[derive(Clone, Copy)]
struct Message {
    /// In words, counted from the connection's start.
    start: u64,
    queued: Duration,
    ghost: Option<u32>,
    kind: u16,
    order: Option<u16>,
    has_arrived: bool,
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

    /// Returns whether it fitted.
    fn write(&self, message: &Message, body: &mut Body<'_>) -> bool {
        let blob = Blob::first_in(&self.words[(message.start - self.words_dropped) as usize..]);
        let fits = body.admit(std::iter::once(blob));
        if fits {
            body.start(Sort::Rpc);
            body.bits.write_varint(message.kind.into());
            (message.order.iter())
                .for_each(|&order| body.bits.write_bits(order.into(), ORDER_BITS));
            body.bits.write_varint(blob.len_bits() as u64);
            blob.copy_to(body.bits);
        }
        fits
    }
}

#[derive(Default)]
pub(crate) struct RpcSender {
    reliable: Queue,
    /// The serial of the oldest of those, and how many of them have been sent or blocked.
    first_serial: u64,
    begun: usize,
    next_order: u16,
    /// Serials to send again, and those whose ghosts the peer may lack.
    lost: VecDeque<u64>,
    blocked: Vec<u64>,
    unguaranteed: Queue,
    /// While not all fit, the two queues take turns to go first.
    is_unguaranteed_first: bool,
    pub(crate) dropped: u64,
}

impl RpcSender {
    /// Returns false if a reliable one finds no room.
    #[must_use]
    pub(crate) fn add(
        &mut self,
        kind: u16,
        guarantee: Guarantee,
        ghost: Option<u32>,
        blob: Blob<'_>,
        now: Duration,
        table: &mut GhostTable,
    ) -> bool {
        let (queue, max_words) = match guarantee {
            Guarantee::Unguaranteed => (&mut self.unguaranteed, MAX_UNGUARANTEED_WORDS),
            _ => (&mut self.reliable, MAX_RELIABLE_WORDS),
        };
        if queue.words_before(queue.end()) + blob.0.len() > max_words
            || queue.messages.len() == MAX_RELIABLE
        {
            self.dropped += 1;
            return guarantee == Guarantee::Unguaranteed;
        }
        let order = (guarantee == Guarantee::Ordered).then_some(self.next_order);
        self.next_order = self.next_order.wrapping_add(order.is_some().into());
        queue.push(
            Message {
                start: 0,
                queued: now,
                ghost,
                kind,
                order,
                has_arrived: false,
            },
            blob,
        );
        ghost.into_iter().for_each(|ghost| table.hold(ghost));
        true
    }

    pub(crate) fn queued_bytes(&self) -> usize {
        [&self.reliable, &self.unguaranteed]
            .iter()
            .map(|queue| 8 * queue.words_before(queue.end()))
            .sum()
    }

    pub(crate) fn has_work(&self) -> bool {
        self.next_reliable().is_some() || !self.unguaranteed.messages.is_empty()
    }

    /// Its place in the queue.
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

    /// `first_carried` is the table's serial at the start of this packet.
    pub(crate) fn fill(
        &mut self,
        body: &mut Body<'_>,
        table: &mut GhostTable,
        first_carried: u32,
        now: Duration,
    ) {
        let start = body.bits.len_bits();
        if self.is_unguaranteed_first {
            self.fill_unguaranteed(body, table, now);
        }
        self.fill_reliable(body, table, first_carried);
        self.fill_unguaranteed(body, table, now);
        self.is_unguaranteed_first ^= body.bits.len_bits() > start && self.has_work();
    }

    fn fill_reliable(&mut self, body: &mut Body<'_>, table: &GhostTable, first_carried: u32) {
        while let Some(place) = self.next_reliable() {
            let (message, serial) = (
                &self.reliable.messages[place],
                self.first_serial + place as u64,
            );
            if message
                .ghost
                .is_some_and(|ghost| !table.is_there(ghost, first_carried))
            {
                self.blocked.push(serial);
            } else if self.reliable.write(message, body) {
                body.notes.push_back(Note::Rpc { serial });
            } else {
                return;
            }
            self.begun += usize::from(self.lost.pop_front().is_none());
        }
    }

    fn fill_unguaranteed(&mut self, body: &mut Body<'_>, table: &mut GhostTable, now: Duration) {
        while let Some(&message) = self.unguaranteed.messages.front() {
            let is_stale = now > message.queued + MAX_UNGUARANTEED_WAIT;
            if !is_stale && !self.unguaranteed.write(&message, body) {
                return;
            }
            self.dropped += u64::from(is_stale);
            self.unguaranteed.messages.pop_front();
            message
                .ghost
                .into_iter()
                .for_each(|ghost| table.let_go(ghost));
        }
    }

    pub(crate) fn settle(&mut self, serial: u64, is_delivered: bool, table: &mut GhostTable) {
        if !is_delivered {
            return self.lost.push_back(serial);
        }
        self.reliable.messages[(serial - self.first_serial) as usize].has_arrived = true;
        while let Some(message) = self
            .reliable
            .messages
            .pop_front_if(|message| message.has_arrived)
        {
            (self.first_serial, self.begun) = (self.first_serial + 1, self.begun - 1);
            message
                .ghost
                .into_iter()
                .for_each(|ghost| table.let_go(ghost));
        }
    }

    /// After verdicts, which may have been on the creations that these wait for.
    pub(crate) fn unblock(&mut self) {
        self.lost.extend(self.blocked.drain(..));
    }
}
