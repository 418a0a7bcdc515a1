//! The object table in its stored form.

use serde::{Deserialize, Serialize};

use super::{DirtyMask, NO_SLOT, Objects};
use crate::base::codec::bytes::StateError;
use crate::base::object_id::ObjectId;
use crate::base::recycler::Recycler;
use crate::base::rng::mix;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct StoredObjects {
    /// By slot.
    pub(super) generations: Vec<u32>,
    /// In the order in which they will be used.
    pub(super) free: Vec<u32>,
}

impl StoredObjects {
    pub(crate) fn living(&self) -> impl Iterator<Item = ObjectId> {
        let slots = (0..).zip(&self.generations);
        (slots.map(|(index, &generation)| ObjectId::new(index, generation)))
            .filter(|slot| slot.is_real())
    }
}

/// A table that is known to be sound, in buffers that go back to its kernel.
pub(crate) struct ObjectsCopy {
    stored: StoredObjects,
    home: Recycler<StoredObjects>,
}

impl Drop for ObjectsCopy {
    fn drop(&mut self) {
        self.home.give(std::mem::take(&mut self.stored));
    }
}

impl Objects {
    pub(crate) fn most_slots(&self) -> usize {
        self.used.max(self.once_used) as usize
    }

    pub(crate) fn probe(&self) -> u64 {
        mix(mix(self.alive.into(), self.used.into()), self.free.into())
    }

    pub(crate) fn stored(&self) -> StoredObjects {
        self.stored_in(StoredObjects::default())
    }

    pub(crate) fn copy(&self) -> ObjectsCopy {
        ObjectsCopy {
            stored: self.stored_in(self.spare_copies.take().unwrap_or_default()),
            home: self.spare_copies.clone(),
        }
    }

    fn stored_in(&self, mut stored: StoredObjects) -> StoredObjects {
        let slots = &self.slots[..self.used_slots()];
        let free = std::iter::successors(Some(self.free), |&index| {
            (index != NO_SLOT).then(|| self.slots[index as usize].note())
        });
        stored.generations.clear();
        (stored.generations).extend(slots.iter().map(|slot| slot.generation()));
        stored.free.clear();
        (stored.free).extend(free.take_while(|&index| index != NO_SLOT));
        stored
    }

    pub(crate) fn check_size(&self, copy: &ObjectsCopy) -> Result<(), StateError> {
        let (used, limit) = (copy.stored.generations.len(), self.slots.len());
        match used <= limit {
            true => Ok(()),
            false => Err(StateError(format!(
                "it has {used} slots, and the limit of objects is {limit}"
            ))),
        }
    }

    pub(crate) fn check(&self, stored: StoredObjects) -> Result<ObjectsCopy, StateError> {
        let home = Recycler::default();
        let copy = ObjectsCopy { stored, home };
        self.check_size(&copy)?;
        let stored = &copy.stored;
        let mut is_free = Vec::from_iter(
            stored
                .generations
                .iter()
                .map(|generation| generation % 2 == 0),
        );
        match stored
            .free
            .iter()
            .all(|&index| is_free.get_mut(index as usize).is_some_and(std::mem::take))
        {
            true => Ok(copy),
            false => Err("a slot that is listed as free is not".into()),
        }
    }

    /// Every living object is then dirty.
    pub(crate) fn install(&mut self, ObjectsCopy { stored, .. }: &ObjectsCopy) {
        self.stop_mirroring();
        self.slots.grow(self.most_slots()..stored.generations.len());
        self.once_used = self.most_slots() as u32;
        self.pending.clear();
        // The handles of these marks may be given out again.
        if let Some(shared) = self.slots.shared() {
            shared.take_logged(drop);
            shared.take_listed(drop);
        }
        self.reported.clear();
        let slots = &self.slots;
        for index in 0..self.used_slots().max(stored.generations.len()) {
            slots[index].set_generation(stored.generations.get(index).copied().unwrap_or(0));
        }
        self.free = stored.free.iter().rev().fold(NO_SLOT, |next, &index| {
            slots[index as usize].set_note(next);
            index
        });
        self.used = stored.generations.len() as u32;
        self.alive = 0;
        for index in 0..self.used_slots() {
            if let Some(object) = self.owner_of(index) {
                self.alive += 1;
                self.mark(object, DirtyMask::ALL);
            }
        }
    }

    /// From the last slot down, so that they are reused from the first.
    pub(crate) fn destroy_all(&mut self) {
        for index in (0..self.used_slots()).rev() {
            self.owner_of(index)
                .into_iter()
                .for_each(|object| _ = self.destroy(object));
        }
    }
}
