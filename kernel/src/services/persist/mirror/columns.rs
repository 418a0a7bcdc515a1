//! A section that is kept by object: its changes on the tick's side, and its copy in a mirror.

use std::any::Any;
use std::mem;
use std::num::NonZeroU32;

use serde::{Deserialize, Serialize};

use super::sketch::Sketch;
use crate::base::codec::bytes::{Blob, StateError, size_within};
use crate::base::codec::purpose::Purpose;
use crate::base::codec::{Coder, Digest, Values};
use crate::base::headroom::keep_headroom;
use crate::base::name_key::name_key;
use crate::base::object_id::ObjectId;
use crate::base::undo::drop_copy;
use crate::services::persist::Section;
use crate::tick::tracked::Tracked;

/// How many slots before its turn one is fetched.
const FETCHED_AHEAD: usize = 32;

/// What the host has written to one section between two steps.
#[derive(Serialize, Deserialize)]
pub(crate) struct ValuesPatch {
    /// The objects that have lost their values.
    pub(crate) taken: Vec<ObjectId>,
    pub(crate) given: Vec<ObjectId>,
    /// A column whose first slots have the values of `given`. So it has the section's shape, and takes its migrations.
    pub(crate) values: Section,
}

/// What a slot holds now. It is no larger than the slot.
enum SlotCopy<T> {
    Empty { index: u32 },
    Full(u32, NonZeroU32, T),
}

impl<T> SlotCopy<T> {
    #[inline(always)]
    fn new(index: u32, held: Option<(ObjectId, T)>) -> Self {
        match held.and_then(|(object, value)| Some((NonZeroU32::new(object.generation())?, value)))
        {
            Some((generation, value)) => Self::Full(index, generation, value),
            None => Self::Empty { index },
        }
    }

    fn index(&self) -> u32 {
        let (Self::Empty { index } | Self::Full(index, ..)) = self;
        *index
    }

    fn into_held(self) -> Option<(ObjectId, T)> {
        match self {
            Self::Empty { .. } => None,
            Self::Full(index, generation, value) => {
                Some((ObjectId::new(index, generation.get()), value))
            }
        }
    }
}

pub(crate) trait ColumnChanges: Any + Send {
    fn new_mirror(&self) -> Box<dyn ColumnMirror>;

    fn bytes(&self) -> usize;
}

struct CopiedSlots<T> {
    coder: Coder<Tracked<T>>,
    /// The slots that are not among these are empty.
    is_whole: bool,
    slots: Vec<SlotCopy<T>>,
    owned_bytes: usize,
}

impl<T: Clone + Serialize + Send + 'static> ColumnChanges for CopiedSlots<T> {
    fn new_mirror(&self) -> Box<dyn ColumnMirror> {
        Box::new(MirroredColumn {
            coder: self.coder.clone(),
            key: name_key(self.coder.layout.name()),
            column: Tracked::new(),
            sum: 0,
            unpatched: Vec::new(),
        })
    }

    fn bytes(&self) -> usize {
        size_of_val(&self.slots[..]) + self.owned_bytes
    }
}

/// The slots of a section that a mirror has yet to be told of.
pub(crate) struct ChangedSlots<T> {
    coder: Coder<Tracked<T>>,
    /// `None` while no mirror follows the section. A slot may be listed twice.
    pub(crate) indexes: Option<Vec<u32>>,
}

impl<T: Clone + Serialize + Send + 'static> ChangedSlots<T> {
    pub(crate) fn new(coder: Coder<Tracked<T>>) -> Self {
        let indexes = None;
        Self { coder, indexes }
    }

    pub(crate) fn add(&mut self, objects: impl IntoIterator<Item = ObjectId>) {
        if let Some(indexes) = &mut self.indexes {
            indexes.extend(objects.into_iter().map(|object| object.index() as u32));
        }
    }

    /// Copies those slots, or all below `used_slots`, and starts a new list.
    #[inline]
    pub(crate) fn take(
        &mut self,
        changes: &mut Option<Box<dyn ColumnChanges>>,
        used_slots: usize,
        fetch: impl Fn(ObjectId),
        read: impl Fn(usize) -> Option<(ObjectId, T)>,
    ) {
        let changes: &mut dyn Any = &mut **changes.get_or_insert_with(|| {
            Box::new(CopiedSlots {
                coder: self.coder.clone(),
                is_whole: false,
                slots: Vec::new(),
                owned_bytes: 0,
            })
        });
        let copied: &mut CopiedSlots<T> =
            changes.downcast_mut().expect("a section keeps its place");
        copied.is_whole = self.indexes.is_none();
        let copy = |index: u32| SlotCopy::new(index, read(index as usize));
        match &mut self.indexes {
            Some(indexes) => {
                let mut ahead = indexes.get(FETCHED_AHEAD..).unwrap_or_default().iter();
                copied.slots.extend(indexes.iter().map(|&index| {
                    (ahead.next().into_iter()).for_each(|&later| fetch(ObjectId::new(later, 1)));
                    copy(index)
                }));
            }
            None => copied.slots.extend((0..used_slots as u32).map(copy)),
        }
        self.indexes.get_or_insert_default().clear();
        if mem::needs_drop::<T>() {
            let owned = copied.slots.iter().map(|slot| match slot {
                SlotCopy::Full(.., value) => size_within(value, usize::MAX).ok().flatten(),
                SlotCopy::Empty { .. } => None,
            });
            copied.owned_bytes = owned.flatten().sum();
        }
    }

    /// The values that a patch gives, with their objects.
    pub(crate) fn read_patch(
        &self,
        patch: &ValuesPatch,
        values: &[u8],
    ) -> Result<impl Iterator<Item = (ObjectId, T)>, StateError> {
        let column = self.coder.decode(values)?;
        if column.len() != patch.given.len() {
            return Err("its values are not as many as their objects".into());
        }
        let values = column.into_values().map(|(_, value)| value);
        Ok(patch.given.iter().copied().zip(values))
    }
}

/// What a mirror keeps track of as it applies changes.
pub(crate) struct Tallies<'a> {
    /// `None` if nothing is hashed.
    pub(super) sketch: Option<&'a mut Sketch>,
    pub(super) is_for_a_patch: bool,
}

/// All its methods but the first two run the host's code.
pub(crate) trait ColumnMirror: Send {
    fn name(&self) -> &str;

    fn digest(&self) -> u64;

    fn apply(
        &mut self,
        changes: &mut dyn ColumnChanges,
        tallies: Tallies<'_>,
    ) -> Result<(), StateError>;

    fn encode(&self, values: &mut Values, bytes: &mut Vec<u8>) -> Result<(), StateError>;

    fn take_patch(&mut self) -> Result<Option<ValuesPatch>, StateError>;
}

struct MirroredColumn<T> {
    coder: Coder<Tracked<T>>,
    /// Of its name. So two columns' digests are unrelated, and can share a sketch.
    key: u64,
    column: Tracked<T>,
    sum: u64,
    /// The slots that have changed since the last step, each with the owner that it had.
    unpatched: Vec<(usize, Option<ObjectId>)>,
}

impl<T: Serialize> MirroredColumn<T> {
    #[inline]
    fn set(
        &mut self,
        index: usize,
        held: Option<(ObjectId, T)>,
        tallies: &mut Tallies<'_>,
    ) -> Result<(), StateError> {
        let former = self.column.swap_slot(index, held);
        if let Some(sketch) = &mut tallies.sketch {
            let digest = |held: Option<(ObjectId, &T)>| {
                held.map_or(Ok(0), |(it, value)| {
                    Digest::of(it.to_bits() ^ self.key, value)
                })
            };
            let before = digest(former.as_ref().map(|(object, value)| (*object, value)))?;
            let after = digest(self.column.at(index))?;
            self.sum = self.sum.wrapping_sub(before).wrapping_add(after);
            sketch.add(index, before, after);
        }
        if tallies.is_for_a_patch {
            (self.unpatched).push((index, former.as_ref().map(|(object, _)| *object)));
        }
        drop_copy(former);
        Ok(())
    }
}

impl<T: Clone + Serialize + Send + 'static> ColumnMirror for MirroredColumn<T> {
    fn name(&self) -> &str {
        self.coder.layout.name()
    }

    fn digest(&self) -> u64 {
        self.sum
    }

    fn apply(
        &mut self,
        changes: &mut dyn ColumnChanges,
        mut tallies: Tallies<'_>,
    ) -> Result<(), StateError> {
        let copied: &mut CopiedSlots<T> = (changes as &mut dyn Any)
            .downcast_mut()
            .ok_or("its changes are of another type")?;
        if !tallies.is_for_a_patch {
            self.unpatched = Vec::new();
        }
        if copied.is_whole {
            (copied.slots.len()..self.column.used_slots())
                .try_for_each(|index| self.set(index, None, &mut tallies))?;
        }
        let (len, mut slots) = (copied.slots.len(), copied.slots.drain(..));
        while let Some(slot) = slots.next() {
            if let Some(later) = slots.as_slice().get(FETCHED_AHEAD) {
                self.column.prefetch(ObjectId::new(later.index(), 1));
            }
            self.set(slot.index() as usize, slot.into_held(), &mut tallies)?;
        }
        drop(slots);
        match copied.is_whole {
            true => copied.slots = Vec::new(),
            false => keep_headroom(&mut copied.slots, len),
        }
        Ok(())
    }

    fn encode(&self, values: &mut Values, bytes: &mut Vec<u8>) -> Result<(), StateError> {
        values.be_the_whole_section();
        self.coder.encode(&self.column, values, bytes)
    }

    fn take_patch(&mut self) -> Result<Option<ValuesPatch>, StateError> {
        let mut slots = mem::take(&mut self.unpatched);
        // The sort is stable, so each slot keeps its first owner.
        slots.sort_by_key(|&(index, _)| index);
        slots.dedup_by_key(|&mut (index, _)| index);
        let (mut taken, mut given, mut column) = (Vec::new(), Vec::new(), Tracked::new());
        for (index, former) in slots {
            taken.extend(former.filter(|&former| !self.column.contains(former)));
            if let Some((object, value)) = self.column.at(index) {
                column.insert(ObjectId::new(given.len() as u32, 1), value.clone());
                given.push(object);
            }
        }
        if taken.is_empty() && given.is_empty() {
            return Ok(None);
        }
        let (mut values, mut bytes) = (Values::new(Purpose::Journal.checking()), Vec::new());
        values.be_the_whole_section();
        self.coder.encode(&column, &mut values, &mut bytes)?;
        values.read_back(&bytes)?;
        let values = Section {
            name: self.name().to_owned(),
            shape: self.coder.layout.words.to_string(),
            bytes: Blob(bytes),
            values: Values::default(),
        };
        Ok(Some(ValuesPatch {
            taken,
            given,
            values,
        }))
    }
}
