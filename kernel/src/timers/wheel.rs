//! One clock's deadlines: far ones in a hierarchy of buckets, near ones in a binary heap.
//!
//! Time is cut into *granules* of 2²⁰ ns, about a millisecond. A bucket on level 0 spans one
//! granule, and each level's buckets are 256 times as wide as those below. All timers in granules
//! before the `cursor` are in the heap, which alone decides the order.
//!
//! Each level has 512 buckets, enough for the current bucket of the level above *and the next*.
//! That next bucket gets no new timers, so it can be emptied a little at each step, and the cursor
//! finds nothing left to move when it gets there.
//!
//! A timer knows its place in its bucket, so cancelling removes it at once. Only the heap keeps
//! cancelled entries, and is swept when they outnumber the rest.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

use super::TimerId;
use super::buckets::Buckets;
use crate::platform::prefetch;

const GRANULE_BITS: u32 = 20;
const LEVEL_BITS: u32 = 8;
const LEVELS: usize = 6;
const LEVEL_BUCKETS: usize = 2 << LEVEL_BITS;
/// Timers beyond this many in one granule go straight to the heap, so that opening a bucket is
/// bounded work however many timers share a deadline.
const CROWD: u32 = 1024;
/// The fewest timers that a step moves inward, so that small buckets go in one piece.
const MIN_MOVE: u64 = 32;

/// Values of `Slot::bucket` that are no bucket.
const IN_HEAP: u16 = u16::MAX - 1;
const FREE: u16 = u16::MAX;
const NO_SLOT: u32 = u32::MAX;
const NO_SEQUENCE: u64 = u64::MAX;

/// Where a timer's payload is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Cargo {
    pub(super) kind: u16,
    pub(super) index: u32,
}

#[repr(align(32))]
struct Slot {
    deadline: u64,
    /// The order of creation, which breaks ties.
    sequence: u64,
    generation: u32,
    /// The position in the bucket; in a free slot, the next free one.
    position: u32,
    payload_index: u32,
    kind: u16,
    bucket: u16,
}

impl Slot {
    #[inline]
    fn cargo(&self) -> Cargo {
        Cargo {
            kind: self.kind,
            index: self.payload_index,
        }
    }
}

/// A heap entry. It is stale if its slot no longer has its sequence.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Near {
    deadline: u64,
    sequence: u64,
    slot: u32,
}

impl Ord for Near {
    /// Reversed, for the earliest on top. As one wide number, it compiles to no branch.
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        let key = |near: &Self| u128::from(near.deadline) << 64 | u128::from(near.sequence);
        key(other).cmp(&key(self))
    }
}

impl PartialOrd for Near {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// A timer, as the wheel knows it.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub(super) id: TimerId,
    pub(super) deadline: u64,
    pub(super) cargo: Cargo,
}

/// The last place in the order that a phase may reach: a time, and the sequence at its start.
#[derive(Clone, Copy)]
pub(super) struct Horizon(Near);

pub(super) struct Wheel {
    slots: Vec<Slot>,
    free: u32,
    len: usize,
    next_sequence: u64,
    /// The first granule whose bucket has not been opened.
    cursor: u64,
    buckets: Buckets,
    level_lens: [u32; LEVELS],
    heap: BinaryHeap<Near>,
    stale_in_heap: usize,
    /// Timers in the heap ahead of the cursor, by granule and in all.
    early: Box<[u32; LEVEL_BUCKETS]>,
    early_total: usize,
}

#[inline]
fn bucket_at(level: usize, granule: u64) -> usize {
    level * LEVEL_BUCKETS + (granule >> (LEVEL_BITS * level as u32)) as usize % LEVEL_BUCKETS
}

impl Wheel {
    pub(super) fn new() -> Self {
        Self {
            slots: Vec::new(),
            free: NO_SLOT,
            len: 0,
            next_sequence: 0,
            cursor: 0,
            buckets: Buckets::new(LEVELS * LEVEL_BUCKETS),
            level_lens: [0; LEVELS],
            heap: BinaryHeap::new(),
            stale_in_heap: 0,
            early: Box::new([0; LEVEL_BUCKETS]),
            early_total: 0,
        }
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub(super) fn insert(&mut self, deadline: u64, cargo: Cargo) -> TimerId {
        if self.free == NO_SLOT {
            self.add_slot();
        }
        let index = self.free;
        let slot = &mut self.slots[index as usize];
        self.free = slot.position;
        (slot.deadline, slot.sequence) = (deadline, self.next_sequence);
        (slot.kind, slot.payload_index) = (cargo.kind, cargo.index);
        let generation = slot.generation;
        self.next_sequence += 1;
        self.len += 1;
        self.place(index);
        TimerId { index, generation }
    }

    #[inline]
    pub(super) fn contains(&self, id: TimerId) -> bool {
        (self.slots.get(id.index as usize))
            .is_some_and(|slot| slot.generation == id.generation && slot.bucket != FREE)
    }

    #[inline]
    pub(super) fn remove(&mut self, id: TimerId) -> Option<Cargo> {
        if !self.contains(id) {
            return None;
        }
        let slot = &self.slots[id.index as usize];
        let (cargo, deadline) = (slot.cargo(), slot.deadline);
        let (bucket, position) = (slot.bucket, slot.position);
        if bucket == IN_HEAP {
            self.release(id);
            self.abandon_in_heap(deadline);
        } else {
            let moved = self.buckets.swap_remove(bucket.into(), position);
            self.slots[moved as usize].position = position;
            self.level_lens[usize::from(bucket) / LEVEL_BUCKETS] -= 1;
            self.release(id);
        }
        Some(cargo)
    }

    /// Everything due at `now` that exists already. Timers made later wait, even with no delay.
    pub(super) fn horizon(&self, now: u64) -> Horizon {
        Horizon(Near {
            deadline: now,
            sequence: self.next_sequence,
            slot: NO_SLOT,
        })
    }

    /// Whether a timer is due. If so, it is on top of the heap.
    #[inline]
    pub(super) fn has_due(&mut self, horizon: Horizon, warm: impl Fn(Cargo)) -> bool {
        let last_granule = horizon.0.deadline >> GRANULE_BITS;
        loop {
            match self.heap.peek() {
                Some(top) if self.slots[top.slot as usize].sequence != top.sequence => {
                    self.heap.pop();
                    self.stale_in_heap -= 1;
                }
                Some(top) if top.deadline >> GRANULE_BITS < self.cursor => return *top > horizon.0,
                _ if self.cursor > last_granule => return false,
                _ => self.advance(last_granule, &warm),
            }
        }
    }

    /// Takes the timer that `has_due` found. It must then be released or repeated.
    #[inline]
    pub(super) fn pop(&mut self) -> Option<Entry> {
        self.heap.pop().map(|top| self.entry(top.slot))
    }

    /// Puts a popped timer back, keeping its handle and its place among ties.
    #[inline]
    pub(super) fn repeat(&mut self, id: TimerId, deadline: u64) {
        self.slots[id.index as usize].deadline = deadline;
        self.place(id.index);
    }

    /// Frees the slot of a timer that is in no bucket.
    #[inline]
    pub(super) fn release(&mut self, id: TimerId) {
        let slot = &mut self.slots[id.index as usize];
        (slot.sequence, slot.bucket) = (NO_SEQUENCE, FREE);
        self.len -= 1;
        // A slot whose generations are used up is retired, so no handle ever comes back to life.
        if let Some(generation) = slot.generation.checked_add(1) {
            (slot.generation, slot.position) = (generation, self.free);
            self.free = id.index;
        }
    }

    /// Counts the timers due by the end of the granule that holds `now`.
    pub(super) fn backlog(&mut self, now: u64) -> usize {
        while self.cursor <= now >> GRANULE_BITS {
            self.advance(now >> GRANULE_BITS, &|_| {});
        }
        self.heap.len() - self.stale_in_heap - self.early_total
    }

    /// Moves inward one step's share of each level's next bucket.
    pub(super) fn spread(&mut self, step_nanos: u64) {
        let step_granules = (step_nanos >> GRANULE_BITS) + 1;
        for level in (1..LEVELS).rev() {
            let width = 1 << (LEVEL_BITS * level as u32);
            let bucket = bucket_at(level, self.cursor + width);
            let len = u64::from(self.buckets.len(bucket));
            if len > 0 {
                let steps_left = ((width - self.cursor % width) / step_granules).max(1);
                self.move_inward(
                    bucket,
                    len.div_ceil(steps_left).max(MIN_MOVE).min(len) as u32,
                );
            }
        }
    }

    /// Every pending timer, in slot order.
    pub(super) fn entries(&self) -> impl Iterator<Item = Entry> {
        (0..self.slots.len() as u32)
            .filter(|&index| self.slots[index as usize].bucket != FREE)
            .map(|index| self.entry(index))
    }

    #[inline]
    fn entry(&self, index: u32) -> Entry {
        let slot = &self.slots[index as usize];
        let generation = slot.generation;
        Entry {
            id: TimerId { index, generation },
            deadline: slot.deadline,
            cargo: slot.cargo(),
        }
    }

    #[cold]
    fn add_slot(&mut self) {
        self.free = self.slots.len() as u32;
        self.slots.push(Slot {
            deadline: 0,
            sequence: NO_SEQUENCE,
            generation: 1,
            position: NO_SLOT,
            payload_index: 0,
            kind: 0,
            bucket: FREE,
        });
    }

    #[inline(always)]
    fn place(&mut self, index: u32) {
        let slot = &mut self.slots[index as usize];
        let (granule, cursor) = (slot.deadline >> GRANULE_BITS, self.cursor);
        if granule < cursor {
            return self.push_near(index);
        }
        let outreaches = |level: usize| {
            let shift = LEVEL_BITS * (level as u32 + 1);
            (granule >> shift) - (cursor >> shift) > 1
        };
        // The first two tests are as good as random, so they are added up instead of branched on.
        let mut level = usize::from(outreaches(0)) + usize::from(outreaches(1));
        while outreaches(level) {
            level += 1;
        }
        let bucket = bucket_at(level, granule);
        let room = if level == 0 { CROWD } else { u32::MAX };
        if self.buckets.len(bucket) >= room {
            self.early[bucket] += 1;
            self.early_total += 1;
            return self.push_near(index);
        }
        (slot.bucket, slot.position) = (bucket as u16, self.buckets.push(bucket, index));
        self.level_lens[level] += 1;
    }

    fn push_near(&mut self, index: u32) {
        let slot = &mut self.slots[index as usize];
        slot.bucket = IN_HEAP;
        self.heap.push(Near {
            deadline: slot.deadline,
            sequence: slot.sequence,
            slot: index,
        });
    }

    fn abandon_in_heap(&mut self, deadline: u64) {
        let granule = deadline >> GRANULE_BITS;
        if granule >= self.cursor {
            self.early[bucket_at(0, granule)] -= 1;
            self.early_total -= 1;
        }
        self.stale_in_heap += 1;
        if self.stale_in_heap > self.heap.len() / 2 + 32 {
            let slots = &self.slots;
            (self.heap).retain(|near| slots[near.slot as usize].sequence == near.sequence);
            self.stale_in_heap = 0;
        }
    }

    /// Opens the cursor's bucket, or jumps over empty ones, to `last_granule + 1` at most.
    fn advance(&mut self, last_granule: u64, warm: &impl Fn(Cargo)) {
        let before = self.cursor;
        if self.level_lens[0] > 0 || self.early_total > 0 {
            self.prefetch_slots(bucket_at(0, before + 1));
            self.open(bucket_at(0, before), warm);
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
                self.move_inward(bucket, self.buckets.len(bucket));
            }
        }
    }

    fn open(&mut self, bucket: usize, warm: &impl Fn(Cargo)) {
        self.early_total -= std::mem::take(&mut self.early[bucket]) as usize;
        let len = self.buckets.len(bucket);
        self.level_lens[0] -= len;
        for _ in 0..len {
            let index = self.buckets.pop(bucket);
            warm(self.slots[index as usize].cargo());
            self.push_near(index);
        }
    }

    fn move_inward(&mut self, bucket: usize, mut count: u32) {
        self.level_lens[bucket / LEVEL_BUCKETS] -= count;
        while count > 0 {
            let run = self.prefetch_slots(bucket).min(count);
            for _ in 0..run {
                let index = self.buckets.pop(bucket);
                self.place(index);
            }
            count -= run;
        }
    }

    /// Starts loading the slots that a bucket will give up next, and returns how many.
    #[inline]
    fn prefetch_slots(&self, bucket: usize) -> u32 {
        let newest = self.buckets.newest(bucket);
        for &index in newest.iter().rev() {
            prefetch(self.slots.as_ptr().wrapping_add(index as usize));
        }
        newest.len() as u32
    }
}

#[cfg(test)]
#[path = "wheel_tests.rs"]
mod tests;
