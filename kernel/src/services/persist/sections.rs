//! The host's own part of the state.

use std::sync::Arc;

use crate::base::codec::bytes::StateError;
use crate::base::codec::{Coder, Layout, Shape, Values};

/// The shape of a section in the host's own format.
const RAW: &str = "raw";

/// Puts a value that has been read into the world.
pub(super) type Install<W> = Box<dyn FnOnce(&mut W)>;

pub(crate) trait SectionField<W>: Send {
    /// `None` for the host's own format.
    fn layout(&self) -> Option<&Layout>;
    fn encode(&self, world: &W, values: &mut Values, bytes: &mut Vec<u8>)
    -> Result<(), StateError>;
    /// `None` is for a file that lacks the section.
    fn decode(&self, bytes: Option<&[u8]>) -> Result<Install<W>, StateError>;
}

pub(crate) type Get<W, T> = Box<dyn Fn(&W) -> &T + Send>;
pub(crate) type GetMut<W, T> = Arc<dyn Fn(&mut W) -> &mut T + Send + Sync>;

pub(crate) struct FieldOf<W, T> {
    pub(crate) get: Get<W, T>,
    pub(crate) get_mut: GetMut<W, T>,
    pub(crate) default: Option<fn() -> T>,
    pub(crate) coder: Coder<T>,
}

impl<W: 'static, T: 'static> SectionField<W> for FieldOf<W, T> {
    fn layout(&self) -> Option<&Layout> {
        Some(&self.coder.layout)
    }

    fn encode(
        &self,
        world: &W,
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
        let get_mut = self.get_mut.clone();
        Ok(Box::new(move |world| *get_mut(world) = value))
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

    fn encode(&self, world: &W, _: &mut Values, bytes: &mut Vec<u8>) -> Result<(), StateError> {
        self.0(world, bytes).map_err(StateError)
    }

    fn decode(&self, bytes: Option<&[u8]>) -> Result<Install<W>, StateError> {
        Ok(Box::new(self.1(bytes).map_err(StateError)?))
    }
}

pub(crate) struct HostSection<W> {
    pub(crate) name: String,
    pub(crate) is_hashed: bool,
    pub(crate) field: Box<dyn SectionField<W>>,
}

impl<W> HostSection<W> {
    pub(super) fn shape(&self) -> &Shape {
        (self.field.layout()).map_or(&Shape::Word(RAW), |layout| &layout.shape)
    }

    /// Its shape, as files hold it.
    pub(super) fn words(&self) -> &str {
        self.field.layout().map_or(RAW, |layout| &layout.words)
    }
}
