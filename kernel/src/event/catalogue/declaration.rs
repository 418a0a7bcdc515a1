//! All that is known about one event type.

use std::any::{TypeId, type_name};
use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use super::{Codec, IsCopy, Member};
use crate::base::ids::Opcode;
use crate::base::object_id::ObjectId;
use crate::erased::{EventRef, Held, hold};
use crate::event::anatomy::Anatomy;
use crate::event::envelope::{Opened, Opener, open};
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
    pub(crate) target_offset: Option<usize>,
    pub(crate) align_bytes: usize,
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
    pub(super) copy: Option<LendCopy>,
    pub(super) member: Option<fn(EventRef<'_>) -> &Member>,
    /// Only for a type whose anatomy does not tell.
    pub(super) target: Option<fn(EventRef<'_>) -> Option<ObjectId>>,
    /// Only for a wrapper.
    pub(super) open: Option<fn(EventRef<'_>) -> Opened<'_>>,
}

type LendCopy = fn(EventRef<'_>, &mut dyn FnMut(&mut Held<'_>));

/// The event that a function of its own type's declaration was given.
#[inline]
pub(super) fn own<E: Event>(event: EventRef<'_>) -> &E {
    (event.get()).expect("an event goes with its own type's declaration")
}

/// The functions in [`Typed`]. They are no closures, which would be compiled again wherever the declaration is named.
struct CodeOf<E>(PhantomData<E>);

impl<E: Event> CodeOf<E> {
    fn copy(event: EventRef<'_>, work: &mut dyn FnMut(&mut Held<'_>)) {
        if let Some(copy) = const { E::DETAILS.copy } {
            hold(copy(own(event)), work);
        }
    }

    fn member(event: EventRef<'_>) -> &Member {
        let (_, member) = const { E::DETAILS.member }.expect("only a family is asked");
        member(own(event))
    }

    fn target(event: EventRef<'_>) -> Option<ObjectId> {
        own::<E>(event).target()
    }

    fn open(event: EventRef<'_>) -> Opened<'_> {
        open(own::<E>(event))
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
            align_bytes: align_of::<E>(),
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
                target: match details.anatomy.is_opaque() && details.opener.is_none() {
                    true => Some(CodeOf::<E>::target),
                    false => None,
                },
                open: match details.opener {
                    Some(_) => Some(CodeOf::<E>::open),
                    None => None,
                },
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
            align_bytes: config.layout.align(),
            form: Form::Raw(event_type),
        }
    }

    /// Its dotted name. A family's members have this name, a dot and their own.
    #[inline]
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
