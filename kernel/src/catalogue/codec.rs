//! Events as bytes, through serde and postcard.

use std::any::Any;

use postcard::de_flavors::Flavor;
use serde::de::{self, DeserializeOwned, Visitor};
use serde::{Deserializer, Serialize};
use serde_path_to_error::{Segment, Track};

use super::Form;
use crate::{Declaration, Decoded, Error, Event};

const MAX_PAYLOAD_BYTES: usize = 1 << 20;
/// postcard follows a recursive type as deep as its input goes.
const MAX_STACK_BYTES: usize = 256 << 10;

/// An event that is declared with `codec`, and so may cross a wire.
///
/// Its serde form must not depend on the format describing itself, so no `flatten`, `untagged` or
/// `skip_serializing_if`. It should hold no list of empty things, whose length no payload's size bounds.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not declared to cross a wire",
    note = "add `codec` to its `#[event(..)]`"
)]
pub trait Wire: Event + Derived {}

/// Keeps [`Wire`] to the derive, which also makes the codec.
pub trait Derived {}

/// One type's ways to and from bytes and text.
#[derive(Clone, Copy)]
pub struct Codec {
    pub(super) encode: fn(&dyn Any, &mut Vec<u8>) -> Result<(), Flaw>,
    pub(super) decode: fn(&[u8]) -> Result<Decoded, Flaw>,
    #[cfg(feature = "json")]
    pub(super) to_json: fn(&dyn Any) -> Result<String, Flaw>,
    #[cfg(feature = "json")]
    pub(super) from_json: fn(&str, &serde_json::Value) -> Result<Decoded, Flaw>,
}

impl Codec {
    /// Used by `#[derive(Event)]`.
    pub const fn of<E: Event + Serialize + DeserializeOwned>() -> Self {
        Self {
            encode: |event, bytes| to_bytes(typed::<E>(event)?, bytes),
            decode: |bytes| from_bytes::<E>(bytes).map(Decoded::new),
            #[cfg(feature = "json")]
            to_json: |event| serde_json::to_string(typed::<E>(event)?).map_err(Flaw::whole),
            #[cfg(feature = "json")]
            from_json: |text, tree| super::json::read::<E>(text, tree).map(Decoded::new),
        }
    }

    pub(super) fn find(declaration: &Declaration) -> Result<&Self, Error> {
        let codec = match &declaration.form {
            Form::Typed(typed) => typed.codec.as_ref(),
            Form::Raw(_) => None,
        };
        codec.ok_or_else(|| Error::NoCodec {
            event: declaration.name().to_owned(),
        })
    }
}

fn typed<E: Event>(event: &dyn Any) -> Result<&E, Flaw> {
    (event.downcast_ref()).ok_or_else(|| Flaw::whole("its codec is another type's"))
}

/// What is wrong with a payload.
pub(crate) struct Flaw {
    pub(super) field: Option<String>,
    pub(super) cause: String,
}

impl Flaw {
    pub(super) fn whole(cause: impl ToString) -> Self {
        let (field, cause) = (None, cause.to_string());
        Self { field, cause }
    }

    pub(super) fn of(self, declaration: &Declaration) -> Error {
        // Only serde's view of a one-field tuple has no name for the field.
        let only_field = match declaration.fields() {
            [only] if only.name == "0" => Some(only.name.to_owned()),
            _ => None,
        };
        Error::BadPayload {
            event: declaration.name().to_owned(),
            field: (self.field.or(only_field)).map(|field| crate::names::quotable(&field)),
            cause: crate::names::quotable(&self.cause),
        }
    }
}

pub(super) fn check_size(len_bytes: usize) -> Result<(), Flaw> {
    match len_bytes {
        ..=MAX_PAYLOAD_BYTES => Ok(()),
        _ => Err(Flaw::whole(format_args!(
            "it has {len_bytes} bytes, and the limit is {MAX_PAYLOAD_BYTES}"
        ))),
    }
}

#[inline]
fn to_bytes(value: &impl Serialize, bytes: &mut Vec<u8>) -> Result<(), Flaw> {
    (postcard::to_io(value, bytes).map(drop)).map_err(Flaw::whole)
}

fn from_bytes<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Flaw> {
    let mut input = postcard::Deserializer::from_flavor(Input::new(bytes));
    let value = T::deserialize(&mut input).map_err(|error| explain::<T>(bytes, &error))?;
    match input.finalize().map_or(0, <[u8]>::len) {
        0 => Ok(value),
        extra => Err(Flaw::whole(format_args!("{extra} bytes are left over"))),
    }
}

/// Reads the bytes again, this time keeping track of where it is.
#[cold]
fn explain<T: DeserializeOwned>(bytes: &[u8], error: &postcard::Error) -> Flaw {
    let mut input = postcard::Deserializer::from_flavor(Input::new(bytes));
    let (mut track, mut names) = (Track::new(), FieldNames(&[]));
    // Both fail, and tell by the way.
    let _ = T::deserialize(serde_path_to_error::Deserializer::new(
        &mut input, &mut track,
    ));
    let _ = T::deserialize(&mut names);
    let path = track.path();
    let steps = path.iter().enumerate().map(|(depth, step)| match step {
        Segment::Seq { index } if depth == 0 && *index < names.0.len() => names.0[*index].into(),
        Segment::Seq { index } => index.to_string(),
        other => other.to_string(),
    });
    let cause = match error {
        postcard::Error::DeserializeUnexpectedEnd => "the bytes end too soon",
        postcard::Error::WontImplement => "its type needs a format that describes itself",
        postcard::Error::DeserializeBadEncoding => "it is nested too deeply",
        _ => "the bytes are no value of its type",
    };
    Flaw {
        field: Some(Vec::from_iter(steps).join(".")).filter(|field| !field.is_empty()),
        cause: cause.to_owned(),
    }
}

/// A slice that refuses to be read from too deep in the stack.
struct Input<'a> {
    rest: &'a [u8],
    stack_start: usize,
}

impl<'a> Input<'a> {
    fn new(rest: &'a [u8]) -> Self {
        let stack_start = stack_position();
        Self { rest, stack_start }
    }
}

#[inline(always)]
fn stack_position() -> usize {
    let local = 0_u8;
    std::ptr::from_ref(&local).addr()
}

impl<'a> Flavor<'a> for Input<'a> {
    type Remainder = &'a [u8];
    type Source = &'a [u8];

    /// Each level of recursion has a length or a tag, which is read here.
    #[inline]
    fn pop(&mut self) -> postcard::Result<u8> {
        if stack_position().abs_diff(self.stack_start) > MAX_STACK_BYTES {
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

/// Learns what serde calls a struct's fields, which postcard knows only by position.
struct FieldNames(&'static [&'static str]);

impl<'de> Deserializer<'de> for &mut FieldNames {
    type Error = de::value::Error;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Self::Error> {
        Err(de::Error::custom(""))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Self::Error> {
        self.0 = fields;
        self.deserialize_any(visitor)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option
        unit unit_struct newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}
