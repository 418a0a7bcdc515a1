//! Records that the host keeps in a layout of its own, and marks by hand.
//!
//! A mark comes after the old record is gone. So while there is a history, the kernel keeps a copy of the records in a
//! column, and brings that up to date from the marks.

use std::sync::Arc;

use serde::Serialize;

use super::columns::{ObjectSection, OpenPass, PassEnd, PassNews};
use crate::base::codec::bytes::StateError;
use crate::base::codec::{Coder, Digest, Layout, Values};
use crate::base::object_id::ObjectId;
use crate::services::persist::mirror::{ChangedSlots, ColumnChanges, ValuesPatch};
use crate::services::persist::native::{NativeValue, clone_of};
use crate::services::persist::sections::{Install, SectionField};
use crate::tick::objects::{DirtyMask, Objects};
use crate::tick::tracked::{ColumnHistory, Tracked};

/// How many records a debug build compares with their copies at the end of a pass.
const CHECKS_PER_PASS: usize = 4096;

type Read<W, T> = dyn Fn(&W, ObjectId) -> Option<T> + Send + Sync;
type Write<W, T> = dyn Fn(&mut W, ObjectId, Option<T>) + Send + Sync;

pub(crate) struct RecordAccess<W, T> {
    pub(crate) read: Box<Read<W, T>>,
    pub(crate) write: Box<Write<W, T>>,
}

impl<W, T> RecordAccess<W, T> {
    fn read_slot(&self, world: &W, index: usize, objects: &Objects) -> Option<(ObjectId, T)> {
        let object = objects.owner_of(index)?;
        Some((object, (self.read)(world, object)?))
    }

    fn read_all(&self, world: &W, objects: &Objects) -> impl Iterator<Item = (ObjectId, T)> {
        (objects.living()).filter_map(|object| Some((object, (self.read)(world, object)?)))
    }
}

/// Stores them as a column is stored, so a later build may change from the one to the other.
pub(crate) struct RecordsField<W, T> {
    pub(crate) access: Arc<RecordAccess<W, T>>,
    pub(crate) coder: Coder<Tracked<T>>,
}

impl<W: 'static, T: 'static> RecordsField<W, T> {
    fn install(&self, records: Tracked<T>) -> Install<W> {
        let access = self.access.clone();
        Box::new(move |world, present_objects| {
            (present_objects.living()).for_each(|object| (access.write)(world, object, None));
            for (object, record) in records.into_values() {
                (access.write)(world, object, Some(record));
            }
        })
    }
}

impl<W: 'static, T: Clone + Serialize + Send + 'static> SectionField<W> for RecordsField<W, T> {
    fn layout(&self) -> Option<&Layout> {
        Some(&self.coder.layout)
    }

    fn encode(
        &self,
        world: &W,
        objects: &Objects,
        values: &mut Values,
        bytes: &mut Vec<u8>,
    ) -> Result<(), StateError> {
        values.be_the_whole_section();
        (self.coder).encode(
            &self.access.read_all(world, objects).collect(),
            values,
            bytes,
        )
    }

    /// A state that lacks the section has no records.
    fn decode(&self, bytes: Option<&[u8]>) -> Result<Install<W>, StateError> {
        let stored = bytes.map(|bytes| self.coder.decode(bytes)).transpose()?;
        Ok(self.install(stored.unwrap_or_default()))
    }

    fn native_copy(&self, world: &W, objects: &Objects) -> Option<Box<dyn NativeValue>> {
        Some(Box::new(Tracked::from_iter(
            self.access.read_all(world, objects),
        )))
    }

    fn read_native(&self, value: &dyn NativeValue) -> Option<Install<W>> {
        Some(self.install(clone_of(value)?))
    }
}

pub(crate) struct RecordSection<W, T> {
    access: Arc<RecordAccess<W, T>>,
    /// Empty unless there is a history.
    copies: Tracked<T>,
    history: ColumnHistory<T>,
    unmirrored: ChangedSlots<T>,
    /// The slots that may have changed since the last final pass, beside the marked ones.
    renewed: Vec<ObjectId>,
    next_checked: usize,
    /// During a rollback, each slot that it changes, with the object that had a record there.
    undone: Vec<(usize, Option<ObjectId>)>,
    /// By slot, whether it is in that list.
    is_undone: Vec<bool>,
}

impl<W, T: Clone + Serialize + Send + 'static> RecordSection<W, T> {
    pub(crate) fn new(access: Arc<RecordAccess<W, T>>, coder: Coder<Tracked<T>>) -> Self {
        Self {
            access,
            copies: Tracked::new(),
            history: ColumnHistory::new(None),
            unmirrored: ChangedSlots::new(coder),
            renewed: Vec::new(),
            next_checked: 0,
            undone: Vec::new(),
            is_undone: Vec::new(),
        }
    }

    fn start(&mut self, world: &W, objects: &Objects) {
        if !self.history.is_kept() {
            self.copies = self.access.read_all(world, objects).collect();
            self.history.follow(&mut self.copies, 1, objects);
        }
    }

    /// It copies even a record that seems the same, since only what is stored can be compared.
    fn copy(&mut self, world: &W, index: usize, objects: &Objects) {
        let record = self.access.read_slot(world, index, objects);
        (self.copies).copy_to_slot(
            index,
            record.as_ref().map(|(object, record)| (*object, record)),
        );
    }

    fn is_outdated(&self, world: &W, index: usize, objects: &Objects) -> bool {
        let digest = |object: ObjectId, record: &T| Digest::of(object.to_bits(), record).ok();
        let new = (self.access.read_slot(world, index, objects))
            .map(|(object, record)| digest(object, &record));
        new != self
            .copies
            .at(index)
            .map(|(object, copy)| digest(object, copy))
    }

    fn find_unmarked(&mut self, world: &W, end: &mut PassEnd<'_>) {
        let slots = end.objects.used_slots();
        for _ in 0..slots.min(CHECKS_PER_PASS) {
            self.next_checked = (self.next_checked + 1) % slots;
            if self.is_outdated(world, self.next_checked, end.objects) {
                self.copy(world, self.next_checked, end.objects);
                end.unmarked.extend(end.objects.owner_of(self.next_checked));
            }
        }
    }
}

impl<W, T: Clone + Serialize + Send + 'static> ObjectSection<W> for RecordSection<W, T> {
    fn end_pass(&mut self, world: &mut W, end: &mut PassEnd<'_>) -> PassNews {
        (self.unmirrored).add(end.created.iter().chain(end.destroyed).copied());
        if end.is_final {
            end.objects.check_marks();
            (self.unmirrored).add(end.objects.pending().iter().map(|change| change.object));
        }
        if !self.history.is_kept() {
            return PassNews::None;
        }
        self.renewed.extend(end.created.iter().chain(end.destroyed));
        if end.is_final {
            while let Some(object) = self.renewed.pop() {
                self.copy(world, object.index(), end.objects);
            }
            for change in end.objects.pending() {
                self.copy(world, change.object.index(), end.objects);
            }
            if cfg!(debug_assertions) {
                self.find_unmarked(world, end);
            }
            self.history.end_pass(&mut self.copies);
        }
        PassNews::None
    }

    fn let_go(&mut self) {
        self.forget_history();
        self.stop_mirroring();
    }

    fn take_changes(
        &mut self,
        world: &W,
        pass: &OpenPass<'_>,
        changes: &mut Option<Box<dyn ColumnChanges>>,
    ) {
        let objects = pass.objects;
        (self.unmirrored).add(pass.created.iter().chain(pass.destroyed).copied());
        (self.unmirrored).add(objects.pending().iter().map(|change| change.object));
        let read = |index| self.access.read_slot(world, index, objects);
        (self.unmirrored).take(changes, objects.used_slots(), |_| {}, read);
    }

    fn stop_mirroring(&mut self) {
        self.unmirrored.indexes = None;
    }

    fn note_world_changed(&mut self) {
        self.stop_mirroring();
    }

    fn put_values(
        &mut self,
        world: &mut W,
        objects: &mut Objects,
        patch: &ValuesPatch,
        values: &[u8],
    ) -> Result<(), StateError> {
        let given = self.unmirrored.read_patch(patch, values)?;
        let taken = patch.taken.iter().map(|&object| (object, None));
        for (object, record) in taken.chain(given.map(|(object, record)| (object, Some(record)))) {
            objects.mark(object, DirtyMask::ALL);
            (self.access.write)(world, object, record);
        }
        Ok(())
    }

    fn hash(&mut self, world: &mut W, objects: &Objects) -> Result<u64, StateError> {
        self.start(world, objects);
        self.history.hash(&mut self.copies)
    }

    fn hash_afresh(&self, world: &W, objects: &Objects) -> Result<u64, StateError> {
        ColumnHistory::<T>::hash_afresh(self.access.read_all(world, objects))
    }

    fn checkpoint(&mut self, world: &mut W, objects: &Objects) {
        self.start(world, objects);
        self.history.checkpoint(&mut self.copies);
    }

    fn roll_back(&mut self, world: &mut W, newer: usize, objects: &mut Objects) {
        self.unmirrored.add(self.history.written_since(newer));
        // The copies go back first, so that the host hears nothing of the states in between.
        self.is_undone.resize(objects.most_slots(), false);
        (self.history).roll_back(&mut self.copies, newer, |_, now, then| {
            if let Some((object, _)) = now.or(then)
                && !std::mem::replace(&mut self.is_undone[object.index()], true)
            {
                (self.undone).push((object.index(), now.map(|(owner, _)| owner)));
            }
        });
        for (index, owner) in self.undone.drain(..) {
            self.is_undone[index] = false;
            let then = self.copies.at(index);
            if let Some(owner) = owner.filter(|&owner| !self.copies.contains(owner)) {
                objects.mark(owner, DirtyMask::ALL);
                (self.access.write)(world, owner, None);
            }
            if let Some((object, record)) = then {
                objects.mark(object, DirtyMask::ALL);
                (self.access.write)(world, object, Some(record.clone()));
            }
        }
    }

    fn keep_newest(&mut self, checkpoints: usize) {
        self.history.keep_newest(checkpoints);
    }

    fn forget_history(&mut self) {
        self.history.forget();
        crate::base::undo::drop_copy(std::mem::take(&mut self.copies));
        self.renewed.clear();
        self.undone.clear();
        self.is_undone.clear();
    }

    fn history_bytes(&self) -> usize {
        self.history.bytes()
    }
}
