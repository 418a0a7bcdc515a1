//! What an execution carries.

use crate::base::ids::TagId;
use crate::base::object_id::ObjectId;
use crate::event::Event;
use crate::event::catalogue::AnyEvent;

/// A tag to execute, with who caused that, whom it is about, and a payload. A [`TagId`] converts to
/// one with nothing else.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
#[must_use]
pub struct Call<'a> {
    /// The tag that is asked for, also where a wildcard's row serves it.
    pub tag: TagId,
    /// Who caused it, or [`ObjectId::NULL`]. The kernel does not check that it lives.
    pub instigator: ObjectId,
    /// Whom it is about, likewise.
    pub target: ObjectId,
    /// Any event, which is borrowed and not published.
    pub payload: Option<AnyEvent<'a>>,
}

impl<'a> Call<'a> {
    /// With no instigator, target or payload.
    #[inline]
    pub fn new(tag: TagId) -> Self {
        Self {
            tag,
            instigator: ObjectId::NULL,
            target: ObjectId::NULL,
            payload: None,
        }
    }

    /// With this instigator.
    #[inline]
    pub fn by(self, instigator: ObjectId) -> Self {
        Self { instigator, ..self }
    }

    /// With this target.
    #[inline]
    pub fn at(self, target: ObjectId) -> Self {
        Self { target, ..self }
    }

    /// With this payload.
    #[inline]
    pub fn with<E: Event>(self, payload: &'a E) -> Self {
        Self {
            payload: Some(AnyEvent::of(payload)),
            ..self
        }
    }

    /// The same instigator, target and payload, for a sub-tag.
    #[inline]
    pub fn to(&self, tag: TagId) -> Self {
        Self { tag, ..*self }
    }

    /// The payload, if it is an `E`.
    #[inline]
    pub fn payload<E: Event>(&self) -> Option<&'a E> {
        self.payload?.get()
    }
}

impl From<TagId> for Call<'_> {
    #[inline]
    fn from(tag: TagId) -> Self {
        Self::new(tag)
    }
}
