//! Events as bytes, through serde and postcard.

use std::marker::PhantomData;

use serde::Serialize;
use serde::de::{self, DeserializeOwned};
use serde_path_to_error::{Segment, Track};

use super::declaration::own;
use super::{Declaration, Decoded, Form};
use crate::base::codec::any_deserializer::{
    AnyDeserializer, AnyVisitor, MemberNames, Read, Wanted,
};
use crate::base::codec::bytes::{Cursor, StateError};
use crate::base::codec::{
    Ask, Encoder, FormatAdapter, Layout, ask, put_value, read_untrusted, write,
};
use crate::base::error::Error;
use crate::erased::EventRef;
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

/// One type's ways to and from bytes and text. Each is compiled for every such type, so each does the least that it can.
#[derive(Clone, Copy)]
pub struct Codec {
    pub(crate) layout: fn() -> Layout,
    #[cfg(feature = "json")]
    pub(crate) ask: Ask,
    pub(super) encode: fn(EventRef<'_>, &mut Encoder<'_>) -> postcard::Result<()>,
    pub(super) decode: fn(&[u8]) -> Result<Decoded, Flaw>,
    #[cfg(feature = "json")]
    pub(super) to_json: fn(EventRef<'_>) -> serde_json::Result<String>,
    #[cfg(feature = "json")]
    pub(super) read: fn(&mut dyn AnyDeserializer<'_>) -> Read<Decoded>,
}

/// A codec's functions. They are no closures, which would be compiled again wherever the codec is named.
struct CodecOf<E>(PhantomData<E>);

impl<E: Event + Serialize + DeserializeOwned> CodecOf<E> {
    fn layout() -> Layout {
        Layout::of::<E>("event", E::NAME)
    }

    fn encode(event: EventRef<'_>, encoder: &mut Encoder<'_>) -> postcard::Result<()> {
        write(own::<E>(event), encoder)
    }

    fn decode(bytes: &[u8]) -> Result<Decoded, Flaw> {
        match read_untrusted::<E>(bytes) {
            Ok(event) => Ok(Decoded::new(event)),
            Err(error) => Err(explain(ask::<E>, bytes, error.0)),
        }
    }

    #[cfg(feature = "json")]
    fn to_json(event: EventRef<'_>) -> serde_json::Result<String> {
        serde_json::to_string(own::<E>(event))
    }

    #[cfg(feature = "json")]
    fn read(input: &mut dyn AnyDeserializer<'_>) -> Read<Decoded> {
        Ok(Decoded::new(E::deserialize(input)?))
    }
}

impl Codec {
    /// Used by `#[derive(Event)]`.
    pub const fn of<E: Event + Serialize + DeserializeOwned>() -> Self {
        Self {
            layout: CodecOf::<E>::layout,
            #[cfg(feature = "json")]
            ask: ask::<E>,
            encode: CodecOf::<E>::encode,
            decode: CodecOf::<E>::decode,
            #[cfg(feature = "json")]
            to_json: CodecOf::<E>::to_json,
            #[cfg(feature = "json")]
            read: CodecOf::<E>::read,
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
    put_value(bytes, |encoder| write(value, encoder)).map_err(|StateError(cause)| cause)
}

/// Reads one, without trusting the bytes.
pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, String> {
    read_untrusted(bytes).map_err(|StateError(cause)| cause)
}

/// Reads the bytes again, this time keeping track of where it is.
#[cold]
#[inline(never)]
fn explain(ask: Ask, bytes: &[u8], cause: String) -> Flaw {
    let mut input = postcard::Deserializer::from_flavor(Cursor::new(bytes));
    let (mut track, mut names) = (Track::new(), FieldNames(&[]));
    // Each tells something by the way in which it fails.
    ask(&mut FormatAdapter::new(
        serde_path_to_error::Deserializer::new(&mut input, &mut track),
    ));
    ask(&mut names);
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
struct FieldNames(MemberNames);

impl<'de> AnyDeserializer<'de> for FieldNames {
    fn give(&mut self, wanted: Wanted, _: &mut dyn AnyVisitor<'de>) -> Read {
        if let Wanted::Struct(_, _, fields) = wanted {
            self.0 = fields;
        }
        Err(de::Error::custom(""))
    }

    fn is_for_humans(&self) -> bool {
        true
    }
}
