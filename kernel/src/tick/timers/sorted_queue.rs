//! Timers in order, as a flat array that is read from the front.
//!
//! A `VecDeque` would do, but wrapping its indexes costs a third of a repeating timer's instructions.

use super::bursts::{Burst, FetchedEnd};
use super::near::Timer;

/// The most timers that are put in front at once.
pub(super) const FRONT_ROOM: usize = 32;

#[derive(Default)]
pub(super) struct SortedQueue {
    timers: Vec<Timer>,
    /// Those before this have been taken.
    next: usize,
    fetched: FetchedEnd,
}

impl SortedQueue {
    #[inline(always)]
    pub(super) fn as_slice(&self) -> &[Timer] {
        &self.timers[self.next..]
    }

    #[inline(always)]
    pub(super) fn len(&self) -> usize {
        self.timers.len() - self.next
    }

    #[inline(always)]
    pub(super) fn front(&self) -> Option<&Timer> {
        self.get(0)
    }

    #[inline(always)]
    pub(super) fn get(&self, place: usize) -> Option<&Timer> {
        self.timers.get(self.next + place)
    }

    #[inline(always)]
    pub(super) fn back(&self) -> Option<Timer> {
        (self.next < self.timers.len()).then(|| self.timers[self.timers.len() - 1])
    }

    #[inline(always)]
    pub(super) fn next_burst(&mut self) -> Option<Burst> {
        (self.fetched).advance(&self.timers, self.next, |timer| timer.spot)
    }

    /// It must not be empty.
    #[inline(always)]
    pub(super) fn pop_front(&mut self) {
        self.next += 1;
    }

    #[inline(always)]
    pub(super) fn has_room(&self) -> bool {
        self.timers.len() != self.timers.capacity()
    }

    #[inline(always)]
    pub(super) fn push_back(&mut self, timer: Timer) {
        if !self.has_room() {
            self.make_room(1);
        }
        self.timers.push(timer);
    }

    #[inline]
    pub(super) fn extend(&mut self, timers: impl ExactSizeIterator<Item = Timer>) {
        self.reserve(timers.len());
        self.timers.extend(timers);
    }

    #[inline]
    pub(super) fn extend_from_slice(&mut self, timers: &[Timer]) {
        self.reserve(timers.len());
        self.timers.extend_from_slice(timers);
    }

    #[inline]
    fn reserve(&mut self, count: usize) {
        if self.timers.len() + count > self.timers.capacity() {
            self.make_room(count);
        }
    }

    pub(super) fn prepend(&mut self, timers: &[Timer]) {
        if self.next < timers.len() {
            self.timers.splice(0..0, [timers[0]; FRONT_ROOM]);
            self.next += FRONT_ROOM;
        }
        self.next -= timers.len();
        self.timers[self.next..][..timers.len()].copy_from_slice(timers);
    }

    pub(super) fn copy_from(&mut self, other: &Self) {
        other.as_slice().clone_into(&mut self.timers);
        self.fetched = FetchedEnd::default();
        self.next = 0;
    }

    pub(super) fn retain(&mut self, is_kept: impl FnMut(&Timer) -> bool) {
        self.timers.drain(..std::mem::take(&mut self.next));
        self.timers.retain(is_kept);
    }

    /// Closes up the places of the taken timers. It leaves room for as many again as it moved, which pays for
    /// the next time.
    #[cold]
    fn make_room(&mut self, count: usize) {
        let kept = self.next.min(FRONT_ROOM);
        self.timers.drain(..self.next - kept);
        self.next = kept;
        self.timers.reserve(count + self.len());
    }
}
