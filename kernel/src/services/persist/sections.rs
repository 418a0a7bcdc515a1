//! The host's own part of the state.

use std::any::Any;
use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_64;

use super::Section;
use super::draft::EncodeLater;
use super::native::{Copier, NativeValue};
use crate::base::codec::bytes::{Blob, StateError};
use crate::base::codec::evolution::Upgrade;
use crate::base::codec::purpose::Purpose;
use crate::base::codec::{Coder, Layout, RAW, Values};
use crate::base::error::Error;
use crate::event::stored::ReadingAids;
use crate::tick::objects::Objects;

/// Puts a value that has been read into the world. The objects are still those that are being replaced.
pub(crate) type Install<W> = Box<dyn FnOnce(&mut W, &Objects)>;

/// A plain section as a checkpoint holds it.
#[derive(Default)]
pub(crate) struct SectionCopy {
    bytes: Vec<u8>,
    /// In place of the bytes.
    native: Option<Box<dyn NativeValue>>,
}

pub(crate) trait SectionField<W>: Send {
    /// `None` for the host's own format.
    fn layout(&self) -> Option<&Layout>;
    fn encode(
        &self,
        world: &W,
        objects: &Objects,
        values: &mut Values,
        bytes: &mut Vec<u8>,
    ) -> Result<(), StateError>;
    /// `None` is for a file that lacks the section.
    fn decode(&self, bytes: Option<&[u8]>) -> Result<Install<W>, StateError>;

    /// Reuses the copy's room, and returns how many bytes it takes.
    fn copy(
        &self,
        world: &W,
        objects: &Objects,
        copy: &mut SectionCopy,
    ) -> Result<usize, StateError> {
        self.copy_as_bytes(world, objects, copy)
    }

    fn copy_as_bytes(
        &self,
        world: &W,
        objects: &Objects,
        copy: &mut SectionCopy,
    ) -> Result<usize, StateError> {
        copy.bytes.clear();
        (self.encode(world, objects, &mut Values::default(), &mut copy.bytes))
            .map(|()| copy.bytes.len())
    }

    /// For a snapshot, if the section needs no encoding.
    fn native_copy(&self, _world: &W, _objects: &Objects) -> Option<Box<dyn NativeValue>> {
        None
    }

    /// `None` if that is of another type.
    fn read_native(&self, _value: &dyn NativeValue) -> Option<Install<W>> {
        None
    }

    /// Does what may refuse, before a rollback has changed anything. `None` leaves the rest to `put_back`.
    fn read_copy(&self, copy: &SectionCopy) -> Result<Option<Install<W>>, StateError> {
        self.decode(Some(&copy.bytes)).map(Some)
    }

    /// For a copy that needs no `Install`, and so no allocation.
    fn put_back(&self, _world: &mut W, _copy: &SectionCopy) -> Result<(), StateError> {
        Ok(())
    }

    /// For another thread to encode, if copying is quicker. It comes with the bytes that it takes.
    fn copy_for_later(&self, _world: &W) -> Option<(EncodeLater, usize)> {
        None
    }

    /// How many bytes it takes in a save, or `None` for more than `max_bytes`.
    fn size_within(
        &self,
        world: &W,
        objects: &Objects,
        max_bytes: usize,
        scratch: &mut Vec<u8>,
    ) -> Result<Option<usize>, StateError> {
        scratch.clear();
        self.encode(world, objects, &mut Values::default(), scratch)?;
        Ok(Some(scratch.len()).filter(|&bytes| bytes <= max_bytes))
    }

    /// For the running hash, and that of a journal's step.
    fn digest(
        &self,
        world: &W,
        objects: &Objects,
        scratch: &mut Vec<u8>,
    ) -> Result<u64, StateError> {
        scratch.clear();
        (self.encode(world, objects, &mut Values::default(), scratch)).map(|()| xxh3_64(scratch))
    }

    /// The same, if it fits `room_bytes`, from which it is then taken.
    fn digest_within(
        &self,
        world: &W,
        objects: &Objects,
        room_bytes: &mut usize,
        scratch: &mut Vec<u8>,
    ) -> Result<Option<u64>, StateError> {
        let digest = self.digest(world, objects, scratch)?;
        Ok(room_bytes.checked_sub(scratch.len()).map(|left| {
            *room_bytes = left;
            digest
        }))
    }
}

pub(crate) type Get<W, T> = Box<dyn Fn(&W) -> &T + Send>;
pub(crate) type GetMut<W, T> = Arc<dyn Fn(&mut W) -> &mut T + Send + Sync>;

pub(crate) struct FieldOf<W, T> {
    pub(crate) get: Get<W, T>,
    pub(crate) get_mut: GetMut<W, T>,
    pub(crate) default: Option<fn() -> T>,
    pub(crate) coder: Coder<T>,
    pub(crate) copier: Option<Copier<T>>,
}

impl<W: 'static, T: 'static> FieldOf<W, T> {
    pub(super) fn install(&self, value: T) -> Install<W> {
        let get_mut = self.get_mut.clone();
        Box::new(move |world, _| *get_mut(world) = value)
    }
}

impl<W: 'static, T: 'static> SectionField<W> for FieldOf<W, T> {
    fn layout(&self) -> Option<&Layout> {
        Some(&self.coder.layout)
    }

    fn encode(
        &self,
        world: &W,
        _: &Objects,
        values: &mut Values,
        bytes: &mut Vec<u8>,
    ) -> Result<(), StateError> {
        values.be_the_whole_section();
        self.coder.encode((self.get)(world), values, bytes)
    }

    fn decode(&self, bytes: Option<&[u8]>) -> Result<Install<W>, StateError> {
        let value = match bytes {
            Some(bytes) => self.coder.decode(bytes)?,
            None => self
                .default
                .ok_or("it was not stored: mark it `#[section(default)]`, or add it with `add_optional_section`")?(),
        };
        Ok(self.install(value))
    }

    fn read_copy(&self, copy: &SectionCopy) -> Result<Option<Install<W>>, StateError> {
        if self.copier.is_some() {
            return Ok(None);
        }
        let value = self.coder.decode(&copy.bytes)?;
        // Plain data is decoded again, since keeping it would allocate.
        Ok(std::mem::needs_drop::<T>().then(|| self.install(value)))
    }

    fn put_back(&self, world: &mut W, copy: &SectionCopy) -> Result<(), StateError> {
        let native =
            (copy.native.as_deref()).and_then(|native| (native as &dyn Any).downcast_ref());
        match self.copier.as_ref().zip(native) {
            Some((copier, value)) => (copier.clone_from)((self.get_mut)(world), value),
            None => *(self.get_mut)(world) = self.coder.decode(&copy.bytes)?,
        }
        Ok(())
    }

    fn copy(
        &self,
        world: &W,
        objects: &Objects,
        copy: &mut SectionCopy,
    ) -> Result<usize, StateError> {
        let Some(copier) = &self.copier else {
            return self.copy_as_bytes(world, objects, copy);
        };
        let value = (self.get)(world);
        match (copy.native.as_deref_mut())
            .and_then(|native| (native as &mut dyn Any).downcast_mut())
        {
            Some(older) => (copier.clone_from)(older, value),
            None => copy.native = Some((copier.boxed)(value)),
        }
        Ok((copier.bytes)(value))
    }

    fn native_copy(&self, world: &W, _: &Objects) -> Option<Box<dyn NativeValue>> {
        Some((self.copier.as_ref()?.boxed)((self.get)(world)))
    }

    fn read_native(&self, value: &dyn NativeValue) -> Option<Install<W>> {
        Some(self.install((self.copier.as_ref()?.clone)(
            (value as &dyn Any).downcast_ref()?,
        )))
    }

    fn copy_for_later(&self, world: &W) -> Option<(EncodeLater, usize)> {
        let (copier, value) = (self.copier.as_ref()?, (self.get)(world));
        let (copy, coder): (Box<dyn Any + Send>, _) = ((copier.boxed)(value), self.coder.clone());
        let encode: EncodeLater = Box::new(move |_, values, bytes| {
            values.be_the_whole_section();
            let value = copy.downcast_ref().ok_or("its copy is of another type")?;
            coder.encode(value, values, bytes)
        });
        Some((encode, (copier.bytes)(value)))
    }

    fn size_within(
        &self,
        world: &W,
        _: &Objects,
        max_bytes: usize,
        _: &mut Vec<u8>,
    ) -> Result<Option<usize>, StateError> {
        self.coder.size_within((self.get)(world), max_bytes)
    }

    fn digest(&self, world: &W, _: &Objects, _: &mut Vec<u8>) -> Result<u64, StateError> {
        Ok(self.coder.digest((self.get)(world))?)
    }

    fn digest_within(
        &self,
        world: &W,
        _: &Objects,
        room_bytes: &mut usize,
        _: &mut Vec<u8>,
    ) -> Result<Option<u64>, StateError> {
        Ok(self.coder.digest_within((self.get)(world), room_bytes)?)
    }
}

/// A section in the host's own format.
pub(crate) struct OwnFormat<Write, Read>(pub(crate) Write, pub(crate) Read);

impl<W, Write, Read, Put> SectionField<W> for OwnFormat<Write, Read>
where
    Write: Fn(&W, &mut Vec<u8>) -> Result<(), String> + Send,
    Read: Fn(Option<&[u8]>) -> Result<Put, String> + Send,
    Put: FnOnce(&mut W) + 'static,
{
    fn layout(&self) -> Option<&Layout> {
        None
    }

    fn encode(
        &self,
        world: &W,
        _: &Objects,
        _: &mut Values,
        bytes: &mut Vec<u8>,
    ) -> Result<(), StateError> {
        self.0(world, bytes).map_err(StateError)
    }

    fn decode(&self, bytes: Option<&[u8]>) -> Result<Install<W>, StateError> {
        let put = self.1(bytes).map_err(StateError)?;
        Ok(Box::new(|world, _| put(world)))
    }
}

pub(crate) struct HostSection<W> {
    pub(crate) name: String,
    pub(crate) is_hashed: bool,
    /// Its place among those that are kept by object, unless it is plain.
    pub(crate) by_object: Option<usize>,
    pub(crate) field: Box<dyn SectionField<W>>,
}

impl<W> HostSection<W> {
    /// For a plain one.
    pub(super) fn digest(
        &self,
        world: &W,
        objects: &Objects,
        scratch: &mut Vec<u8>,
    ) -> Result<u64, Error> {
        StateError::catch(|| self.field.digest(world, objects, scratch))
            .map_err(|error| Error::cannot_store(error.of("section", &self.name)))
    }

    /// Its values have yet to be read back.
    pub(super) fn for_a_journal(&self, world: &W, objects: &Objects) -> Result<Section, Error> {
        let (mut values, mut bytes) = (Values::new(Purpose::Journal.checking()), Vec::new());
        StateError::catch(|| self.field.encode(world, objects, &mut values, &mut bytes))
            .map_err(|error| Error::cannot_store(error.of("section", &self.name)))?;
        Ok(Section {
            name: self.name.clone(),
            shape: self.words().to_owned(),
            bytes: Blob(bytes),
            values,
        })
    }

    /// Runs the host's code.
    pub(super) fn read(
        &self,
        stored: &Section,
        aids: &ReadingAids<'_>,
    ) -> Result<Install<W>, StateError> {
        let upgrade = match self.field.layout() {
            Some(layout) => aids.plan(&self.name, &stored.shape, layout)?,
            None => Upgrade::of_raw(&stored.shape, self.words())?,
        };
        self.field.decode(Some(&upgrade.apply(&stored.bytes.0)?))
    }

    /// Its shape, as files hold it.
    pub(super) fn words(&self) -> &str {
        self.field.layout().map_or(RAW, |layout| &layout.words)
    }
}
