//! The objects' slots, and the intrusive dirty list for the marks that find no room in a log. No unsafe code.
//!
//! Each slot has a node, which holds its marks and its link:
//!
//! ```text
//! marks | 63 ... generation ... 32 | 31 ... dirty mask ... 0 |
//! link  | END, or the next node's index + 1                  |
//! ```
//!
//! The generation shares a word with the mask, so a mark cannot land on the slot's next owner. A node is listed,
//! or about to be, exactly while its marks are not zero. So the mark that finds them zero links the node, and
//! nobody else does.
//!
//! A node holds the marks of one generation. A mark that finds another's takes them out, and makes them again if
//! their object lives. So a stale mark that races its slot's reuse loses nothing of the new owner's.
//!
//! A collapse reads a node's link *before* it takes the marks. A mark that comes earlier than the taking
//! is among them; one that comes later finds zero, and links the node for the next pass. Lists are
//! taken whole and never popped, so there is no ABA problem.

use std::ops::Range;

use crossbeam_utils::CachePadded;

use crate::base::platform::prefetch;
use crate::base::shim::Ordering::{AcqRel, Acquire, Relaxed, Release};
use crate::base::shim::{AtomicU32, AtomicU64, Blank, DIRTY_LISTS, Pages};

const END: u32 = 0;
const UNMARKED: u64 = 0;

/// Among many objects each slot is a miss in the cache and the TLB, so it is small. Only the tick thread
/// writes it, so all its accesses are relaxed.
#[derive(Blank)]
#[repr(C, align(8))]
pub(crate) struct ObjectSlot {
    generation: AtomicU32,
    /// It leads to a living object's pending change, or from a free slot to the next.
    note: AtomicU32,
}

impl ObjectSlot {
    #[inline(always)]
    pub(crate) fn generation(&self) -> u32 {
        self.generation.load(Relaxed)
    }

    #[inline(always)]
    pub(crate) fn set_generation(&self, generation: u32) {
        self.generation.store(generation, Relaxed);
    }

    #[inline(always)]
    pub(crate) fn note(&self) -> u32 {
        self.note.load(Relaxed)
    }

    #[inline(always)]
    pub(crate) fn set_note(&self, note: u32) {
        self.note.store(note, Relaxed);
    }
}

#[derive(Blank)]
struct DirtyNode {
    marks: AtomicU64,
    link: AtomicU32,
}

fn pack(generation: u32, bits: u32) -> u64 {
    u64::from(generation) << 32 | u64::from(bits)
}

fn generation_of(marks: u64) -> u32 {
    (marks >> 32) as u32
}

impl DirtyNode {
    /// Joins `marks` to those of the same generation, or replaces any others. Returns what was there.
    fn add(&self, marks: u64) -> u64 {
        // An exchange that waits for a load hides no cache miss, so the first guesses that the node is unmarked.
        let mut before = UNMARKED;
        loop {
            let is_same = generation_of(before) == generation_of(marks);
            let after = if is_same { before | marks } else { marks };
            // Release: pairs with the taking in `collapse`, and shows it what the marker wrote before.
            // That is why the exchange is made even when the bits are set already.
            // Acquire: pairs with that taking too, which has read the link that is written next.
            match self.marks.compare_exchange(before, after, AcqRel, Relaxed) {
                Ok(_) => return before,
                Err(newer) => before = newer,
            }
        }
    }
}

pub(crate) struct DirtyList {
    nodes: Pages<DirtyNode>,
    heads: [CachePadded<AtomicU32>; DIRTY_LISTS],
}

impl DirtyList {
    /// 2 GiB of slots, and well within what a link can address.
    pub(crate) const MAX_SLOTS: u32 = 1 << 28;

    pub(crate) fn new(slots: usize) -> Self {
        Self {
            nodes: Pages::new(slots),
            heads: std::array::from_fn(|_| CachePadded::new(AtomicU32::new(END))),
        }
    }

    /// Call it before the slots in `range` are first used.
    #[inline]
    pub(crate) fn grow(&self, range: Range<usize>) {
        self.nodes.grow(range);
    }

    /// Sets `bits`, which are not zero, for a generation in which the caller has seen the slot. Lock-free.
    pub(crate) fn mark(&self, slots: &[ObjectSlot], index: usize, generation: u32, bits: u32) {
        let mut marks = pack(generation, bits);
        loop {
            let before = self.nodes[index].add(marks);
            if before == UNMARKED {
                return self.link(index);
            }
            // The exchange has synchronised with whoever made those marks, so the slot is no older than they saw it.
            let taken_out = generation_of(before);
            if taken_out == generation_of(marks) || taken_out != slots[index].generation() {
                return;
            }
            marks = before;
        }
    }

    fn link(&self, index: usize) {
        let head = &self.heads[index % DIRTY_LISTS];
        let mut first = head.load(Relaxed);
        loop {
            self.nodes[index].link.store(first, Relaxed);
            // Release: pairs with the swap in `collapse`, which follows the link next.
            match head.compare_exchange(first, index as u32 + 1, Release, Relaxed) {
                Ok(_) => return,
                Err(newer) => first = newer,
            }
        }
    }

    /// The bits of this generation that wait for a collapse. Reading them orders nothing.
    pub(crate) fn marks(&self, index: usize, generation: u32) -> u32 {
        let marks = self.nodes[index].marks.load(Relaxed);
        if generation_of(marks) == generation {
            marks as u32
        } else {
            0
        }
    }

    /// Whether a collapse would find anything. It orders nothing.
    #[inline]
    pub(crate) fn has_marks(&self) -> bool {
        self.heads.iter().any(|head| head.load(Relaxed) != END)
    }

    /// Reports the index, generation and bits of each marked slot, once. That generation may have ended.
    /// Wait-free; one thread only.
    pub(crate) fn collapse(&self, mut report: impl FnMut(u32, u32, u32)) {
        let nodes: &[_] = &self.nodes;
        let mut cursors = self.heads.each_ref().map(|head| match head.load(Relaxed) {
            END => END,
            // Acquire: pairs with the exchange of the head in `link`.
            _ => head.swap(END, Acquire),
        });
        while cursors != [END; DIRTY_LISTS] {
            for cursor in cursors.iter_mut().filter(|cursor| **cursor != END) {
                let index = *cursor - 1;
                let node = &nodes[index as usize];
                *cursor = node.link.load(Relaxed);
                let next = cursor.saturating_sub(1) as usize;
                prefetch(nodes.as_ptr().wrapping_add(next));
                // Acquire and Release: both pair with the exchange in `add`; see there.
                let marks = node.marks.swap(UNMARKED, AcqRel);
                report(index, generation_of(marks), marks as u32);
            }
        }
    }

    /// Panics unless each list runs through its own nodes to an end. Returns how many nodes are listed.
    ///
    /// For the thread that collapses. Others may mark meanwhile, since they only add to the front of a list.
    pub(crate) fn check_lists(&self) -> usize {
        let mut listed = 0;
        for (list, head) in self.heads.iter().enumerate() {
            // Acquire: pairs with the exchange of the head in `link`.
            let mut cursor = head.load(Acquire);
            while cursor != END {
                let index = cursor as usize - 1;
                let is_own = index < self.nodes.len() && index % DIRTY_LISTS == list;
                assert!(is_own, "slot {index} is not for dirty list {list}");
                let is_clean = self.nodes[index].marks.load(Relaxed) == UNMARKED;
                assert!(!is_clean, "slot {index} is listed but clean");
                listed += 1;
                assert!(listed <= self.nodes.len(), "a dirty list runs in a circle");
                cursor = self.nodes[index].link.load(Relaxed);
            }
        }
        listed
    }

    /// Also panics unless every marked slot is listed, which holds only while no mark is under way. No
    /// slot from `used_slots` on has been marked.
    pub(crate) fn check_lists_at_rest(&mut self, used_slots: usize) {
        let nodes = self.nodes[..used_slots].iter();
        let marked = nodes.filter(|node| node.marks.load(Relaxed) != UNMARKED);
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
    fn check_after(corrupt: impl FnOnce(&[DirtyNode])) {
        let slots = Pages::new(DIRTY_LISTS + 1);
        let mut list = DirtyList::new(slots.len());
        for index in [0, DIRTY_LISTS] {
            list.mark(&slots, index, 1, 1);
        }
        assert_eq!(list.check_lists(), 2);
        corrupt(&list.nodes);
        list.check_lists_at_rest(slots.len());
    }

    #[test]
    #[should_panic = "listed but clean"]
    fn the_check_finds_a_slot_that_would_be_listed_twice() {
        check_after(|nodes| nodes[0].marks.store(UNMARKED, Relaxed));
    }

    #[test]
    #[should_panic = "is on no dirty list"]
    fn the_check_finds_a_mark_that_would_never_be_reported() {
        check_after(|nodes| nodes[1].marks.store(pack(1, 1), Relaxed));
    }

    #[test]
    #[should_panic = "is on no dirty list"]
    fn the_check_finds_a_list_that_ends_early() {
        check_after(|nodes| nodes[DIRTY_LISTS].link.store(END, Relaxed));
    }

    #[test]
    #[should_panic = "runs in a circle"]
    fn the_check_finds_a_circle() {
        check_after(|nodes| nodes[0].link.store(1, Relaxed));
    }
}
