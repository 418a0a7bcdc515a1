//! The timers that are close enough to need an exact order.
//!
//! They are in one of three places, and the earliest of the three fronts goes first.
//!
//! - The *heap* takes any timer at any time.
//! - The *run* has the timers of the buckets that were opened. Sorting a bucket at once is cheaper than
//!   pushing and popping each timer. The heap's timers join the run's front when their turn comes.
//! - The *line* has timers that arrived in order, as those that repeat together do. It needs no sorting.
//!
//! The fronts are not compared for each timer. One comparison picks a queue, and a *bound* up to which it is read.
//!
//! A timer that is cancelled or moved stays here, spent, until its turn or a tidying.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::hint::select_unpredictable;

use super::bursts::Burst;
use super::sorted_queue::{FRONT_ROOM, SortedQueue};
use super::timing::{Store, TimerHeader};
use super::wheel::GRANULE_BITS;
use crate::erased::{KEPT_AT_ONCE, Spot};

/// A sort key is one word, and is relative to its granule and to the newest timer:
///
/// ```text
/// | 63 ... deadline ... 44 | 43 ... order ... 10 | 9 ... place in `scratch` ... 0 |
/// ```
const PLACE_BITS: u32 = 10;
const ORDER_BITS: u32 = u64::BITS - GRANULE_BITS - PLACE_BITS;
/// The most timers that are sorted at once.
pub(super) const SORT_LIMIT: usize = 1 << PLACE_BITS;
/// Spent timers that are never worth a tidying.
const TIDY_SLACK: usize = 64;

const RUN: usize = 0;
const LINE: usize = 1;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Timer {
    pub(super) timing: TimerHeader,
    pub(super) spot: Spot,
}

impl Ord for Timer {
    /// Reversed, for the earliest on top of the heap.
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        other.timing.rank().cmp(&self.timing.rank())
    }
}

impl PartialOrd for Timer {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// Later than any timer's, if there is none.
#[inline(always)]
fn rank_of(timer: Option<&Timer>) -> u128 {
    timer.map_or(u128::MAX, |timer| timer.timing.rank())
}

#[derive(Default)]
pub(super) struct Near {
    heap: BinaryHeap<Timer>,
    queues: [SortedQueue; 2],
    /// Which queue is being read.
    reads_line: bool,
    /// That queue's timers up to this rank are due, and no others come before them. A timer that was parked can have
    /// the rank of the spent one that it left.
    bound: u128,
    /// The timers whose headers say that they are near. One that `pop` took counts until it ends or moves.
    pending: usize,
    /// Timers on their way to the run.
    scratch: Vec<Timer>,
    sort_keys: Vec<u64>,
}

impl Near {
    pub(super) fn pending(&self) -> usize {
        self.pending
    }

    /// Spent ones included.
    pub(super) fn entries(&self) -> usize {
        self.heap.len() + self.queues[RUN].len() + self.queues[LINE].len()
    }

    /// If not, none is ahead of the wheel's cursor.
    #[inline(always)]
    pub(super) fn has_more_than_run(&self) -> bool {
        self.queues[LINE].len() + self.heap.len() > 0
    }

    pub(super) fn run_len(&self) -> usize {
        self.queues[RUN].len()
    }

    #[inline(always)]
    pub(super) fn note_gone(&mut self) {
        self.pending -= 1;
    }

    #[inline]
    pub(super) fn add(&mut self, spot: Spot, timing: &mut TimerHeader) {
        let timer = self.admit(spot, timing);
        self.bound = self.bound.min(timing.rank());
        match self.fits_line(*timing) {
            true => self.queues[LINE].push_back(timer),
            false => self.heap.push(timer),
        }
    }

    /// Whether the line would still be in order with a timer at its end.
    #[inline]
    pub(super) fn fits_line(&self, timing: TimerHeader) -> bool {
        (self.queues[LINE].back()).is_none_or(|last| last.timing.rank() < timing.rank())
    }

    /// Whether a timer fits the line, and is due within a granule of the one before it.
    #[inline]
    pub(super) fn follows_line(&self, timing: TimerHeader) -> bool {
        self.queues[LINE].back().is_some_and(|last| {
            last.timing.rank() < timing.rank()
                && timing.deadline - last.timing.deadline < 1 << GRANULE_BITS
        })
    }

    /// Like `add`, if the timer fits the line, the last one there is of its granule, and there is room. Returns that granule.
    #[inline(always)]
    pub(super) fn continue_line(&mut self, spot: Spot, timing: &mut TimerHeader) -> Option<u64> {
        let line = &self.queues[LINE];
        let last = line.back().filter(|_| line.has_room())?.timing;
        if (last.deadline ^ timing.deadline) >> GRANULE_BITS != 0 || last.rank() >= timing.rank() {
            return None;
        }
        let timer = self.admit(spot, timing);
        self.queues[LINE].push_back(timer);
        Some(last.granule())
    }

    #[inline(always)]
    fn admit(&mut self, spot: Spot, timing: &mut TimerHeader) -> Timer {
        timing.mark_near_if(true);
        let timing = *timing;
        self.pending += 1;
        Timer { timing, spot }
    }

    /// Adds to the run the pending timers of a granule that is later than all in it. None has an order as
    /// high as `order_limit`. With a chunk may come a later one, to fetch for.
    pub(super) fn extend_run<'a>(
        &mut self,
        store: &mut Store,
        chunks: impl Iterator<Item = (&'a [Spot], Option<&'a [Spot]>)>,
        order_limit: u64,
    ) {
        let (timers, keys) = (&mut self.scratch, &mut self.sort_keys);
        // Spent spots make the fullest bucket a matter of chance, which must not allocate in a warm step.
        timers.clear();
        timers.reserve(SORT_LIMIT);
        keys.resize(SORT_LIMIT, 0);
        // Whether a timer was cancelled is as good as random, so that is no branch. Nor does it decide where a store
        // goes while timers are being loaded, which would make each load wait for the one before.
        let mut pending = 0;
        for (spots, later) in chunks {
            (later.unwrap_or_default().iter()).for_each(|&spot| store.prefetch(spot));
            timers.extend(spots.iter().map(|&spot| {
                let mut timing = TimerHeader::default();
                if let Some((is_pending, stored)) = store.peek_mut(spot) {
                    stored.mark_near_if(is_pending);
                    timing = select_unpredictable(is_pending, *stored, timing);
                    pending += usize::from(is_pending);
                }
                Timer { timing, spot }
            }));
        }
        self.pending += pending;
        if pending == timers.len() && timers.is_sorted_by(|one, next| one > next) {
            return self.queues[RUN].extend_from_slice(timers);
        }
        let (order_base, mut long_orders, mut len) =
            (order_limit.saturating_sub(1 << ORDER_BITS), 0, 0);
        for (place, Timer { timing, .. }) in (0..).zip(&*timers) {
            let order = timing.order().wrapping_sub(order_base);
            long_orders |= select_unpredictable(timing.is_near(), order, 0);
            keys[len] = (timing.deadline << ORDER_BITS | order) << PLACE_BITS | place;
            len += usize::from(timing.is_near());
        }
        if long_orders >> ORDER_BITS != 0 {
            // A timer is too old for a sort key.
            return (self.heap).extend(timers.iter().filter(|timer| timer.timing.is_near()));
        }
        let (keys, timers) = (&mut keys[..len], &timers[..]);
        keys.sort_unstable();
        self.queues[RUN].extend(keys.iter().map(|&key| timers[key as usize % SORT_LIMIT]));
    }

    /// The earliest timer, spent or not, if that is known to be due. Otherwise `compare_fronts` will tell.
    #[inline(always)]
    pub(super) fn front(&self) -> Option<&Timer> {
        (self.queues[usize::from(self.reads_line)].front())
            .filter(|timer| timer.timing.rank() <= self.bound)
    }

    #[inline(always)]
    pub(super) fn reads_line(&self) -> bool {
        self.reads_line
    }

    #[inline(always)]
    pub(super) fn behind_front(&self, places: usize) -> Option<Spot> {
        let queue = &self.queues[usize::from(self.reads_line)];
        queue.get(places).map(|timer| timer.spot)
    }

    #[inline(always)]
    pub(super) fn next_burst(&mut self) -> Option<Burst> {
        self.queues[usize::from(self.reads_line)].next_burst()
    }

    /// Has the store log the `front`, and with it the next timers that are known to be due.
    #[inline(never)]
    pub(super) fn keep_due(&self, store: &mut Store) {
        let queue = self.queues[usize::from(self.reads_line)].as_slice();
        let next = &queue[..queue.len().min(KEPT_AT_ONCE)];
        let due = &next[..next.partition_point(|timer| timer.timing.rank() <= self.bound)];
        store.keep_some(due.iter().map(|timer| timer.spot.index()));
    }

    /// Removes the `front`.
    #[inline(always)]
    pub(super) fn pop(&mut self) {
        self.queues[usize::from(self.reads_line)].pop_front();
    }

    /// Lets `front` give the earliest timer, if its deadline is before `end`.
    #[inline]
    pub(super) fn compare_fronts(&mut self, store: &Store, end: u64) {
        // Below the rank of each timer that is due at `end`, since that has the bit for being near.
        let end = u128::from(end) << u64::BITS;
        let line = rank_of(self.queues[LINE].front());
        let others = end.min(line).min(rank_of(self.queues[RUN].front()));
        if rank_of(self.heap.peek()) < others {
            self.run_from_heap(store, others);
        }
        let run = rank_of(self.queues[RUN].front());
        self.reads_line = line < run;
        self.bound = end.min(run.max(line)).min(rank_of(self.heap.peek()));
    }

    /// Moves some of the heap's timers below a rank to the run's front. They go together, so that their cache misses
    /// overlap.
    #[inline(never)]
    fn run_from_heap(&mut self, store: &Store, below: u128) {
        self.scratch.clear();
        while self.scratch.len() < FRONT_ROOM
            && rank_of(self.heap.peek()) < below
            && let Some(timer) = self.heap.pop()
        {
            store.prefetch(timer.spot);
            self.scratch.push(timer);
        }
        self.queues[RUN].prepend(&self.scratch);
    }

    /// Has the fronts compared again before the next timer is read.
    pub(super) fn forget_bound(&mut self) {
        self.bound = 0;
    }

    /// The earliest deadline of a pending timer.
    pub(super) fn earliest(&mut self, store: &Store) -> Option<u64> {
        let is_spent = |timer: &Timer| !store.peek(timer.spot).0;
        while self.heap.peek().is_some_and(is_spent) {
            self.heap.pop();
        }
        for queue in &mut self.queues {
            while queue.front().is_some_and(is_spent) {
                queue.pop_front();
            }
        }
        let fronts = (self.queues.iter().filter_map(SortedQueue::front)).chain(self.heap.peek());
        fronts.map(|timer| timer.timing.deadline).min()
    }

    pub(super) fn copy_from(&mut self, other: &Self) {
        self.heap.clone_from(&other.heap);
        (self.queues.iter_mut().zip(&other.queues)).for_each(|(own, other)| own.copy_from(other));
        self.reads_line = other.reads_line;
        self.bound = other.bound;
        self.pending = other.pending;
    }

    pub(super) fn bytes(&self) -> usize {
        self.entries() * size_of::<Timer>()
    }

    /// Becoming near is no change that the store logs, so a rollback clears it and sets it anew.
    pub(super) fn set_headers_near(&self, store: &mut Store, is_near: bool) {
        for timer in (self.queues.iter().flat_map(SortedQueue::as_slice)).chain(&self.heap) {
            if let Some((true, timing)) = store.peek_mut(timer.spot) {
                timing.set_near(is_near);
            }
        }
    }

    /// Drops the spent timers once they outnumber the rest.
    #[inline]
    pub(super) fn tidy(&mut self, store: &Store) {
        if self.entries() > 2 * self.pending + TIDY_SLACK {
            let is_pending = |timer: &Timer| store.peek(timer.spot).0;
            self.heap.retain(is_pending);
            (self.queues.iter_mut()).for_each(|queue| queue.retain(is_pending));
        }
    }

    /// Panics unless the queues are in order, and all agrees with the store. Shows `visit` each pending timer.
    pub(super) fn check_invariants(&self, store: &Store, mut visit: impl FnMut(TimerHeader)) {
        assert!(
            (self.queues.iter()).all(|queue| queue.as_slice().iter().rev().is_sorted()),
            "a queue of timers is out of order"
        );
        let mut pending = 0;
        for timer in (self.queues.iter().flat_map(SortedQueue::as_slice)).chain(&self.heap) {
            if let (true, timing) = store.peek(timer.spot) {
                assert!(
                    timing == timer.timing && timing.is_near(),
                    "a near timer has changed"
                );
                pending += 1;
                visit(timing);
            }
        }
        assert_eq!(pending, self.pending, "the near timers are miscounted");
    }
}
