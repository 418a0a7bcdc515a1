//! The timers that are close enough to need an exact order.
//!
//! They are in one of three places, and the earliest of the three fronts goes first.
//!
//! - The *heap* takes any timer at any time.
//! - The *run* has the timers of the bucket that was opened last. Sorting them at once is cheaper than
//!   pushing and popping each.
//! - The *line* has timers that arrived in order, as those that repeat together do. It needs no sorting,
//!   and counts as part of the heap.

use std::cmp::Ordering;
use std::collections::{BinaryHeap, VecDeque};

use super::timing::{Store, TimerHeader};
use super::wheel::GRANULE_BITS;
use crate::erased::Spot;

/// A sort key is one word, and is relative to its granule and to the newest timer:
///
/// ```text
/// | 63 ... deadline ... 44 | 43 ... order ... 10 | 9 ... place in `run_spots` ... 0 |
/// ```
const PLACE_BITS: u32 = 10;
const ORDER_BITS: u32 = u64::BITS - GRANULE_BITS - PLACE_BITS;
/// The most timers in one run.
pub(super) const RUN_LIMIT: usize = 1 << PLACE_BITS;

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

#[derive(Default)]
pub(super) struct Near {
    heap: BinaryHeap<Timer>,
    line: VecDeque<Timer>,
    cancelled_in_heap: usize,
    /// Sort keys, of which those from `run_next` on are still to come.
    run: Vec<u64>,
    run_next: usize,
    run_spots: Vec<Spot>,
}

impl Near {
    #[inline(never)]
    pub(super) fn push(&mut self, store: &mut Store, spot: Spot) {
        if let Some(timing) = store.meta_at(spot) {
            self.add(spot, timing);
        }
    }

    #[inline(always)]
    pub(super) fn add(&mut self, spot: Spot, timing: &mut TimerHeader) {
        timing.set_in_heap();
        let timer = Timer {
            timing: *timing,
            spot,
        };
        match self.line.back().is_none_or(|last| *last > timer) {
            true => self.line.push_back(timer),
            false => self.add_to_heap(*timing, spot),
        }
    }

    /// Puts a timer at the end of the line, if it belongs there and is due within a granule of the one before it.
    #[inline(always)]
    pub(super) fn continue_line(&mut self, spot: Spot, timing: &mut TimerHeader) -> bool {
        let follows = self.line.back().is_some_and(|last| {
            last.timing.rank() < timing.rank()
                && timing.deadline - last.timing.deadline < 1 << GRANULE_BITS
        });
        if follows {
            timing.set_in_heap();
            self.line.push_back(Timer {
                timing: *timing,
                spot,
            });
        }
        follows
    }

    /// The parts come in registers, which spares the line's path a copy through the stack.
    #[inline(never)]
    fn add_to_heap(&mut self, timing: TimerHeader, spot: Spot) {
        self.heap.push(Timer { timing, spot });
    }

    /// Starts a run, in place of a finished one, with a granule's timers, cancelled or not.
    /// None has an order as high as `order_limit`. Returns how many are pending.
    pub(super) fn start_run<'a>(
        &mut self,
        store: &mut Store,
        chunks: impl Iterator<Item = &'a [Spot]>,
        order_limit: u64,
    ) -> usize {
        let order_base = order_limit.saturating_sub(1 << ORDER_BITS);
        self.run_spots.clear();
        chunks.for_each(|spots| self.run_spots.extend_from_slice(spots));
        let mut run = std::mem::take(&mut self.run);
        run.resize(self.run_spots.len(), 0);
        let (mut len, mut too_old) = (0, 0);
        for place in 0..run.len() {
            let (is_pending, timing) = store.peek(self.run_spots[place]);
            let Some(order) = timing.order().checked_sub(order_base) else {
                self.push(store, self.run_spots[place]);
                too_old += usize::from(is_pending);
                continue;
            };
            // Whether a timer was cancelled is as good as random, so that is no branch.
            run[len] = (timing.deadline << ORDER_BITS | order) << PLACE_BITS | place as u64;
            len += usize::from(is_pending);
        }
        run.truncate(len);
        run.sort_unstable();
        self.run = run;
        self.run_next = 0;
        len + too_old
    }

    /// The earliest timer, of those in granules before `cursor`.
    #[inline(always)]
    pub(super) fn first(&mut self, store: &Store, cursor: u64) -> Option<Timer> {
        let is_open = |timer: &Timer| timer.timing.granule() < cursor;
        if self.heap.is_empty() {
            match self.line.front() {
                None => return self.first_of_run(store),
                Some(&first) if self.run_next == self.run.len() && self.cancelled_in_heap == 0 => {
                    return Some(first).filter(is_open);
                }
                Some(_) => {}
            }
        }
        self.first_of_run(store)
            .max(self.first_of_heap(store).filter(is_open))
    }

    /// The earliest deadline, in any granule.
    pub(super) fn earliest(&mut self, store: &Store) -> Option<u64> {
        self.first(store, u64::MAX)
            .map(|timer| timer.timing.deadline)
    }

    /// Removes the timer that `first` just returned.
    #[inline(always)]
    pub(super) fn pop(&mut self, first: Timer) {
        if !first.timing.is_in_heap() {
            self.run_next += 1;
        } else if self
            .line
            .pop_front_if(|next| next.spot == first.spot)
            .is_none()
        {
            self.heap.pop();
        }
    }

    /// Ends the run by moving the rest of it to the heap, and returns how many timers the heap then has.
    pub(super) fn gather_in_heap(&mut self, store: &mut Store) -> usize {
        while let Some(timer) = self.first_of_run(store) {
            self.run_next += 1;
            self.push(store, timer.spot);
        }
        self.heap.len() + self.line.len() - self.cancelled_in_heap
    }

    pub(super) fn note_cancelled_in_heap(&mut self) {
        self.cancelled_in_heap += 1;
    }

    /// Clears the heap of cancelled timers once they outnumber the rest.
    #[inline(always)]
    pub(super) fn tidy(&mut self, store: &Store) {
        if self.cancelled_in_heap > (self.heap.len() + self.line.len()) / 2 + 32 {
            self.line.retain(|timer| store.peek(timer.spot).0);
            self.heap.retain(|timer| store.peek(timer.spot).0);
            self.cancelled_in_heap = 0;
        }
    }

    /// Spent ones included.
    pub(super) fn entries(&self) -> usize {
        self.heap.len() + self.line.len() + self.run.len() - self.run_next
    }

    /// Panics unless the line and the run are in order and agree with the store. Shows `visit` each pending timer.
    pub(super) fn check_invariants(&self, store: &Store, mut visit: impl FnMut(TimerHeader)) {
        assert!(
            self.line.iter().rev().is_sorted(),
            "the line of timers is out of order"
        );
        let mut cancelled = 0;
        for timer in self.heap.iter().chain(&self.line) {
            match store.peek(timer.spot) {
                (false, _) => cancelled += 1,
                (true, timing) => {
                    assert!(
                        timing == timer.timing && timing.is_in_heap(),
                        "a timer has changed in the heap"
                    );
                    visit(timing);
                }
            }
        }
        assert_eq!(
            cancelled, self.cancelled_in_heap,
            "the heap's cancelled timers are miscounted"
        );
        let mut last_rank = 0;
        for &key in &self.run[self.run_next..] {
            if let (true, timing) = store.peek(self.run_spots[key as usize % RUN_LIMIT]) {
                assert!(
                    !timing.is_in_heap(),
                    "a timer is in both the run and the heap"
                );
                assert!(
                    last_rank <= timing.rank(),
                    "the run of timers is out of order"
                );
                last_rank = timing.rank();
                visit(timing);
            }
        }
    }

    #[inline(always)]
    fn first_of_run(&mut self, store: &Store) -> Option<Timer> {
        loop {
            let spot = self.run_spots[*self.run.get(self.run_next)? as usize % RUN_LIMIT];
            if let (true, timing) = store.peek(spot) {
                return Some(Timer { timing, spot });
            }
            self.run_next += 1;
        }
    }

    #[inline(always)]
    fn first_of_heap(&mut self, store: &Store) -> Option<Timer> {
        if self.cancelled_in_heap > 0 {
            self.pass_cancelled(store);
        }
        self.heap.peek().max(self.line.front()).copied()
    }

    #[inline(never)]
    fn pass_cancelled(&mut self, store: &Store) {
        let is_spent = |timer: &Timer| !store.peek(timer.spot).0;
        while self.heap.peek().is_some_and(is_spent) {
            self.heap.pop();
            self.cancelled_in_heap -= 1;
        }
        while self.line.pop_front_if(|timer| is_spent(timer)).is_some() {
            self.cancelled_in_heap -= 1;
        }
    }
}
