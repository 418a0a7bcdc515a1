//! The objects' slots, and the tick thread's note on each.
//!
//! A note leads to a living object's pending change, or from a free slot to the next. It lies in the slot
//! itself, so that a mark misses the cache once. The first `Marker` needs that room, and moves the notes out.

use std::ops::{Deref, Range};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use crate::base::object_id::ObjectId;
use crate::base::platform::{Pages, prefetch};
use crate::lockfree::dirty::{DirtyTable, ObjectSlot};

pub(super) struct ObjectSlots {
    slots: Arc<Pages<ObjectSlot>>,
    /// Where the slots lie, so that fetching one follows no pointer.
    address: usize,
    sharing: OnceLock<SlotSharing>,
}

struct SlotSharing {
    table: Arc<DirtyTable>,
    /// Only the tick thread uses them. Relaxed atomics let it write through shared references.
    notes: Pages<AtomicU32>,
}

impl ObjectSlots {
    pub(super) fn new(len: u32) -> Self {
        let slots = Pages::<ObjectSlot>::new(len.min(DirtyTable::MAX_SLOTS) as usize);
        Self {
            address: slots.as_ptr().addr(),
            slots: Arc::new(slots),
            sharing: OnceLock::new(),
        }
    }

    /// Lets other threads mark the slots. No slot from `used` on has had an object.
    pub(super) fn share(&self, used: usize) -> &Arc<DirtyTable> {
        let sharing = self.sharing.get_or_init(|| {
            let notes = Pages::<AtomicU32>::new(self.len());
            notes.grow(0..used);
            for (slot, note) in self[..used].iter().zip(&*notes) {
                note.store(slot.spare(), Relaxed);
                slot.set(slot.generation(), 0);
            }
            let table = Arc::new(DirtyTable::new(self.slots.clone()));
            table.grow(0..used);
            SlotSharing { table, notes }
        });
        &sharing.table
    }

    #[inline]
    pub(super) fn shared(&self) -> Option<&DirtyTable> {
        self.sharing.get().map(|sharing| &*sharing.table)
    }

    pub(super) fn shared_mut(&mut self) -> Option<&mut Arc<DirtyTable>> {
        self.sharing.get_mut().map(|sharing| &mut sharing.table)
    }

    #[inline(always)]
    pub(super) fn notes(&self) -> SlotNotes<'_> {
        SlotNotes {
            slots: self,
            apart: self.sharing.get().map(|sharing| &*sharing.notes),
        }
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
        if let Some(sharing) = self.sharing.get() {
            sharing.notes.grow(range.clone());
            sharing.table.grow(range);
        }
    }

    /// Starts a generation, which has no marks from other threads, and whose note means nothing.
    #[inline]
    pub(super) fn renew(&self, index: usize, generation: u32) {
        match self.shared() {
            Some(table) => table.renew(index, generation),
            None => self[index].set(generation, 0),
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
        .is_some_and(|slot| object.is_real() && slot.is_in(object.generation()))
}

/// The notes, wherever they lie.
#[derive(Clone, Copy)]
pub(super) struct SlotNotes<'a> {
    pub(super) slots: &'a [ObjectSlot],
    apart: Option<&'a [AtomicU32]>,
}

impl SlotNotes<'_> {
    /// Has `work` compiled for each place of the notes, so that its loop need not ask.
    #[inline(always)]
    pub(super) fn specialise<T>(self, mut work: impl FnMut(Self) -> T) -> T {
        match self.apart {
            None => work(Self {
                apart: None,
                ..self
            }),
            apart => work(Self { apart, ..self }),
        }
    }
    #[inline(always)]
    pub(super) fn get(self, index: usize) -> u32 {
        match self.apart {
            Some(notes) => notes[index].load(Relaxed),
            None => self.slots[index].spare(),
        }
    }

    /// `slot` is a handle with the slot's present generation, which may be that of no object.
    #[inline(always)]
    pub(super) fn set(self, slot: ObjectId, note: u32) {
        match self.apart {
            Some(notes) => notes[slot.index()].store(note, Relaxed),
            None => self.slots[slot.index()].set(slot.generation(), note),
        }
    }

    /// Starts to load the notes of these objects, unless they came with their slots. Any handle will do.
    #[inline(always)]
    pub(super) fn fetch(self, objects: impl Iterator<Item = ObjectId>) {
        if let Some(notes) = self.apart {
            objects.for_each(|object| prefetch(notes.as_ptr().wrapping_add(object.index())));
        }
    }
}
