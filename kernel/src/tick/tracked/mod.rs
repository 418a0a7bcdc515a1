//! A column of values by object, which notes what is written to it.
//!
//! A column lies in the host's world, and cannot reach the kernel. So it lists the objects that are written in a *pass*,
//! each once, and the kernel ends the pass when it has the world: see [`history`].

mod history;
mod mirroring;
mod parts;
mod stored;

use std::borrow::Cow;
use std::num::NonZeroU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicUsize};
use std::{fmt, mem, ops};

pub(crate) use history::{ColumnHistory, MarksFn};
pub use parts::TrackedMut;

use crate::base::object_id::ObjectId;
use crate::base::platform::prefetch_both_ends;
use crate::tick::objects::{DirtyMask, Objects, RecordArray};

/// The pass of a column that no kernel follows, and of a value that the present pass has not written.
const NO_PASS: NonZeroU32 = NonZeroU32::MIN;

/// A value for each of some objects, by which the kernel knows what has changed.
///
/// Make it a field of a world that derives [`Sections`](crate::Sections), or give it to
/// [`Kernel::add_tracked`](crate::Kernel::add_tracked). Then:
///
/// - Writing a value marks its object, with the mask that [`Marks`] gives, or else with every bit.
/// - A value goes when its object is destroyed.
/// - A [checkpoint](crate::Kernel::checkpoint) and the [running hash](crate::Kernel::running_hash) cost what was written.
///
/// A change through a shared reference, as to a `Cell` or a `Mutex` in a value, is not seen. Replacing the whole column is
/// seen, and costs all of it: every object is marked, and the checkpoints are dropped.
///
/// ```
/// # use tickwright::{Kernel, Sections, Tracked};
/// #[derive(Sections, Default)]
/// struct World { health: Tracked<u32> }
///
/// let (mut kernel, mut world) = (Kernel::<World>::builder().build()?, World::default());
/// kernel.add_sections()?;
/// let orc = kernel.create_object()?;
/// world.health.insert(orc, 100);
/// kernel.step(&mut world, kernel.period());
///
/// world.health[orc] -= 30;
/// kernel.step(&mut world, kernel.period());
/// assert_eq!(kernel.changes()[0].object, orc);
///
/// kernel.destroy_object(&world, orc);
/// assert_eq!(world.health.get(orc), None);
/// # Ok::<(), tickwright::Error>(())
/// ```
pub struct Tracked<T> {
    slots: Vec<ColumnSlot<T>>,
    /// Atomic like a value's generation, and for the same reason.
    len: AtomicUsize,
    writes: Writes<T>,
    /// The objects that have been given a value in this pass. Only the kernel can tell whether they live.
    inserted: Vec<ObjectId>,
    /// Values that wait for the kernel to say whose their slot is.
    displaced: Vec<(ObjectId, T)>,
    /// No object has a slot from here on.
    slot_limit: usize,
    /// By which its kernel knows it again. Zero while none follows it.
    badge: u64,
}

/// Says which parts of a [`Tracked`] value a write has changed. `#[derive(Ghost)]` implements it.
///
/// ```
/// # use tickwright::{DirtyMask, Marks};
/// struct Body { at: [f32; 2], health: u32 }
///
/// impl Marks for Body {
///     fn marks_since(&self, before: &Self) -> DirtyMask {
///         DirtyMask(u32::from(self.at != before.at) | u32::from(self.health != before.health) << 1)
///     }
/// }
/// ```
pub trait Marks {
    /// If it is empty, the object is marked with [`DirtyMask::OTHER`].
    fn marks_since(&self, before: &Self) -> DirtyMask;
}

/// Either has the last pass that wrote it. The tag takes no room, since no pass is zero.
enum ColumnSlot<T> {
    Empty(u32),
    Full(HeldValue<T>),
}

struct HeldValue<T> {
    /// Its object's, less one once that is destroyed. `destroy_object` has only a shared reference to the world, hence
    /// the atomic. It orders nothing.
    generation: AtomicU32,
    pass: NonZeroU32,
    value: T,
}

impl<T> HeldValue<T> {
    #[inline(always)]
    fn is_of(&self, object: ObjectId) -> bool {
        self.generation.load(Relaxed) == object.generation() && object.is_real()
    }

    /// Whether or not that has been destroyed.
    #[inline(always)]
    fn owner(&self, index: usize) -> ObjectId {
        ObjectId::new(index as u32, self.generation.load(Relaxed) | 1)
    }

    #[inline(always)]
    fn living_owner(&self, index: usize) -> Option<ObjectId> {
        Some(ObjectId::new(index as u32, self.generation.load(Relaxed))).filter(|it| it.is_real())
    }
}

impl<T> ColumnSlot<T> {
    #[inline(always)]
    fn full(object: ObjectId, pass: NonZeroU32, value: T) -> Self {
        let generation = AtomicU32::new(object.generation());
        Self::Full(HeldValue {
            generation,
            pass,
            value,
        })
    }

    #[inline(always)]
    fn living(&self, index: usize) -> Option<(ObjectId, &T)> {
        match self {
            Self::Full(held) => Some((held.living_owner(index)?, &held.value)),
            Self::Empty(_) => None,
        }
    }

    fn pass(&self) -> u32 {
        match self {
            Self::Empty(pass) => *pass,
            Self::Full(held) => held.pass.get(),
        }
    }
}

/// What a slot held before a pass first wrote it.
struct FormerValue<T> {
    /// The value's owner. Without a value, only its index counts.
    object: ObjectId,
    value: Option<T>,
}

/// The slots that a pass has written, each once.
struct Writes<T> {
    pass: NonZeroU32,
    /// Which of the two lists is in use.
    keeps_formers: bool,
    objects: Vec<ObjectId>,
    formers: Vec<FormerValue<T>>,
}

impl<T> Writes<T> {
    const fn new() -> Self {
        Self {
            pass: NO_PASS,
            keeps_formers: false,
            objects: Vec::new(),
            formers: Vec::new(),
        }
    }

    #[inline(always)]
    fn note(&mut self, object: ObjectId, former: impl FnOnce() -> Option<T>) {
        match self.keeps_formers {
            // Unlike `push`, this makes room first, so that the value is copied only once.
            true => self.formers.extend(std::iter::once_with(|| FormerValue {
                object,
                value: former(),
            })),
            false => self.objects.push(object),
        }
    }

    #[inline(always)]
    fn lend<'a>(&mut self, object: ObjectId, held: &'a mut HeldValue<T>) -> &'a mut T
    where
        T: Clone,
    {
        if held.pass != self.pass {
            self.note(object, || Some(held.value.clone()));
            held.pass = self.pass;
        }
        &mut held.value
    }
}

impl<T> Tracked<T> {
    /// One with no values.
    pub const fn new() -> Self {
        Self {
            slots: Vec::new(),
            len: AtomicUsize::new(0),
            writes: Writes::new(),
            inserted: Vec::new(),
            displaced: Vec::new(),
            slot_limit: usize::MAX,
            badge: 0,
        }
    }

    /// How many objects have a value.
    pub fn len(&self) -> usize {
        self.len.load(Relaxed)
    }

    /// Whether no object has one.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether the object has a value.
    #[inline]
    pub fn contains(&self, object: ObjectId) -> bool {
        self.held(object).is_some()
    }

    /// The object's value, if it has one.
    #[inline(always)]
    pub fn get(&self, object: ObjectId) -> Option<&T> {
        self.held(object).map(|held| &held.value)
    }

    /// Starts to load the object's value, for code that knows what it will need some turns ahead. Any handle will do.
    #[inline(always)]
    pub fn prefetch(&self, object: ObjectId) {
        prefetch_both_ends(self.slots.as_ptr().wrapping_add(object.index()));
    }

    /// The objects and their values, in the order of their slots.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (ObjectId, &T)> + Clone {
        (self.slots.iter().enumerate()).filter_map(|(index, slot)| slot.living(index))
    }

    /// The same objects with other values, as a [migration](crate::Kernel::add_migration) needs.
    pub fn map<U>(self, mut convert: impl FnMut(T) -> U) -> Tracked<U> {
        let mut converted = Tracked::new();
        for (object, value) in self.into_values() {
            converted.set_unnoted(object.index(), Some((object, convert(value))));
        }
        converted
    }

    pub(crate) fn into_values(self) -> impl Iterator<Item = (ObjectId, T)> {
        (self.slots.into_iter().enumerate()).filter_map(|(index, slot)| match slot {
            ColumnSlot::Full(held) => Some((held.living_owner(index)?, held.value)),
            ColumnSlot::Empty(_) => None,
        })
    }

    #[inline(always)]
    fn held(&self, object: ObjectId) -> Option<&HeldValue<T>> {
        match self.slots.get(object.index()) {
            Some(ColumnSlot::Full(held)) if held.is_of(object) => Some(held),
            _ => None,
        }
    }

    #[inline(always)]
    pub(crate) fn at(&self, index: usize) -> Option<(ObjectId, &T)> {
        self.slots.get(index)?.living(index)
    }

    pub(crate) fn records(&self) -> RecordArray {
        RecordArray::of(&self.slots)
    }

    /// Whether a kernel has seen it as a section.
    pub(crate) fn is_followed(&self) -> bool {
        self.badge != 0
    }

    /// Whether this pass has written the object's value.
    pub(crate) fn is_written(&self, object: ObjectId) -> bool {
        (self.held(object)).is_some_and(|held| held.pass == self.writes.pass)
    }

    /// For an object that has a value. The kernel has seen its owner alive, unless it was inserted in this pass.
    fn is_known_to_live(&self, object: ObjectId) -> bool {
        self.writes.pass != NO_PASS
            && !(self.is_written(object) && self.inserted.iter().rev().any(|&it| it == object))
    }

    /// For an object that is destroyed. Its value stays until the pass ends, since it may be borrowed.
    pub(crate) fn hide(&self, object: ObjectId) {
        if let Some(held) = self.held(object) {
            held.generation.store(object.generation() - 1, Relaxed);
            self.len.fetch_sub(1, Relaxed);
        }
    }

    /// Returns what the slot held, and keeps the count.
    #[inline(always)]
    fn replace_slot(&mut self, index: usize, slot: ColumnSlot<T>) -> ColumnSlot<T> {
        if index >= self.slots.len() {
            std::hint::cold_path();
            (self.slots).resize_with(index + 1, || ColumnSlot::Empty(NO_PASS.get()));
        }
        let len = self.len.get_mut();
        *len += usize::from(slot.living(index).is_some());
        let old = mem::replace(&mut self.slots[index], slot);
        *len -= usize::from(old.living(index).is_some());
        old
    }

    #[inline(always)]
    fn set_unnoted(&mut self, index: usize, value: Option<(ObjectId, T)>) -> ColumnSlot<T> {
        let slot = match value {
            Some((object, value)) => ColumnSlot::full(object, NO_PASS, value),
            None => ColumnSlot::Empty(NO_PASS.get()),
        };
        self.replace_slot(index, slot)
    }
}

impl<T: Clone> Tracked<T> {
    /// The object's value, if it has one. This counts as a write.
    #[inline(always)]
    pub fn get_mut(&mut self, object: ObjectId) -> Option<&mut T> {
        match self.slots.get_mut(object.index()) {
            Some(ColumnSlot::Full(held)) if held.is_of(object) => {
                Some(self.writes.lend(object, held))
            }
            _ => None,
        }
    }

    /// Like [`iter`](Self::iter). Each value that it gives counts as written.
    pub fn iter_mut(&mut self) -> impl Iterator<Item = (ObjectId, &mut T)> {
        let writes = &mut self.writes;
        (self.slots.iter_mut().enumerate()).filter_map(|(index, slot)| match slot {
            ColumnSlot::Full(held) => {
                let object = held.living_owner(index)?;
                Some((object, writes.lend(object, held)))
            }
            ColumnSlot::Empty(_) => None,
        })
    }

    /// Gives an object a value, and returns the one that it had.
    ///
    /// If the object is gone, the value is dropped by the end of the step, and no other object's is harmed.
    pub fn insert(&mut self, object: ObjectId, value: T) -> Option<T> {
        if let Some(old) = self.get_mut(object) {
            return Some(mem::replace(old, value));
        } else if !object.is_real() || object.index() >= self.slot_limit {
            return None;
        }
        let (index, is_followed) = (object.index(), self.writes.pass != NO_PASS);
        if let Some((rival, _)) = self.at(index) {
            // One of the two is gone.
            if rival.generation() > object.generation() || self.is_known_to_live(rival) {
                self.displaced
                    .extend(is_followed.then_some((object, value)));
                return None;
            }
            let rivals = self.remove(rival).filter(|_| is_followed);
            self.displaced.extend(rivals.map(|value| (rival, value)));
        }
        self.put(index, Some((object, value)));
        self.inserted.extend(is_followed.then_some(object));
        None
    }

    /// Takes an object's value away. The object lives on.
    pub fn remove(&mut self, object: ObjectId) -> Option<T> {
        self.get_mut(object)?;
        match self.replace_slot(object.index(), ColumnSlot::Empty(self.writes.pass.get())) {
            ColumnSlot::Full(held) => Some(held.value),
            ColumnSlot::Empty(_) => None,
        }
    }

    /// Takes all values away.
    pub fn clear(&mut self) {
        (0..self.slots.len()).for_each(|index| self.copy_to_slot(index, None));
    }

    /// What the end of this pass will leave. It is a copy only if a stale handle has been given a value.
    pub(crate) fn settled(&self, objects: &Objects) -> Cow<'_, Self> {
        let is_stale = |&object: &ObjectId| !objects.is_alive(object) && self.contains(object);
        if self.displaced.is_empty() && !self.inserted.iter().any(is_stale) {
            return Cow::Borrowed(self);
        }
        let displaced = self
            .displaced
            .iter()
            .map(|(object, value)| (*object, value));
        let living = (displaced.chain(self.iter())).filter(|&(object, _)| objects.is_alive(object));
        Cow::Owned(
            living
                .map(|(object, value)| (object, value.clone()))
                .collect(),
        )
    }

    /// Makes a slot hold a copy of this.
    #[inline]
    pub(crate) fn copy_to_slot(&mut self, index: usize, source: Option<(ObjectId, &T)>) {
        match (source, self.at(index).map(|(object, _)| object)) {
            (None, None) => {}
            (Some((object, value)), Some(owner)) if owner == object => {
                self[object].clone_from(value)
            }
            (source, _) => {
                self.put(index, source.map(|(object, value)| (object, value.clone())));
                let inserted = source.filter(|_| self.writes.pass != NO_PASS);
                self.inserted.extend(inserted.map(|(object, _)| object));
            }
        }
    }

    /// Replaces what a slot holds, and notes that.
    fn put(&mut self, index: usize, value: Option<(ObjectId, T)>) {
        let pass = self.writes.pass;
        let slot = match value {
            Some((object, value)) => ColumnSlot::full(object, pass, value),
            None => ColumnSlot::Empty(pass.get()),
        };
        match self.replace_slot(index, slot) {
            old if old.pass() == pass.get() => {}
            ColumnSlot::Full(held) => self.writes.note(held.owner(index), || Some(held.value)),
            ColumnSlot::Empty(_) => self.writes.note(ObjectId::new(index as u32, 0), || None),
        }
    }
}

#[cold]
#[track_caller]
fn no_value<T>(object: ObjectId) -> ! {
    panic!("{object:?} has no `{}`", std::any::type_name::<T>())
}

/// Panics if the object has no value.
impl<T> ops::Index<ObjectId> for Tracked<T> {
    type Output = T;

    #[inline(always)]
    #[track_caller]
    fn index(&self, object: ObjectId) -> &T {
        match self.get(object) {
            Some(value) => value,
            None => no_value::<T>(object),
        }
    }
}

/// Panics if the object has no value.
impl<T: Clone> ops::IndexMut<ObjectId> for Tracked<T> {
    #[inline(always)]
    #[track_caller]
    fn index_mut(&mut self, object: ObjectId) -> &mut T {
        match self.get_mut(object) {
            Some(value) => value,
            None => no_value::<T>(object),
        }
    }
}

impl<T> Default for Tracked<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: Clone> Clone for Tracked<T> {
    fn clone(&self) -> Self {
        Self::from_iter(self.iter().map(|(object, value)| (object, value.clone())))
    }
}

impl<T: Clone> FromIterator<(ObjectId, T)> for Tracked<T> {
    fn from_iter<I: IntoIterator<Item = (ObjectId, T)>>(values: I) -> Self {
        let mut column = Self::new();
        (values.into_iter()).for_each(|(object, value)| _ = column.insert(object, value));
        column
    }
}

impl<T: PartialEq> PartialEq for Tracked<T> {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

impl<T: Eq> Eq for Tracked<T> {}

impl<T: fmt::Debug> fmt::Debug for Tracked<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}

const _: () = assert!(size_of::<ColumnSlot<u64>>() == 16);
