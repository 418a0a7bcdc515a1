//! The objects' slots, and the intrusive dirty list that runs through them. No unsafe code.
//!
//! ```text
//! slot                      | 63 ... generation ... 32 | 31 ... dirty mask ... 0           |
//! slot, listed but unmarked | 63 .. generation & !1 .. | STILL_LISTED + (generation & 1)   |
//! link                      | END, or the next slot's index + 1 |       in an array of its own
//! ```
//!
//! The generation shares a word with the mask, so a mark checks its handle and sets its bits in one
//! exchange: it cannot land on the slot's next owner. A slot is listed, or about to be, exactly while
//! its low half is not zero. So the mark that finds it zero links the slot, and nobody else does.
//!
//! A slot that changes owner loses its marks but cannot leave its list. It takes the second form, which no
//! marked slot has, since a living generation is odd.
//!
//! A collapse reads a slot's link *before* it takes the mask. A mark that comes earlier than the taking
//! is in the mask; one that comes later finds zero, and links the slot for the next pass. Lists are
//! taken whole and never popped, so there is no ABA problem.

use std::ops::Range;

use crossbeam_utils::CachePadded;

use crate::base::platform::prefetch;
use crate::base::shim::Ordering::{AcqRel, Acquire, Relaxed, Release};
use crate::base::shim::{Arc, AtomicU32, AtomicU64, Blank, DIRTY_LISTS, Pages};

const END: u32 = 0;
const STILL_LISTED: u32 = 1 << 31;

/// The value of a slot.
#[derive(Clone, Copy, PartialEq)]
struct SlotState(u64);

impl SlotState {
    #[inline(always)]
    fn new(high: u32, low: u32) -> Self {
        Self(u64::from(high) << 32 | u64::from(low))
    }

    #[inline(always)]
    fn still_listed(generation: u32) -> Self {
        Self::new(generation & !1, STILL_LISTED + (generation & 1))
    }

    #[inline(always)]
    fn high(self) -> u32 {
        (self.0 >> 32) as u32
    }

    #[inline(always)]
    fn low(self) -> u32 {
        self.0 as u32
    }

    #[inline(always)]
    fn generation(self) -> u32 {
        self.high() | u32::from(self.low() == STILL_LISTED + 1)
    }

    #[inline(always)]
    fn marks(self) -> u32 {
        if self.high() % 2 == 1 { self.low() } else { 0 }
    }
}

/// Among many objects each slot is a miss in the cache and the TLB, so it is small.
#[derive(Blank)]
#[repr(transparent)]
pub(crate) struct ObjectSlot(AtomicU64);

/// For the tick thread, which alone changes generations, and so reads them relaxed.
impl ObjectSlot {
    #[inline(always)]
    fn state(&self) -> SlotState {
        SlotState(self.0.load(Relaxed))
    }

    #[inline(always)]
    pub(crate) fn generation(&self) -> u32 {
        self.state().generation()
    }

    /// Whether it is in `generation`, which is odd.
    #[inline(always)]
    pub(crate) fn is_in(&self, generation: u32) -> bool {
        let state = self.state();
        state.high() == generation || {
            std::hint::cold_path();
            state.generation() == generation
        }
    }

    /// The low half, which is the tick thread's to use until the slot joins a `DirtyTable`.
    #[inline(always)]
    pub(crate) fn spare(&self) -> u32 {
        self.state().low()
    }

    /// Only for a slot that is in no `DirtyTable`. With an even generation, `spare` is an index or `u32::MAX`.
    #[inline(always)]
    pub(crate) fn set(&self, generation: u32, spare: u32) {
        self.0.store(SlotState::new(generation, spare).0, Relaxed);
    }
}

/// Both return the state before, as an error if they changed nothing.
impl ObjectSlot {
    #[inline(always)]
    fn mark_if(
        &self,
        expected: SlotState,
        generation: u32,
        bits: u32,
    ) -> Result<SlotState, SlotState> {
        let marked = SlotState::new(generation, expected.marks() | bits);
        // Release: pairs with the taking in `collapse`, and shows it what the marker wrote before.
        // That is why the exchange is made even when the bits are set already.
        // Acquire: pairs with that taking too, which has read the link that is written next.
        let exchanged = self
            .0
            .compare_exchange(expected.0, marked.0, AcqRel, Relaxed);
        exchanged.map(|_| expected).map_err(SlotState)
    }

    #[inline(never)]
    fn mark_from(
        &self,
        mut found: SlotState,
        generation: u32,
        bits: u32,
    ) -> Result<SlotState, SlotState> {
        while found.generation() == generation {
            match self.mark_if(found, generation, bits) {
                Err(newer) => found = newer,
                marked => return marked,
            }
        }
        Err(found)
    }
}

pub(crate) struct DirtyTable {
    slots: Arc<Pages<ObjectSlot>>,
    links: Pages<AtomicU32>,
    heads: [CachePadded<AtomicU32>; DIRTY_LISTS],
}

impl DirtyTable {
    /// 2 GiB of slots, and well within what a link can address.
    pub(crate) const MAX_SLOTS: u32 = 1 << 28;

    /// The slots' spare halves must be zero.
    pub(crate) fn new(slots: Arc<Pages<ObjectSlot>>) -> Self {
        Self {
            links: Pages::new(slots.len()),
            slots,
            heads: std::array::from_fn(|_| CachePadded::new(AtomicU32::new(END))),
        }
    }

    /// Call it before the slots in `range` are first used.
    #[inline]
    pub(crate) fn grow(&self, range: Range<usize>) {
        self.links.grow(range);
    }

    /// Starts a generation with no marks. For the thread that collapses.
    #[inline]
    pub(crate) fn renew(&self, index: usize, generation: u32) {
        // Relaxed: an exchange passes on the release in `collapse`.
        let _ = self.slots[index].0.fetch_update(Relaxed, Relaxed, |state| {
            Some(match SlotState(state).low() {
                0 => SlotState::new(generation, 0).0,
                _ => SlotState::still_listed(generation).0,
            })
        });
    }

    /// The marks that wait for a collapse. Reading them orders nothing.
    pub(crate) fn marks(&self, index: usize) -> u32 {
        self.slots[index].state().marks()
    }

    /// Sets `bits` if the slot is in `generation`, which is odd, and says whether it was. Lock-free.
    #[inline]
    pub(crate) fn mark(&self, index: u32, generation: u32, bits: u32) -> bool {
        let Some(slot) = self.slots.get(index as usize) else {
            return false;
        };
        if bits == 0 {
            return slot.is_in(generation);
        }
        // An exchange that waits for a load hides no cache miss, so the first guesses that the slot is clean.
        let clean = SlotState::new(generation, 0);
        let before = slot
            .mark_if(clean, generation, bits)
            .or_else(|found| slot.mark_from(found, generation, bits));
        if before == Ok(clean) {
            self.link(index);
        }
        before.is_ok()
    }

    #[inline]
    fn link(&self, index: u32) {
        let head = &self.heads[index as usize % DIRTY_LISTS];
        let mut first = head.load(Relaxed);
        loop {
            self.links[index as usize].store(first, Relaxed);
            // Release: pairs with the swap in `collapse`, which follows the link next.
            match head.compare_exchange(first, index + 1, Release, Relaxed) {
                Ok(_) => return,
                Err(newer) => first = newer,
            }
        }
    }

    /// Whether a collapse would find anything. It orders nothing.
    #[inline]
    pub(crate) fn has_marks(&self) -> bool {
        self.heads.iter().any(|head| head.load(Relaxed) != END)
    }

    /// Reports the index, generation and bits of each marked slot, once. Wait-free; one thread only.
    pub(crate) fn collapse(&self, mut report: impl FnMut(u32, u32, u32)) {
        let (slots, links): (&[_], &[_]) = (&self.slots, &self.links);
        let mut cursors = self.heads.each_ref().map(|head| match head.load(Relaxed) {
            END => END,
            // Acquire: pairs with the exchange of the head in `link`.
            _ => head.swap(END, Acquire),
        });
        while cursors != [END; DIRTY_LISTS] {
            for cursor in cursors.iter_mut().filter(|cursor| **cursor != END) {
                let index = *cursor as usize - 1;
                *cursor = links[index].load(Relaxed);
                let next = cursor.saturating_sub(1) as usize;
                prefetch(slots.as_ptr().wrapping_add(next));
                prefetch(links.as_ptr().wrapping_add(next));
                let generation = slots[index].generation();
                let clean = SlotState::new(generation, 0);
                // Acquire and Release: both pair with the exchange in `mark`; see there.
                let bits = SlotState(slots[index].0.swap(clean.0, AcqRel)).marks();
                if bits != 0 {
                    report(index as u32, generation, bits);
                }
            }
        }
    }

    /// Panics unless each list runs through its own slots to an end. Returns how many slots are listed.
    ///
    /// For the thread that collapses. Others may mark meanwhile, since they only add to the front of a list.
    pub(crate) fn check_lists(&self) -> usize {
        let mut listed = 0;
        for (list, head) in self.heads.iter().enumerate() {
            // Acquire: pairs with the exchange of the head in `link`.
            let mut cursor = head.load(Acquire);
            while cursor != END {
                let index = cursor as usize - 1;
                let is_own = index < self.slots.len() && index % DIRTY_LISTS == list;
                assert!(is_own, "slot {index} is not for dirty list {list}");
                let is_clean = self.slots[index].state().low() == 0;
                assert!(!is_clean, "slot {index} is listed but clean");
                listed += 1;
                assert!(listed <= self.slots.len(), "a dirty list runs in a circle");
                cursor = self.links[index].load(Relaxed);
            }
        }
        listed
    }

    /// Also panics unless every marked slot is listed, which holds only while no mark is under way. No
    /// slot from `used_slots` on has been marked.
    pub(crate) fn check_lists_at_rest(&mut self, used_slots: usize) {
        let marked = (self.slots[..used_slots].iter()).filter(|slot| slot.state().low() != 0);
        assert_eq!(
            self.check_lists(),
            marked.count(),
            "a marked slot is on no dirty list"
        );
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    /// The last slot and the first, in that order, are on the first list.
    fn check_after(corrupt: impl FnOnce(&DirtyTable)) {
        let mut table = DirtyTable::new(Arc::new(Pages::new(DIRTY_LISTS + 1)));
        for index in [0, DIRTY_LISTS] {
            table.renew(index, 1);
            assert!(table.mark(index as u32, 1, 1));
        }
        assert_eq!(table.check_lists(), 2);
        corrupt(&table);
        table.check_lists_at_rest(DIRTY_LISTS + 1);
    }

    #[test]
    fn no_mask_is_taken_for_a_slot_that_is_still_listed() {
        let table = DirtyTable::new(Arc::new(Pages::new(1)));
        for bits in [STILL_LISTED, STILL_LISTED + 1, u32::MAX] {
            for generation in [1, u32::MAX] {
                table.renew(0, generation);
                assert!(table.marks(0) == 0 && table.mark(0, generation, bits));
            }
            let mut reported = Vec::new();
            table.collapse(|_, generation, bits| reported.push((generation, bits)));
            assert_eq!(reported, [(u32::MAX, bits)]);
        }
    }

    #[test]
    #[should_panic = "listed but clean"]
    fn the_check_finds_a_slot_that_would_be_listed_twice() {
        check_after(|table| table.slots[0].set(1, 0));
    }

    #[test]
    #[should_panic = "is on no dirty list"]
    fn the_check_finds_a_mark_that_would_never_be_reported() {
        check_after(|table| table.slots[1].set(1, 1));
    }

    #[test]
    #[should_panic = "is on no dirty list"]
    fn the_check_finds_a_list_that_ends_early() {
        check_after(|table| table.links[DIRTY_LISTS].store(END, Relaxed));
    }

    #[test]
    #[should_panic = "runs in a circle"]
    fn the_check_finds_a_circle() {
        check_after(|table| table.links[0].store(1, Relaxed));
    }
}
