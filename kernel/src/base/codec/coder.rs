//! The way of one of the host's types to and from stored bytes.

use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::bytes::{StateError, read_within, size_within};
use super::{Digest, Encoder, Layout, Values, write};

/// It is kept where `T` is not known to have serde's traits.
pub(crate) struct Coder<T> {
    pub(crate) layout: Arc<Layout>,
    encode: fn(&T, &mut Encoder<'_>) -> postcard::Result<()>,
    decode: fn(&[u8], usize) -> Result<T, StateError>,
    digest: fn(&T) -> postcard::Result<u64>,
    digest_within: fn(&T, &mut usize) -> postcard::Result<Option<u64>>,
    size_within: fn(&T, usize) -> Result<Option<usize>, StateError>,
}

impl<T> Clone for Coder<T> {
    fn clone(&self) -> Self {
        let layout = self.layout.clone();
        Self { layout, ..*self }
    }
}

impl<T> Coder<T> {
    /// For the thing of this sort and name.
    pub(crate) fn new(sort: &'static str, name: &str) -> Self
    where
        T: Serialize + DeserializeOwned,
    {
        Self {
            layout: Layout::of::<T>(sort, name).into(),
            encode: write,
            decode: read_within,
            digest: |value| Digest::of(0, value),
            digest_within: Digest::of_small,
            size_within,
        }
    }

    #[inline]
    pub(crate) fn encode(
        &self,
        value: &T,
        values: &mut Values,
        bytes: &mut Vec<u8>,
    ) -> Result<(), StateError> {
        values.put(&self.layout, bytes, |encoder| (self.encode)(value, encoder))
    }

    pub(crate) fn digest(&self, value: &T) -> postcard::Result<u64> {
        (self.digest)(value)
    }

    pub(crate) fn digest_within(
        &self,
        value: &T,
        room_bytes: &mut usize,
    ) -> postcard::Result<Option<u64>> {
        (self.digest_within)(value, room_bytes)
    }

    pub(crate) fn size_within(
        &self,
        value: &T,
        max_bytes: usize,
    ) -> Result<Option<usize>, StateError> {
        (self.size_within)(value, max_bytes)
    }

    pub(crate) fn decode(&self, bytes: &[u8]) -> Result<T, StateError> {
        (self.decode)(bytes, self.layout.max_stack_bytes)
    }
}
