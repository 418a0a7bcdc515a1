//! The next pass's changes, one for each object.

use std::cell::Cell;
use std::mem;

use fixedbitset::FixedBitSet;

use super::slots::{ObjectSlots, is_living};
use super::{Change, DirtyMask};
use crate::base::object_id::ObjectId;
use crate::base::undo::insert_bit;
use crate::lockfree::dirty::ObjectSlot;

const UNCHECKED_MARKS: usize = 256;
/// How far ahead of a distinct mark its slot is fetched.
const MARKS_AHEAD: usize = 48;
/// Fewer distinct marks do not pay for a `SlotFilter`.
const MIN_FILTERED_MARKS: usize = 32;

/// Built as the tick thread marks, with no atomic exchange and no second visit.
///
/// A living slot's note is `base` plus the index of its change. Moving `base` past them all
/// invalidates the notes without touching a slot.
pub(super) struct PendingChanges {
    /// The latest marks, whose handles may be stale; see `mark`. They are not boxed, since each load in
    /// the host's loop leaves the processor room for fewer of its cache misses.
    unchecked: [Change; UNCHECKED_MARKS],
    unchecked_len: usize,
    pub(super) changes: Vec<Change>,
    pub(super) base: u32,
    /// From this change on, some slots may lack their notes; see `DistinctMarks`.
    first_unnoted: Option<usize>,
    /// So many leading changes have every bit, and may lack their notes; see `WholeMarks`.
    whole_len: usize,
    /// Their slots. A mark for one of those adds nothing.
    whole: FixedBitSet,
    /// Something was marked, created or destroyed since `Objects::spread_news`.
    pub(super) has_news: bool,
}

/// The changes from `first` on are bare marks. Drops the stale ones, joins those of one object, and returns how
/// many changes are left. It does not touch the slot of a mark that `is_new` vouches for, given the marks from that one on.
#[inline(always)]
fn merge(
    changes: &mut [Change],
    first: usize,
    base: u32,
    slots: &[ObjectSlot],
    is_new: impl Fn(&[Cell<Change>]) -> bool,
) -> usize {
    let mut kept = first;
    let changes = Cell::from_mut(changes).as_slice_of_cells();
    for next in first..changes.len() {
        let Change { object, mask } = changes[next].get();
        if is_new(&changes[next..]) {
            debug_assert!(is_living(slots, object));
        } else if is_living(slots, object) {
            let slot = &slots[object.index()];
            let earlier = slot.note().wrapping_sub(base) as usize;
            if earlier < kept && join(&changes[earlier], changes[next].get()) {
                continue;
            }
            slot.set_note(base.wrapping_add(kept as u32));
        } else {
            std::hint::cold_path();
            continue;
        }
        changes[kept].set(Change { object, mask });
        kept += 1;
    }
    kept
}

/// Adds a mark to a change, and returns true, if both are of one object.
#[inline(always)]
fn join(change: &Cell<Change>, mark: Change) -> bool {
    let Change { object, mask } = change.get();
    if object == mark.object {
        let mask = mask | mark.mask;
        change.set(Change { object, mask });
    }
    object == mark.object
}

/// A set of slots that may hold others too, and fits the first cache.
struct SlotFilter([u64; Self::WORDS]);

impl SlotFilter {
    const WORDS: usize = 512;
    /// So that it is wrong about one slot in 16 at most.
    const CAPACITY: usize = Self::WORDS * 4;

    fn of(objects: impl Iterator<Item = ObjectId>) -> Self {
        let mut words = [0; Self::WORDS];
        objects.for_each(|it| words[it.index() / 64 % Self::WORDS] |= 1 << (it.index() % 64));
        Self(words)
    }

    #[inline(always)]
    fn may_hold(&self, object: ObjectId) -> bool {
        self.0[object.index() / 64 % Self::WORDS] >> (object.index() % 64) & 1 != 0
    }
}

/// Marks from a tracked column, which has done the checking: no two are for one slot, and each is for an object
/// that lives or is among the `destroyed`. So unless many objects have other marks, few slots need a visit. Dropping this
/// has the outcome of a `mark` for each.
pub(crate) struct DistinctMarks<'a> {
    pending: &'a mut PendingChanges,
    slots: &'a ObjectSlots,
    destroyed: &'a [ObjectId],
    first: usize,
}

impl DistinctMarks<'_> {
    /// No mask is empty.
    #[inline(always)]
    pub(crate) fn extend(&mut self, marks: impl Iterator<Item = (ObjectId, DirtyMask)>) {
        (self.pending.changes).extend(marks.map(|(object, mask)| Change { object, mask }));
    }
}

impl Drop for DistinctMarks<'_> {
    fn drop(&mut self) {
        let (pending, slots, first) = (&mut *self.pending, self.slots, self.first);
        pending.has_news |= pending.changes.len() > first;
        pending.drop_needless(first);
        let (changes, base, whole_len) = (&mut pending.changes, pending.base, pending.whole_len);
        let added = changes.len() - first;
        let others = first - whole_len + self.destroyed.len();
        let kept = if others == 0 {
            debug_assert!(changes.iter().all(|it| is_living(slots, it.object)));
            pending.first_unnoted = Some(first);
            changes.len()
        } else if added >= others.max(MIN_FILTERED_MARKS) && others <= SlotFilter::CAPACITY {
            let marked = changes[whole_len..first].iter().map(|change| change.object);
            let doubtful = SlotFilter::of(marked.chain(self.destroyed.iter().copied()));
            pending.first_unnoted = Some(first);
            merge(changes, first, base, slots, |marks| {
                !doubtful.may_hold(marks[0].get().object)
            })
        } else {
            merge(changes, first, base, slots, |marks| {
                if let Some(later) = marks.get(MARKS_AHEAD) {
                    slots.fetch(later.get().object.index());
                }
                false
            })
        };
        changes.truncate(kept);
    }
}

/// Marks of every bit, from a rollback. It marks many objects that the next step will not touch, so a set tells the new
/// from the known, and no slot is visited.
pub(crate) struct WholeMarks<'a> {
    pending: &'a mut PendingChanges,
    slots: &'a [ObjectSlot],
    /// The slots whose owners the rollback has changed. Those that are free are in the set meanwhile.
    renewed: &'a [ObjectId],
}

impl WholeMarks<'_> {
    /// Each object that it is given lives, or else the rollback has renewed its slot.
    #[inline(always)]
    pub(crate) fn marker(&mut self) -> impl FnMut(ObjectId) {
        let (changes, words) = (&mut self.pending.changes, self.pending.whole.as_mut_slice());
        let slots = self.slots;
        #[inline(always)]
        move |object| {
            if insert_bit(words, object.index()) {
                debug_assert!(is_living(slots, object));
                let mask = DirtyMask::ALL;
                changes.push(Change { object, mask });
            }
        }
    }

    fn set_free_slots(&mut self, is_in_set: bool) {
        for index in self.renewed.iter().map(|slot| slot.index()) {
            if self.slots[index].generation().is_multiple_of(2) {
                self.pending.whole.set(index, is_in_set);
            }
        }
    }
}

impl Drop for WholeMarks<'_> {
    fn drop(&mut self) {
        self.set_free_slots(false);
        let pending = &mut *self.pending;
        pending.has_news |= pending.changes.len() > pending.whole_len;
        pending.whole_len = pending.changes.len();
    }
}

impl PendingChanges {
    pub(super) fn new() -> Self {
        Self {
            unchecked: [Change {
                object: ObjectId::NULL,
                mask: DirtyMask(0),
            }; UNCHECKED_MARKS],
            unchecked_len: 0,
            changes: Vec::new(),
            base: 0,
            first_unnoted: None,
            whole_len: 0,
            whole: FixedBitSet::new(),
            has_news: false,
        }
    }

    /// Only appends the mark to a list. Among many objects each slot is a cache miss, which passes while the
    /// host goes on.
    #[inline(always)]
    pub(super) fn mark(&mut self, slots: &ObjectSlots, mark: Change) {
        slots.fetch(mark.object.index());
        let len = self.unchecked_len;
        self.unchecked[len % UNCHECKED_MARKS] = mark;
        self.unchecked_len = len + 1;
        if len + 1 == UNCHECKED_MARKS {
            self.merge_unchecked(slots);
        }
    }

    pub(super) fn distinct_marks<'a>(
        &'a mut self,
        slots: &'a ObjectSlots,
        destroyed: &'a [ObjectId],
    ) -> DistinctMarks<'a> {
        self.check_marks(slots);
        self.complete_notes(slots);
        DistinctMarks {
            first: self.changes.len(),
            pending: self,
            slots,
            destroyed,
        }
    }

    /// `None` if a change lacks any bit. The owner of each renewed slot has a change, and no slot from `used` on has had one.
    pub(super) fn whole_marks<'a>(
        &'a mut self,
        slots: &'a ObjectSlots,
        used: usize,
        renewed: &'a [ObjectId],
    ) -> Option<WholeMarks<'a>> {
        self.check_marks(slots);
        let others = &self.changes[self.whole_len..];
        if others.iter().any(|change| change.mask != DirtyMask::ALL) {
            return None;
        }
        self.whole.grow(used);
        (others.iter()).for_each(|change| self.whole.insert(change.object.index()));
        self.whole_len = self.changes.len();
        self.first_unnoted = None;
        let mut marks = WholeMarks {
            pending: self,
            slots,
            renewed,
        };
        marks.set_free_slots(true);
        Some(marks)
    }

    /// The changes from `first` on are bare marks. Drops those whose slots have every bit already.
    #[inline]
    fn drop_needless(&mut self, first: usize) {
        if self.whole_len > 0 {
            let mut kept = first;
            for next in first..self.changes.len() {
                let mark = self.changes[next];
                self.changes[kept] = mark;
                kept += usize::from(!self.whole.contains(mark.object.index()));
            }
            self.changes.truncate(kept);
        }
    }

    fn forget_whole(&mut self) {
        let whole = &self.changes[..mem::take(&mut self.whole_len)];
        // Clearing all is quicker than finding a few in each line.
        match whole.len() > self.whole.len() / 512 {
            true => self.whole.clear(),
            false => (whole.iter()).for_each(|change| self.whole.remove(change.object.index())),
        }
    }

    #[inline]
    fn complete_notes(&mut self, slots: &[ObjectSlot]) {
        if let Some(first) = self.first_unnoted.take() {
            for (index, change) in self.changes.iter().enumerate().skip(first) {
                slots[change.object.index()].set_note(self.base.wrapping_add(index as u32));
            }
        }
    }

    #[inline]
    pub(super) fn check_marks(&mut self, slots: &ObjectSlots) {
        if self.unchecked_len > 0 {
            self.merge_unchecked(slots);
        }
    }

    #[inline(never)]
    fn merge_unchecked(&mut self, slots: &ObjectSlots) {
        self.complete_notes(slots);
        let first = self.changes.len();
        let marks = &self.unchecked[..mem::take(&mut self.unchecked_len)];
        self.changes.extend_from_slice(marks);
        self.drop_needless(first);
        let kept = merge(&mut self.changes, first, self.base, slots, |_| false);
        self.changes.truncate(kept);
        self.has_news = true;
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.unchecked_len == 0 && self.changes.is_empty()
    }

    /// The index of a living object's change.
    pub(super) fn find(&mut self, slots: &[ObjectSlot], object: ObjectId) -> Option<usize> {
        if self.whole_len > 0 {
            self.forget_whole();
            self.first_unnoted = Some(0);
        }
        self.complete_notes(slots);
        let index = slots[object.index()].note().wrapping_sub(self.base) as usize;
        (self.changes.get(index)?.object == object).then_some(index)
    }

    pub(super) fn remove(&mut self, slots: &[ObjectSlot], object: ObjectId) {
        if let Some(index) = self.find(slots, object) {
            self.changes.swap_remove(index);
            if let Some(moved) = self.changes.get(index) {
                slots[moved.object.index()].set_note(slots[object.index()].note());
            }
        }
    }

    pub(super) fn clear(&mut self) {
        self.unchecked_len = 0;
        self.first_unnoted = None;
        self.forget_whole();
        self.changes.clear();
    }

    /// Moves the changes to `reported`, and starts the next pass.
    pub(super) fn end_pass(&mut self, reported: &mut Vec<Change>) {
        self.base = self.base.wrapping_add(self.changes.len() as u32);
        self.first_unnoted = None;
        self.forget_whole();
        mem::swap(&mut self.changes, reported);
        self.changes.clear();
        // The buffers take turns, so each must be as warm as the other.
        self.changes.reserve_exact(reported.capacity());
    }
}
