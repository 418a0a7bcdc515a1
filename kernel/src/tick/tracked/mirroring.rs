//! What a mirror needs of a column: the slots that were written, and a way to fill its copy.

use super::{ColumnSlot, Tracked};
use crate::base::object_id::ObjectId;

impl<T> Tracked<T> {
    /// Adds the indexes of the slots that this pass has written.
    pub(crate) fn list_written(&self, indexes: &mut Vec<u32>) {
        let (objects, formers) = (self.writes.objects.iter(), self.writes.formers.iter());
        indexes.extend(objects.map(|object| object.index() as u32));
        indexes.extend(formers.map(|former| former.object.index() as u32));
    }

    /// No slot from here on has a value.
    pub(crate) fn used_slots(&self) -> usize {
        self.slots.len()
    }

    /// For a column that no kernel follows. Returns what the slot held.
    #[inline]
    pub(crate) fn swap_slot(
        &mut self,
        index: usize,
        value: Option<(ObjectId, T)>,
    ) -> Option<(ObjectId, T)> {
        match self.set_unnoted(index, value) {
            ColumnSlot::Full(held) => Some((held.owner(index), held.value)),
            ColumnSlot::Empty(_) => None,
        }
    }
}
