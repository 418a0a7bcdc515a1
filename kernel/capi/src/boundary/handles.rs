//! Handles, and the checks that turn them into the kernel's own.

use std::hash::{BuildHasher, RandomState};

use tickwright::__private::capi::Bits;
use tickwright::{ClockId, ObjectId, RawEventType, Scope, Subscription, TagId, TimerId};

use super::tw_result::*;
use super::{Arg, Attempt, Failure, Guest, tw_kernel};

/// An object. Its `index` is dense from zero, for the host's own arrays.
///
/// It is simulation state: the same in every run, so events, timers and sections may hold it.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct tw_object {
    /// Its slot, which is reused.
    pub index: u32,
    /// Tells it from the slot's other objects.
    pub generation: u32,
}

/// A timer. Like an object, it is simulation state.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct tw_timer {
    /// Opaque.
    pub id: u64,
}

/// An event type.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct tw_event_type {
    /// Opaque.
    pub owner: u64,
    /// Opaque.
    pub id: u64,
}

/// A listener.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct tw_listener {
    /// Opaque.
    pub owner: u64,
    /// Opaque.
    pub id: u64,
}

/// A scope.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct tw_scope {
    /// Opaque.
    pub owner: u64,
    /// Opaque.
    pub id: u64,
}

/// A clock.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct tw_clock {
    /// Opaque.
    pub owner: u64,
    /// Opaque.
    pub id: u64,
}

/// A kind of timer.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct tw_timer_kind {
    /// Opaque.
    pub owner: u64,
    /// Opaque.
    pub id: u64,
}

/// A tag, which a row of a table maps to a handler.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct tw_tag {
    /// Opaque.
    pub owner: u64,
    /// Opaque.
    pub id: u64,
}

/// A place in the host's list of timer kinds.
#[derive(Clone, Copy)]
pub(crate) struct KindIndex(pub(crate) u64);

impl Bits for KindIndex {
    fn to_bits(self) -> u64 {
        self.0
    }

    fn from_bits(bits: u64) -> Self {
        Self(bits)
    }
}

/// Tells a kernel from all others, those that had its address too, with no global counter. Never zero.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Owner(u64);

impl Owner {
    pub(crate) fn new() -> Self {
        Self(RandomState::new().hash_one(()) | 1)
    }
}

#[cold]
#[inline(never)]
fn not_ours(owner: u64, what: &str) -> Failure {
    match owner {
        0 => Failure::null(what),
        _ => Failure::new(
            TW_ERROR_FOREIGN,
            format_args!("this {what} belongs to another kernel"),
        ),
    }
}

macro_rules! owned {
    ($($handle:ident: $inner:ty,)*) => {$(
        impl $handle {
            #[inline(always)]
            pub(crate) fn new(Owner(owner): Owner, inner: $inner) -> Self {
                Self { owner, id: inner.to_bits() }
            }

            #[inline(always)]
            pub(crate) fn if_of(self, Owner(owner): Owner) -> Option<$inner> {
                (self.owner == owner).then(|| Bits::from_bits(self.id))
            }

            #[inline(always)]
            pub(crate) fn of(self, owner: Owner) -> Attempt<$inner> {
                self.if_of(owner).ok_or_else(|| not_ours(self.owner, stringify!($handle)))
            }
        }
    )*};
}

owned! {
    tw_event_type: RawEventType,
    tw_listener: Subscription,
    tw_scope: Scope<Guest>,
    tw_clock: ClockId,
    tw_timer_kind: KindIndex,
    tw_tag: TagId,
}

impl Arg<*const tw_scope> {
    #[inline(always)]
    pub(crate) fn of(&self, host: &tw_kernel) -> Attempt<Option<Scope<Guest>>> {
        self.optional()
            .map(|scope| scope.of(host.owner))
            .transpose()
    }
}

impl tw_event_type {
    pub(crate) const NULL: Self = Self { owner: 0, id: 0 };

    /// For a batch, which has no kernel of its own.
    pub(crate) fn owner(self) -> Attempt<Owner> {
        (self.owner != 0)
            .then_some(Owner(self.owner))
            .ok_or_else(|| not_ours(0, "tw_event_type"))
    }
}

/// What a handle that the kernel does not know amounts to.
#[inline(always)]
pub(crate) fn found(was_found: bool) -> Attempt {
    was_found.then_some(()).ok_or(TW_ERROR_STALE.into())
}

// A target inside an event is read as one number.
const _: () = assert!(
    cfg!(target_endian = "little"),
    "`tw_object` needs its fields swapped"
);

impl From<ObjectId> for tw_object {
    #[inline(always)]
    fn from(object: ObjectId) -> Self {
        let bits = object.to_bits();
        Self {
            index: bits as u32,
            generation: (bits >> 32) as u32,
        }
    }
}

impl tw_object {
    #[inline(always)]
    pub(crate) fn or_null(self) -> ObjectId {
        ObjectId::from_bits(u64::from(self.generation) << 32 | u64::from(self.index))
    }

    #[inline(always)]
    pub(crate) fn id(self) -> Attempt<ObjectId> {
        Some(self.or_null())
            .filter(|&id| id != ObjectId::NULL)
            .ok_or(TW_ERROR_NULL.into())
    }
}

/// Timers' generations are odd and below 2³¹. This changes their bits 15 to 30, as
/// [`KernelBuilder::identity`](tickwright::KernelBuilder::identity) does those of objects.
#[inline(always)]
fn timer_mask(identity: u16) -> u64 {
    u64::from(identity) << (32 + 15)
}

impl tw_timer {
    #[inline(always)]
    pub(crate) fn new(identity: u16, timer: TimerId) -> Self {
        Self {
            id: timer.to_bits() ^ timer_mask(identity),
        }
    }

    #[inline(always)]
    pub(crate) fn of(self, identity: u16) -> Attempt<TimerId> {
        (self.id != 0)
            .then(|| Bits::from_bits(self.id ^ timer_mask(identity)))
            .ok_or(TW_ERROR_NULL.into())
    }
}
