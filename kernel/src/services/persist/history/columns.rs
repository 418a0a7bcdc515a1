//! The sections that hold a value for each object, and so cost only what has changed.

use std::sync::Arc;

use serde::Serialize;

use crate::base::codec::bytes::StateError;
use crate::base::codec::{Coder, Layout, Values};
use crate::base::fault::{Culprit, contain};
use crate::base::object_id::ObjectId;
use crate::services::persist::mirror::{ChangedSlots, ColumnChanges, ValuesPatch};
use crate::services::persist::native::{NativeValue, clone_of};
use crate::services::persist::sections::{FieldOf, Install, SectionField};
use crate::tick::core::Core;
use crate::tick::objects::{DirtyMask, Objects, RecordArray};
use crate::tick::tracked::{ColumnHistory, MarksFn, Tracked};

/// Gives a world's column.
pub(crate) struct ColumnPlace<W, T> {
    pub(crate) get: fn(&W) -> &Tracked<T>,
    pub(crate) get_mut: fn(&mut W) -> &mut Tracked<T>,
}

/// Stores a column as it will be once the pass has ended.
pub(crate) struct TrackedField<W, T>(pub(crate) FieldOf<W, Tracked<T>>);

impl<W: 'static, T: Clone + Serialize + Send + 'static> SectionField<W> for TrackedField<W, T> {
    fn layout(&self) -> Option<&Layout> {
        self.0.layout()
    }

    fn encode(
        &self,
        world: &W,
        objects: &Objects,
        values: &mut Values,
        bytes: &mut Vec<u8>,
    ) -> Result<(), StateError> {
        values.be_the_whole_section();
        let column = (self.0.get)(world).settled(objects);
        self.0.coder.encode(&column, values, bytes)
    }

    fn decode(&self, bytes: Option<&[u8]>) -> Result<Install<W>, StateError> {
        self.0.decode(bytes)
    }

    fn native_copy(&self, world: &W, objects: &Objects) -> Option<Box<dyn NativeValue>> {
        Some(Box::new((self.0.get)(world).settled(objects).into_owned()))
    }

    fn read_native(&self, value: &dyn NativeValue) -> Option<Install<W>> {
        Some(self.0.install(clone_of(value)?))
    }
}

/// What the end of a pass has found.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum PassNews {
    /// At most the values of destroyed objects have gone.
    None,
    Written,
    /// A column is not the one that it was, so its past is unknown.
    Replaced,
}

/// The end of a pass, as a section sees it.
pub(crate) struct PassEnd<'a> {
    pub(super) objects: &'a mut Objects,
    pub(super) created: &'a [ObjectId],
    pub(super) destroyed: &'a [ObjectId],
    /// A section that follows a new column gives it the next.
    pub(super) last_badge: &'a mut u64,
    /// The addresses of the columns that have got one in this pass.
    new_columns: &'a mut Vec<usize>,
    /// The marks are about to be reported, or the history is about to be used.
    pub(super) is_final: bool,
    /// Records that have changed with no mark.
    pub(super) unmarked: &'a mut Vec<ObjectId>,
}

impl PassEnd<'_> {
    pub(super) fn new_badge(&mut self) -> u64 {
        *self.last_badge += 1;
        *self.last_badge
    }
}

/// The pass that has yet to end, as a section sees it.
pub(crate) struct OpenPass<'a> {
    pub(super) objects: &'a Objects,
    pub(super) created: &'a [ObjectId],
    pub(super) destroyed: &'a [ObjectId],
}

/// All its methods may run the host's code. Those from `hash` on are for when a pass has just ended.
pub(crate) trait ObjectSection<W>: Send {
    fn records(&self, _world: &W) -> Option<RecordArray> {
        None
    }

    /// Whether the object has marks that the kernel has yet to be told of.
    fn is_written(&self, _world: &W, _object: ObjectId) -> bool {
        false
    }

    /// Whether the end of this pass will have news.
    fn has_writes(&self, _world: &W) -> bool {
        false
    }

    /// Whether this world's column is not the one that it has followed.
    fn is_another(&self, _world: &W) -> bool {
        false
    }

    /// For an object that is being destroyed.
    fn hide(&self, _world: &W, _object: ObjectId) {}

    fn end_pass(&mut self, world: &mut W, end: &mut PassEnd<'_>) -> PassNews;

    /// Forgets all that it knows of the world.
    fn let_go(&mut self);

    /// Copies what has changed since the last call, or all. What the open pass has changed is copied again after its end.
    fn take_changes(
        &mut self,
        world: &W,
        pass: &OpenPass<'_>,
        changes: &mut Option<Box<dyn ColumnChanges>>,
    );

    /// The next changes that are taken will be all.
    fn stop_mirroring(&mut self);

    /// The host has changed the world, and has not said where.
    fn note_world_changed(&mut self) {}

    /// `values` are those of the patch, in this build's shape.
    fn put_values(
        &mut self,
        world: &mut W,
        objects: &mut Objects,
        patch: &ValuesPatch,
        values: &[u8],
    ) -> Result<(), StateError>;

    fn hash(&mut self, world: &mut W, objects: &Objects) -> Result<u64, StateError>;

    fn hash_afresh(&self, world: &W, objects: &Objects) -> Result<u64, StateError>;

    fn checkpoint(&mut self, world: &mut W, objects: &Objects);

    /// The objects are as they were then.
    fn roll_back(&mut self, world: &mut W, newer: usize, objects: &mut Objects);

    fn keep_newest(&mut self, checkpoints: usize);

    fn forget_history(&mut self);

    fn history_bytes(&self) -> usize;
}

pub(crate) struct TrackedSection<W, T> {
    place: ColumnPlace<W, T>,
    history: ColumnHistory<T>,
    unmirrored: ChangedSlots<T>,
    has_followed: bool,
}

impl<W, T: Clone + Serialize + Send + 'static> TrackedSection<W, T> {
    pub(crate) fn new(
        place: ColumnPlace<W, T>,
        marks: Option<MarksFn<T>>,
        coder: Coder<Tracked<T>>,
    ) -> Self {
        Self {
            place,
            history: ColumnHistory::new(marks),
            unmirrored: ChangedSlots::new(coder),
            has_followed: false,
        }
    }
}

impl<W, T: Clone + Serialize + Send + 'static> ObjectSection<W> for TrackedSection<W, T> {
    fn records(&self, world: &W) -> Option<RecordArray> {
        Some((self.place.get)(world).records())
    }

    fn is_written(&self, world: &W, object: ObjectId) -> bool {
        (self.place.get)(world).is_written(object)
    }

    fn has_writes(&self, world: &W) -> bool {
        let column = (self.place.get)(world);
        !self.history.follows(column) || ColumnHistory::has_writes(column)
    }

    fn is_another(&self, world: &W) -> bool {
        self.has_followed && !self.history.follows((self.place.get)(world))
    }

    fn hide(&self, world: &W, object: ObjectId) {
        (self.place.get)(world).hide(object);
    }

    fn end_pass(&mut self, world: &mut W, end: &mut PassEnd<'_>) -> PassNews {
        let shared = std::ptr::from_ref((self.place.get)(world));
        let column = (self.place.get_mut)(world);
        if !self.history.follows(column) {
            assert!(
                std::ptr::eq(shared, column),
                "its two functions give different columns"
            );
            assert!(
                !end.new_columns.contains(&shared.addr()),
                "its column is another section too"
            );
            end.new_columns.push(shared.addr());
            self.stop_mirroring();
            self.history.follow(column, end.new_badge(), end.objects);
            if std::mem::replace(&mut self.has_followed, true) {
                // Any object may have had a value in the old one.
                end.objects.mark_all();
                return PassNews::Replaced;
            }
            (column.iter()).for_each(|(object, _)| end.objects.mark(object, DirtyMask::ALL));
            return PassNews::Written;
        }
        let has_writes = ColumnHistory::has_writes(column);
        if has_writes || !end.destroyed.is_empty() {
            ColumnHistory::drop_the_dead(column, end.destroyed, end.objects);
            (self.unmirrored.indexes.iter_mut()).for_each(|indexes| column.list_written(indexes));
            self.history
                .mark_and_end_pass(column, end.destroyed, end.objects);
        }
        if has_writes {
            PassNews::Written
        } else {
            PassNews::None
        }
    }

    fn let_go(&mut self) {
        self.history.let_go();
    }

    fn take_changes(
        &mut self,
        world: &W,
        pass: &OpenPass<'_>,
        changes: &mut Option<Box<dyn ColumnChanges>>,
    ) {
        let column = (self.place.get)(world).settled(pass.objects);
        // A column that is not followed, or a copy of one, does not know what was written to it.
        let is_followed = self.history.follows(&column);
        match self.unmirrored.indexes.as_mut().filter(|_| is_followed) {
            Some(indexes) => column.list_written(indexes),
            None => self.stop_mirroring(),
        }
        self.unmirrored.add(pass.destroyed.iter().copied());
        let column: &Tracked<T> = &column;
        self.unmirrored.take(
            changes,
            column.used_slots(),
            |object| column.prefetch(object),
            |index| (column.at(index)).map(|(object, value)| (object, value.clone())),
        );
        if !is_followed {
            self.stop_mirroring();
        }
    }

    fn stop_mirroring(&mut self) {
        self.unmirrored.indexes = None;
    }

    fn put_values(
        &mut self,
        world: &mut W,
        _: &mut Objects,
        patch: &ValuesPatch,
        values: &[u8],
    ) -> Result<(), StateError> {
        let given = self.unmirrored.read_patch(patch, values)?;
        let column = (self.place.get_mut)(world);
        (patch.taken.iter()).for_each(|&object| drop(column.remove(object)));
        given.for_each(|(object, value)| drop(column.insert(object, value)));
        Ok(())
    }

    fn hash(&mut self, world: &mut W, _: &Objects) -> Result<u64, StateError> {
        self.history.hash((self.place.get_mut)(world))
    }

    fn hash_afresh(&self, world: &W, objects: &Objects) -> Result<u64, StateError> {
        let column = (self.place.get)(world).settled(objects);
        let values = column.iter();
        ColumnHistory::<T>::hash_afresh(values.filter(|&(object, _)| objects.is_alive(object)))
    }

    fn checkpoint(&mut self, world: &mut W, _: &Objects) {
        self.history.checkpoint((self.place.get_mut)(world));
    }

    fn roll_back(&mut self, world: &mut W, newer: usize, objects: &mut Objects) {
        self.unmirrored.add(self.history.written_since(newer));
        self.history
            .roll_back_and_mark((self.place.get_mut)(world), newer, objects);
    }

    fn keep_newest(&mut self, checkpoints: usize) {
        self.history.keep_newest(checkpoints);
    }

    fn forget_history(&mut self) {
        self.history.forget();
    }

    fn history_bytes(&self) -> usize {
        self.history.bytes()
    }
}

/// In the order in which they were added.
pub(crate) struct ObjectSections<W> {
    pub(super) all: Vec<(Arc<str>, Box<dyn ObjectSection<W>>)>,
    /// Some are in the host's own layout.
    pub(crate) has_records: bool,
    /// The host has written to a column between two steps, since a journal last asked.
    pub(crate) has_host_writes: bool,
    /// Since the last pass ended.
    created: Vec<ObjectId>,
    destroyed: Vec<ObjectId>,
    last_badge: u64,
}

impl<W> ObjectSections<W> {
    pub(crate) fn new() -> Self {
        Self {
            all: Vec::new(),
            has_records: false,
            has_host_writes: false,
            created: Vec::new(),
            destroyed: Vec::new(),
            last_badge: 0,
        }
    }

    #[inline(always)]
    pub(crate) fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub(crate) fn len(&self) -> usize {
        self.all.len()
    }

    /// A panic gives no array, and is no fault.
    pub(crate) fn records(&self, world: &W) -> impl Iterator<Item = RecordArray> {
        (self.all.iter()).filter_map(|(_, section)| contain(|| section.records(world)).ok()?)
    }

    /// For a caller that cannot end the pass. A panic counts as a write.
    pub(crate) fn have_writes(&self, world: &W) -> bool {
        (self.all.iter()).any(|(_, section)| contain(|| section.has_writes(world)).unwrap_or(true))
    }

    /// Whether the world may be a clone. A panic is left for the end of the pass to report.
    pub(super) fn are_of_another(&self, world: &W) -> bool {
        (self.all.iter()).any(|(_, section)| contain(|| section.is_another(world)).unwrap_or(false))
    }

    pub(crate) fn note_created(&mut self, object: ObjectId) {
        self.created.push(object);
    }

    pub(crate) fn take_changes(
        &mut self,
        place: usize,
        world: &W,
        objects: &Objects,
        changes: &mut Option<Box<dyn ColumnChanges>>,
    ) -> Result<(), StateError> {
        let pass = OpenPass {
            objects,
            created: &self.created,
            destroyed: &self.destroyed,
        };
        contain(|| self.all[place].1.take_changes(world, &pass, changes)).map_err(StateError)
    }

    pub(crate) fn stop_mirroring(&mut self) {
        (self.all.iter_mut()).for_each(|(_, section)| section.stop_mirroring());
    }

    pub(crate) fn note_world_changed(&mut self) {
        (self.all.iter_mut()).for_each(|(_, section)| section.note_world_changed());
    }

    pub(crate) fn put_values(
        &mut self,
        place: usize,
        world: &mut W,
        objects: &mut Objects,
        patch: &ValuesPatch,
        values: &[u8],
    ) -> Result<(), StateError> {
        self.all[place].1.put_values(world, objects, patch, values)
    }
}

impl<W> Core<W> {
    pub(crate) fn add_object_section(&mut self, name: &str, section: Box<dyn ObjectSection<W>>) {
        let sections = &mut self.services.object_sections;
        // No other kernel's columns have these badges.
        sections.last_badge |= u64::from(self.brand.bits()) << u32::BITS;
        sections.all.push((name.into(), section));
    }

    /// Shows the tap an object that is about to be destroyed, and then takes its values away.
    #[inline(never)]
    pub(crate) fn see_off_with_values(&mut self, world: &W, object: ObjectId) {
        if !self.objects.is_alive(object) {
            return;
        }
        if self.services.tapping.is_open() {
            let mut sections = self.services.object_sections.all.iter();
            if sections.any(|(_, section)| section.is_written(world, object)) {
                self.objects.unwatched().mark(object, DirtyMask::ALL);
            }
            self.see_off(world, object);
        }
        let sections = &mut self.services.object_sections;
        (sections.all.iter()).for_each(|(_, section)| section.hide(world, object));
        sections.destroyed.push(object);
    }

    /// Turns what has been written into marks, and into history if there is any.
    pub(super) fn end_pass(&mut self, world: &mut W, is_final: bool) -> PassNews {
        if is_final {
            // Once for all sections and the collapse. A mark that came in between would be reported with no record copied.
            self.objects.unwatched().gather_marks();
        }
        let (mut news, mut unmarked, mut new_columns) = (PassNews::None, Vec::new(), Vec::new());
        for index in 0..self.services.object_sections.len() {
            let sections = &mut self.services.object_sections;
            let (name, section) = &mut sections.all[index];
            let end = &mut PassEnd {
                objects: self.objects.unwatched(),
                created: &sections.created,
                destroyed: &sections.destroyed,
                last_badge: &mut sections.last_badge,
                new_columns: &mut new_columns,
                is_final,
                unmarked: &mut unmarked,
            };
            match contain(|| section.end_pass(world, end)) {
                Ok(found) if unmarked.is_empty() => news = news.max(found),
                Ok(_) => {
                    let (name, others) = (name.clone(), unmarked.len() - 1);
                    let message = format!(
                        "the record of {:?} has changed with no mark, as have {others} more",
                        unmarked[0]
                    );
                    self.report(Culprit::Section { name }, message);
                    unmarked.clear();
                }
                Err(message) => {
                    self.fail_object_section(index, message);
                    news = PassNews::Replaced;
                }
            }
        }
        self.services.object_sections.created.clear();
        self.services.object_sections.destroyed.clear();
        news
    }

    /// The host's code has panicked in it.
    pub(super) fn fail_object_section(&mut self, index: usize, message: String) {
        let (name, section) = &mut self.services.object_sections.all[index];
        section.let_go();
        let name = name.clone();
        self.fault(Culprit::Section { name }, message);
    }
}
