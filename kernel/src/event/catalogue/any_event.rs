//! A borrowed event whose type is known only at run time.

use std::any::Any;
use std::fmt;

use super::declaration::Typed;
use super::{Codec, Declaration, Decoded, Form, Member};
use crate::base::codec::bytes::StateError;
use crate::base::codec::{Encoder, put_value};
use crate::base::error::Error;
use crate::base::object_id::ObjectId;
use crate::event::Event;
use crate::event::raw::target_in;

/// An event of any type, as a listener [by name or prefix](crate::Topics) or an
/// [`Outbox`](crate::Outbox) gets it. It displays as its full name, with its member.
#[derive(Clone, Copy)]
pub struct AnyEvent<'a> {
    declaration: &'a Declaration,
    /// `()` for a run-time type.
    value: &'a dyn Any,
    raw_bytes: &'a [u8],
}

impl<'a> AnyEvent<'a> {
    /// Forgets the type of `event`, for example to [encode](Self::encode) it.
    pub fn of<E: Event>(event: &'a E) -> Self {
        Self {
            declaration: Declaration::of::<E>(),
            value: event,
            raw_bytes: &[],
        }
    }

    /// An event of a run-time type. `None` for any other type, or for bytes of another size.
    pub fn of_raw(declaration: &'a Declaration, bytes: &'a [u8]) -> Option<Self> {
        (declaration.takes(bytes)).then(|| Self::raw(declaration, bytes))
    }

    pub(crate) fn raw(declaration: &'a Declaration, raw_bytes: &'a [u8]) -> Self {
        Self {
            declaration,
            value: &(),
            raw_bytes,
        }
    }

    /// What its type declares: the name, the opcode and the rest.
    pub fn declaration(self) -> &'a Declaration {
        self.declaration
    }

    /// The event, if it is an `E`.
    pub fn get<E: Event>(self) -> Option<&'a E> {
        self.value.downcast_ref()
    }

    /// Its bytes, if its type was registered at run time.
    pub fn raw_bytes(self) -> Option<&'a [u8]> {
        self.declaration.raw_type().map(|_| self.raw_bytes)
    }

    /// Its member, if its type is a family.
    pub fn member(self) -> Option<&'a Member> {
        match &self.declaration.form {
            Form::Typed(typed) => typed.member?(self.value),
            Form::Raw(_) => None,
        }
    }

    /// The object that it is aimed at.
    pub fn target(self) -> Option<ObjectId> {
        match &self.declaration.form {
            Form::Typed(typed) => typed.target?(self.value),
            Form::Raw(_) => target_in(self.raw_bytes, self.declaration.target_offset),
        }
    }

    /// Appends the payload that [`Catalogue::decode_bytes`](crate::Catalogue::decode_bytes) reads.
    ///
    /// # Errors
    /// [`Error::NoCodec`], or [`Error::BadPayload`] if serde refuses it or it is over 1 MiB.
    /// `bytes` is then as it was.
    pub fn encode(self, bytes: &mut Vec<u8>) -> Result<(), Error> {
        if !self.declaration.has_codec() {
            Codec::find(self.declaration)?;
        }
        let start = bytes.len();
        let encoded = self
            .store(bytes)
            .map_err(|StateError(cause)| super::codec::Flaw::whole(cause));
        (encoded.and_then(|()| super::codec::check_size(bytes.len() - start)))
            .inspect_err(|_| bytes.truncate(start))
            .map_err(|flaw| flaw.of(self.declaration))
    }

    /// Appends its payload, of any size, or nothing if it has no codec.
    #[inline]
    pub(crate) fn store(self, bytes: &mut Vec<u8>) -> Result<(), StateError> {
        bytes.extend(self.raw_bytes);
        put_value(bytes, |encoder| self.serialize(encoder))
    }

    /// Does nothing unless it has a Rust type and a codec.
    #[inline]
    pub(crate) fn serialize(self, encoder: &mut Encoder<'_>) -> postcard::Result<()> {
        match &self.declaration.form {
            Form::Typed(Typed {
                codec: Some(codec), ..
            }) => (codec.encode)(self.value, encoder),
            _ => Ok(()),
        }
    }

    /// `None` unless it is known to be `Clone`.
    pub(crate) fn copy(self) -> Option<Decoded> {
        match &self.declaration.form {
            Form::Typed(typed) => typed.copy?(self.value),
            Form::Raw(_) => Decoded::load(self.declaration, self.raw_bytes).ok(),
        }
    }

    /// The payload that [`Catalogue::decode_json`](crate::Catalogue::decode_json) reads.
    ///
    /// # Errors
    /// [`Error::NoCodec`], or [`Error::BadPayload`] if JSON cannot hold it.
    #[cfg(feature = "json")]
    pub fn to_json(self) -> Result<String, Error> {
        (Codec::find(self.declaration)?.to_json)(self.value)
            .map_err(|error| super::codec::Flaw::whole(error).of(self.declaration))
    }
}

impl fmt::Display for AnyEvent<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.declaration.name())?;
        let member = self.member().map(|member| member.as_str().escape_debug());
        member.map_or(Ok(()), |member| write!(f, ".{member}"))
    }
}

impl fmt::Debug for AnyEvent<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "AnyEvent({self})")
    }
}
