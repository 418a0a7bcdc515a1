//! Marks from other threads.

use std::fmt;
use std::sync::Arc;

use super::{Change, DirtyMask};
use crate::base::object_id::ObjectId;
use crate::base::platform::Pages;
use crate::lockfree::dirty::{DirtyList, ObjectSlot};
use crate::lockfree::mark_logs::MarkLogs;

/// Marks objects dirty from any thread. Get one from [`Kernel::marker`](crate::Kernel::marker).
///
/// ```
/// # use tickwright::{DirtyMask, Kernel};
/// let mut kernel = Kernel::<()>::builder().build()?;
/// let (door, marker) = (kernel.create_object()?, kernel.marker());
/// std::thread::spawn(move || marker.mark_dirty(door, DirtyMask(4))).join().unwrap();
///
/// kernel.step(&mut (), kernel.period());
/// assert_eq!((kernel.changes()[0].object, kernel.changes()[0].mask), (door, DirtyMask(4)));
/// # Ok::<(), tickwright::Error>(())
/// ```
#[derive(Clone)]
pub struct Marker {
    pub(super) slots: Arc<Pages<ObjectSlot>>,
    pub(super) shared: Arc<SharedMarks>,
}

impl Marker {
    /// Marks `object` and returns true, unless it is gone. Lock-free.
    ///
    /// The step that reports the mark also sees everything that this thread wrote before it. That
    /// is the next step to collapse the list, unless another thread's mark on the same
    /// [slot](ObjectId::index) has yet to return: both are then reported once it has.
    ///
    /// The first 32 threads to mark each get a log, with room for 32,768 marks between two steps. Any other
    /// mark costs about three times as much.
    #[inline]
    pub fn mark_dirty(&self, object: ObjectId, mask: DirtyMask) -> bool {
        let slot = self.slots.get(object.index());
        if slot.is_none_or(|slot| slot.generation() != object.generation()) {
            return false;
        }
        // A made-up handle may match a free slot. The step drops its mark like any stale one.
        if mask.0 != 0 && !self.shared.logs.push_at_once(object.to_bits(), mask.0) {
            self.find_room_for(object, mask);
        }
        object.is_real()
    }

    #[cold]
    #[inline(never)]
    fn find_room_for(&self, object: ObjectId, DirtyMask(bits): DirtyMask) {
        let SharedMarks { logs, list } = &*self.shared;
        if object.is_real() && !logs.push(object.to_bits(), bits) {
            list.mark(&self.slots, object.index(), object.generation(), bits);
        }
    }
}

impl fmt::Debug for Marker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Marker").finish_non_exhaustive()
    }
}

/// What the tick thread shares with its `Marker`s. The marks' handles may be stale.
pub(super) struct SharedMarks {
    logs: MarkLogs,
    /// It takes what the logs refuse, and has room for every object.
    pub(super) list: DirtyList,
}

impl SharedMarks {
    pub(super) fn new(slots: usize) -> Self {
        Self {
            logs: MarkLogs::new(),
            list: DirtyList::new(slots),
        }
    }

    #[inline]
    pub(super) fn has_marks(&self) -> bool {
        self.logs.has_marks() || self.list.has_marks()
    }

    #[inline(always)]
    pub(super) fn take_logged(&self, mut report: impl FnMut(Change)) {
        self.logs.drain(|object, bits| {
            let (object, mask) = (ObjectId::from_bits(object), DirtyMask(bits));
            report(Change { object, mask });
        });
    }

    pub(super) fn take_listed(&self, mut report: impl FnMut(Change)) {
        self.list.collapse(|index, generation, bits| {
            let (object, mask) = (ObjectId::new(index, generation), DirtyMask(bits));
            report(Change { object, mask });
        });
    }
}
