//! A borrowed event whose type is known only at run time.

use std::fmt;

use super::declaration::Typed;
use super::{Codec, Declaration, Decoded, Form, Member};
use crate::base::codec::bytes::StateError;
use crate::base::codec::{Encoder, put_value};
use crate::base::error::Error;
use crate::base::object_id::ObjectId;
use crate::erased::{Content, EventRef, Held, Letter, Queue, Raw, Records};
use crate::event::Event;
use crate::event::envelope::{Envelope, Opened};
use crate::event::raw::target_in;

/// An event of any type, as a listener [by name or prefix](crate::Topics) or an
/// [`Outbox`](crate::Outbox) gets it. It displays as its full name, with its member.
#[derive(Clone, Copy)]
pub struct AnyEvent<'a> {
    declaration: &'a Declaration,
    content: Content<'a>,
}

impl<'a> AnyEvent<'a> {
    /// Forgets the type of `event`, for example to [encode](Self::encode) it.
    #[inline(always)]
    pub fn of<E: Event>(event: &'a E) -> Self {
        Self {
            declaration: Declaration::of::<E>(),
            content: EventRef::of(event).into(),
        }
    }

    /// `None` for a raw event that is not of the type in `raw_types` that it says.
    #[inline(always)]
    pub(crate) fn of_content(content: Content<'a>, raw_types: &'a [Declaration]) -> Option<Self> {
        let declaration = match content.raw() {
            None => content.kind().declaration()?,
            Some(raw) => (raw_types.get(raw.type_index())).filter(|it| it.takes(raw.bytes()))?,
        };
        Some(Self::declared(declaration, content))
    }

    /// For a caller that has the declaration of the content's type.
    #[inline(always)]
    pub(crate) fn declared(declaration: &'a Declaration, content: Content<'a>) -> Self {
        Self {
            declaration,
            content,
        }
    }

    /// An event of a run-time type. `None` for any other type, or for bytes of another size.
    pub fn of_raw(declaration: &'a Declaration, bytes: &'a [u8]) -> Option<Self> {
        let content = declaration.raw_type()?.record(bytes).ok()?.into();
        Some(Self::declared(declaration, content))
    }

    #[inline(always)]
    pub(crate) fn content(self) -> Content<'a> {
        self.content
    }

    /// The code that knows its type, with the event. `None` for a run-time type.
    #[inline(always)]
    fn typed(self) -> Option<(&'a Typed, EventRef<'a>)> {
        match &self.declaration.form {
            Form::Typed(typed) => Some((typed, self.content.typed()?)),
            Form::Raw(_) => None,
        }
    }

    /// What is inside, if it is a wrapper that was kept as it is. `outer` is the envelope of its record.
    pub(crate) fn opened(self, outer: Envelope<'a>) -> Opened<'a> {
        match self
            .typed()
            .and_then(|(typed, event)| Some(typed.open?(event)))
        {
            Some(inner) if outer.is_none() => inner,
            inner => Opened {
                envelope: outer,
                event: inner.map_or(self, |inner| inner.event),
            },
        }
    }

    /// What its type declares: the name, the opcode and the rest.
    pub fn declaration(self) -> &'a Declaration {
        self.declaration
    }

    /// The event, if it is an `E`.
    #[inline]
    pub fn get<E: Event>(self) -> Option<&'a E> {
        self.content.typed()?.get()
    }

    /// Its bytes, if its type was registered at run time.
    pub fn raw_bytes(self) -> Option<&'a [u8]> {
        self.content.raw().map(Raw::bytes)
    }

    /// Its member, if its type is a family.
    #[inline]
    pub fn member(self) -> Option<&'a Member> {
        let (typed, event) = self.typed()?;
        Some(typed.member?(event))
    }

    /// The object that it is aimed at.
    #[inline(always)]
    pub fn target(self) -> Option<ObjectId> {
        match self.typed() {
            Some((typed, event)) => (self.content.shown_target()).or_else(|| typed.target?(event)),
            None => target_in(self.raw_bytes()?, self.declaration.target_offset),
        }
    }

    /// Whether `target` runs the host's code.
    #[inline(always)]
    pub(crate) fn hides_target(self) -> bool {
        (self.typed()).is_some_and(|(typed, _)| typed.target.is_some())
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
        bytes.extend(self.raw_bytes().unwrap_or_default());
        put_value(bytes, |encoder| self.serialize(encoder))
    }

    /// Does nothing unless it has a Rust type and a codec.
    #[inline]
    pub(crate) fn serialize(self, encoder: &mut Encoder<'_>) -> postcard::Result<()> {
        match self.typed() {
            Some((
                Typed {
                    codec: Some(codec), ..
                },
                event,
            )) => (codec.encode)(event, encoder),
            _ => Ok(()),
        }
    }

    /// `None` unless it is known to be `Clone`.
    pub(crate) fn copy(self) -> Option<Decoded> {
        if let Some(bytes) = self.raw_bytes() {
            return Decoded::load(self.declaration, bytes).ok();
        }
        let mut decoded = None;
        self.lend_copy(&mut |copy| decoded = Decoded::of_held(copy));
        decoded
    }

    /// Queues a copy. False unless it is known to be `Clone`.
    pub(crate) fn copy_to(self, envelope: &Envelope<'_>, queue: &mut Queue) -> bool {
        let before = queue.words();
        match (self.content.raw(), envelope.receiver) {
            (None, _) => self.lend_copy(&mut |copy| queue.push_held(envelope, copy)),
            (Some(raw), None) => queue.push_unlimited(&mut Letter::raw(*envelope, raw)),
            (Some(_), Some(_)) => (self.copy().into_iter())
                .for_each(|copy| _ = copy.hand_to(|copy| queue.push_held(envelope, copy))),
        }
        queue.words() > before
    }

    /// Does nothing unless it has a Rust type that is known to be `Clone`. Runs the host's `clone`.
    fn lend_copy(self, work: &mut dyn FnMut(&mut Held<'_>)) {
        if let Some((
            Typed {
                copy: Some(copy), ..
            },
            event,
        )) = self.typed()
        {
            copy(event, work);
        }
    }

    /// The payload that [`Catalogue::decode_json`](crate::Catalogue::decode_json) reads.
    ///
    /// # Errors
    /// [`Error::NoCodec`], or [`Error::BadPayload`] if JSON cannot hold it.
    #[cfg(feature = "json")]
    pub fn to_json(self) -> Result<String, Error> {
        let codec = Codec::find(self.declaration)?;
        (codec.to_json)(self.content.typed().expect("only a Rust type has a codec"))
            .map_err(|error| super::codec::Flaw::whole(error).of(self.declaration))
    }
}

impl Held<'_> {
    /// Shows the event, unless it is raw or has gone.
    #[inline(always)]
    pub(crate) fn view<R>(&mut self, look: impl FnOnce(AnyEvent<'_>) -> R) -> Option<R> {
        self.look(
            #[inline(always)]
            |content| Some(look(AnyEvent::of_content(content, &[])?)),
        )?
    }

    /// Queues the event or, unless `may_move`, a copy. That runs the host's `clone`, and needs one.
    #[inline(always)]
    pub(crate) fn send_to(&mut self, queue: &mut Queue, envelope: &Envelope<'_>, may_move: bool) {
        if may_move {
            return queue.push_held(envelope, self);
        }
        std::hint::cold_path();
        let envelope = *envelope;
        self.view(|it| it.lend_copy(&mut |copy| queue.push_held(&envelope, copy)));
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
