//! Values as bytes, in postcard's format, read without trusting them.

use postcard::{de_flavors, ser_flavors};
use serde::de::{self, DeserializeOwned};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::base::error::Error;
use crate::base::platform::stack_position;

/// postcard follows a recursive type as deep as its input goes.
pub(super) const MAX_STACK_BYTES: usize = 256 << 10;

pub(super) const TOO_DEEP: &str = "it is nested too deeply";
pub(super) const ENDS_TOO_SOON: &str = "the bytes end too soon";
pub(super) const LEFT_OVER: &str = "bytes are left over";

/// Why some state could not be written or read.
#[derive(Debug)]
pub(crate) struct StateError(pub(crate) String);

impl StateError {
    /// Runs work that calls the host's code, such as its `Serialize`, and takes a panic for a refusal.
    #[inline]
    pub(crate) fn catch<T>(work: impl FnOnce() -> Result<T, Self>) -> Result<T, Self> {
        crate::base::fault::contain(work).map_err(Self).flatten()
    }

    /// Says what it is about.
    pub(crate) fn of(self, what: &str, name: &str) -> Self {
        Self(format!(
            "{what} {:?}: {}",
            crate::base::names::quotable(name),
            self.0
        ))
    }
}

impl From<&str> for StateError {
    fn from(cause: &str) -> Self {
        Self(cause.to_owned())
    }
}

impl From<postcard::Error> for StateError {
    #[cold]
    fn from(error: postcard::Error) -> Self {
        Self::from(match error {
            postcard::Error::DeserializeUnexpectedEnd => ENDS_TOO_SOON,
            postcard::Error::WontImplement => "its type needs a format that describes itself",
            postcard::Error::DeserializeBadEncoding => TOO_DEEP,
            postcard::Error::SerializeSeqLengthUnknown => "it has a list or map of unknown length",
            postcard::Error::SerdeSerCustom => "its `Serialize` refused",
            _ => "the bytes are no value of its type",
        })
    }
}

impl From<de::value::Error> for StateError {
    #[cold]
    fn from(error: de::value::Error) -> Self {
        Self(error.to_string())
    }
}

impl From<Error> for StateError {
    fn from(error: Error) -> Self {
        Self(error.to_string())
    }
}

pub(super) struct Output<'a>(pub(super) &'a mut Vec<u8>);

impl ser_flavors::Flavor for Output<'_> {
    type Output = ();

    #[inline(always)]
    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        self.0.push(byte);
        Ok(())
    }

    #[inline(always)]
    fn try_extend(&mut self, bytes: &[u8]) -> postcard::Result<()> {
        // Most are a number's few bytes, which are not worth a call to `memcpy`.
        match bytes.len() {
            ..=10 => bytes.iter().for_each(|&byte| self.0.push(byte)),
            _ => self.0.extend_from_slice(bytes),
        }
        Ok(())
    }

    fn finalize(self) -> postcard::Result<()> {
        Ok(())
    }
}

/// For the kernel's own types. The host's go through an [`Encoder`](super::Encoder).
#[inline]
pub(crate) fn put<T: Serialize + ?Sized>(value: &T, bytes: &mut Vec<u8>) -> Result<(), StateError> {
    Ok(postcard::serialize_with_flavor(value, Output(bytes))?)
}

/// Counts down the bytes that are left.
struct Room(usize);

impl ser_flavors::Flavor for Room {
    type Output = usize;

    #[inline(always)]
    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        self.try_extend(&[byte])
    }

    #[inline(always)]
    fn try_extend(&mut self, bytes: &[u8]) -> postcard::Result<()> {
        self.0 = (self.0.checked_sub(bytes.len())).ok_or(postcard::Error::SerializeBufferFull)?;
        Ok(())
    }

    fn finalize(self) -> postcard::Result<usize> {
        Ok(self.0)
    }
}

/// How many bytes a value takes, or `None` for more than `max_bytes`. It stops there.
pub(crate) fn size_within<T: Serialize>(
    value: &T,
    max_bytes: usize,
) -> Result<Option<usize>, StateError> {
    match postcard::serialize_with_flavor(value, Room(max_bytes)) {
        Err(postcard::Error::SerializeBufferFull) => Ok(None),
        left => Ok(Some(max_bytes - left?)),
    }
}

/// Appends what `write` does, after its length. [`Cursor::take`] reads that as a `&[u8]`.
#[inline]
pub(crate) fn put_sized(
    bytes: &mut Vec<u8>,
    write: impl FnOnce(&mut Vec<u8>) -> Result<(), StateError>,
) -> Result<(), StateError> {
    let start = bytes.len();
    bytes.push(0);
    write(bytes)?;
    match bytes.len() - start - 1 {
        short @ ..0x80 => bytes[start] = short as u8,
        long => {
            let mut length = [0; 10];
            bytes.splice(
                start..=start,
                postcard::to_slice(&long, &mut length)?.iter().copied(),
            );
        }
    }
    Ok(())
}

/// Bytes that are being read. They refuse to be read from too deep in the stack.
pub(crate) struct Cursor<'a> {
    rest: &'a [u8],
    stack_start: usize,
    max_stack_bytes: usize,
}

impl<'a> Cursor<'a> {
    #[inline]
    pub(crate) fn new(rest: &'a [u8]) -> Self {
        Self::with_stack(rest, MAX_STACK_BYTES)
    }

    #[inline]
    fn with_stack(rest: &'a [u8], max_stack_bytes: usize) -> Self {
        Self {
            rest,
            stack_start: stack_position(),
            max_stack_bytes,
        }
    }

    pub(crate) fn rest(&self) -> &'a [u8] {
        self.rest
    }

    #[inline]
    pub(crate) fn take<T: Deserialize<'a>>(&mut self) -> Result<T, StateError> {
        let mut input =
            postcard::Deserializer::from_flavor(Self::with_stack(self.rest, self.max_stack_bytes));
        let value = T::deserialize(&mut input)?;
        self.rest = input.finalize()?;
        Ok(value)
    }

    pub(crate) fn finish(&self) -> Result<(), StateError> {
        match self.rest.len() {
            0 => Ok(()),
            extra => Err(StateError(format!("{extra} {LEFT_OVER}"))),
        }
    }
}

/// The one value that `bytes` hold.
#[inline]
pub(crate) fn whole<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, StateError> {
    read_within(bytes, MAX_STACK_BYTES)
}

#[inline]
pub(super) fn read_within<T: DeserializeOwned>(
    bytes: &[u8],
    max_stack_bytes: usize,
) -> Result<T, StateError> {
    let mut cursor = Cursor::with_stack(bytes, max_stack_bytes);
    let value = cursor.take()?;
    cursor.finish().map(|()| value)
}

impl<'a> de_flavors::Flavor<'a> for Cursor<'a> {
    type Remainder = &'a [u8];
    type Source = &'a [u8];

    /// Each level of recursion has a length or a tag, which is read here.
    #[inline]
    fn pop(&mut self) -> postcard::Result<u8> {
        if stack_position().abs_diff(self.stack_start) > self.max_stack_bytes {
            return Err(postcard::Error::DeserializeBadEncoding);
        }
        self.try_take_n(1).map(|taken| taken[0])
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.rest.len())
    }

    #[inline]
    fn try_take_n(&mut self, count: usize) -> postcard::Result<&'a [u8]> {
        (self.rest.split_off(..count)).ok_or(postcard::Error::DeserializeUnexpectedEnd)
    }

    fn finalize(self) -> postcard::Result<&'a [u8]> {
        Ok(self.rest)
    }
}

/// Bytes that serde copies as a block, not one by one.
#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct Blob(pub(crate) Vec<u8>);

impl Serialize for Blob {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.0)
    }
}

impl<'de> Deserialize<'de> for Blob {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        <&[u8]>::deserialize(deserializer)
            .map(|bytes| Self(bytes.to_vec()))
            .map_err(de::Error::custom)
    }
}
