//! The bounded single-producer, single-consumer ring under every lane. All of it is wait-free.
//!
//! Positions count words and never wrap. The consumer owns the records in `head..tail` and the
//! producer owns the rest. Each side works from a private copy of both positions, and reads the
//! other's only when its copy runs out.
//!
//! ```text
//! | 0 ............................ capacity | overhang ........ 2 × capacity |
//! |unused|  free  | record | record | record that crosses |
//!                 ^ head                                  ^ tail (wraps to the end of "unused")
//! ```
//!
//! A record that crosses the end runs on into the overhang, and the words it would have wrapped to
//! stay unused. So records are contiguous, a push has no wrap-around branch, and anything no larger
//! than the capacity fits an empty ring. Only one crossing record exists at a time, because each
//! holds the ring's last word.
//!
//! A consumer that goes away drops what is queued, and must not miss an owning event that is
//! being pushed: somebody may be waiting on what it owns. Such pushes therefore pass the `gate`:
//!
//! ```text
//! gate  | 63 ........ end of the last owning push ........ 1 | closed: 0 |
//! ```
//!
//! Both the push and the closing change that one word, so exactly one side ends up with the event.

use std::task::{Context, Poll};

use crossbeam_utils::CachePadded;

use super::flag::Flag;
use crate::base::error::Refusal;
use crate::base::shim::Ordering::{Acquire, Relaxed, Release};
use crate::base::shim::{Arc, AtomicU64, AtomicWaker, CHECKS_INVARIANTS, RaceDetector};
use crate::erased::{Kind, Reader, Records, Run, Words};

const CLOSED: u64 = 1;
const WRITE_AHEAD_WORDS: u64 = 128;

struct Ring {
    tail: CachePadded<AtomicU64>,
    head: CachePadded<AtomicU64>,
    gate: CachePadded<AtomicU64>,
    /// The producer is gone, and `tail` is final.
    finished: Flag,
    high_water_words: AtomicU64,
    room: AtomicWaker,
    /// Wakes a consumer that is not the tick.
    arrival: AtomicWaker,
    capacity_words: u64,
    words: Words,
    races: RaceDetector,
}

impl Ring {
    /// Refuses pushes from now on. Returns the end of the last owning push.
    fn close(&self) -> u64 {
        // Acquire: pairs with the gate exchange in `Producer::publish`.
        let gate = self.gate.fetch_or(CLOSED, Acquire);
        self.room.wake();
        gate >> 1
    }
}

/// Makes a ring of at least `capacity_words`, rounded up to a power of two.
pub(crate) fn ring(capacity_words: usize) -> (Producer, Consumer) {
    let capacity_words = capacity_words.checked_next_power_of_two();
    let allocated_words = capacity_words.and_then(|words| words.checked_mul(2));
    let words = Words::new(allocated_words.expect("a ring's size is limited by its callers"));
    let capacity_words = words.len() as u64 / 2;
    let ring = Arc::new(Ring {
        tail: CachePadded::new(AtomicU64::new(0)),
        head: CachePadded::new(AtomicU64::new(0)),
        gate: CachePadded::new(AtomicU64::new(0)),
        finished: Flag::default(),
        high_water_words: AtomicU64::new(0),
        room: AtomicWaker::new(),
        arrival: AtomicWaker::new(),
        capacity_words,
        words,
        races: RaceDetector::new(capacity_words as usize),
    });
    let producer = Producer {
        ring: ring.clone(),
        tail: 0,
        limit: capacity_words,
    };
    let consumer = Consumer {
        ring,
        head: 0,
        released: 0,
        end: 0,
    };
    (producer, consumer)
}

/// The writing end.
pub(crate) struct Producer {
    ring: Arc<Ring>,
    tail: u64,
    /// Positions before this are known to be free.
    limit: u64,
}

impl Producer {
    pub(crate) fn capacity_words(&self) -> usize {
        self.ring.capacity_words as usize
    }

    /// Where the next push will start.
    pub(super) fn tail(&self) -> u64 {
        self.tail
    }

    /// Starts to take a line that a later push will write out of the consumer's cache.
    #[inline(always)]
    pub(super) fn fetch_ahead(&self) {
        let (ring, position) = (&*self.ring, self.tail + WRITE_AHEAD_WORDS);
        if position < self.limit {
            (ring.words.span(ring.capacity_words - 1, position)).fetch_for_writing();
        }
    }

    /// The most words that a push is sure to find room for.
    pub(crate) fn room_words(&mut self) -> usize {
        self.renew_limit();
        (self.limit - self.tail) as usize
    }

    #[inline(always)]
    pub(crate) fn is_closed(&self) -> bool {
        // Relaxed: the flag guards no data, and `publish` decides the races that matter.
        self.ring.gate.load(Relaxed) & CLOSED != 0
    }

    /// Wakes a consumer that waits in `poll_arrival`. A push by itself does not.
    pub(crate) fn announce(&self) {
        self.ring.arrival.wake();
    }

    /// Makes all of `records` visible at once, or leaves them with the caller.
    #[inline(always)]
    pub(crate) fn push(&mut self, records: &mut impl Records) -> Result<(), Refusal> {
        let words = records.words();
        self.check_room(words)?;
        let (ring, start) = (&*self.ring, self.tail);
        ring.races.write(start, start + words as u64);
        // SAFETY: `check_room` saw the consumer release these words, and the overhang holds a
        // record that crosses the end. The copies are published only together with `disown`.
        unsafe { records.copy_to(&mut ring.words.span(ring.capacity_words - 1, start)) };
        self.publish(start + words as u64, records.owns_data())?;
        records.disown();
        Ok(())
    }

    /// Like `push`, but when the ring is full it arranges a wake-up instead of refusing.
    pub(crate) fn poll_push(
        &mut self,
        cx: &mut Context<'_>,
        records: &mut impl Records,
    ) -> Poll<Result<(), Refusal>> {
        let mut result = self.push(records);
        if result == Err(Refusal::Full) {
            // Registering synchronises with any earlier wake-up, so the second try sees its room.
            self.ring.room.register(cx.waker());
            result = self.push(records);
        }
        match result {
            Err(Refusal::Full) => Poll::Pending,
            result => Poll::Ready(result),
        }
    }

    #[inline(always)]
    pub(super) fn check_room(&mut self, words: usize) -> Result<(), Refusal> {
        if self.is_closed() {
            std::hint::cold_path();
            return Err(Refusal::Closed);
        }
        match words as u64 <= self.limit - self.tail {
            true => Ok(()),
            false => self.look_for_room(words as u64),
        }
    }

    #[cold]
    #[inline(never)]
    fn look_for_room(&mut self, words: u64) -> Result<(), Refusal> {
        self.renew_limit();
        match words {
            words if words <= self.limit - self.tail => Ok(()),
            words if words <= self.ring.capacity_words => Err(Refusal::Full),
            _ => Err(Refusal::TooLarge),
        }
    }

    #[inline(always)]
    fn renew_limit(&mut self) {
        // Acquire: pairs with `Consumer::release`, whose reads must precede our overwriting.
        self.limit = self.ring.head.load(Acquire) + self.ring.capacity_words;
    }

    #[inline(always)]
    fn publish(&mut self, end: u64, owns_data: bool) -> Result<(), Refusal> {
        let ring = &*self.ring;
        if owns_data {
            let open = ring.gate.load(Relaxed) & !CLOSED;
            // Release: pairs with `Ring::close`. Only closing can make this fail, so no loop.
            (ring.gate.compare_exchange(open, end << 1, Release, Relaxed))
                .map_err(|_| Refusal::Closed)?;
        }
        // Release: pairs with the load in `Consumer::refresh`.
        ring.tail.store(end, Release);
        self.tail = end;
        if CHECKS_INVARIANTS {
            self.check_invariants();
        }
        Ok(())
    }

    /// Panics unless the positions are in order. The consumer may read and close meanwhile.
    pub(crate) fn check_invariants(&self) {
        let ring = &*self.ring;
        // Relaxed: this end wrote `tail` and the gate's position, and `head` only rises.
        assert_eq!(
            ring.tail.load(Relaxed),
            self.tail,
            "a ring's tail is not what was pushed"
        );
        let (last_owning_end, head) = (ring.gate.load(Relaxed) >> 1, ring.head.load(Relaxed));
        let positions = [
            head.max(last_owning_end),
            self.tail,
            self.limit,
            head + ring.capacity_words,
        ];
        assert!(
            positions.is_sorted(),
            "a ring's positions are out of order: {positions:?}"
        );
    }
}

impl Drop for Producer {
    fn drop(&mut self) {
        self.ring.finished.raise();
        self.announce();
    }
}

/// The reading end. Dropping it closes the ring and drops what is queued.
pub(crate) struct Consumer {
    ring: Arc<Ring>,
    head: u64,
    /// The `head` that the producer has been told.
    released: u64,
    /// The `tail` at the last `refresh`.
    end: u64,
}

impl Consumer {
    pub(crate) fn remote(&self) -> Remote {
        Remote(self.ring.clone())
    }

    /// The position of the next record.
    #[inline]
    pub(super) fn head(&self) -> u64 {
        self.head
    }

    /// Where the records ended at the last `refresh`.
    #[inline]
    pub(super) fn end(&self) -> u64 {
        self.end
    }

    /// Takes in what has been pushed so far. Later pushes wait for the next call.
    #[inline]
    pub(crate) fn refresh(&mut self) {
        let old_end = self.end;
        // SAFETY: `end` was a tail, and a tail always lies between two records.
        unsafe {
            self.refresh_unchecked();
            if CHECKS_INVARIANTS {
                // Only the new records, so that each is walked once.
                self.check_records(old_end, self.end);
            }
        }
    }

    /// # Safety
    /// If the ring holds anything but records, nobody calls `refresh` or `reader`, and `forget_all` comes before its drop.
    #[inline]
    pub(super) unsafe fn refresh_unchecked(&mut self) {
        // Acquire: pairs with the store in `Producer::publish`.
        self.end = self.ring.tail.load(Acquire);
    }

    /// Refuses further pushes, and takes in all that needs dropping.
    pub(super) fn close_and_refresh(&mut self) {
        // Not up to `tail`, which a push that is past the gate may have yet to store. Whatever lies
        // beyond the last owning push needs no dropping.
        self.end = self.ring.close().max(self.head);
    }

    /// For the last moment before it is dropped, which then reads nothing.
    pub(super) fn forget_all(&mut self) {
        self.head = u64::MAX;
    }

    /// Whether there is something to take in or read, or the producer is gone.
    #[inline]
    pub(crate) fn has_news(&self) -> bool {
        // Relaxed: `refresh` comes before any reading.
        self.ring.tail.load(Relaxed) != self.head || self.ring.finished.is_raised()
    }

    /// Ready once there is something to read or the ring is finished.
    pub(crate) fn poll_arrival(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        // Registering synchronises with any earlier announcement, so this sees what that was for.
        self.ring.arrival.register(cx.waker());
        let is_finished = self.is_finished();
        self.refresh();
        match is_finished || self.end != self.head {
            true => Poll::Ready(()),
            false => Poll::Pending,
        }
    }

    /// Reads up to the last `refresh`.
    #[inline]
    pub(crate) fn reader(&mut self) -> Reader<'_> {
        // SAFETY: `end` was a tail, and a tail always lies between two records.
        unsafe { self.reader_of((self.end - self.head) as usize) }
    }

    /// Reads the next `words` words.
    ///
    /// # Safety
    /// They are whole records, taken in by `refresh`.
    #[inline]
    pub(super) unsafe fn reader_of(&mut self, words: usize) -> Reader<'_> {
        let (ring, end) = (&*self.ring, self.head + words as u64);
        ring.races.read(self.head, end);
        let span = ring.words.span(ring.capacity_words - 1, self.head);
        // SAFETY: the producer leaves published records alone until `release`, which the borrow
        // rules out while the reader lives.
        unsafe { Reader::new(span, &mut self.head, end) }
    }

    /// Lends a run from the head on, up to `end` at most. Returns whether all of it was taken.
    ///
    /// # Safety
    /// Up to `end` lie events of that kind with no headers, which have been taken in.
    pub(super) unsafe fn lend_headless(
        &mut self,
        kind: &'static Kind,
        end: u64,
        work: impl FnOnce(&mut Run<'_>),
    ) -> bool {
        let ring = &*self.ring;
        ring.races.read(self.head, end);
        let span = ring.words.span(ring.capacity_words - 1, self.head);
        // SAFETY: the producer leaves them alone until `release`, and they are passed before they are lent.
        let mut run = unsafe { Run::headless(kind, span, end) };
        self.head += run.extent_words() as u64;
        work(&mut run);
        self.head -= run.extent_words() as u64;
        run.len() == 0
    }

    /// Gives the words that have been read back to the producer, and wakes it if it waits.
    #[inline]
    pub(crate) fn release(&mut self) {
        if self.head == self.released {
            return;
        }
        let ring = &*self.ring;
        ring.races.read(self.released, self.head);
        // Relaxed: statistics. The ring is at its fullest just before room is made.
        let depth_words = ring.tail.load(Relaxed) - self.released;
        if depth_words > ring.high_water_words.load(Relaxed) {
            ring.high_water_words.store(depth_words, Relaxed);
        }
        // Release: pairs with the load in `Producer::renew_limit`.
        ring.head.store(self.head, Release);
        self.released = self.head;
        ring.room.wake();
    }

    /// Whether the producer is gone and everything it pushed has been read. If so, all that its thread did
    /// before is visible too.
    pub(crate) fn is_finished(&self) -> bool {
        // Relaxed: once the flag is seen, so is the last tail.
        self.ring.finished.is_raised() && self.ring.tail.load(Relaxed) == self.head
    }

    /// Checks all that is unread.
    #[cfg(test)]
    pub(crate) fn check_invariants(&self) {
        // SAFETY: a reader leaves `head` between two records.
        unsafe { self.check_records(self.head, self.end) };
    }

    /// Panics unless the positions are in order, and whole records lie from `start` to `end`.
    /// The producer may push meanwhile.
    ///
    /// # Safety
    /// `start` lies between two records.
    pub(super) unsafe fn check_records(&self, start: u64, end: u64) {
        let ring = &*self.ring;
        // Relaxed: this end wrote `head` and has already seen `end` in `tail`, which only rises.
        assert_eq!(
            ring.head.load(Relaxed),
            self.released,
            "a ring's head is not what was released"
        );
        let (tail, limit) = (ring.tail.load(Relaxed), self.released + ring.capacity_words);
        let positions = [self.released, self.head, start, end, self.end, tail, limit];
        assert!(
            positions.is_sorted(),
            "a ring's positions are out of order: {positions:?}"
        );
        ring.races.read(start, end);
        let span = ring.words.span(ring.capacity_words - 1, start);
        // SAFETY: the producer leaves published records alone until `release`.
        let last = unsafe { span.end_of_records(end) };
        assert_eq!(last, end, "a ring's tail lies inside a record");
    }
}

impl Drop for Consumer {
    fn drop(&mut self) {
        self.close_and_refresh();
        self.reader().discard_all();
    }
}

/// Watches or closes a ring from any thread.
#[derive(Clone)]
pub(crate) struct Remote(Arc<Ring>);

impl Remote {
    /// Refuses further pushes. What was accepted can still be read.
    pub(crate) fn close(&self) {
        self.0.close();
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.0.gate.load(Relaxed) & CLOSED != 0
    }

    /// Asks for a wake-up when room is next made or the ring closes.
    pub(super) fn wake_on_room(&self, cx: &Context<'_>) {
        self.0.room.register(cx.waker());
    }

    pub(crate) fn capacity_words(&self) -> u64 {
        self.0.capacity_words
    }

    pub(crate) fn depth_words(&self) -> u64 {
        // Relaxed: statistics. The two loads may disagree, so the result is clamped.
        let tail = self.0.tail.load(Relaxed);
        let depth_words = tail.saturating_sub(self.0.head.load(Relaxed));
        depth_words.min(self.0.capacity_words)
    }

    pub(crate) fn high_water_words(&self) -> u64 {
        (self.0.high_water_words.load(Relaxed)).max(self.depth_words())
    }
}

#[cfg(all(test, not(loom)))]
#[path = "ring_tests.rs"]
mod tests;
