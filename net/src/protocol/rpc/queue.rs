//! Messages that wait for a packet or for its verdict, first in and first out.

use std::collections::VecDeque;
use std::time::Duration;

use tickwright::Tick;

use crate::protocol::bits::{Blob, short_varint};
use crate::protocol::packet::{Body, Content, ORDER_BITS, Sort};

#[derive(Clone, Copy, Default)]
pub(super) struct Message {
    /// In words, counted from the connection's start.
    pub(super) start: u64,
    /// When an unguaranteed RPC is no longer worth sending.
    pub(super) expiry: Option<Duration>,
    /// The tick of a ghost's state or removal.
    pub(super) tick: Tick,
    /// The one that it holds.
    pub(super) ghost: Option<u32>,
    /// An RPC's kind, a ghost's id, or a part of a ghost.
    pub(super) subject: u32,
    pub(super) content: Content,
    pub(super) order: Option<u16>,
    /// It has a number that its kind does not imply.
    pub(super) is_labelled: bool,
    pub(super) has_arrived: bool,
    /// It was lost, or came before something that it waits for, so the states that were gated by it may have been dropped.
    pub(super) was_late: bool,
}

#[derive(Default)]
pub(super) struct Queue {
    pub(super) messages: VecDeque<Message>,
    /// Their blobs.
    words: Vec<u64>,
    words_dropped: u64,
}

impl Queue {
    #[inline]
    pub(super) fn end(&self) -> u64 {
        self.words_dropped + self.words.len() as u64
    }

    #[inline]
    pub(super) fn len_words(&self) -> usize {
        self.words_before(self.end())
    }

    /// From the oldest to that place.
    #[inline]
    pub(super) fn words_before(&self, place: u64) -> usize {
        self.messages
            .front()
            .map_or(0, |oldest| (place - oldest.start) as usize)
    }

    #[inline(always)]
    pub(super) fn push(&mut self, message: Message, blob: Blob<'_>) {
        if self.words.len() + blob.0.len() > self.words.capacity() {
            self.drop_spent_words();
        }
        let start = self.end();
        // Filled where it lies: copying it just after its fields were written one by one would stall.
        *self.messages.push_back_mut(Message::default()) = Message { start, ..message };
        // Most are a few words, which are not worth a call to `memcpy`.
        blob.0.iter().for_each(|&word| self.words.push(word));
    }

    #[cold]
    fn drop_spent_words(&mut self) {
        let spent = self.words.len() - self.len_words();
        if spent > self.words.len() / 2 {
            self.words.drain(..spent);
            self.words_dropped += spent as u64;
        }
    }

    #[inline(always)]
    pub(super) fn blob_of(&self, message: &Message) -> Blob<'_> {
        Blob::first_in(&self.words[(message.start - self.words_dropped) as usize..])
    }

    /// Returns whether it fitted.
    #[inline(always)]
    pub(super) fn write(&self, message: &Message, body: &mut Body<'_>) -> bool {
        let blob = match message.content {
            Content::Nothing => Blob::EMPTY,
            _ => self.blob_of(message),
        };
        if !body.admit(0, std::iter::once(blob)) {
            return false;
        }
        if let Some(order) = message.order.filter(|_| message.is_labelled) {
            body.start(Sort::Numbered);
            body.label(order, message.content, message.subject, message.tick);
            body.bits.write_varint(blob.len_bits() as u64);
            blob.copy_to(body.bits);
            return true;
        }
        let (mut head, mut head_bits) = body.code_of(Sort::Rpc);
        let order = (message.order).map_or((0, 0), |order| {
            (u64::from(order) % (1 << ORDER_BITS), ORDER_BITS)
        });
        for (value, bits) in [short_varint(message.subject as u16), order] {
            head |= value << head_bits;
            head_bits += bits;
        }
        body.bits.with_cursor(|cursor| {
            let (len, len_bits) = short_varint(blob.len_bits() as u16);
            cursor.put(head, head_bits);
            cursor.put(len, len_bits);
            let mut left = blob.len_bits() as u32;
            for &word in blob.bits() {
                cursor.put(word, left.min(64));
                left = left.saturating_sub(64);
            }
        });
        true
    }
}
