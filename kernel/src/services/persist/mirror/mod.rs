//! A copy of the large parts of the state, from which another thread hashes and stores them.
//!
//! The large parts are the timers, the objects and the sections that are kept by object. The tick copies what has changed in
//! them into [`Changes`], and whoever has the [`Mirror`] applies those in order. A part that does not know what has changed,
//! as at first or after a load, copies all of itself.
//!
//! A journal's writer has a mirror, and so has a replay, to compute the same hashes.

mod columns;
mod sketch;

pub(crate) use columns::{ChangedSlots, ColumnChanges, ValuesPatch};
pub(crate) use sketch::StoredSketch;

use super::{KernelState, name};
use crate::base::codec::Values;
use crate::base::codec::bytes::StateError;
use crate::base::error::Error;
use crate::base::name_key::name_key;
use crate::base::object_id::ObjectId;
use crate::tick::objects::{ObjectChanges, ObjectMirror};
use crate::tick::timers::{TimerChanges, TimerMirror};
use columns::{ColumnMirror, Tallies};
use sketch::Sketch;

/// Why changes are taken.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Occasion {
    /// A step has ended, or the whole state is about to be recorded.
    #[default]
    Settled,
    /// The host may have written values that a journal has yet to hold.
    BetweenSteps,
    /// For a mirror that is only stored once, and so hashes nothing.
    Once,
}

/// Applying them leaves their buffers, to be filled again.
#[derive(Default)]
pub(crate) struct Changes {
    occasion: Occasion,
    timers: TimerChanges,
    objects: ObjectChanges,
    /// By the places of the sections that are kept by object, each with whether it is hashed.
    columns: Vec<(Option<Box<dyn ColumnChanges>>, bool)>,
}

impl Changes {
    /// A value's encoded size stands for the memory that it owns.
    pub(crate) fn bytes(&self) -> usize {
        let columns = self.columns.iter().flat_map(|(changes, _)| changes);
        columns.map(|it| it.bytes()).sum::<usize>() + self.timers.bytes() + self.objects.bytes()
    }
}

#[derive(Default)]
pub(crate) struct Mirror {
    pub(super) timers: TimerMirror,
    pub(super) objects: ObjectMirror,
    columns: Vec<(Box<dyn ColumnMirror>, bool)>,
    /// Of what has changed since it was last taken.
    sketch: Sketch,
}

impl Mirror {
    /// After an error it is of no more use.
    pub(crate) fn apply(&mut self, changes: &mut Changes) -> Result<(), StateError> {
        let (sketch, is_hashing) = (&mut self.sketch, changes.occasion != Occasion::Once);
        self.timers.apply(&mut changes.timers);
        (self.objects).apply(&mut changes.objects, |index, before, after| {
            sketch.add(index, before, after)
        });
        for (place, (column, is_hashed)) in changes.columns.iter_mut().enumerate() {
            let column = column.as_deref_mut().ok_or("a section was not copied")?;
            if place == self.columns.len() {
                self.columns.push((column.new_mirror(), *is_hashed));
            }
            self.columns[place].1 = *is_hashed;
            let mirror = &mut self.columns[place].0;
            let tallies = Tallies {
                sketch: (is_hashing && *is_hashed).then_some(&mut *sketch),
                is_for_a_patch: changes.occasion == Occasion::BetweenSteps,
            };
            StateError::catch(|| mirror.apply(column, tallies))
                .map_err(|error| error.of("section", mirror.name()))?;
        }
        Ok(())
    }

    /// Shows `visit` the name and the digest of each part that is hashed.
    pub(crate) fn each_digest(
        &mut self,
        mut visit: impl FnMut(&str, u64),
    ) -> Result<(), StateError> {
        visit(name::TIMERS, self.timers.digest()?);
        visit(name::OBJECTS, self.objects.digest());
        (self.hashed_columns()).for_each(|column| visit(column.name(), column.digest()));
        Ok(())
    }

    fn hashed_columns(&self) -> impl Iterator<Item = &dyn ColumnMirror> {
        (self.columns.iter()).filter_map(|(column, is_hashed)| is_hashed.then_some(&**column))
    }

    pub(crate) fn take_sketch(&mut self) -> StoredSketch {
        let keys = self.hashed_columns().map(|column| name_key(column.name()));
        let sections_key = keys.fold(0, u64::wrapping_add);
        self.sketch.take(sections_key)
    }

    /// Some of the objects that have changed otherwise in the one sketch than in the other, in the order of their slots.
    pub(crate) fn objects_that_differ(
        &self,
        one: &StoredSketch,
        other: &StoredSketch,
    ) -> Vec<ObjectId> {
        let slots = one.slots_that_differ(other).into_iter();
        Vec::from_iter(slots.filter_map(|index| self.objects.latest_in(index)))
    }

    /// The values that the host has written between two steps.
    pub(crate) fn take_patches(&mut self) -> Result<Vec<ValuesPatch>, StateError> {
        (self.columns.iter_mut())
            .filter_map(|(column, _)| {
                StateError::catch(|| column.take_patch())
                    .map_err(|error| error.of("section", column.name()))
                    .transpose()
            })
            .collect()
    }

    pub(super) fn encode_column(
        &self,
        place: usize,
        values: &mut Values,
        bytes: &mut Vec<u8>,
    ) -> Result<(), StateError> {
        self.columns[place].0.encode(values, bytes)
    }
}

impl<W: 'static> KernelState<'_, W> {
    /// Fills `changes`, which are new or have been applied. From here on the large parts note theirs.
    pub(crate) fn take_changes(
        &mut self,
        world: &W,
        occasion: Occasion,
        changes: &mut Changes,
    ) -> Result<(), Error> {
        self.end_pass_of_timers();
        let core = self.core.unwatched();
        let (timers, objects) = (core.timers.unwatched(), core.objects.unwatched());
        if !self.history.is_logging() {
            timers.keep_newest(0);
        }
        changes.occasion = occasion;
        (timers.take_changes(&|scope| core.scopes.path_of(scope), &mut changes.timers))
            .map_err(Error::cannot_store)?;
        objects.take_changes(&mut changes.objects);

        let sections = &mut core.services.object_sections;
        match sections.has_records {
            // What other threads mark during a step is left for its collapse.
            true if core.is_stepping => objects.check_marks(),
            true => objects.gather_marks(),
            false => {}
        }
        (changes.columns).resize_with(sections.len(), Default::default);
        for section in self.schema.sections.iter() {
            if let Some(place) = section.by_object {
                let (column, is_hashed) = &mut changes.columns[place];
                *is_hashed = section.is_hashed;
                (sections.take_changes(place, world, objects, column))
                    .map_err(|error| Error::cannot_store(error.of("section", &section.name)))?;
            }
        }
        Ok(())
    }

    /// The next changes that are taken will be all of the large parts. Until then steps pay nothing for a mirror.
    pub(crate) fn stop_mirroring(&mut self) {
        crate::base::undo::drop_copy(self.history.mirror_of_replay.take());
        let core = self.core.unwatched();
        core.objects.unwatched().stop_mirroring();
        core.services.object_sections.stop_mirroring();
        core.timers.unwatched().stop_mirroring();
        if !self.history.is_logging() {
            core.timers.unwatched().forget_history();
        }
    }
}
