//! Events as bytes, through serde and postcard.

use std::any::Any;

use serde::de::{self, DeserializeOwned, Visitor};
use serde::{Deserializer, Serialize};
use serde_path_to_error::{Segment, Track};

use super::{Declaration, Decoded, Form};
use crate::base::codec::bytes::{Cursor, Damage};
use crate::base::codec::{Encoder, Layout, put_value, read_untrusted};
use crate::base::error::Error;
use crate::event::Event;

const MAX_PAYLOAD_BYTES: usize = 1 << 20;

/// An event that is declared with `codec`, and so may cross a wire.
///
/// Its bytes do not describe themselves. So registering refuses a type that would be read back as something
/// else, and saves, journals and endpoints refuse `flatten` and `untagged`. It should hold no list of empty
/// things, whose length no payload's size bounds.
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
    pub(crate) layout: fn() -> Layout,
    pub(super) encode: fn(&dyn Any, &mut Encoder<'_>) -> postcard::Result<()>,
    pub(super) decode: fn(&[u8]) -> Result<Decoded, Flaw>,
    #[cfg(feature = "json")]
    pub(crate) holds_objects: fn() -> bool,
    #[cfg(feature = "json")]
    pub(super) to_json: fn(&dyn Any) -> Result<String, Flaw>,
    #[cfg(feature = "json")]
    pub(super) from_json: fn(&str, &serde_json::Value) -> Result<Decoded, Flaw>,
}

impl Codec {
    /// Used by `#[derive(Event)]`.
    pub const fn of<E: Event + Serialize + DeserializeOwned>() -> Self {
        Self {
            layout: || Layout::of::<E>("event", E::NAME),
            encode: |event, encoder| {
                (event
                    .downcast_ref::<E>()
                    .ok_or(postcard::Error::SerdeSerCustom)?)
                .serialize(encoder)
            },
            decode: |bytes| from_bytes::<E>(bytes).map(Decoded::new),
            #[cfg(feature = "json")]
            holds_objects: crate::base::codec::holds_objects::<E>,
            #[cfg(feature = "json")]
            to_json: |event| {
                serde_json::to_string(
                    event
                        .downcast_ref::<E>()
                        .ok_or_else(|| Flaw::whole(MISMATCH))?,
                )
                .map_err(Flaw::whole)
            },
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

#[cfg(feature = "json")]
const MISMATCH: &str = "its codec is another type's";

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
            field: (self.field.or(only_field)).map(|field| crate::base::names::quotable(&field)),
            cause: crate::base::names::quotable(&self.cause),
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

/// Appends a value of any size.
pub fn encode<T: Serialize>(value: &T, bytes: &mut Vec<u8>) -> Result<(), String> {
    put_value(bytes, |encoder| value.serialize(encoder)).map_err(|Damage(cause)| cause)
}

/// Reads one, without trusting the bytes.
pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, String> {
    read_untrusted(bytes).map_err(|Damage(cause)| cause)
}

fn from_bytes<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Flaw> {
    read_untrusted(bytes).map_err(|Damage(cause)| explain::<T>(bytes, cause))
}

/// Reads the bytes again, this time keeping track of where it is.
#[cold]
fn explain<T: DeserializeOwned>(bytes: &[u8], cause: String) -> Flaw {
    let mut input = postcard::Deserializer::from_flavor(Cursor::new(bytes));
    let (mut track, mut names) = (Track::new(), FieldNames(&[]));
    // Each tells something by the way in which it fails.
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
    Flaw {
        field: Some(Vec::from_iter(steps).join(".")).filter(|field| !field.is_empty()),
        cause,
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
