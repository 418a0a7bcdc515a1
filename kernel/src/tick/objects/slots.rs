//! The objects' slots, and what other threads mark on them.

use std::ops::{Deref, Range};
use std::sync::{Arc, OnceLock};

use super::marker::{Marker, SharedMarks};
use crate::base::object_id::ObjectId;
use crate::base::platform::{Pages, prefetch};
use crate::lockfree::dirty::{DirtyList, ObjectSlot};

pub(super) struct ObjectSlots {
    slots: Arc<Pages<ObjectSlot>>,
    /// Where the slots lie, so that fetching one follows no pointer.
    address: usize,
    /// Made for the first `Marker`.
    shared: OnceLock<Arc<SharedMarks>>,
}

impl ObjectSlots {
    pub(super) fn new(len: u32) -> Self {
        let slots = Pages::<ObjectSlot>::new(len.min(DirtyList::MAX_SLOTS) as usize);
        Self {
            address: slots.as_ptr().addr(),
            slots: Arc::new(slots),
            shared: OnceLock::new(),
        }
    }

    /// Lets other threads mark the slots. No slot from `used` on has had an object.
    pub(super) fn share(&self, used: usize) -> Marker {
        let shared = self.shared.get_or_init(|| {
            let shared = SharedMarks::new(self.len());
            shared.list.grow(0..used);
            Arc::new(shared)
        });
        Marker {
            slots: self.slots.clone(),
            shared: shared.clone(),
        }
    }

    #[inline]
    pub(super) fn shared(&self) -> Option<&SharedMarks> {
        self.shared.get().map(Arc::as_ref)
    }

    pub(super) fn shared_mut(&mut self) -> Option<&mut Arc<SharedMarks>> {
        self.shared.get_mut()
    }

    /// Starts to load a slot. Any index will do.
    #[inline(always)]
    pub(super) fn fetch(&self, index: usize) {
        prefetch(std::ptr::without_provenance::<ObjectSlot>(self.address).wrapping_add(index));
    }

    /// Call it before the slots in `range` are first used.
    #[inline]
    pub(super) fn grow(&self, range: Range<usize>) {
        self.slots.grow(range.clone());
        if let Some(shared) = self.shared() {
            shared.list.grow(range);
        }
    }
}

impl Deref for ObjectSlots {
    type Target = [ObjectSlot];

    #[inline(always)]
    fn deref(&self) -> &[ObjectSlot] {
        &self.slots
    }
}

#[inline(always)]
pub(super) fn is_living(slots: &[ObjectSlot], object: ObjectId) -> bool {
    (slots.get(object.index()))
        .is_some_and(|slot| object.is_real() && slot.generation() == object.generation())
}
