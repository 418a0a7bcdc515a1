//! Where an event has its target, so that the dispatcher can read that without knowing the type.
#![allow(unsafe_code)]

use std::marker::PhantomData;

/// What is known of the target of an `E`.
///
/// Unsafe code trusts it. So the fields are private, and one that is made for a type fits no other.
pub struct Anatomy<E>(Target, PhantomData<fn(E) -> E>);

enum Target {
    /// Only [`Event::target`](super::Event::target) can tell.
    Hidden,
    None,
    Offset(usize),
}

impl<E> Anatomy<E> {
    /// Nothing is known.
    pub const OPAQUE: Self = Self(Target::Hidden, PhantomData);

    /// No `E` has a target.
    pub const UNTARGETED: Self = Self(Target::None, PhantomData);

    /// For `#[derive(Event)]`.
    ///
    /// # Safety
    /// Every `E` has an `ObjectId` at `offset`.
    pub const unsafe fn with_target(offset: usize) -> Self {
        Self(Target::Offset(offset), PhantomData)
    }

    /// Where the `ObjectId` lies that the event is aimed at.
    pub const fn target_offset(&self) -> Option<usize> {
        match self.0 {
            Target::Offset(offset) => Some(offset),
            Target::Hidden | Target::None => None,
        }
    }

    pub(crate) const fn is_opaque(&self) -> bool {
        matches!(self.0, Target::Hidden)
    }
}
