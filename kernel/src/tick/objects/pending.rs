//! The next pass's changes, one for each object.

use std::cell::Cell;
use std::mem;

use super::slots::{ObjectSlots, is_living};
use super::{Change, DirtyMask};
use crate::base::object_id::ObjectId;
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
    let mut rest = &changes[first..];
    while let [mark, later @ ..] = rest {
        let Change { object, mask } = mark.get();
        if is_new(mem::replace(&mut rest, later)) {
            debug_assert!(is_living(slots, object));
            changes[kept].set(Change { object, mask });
            kept += 1;
            continue;
        } else if !is_living(slots, object) {
            std::hint::cold_path();
            continue;
        }
        let slot = &slots[object.index()];
        let earlier = slot.note().wrapping_sub(base) as usize;
        if earlier < kept && changes[earlier].get().object == object {
            changes[earlier].update(|change| Change {
                object,
                mask: change.mask | mask,
            });
        } else {
            slot.set_note(base.wrapping_add(kept as u32));
            changes[kept].set(Change { object, mask });
            kept += 1;
        }
    }
    kept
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
        let (changes, base) = (&mut pending.changes, pending.base);
        let (added, others) = (changes.len() - first, first + self.destroyed.len());
        let kept = if others == 0 {
            debug_assert!(changes.iter().all(|it| is_living(slots, it.object)));
            pending.first_unnoted = Some(first);
            added
        } else if added >= others.max(MIN_FILTERED_MARKS) && others <= SlotFilter::CAPACITY {
            let marked = changes[..first].iter().map(|change| change.object);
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
        pending.has_news |= added > 0;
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
        self.changes.clear();
    }

    /// Moves the changes to `reported`, and starts the next pass.
    pub(super) fn end_pass(&mut self, reported: &mut Vec<Change>) {
        self.base = self.base.wrapping_add(self.changes.len() as u32);
        self.first_unnoted = None;
        mem::swap(&mut self.changes, reported);
        self.changes.clear();
        // The buffers take turns, so each must be as warm as the other.
        self.changes.reserve_exact(reported.capacity());
    }
}
