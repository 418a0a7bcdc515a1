//! The slots that any thread marks, and the intrusive dirty list that runs through them. No unsafe code.
//!
//! ```text
//! state  | 63 ... generation ... 32 | 31 ... dirty mask ... 0 |   any thread
//! link   | UNLINKED, END, or the next slot's index + 2 |           any thread
//! ```
//!
//! The generation shares a word with the mask, so a mark checks its handle and sets its bits in one
//! exchange: it cannot land on the slot's next owner. The mark that finds the mask empty links the
//! slot, unless it is still linked from before it changed owner.
//!
//! A collapse unlinks a slot *before* it takes the mask. A mark that comes earlier than the taking
//! is in the mask; one that comes later sees an empty mask and an unlinked slot, and links it for
//! the next pass. Lists are taken whole and never popped, so there is no ABA problem.

use std::ops::Range;

use crossbeam_utils::CachePadded;

use crate::base::platform::prefetch;
use crate::base::shim::Ordering::{AcqRel, Acquire, Relaxed, Release};
use crate::base::shim::{AtomicU32, AtomicU64, Blank, DIRTY_LISTS, Pages};

const UNLINKED: u32 = 0;
const END: u32 = 1;
const FIRST_INDEX: u32 = 2;
const MASK: u64 = u32::MAX as u64;

#[derive(Blank)]
#[repr(C, align(16))]
pub(crate) struct SharedSlot {
    state: AtomicU64,
    link: AtomicU32,
}

/// For the tick thread, which alone changes generations.
impl SharedSlot {
    /// Starts a generation with no marks.
    #[inline]
    pub(crate) fn renew(&self, generation: u32) {
        // A swap, because a relaxed store would cut off the release in `collapse`, and the next mark
        // could see the slot as still linked.
        self.state.swap(u64::from(generation) << 32, Relaxed);
    }

    /// The marks that wait for a collapse. Reading them orders nothing.
    pub(crate) fn bits(&self) -> u32 {
        self.state.load(Relaxed) as u32
    }
}

pub(crate) struct DirtyTable {
    slots: Pages<SharedSlot>,
    heads: [CachePadded<AtomicU32>; DIRTY_LISTS],
}

impl DirtyTable {
    /// 4 GiB of slots, and well within what a link can address.
    pub(crate) const MAX_SLOTS: u32 = 1 << 28;

    pub(crate) fn new(slots: u32) -> Self {
        Self {
            slots: Pages::new(slots.min(Self::MAX_SLOTS) as usize),
            heads: std::array::from_fn(|_| CachePadded::new(AtomicU32::new(END))),
        }
    }

    #[inline(always)]
    pub(crate) fn slots(&self) -> &[SharedSlot] {
        &self.slots
    }

    /// Call it before the slots in `range` are first used.
    #[inline]
    pub(crate) fn grow(&self, range: Range<usize>) {
        self.slots.grow(range);
    }

    /// Sets `bits` if the slot is in `generation`, and says whether it was. Lock-free.
    #[inline]
    pub(crate) fn mark(&self, index: u32, generation: u32, bits: u32) -> bool {
        let Some(slot) = self.slots.get(index as usize) else {
            return false;
        };
        // Release: pairs with the taking in `collapse`, and shows it what the marker wrote before.
        // That is why the exchange is made even when the bits are set already.
        // Acquire: pairs with that taking too, to see the slot unlinked.
        let marked = slot.state.fetch_update(AcqRel, Relaxed, |state| {
            ((state >> 32) as u32 == generation).then_some(state | u64::from(bits))
        });
        if marked.is_ok_and(|before| before & MASK == 0) && bits != 0 {
            self.link(slot, index);
        }
        marked.is_ok()
    }

    #[inline]
    fn link(&self, slot: &SharedSlot, index: u32) {
        let head = &self.heads[index as usize % DIRTY_LISTS];
        let mut first = head.load(Relaxed);
        // Relaxed: this only decides who links the slot. A loser's bits are taken with the winner's.
        if (slot
            .link
            .compare_exchange(UNLINKED, first, Relaxed, Relaxed))
        .is_err()
        {
            return;
        }
        // Release: pairs with the swap in `collapse`, which follows `link` next.
        while let Err(newer) = head.compare_exchange(first, index + FIRST_INDEX, Release, Relaxed) {
            first = newer;
            slot.link.store(first, Relaxed);
        }
    }

    /// Reports the index, generation and bits of each marked slot, once. Wait-free; one thread only.
    pub(crate) fn collapse(&self, mut report: impl FnMut(u32, u32, u32)) {
        let mut cursors = self.heads.each_ref().map(|head| match head.load(Relaxed) {
            END => END,
            // Acquire: pairs with the exchange of the head in `link`.
            _ => head.swap(END, Acquire),
        });
        while cursors != [END; DIRTY_LISTS] {
            for cursor in cursors.iter_mut().filter(|cursor| **cursor != END) {
                let index = *cursor - FIRST_INDEX;
                let slot = &self.slots[index as usize];
                *cursor = slot.link.load(Relaxed);
                let next = cursor.saturating_sub(FIRST_INDEX) as usize;
                prefetch(self.slots.as_ptr().wrapping_add(next));
                slot.link.store(UNLINKED, Relaxed);
                // Acquire and Release: both pair with the exchange in `mark`; see there.
                let state = slot.state.fetch_and(!MASK, AcqRel);
                if state & MASK != 0 {
                    report(index, (state >> 32) as u32, state as u32);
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
                assert_ne!(cursor, UNLINKED, "a dirty list breaks off");
                let index = (cursor - FIRST_INDEX) as usize;
                let is_own = index < self.slots.len() && index % DIRTY_LISTS == list;
                assert!(is_own, "slot {index} is not for dirty list {list}");
                listed += 1;
                assert!(listed <= self.slots.len(), "a dirty list runs in a circle");
                cursor = self.slots[index].link.load(Relaxed);
            }
        }
        listed
    }

    /// Also panics unless every marked slot is listed, which holds only while no mark is under way. No
    /// slot from `used_slots` on has been marked.
    pub(crate) fn check_lists_at_rest(&mut self, used_slots: usize) {
        let mut linked = 0;
        for (index, slot) in self.slots[..used_slots].iter().enumerate() {
            let is_linked = slot.link.load(Relaxed) != UNLINKED;
            assert!(
                is_linked || slot.bits() == 0,
                "slot {index} is marked but not linked"
            );
            linked += usize::from(is_linked);
        }
        assert_eq!(
            self.check_lists(),
            linked,
            "a linked slot is on no dirty list"
        );
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    /// The last slot and the first, in that order, are on the first list.
    fn check_after(corrupt: impl FnOnce(&DirtyTable)) {
        let last = DIRTY_LISTS as u32;
        let mut table = DirtyTable::new(last + 1);
        assert!(table.mark(0, 0, 1) && table.mark(last, 0, 1));
        assert_eq!(table.check_lists(), 2);
        corrupt(&table);
        table.check_lists_at_rest(last as usize + 1);
    }

    #[test]
    #[should_panic = "breaks off"]
    fn the_check_finds_a_listed_slot_that_is_unlinked() {
        check_after(|table| {
            table.slots[0].renew(1);
            table.slots[0].link.store(UNLINKED, Relaxed);
        });
    }

    #[test]
    #[should_panic = "marked but not linked"]
    fn the_check_finds_a_mark_that_would_never_be_reported() {
        check_after(|table| table.slots[1].state.store(1, Relaxed));
    }

    #[test]
    #[should_panic = "is on no dirty list"]
    fn the_check_finds_a_list_that_ends_early() {
        check_after(|table| table.slots[DIRTY_LISTS].link.store(END, Relaxed));
    }

    #[test]
    #[should_panic = "runs in a circle"]
    fn the_check_finds_a_circle() {
        check_after(|table| table.slots[0].link.store(FIRST_INDEX, Relaxed));
    }
}
