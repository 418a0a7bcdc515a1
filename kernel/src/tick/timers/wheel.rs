//! One clock's timers: far ones in a hierarchy of buckets, near ones in exact order.
//!
//! Time is cut into *granules* of 2²⁰ ns, about a millisecond. A bucket on level 0 spans one
//! granule, and each level's buckets are 256 times as wide as those below. All timers in granules
//! before the `cursor` are [`Near`]. A step gathers its buckets together: it fetches all their timers, drops the
//! cancelled ones and sorts the rest.
//!
//! Each level has 512 buckets, enough for the current bucket of the level above *and the next*.
//! That next bucket gets no new timers, so it can be emptied a little at each step, and the cursor
//! finds nothing left to move when it gets there.
//!
//! Cancelling or moving a far timer touches nothing here. The spent 8-byte [`Spot`] that it leaves in a
//! bucket is dropped when that is opened, or moved from above level 1. If such spots come to outnumber the timers, a few chunks are swept
//! for each that is added.

mod history;

use std::hint::select_unpredictable;

use super::buckets::{Buckets, CHUNK_SPOTS};
use super::near::{Near, SORT_LIMIT};
use super::timing::{Store, TimerHeader, TimerStage};
use crate::base::undo::Checkpoints;
use crate::erased::Spot;

pub(super) const GRANULE_BITS: u32 = 20;
const LEVEL_BITS: u32 = 8;
const LEVELS: usize = 6;
const LEVEL_BUCKETS: usize = 2 << LEVEL_BITS;
const BUCKETS: usize = LEVELS * LEVEL_BUCKETS;
/// No more buckets are opened ahead of need once so many timers are gathered, which the cache can hold.
const GATHER_LIMIT: usize = 512;
/// Only so many of a bucket's chunks have their timers fetched before it is opened. The rest keep that far ahead.
const CHUNKS_AHEAD: usize = 2;
/// Fewer timers or objects than this stay in the cache by themselves.
pub(super) const MIN_WORTH_FETCHING: usize = 16_384;
/// Spent spots that are never worth a sweep.
const SWEEP_SLACK: usize = 1024;
/// Repeaters that fill so much of one bucket are taken to repeat together.
const CROWDED_CHUNKS: usize = 1;
const CHUNKS_PER_SWEEP: usize = 4;

#[derive(Default)]
pub(super) struct Wheel {
    /// The first granule whose bucket has not been opened.
    cursor: u64,
    /// None until the clock has a kind of timer.
    buckets: Buckets,
    level_chunks: [usize; LEVELS],
    /// The bucket being swept.
    swept_bucket: usize,
    chunks_to_sweep: usize,
    pub(super) near: Near,
    /// By granule, the timers that are near though they are ahead of the cursor.
    early: Box<[u32]>,
    checkpoints: Checkpoints<history::WheelThen>,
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
    /// One that is ready for timers, unlike the default.
    pub(super) fn starting_at(now: u64) -> Self {
        Self {
            cursor: now >> GRANULE_BITS,
            buckets: Buckets::new(BUCKETS),
            early: vec![0; LEVEL_BUCKETS].into(),
            ..Self::default()
        }
    }

    #[inline]
    pub(super) fn is_in_use(&self) -> bool {
        self.buckets.count() > 0
    }

    /// Keeps the books for a near timer whose spot has been spent.
    #[inline(never)]
    pub(super) fn note_gone(&mut self, timing: TimerHeader) {
        self.near.note_gone();
        if timing.granule() >= self.cursor {
            self.early[bucket_at(0, timing.granule())] -= 1;
        }
    }

    /// Makes the earliest timer the front of the near ones, if it is due at `now`. It may be spent. No timer's
    /// order is as high as `order_limit`.
    #[inline]
    pub(super) fn bring_forward(&mut self, store: &mut Store, now: u64, order_limit: u64) {
        if self.cursor <= now >> GRANULE_BITS && self.near.run_len() < GATHER_LIMIT {
            self.gather(store, now >> GRANULE_BITS, order_limit, GATHER_LIMIT);
        }
        let opened_until = self.cursor.saturating_mul(1 << GRANULE_BITS);
        (self.near).compare_fronts(store, opened_until.min(now + 1));
    }

    /// Counts the timers due by the end of the granule of `now`, by making them near. That
    /// costs the same for each, once, however far the clock has come.
    pub(super) fn backlog(&mut self, store: &mut Store, now: u64, order_limit: u64) -> usize {
        let last_granule = now >> GRANULE_BITS;
        if last_granule > self.cursor + LEVEL_BUCKETS as u64 {
            self.leap(store, last_granule);
        }
        self.gather(store, last_granule, order_limit, usize::MAX);
        self.near.pending() - self.early.iter().sum::<u32>() as usize
    }

    /// The earliest deadline.
    pub(super) fn earliest(&mut self, store: &mut Store) -> Option<u64> {
        let mut earliest = self.near.earliest(store);
        for level in 0..LEVELS {
            let first = self.cursor >> shift_of(level);
            for start in
                (first..first + LEVEL_BUCKETS as u64).map(|number| number << shift_of(level))
            {
                let is_later = earliest.is_some_and(|deadline| deadline >> GRANULE_BITS < start);
                if is_later || self.level_chunks[level] == 0 {
                    break;
                }
                let (bucket, mut surplus_of_spent) = (bucket_at(level, start), 0);
                for &spot in self.buckets.chunks(bucket).flatten() {
                    let (is_pending, timing) = store.peek(spot);
                    surplus_of_spent += if is_pending { -1 } else { 1 };
                    let deadline = is_pending.then_some(timing.deadline);
                    earliest = deadline.into_iter().chain(earliest).min();
                }
                if surplus_of_spent > 0 {
                    self.empty(store, bucket);
                }
            }
        }
        earliest
    }

    /// Moves inward one step's share of each level's next bucket.
    pub(super) fn spread(&mut self, store: &mut Store, step_nanos: u64) {
        self.near.tidy(store);
        let step_granules = (step_nanos >> GRANULE_BITS) + 1;
        for level in (1..LEVELS).rev() {
            let width = 1 << shift_of(level);
            let bucket = bucket_at(level, self.cursor + width);
            if self.level_chunks[level] > 0
                && let chunks @ 1.. = self.buckets.chunks_in(bucket) as u64
            {
                let steps_left = ((width - self.cursor % width) / step_granules).max(1);
                match (level, chunks.div_ceil(steps_left) as usize) {
                    (1, count) => self.lower_chunks(store, self.cursor + width, count),
                    (_, count) => self.replace_chunks(store, bucket, count),
                }
            }
        }
    }

    /// Moves to level 0 the oldest chunks of the bucket on level 1 that has this granule, spent spots and all.
    fn lower_chunks(&mut self, store: &mut Store, granule: u64, count: usize) {
        let (bucket, first_granule) = (bucket_at(1, granule), granule >> LEVEL_BITS << LEVEL_BITS);
        for _ in 0..count {
            let (chunk, len) = self.buckets.first_chunk(bucket);
            self.buckets.pop_chunk(bucket);
            self.level_chunks[1] -= 1;
            for (&spot, &low_byte) in chunk.spots[..len].iter().zip(&chunk.granules) {
                let granule = first_granule | u64::from(low_byte);
                if !self.buckets.try_push(bucket_at(0, granule), spot, None) {
                    self.place_anywhere(store, spot, granule << GRANULE_BITS);
                }
            }
        }
    }

    #[inline(always)]
    pub(super) fn place(&mut self, store: &mut Store, spot: Spot, deadline: u64) {
        if !self.place_quickly(spot, deadline) {
            self.place_and_tidy(store, spot, deadline);
        }
    }

    /// Puts a repeater at the end of the line, if that is quickly done. Otherwise it must be `place_again`d.
    #[inline(always)]
    pub(super) fn continue_line(&mut self, spot: Spot, timing: &mut TimerHeader) -> bool {
        let Some(granule) = self.near.continue_line(spot, timing) else {
            return false;
        };
        self.early[bucket_at(0, granule)] += u32::from(granule >= self.cursor);
        true
    }

    /// Like `place`, but many timers that repeat together go to the line, and stay there.
    #[inline(never)]
    pub(super) fn place_again(&mut self, store: &mut Store, spot: Spot) {
        if let Some((true, timing)) = store.peek_mut(spot) {
            let bucket = bucket_at(0, timing.granule());
            let is_soon = timing.granule().wrapping_sub(self.cursor) < 1 << LEVEL_BITS;
            if is_soon
                && (self.near.follows_line(*timing)
                    || self.buckets.chunks_in(bucket) > CROWDED_CHUNKS
                        && self.near.fits_line(*timing))
            {
                self.early[bucket] += 1;
                self.near.add(spot, timing);
            } else {
                let deadline = timing.deadline;
                self.place(store, spot, deadline);
            }
        }
    }

    /// Whether a granule that is not before the cursor lies beyond a level.
    #[inline(always)]
    fn outreaches(&self, granule: u64, level: usize) -> bool {
        let shift = shift_of(level + 1);
        (granule >> shift) - (self.cursor >> shift) > 1
    }

    /// False unless it is due within about a minute, and its bucket's last chunk has room.
    #[inline(always)]
    fn place_quickly(&mut self, spot: Spot, deadline: u64) -> bool {
        let granule = deadline >> GRANULE_BITS;
        // Level 1 always reaches so far.
        if granule.wrapping_sub(self.cursor) >= 1 << shift_of(2) {
            return false;
        }
        // This test is as good as random, so it is no branch.
        let [near, far] = [0, 1].map(|level| bucket_at(level, granule));
        let bucket = select_unpredictable(self.outreaches(granule, 0), far, near);
        self.buckets.try_push(bucket, spot, Some(granule))
    }

    #[inline(never)]
    fn place_and_tidy(&mut self, store: &mut Store, spot: Spot, deadline: u64) {
        let full_chunks = self.buckets.full_chunks();
        self.place_anywhere(store, spot, deadline);
        self.near.tidy(store);
        if self.buckets.full_chunks() > full_chunks
            && full_chunks * CHUNK_SPOTS > 2 * store.len() + SWEEP_SLACK
        {
            self.sweep(store);
        }
    }

    #[inline]
    fn place_anywhere(&mut self, store: &mut Store, spot: Spot, deadline: u64) {
        let granule = deadline >> GRANULE_BITS;
        if granule >= self.cursor {
            let level = (0..LEVELS - 1).filter(|&level| self.outreaches(granule, level));
            let level = level.count();
            let bucket = bucket_at(level, granule);
            if self.buckets.try_push(bucket, spot, Some(granule)) {
                return;
            }
            // A full bucket on level 0 overflows to the heap now, so that opening it stays cheap.
            if self.buckets.chunks_in(bucket) < SORT_LIMIT / CHUNK_SPOTS || level > 0 {
                self.level_chunks[level] += 1;
                return self.buckets.push_in_new_chunk(bucket, spot, granule);
            }
        }
        if let Some((true, timing)) = store.peek_mut(spot) {
            self.early[bucket_at(0, granule)] += u32::from(granule >= self.cursor);
            self.near.add(spot, timing);
        }
    }

    /// Opens the buckets up to `last_granule`, until the run has `limit` timers.
    #[inline(never)]
    fn gather(&mut self, store: &mut Store, last_granule: u64, order_limit: u64, limit: usize) {
        if store.len() >= MIN_WORTH_FETCHING && self.level_chunks[0] > 0 {
            self.fetch(store, last_granule);
        }
        while self.cursor <= last_granule && self.near.run_len() < limit {
            let before = self.cursor;
            let next = match self.level_chunks.iter().position(|&chunks| chunks > 0) {
                Some(0) => {
                    let bucket = bucket_at(0, before);
                    let empty = self.buckets.empty_from(bucket) as u64;
                    if empty == 0 {
                        self.open(store, bucket, order_limit);
                    }
                    before + empty.max(1)
                }
                Some(level) => (before | ((1 << shift_of(level)) - 1)) + 1,
                None => u64::MAX,
            };
            self.move_cursor(next.min(last_granule + 1));
            if before >> LEVEL_BITS != self.cursor >> LEVEL_BITS {
                for level in (1..LEVELS).rev() {
                    self.empty(store, bucket_at(level, self.cursor));
                }
            }
        }
    }

    /// Starts to load the timers that are about to be gathered.
    fn fetch(&self, store: &Store, last_granule: u64) {
        let (mut granule, mut fetched) = (self.cursor, 0);
        let last_granule = last_granule.min(self.cursor + LEVEL_BUCKETS as u64 - 1);
        while granule <= last_granule && fetched < GATHER_LIMIT {
            let bucket = bucket_at(0, granule);
            for spots in self.buckets.chunks(bucket).take(CHUNKS_AHEAD) {
                spots.iter().for_each(|&spot| store.prefetch(spot));
                fetched += spots.len();
            }
            fetched += self.buckets.chunks_in(bucket).saturating_sub(CHUNKS_AHEAD) * CHUNK_SPOTS;
            granule += self.buckets.empty_from(bucket).max(1) as u64;
        }
    }

    #[inline(always)]
    fn move_cursor(&mut self, cursor: u64) {
        if self.near.has_more_than_run() {
            for granule in (self.cursor..cursor).take(LEVEL_BUCKETS) {
                self.early[bucket_at(0, granule)] = 0;
            }
        }
        self.cursor = cursor;
    }

    /// Moves the cursor past all of level 0 at once, and empties each bucket that it reaches.
    fn leap(&mut self, store: &mut Store, cursor: u64) {
        let before = self.cursor;
        self.move_cursor(cursor);
        // Upward, so that no timer lands in a bucket that is yet to be emptied.
        for level in 0..LEVELS {
            let reached =
                (before >> shift_of(level)..=cursor >> shift_of(level)).take(LEVEL_BUCKETS);
            reached
                .for_each(|number| self.empty(store, bucket_at(level, number << shift_of(level))));
        }
    }

    #[inline]
    fn open(&mut self, store: &mut Store, bucket: usize, order_limit: u64) {
        let chunks = self.buckets.chunks_in(bucket);
        let fetches = chunks > CHUNKS_AHEAD && store.len() >= MIN_WORTH_FETCHING;
        let mut later = fetches.then(|| self.buckets.chunks(bucket).skip(CHUNKS_AHEAD));
        let with_later = |spots| (spots, later.as_mut().and_then(Iterator::next));
        let all = self.buckets.chunks(bucket).map(with_later);
        self.near.extend_run(store, all, order_limit);
        drop(later);
        self.level_chunks[0] -= chunks;
        (0..chunks).for_each(|_| self.buckets.pop_chunk(bucket));
    }

    fn empty(&mut self, store: &mut Store, bucket: usize) {
        if self.level_chunks[bucket / LEVEL_BUCKETS] > 0 {
            self.replace_chunks(store, bucket, self.buckets.chunks_in(bucket));
        }
    }

    /// Takes the bucket's oldest chunks, and places the timers in them that are still pending anew.
    fn replace_chunks(&mut self, store: &mut Store, bucket: usize, count: usize) {
        let fetches = store.len() >= MIN_WORTH_FETCHING;
        for _ in 0..count {
            let (mut pending, mut len) = ([(Spot::NULL, 0); CHUNK_SPOTS], 0);
            let mut chunks = self.buckets.chunks(bucket);
            let spots = chunks.next().unwrap_or_default();
            if fetches && let Some(later) = chunks.nth(1) {
                later.iter().for_each(|&spot| store.prefetch_header(spot));
            }
            drop(chunks);
            for &spot in spots {
                let (is_pending, timing) = store.peek(spot);
                pending[len % CHUNK_SPOTS] = (spot, timing.deadline);
                len += usize::from(is_pending);
            }
            self.buckets.pop_chunk(bucket);
            self.level_chunks[bucket / LEVEL_BUCKETS] -= 1;
            for &(spot, deadline) in &pending[..len] {
                if !self.place_quickly(spot, deadline) {
                    self.place_anywhere(store, spot, deadline);
                }
            }
        }
    }

    /// Drops the spent spots of the next few full chunks.
    #[cold]
    fn sweep(&mut self, store: &mut Store) {
        let full_chunks_in = |wheel: &Self| {
            let chunks = wheel.buckets.chunks_in(wheel.swept_bucket);
            chunks.saturating_sub(1)
        };
        for _ in 0..CHUNKS_PER_SWEEP.min(self.buckets.full_chunks()) {
            while self.chunks_to_sweep.min(full_chunks_in(self)) == 0 {
                self.swept_bucket = (self.swept_bucket + 1) % BUCKETS;
                self.chunks_to_sweep = full_chunks_in(self);
            }
            self.chunks_to_sweep -= 1;
            self.replace_chunks(store, self.swept_bucket, 1);
        }
    }
}

impl Wheel {
    /// How many buckets and spots `check_invariants` visits, at most.
    pub(super) fn check_cost(&self) -> usize {
        let spots = self.level_chunks.iter().sum::<usize>() * CHUNK_SPOTS;
        self.buckets.count() + spots + self.near.entries()
    }

    /// Panics unless the cursor will find each timer in time, and all counts are right. Returns how many
    /// timers there are.
    pub(super) fn check_invariants(&self, store: &Store, clock: usize) -> usize {
        if !self.is_in_use() {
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

        let mut level_chunks = [0; LEVELS];
        for bucket in (0..BUCKETS).filter(|&bucket| self.buckets.chunks_in(bucket) > 0) {
            level_chunks[bucket / LEVEL_BUCKETS] += self.buckets.chunks_in(bucket);
            for &spot in self.buckets.chunks(bucket).flatten() {
                if let (true, timing) = store.peek(spot) {
                    assert!(
                        self.may_hold(bucket, timing),
                        "a timer is in the wrong bucket, {bucket}"
                    );
                    count(timing);
                }
            }
        }
        assert_eq!(
            level_chunks, self.level_chunks,
            "a wheel's levels are miscounted"
        );

        let mut early = [0; LEVEL_BUCKETS];
        self.near.check_invariants(store, |timing| {
            count(timing);
            early[bucket_at(0, timing.granule())] += u32::from(timing.granule() >= self.cursor);
        });
        assert!(
            early == *self.early,
            "a wheel's early timers are miscounted"
        );
        timers
    }

    fn may_hold(&self, bucket: usize, timing: TimerHeader) -> bool {
        let level = bucket / LEVEL_BUCKETS;
        let buckets_ahead =
            (timing.granule() >> shift_of(level)).wrapping_sub(self.cursor >> shift_of(level));
        // Above level 0, the cursor's own bucket was emptied when the cursor got there.
        let reach = u64::from(level > 0)..LEVEL_BUCKETS as u64;
        !timing.is_near()
            && bucket == bucket_at(level, timing.granule())
            && reach.contains(&buckets_ahead)
    }
}

#[cfg(test)]
#[path = "wheel_tests.rs"]
mod tests;
