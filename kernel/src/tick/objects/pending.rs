//! The next pass's changes, one for each object.

use std::cell::Cell;
use std::mem;

use super::slots::{ObjectSlots, is_living};
use super::{Change, DirtyMask};
use crate::base::object_id::ObjectId;
use crate::lockfree::dirty::ObjectSlot;

const UNCHECKED_MARKS: usize = 256;
/// For `mark_each`.
const MERGED_AT_ONCE: usize = 16;
const BATCHES_AHEAD: usize = 3;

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
    /// Something was marked, created or destroyed since `Objects::spread_news`.
    pub(super) has_news: bool,
}

/// The changes from `first` on are bare marks. Drops the stale ones, joins those of one object, and returns how
/// many changes are left.
#[inline(always)]
fn merge(changes: &mut [Change], first: usize, base: u32, slots: &[ObjectSlot]) -> usize {
    let mut kept = first;
    let changes = Cell::from_mut(changes).as_slice_of_cells();
    for mark in &changes[first..] {
        let Change { object, mask } = mark.get();
        if !is_living(slots, object) {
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

    /// Like a `mark` for each. With nothing else to do meanwhile, it merges a few while the next few are fetched.
    pub(super) fn mark_each(&mut self, slots: &ObjectSlots, objects: &[ObjectId], mask: DirtyMask) {
        self.check_marks(slots);
        let mut ahead = objects.chunks(MERGED_AT_ONCE).skip(BATCHES_AHEAD);
        for batch in objects.chunks(MERGED_AT_ONCE) {
            (ahead.next().into_iter().flatten()).for_each(|object| slots.fetch(object.index()));
            let first = self.changes.len();
            (self.changes).extend(batch.iter().map(|&object| Change { object, mask }));
            let kept = merge(&mut self.changes, first, self.base, slots);
            self.changes.truncate(kept);
            self.has_news = true;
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
        let first = self.changes.len();
        let marks = &self.unchecked[..mem::take(&mut self.unchecked_len)];
        self.changes.extend_from_slice(marks);
        let kept = merge(&mut self.changes, first, self.base, slots);
        self.changes.truncate(kept);
        self.has_news = true;
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.unchecked_len == 0 && self.changes.is_empty()
    }

    /// The index of a living object's change.
    pub(super) fn find(&self, slots: &[ObjectSlot], object: ObjectId) -> Option<usize> {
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
        self.changes.clear();
    }

    /// Moves the changes to `reported`, and starts the next pass.
    pub(super) fn end_pass(&mut self, reported: &mut Vec<Change>) {
        self.base = self.base.wrapping_add(self.changes.len() as u32);
        mem::swap(&mut self.changes, reported);
        self.changes.clear();
        // The buffers take turns, so each must be as warm as the other.
        self.changes.reserve_exact(reported.capacity());
    }
}
