//! The objects' slots: the tick thread's own, and those that other threads mark.

use std::ops::{Deref, Range};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use bytemuck::Zeroable;

use crate::base::platform::Pages;
use crate::lockfree::dirty::DirtyTable;

/// All that the tick thread needs to check a handle and note a mark. Among many objects each slot is a miss in
/// the cache and the TLB, so it is small.
///
/// Only the tick thread writes it. Relaxed atomics let it do so through shared references.
#[derive(Zeroable)]
#[repr(C, align(8))]
pub(super) struct ObjectSlot {
    generation: AtomicU32,
    /// Leads to the object's pending change, or from a free slot to the next.
    note: AtomicU32,
}

impl ObjectSlot {
    #[inline(always)]
    pub(super) fn generation(&self) -> u32 {
        self.generation.load(Relaxed)
    }

    #[inline(always)]
    pub(super) fn note(&self) -> u32 {
        self.note.load(Relaxed)
    }

    #[inline(always)]
    pub(super) fn set_note(&self, note: u32) {
        self.note.store(note, Relaxed);
    }
}

pub(super) struct ObjectSlots {
    own: Pages<ObjectSlot>,
    /// It has the same generations. A host that never asks for a `Marker` does without it.
    shared: OnceLock<Arc<DirtyTable>>,
}

impl ObjectSlots {
    pub(super) fn new(len: u32) -> Self {
        Self {
            own: Pages::new(len.min(DirtyTable::MAX_SLOTS) as usize),
            shared: OnceLock::new(),
        }
    }

    /// Makes the shared slots, unless they are there. No slot from `used` on has had an object.
    pub(super) fn share(&self, used: usize) -> &Arc<DirtyTable> {
        self.shared.get_or_init(|| {
            let table = DirtyTable::new(self.own.len() as u32);
            table.grow(0..used);
            for (shared, own) in table.slots().iter().zip(&self.own[..used]) {
                shared.renew(own.generation());
            }
            Arc::new(table)
        })
    }

    #[inline]
    pub(super) fn shared(&self) -> Option<&Arc<DirtyTable>> {
        self.shared.get()
    }

    pub(super) fn shared_mut(&mut self) -> Option<&mut Arc<DirtyTable>> {
        self.shared.get_mut()
    }

    /// Call it before the slots in `range` are first used.
    #[inline]
    pub(super) fn grow(&self, range: Range<usize>) {
        self.own.grow(range.clone());
        if let Some(table) = self.shared() {
            table.grow(range);
        }
    }

    /// Starts a generation, which has no marks from other threads.
    #[inline]
    pub(super) fn renew(&self, index: usize, generation: u32) {
        self.own[index].generation.store(generation, Relaxed);
        if let Some(table) = self.shared() {
            table.slots()[index].renew(generation);
        }
    }
}

impl Deref for ObjectSlots {
    type Target = [ObjectSlot];

    #[inline(always)]
    fn deref(&self) -> &[ObjectSlot] {
        &self.own
    }
}
