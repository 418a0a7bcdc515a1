//! A growable first-in, first-out buffer of records, for one thread.

use std::mem::{self, ManuallyDrop};
use std::ptr;

use super::reader::copy_records;
use super::{Held, Letter, Raw, Reader, Records, Span, Words};
use crate::base::fault::contain;
use crate::event::envelope::Envelope;

/// Positions in a queue are plain indexes.
const NO_WRAP: u64 = u64::MAX;

/// Owns the records between `head` and `tail`. Those two lie apart, so that no wide load stalls on a store to one.
#[repr(C)]
pub(crate) struct Queue {
    head: u64,
    words: Words,
    tail: u64,
    owns_data: bool,
}

impl Default for Queue {
    fn default() -> Self {
        Self {
            words: Words::new(0),
            head: 0,
            tail: 0,
            owns_data: false,
        }
    }
}

impl Queue {
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.head == self.tail
    }

    /// Moves `records` to the back, unless the queue would then hold more than `max_words`.
    #[inline(always)]
    #[must_use]
    pub(crate) fn push(&mut self, records: &mut impl Records, max_words: usize) -> bool {
        let words = records.words();
        let fits = self.fits_in_place(words, max_words) || self.make_room_within(words, max_words);
        if fits {
            // SAFETY: there is room now.
            unsafe { self.put(records) };
        }
        fits
    }

    /// Like `push`, for a raw record, unless the buffer would have to grow or slide.
    #[inline(always)]
    #[must_use]
    pub(crate) fn push_in_place(&mut self, records: &mut Raw<'_>, max_words: usize) -> bool {
        let fits = self.fits_in_place(records.words(), max_words);
        if fits {
            // SAFETY: it fits.
            unsafe { self.put(records) };
        }
        fits
    }

    /// Records that have been read count too, so this may say no where `make_room_within` would succeed.
    #[inline(always)]
    fn fits_in_place(&self, words: usize, max_words: usize) -> bool {
        let tail = self.tail as usize;
        words <= self.words.len() - tail && tail + words <= max_words
    }

    #[cold]
    fn make_room_within(&mut self, words: usize, max_words: usize) -> bool {
        let fits = self.words().saturating_add(words) <= max_words;
        if fits {
            self.reserve(words);
        }
        fits
    }

    /// Moves `records` to the back.
    #[inline(always)]
    pub(crate) fn push_unlimited(&mut self, records: &mut impl Records) {
        self.reserve(records.words());
        // SAFETY: there is room now.
        unsafe { self.put(records) };
    }

    /// Moves the event to the back, with a copy of the envelope. Does nothing if the event has gone.
    #[inline(always)]
    pub(crate) fn push_held(&mut self, envelope: &Envelope<'_>, event: &mut Held<'_>) {
        let Some(place) = event.give_up() else { return };
        let owning = envelope.receiver.filter(|_| envelope.owns_data());
        let copy = ManuallyDrop::new(owning.cloned());
        let envelope = Envelope {
            receiver: copy.as_ref().or(envelope.receiver),
            ..*envelope
        };
        // SAFETY: neither the event nor the receiver's copy is used or dropped here again. A receiver that was not
        // copied owns nothing.
        self.push_unlimited(&mut unsafe { Letter::at(envelope, place) });
    }

    /// Trades with `other`, if this is empty: it takes the records, and gives its buffer.
    #[inline(always)]
    pub(crate) fn refill_from(&mut self, other: &mut Self) {
        if self.is_empty() {
            mem::swap(&mut self.words, &mut other.words);
            self.head = other.head;
            self.tail = other.tail;
            self.owns_data = other.owns_data;
            other.disown();
        }
    }

    /// # Safety
    /// There is room for `records` after `tail`.
    #[inline(always)]
    unsafe fn put(&mut self, records: &mut impl Records) {
        let (tail, words) = (self.tail, records.words());
        // SAFETY: the caller vouches for the room, and `disown` follows.
        unsafe { records.copy_to(&mut self.words.span(NO_WRAP, tail)) };
        if records.owns_data() {
            self.owns_data = true;
        }
        records.disown();
        self.tail = tail + words as u64;
    }

    #[inline]
    pub(crate) fn reader(&mut self) -> Reader<'_> {
        // SAFETY: `head..tail` are whole records, and the borrow keeps them in place and private.
        unsafe { Reader::new(self.front(), &mut self.head, self.tail) }
    }

    /// Drops what is left and starts again at the beginning of the buffer.
    pub(crate) fn clear(&mut self) {
        if self.owns_data {
            self.reader().discard_all();
        }
        self.disown();
    }

    /// Like `clear`, and returns how many records there were.
    pub(crate) fn discard_counting(&mut self) -> u64 {
        let mut records = 0;
        while !self.is_empty() {
            // A destructor's panic has been printed, and the record is passed all the same.
            let _ = contain(|| self.reader().discard());
            records += 1;
        }
        self.disown();
        records
    }

    /// Trades places with `other` if that has the larger buffer.
    #[inline]
    pub(crate) fn keep_larger(&mut self, other: &mut Self) {
        if other.words.len() > self.words.len() {
            mem::swap(self, other);
        }
    }

    fn front(&self) -> Span {
        self.words.span(NO_WRAP, self.head)
    }

    #[inline(always)]
    fn reserve(&mut self, words: usize) {
        if words > self.words.len() - self.tail as usize {
            self.make_room(words);
        }
    }

    /// Slides the records to the start of the buffer, or of a larger one.
    #[cold]
    fn make_room(&mut self, more_words: usize) {
        let held = self.words();
        let needed = held.saturating_add(more_words);
        let larger = (needed > self.words.len() / 2)
            .then(|| Words::new(needed.max(self.words.len() * 2).max(32)));
        let start = larger.as_ref().unwrap_or(&self.words).span(NO_WRAP, 0);
        // SAFETY: either buffer has room for the `held` words; `copy` allows them to overlap.
        unsafe { ptr::copy(self.front().record(), start.record(), held) };
        if let Some(larger) = larger {
            self.words = larger;
        }
        self.head = 0;
        self.tail = held as u64;
    }
}

// SAFETY: `head..tail` are whole records, `push` keeps `owns_data` true of them, and `disown`
// forgets them all.
unsafe impl Records for Queue {
    #[inline(always)]
    fn words(&self) -> usize {
        (self.tail - self.head) as usize
    }

    #[inline]
    fn owns_data(&self) -> bool {
        self.owns_data
    }

    unsafe fn copy_to(&self, span: &mut Span) {
        // SAFETY: the source is whole records, and the caller made room for them.
        unsafe { copy_records(self.front(), span, self.words()) };
    }

    #[inline]
    fn disown(&mut self) {
        self.head = 0;
        self.tail = 0;
        self.owns_data = false;
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        self.clear();
    }
}
