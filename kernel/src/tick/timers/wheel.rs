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
//! Cancelling or moving a timer touches nothing here. The spent 8-byte [`Spot`] that it leaves in a
//! bucket is dropped when that is next moved; if such spots come to outnumber the timers, each cancel also
//! sweeps a few.

use super::buckets::{Buckets, CHUNK_SPOTS};
use super::near::{Near, RUN_LIMIT, Timer};
use super::prefetcher::Prefetcher;
use super::timing::{Store, TimerHeader, TimerStage};
use crate::erased::Spot;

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
/// Spent spots that are never worth a sweep.
const SWEEP_SLACK: usize = 1024;

#[derive(Default)]
pub(super) struct Wheel {
    /// The first granule whose bucket has not been opened.
    cursor: u64,
    /// None until the clock has a kind of timer.
    buckets: Buckets,
    /// Spots in buckets, spent ones included.
    pub(crate) level_lens: [usize; LEVELS],
    spent_spots: usize,
    /// The bucket being swept.
    swept_bucket: usize,
    chunks_to_sweep: usize,
    near: Near,
    /// Timers that went to the heap ahead of the cursor, by granule and in all.
    early: Box<[u32]>,
    early_total: usize,
    prefetcher: Prefetcher,
}

#[inline(always)]
fn shift_of(level: usize) -> u32 {
    LEVEL_BITS * level as u32
}

#[inline(always)]
fn bucket_at(level: usize, granule: u64) -> usize {
    level * LEVEL_BUCKETS + (granule >> shift_of(level)) as usize % LEVEL_BUCKETS
}

impl Wheel {
    /// Makes the buckets, which must be done before a timer is placed.
    pub(super) fn prepare(&mut self) {
        if self.buckets.count() == 0 {
            self.buckets = Buckets::new(BUCKETS);
            self.early = vec![0; LEVEL_BUCKETS].into();
        }
    }

    /// Forgets all timers, and starts again at `now`.
    pub(super) fn restart(&mut self, now: u64) {
        let was_prepared = self.buckets.count() > 0;
        *self = Self {
            cursor: now >> GRANULE_BITS,
            ..Self::default()
        };
        if was_prepared {
            self.prepare();
        }
    }

    /// Keeps the books for a timer whose spot has been spent.
    #[inline(always)]
    pub(super) fn note_gone(&mut self, timing: TimerHeader) {
        let is_ahead = timing.granule() >= self.cursor;
        if !timing.is_in_heap() {
            self.spent_spots += usize::from(is_ahead);
            return;
        }
        self.near.note_cancelled_in_heap();
        if is_ahead {
            self.early[bucket_at(0, timing.granule())] -= 1;
            self.early_total -= 1;
        }
    }

    /// Clears away some spent spots, if they outnumber the `timers`.
    #[inline(always)]
    pub(super) fn tidy(&mut self, store: &mut Store, timers: usize) {
        self.near.tidy(store);
        if self.spent_spots > timers + SWEEP_SLACK {
            self.sweep_a_chunk(store);
        }
    }

    /// The earliest timer, if it is due at `now`. No timer's order is as high as `order_limit`.
    #[inline(always)]
    pub(super) fn first_due(
        &mut self,
        store: &mut Store,
        now: u64,
        order_limit: u64,
        timers: usize,
    ) -> Option<Timer> {
        self.prefetcher.fetch_a_few(store);
        loop {
            match self.near.first(store, self.cursor) {
                Some(timer) => return (timer.timing.deadline <= now).then_some(timer),
                None if self.cursor > now >> GRANULE_BITS => return None,
                None => self.advance(store, now >> GRANULE_BITS, order_limit, timers),
            }
        }
    }

    /// Takes out the timer that `first_due` just returned.
    #[inline(always)]
    pub(super) fn pop(&mut self, first: Timer) {
        self.near.pop(first);
    }

    /// Counts the timers due by the end of the granule of `now`, by moving them to the heap. That
    /// costs the same for each, once, however far the clock has come.
    pub(super) fn backlog(&mut self, store: &mut Store, now: u64, order_limit: u64) -> usize {
        let last_granule = now >> GRANULE_BITS;
        if self.buckets.count() > 0 && last_granule > self.cursor + LEVEL_BUCKETS as u64 {
            self.leap(store, last_granule);
        }
        loop {
            let in_heap = self.near.gather_in_heap(store);
            if self.cursor > last_granule {
                return in_heap - self.early_total;
            }
            self.advance(store, last_granule, order_limit, 0);
        }
    }

    /// The earliest deadline.
    pub(super) fn earliest(&mut self, store: &Store) -> Option<u64> {
        let mut earliest = self.near.earliest(store);
        for level in (0..LEVELS).filter(|&level| self.level_lens[level] > 0) {
            let first = self.cursor >> shift_of(level);
            for start in
                (first..first + LEVEL_BUCKETS as u64).map(|number| number << shift_of(level))
            {
                if earliest.is_some_and(|deadline| deadline >> GRANULE_BITS < start) {
                    break;
                }
                let timings = self
                    .buckets
                    .chunks(bucket_at(level, start))
                    .flatten()
                    .map(|&spot| store.peek(spot));
                let deadlines = timings
                    .filter_map(|(is_pending, timing)| is_pending.then_some(timing.deadline));
                earliest = deadlines.chain(earliest).min();
            }
        }
        earliest
    }

    /// Moves inward one step's share of each level's next bucket.
    pub(super) fn spread(&mut self, store: &mut Store, step_nanos: u64, timers: usize) {
        self.prefetcher.clear();
        let step_granules = (step_nanos >> GRANULE_BITS) + 1;
        for level in (1..LEVELS).rev() {
            let width = 1 << shift_of(level);
            let bucket = bucket_at(level, self.cursor + width);
            if self.level_lens[level] > 0
                && let chunks @ 1.. = self.chunks_in(bucket) as u64
            {
                let steps_left = ((width - self.cursor % width) / step_granules).max(1);
                let share = chunks.div_ceil(steps_left) as usize;
                self.replace_chunks(store, bucket, share);
                (self.prefetcher).expect(self.buckets.chunks(bucket).take(share), timers);
            }
        }
    }

    #[inline(always)]
    pub(super) fn place(&mut self, store: &mut Store, spot: Spot, deadline: u64) {
        if !self.put_in_bucket(spot, deadline) {
            self.near.push(store, spot);
        }
    }

    /// Like `place`, for a timer whose header is at hand. Timers that repeat together stay in the line once
    /// they are there.
    #[inline(always)]
    pub(super) fn place_again(&mut self, spot: Spot, timing: &mut TimerHeader) {
        let granule = timing.granule();
        if granule.wrapping_sub(self.cursor) < 1 << LEVEL_BITS
            && self.near.continue_line(spot, timing)
        {
            self.early[bucket_at(0, granule)] += 1;
            self.early_total += 1;
        } else if !self.put_in_bucket(spot, timing.deadline) {
            self.near.add(spot, timing);
        }
    }

    /// False if the timer must go to the heap instead.
    #[inline(always)]
    fn put_in_bucket(&mut self, spot: Spot, deadline: u64) -> bool {
        let (granule, cursor) = (deadline >> GRANULE_BITS, self.cursor);
        if granule < cursor {
            return false;
        }
        let outreaches = |level: usize| {
            let shift = shift_of(level + 1);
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
        // A full bucket on level 0 overflows to the heap now, so that opening it stays cheap.
        if self.buckets.len(bucket) >= BUCKET_LIMITS[level] {
            self.early[bucket] += 1;
            self.early_total += 1;
            return false;
        }
        self.buckets.push(bucket, spot);
        self.level_lens[level] += 1;
        true
    }

    /// Opens the cursor's bucket, or jumps over empty ones, to `last_granule + 1` at most.
    #[inline(never)]
    fn advance(&mut self, store: &mut Store, last_granule: u64, order_limit: u64, timers: usize) {
        let before = self.cursor;
        if self.level_lens[0] > 0 || self.early_total > 0 {
            self.open(store, bucket_at(0, before), order_limit, timers);
            self.cursor += 1;
        } else {
            let lowest = self.level_lens.iter().position(|&len| len > 0);
            let last_empty = lowest.map_or(u64::MAX, |level| before | ((1 << shift_of(level)) - 1));
            self.cursor = last_empty.min(last_granule) + 1;
        }
        if before >> LEVEL_BITS != self.cursor >> LEVEL_BITS {
            (1..LEVELS)
                .rev()
                .for_each(|level| self.empty(store, bucket_at(level, self.cursor)));
        }
    }

    /// Moves the cursor past all of level 0 at once, and empties each bucket that it reaches.
    fn leap(&mut self, store: &mut Store, cursor: u64) {
        let before = std::mem::replace(&mut self.cursor, cursor);
        self.early.fill(0);
        self.early_total = 0;
        // Upward, so that no timer lands in a bucket that is yet to be emptied.
        for level in 0..LEVELS {
            let reached =
                (before >> shift_of(level)..=cursor >> shift_of(level)).take(LEVEL_BUCKETS);
            reached
                .for_each(|number| self.empty(store, bucket_at(level, number << shift_of(level))));
        }
    }

    #[inline]
    fn open(&mut self, store: &mut Store, bucket: usize, order_limit: u64, timers: usize) {
        self.early_total -= std::mem::take(&mut self.early[bucket]) as usize;
        let len = self.buckets.len(bucket);
        if len == 0 {
            return;
        }
        let pending = (self.near).start_run(store, self.buckets.chunks(bucket), order_limit);
        self.spent_spots -= len - pending;
        self.level_lens[0] -= len;
        while self.buckets.len(bucket) > 0 {
            self.buckets.pop_chunk(bucket);
        }
        let next = self.buckets.chunks((bucket + 1) % LEVEL_BUCKETS);
        self.prefetcher.expect(next.take(2), timers);
    }

    fn empty(&mut self, store: &mut Store, bucket: usize) {
        if self.level_lens[bucket / LEVEL_BUCKETS] > 0 {
            self.replace_chunks(store, bucket, self.chunks_in(bucket));
        }
    }

    /// Takes the bucket's oldest chunks, and places the timers in them that are still pending anew.
    fn replace_chunks(&mut self, store: &mut Store, bucket: usize, chunks: usize) {
        for _ in 0..chunks {
            let (mut pending, mut len) = ([(Spot::NULL, 0); CHUNK_SPOTS], 0);
            for &spot in self.buckets.chunks(bucket).next().unwrap_or_default() {
                let (is_pending, timing) = store.peek(spot);
                pending[len % CHUNK_SPOTS] = (spot, timing.deadline);
                len += usize::from(is_pending);
            }
            let taken = self.buckets.pop_chunk(bucket);
            self.level_lens[bucket / LEVEL_BUCKETS] -= taken;
            self.spent_spots -= taken - len;
            (pending[..len].iter()).for_each(|&(spot, deadline)| self.place(store, spot, deadline));
        }
    }

    #[cold]
    fn sweep_a_chunk(&mut self, store: &mut Store) {
        while self.chunks_to_sweep.min(self.chunks_in(self.swept_bucket)) == 0 {
            self.swept_bucket = (self.swept_bucket + 1) % BUCKETS;
            self.chunks_to_sweep = self.chunks_in(self.swept_bucket);
        }
        self.chunks_to_sweep -= 1;
        self.replace_chunks(store, self.swept_bucket, 1);
    }

    fn chunks_in(&self, bucket: usize) -> usize {
        self.buckets.len(bucket).div_ceil(CHUNK_SPOTS)
    }
}

impl Wheel {
    /// How many buckets and spots `check_invariants` visits.
    pub(super) fn check_cost(&self) -> usize {
        self.buckets.count() + self.level_lens.iter().sum::<usize>() + self.near.entries()
    }

    /// Panics unless the cursor will find each timer in time, and all counts are right. Returns how many
    /// timers there are.
    pub(super) fn check_invariants(&self, store: &Store, clock: usize) -> usize {
        if self.buckets.count() == 0 {
            return 0;
        }
        self.buckets.check_invariants();
        let mut timers = 0;
        let mut count = |timing: TimerHeader| {
            let belongs = timing.stage() == TimerStage::Running && timing.clock().index() == clock;
            assert!(
                belongs,
                "a wheel holds a timer that does not run on its clock"
            );
            timers += 1;
        };

        let (mut level_lens, mut spent_spots) = ([0; LEVELS], 0);
        for bucket in (0..BUCKETS).filter(|&bucket| self.buckets.len(bucket) > 0) {
            for &spot in self.buckets.chunks(bucket).flatten() {
                level_lens[bucket / LEVEL_BUCKETS] += 1;
                match store.peek(spot) {
                    (false, _) => spent_spots += 1,
                    (true, timing) => {
                        assert!(
                            self.may_hold(bucket, timing),
                            "a timer is in the wrong bucket, {bucket}"
                        );
                        count(timing);
                    }
                }
            }
        }
        assert_eq!(
            level_lens, self.level_lens,
            "a wheel's levels are miscounted"
        );
        assert_eq!(
            spent_spots, self.spent_spots,
            "a wheel's spent spots are miscounted"
        );

        let mut early = [0; LEVEL_BUCKETS];
        self.near.check_invariants(store, |timing| {
            count(timing);
            if timing.granule() >= self.cursor {
                assert!(
                    timing.is_in_heap(),
                    "a timer in the run is ahead of the cursor"
                );
                early[bucket_at(0, timing.granule())] += 1;
            }
        });
        let is_right =
            early == *self.early && early.iter().sum::<u32>() as usize == self.early_total;
        assert!(is_right, "a wheel's early timers are miscounted");
        timers
    }

    fn may_hold(&self, bucket: usize, timing: TimerHeader) -> bool {
        let level = bucket / LEVEL_BUCKETS;
        let buckets_ahead =
            (timing.granule() >> shift_of(level)).wrapping_sub(self.cursor >> shift_of(level));
        // Above level 0, the cursor's own bucket was emptied when the cursor got there.
        let reach = u64::from(level > 0)..LEVEL_BUCKETS as u64;
        !timing.is_in_heap()
            && bucket == bucket_at(level, timing.granule())
            && reach.contains(&buckets_ahead)
    }
}

#[cfg(test)]
#[path = "wheel_tests.rs"]
mod tests;
