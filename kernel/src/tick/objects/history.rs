//! The births and deaths of objects, for rolling back and for the running hash.

use super::mirroring::SlotChange;
use super::pending::WholeMarks;
use super::{DirtyMask, Objects};
use crate::base::codec::Digest;
use crate::base::object_id::ObjectId;
use crate::base::undo::{Checkpoints, UndoLog};

/// A birth or a death.
#[derive(Clone, Copy)]
struct Renewal {
    object: ObjectId,
    /// For a birth, the free slot that came after the object's.
    next_free: Option<u32>,
}

#[derive(Clone, Copy, Default)]
struct ObjectsThen {
    place: u64,
    sum: Option<u64>,
    used: u32,
    alive: u32,
    free: u32,
}

#[derive(Default)]
pub(super) struct ObjectHistory {
    log: UndoLog<Renewal>,
    checkpoints: Checkpoints<ObjectsThen>,
    /// Of the living handles' digests. `None` until it is asked for.
    sum: Option<u64>,
    /// Each slot that the last rollback has renewed, with the generation that it had.
    renewed: Vec<ObjectId>,
}

/// The objects that a rollback has changed the lives of.
#[derive(Default)]
pub(crate) struct UndoneLives {
    pub(crate) made: Vec<ObjectId>,
    pub(crate) ended: Vec<ObjectId>,
}

pub(super) fn digest_of(object: ObjectId) -> u64 {
    Digest::new(object.to_bits()).finish()
}

impl ObjectHistory {
    #[inline(never)]
    pub(super) fn note(&mut self, object: ObjectId, next_free: Option<u32>) {
        self.sum = self.sum.map(|sum| match next_free {
            Some(_) => sum.wrapping_add(digest_of(object)),
            None => sum.wrapping_sub(digest_of(object)),
        });
        if self.checkpoints.len() > 0 {
            self.log.push(Renewal { object, next_free });
        }
    }
}

impl Objects {
    pub(crate) fn max_slots(&self) -> usize {
        self.slots.len()
    }

    /// In the order of their slots.
    pub(crate) fn living(&self) -> impl Iterator<Item = ObjectId> {
        (0..self.used_slots()).filter_map(|index| self.owner_of(index))
    }

    pub(crate) fn mark_all(&mut self) {
        for index in 0..self.used_slots() {
            (self.owner_of(index).into_iter()).for_each(|object| self.mark(object, DirtyMask::ALL));
        }
    }

    pub(crate) fn hash(&mut self) -> u64 {
        let known = self.history.as_ref().and_then(|history| history.sum);
        let sum = known.unwrap_or_else(|| self.sum_afresh());
        self.history.get_or_insert_default().sum = Some(sum);
        sum.wrapping_add(self.probe())
    }

    pub(crate) fn hash_afresh(&self) -> u64 {
        self.sum_afresh().wrapping_add(self.probe())
    }

    fn sum_afresh(&self) -> u64 {
        self.living().map(digest_of).fold(0, u64::wrapping_add)
    }

    pub(crate) fn checkpoint(&mut self) {
        let history = self.history.get_or_insert_default();
        *history.checkpoints.add() = ObjectsThen {
            place: history.log.end(),
            sum: history.sum,
            used: self.used,
            alive: self.alive,
            free: self.free,
        };
    }

    /// The objects that it makes are marked.
    pub(crate) fn roll_back(&mut self, newer: usize, lives: &mut UndoneLives) {
        let Some(mut history) = self.history.take() else {
            return;
        };
        if let Some(&mut then) = history.checkpoints.back_to(newer) {
            self.forget_changes();
            self.undo_renewals(&mut history, then);
            self.list_undone_lives(&history.renewed, lives);
        }
        self.history = Some(history);
    }

    /// For the rest of a rollback. `None` if its marks must be made one by one.
    pub(crate) fn whole_marks(&mut self) -> Option<WholeMarks<'_>> {
        let (used, history) = (self.most_slots(), self.history.as_ref()?);
        (self.pending).whole_marks(&self.slots, used, &history.renewed)
    }

    fn undo_renewals(&mut self, history: &mut ObjectHistory, then: ObjectsThen) {
        let slot_of = |renewal: &Renewal| {
            let index = renewal.object.index();
            ObjectId::new(index as u32, self.slots[index].generation())
        };
        history.renewed.clear();
        (history.renewed).extend(history.log.since(then.place).map(slot_of));
        history.renewed.sort_unstable_by_key(|slot| slot.index());
        history.renewed.dedup();
        // The handles of the objects that end may be given out again, and must have no marks then.
        self.gather_marks();
        for &slot in history.renewed.iter().filter(|slot| slot.is_real()) {
            self.pending.remove(&self.slots, slot);
        }
        while let Some(Renewal { object, next_free }) = history.log.pop_from(then.place) {
            let index = object.index() as u32;
            self.note_for_mirror(match next_free {
                Some(_) => SlotChange::Unborn(object),
                None => SlotChange::Renewed(object),
            });
            match next_free {
                _ if index >= then.used => _ = self.renew_to(index, 0),
                None => _ = self.renew_to(index, object.generation()),
                Some(next_free) => {
                    self.renew_to(index, object.generation() - 1);
                    self.slots[object.index()].set_note(next_free);
                }
            }
        }
        if then.used < self.used {
            self.note_for_mirror(SlotChange::UnusedFrom(then.used));
        }
        history.sum = then.sum;
        self.once_used = self.most_slots() as u32;
        self.used = then.used;
        self.alive = then.alive;
        self.free = then.free;
    }

    fn list_undone_lives(&mut self, renewed: &[ObjectId], lives: &mut UndoneLives) {
        lives.made.clear();
        lives.ended.clear();
        for &slot in renewed {
            lives.ended.extend(slot.is_real().then_some(slot));
            if let Some(object) = self.owner_of(slot.index()) {
                lives.made.push(object);
                self.mark(object, DirtyMask::ALL);
            }
        }
    }

    pub(crate) fn keep_newest(&mut self, checkpoints: usize) {
        if let Some(history) = &mut self.history {
            let oldest = history.checkpoints.keep_newest(checkpoints);
            (history.log).forget_before(oldest.map_or(u64::MAX, |then| then.place));
        }
    }

    pub(crate) fn forget_history(&mut self) {
        self.history = None;
    }

    pub(crate) fn history_bytes(&self) -> usize {
        (self.history.as_ref()).map_or(0, |history| history.log.bytes())
    }
}
