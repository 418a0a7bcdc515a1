//! A copy of the object table for another thread, kept up to date from births and deaths.

use std::mem;

use super::history::digest_of;
use super::{Objects, StoredObjects};
use crate::base::codec::Digest;
use crate::base::object_id::ObjectId;

#[derive(Clone, Copy)]
pub(super) enum SlotChange {
    /// A birth, a death, or a death that is undone: the slot, with the generation that it has now.
    Renewed(ObjectId),
    /// A rollback has undone this object's birth.
    Unborn(ObjectId),
    /// A rollback has undone the first use of the slots from this one on.
    UnusedFrom(u32),
}

#[derive(Default)]
pub(crate) struct ObjectChanges {
    /// In place of the renewals, if those are not known.
    whole: Option<StoredObjects>,
    renewals: Vec<SlotChange>,
}

impl ObjectChanges {
    pub(crate) fn bytes(&self) -> usize {
        let whole = self.whole.as_ref().map(|whole| &whole.generations[..]);
        whole.map_or(0, size_of_val) + size_of_val(&self.renewals[..])
    }
}

impl Objects {
    /// Fills empty `changes` with those since the last call, or with all objects.
    pub(crate) fn take_changes(&mut self, changes: &mut ObjectChanges) {
        match self.unmirrored.replace(mem::take(&mut changes.renewals)) {
            Some(renewals) => changes.renewals = renewals,
            None => changes.whole = Some(self.stored()),
        }
    }

    #[inline(always)]
    pub(super) fn note_for_mirror(&mut self, change: SlotChange) {
        if let Some(renewals) = &mut self.unmirrored {
            renewals.push(change);
        }
    }

    /// The next changes that are taken will be all objects.
    pub(crate) fn stop_mirroring(&mut self) {
        self.unmirrored = None;
    }
}

#[derive(Default)]
pub(crate) struct ObjectMirror {
    generations: Vec<u32>,
    /// The last is used next.
    free: Vec<u32>,
    /// Of the digests of the slots and of the places in `free`.
    sum: u64,
}

fn digest_of_slot(index: usize, generation: Option<&u32>) -> u64 {
    let slot = generation.map(|&generation| ObjectId::new(index as u32, generation));
    slot.map_or(0, digest_of)
}

fn digest_of_free(place: usize, index: u32) -> u64 {
    Digest::new(!((place as u64) << u32::BITS | u64::from(index))).finish()
}

impl ObjectMirror {
    /// Leaves `changes` empty. `changed` is shown a slot's index, and its digest before and after.
    pub(crate) fn apply(
        &mut self,
        changes: &mut ObjectChanges,
        mut changed: impl FnMut(usize, u64, u64),
    ) {
        let mut change = |sum: &mut u64, index, before: Option<&u32>, after: Option<&u32>| {
            let [before, after] = [before, after].map(|it| digest_of_slot(index, it));
            *sum = sum.wrapping_sub(before).wrapping_add(after);
            changed(index, before, after);
        };
        if let Some(whole) = changes.whole.take() {
            let former = mem::replace(&mut self.generations, whole.generations);
            for index in 0..former.len().max(self.generations.len()) {
                let now = self.generations.get(index);
                change(&mut self.sum, index, former.get(index), now);
            }
            (0..self.free.len()).for_each(|_| self.pop_free());
            (whole.free.into_iter().rev()).for_each(|index| self.push_free(index));
        }
        for renewal in changes.renewals.drain(..) {
            let (index, generation) = match renewal {
                SlotChange::Renewed(slot) => (slot.index(), slot.generation()),
                SlotChange::Unborn(object) => (object.index(), object.generation() - 1),
                SlotChange::UnusedFrom(used) => {
                    for index in used as usize..self.generations.len() {
                        change(&mut self.sum, index, self.generations.get(index), None);
                    }
                    self.forget_slots_from(used);
                    continue;
                }
            };
            let before = self.generations.get(index);
            change(&mut self.sum, index, before, Some(&generation));
            if before.is_none() {
                self.generations.push(generation);
                continue;
            }
            self.generations[index] = generation;
            // A slot whose generation has wrapped is retired, and so is on no list.
            match (renewal, generation) {
                (SlotChange::Renewed(_), 0) => {}
                _ if generation % 2 == 0 => self.push_free(index as u32),
                _ if self.free.last() == Some(&(index as u32)) => self.pop_free(),
                _ => {}
            }
        }
    }

    /// Those were first used while no slot was free, so all that is free now has changed since.
    fn forget_slots_from(&mut self, used: u32) {
        self.generations.truncate(used as usize);
        let free = self.free.clone();
        free.iter().for_each(|_| self.pop_free());
        (free.into_iter().filter(|&index| index < used)).for_each(|index| self.push_free(index));
    }

    fn push_free(&mut self, index: u32) {
        self.sum = (self.sum).wrapping_add(digest_of_free(self.free.len(), index));
        self.free.push(index);
    }

    fn pop_free(&mut self) {
        if let Some(index) = self.free.pop() {
            self.sum = (self.sum).wrapping_sub(digest_of_free(self.free.len(), index));
        }
    }

    pub(crate) fn digest(&self) -> u64 {
        self.sum
    }

    /// The object that a slot has, or else the one that it had last.
    pub(crate) fn latest_in(&self, index: u32) -> Option<ObjectId> {
        let generation = self.generations.get(index as usize)?;
        Some(ObjectId::new(index, generation.wrapping_sub(1) | 1))
    }

    pub(crate) fn stored(&self) -> StoredObjects {
        StoredObjects {
            generations: self.generations.clone(),
            free: self.free.iter().rev().copied().collect(),
        }
    }
}
