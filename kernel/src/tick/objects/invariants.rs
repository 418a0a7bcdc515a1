//! What always holds of the object table.

use std::sync::Arc;

use super::{NO_SLOT, Objects};

impl Objects {
    /// Panics unless the counts, the free list, the pending changes and the dirty list agree with the slots.
    /// Other threads may mark meanwhile.
    pub(crate) fn check_invariants(&mut self) {
        let most_slots = self.most_slots();
        let alive = (0..most_slots).filter_map(|index| self.owner_of(index));
        assert_eq!(
            alive.count(),
            self.alive(),
            "the living objects are miscounted"
        );

        let (mut next, mut free) = (self.free, 0);
        while next != NO_SLOT {
            let is_free = next < self.used && self.owner_of(next as usize).is_none();
            assert!(is_free, "object slot {next} is listed as free and is not");
            free += 1;
            assert!(
                free <= self.used,
                "the list of free object slots runs in a circle"
            );
            next = self.slots[next as usize].note();
        }

        for index in 0..self.pending.changes.len() {
            let object = self.pending.changes[index].object;
            let found = (self
                .is_alive(object)
                .then(|| self.pending.find(&self.slots, object)))
            .flatten();
            assert_eq!(
                found,
                Some(index),
                "{object:?} does not lead to its pending change"
            );
        }

        // Only a `Marker` shares the table, so without one no mark is under way.
        if let Some(shared) = self.slots.shared_mut() {
            match Arc::get_mut(shared) {
                Some(shared) => shared.list.check_lists_at_rest(most_slots),
                None => _ = shared.list.check_lists(),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tick::objects::DirtyMask;

    /// Slot 0 has an object with a pending change, and slot 1 is free.
    fn corrupted(corrupt: impl FnOnce(&mut Objects)) -> Objects {
        let mut objects = Objects::new(4, 0);
        let [kept, destroyed] = [(); 2].map(|()| objects.create().unwrap());
        objects.mark(kept, DirtyMask(1));
        objects.destroy(destroyed);
        corrupt(&mut objects);
        objects
    }

    #[test]
    #[should_panic = "miscounted"]
    fn the_check_finds_an_object_that_came_to_life_uncounted() {
        corrupted(|objects| objects.slots[1].set_generation(3)).check_invariants();
    }

    #[test]
    #[should_panic = "is listed as free and is not"]
    fn the_check_finds_a_living_object_on_the_free_list() {
        corrupted(|objects| objects.free = 0).check_invariants();
    }

    #[test]
    #[should_panic = "runs in a circle"]
    fn the_check_finds_a_circle() {
        corrupted(|objects| objects.slots[1].set_note(1)).check_invariants();
    }

    #[test]
    #[should_panic = "does not lead to its pending change"]
    fn the_check_finds_a_change_that_would_be_reported_twice() {
        corrupted(|objects| objects.slots[0].set_note(7)).check_invariants();
    }

    #[test]
    #[cfg(debug_assertions)]
    #[should_panic = "miscounted"]
    fn a_debug_build_checks_in_a_collapse() {
        corrupted(|objects| objects.alive += 1).collapse();
    }
}
