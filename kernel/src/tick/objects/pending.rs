//! The next pass's changes, one for each object.

use std::cell::Cell;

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

/// Returns how many changes are left.
#[inline(always)]
fn merge(changes: &mut [Change], first: usize, base: u32, notes: SlotNotes<'_>) -> usize {
    let mut kept = first;
    let changes = Cell::from_mut(changes).as_slice_of_cells();
    for mark in &changes[first..] {
        let Change { object, mask } = mark.get();
        if !is_living(notes.slots, object) {
            std::hint::cold_path();
            continue;
        }
        let earlier = notes.get(object.index()).wrapping_sub(base) as usize;
        if earlier < kept && changes[earlier].get().object == object {
            changes[earlier].update(|change| Change {
                object,
                mask: change.mask | mask,
            });
        } else {
            notes.set(object, base.wrapping_add(kept as u32));
            changes[kept].set(Change { object, mask });
            kept += 1;
        }
    }
    kept
}

impl PendingChanges {
    /// The index of a living object's change.
    pub(super) fn find(&self, notes: SlotNotes<'_>, object: ObjectId) -> Option<usize> {
        let index = notes.get(object.index()).wrapping_sub(self.base) as usize;
        (self.changes.get(index)?.object == object).then_some(index)
    }

    /// The changes from `first` on are bare marks. Drops the stale ones, and joins those of one object.
    pub(super) fn merge_from(&mut self, first: usize, notes: SlotNotes<'_>) {
        notes.fetch(self.changes[first..].iter().map(|change| change.object));
        let kept = notes.specialise(
            #[inline(always)]
            |notes| merge(&mut self.changes, first, self.base, notes),
        );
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
