//! The way of one of the host's types to and from stored bytes.

use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::bytes::{Cursor, Damage, MAX_STACK_BYTES, put};
use super::shape::{RECURSIVE, shape_of};

/// It is kept where `T` is not known to have serde's traits.
pub(crate) struct Coder<T> {
    pub(crate) shape: Arc<str>,
    is_recursive: bool,
    encode: fn(&T, &mut Vec<u8>) -> Result<(), Damage>,
    decode: fn(&[u8], usize) -> Result<T, Damage>,
}

impl<T> Coder<T> {
    pub(crate) fn new() -> Self
    where
        T: Serialize + DeserializeOwned,
    {
        let shape = shape_of::<T>();
        Self {
            is_recursive: shape.contains(RECURSIVE),
            shape: shape.into(),
            encode: put,
            decode: read_within,
        }
    }

    /// Refuses a value that is too deep to read back, with a margin for builds with larger frames.
    #[inline]
    pub(crate) fn encode(&self, value: &T, bytes: &mut Vec<u8>) -> Result<(), Damage> {
        let start = bytes.len();
        (self.encode)(value, bytes)?;
        if self.is_recursive {
            (self.decode)(&bytes[start..], MAX_STACK_BYTES / 2)?;
        }
        Ok(())
    }

    pub(crate) fn decode(&self, bytes: &[u8]) -> Result<T, Damage> {
        (self.decode)(bytes, stack_for(self.is_recursive))
    }
}

pub(super) fn read_whole<T: DeserializeOwned>(
    bytes: &[u8],
    is_recursive: bool,
) -> Result<T, Damage> {
    read_within(bytes, stack_for(is_recursive))
}

/// No input can take a type that does not contain itself any deeper than a valid one does.
fn stack_for(is_recursive: bool) -> usize {
    if is_recursive {
        MAX_STACK_BYTES
    } else {
        usize::MAX
    }
}

fn read_within<T: DeserializeOwned>(bytes: &[u8], max_stack_bytes: usize) -> Result<T, Damage> {
    let mut cursor = Cursor::with_stack(bytes, max_stack_bytes);
    let value = cursor.take()?;
    cursor.finish().map(|()| value)
}
