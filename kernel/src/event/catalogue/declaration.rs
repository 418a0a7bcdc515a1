//! All that is known about one event type.

use std::any::{Any, TypeId, type_name};
use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use super::{Codec, Decoded, IsCopy, Member};
use crate::base::ids::Opcode;
use crate::base::object_id::ObjectId;
use crate::erased::{One, Queue, Reader};
use crate::event::anatomy::Anatomy;
use crate::event::envelope::{Envelope, Look, Opener, Sink, look_at, pass};
use crate::event::raw::{RawEventConfig, RawEventType};
use crate::event::request::RequestParts;
use crate::event::{Event, is_batched};

/// A field of a struct, or a variant of an enum.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Field {
    /// Its name, or in a tuple its position.
    pub name: &'static str,
    /// Its type as the source spells it; for a variant, what it holds.
    pub type_name: &'static str,
    /// The first paragraph of its doc comment.
    pub description: &'static str,
}

/// Used by `#[derive(Event)]`.
pub const fn field(
    name: &'static str,
    type_name: &'static str,
    description: &'static str,
) -> Field {
    Field {
        name,
        type_name,
        description,
    }
}

/// What `#[derive(Event)]` found, beyond the name.
#[expect(missing_docs, reason = "hidden; `Declaration` explains each")]
pub struct Details<E> {
    pub description: &'static str,
    pub fields: &'static [Field],
    pub audiences: Option<&'static [&'static str]>,
    pub opcode: Option<u32>,
    pub is_bridged: bool,
    pub is_brokered: bool,
    pub is_internal: bool,
    pub copy: Option<fn(&E) -> E>,
    pub is_copy: Option<IsCopy<E>>,
    pub request: Option<fn() -> RequestParts>,
    pub codec: Option<Codec>,
    pub member: Option<(&'static str, MemberOf<E>)>,
    pub reply: Option<&'static str>,
    /// For the types that only wrap another event.
    pub opener: Option<Opener<E>>,
    pub anatomy: Anatomy<E>,
}

type MemberOf<E> = fn(&E) -> &Member;

impl<E> Details<E> {
    /// Those of a type that declares nothing.
    pub const NONE: Self = Self {
        description: "",
        fields: &[],
        audiences: Some(&[]),
        opcode: None,
        is_bridged: false,
        is_brokered: false,
        is_internal: false,
        copy: None,
        is_copy: None,
        request: None,
        codec: None,
        member: None,
        reply: None,
        opener: None,
        anatomy: Anatomy::OPAQUE,
    };
}

/// What an event type declares; see [`Catalogue`](crate::Catalogue).
#[derive(Clone)]
pub struct Declaration {
    name: Cow<'static, str>,
    description: &'static str,
    fields: &'static [Field],
    audiences: Option<&'static [&'static str]>,
    pub(super) opcode: Option<Opcode>,
    is_batched: bool,
    is_bridged: bool,
    is_brokered: bool,
    is_internal: bool,
    pub(super) member_field: Option<&'static str>,
    pub(super) reply: Option<&'static str>,
    /// Where a run-time type has its target.
    pub(super) target_offset: Option<usize>,
    pub(crate) form: Form,
}

#[derive(Clone, Copy)]
pub(crate) enum Form {
    Typed(Typed),
    Raw(RawEventType),
}

/// The code that knows the type.
#[derive(Clone, Copy)]
pub(crate) struct Typed {
    type_id: TypeId,
    rust_name: fn() -> &'static str,
    pub(crate) codec: Option<Codec>,
    request: Option<fn() -> RequestParts>,
    pub(super) copy: Option<fn(&dyn Any) -> Option<Decoded>>,
    pub(super) member: Option<fn(&dyn Any) -> Option<&Member>>,
    /// `None` for a wrapper.
    pub(super) target: Option<fn(&dyn Any) -> Option<ObjectId>>,
    /// Takes the reader's next event, and hands it to the sink without its wrappers.
    pub(crate) open: fn(&mut Reader<'_>, Envelope, Sink<'_>),
    look: fn(&mut Reader<'_>, Option<&mut Queue>, &mut Envelope, Look<'_>),
}

impl Typed {
    /// Takes the reader's next event, shows what is in its wrappers, and moves it to the queue.
    #[inline]
    pub(crate) fn look(&self, reader: &mut Reader<'_>, keep: Option<&mut Queue>, look: Look<'_>) {
        (self.look)(reader, keep, &mut Envelope::default(), look);
    }
}

/// The event that a function of its own type's declaration was given.
#[inline]
pub(super) fn own<E: Event>(event: &dyn Any) -> &E {
    (event.downcast_ref()).expect("an event goes with its own type's declaration")
}

/// The functions in [`Typed`]. They are no closures, which would be compiled again wherever the declaration is named.
struct CodeOf<E>(PhantomData<E>);

impl<E: Event> CodeOf<E> {
    fn copy(event: &dyn Any) -> Option<Decoded> {
        let copy = const { E::DETAILS.copy }?;
        Some(Decoded::new(copy(own(event))))
    }

    fn member(event: &dyn Any) -> Option<&Member> {
        let (_, member) = const { E::DETAILS.member }?;
        Some(member(own(event)))
    }

    fn target(event: &dyn Any) -> Option<ObjectId> {
        own::<E>(event).target()
    }

    fn open(reader: &mut Reader<'_>, envelope: Envelope, sink: Sink<'_>) {
        if let Some(event) = reader.take::<E>() {
            pass(event, envelope, sink);
        }
    }

    fn look(
        reader: &mut Reader<'_>,
        keep: Option<&mut Queue>,
        envelope: &mut Envelope,
        look: Look<'_>,
    ) {
        if let Some(event) = reader.take::<E>() {
            look_at(&event, envelope, look);
            if let Some(queue) = keep {
                queue.push_unlimited(&mut One::new(event));
            }
        }
    }
}

impl Declaration {
    /// The declaration of `E`.
    #[inline(always)]
    pub const fn of<E: Event>() -> &'static Self {
        E::DECLARATION
    }

    /// Used by `#[derive(Event)]`.
    #[doc(hidden)]
    pub const fn describe<E: Event>() -> Self {
        let details = E::DETAILS;
        Self {
            name: Cow::Borrowed(E::NAME),
            description: details.description,
            fields: details.fields,
            audiences: details.audiences,
            opcode: match (details.codec, details.opcode) {
                (None, _) => None,
                (Some(_), None) => Some(Opcode::of(E::NAME)),
                (Some(_), Some(number)) => Some(Opcode(number)),
            },
            is_batched: is_batched::<E>(),
            is_bridged: details.is_bridged,
            is_brokered: details.is_brokered,
            is_internal: details.is_internal,
            member_field: match details.member {
                Some((name, _)) => Some(name),
                None => None,
            },
            reply: details.reply,
            target_offset: None,
            form: Form::Typed(Typed {
                type_id: TypeId::of::<E>(),
                rust_name: type_name::<E>,
                codec: details.codec,
                request: details.request,
                copy: match details.copy {
                    Some(_) => Some(CodeOf::<E>::copy),
                    None => None,
                },
                member: match details.member {
                    Some(_) => Some(CodeOf::<E>::member),
                    None => None,
                },
                target: match details.opener {
                    Some(_) => None,
                    None => Some(CodeOf::<E>::target),
                },
                open: CodeOf::<E>::open,
                look: CodeOf::<E>::look,
            }),
        }
    }

    pub(crate) fn raw(config: &RawEventConfig, event_type: RawEventType) -> Self {
        Self {
            name: Cow::Owned(config.name.clone()),
            description: "",
            fields: &[],
            audiences: (!config.is_granted_to_all).then_some(&[]),
            opcode: Some(Opcode::of(&config.name)),
            is_batched: false,
            is_bridged: false,
            is_brokered: false,
            is_internal: false,
            member_field: None,
            reply: None,
            target_offset: config.target_offset,
            form: Form::Raw(event_type),
        }
    }

    /// Its dotted name. A family's members have this name, a dot and their own.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The first paragraph of its doc comment.
    pub fn description(&self) -> &str {
        self.description
    }

    /// Its fields, or an enum's variants.
    pub fn fields(&self) -> &[Field] {
        self.fields
    }

    /// The names of the audiences that it is granted to, or `None` if it is granted to all.
    pub fn audiences(&self) -> Option<&[&str]> {
        self.audiences
    }

    /// Its number on a wire. `None` without a codec, and for a run-time type whose number another
    /// had already.
    pub fn opcode(&self) -> Option<Opcode> {
        self.opcode
    }

    /// Whether its listeners get slices.
    pub fn is_batched(&self) -> bool {
        self.is_batched
    }

    /// Whether it crosses bridges.
    pub fn is_bridged(&self) -> bool {
        self.is_bridged
    }

    /// Whether it reaches other machines through a message broker.
    pub fn is_brokered(&self) -> bool {
        self.is_brokered
    }

    /// Whether only code may raise it, so that the console refuses to publish it.
    pub fn is_internal(&self) -> bool {
        self.is_internal
    }

    /// Whether it is a [`Request`](crate::Request).
    pub fn is_request(&self) -> bool {
        self.reply.is_some()
    }

    /// Whether each of its events belongs to a [`Member`].
    pub fn is_family(&self) -> bool {
        self.member_field.is_some()
    }

    /// Its handle, if it was registered at run time.
    pub fn raw_type(&self) -> Option<RawEventType> {
        match self.form {
            Form::Typed(_) => None,
            Form::Raw(event_type) => Some(event_type),
        }
    }

    pub(crate) fn has_codec(&self) -> bool {
        !matches!(self.form, Form::Typed(Typed { codec: None, .. }))
    }

    /// For a request, or for its reply.
    pub(crate) fn request_parts(&self) -> Option<RequestParts> {
        match self.form {
            Form::Typed(typed) => typed.request.map(|parts| parts()),
            Form::Raw(_) => None,
        }
    }

    /// Whether it is a run-time type of that size.
    pub(crate) fn takes(&self, bytes: &[u8]) -> bool {
        matches!(self.form, Form::Raw(raw) if raw.record(bytes).is_ok())
    }

    /// `None` is the engine, which hears everything.
    pub(crate) fn is_granted_to(&self, audience: Option<&str>) -> bool {
        (self.audiences.zip(audience)).is_none_or(|(granted, name)| granted.contains(&name))
    }

    pub(crate) fn is_same_type(&self, other: &Self) -> bool {
        match (self.form, other.form) {
            (Form::Typed(own), Form::Typed(other)) => own.type_id == other.type_id,
            _ => false,
        }
    }

    pub(super) fn rust_name(&self) -> &'static str {
        match self.form {
            Form::Typed(typed) => (typed.rust_name)(),
            Form::Raw(_) => "a run-time type",
        }
    }
}

impl fmt::Debug for Declaration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Declaration").field("name", &self.name)).finish_non_exhaustive()
    }
}
