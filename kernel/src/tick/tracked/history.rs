//! The kernel's side of a column: it ends each pass, and turns the writes into marks, a hash and an undo log.

use std::mem;

use serde::Serialize;

use super::{ColumnSlot, FormerValue, NO_PASS, Tracked};
use crate::base::codec::Digest;
use crate::base::codec::bytes::StateError;
use crate::base::object_id::ObjectId;
use crate::base::platform::prefetch_both_ends;
use crate::base::undo::{Checkpoints, DIGESTED_AHEAD, UndoLog, drop_copy};
use crate::tick::objects::{DirtyMask, Objects};

/// As [`Marks::marks_since`](super::Marks::marks_since).
pub(crate) type MarksFn<T> = fn(&T, &T) -> DirtyMask;

#[derive(Default)]
struct ColumnThen {
    place: u64,
    sum: Option<u64>,
}

pub(crate) struct ColumnHistory<T> {
    marks: Option<MarksFn<T>>,
    /// That of the column which it follows.
    badge: u64,
    log: UndoLog<FormerValue<T>>,
    checkpoints: Checkpoints<ColumnThen>,
    /// Of the values' digests, as the last pass ended. `None` until it is asked for.
    sum: Option<u64>,
}

impl<T: Clone + Serialize> ColumnHistory<T> {
    pub(crate) fn new(marks: Option<MarksFn<T>>) -> Self {
        Self {
            marks,
            badge: 0,
            log: UndoLog::default(),
            checkpoints: Checkpoints::default(),
            sum: None,
        }
    }

    pub(crate) fn follows(&self, column: &Tracked<T>) -> bool {
        self.badge == column.badge && self.badge != 0
    }

    /// The next column that it sees is a new one.
    pub(crate) fn let_go(&mut self) {
        self.badge = 0;
    }

    /// Starts on a column of which nothing is known, and drops the values of objects that are gone.
    pub(crate) fn follow(&mut self, column: &mut Tracked<T>, badge: u64, objects: &Objects) {
        self.forget();
        for index in 0..column.slots.len() {
            if let ColumnSlot::Full(held) = &column.slots[index]
                && !(held.living_owner(index)).is_some_and(|object| objects.is_alive(object))
            {
                column.set_unnoted(index, None);
            }
        }
        column.writes.objects.clear();
        column.writes.formers.clear();
        column.inserted.clear();
        column.displaced.clear();
        column.slot_limit = objects.max_slots();
        column.badge = badge;
        self.badge = badge;
        self.begin_pass(column);
    }

    pub(crate) fn has_writes(column: &Tracked<T>) -> bool {
        let writes = &column.writes;
        writes.objects.len() + writes.formers.len() + column.inserted.len() + column.displaced.len()
            > 0
    }

    /// Drops the values of the objects that were destroyed in this pass, or were gone before they got one.
    pub(crate) fn drop_the_dead(
        column: &mut Tracked<T>,
        destroyed: &[ObjectId],
        objects: &Objects,
    ) {
        for nth in 0..destroyed.len() + column.inserted.len() {
            let object =
                *(destroyed.get(nth)).unwrap_or_else(|| &column.inserted[nth - destroyed.len()]);
            if let Some(ColumnSlot::Full(held)) = column.slots.get(object.index())
                && held.owner(object.index()) == object
                && !objects.is_alive(object)
            {
                column.put(object.index(), None);
            }
        }
        // The newest that each object was given wins.
        while let Some((object, value)) = column.displaced.pop() {
            if objects.is_alive(object) && !column.contains(object) {
                column.insert(object, value);
            }
        }
    }

    /// Marks the objects that this pass has written, and ends it.
    pub(crate) fn mark_and_end_pass(
        &mut self,
        column: &mut Tracked<T>,
        destroyed: &[ObjectId],
        objects: &mut Objects,
    ) {
        (column.inserted.iter()).for_each(|&object| objects.mark(object, DirtyMask::ALL));
        let mut written = objects.distinct_marks(destroyed);
        let all = |object| (object, DirtyMask::ALL);
        let (listed, formers) = (column.writes.objects.iter(), column.writes.formers.iter());
        // Only an insert finds a slot empty. Without a filter, the length is known and the loop is a copy.
        if self.marks.is_none() && column.inserted.is_empty() {
            written.extend(listed.copied().map(all));
            written.extend(formers.map(|former| all(former.object)));
        } else {
            written.extend(listed.copied().filter(|it| it.is_real()).map(all));
            written.extend(formers.filter_map(|former| {
                let (before, now) = (former.value.as_ref()?, column.get(former.object));
                let mask = (self.marks.zip(now)).map(|(marks, now)| mask_of(marks, before, now));
                Some((former.object, mask.unwrap_or(DirtyMask::ALL)))
            }));
        }
        drop(written);
        self.end_pass(column);
    }

    /// Brings the hash and the log up to date, and begins the next pass.
    pub(crate) fn end_pass(&mut self, column: &mut Tracked<T>) {
        // If a value refuses, the next hash is made afresh and says so.
        self.sum = (self.sum).and_then(|sum| Self::sum_after_writes(column, sum).ok());
        match self.checkpoints.len() {
            0 => column.writes.formers.clear(),
            _ => self.log.append(&mut column.writes.formers),
        }
        column.writes.objects.clear();
        column.inserted.clear();
        self.begin_pass(column);
    }

    #[inline(never)]
    fn sum_after_writes(column: &Tracked<T>, mut sum: u64) -> postcard::Result<u64> {
        let (slots, formers) = (&column.slots[..], &column.writes.formers[..]);
        for (nth, former) in formers.iter().enumerate() {
            if let Some(later) = formers.get(nth + DIGESTED_AHEAD) {
                prefetch_both_ends(slots.as_ptr().wrapping_add(later.object.index()));
            }
            if let Some(before) = &former.value
                && let Some(ColumnSlot::Full(now)) = slots.get(former.object.index())
                && now.is_of(former.object)
            {
                sum = sum.wrapping_add(change_of_value(former.object, before, &now.value)?);
            } else {
                sum = sum.wrapping_add(change_of_slot(former, column)?);
            }
        }
        Ok(sum)
    }

    fn begin_pass(&self, column: &mut Tracked<T>) {
        column.writes.keeps_formers = self.marks.is_some() || self.is_kept();
        column.writes.pass = column.writes.pass.checked_add(1).unwrap_or_else(|| {
            for slot in &mut column.slots {
                match slot {
                    ColumnSlot::Empty(pass) => *pass = NO_PASS.get(),
                    ColumnSlot::Full(held) => held.pass = NO_PASS,
                }
            }
            NO_PASS.saturating_add(1)
        });
    }

    /// Whether it has a hash or a checkpoint.
    pub(crate) fn is_kept(&self) -> bool {
        self.sum.is_some() || self.checkpoints.len() > 0
    }

    // The rest is for when a pass has just ended.

    pub(crate) fn hash(&mut self, column: &mut Tracked<T>) -> Result<u64, StateError> {
        column.writes.keeps_formers = true;
        let sum = self
            .sum
            .map_or_else(|| Self::hash_afresh(column.iter()), Ok)?;
        Ok(*self.sum.insert(sum))
    }

    pub(crate) fn hash_afresh<V: Serialize>(
        mut values: impl Iterator<Item = (ObjectId, V)>,
    ) -> Result<u64, StateError> {
        values.try_fold(0_u64, |sum, (object, value)| {
            Ok(sum.wrapping_add(Digest::of(object.to_bits(), &value)?))
        })
    }

    pub(crate) fn checkpoint(&mut self, column: &mut Tracked<T>) {
        column.writes.keeps_formers = true;
        let (place, sum) = (self.log.end(), self.sum);
        *self.checkpoints.add() = ColumnThen { place, sum };
    }

    /// An object for each slot that has been written since the checkpoint that has so many newer ones. A slot may come twice.
    pub(crate) fn written_since(&self, newer: usize) -> impl Iterator<Item = ObjectId> {
        let then = self.checkpoints.before(newer);
        let place = then.map_or(u64::MAX, |then| then.place);
        self.log.since(place).map(|former| former.object)
    }

    pub(crate) fn roll_back_and_mark(
        &mut self,
        column: &mut Tracked<T>,
        newer: usize,
        objects: &mut Objects,
    ) {
        if self.marks.is_none()
            && let Some(mut whole) = objects.whole_marks()
        {
            let mut mark = whole.marker();
            return self.roll_back(
                column,
                newer,
                #[inline(always)]
                move |_, now, then| {
                    // A slot that has had two owners has been renewed, so either will do.
                    if let Some((object, _)) = now.or(then) {
                        mark(object);
                    }
                },
            );
        }
        self.roll_back(
            column,
            newer,
            #[inline(always)]
            |marks, now, then| match now.zip(then) {
                Some(((object, now), (other, then))) if object == other => {
                    let mask = marks.map_or(DirtyMask::ALL, |marks| mask_of(marks, now, then));
                    objects.mark(object, mask);
                }
                _ => (now.into_iter().chain(then))
                    .for_each(|(object, _)| objects.mark(object, DirtyMask::ALL)),
            },
        );
    }

    /// Shows `undone` each slot's value as it is and as it is about to be, for each pass that wrote it.
    #[inline(always)]
    pub(crate) fn roll_back(
        &mut self,
        column: &mut Tracked<T>,
        newer: usize,
        mut undone: impl FnMut(Option<MarksFn<T>>, Option<(ObjectId, &T)>, Option<(ObjectId, &T)>),
    ) {
        let Some(&mut ColumnThen { place, sum }) = self.checkpoints.back_to(newer) else {
            return;
        };
        self.sum = sum;
        let marks = self.marks;
        self.log.undo_from(
            place,
            #[inline(always)]
            |former, later| {
                if let Some(later) = later {
                    column.prefetch(later.object);
                }
                let object = former.object;
                if let Some(ColumnSlot::Full(held)) = column.slots.get_mut(object.index())
                    && held.is_of(object)
                    && let Some(value) = former.value.take()
                {
                    let replaced = mem::replace(&mut held.value, value);
                    undone(
                        marks,
                        Some((object, &replaced)),
                        Some((object, &held.value)),
                    );
                    return drop_copy(replaced);
                }
                std::hint::cold_path();
                let then = former.value.take().map(|value| (object, value));
                undone(
                    marks,
                    column.at(object.index()),
                    then.as_ref().map(|(object, value)| (*object, value)),
                );
                drop_copy(column.set_unnoted(object.index(), then));
            },
        );
    }

    pub(crate) fn keep_newest(&mut self, checkpoints: usize) {
        let oldest = self.checkpoints.keep_newest(checkpoints);
        (self.log).forget_before(oldest.map_or(u64::MAX, |then| then.place));
    }

    pub(crate) fn forget(&mut self) {
        self.keep_newest(0);
        self.log = UndoLog::default();
        self.sum = None;
    }

    pub(crate) fn bytes(&self) -> usize {
        self.log.bytes()
    }
}

fn mask_of<T>(marks: MarksFn<T>, before: &T, now: &T) -> DirtyMask {
    match marks(now, before) {
        DirtyMask(0) => DirtyMask::OTHER,
        mask => mask,
    }
}

/// What a write adds to the sum of the digests.
#[inline(always)]
fn change_of_value<T: Serialize>(object: ObjectId, before: &T, now: &T) -> postcard::Result<u64> {
    let owner = Digest::new(object.to_bits());
    Ok(owner.with(now)?.wrapping_sub(owner.with(before)?))
}

/// The same for a slot that has got or lost its owner.
#[cold]
fn change_of_slot<T: Serialize>(
    former: &FormerValue<T>,
    column: &Tracked<T>,
) -> postcard::Result<u64> {
    let now = column.at(former.object.index());
    let digest = |held: Option<(ObjectId, &T)>| {
        held.map_or(Ok(0), |(object, value)| Digest::of(object.to_bits(), value))
    };
    let before = former.value.as_ref().map(|value| (former.object, value));
    Ok(digest(now)?.wrapping_sub(digest(before)?))
}

#[cfg(test)]
mod tests {
    use std::num::NonZeroU32;

    use super::*;
    use crate::base::rng::Rng;
    use crate::tick::objects::{Change, UndoneLives};

    /// The changes of each step of a game with births, deaths, writes, marks by hand and rollbacks.
    fn changes_with(marks: Option<MarksFn<u32>>, seed: u64) -> Vec<Vec<Change>> {
        let (mut objects, mut history) = (Objects::new(4096, 0), ColumnHistory::new(marks));
        let mut handles = Vec::from_iter((0..600).map(|_| objects.create().unwrap()));
        let mut column = Tracked::from_iter(handles.iter().map(|&object| (object, 0)));
        history.follow(&mut column, 1, &objects);
        let (mut rng, mut steps) = (Rng::new(seed), Vec::new());
        for _ in 0..100 {
            objects.checkpoint();
            history.checkpoint(&mut column);
            for _ in 0..rng.below(3) {
                let newer = rng.below(history.checkpoints.len().min(4) as u32) as usize;
                if rng.chance(0.1) {
                    objects.mark(handles[rng.below(600) as usize], DirtyMask(2));
                }
                objects.roll_back(newer, &mut UndoneLives::default());
                history.roll_back_and_mark(&mut column, newer, &mut objects);
            }
            let (mut destroyed, kinds) = (Vec::new(), [1, 20, 21, 23][rng.below(4) as usize]);
            for _ in 0..[1, 30, 400][rng.below(3) as usize] {
                let object = handles[rng.below(handles.len() as u32) as usize];
                match rng.below(kinds) {
                    0..19 => column.get_mut(object).into_iter().for_each(|it| *it += 1),
                    19 => objects.mark(object, DirtyMask(1)),
                    20 | 21 => {
                        let born = objects.create().unwrap();
                        column.insert(born, 0);
                        handles.push(born);
                    }
                    _ => {
                        column.hide(object);
                        destroyed.extend(objects.destroy(object).then_some(object));
                    }
                }
            }
            ColumnHistory::drop_the_dead(&mut column, &destroyed, &objects);
            history.mark_and_end_pass(&mut column, &destroyed, &mut objects);
            objects.collapse();
            steps.push(objects.changes().to_vec());
        }
        steps
    }

    #[test]
    fn a_rollbacks_whole_marks_have_the_outcome_of_a_mark_for_each() {
        for seed in 0..8 {
            let one_by_one = changes_with(Some(|_, _| DirtyMask::ALL), seed);
            assert!(one_by_one.iter().any(|changes| changes.len() > 400));
            assert!(changes_with(None, seed) == one_by_one, "seed {seed}");
        }
    }

    #[test]
    fn a_write_is_noted_when_the_count_of_passes_wraps_to_that_of_the_last_one() {
        let (mut objects, mut history) = (Objects::new(1, 0), ColumnHistory::new(None));
        let object = objects.create().unwrap();
        let mut column = Tracked::from_iter([(object, 0)]);
        history.follow(&mut column, 1, &objects);
        column[object] += 1;
        column.writes.pass = NonZeroU32::MAX;
        history.end_pass(&mut column);
        column[object] += 1;
        assert_eq!(column.writes.objects, [object]);
    }
}
