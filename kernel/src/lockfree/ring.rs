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
//! Closing fixes a last position, the *seal*. A push is accepted exactly if it ends at the seal or before, and the
//! consumer reads exactly that far. So the read after closing misses nothing, and never waits for a stalled push.
//!
//! ```text
//! gate  | 63 ........ the seal ........ 2 | sealed: 1 | closed: 0 |
//! ```
//!
//! A push stores `tail` and then looks at the gate. Closing sets the gate and then looks at `tail`. With a barrier between
//! each pair, one of them sees the other. The barrier is asymmetric: a push's costs no instruction, and closing pays with a
//! system call. Whoever finds the gate closed offers the `tail` that it knows as the seal, and the first offer stands.

use std::task::{Context, Poll};

use crossbeam_utils::CachePadded;

use super::flag::Flag;
use crate::base::error::Refusal;
use crate::base::shim::Ordering::{Acquire, Relaxed, Release};
use crate::base::shim::{
    Arc, AsymmetricBarrier, AtomicU64, AtomicWaker, CHECKS_INVARIANTS, RaceDetector,
};
use crate::erased::{Kind, Lap, Reader, Records, Run, Span, Words};

const OPEN: u64 = 0;
const CLOSED: u64 = 1;
const SEALED: u64 = 2;
const SEAL_SHIFT: u32 = 2;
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
    barrier: AsymmetricBarrier,
}

impl Ring {
    /// Refuses pushes from now on. Returns the seal.
    fn close(&self) -> u64 {
        // Relaxed: the barrier in `find_seal` orders it.
        self.gate.fetch_or(CLOSED, Relaxed);
        let seal = self.find_seal();
        self.room.wake();
        seal
    }

    #[inline(always)]
    fn is_closed(&self) -> bool {
        // Relaxed: whoever finds it closed reads no record without `seal_at`.
        self.gate.load(Relaxed) != OPEN
    }

    /// For a closed ring, from any side but the producer's. It does not wait for whoever has begun to close it.
    #[cold]
    #[inline(never)]
    fn find_seal(&self) -> u64 {
        // Relaxed: a stale value only costs a needless barrier.
        if self.gate.load(Relaxed) & SEALED == 0 && !self.finished.is_raised() {
            // Pairs with the light barriers in `Producer::publish` and `Consumer::refresh_unchecked`.
            self.barrier.heavy();
        }
        // Acquire: pairs with the store in `Producer::publish`.
        self.seal_at(self.tail.load(Acquire))
    }

    /// Seals a closed ring, unless that has been done. Returns the seal.
    fn seal_at(&self, tail: u64) -> u64 {
        let sealed = tail << SEAL_SHIFT | SEALED | CLOSED;
        // The first offer's release pairs with each later one's acquire, and hands over the records before the seal.
        match self.gate.compare_exchange(CLOSED, sealed, Release, Acquire) {
            Ok(_) => tail,
            Err(gate) => gate >> SEAL_SHIFT,
        }
    }

    /// For a push that has stored `end` in `tail`, and found the ring closed. If it lies beyond the seal, it is taken back.
    #[cold]
    #[inline(never)]
    fn admits_late(&self, start: u64, end: u64) -> bool {
        let is_admitted = start < self.seal_at(end);
        if !is_admitted {
            // Relaxed: nobody reads beyond the seal. This lets the consumer find the ring finished.
            self.tail.store(start, Relaxed);
        }
        is_admitted
    }

    /// For statistics. It leaves out a push that is being refused.
    fn accepted_tail(&self) -> u64 {
        // Relaxed: it guards no data.
        let (tail, gate) = (self.tail.load(Relaxed), self.gate.load(Relaxed));
        match gate & SEALED {
            0 => tail,
            _ => gate >> SEAL_SHIFT,
        }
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
        gate: CachePadded::new(AtomicU64::new(OPEN)),
        finished: Flag::default(),
        high_water_words: AtomicU64::new(0),
        room: AtomicWaker::new(),
        arrival: AtomicWaker::new(),
        capacity_words,
        words,
        races: RaceDetector::new(capacity_words as usize),
        barrier: AsymmetricBarrier::new(),
    });
    let producer = Producer {
        ring: ring.clone(),
        tail: 0,
        limit: capacity_words,
        lap: ring.words.lap(0),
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
    /// Positions before this are known to be free, and lie in `lap`. A push that crosses the ring's end passes it.
    limit: u64,
    /// Spares a push the ring's address and its mask.
    lap: Lap,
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
        let position = self.tail + WRITE_AHEAD_WORDS;
        if position < self.limit {
            self.lap.span(position).fetch_for_writing();
        }
    }

    /// The most words that a push is sure to find room for.
    pub(crate) fn room_words(&mut self) -> usize {
        // Acquire: pairs with `Consumer::release`, whose reads must precede our overwriting.
        let free_end = self.ring.head.load(Acquire) + self.ring.capacity_words;
        let lap_start = self.tail & !(self.ring.capacity_words - 1);
        self.lap = self.ring.words.lap(lap_start);
        self.limit = free_end.min(lap_start + self.ring.capacity_words);
        (free_end - self.tail) as usize
    }

    #[inline(always)]
    pub(crate) fn is_closed(&self) -> bool {
        self.ring.is_closed()
    }

    /// Wakes a consumer that waits in `poll_arrival`. A push by itself does not.
    pub(crate) fn announce(&self) {
        self.ring.arrival.wake();
    }

    /// Makes all of `records` visible at once, or leaves them with the caller.
    #[inline(always)]
    pub(crate) fn push(&mut self, records: &mut impl Records) -> Result<(), Refusal> {
        let words = records.words();
        let (mut span, start) = (self.check_room(words)?, self.tail);
        self.ring.races.write(start, start + words as u64);
        // SAFETY: `check_room` saw the consumer release these words, and the overhang holds a
        // record that crosses the end. The copies are published only together with `disown`.
        unsafe { records.copy_to(&mut span) };
        self.publish(start + words as u64)?;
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

    /// A push by itself finds out only after it has copied.
    pub(super) fn check_open(&self) -> Result<(), Refusal> {
        if self.is_closed() {
            // So that no push is accepted after this one.
            self.ring.seal_at(self.tail);
            return Err(Refusal::Closed);
        }
        Ok(())
    }

    /// Returns where a push of that size goes.
    #[inline(always)]
    pub(super) fn check_room(&mut self, words: usize) -> Result<Span, Refusal> {
        // The first test keeps the sum from wrapping, and costs nothing for a size that is known.
        if words <= u32::MAX as usize && self.tail + words as u64 <= self.limit {
            return Ok(self.lap.span(self.tail));
        }
        self.look_for_room(words)?;
        Ok((self.ring.words).span(self.ring.capacity_words - 1, self.tail))
    }

    #[cold]
    #[inline(never)]
    fn look_for_room(&mut self, words: usize) -> Result<(), Refusal> {
        self.check_open()?;
        match words {
            words if words <= self.room_words() => Ok(()),
            words if words <= self.capacity_words() => Err(Refusal::Full),
            _ => Err(Refusal::TooLarge),
        }
    }

    #[inline(always)]
    fn publish(&mut self, end: u64) -> Result<(), Refusal> {
        let ring = &*self.ring;
        // Release: pairs with the loads in `Consumer::refresh_unchecked` and `Ring::find_seal`.
        ring.tail.store(end, Release);
        ring.barrier.light_for_producer();
        if ring.is_closed() && !ring.admits_late(self.tail, end) {
            return Err(Refusal::Closed);
        }
        self.tail = end;
        if CHECKS_INVARIANTS {
            self.check_invariants();
        }
        Ok(())
    }

    /// Panics unless the positions are in order. The consumer may read and close meanwhile.
    pub(crate) fn check_invariants(&self) {
        let ring = &*self.ring;
        // Relaxed: this end wrote `tail`, and `head` only rises.
        assert_eq!(
            ring.tail.load(Relaxed),
            self.tail,
            "a ring's tail is not what was pushed"
        );
        let head = ring.head.load(Relaxed);
        let limit = self.limit.max(self.tail);
        let positions = [head, self.tail, limit, head + ring.capacity_words];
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
        self.ring.barrier.light_for_consumer();
        if self.ring.is_closed() {
            self.end = self.ring.find_seal();
        }
    }

    /// Refuses further pushes, and takes in all that were accepted.
    pub(super) fn close_and_refresh(&mut self) {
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
        let depth_words = ring.accepted_tail() - self.released;
        if depth_words > ring.high_water_words.load(Relaxed) {
            ring.high_water_words.store(depth_words, Relaxed);
        }
        // Release: pairs with the load in `Producer::room_words`.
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
    /// Refuses further pushes. The next `refresh` takes in all that are accepted, even one that has yet to return.
    pub(crate) fn close(&self) {
        self.0.close();
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.0.is_closed()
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
        let tail = self.0.accepted_tail();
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
