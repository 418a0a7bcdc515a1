//! What makes a type an event.

pub(crate) mod anatomy;
pub(crate) mod audience;
pub(crate) mod catalogue;
pub(crate) mod copies;
pub(crate) mod declaring;
pub(crate) mod digests;
pub(crate) mod envelope;
pub(crate) mod precedents;
pub(crate) mod raw;
pub(crate) mod refused;
pub(crate) mod request;
pub(crate) mod stored;

pub use tickwright_derive::Event;

pub(crate) use declaring::kernel_events;

use crate::base::name_key::name_key;
use crate::base::object_id::ObjectId;
use catalogue::{Declaration, Details};

/// A message that lanes carry and listeners receive. Implement it with `#[derive(Event)]`.
///
/// An event may be of any size and may own data, which is dropped exactly once.
///
/// ```
/// use tickwright::{Event, ObjectId};
///
/// #[derive(Event)]
/// #[event(name = "combat.hit")]
/// struct Hit {
///     #[event(target)]
///     victim: ObjectId,
///     damage: u32,
/// }
///
/// assert_eq!(Hit::NAME, "combat.hit");
/// ```
pub trait Event: Sized + Send + 'static {
    /// The dotted name that identifies the type in reports and across builds.
    const NAME: &'static str;

    /// A hash of the type's size and alignment and of its own fields' names, types and places. It
    /// does not look inside the fields, and its value may change between releases of Tickwright.
    const FINGERPRINT: u64;

    /// The rest of what the derive declares; read it through [`Declaration`](crate::Declaration).
    #[doc(hidden)]
    const DETAILS: Details<Self> = Details::NONE;

    /// The derive makes it a static where it can, so that its code is compiled only in the crate that has the type.
    #[doc(hidden)]
    const DECLARATION: &'static Declaration = &Declaration::describe::<Self>();

    /// [`Ordered`] or [`Batched`].
    type Delivery: Delivery;

    /// The object that the event is aimed at. No listener is called once that object is gone, or
    /// if this panics. That is not checked for an event that came from the server or over a bridge,
    /// whose handles are another kernel's.
    #[inline]
    fn target(&self) -> Option<ObjectId> {
        None
    }
}

/// How the events of a type reach their listeners: [`Ordered`] or [`Batched`].
pub trait Delivery: sealed::Sealed {}

/// One event at a time, in order of arrival across types. Any listener may stop the event.
#[derive(Debug)]
pub enum Ordered {}

/// All of a phase's events as one slice, after its ordered events, type by type in the order of
/// registration. A batch cannot be stopped.
///
/// Events that a scope published, or that came from the network or over a bridge, follow in a slice
/// for each such source.
#[derive(Debug)]
pub enum Batched {}

impl Delivery for Ordered {}
impl Delivery for Batched {}

mod sealed {
    pub trait Sealed {
        const BATCHED: bool;
    }

    impl Sealed for super::Ordered {
        const BATCHED: bool = false;
    }

    impl Sealed for super::Batched {
        const BATCHED: bool = true;
    }
}

#[inline(always)]
pub(crate) const fn is_batched<E: Event>() -> bool {
    <E::Delivery as sealed::Sealed>::BATCHED
}

/// Used by `#[derive(Event)]`.
pub const fn fingerprint(shape: &str, numbers: &[usize]) -> u64 {
    let mut hash = name_key(shape);
    let mut index = 0;
    while index < numbers.len() {
        hash = crate::base::rng::mix(hash, numbers[index] as u64);
        index += 1;
    }
    hash
}
