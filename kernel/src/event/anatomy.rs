//! Where things lie inside an event, so that the dispatcher can read them without knowing its type.
#![allow(unsafe_code)]

use std::any::TypeId;
use std::marker::PhantomData;
use std::mem::offset_of;

use super::Event;
use super::envelope::{Received, Scoped};

/// Byte offsets into an `E`.
///
/// Unsafe code trusts them. So the fields are private, and one that is made for a type fits no other.
pub struct Anatomy<E> {
    content: Option<Content>,
    target: Option<usize>,
    of: PhantomData<fn(E) -> E>,
}

/// The event inside a wrapper whose only other field is a heading, which is `Copy`.
#[derive(Clone, Copy)]
struct Content {
    type_id: TypeId,
    offset: usize,
    is_plain: bool,
    sender: Option<usize>,
    scope: Option<usize>,
}

impl<E> Anatomy<E> {
    /// Nothing is known.
    pub const OPAQUE: Self = Self {
        content: None,
        target: None,
        of: PhantomData,
    };

    /// For `#[derive(Event)]`.
    ///
    /// # Safety
    /// Every `E` has an `ObjectId` at `offset`.
    pub const unsafe fn with_target(offset: usize) -> Self {
        Self {
            target: Some(offset),
            ..Self::OPAQUE
        }
    }

    /// A wrapper around another wrapper stays opaque.
    const fn around<Inner: Event>(
        offset: usize,
        sender: Option<usize>,
        scope: Option<usize>,
    ) -> Self {
        if Inner::DETAILS.opener.is_some() {
            return Self::OPAQUE;
        }
        let content = Content {
            type_id: TypeId::of::<Inner>(),
            offset,
            is_plain: Inner::DETAILS.is_copy.is_some() && Inner::DETAILS.codec.is_some(),
            sender,
            scope,
        };
        let target = match Inner::DETAILS.anatomy.target {
            Some(target) => Some(offset + target),
            None => None,
        };
        Self {
            content: Some(content),
            target,
            of: PhantomData,
        }
    }

    /// The type of the event inside, where it lies, and whether it is `Copy` and has a codec.
    pub const fn content(&self) -> Option<(TypeId, usize, bool)> {
        match self.content {
            Some(content) => Some((content.type_id, content.offset, content.is_plain)),
            None => None,
        }
    }

    /// Where the `Side` lies that sent the event inside, and the `ScopeId` that it is for.
    pub const fn heading(&self) -> (Option<usize>, Option<usize>) {
        match self.content {
            Some(content) => (content.sender, content.scope),
            None => (None, None),
        }
    }

    /// Where the `ObjectId` lies that the event is aimed at.
    pub const fn target(&self) -> Option<usize> {
        self.target
    }
}

impl<E: Event> Anatomy<Received<E>> {
    pub(super) const RECEIVED: Self = Self::around::<E>(
        offset_of!(Received<E>, event),
        Some(offset_of!(Received<E>, sender)),
        None,
    );
}

impl<E: Event> Anatomy<Scoped<E>> {
    pub(super) const SCOPED: Self = Self::around::<E>(
        offset_of!(Scoped<E>, event),
        None,
        Some(offset_of!(Scoped<E>, scope)),
    );
}
