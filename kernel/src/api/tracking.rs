//! State that costs what has changed: tracked columns, checkpoints and the running hash.

use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::base::codec::Coder;
use crate::base::error::Error;
use crate::base::object_id::ObjectId;
use crate::base::time::Tick;
use crate::kernel::Kernel;
use crate::services::persist::former_lists::{FormerList, column_of};
use crate::services::persist::history::{
    Checkpoint, ColumnPlace, ObjectSection, RecordAccess, RecordSection, RecordsField, Rollback,
    RunningHash, TrackedField, TrackedSection, cause,
};
use crate::services::persist::moving::ObjectValues;
use crate::services::persist::sections::{FieldOf, SectionField};
use crate::services::threads::views::MissingSlot;
use crate::tick::tracked::{Marks, MarksFn, Tracked};

/// The name of a [`Tracked`] column's section, and how it is marked; see [`Kernel::add_tracked`]. A plain `&str` converts
/// to one.
#[must_use]
pub struct TrackedConfig<T> {
    name: String,
    pub(crate) marks: Option<MarksFn<T>>,
    pub(crate) is_optional: bool,
}

impl<T> TrackedConfig<T> {
    /// A write marks its object with every bit, and a save that lacks the section is refused.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            marks: None,
            is_optional: false,
        }
    }

    /// A write marks its object with what [`Marks`] gives. For that, a step's first write to a value clones it.
    pub fn with_marks(mut self) -> Self
    where
        T: Marks,
    {
        self.marks = Some(T::marks_since);
        self
    }

    /// Loading a save that lacks the section leaves the column empty.
    pub fn optional(mut self) -> Self {
        self.is_optional = true;
        self
    }
}

impl<T> From<&str> for TrackedConfig<T> {
    fn from(name: &str) -> Self {
        Self::new(name)
    }
}

impl<T> std::fmt::Debug for TrackedConfig<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("TrackedConfig")
            .field("name", &self.name)
            .finish_non_exhaustive()
    }
}

impl<T: Clone> Tracked<T> {
    /// Brings the copy in a [view](Kernel::add_views) up to date with the world's column. For a view of several columns,
    /// give each a clone of the [`Missing`](crate::Missing).
    ///
    /// ```
    /// # use tickwright::{Kernel, Tracked};
    /// let mut kernel = Kernel::<Tracked<u32>>::builder().build()?;
    /// kernel.add_tracked("health", |health| health, |health| health)?;
    /// let views = kernel.add_views(1, |health, view: &mut Tracked<u32>, missing| view.catch_up(health, missing))?;
    ///
    /// let orc = kernel.create_object()?;
    /// kernel.step(&mut Tracked::from_iter([(orc, 100)]), kernel.period());
    /// assert_eq!(views.reader()?.read(|view, _tick| view[orc]), Some(100));
    /// # Ok::<(), tickwright::Error>(())
    /// ```
    ///
    /// # Panics
    /// If `original` is no section, since its writes would then never reach the view.
    pub fn catch_up(&mut self, original: &Self, missing: impl IntoIterator<Item = MissingSlot>) {
        assert!(
            original.is_followed(),
            "the column is no section, so its writes go unseen: call `add_sections` or `add_tracked`"
        );
        (missing.into_iter())
            .for_each(|slot| self.copy_to_slot(slot.index, original.at(slot.index)));
    }
}

impl<W: 'static> Kernel<W> {
    /// Makes a [`Tracked`] column a section, and follows its writes. [`add_sections`](Self::add_sections) does this for each
    /// field of that type.
    ///
    /// The first columns also count as [record arrays](Self::add_record_array), as far as there is room.
    ///
    /// # Errors
    /// As for [`add_section`](Self::add_section).
    pub fn add_tracked<T: Clone + Serialize + DeserializeOwned + Send + 'static>(
        &mut self,
        config: impl Into<TrackedConfig<T>>,
        get: fn(&W) -> &Tracked<T>,
        get_mut: fn(&mut W) -> &mut Tracked<T>,
    ) -> Result<(), Error> {
        let config = config.into();
        let field = FieldOf {
            get: Box::new(get),
            get_mut: Arc::new(get_mut),
            default: config.is_optional.then_some(Tracked::new),
            coder: Coder::new("section", &config.name),
            copier: None,
        };
        let place = ColumnPlace { get, get_mut };
        let section = TrackedSection::new(place, config.marks, field.coder.clone());
        let access = Arc::new(RecordAccess {
            read: Box::new(move |world, object| get(world).get(object).cloned()),
            // A destroyed object's value goes by itself.
            write: Box::new(move |world, object, value| {
                _ = value.map(|value| get_mut(world).insert(object, value))
            }),
        });
        let coder = field.coder.clone();
        self.add_by_object(
            &config.name,
            ObjectValues { access, coder },
            Box::new(TrackedField(field)),
            Box::new(section),
        )
    }

    /// The [migration](Self::add_migration) for a column that earlier builds stored as a `Vec<Old>`, with an item for each slot.
    ///
    /// `from_item` gives an item's object and value, or `None` for one that stands for a free slot. `to_item` goes the other way, so
    /// that a [`Replay`](crate::Replay) can check the column against the hashes in those builds' journals. It must give each item
    /// exactly as it was, also a free one.
    ///
    /// ```
    /// # use tickwright::{Kernel, ObjectId, Tracked};
    /// let mut kernel = Kernel::<Tracked<u32>>::builder().build()?;
    /// kernel.add_tracked("health", |health| health, |health| health)?;
    /// // It was a `Vec<Option<(ObjectId, u32)>>`.
    /// kernel.add_list_migration("health", |item| item, |slot| slot.map(|(object, &health): (ObjectId, &u32)| (object, health)))?;
    /// # Ok::<(), tickwright::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for `add_migration`. A load is refused if an item's object has another slot.
    pub fn add_list_migration<Old, T>(
        &mut self,
        name: &str,
        from_item: fn(Old) -> Option<(ObjectId, T)>,
        to_item: fn(Option<(ObjectId, &T)>) -> Old,
    ) -> Result<(), Error>
    where
        Old: Serialize + DeserializeOwned + 'static,
        T: Clone + Serialize + DeserializeOwned + 'static,
    {
        self.add_migration(name, move |list| column_of(list, from_item))?;
        (self.schema.former_lists).push(FormerList::new(name, to_item));
        Ok(())
    }

    /// Makes a section of records that the host keeps in a layout of its own, such as an ECS. Checkpoints and the running
    /// hash then cost what is [marked](Self::mark_dirty), as for a [`Tracked`] column.
    ///
    /// `read` gives a living object's record, if it has one. `write` gives an object a record or takes it away, for a
    /// load or a rollback. The host marks each object whose record it changes, and clears the record of one that it destroys.
    ///
    /// While there are checkpoints or a running hash, the kernel keeps a copy of each record. A debug build then compares up
    /// to 4,096 in each step, and reports a [`Fault`](crate::Fault) that names an object which has changed with no mark.
    ///
    /// ```
    /// # use std::collections::BTreeMap;
    /// # use tickwright::{DirtyMask, Kernel, ObjectId};
    /// let mut kernel = Kernel::<BTreeMap<ObjectId, u32>>::builder().build()?;
    /// kernel.add_records(
    ///     "health",
    ///     |health, object| health.get(&object).copied(),
    ///     |health, object, record| match record {
    ///         Some(record) => drop(health.insert(object, record)),
    ///         None => drop(health.remove(&object)),
    ///     },
    /// )?;
    /// let orc = kernel.create_object()?;
    /// let mut health = BTreeMap::from([(orc, 100)]);
    /// let then = kernel.checkpoint(&mut health)?;
    ///
    /// health.insert(orc, 70);
    /// kernel.mark_dirty(orc, DirtyMask::ALL);
    /// kernel.roll_back(&mut health, then)?;
    /// assert_eq!(health[&orc], 100);
    /// # Ok::<(), tickwright::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`add_section`](Self::add_section).
    pub fn add_records<T: Clone + Serialize + DeserializeOwned + Send + 'static>(
        &mut self,
        name: &str,
        read: impl Fn(&W, ObjectId) -> Option<T> + Send + Sync + 'static,
        write: impl Fn(&mut W, ObjectId, Option<T>) + Send + Sync + 'static,
    ) -> Result<(), Error> {
        let access = Arc::new(RecordAccess {
            read: Box::new(read),
            write: Box::new(write),
        });
        let field = RecordsField {
            access: access.clone(),
            coder: Coder::new("section", name),
        };
        let section = RecordSection::new(access, field.coder.clone());
        let values = ObjectValues {
            access: field.access.clone(),
            coder: field.coder.clone(),
        };
        self.add_by_object(name, values, Box::new(field), Box::new(section))?;
        self.core.services.object_sections.has_records = true;
        Ok(())
    }

    fn add_by_object<T: Clone + 'static>(
        &mut self,
        name: &str,
        values: ObjectValues<W, T>,
        field: Box<dyn SectionField<W>>,
        section: Box<dyn ObjectSection<W>>,
    ) -> Result<(), Error> {
        self.insert_section(name, field, Some(self.core.services.object_sections.len()))?;
        self.core.add_object_section(name, section);
        self.core.services.moving.sections.push(Box::new(values));
        Ok(())
    }

    /// Notes this moment, to [roll back](Self::roll_back) to. It holds all that a [snapshot](Self::snapshot) does.
    ///
    /// It copies the plain sections, but not the [`Tracked`] ones, the objects or the timers. From here on those log what they
    /// were before each change. The oldest checkpoints go when they pass [`max_history_steps`](crate::KernelBuilder::max_history_steps)
    /// or [`max_history_bytes`](crate::KernelBuilder::max_history_bytes), and all go with a load, a restore or a reset.
    ///
    /// **Blocks** until the lockstep jobs in flight are done.
    ///
    /// ```
    /// # use tickwright::{Kernel, Tracked};
    /// let (mut kernel, mut health) = (Kernel::<Tracked<u32>>::builder().build()?, Tracked::new());
    /// kernel.add_tracked("health", |health| health, |health| health)?;
    /// let orc = kernel.create_object()?;
    /// health.insert(orc, 100);
    ///
    /// let then = kernel.checkpoint(&mut health)?;
    /// kernel.destroy_object(&health, orc);
    /// assert_eq!(kernel.roll_back(&mut health, then)?.made, [orc]);
    /// assert_eq!(health[orc], 100);
    /// # Ok::<(), tickwright::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`snapshot`](Self::snapshot); [`Error::CheckpointGone`] if it alone takes more than `max_history_bytes`.
    pub fn checkpoint(&mut self, world: &mut W) -> Result<Checkpoint, Error> {
        self.state().checkpoint(world)
    }

    /// The newest checkpoint that was taken at `tick`, if the kernel still has one.
    pub fn checkpoint_at(&self, tick: Tick) -> Option<Checkpoint> {
        self.history.newest_at(tick, self.core.brand)
    }

    /// Undoes all that has changed since a checkpoint. That stays, and the later ones go.
    ///
    /// The outcome is that of a [`restore`](Self::restore), with [`ScopeNeeded`](crate::events::ScopeNeeded) and
    /// [`Restored`](crate::events::Restored), except that only the objects which it changes are marked. It also removes the
    /// listeners that steps have added since, brings back those that they have removed, and runs the clean-ups that they have added to scopes.
    /// The steps up to the tick that it leaves are [repeats](Self::is_repeat).
    ///
    /// **Blocks** until the lockstep jobs in flight are done.
    ///
    /// # Errors
    /// [`Error::CheckpointGone`], with the cause; [`Error::Foreign`]; [`Error::ShutDown`]. Nothing has then changed.
    /// [`Error::CannotLoad`] as for `restore`.
    pub fn roll_back(
        &mut self,
        world: &mut W,
        checkpoint: Checkpoint,
    ) -> Result<Rollback<'_>, Error> {
        self.state().roll_back(world, checkpoint)?;
        Ok(self.history.last_rollback())
    }

    /// A hash of what a [`state_hash`](Self::state_hash) covers, which is cheap enough for every step. It is the same on
    /// every platform.
    ///
    /// The first call goes through all of the state. From then on the kernel follows each change to the [`Tracked`] sections,
    /// the objects and the timers, and a call goes through only the plain sections, the waiting events, the open requests, the
    /// handlers' states and the handles of parked timers. It leaves out the order in which free slots will be used, which shows once one is.
    ///
    /// A clone of a world with columns is hashed from nothing, and the checkpoints stay.
    ///
    /// # Errors
    /// As for `state_hash`.
    pub fn running_hash(&mut self, world: &mut W) -> Result<&RunningHash, Error> {
        self.state().update_running_hash(world)?;
        Ok(self.history.last_hash())
    }

    /// The [running hash](Self::running_hash), computed from nothing. The two differ only if a record has changed in a way that
    /// the kernel could not see.
    ///
    /// # Errors
    /// As there.
    pub fn running_hash_afresh(&mut self, world: &W) -> Result<RunningHash, Error> {
        self.state().running_hash_afresh(world)
    }

    /// Drops all checkpoints, and stops following changes for the running hash. Steps then pay nothing for either.
    pub fn forget_history(&mut self) {
        self.state().forget_history(cause::FORGOTTEN);
    }
}
