//! One clock's timers: far ones in a hierarchy of buckets, near ones in exact order.
//!
//! Time is cut into *granules* of 2²⁰ ns, about a millisecond. A bucket on level 0 spans one
//! granule, and each level's buckets are 256 times as wide as those below. All timers in granules
//! before the `cursor` are [`Near`].
//!
//! Each level has 512 buckets, enough for the current bucket of the level above *and the next*.
//! That next bucket gets no new timers, so it can be emptied a little at each step, and the cursor
//! finds nothing left to move when it gets there.
//!
//! Cancelling frees the timer and touches nothing else. The 8-byte key that it leaves in a bucket is
//! dropped when that is next moved; if such keys come to outnumber the timers, each cancel also
//! sweeps a few.

use super::buckets::{Buckets, CHUNK_KEYS};
use super::near::{Near, RUN_LIMIT, Timer};
use super::prefetcher::Prefetcher;
use crate::erased::{Key, Slab};

pub(super) const GRANULE_BITS: u32 = 20;
const LEVEL_BITS: u32 = 8;
const LEVELS: usize = 6;
const LEVEL_BUCKETS: usize = 2 << LEVEL_BITS;
const BUCKETS: usize = LEVELS * LEVEL_BUCKETS;
const BUCKET_LIMITS: [usize; LEVELS] = {
    let mut limits = [usize::MAX; LEVELS];
    limits[0] = RUN_LIMIT;
    limits
};
/// Spent keys that are never worth a sweep.
const SWEEP_SLACK: usize = 1024;

/// A timer's place in the order of expiry.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Timing {
    pub(super) deadline: u64,
    /// `| 63 ... order of creation ... 1 | in the heap: 0 |`
    order_and_flag: u64,
}

impl Timing {
    #[inline(always)]
    fn new(deadline: u64, order: u64) -> Self {
        let order_and_flag = order << 1;
        Self {
            deadline,
            order_and_flag,
        }
    }

    /// As one wide number, a comparison compiles to no branch.
    #[inline(always)]
    pub(super) fn rank(self) -> u128 {
        u128::from(self.deadline) << 64 | u128::from(self.order_and_flag)
    }

    #[inline(always)]
    pub(super) fn granule(self) -> u64 {
        self.deadline >> GRANULE_BITS
    }

    #[inline(always)]
    pub(super) fn order(self) -> u64 {
        self.order_and_flag >> 1
    }

    #[inline(always)]
    pub(super) fn is_in_heap(self) -> bool {
        self.order_and_flag & 1 == 1
    }

    pub(super) fn set_in_heap(&mut self) {
        self.order_and_flag |= 1;
    }
}

/// Each timer's timing and payload.
pub(super) type Store = Slab<Timing>;

pub(super) struct Wheel {
    pub(super) store: Store,
    len: usize,
    /// A timer that is cancelled but not yet freed, and still counts in `len`; see `cancel`.
    doomed: Key,
    next_order: u64,
    /// The first granule whose bucket has not been opened.
    cursor: u64,
    buckets: Buckets,
    /// Keys in buckets, spent ones included.
    level_lens: [usize; LEVELS],
    spent_keys: usize,
    /// The bucket being swept, and how many of its chunks are left.
    sweep: (usize, usize),
    near: Near,
    /// Timers that went to the heap ahead of the cursor, by granule and in all.
    early: Box<[u32; LEVEL_BUCKETS]>,
    early_total: usize,
    prefetcher: Prefetcher,
}

#[inline(always)]
fn bucket_at(level: usize, granule: u64) -> usize {
    level * LEVEL_BUCKETS + (granule >> (LEVEL_BITS * level as u32)) as usize % LEVEL_BUCKETS
}

impl Wheel {
    pub(super) fn new() -> Self {
        Self {
            store: Store::new(),
            len: 0,
            doomed: Key::NULL,
            next_order: 0,
            cursor: 0,
            buckets: Buckets::new(BUCKETS),
            level_lens: [0; LEVELS],
            spent_keys: 0,
            sweep: (0, 0),
            near: Near::default(),
            early: Box::new([0; LEVEL_BUCKETS]),
            early_total: 0,
            prefetcher: Prefetcher::default(),
        }
    }

    pub(super) fn len(&mut self) -> usize {
        self.free_doomed();
        self.len
    }

    #[inline(always)]
    pub(super) fn holds_at_least(&mut self, timers: usize) -> bool {
        self.len >= timers && self.len() >= timers
    }

    #[inline(always)]
    pub(super) fn is_pending(&self, key: Key) -> bool {
        self.store.peek(key).0 && key != self.doomed
    }

    #[inline(always)]
    pub(super) fn insert<T: 'static>(
        &mut self,
        shelf: u32,
        deadline: u64,
        value: T,
    ) -> Option<Key> {
        let key = self
            .store
            .insert(shelf, Timing::new(deadline, self.next_order), value)?;
        if key == self.doomed {
            // It was cancelled before it existed, with a made-up handle.
            std::hint::cold_path();
            self.doomed = Key::NULL;
        }
        self.next_order += 1;
        self.len += 1;
        self.place(key, deadline);
        Some(key)
    }

    /// Among many timers, the one to cancel is a cache miss. So this only starts loading it, and frees
    /// it at the next cancel; a caller that ignores the answer never waits for memory.
    #[inline(always)]
    pub(super) fn cancel(&mut self, key: Key) -> bool {
        let was_pending = self.is_pending(key);
        self.store.prefetch(key);
        self.free_doomed();
        self.doomed = key;
        if self.store.owns_data(key) {
            self.free_doomed();
        }
        was_pending
    }

    #[inline]
    fn free_doomed(&mut self) {
        // The books are closed before the payload is dropped, which may panic.
        self.store
            .remove(std::mem::take(&mut self.doomed), |timing| {
                self.len -= 1;
                let is_ahead = timing.granule() >= self.cursor;
                if !timing.is_in_heap() {
                    self.spent_keys += usize::from(is_ahead);
                    return;
                }
                self.near.note_cancelled_in_heap();
                if is_ahead {
                    self.early[bucket_at(0, timing.granule())] -= 1;
                    self.early_total -= 1;
                }
            });
        self.near.tidy(&self.store);
        if self.spent_keys > self.len + SWEEP_SLACK {
            self.sweep_a_chunk();
        }
    }

    /// The place in the order just after all that exists and is due at `now`. Timers made later
    /// come after it, even with no delay.
    pub(super) fn horizon(&self, now: u64) -> Timing {
        Timing::new(now, self.next_order)
    }

    /// The earliest timer, if it comes before the horizon.
    #[inline(always)]
    pub(super) fn first_due(&mut self, horizon: Timing) -> Option<Timer> {
        self.prefetcher.fetch_a_few(&self.store);
        loop {
            match self.near.first(&self.store, self.cursor) {
                Some(timer) if timer.key == self.doomed => self.free_doomed(),
                Some(timer) => return (timer.timing.rank() < horizon.rank()).then_some(timer),
                None if self.cursor > horizon.granule() => return None,
                None => self.advance(horizon.granule()),
            }
        }
    }

    /// Ends the timer that `first_due` just returned, whose payload has been lent.
    #[inline(always)]
    pub(super) fn finish(&mut self, first: Timer) {
        self.near.pop(first);
        self.store.remove(first.key, |_| self.len -= 1);
    }

    /// Moves the timer that `first_due` just returned, keeping its key and its place among ties.
    #[inline(always)]
    pub(super) fn repeat(&mut self, first: Timer, deadline: u64) {
        self.near.pop(first);
        if let Some(timing) = self.store.meta_mut(first.key) {
            *timing = Timing::new(deadline, timing.order());
            self.place(first.key, deadline);
        }
    }

    /// Counts the timers due by the end of the horizon's granule.
    pub(super) fn backlog(&mut self, horizon: Timing) -> usize {
        self.free_doomed();
        loop {
            let in_heap = self.near.gather_in_heap(&mut self.store);
            if self.cursor > horizon.granule() {
                return in_heap - self.early_total;
            }
            self.advance(horizon.granule());
        }
    }

    /// Moves inward one step's share of each level's next bucket.
    pub(super) fn spread(&mut self, step_nanos: u64) {
        self.prefetcher.clear();
        let step_granules = (step_nanos >> GRANULE_BITS) + 1;
        for level in (1..LEVELS).rev() {
            let width = 1 << (LEVEL_BITS * level as u32);
            let bucket = bucket_at(level, self.cursor + width);
            let chunks = self.chunks_in(bucket) as u64;
            if chunks > 0 {
                let steps_left = ((width - self.cursor % width) / step_granules).max(1);
                let share = chunks.div_ceil(steps_left) as usize;
                self.replace_chunks(bucket, share);
                self.expect(bucket, share);
            }
        }
    }

    #[inline(always)]
    fn place(&mut self, key: Key, deadline: u64) {
        let (granule, cursor) = (deadline >> GRANULE_BITS, self.cursor);
        if granule < cursor {
            return self.near.push(&mut self.store, key);
        }
        let outreaches = |level: usize| {
            let shift = LEVEL_BITS * (level as u32 + 1);
            (granule >> shift) - (cursor >> shift) > 1
        };
        // The first test is as good as random, so it is counted instead of branched on.
        let mut level = usize::from(outreaches(0));
        if outreaches(1) {
            level = (2..LEVELS)
                .find(|&level| !outreaches(level))
                .unwrap_or(LEVELS - 1);
        }
        let bucket = bucket_at(level, granule);
        // A crowd in one granule overflows to the heap now, so that opening its bucket stays cheap.
        if self.buckets.len(bucket) >= BUCKET_LIMITS[level] {
            self.early[bucket] += 1;
            self.early_total += 1;
            return self.near.push(&mut self.store, key);
        }
        self.buckets.push(bucket, key);
        self.level_lens[level] += 1;
    }

    /// Opens the cursor's bucket, or jumps over empty ones, to `last_granule + 1` at most.
    #[inline(never)]
    fn advance(&mut self, last_granule: u64) {
        let before = self.cursor;
        if self.level_lens[0] > 0 || self.early_total > 0 {
            self.open(bucket_at(0, before));
            self.cursor += 1;
        } else {
            let lowest = self.level_lens.iter().position(|&len| len > 0);
            let last_empty = lowest.map_or(u64::MAX, |level| {
                before | ((1 << (LEVEL_BITS * level as u32)) - 1)
            });
            self.cursor = last_empty.min(last_granule) + 1;
        }
        if before >> LEVEL_BITS != self.cursor >> LEVEL_BITS {
            for level in (1..LEVELS).rev() {
                let bucket = bucket_at(level, self.cursor);
                self.replace_chunks(bucket, self.chunks_in(bucket));
            }
        }
    }

    #[inline]
    fn open(&mut self, bucket: usize) {
        self.early_total -= std::mem::take(&mut self.early[bucket]) as usize;
        let len = self.buckets.len(bucket);
        if len == 0 {
            return;
        }
        let pending = (self.near).start_run(
            &mut self.store,
            self.buckets.chunks(bucket),
            self.next_order,
        );
        self.spent_keys -= len - pending;
        self.level_lens[0] -= len;
        while self.buckets.len(bucket) > 0 {
            self.buckets.pop_chunk(bucket);
        }
        self.expect((bucket + 1) % LEVEL_BUCKETS, 2);
    }

    /// Takes the bucket's oldest chunks, and places the timers in them that are still pending anew.
    fn replace_chunks(&mut self, bucket: usize, chunks: usize) {
        for _ in 0..chunks {
            let (mut pending, mut len) = ([(Key::NULL, 0); CHUNK_KEYS], 0);
            for &key in self.buckets.chunks(bucket).next().unwrap_or_default() {
                let (is_pending, timing) = self.store.peek(key);
                pending[len % CHUNK_KEYS] = (key, timing.deadline);
                len += usize::from(is_pending);
            }
            let taken = self.buckets.pop_chunk(bucket);
            self.level_lens[bucket / LEVEL_BUCKETS] -= taken;
            self.spent_keys -= taken - len;
            (pending[..len].iter()).for_each(|&(key, deadline)| self.place(key, deadline));
        }
    }

    #[cold]
    fn sweep_a_chunk(&mut self) {
        while self.sweep.1.min(self.chunks_in(self.sweep.0)) == 0 {
            let bucket = (self.sweep.0 + 1) % BUCKETS;
            self.sweep = (bucket, self.chunks_in(bucket));
        }
        self.sweep.1 -= 1;
        self.replace_chunks(self.sweep.0, 1);
    }

    fn chunks_in(&self, bucket: usize) -> usize {
        self.buckets.len(bucket).div_ceil(CHUNK_KEYS)
    }

    fn expect(&mut self, bucket: usize, chunks: usize) {
        self.prefetcher
            .expect(self.buckets.chunks(bucket).take(chunks), self.len);
    }
}

#[cfg(test)]
#[path = "wheel_tests.rs"]
mod tests;
