//! Sections that are copied as they lie in memory, by snapshots and checkpoints.

use std::any::Any;
use std::sync::Arc;

use serde::Serialize;

use super::Section;
use crate::base::codec::bytes::{Blob, StateError};
use crate::base::codec::{Values, put_value, write};

/// Copies a `T` that shares nothing with its copies. `Clone` alone does not promise that.
pub struct Copier<T> {
    pub(super) clone: fn(&T) -> T,
    pub(super) clone_from: fn(&mut T, &T),
    pub(super) boxed: fn(&T) -> Box<dyn NativeValue>,
    pub(super) bytes: fn(&T) -> usize,
}

impl<T: Clone + Serialize + Send + 'static> Copier<T> {
    pub(crate) fn new(bytes: fn(&T) -> usize) -> Self {
        Self {
            clone: T::clone,
            clone_from: T::clone_from,
            boxed: |value| Box::new(value.clone()),
            bytes,
        }
    }
}

pub(crate) trait NativeValue: Any + Send {
    fn encode(&self, bytes: &mut Vec<u8>) -> Result<(), StateError>;
}

impl<T: Serialize + Send + 'static> NativeValue for T {
    fn encode(&self, bytes: &mut Vec<u8>) -> Result<(), StateError> {
        put_value(bytes, |encoder| write(self, encoder))
    }
}

/// `None` if it is of another type.
pub(super) fn clone_of<T: Clone + 'static>(value: &dyn NativeValue) -> Option<T> {
    (value as &dyn Any).downcast_ref().cloned()
}

/// Such a section in a snapshot.
pub(super) struct NativeSection {
    pub(super) name: String,
    pub(super) shape: Arc<str>,
    pub(super) value: Box<dyn NativeValue>,
}

impl NativeSection {
    /// For a kernel whose section of that name has another type.
    pub(super) fn stored(&self) -> Result<Section, StateError> {
        let mut bytes = Vec::new();
        self.value.encode(&mut bytes)?;
        Ok(Section {
            name: self.name.clone(),
            shape: self.shape.to_string(),
            bytes: Blob(bytes),
            values: Values::default(),
        })
    }
}
