//! The next pass's changes, one for each object.

use super::Change;
use super::slots::{SlotNotes, is_living};
use crate::base::object_id::ObjectId;

/// Built as the tick thread marks, with no atomic exchange and no second visit.
///
/// A living slot's note is `base` plus the index of its change. Moving `base` past them all
/// invalidates the notes without touching a slot.
#[derive(Default)]
pub(super) struct PendingChanges {
    pub(super) changes: Vec<Change>,
    pub(super) base: u32,
}

#[inline(always)]
fn find(changes: &[Change], base: u32, notes: SlotNotes<'_>, object: ObjectId) -> Option<usize> {
    let index = notes.get(object.index()).wrapping_sub(base) as usize;
    (changes.get(index)?.object == object).then_some(index)
}

impl PendingChanges {
    /// The index of a living object's change.
    pub(super) fn find(&self, notes: SlotNotes<'_>, object: ObjectId) -> Option<usize> {
        find(&self.changes, self.base, notes, object)
    }

    /// The changes from `first` on are bare marks. Drops the stale ones, and joins those of one object.
    pub(super) fn merge_from(&mut self, first: usize, notes: SlotNotes<'_>) {
        let (changes, base, mut kept) = (&mut self.changes[..], self.base, first);
        notes.fetch(changes[first..].iter().map(|change| change.object));
        for index in first..changes.len() {
            let Change { object, mask } = changes[index];
            if mask.0 == 0 || !is_living(notes.slots, object) {
                continue;
            }
            if let Some(earlier) = find(&changes[..kept], base, notes, object) {
                changes[earlier].mask.0 |= mask.0;
            } else {
                notes.set(object, base.wrapping_add(kept as u32));
                changes[kept] = Change { object, mask };
                kept += 1;
            }
        }
        self.changes.truncate(kept);
    }

    pub(super) fn remove(&mut self, notes: SlotNotes<'_>, object: ObjectId) {
        if let Some(index) = self.find(notes, object) {
            self.changes.swap_remove(index);
            if let Some(moved) = self.changes.get(index) {
                notes.set(moved.object, notes.get(object.index()));
            }
        }
    }

    /// Moves the changes to `reported`, and starts the next pass.
    pub(super) fn end_pass(&mut self, reported: &mut Vec<Change>) {
        self.base = self.base.wrapping_add(self.changes.len() as u32);
        std::mem::swap(&mut self.changes, reported);
        self.changes.clear();
        // The buffers take turns, so each must be as warm as the other.
        self.changes.reserve_exact(reported.capacity());
    }
}
