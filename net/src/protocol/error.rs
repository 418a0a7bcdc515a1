//! What can go wrong on this side.

use std::borrow::Cow;
use std::fmt::Debug;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};
use tickwright::{Event, Side};

/// Why an [`Endpoint`](crate::Endpoint) could not be made.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SetupError {
    /// The schema has this flaw.
    #[error("the schema cannot be used: {0}")]
    Schema(String),
    /// This setting is outside its range.
    #[error("{0}")]
    OutOfRange(String),
    /// The kernel would not give it a lane or its tap.
    #[error(transparent)]
    Kernel(#[from] tickwright::Error),
}

impl SetupError {
    pub(crate) fn check<T: PartialOrd + Debug>(
        what: &str,
        value: T,
        range: RangeInclusive<T>,
    ) -> Result<(), Self> {
        match range.contains(&value) {
            true => Ok(()),
            false => Err(Self::OutOfRange(format!(
                "{what} must be from {:?} to {:?}, and is {value:?}",
                range.start(),
                range.end()
            ))),
        }
    }
}

/// Something of this side's was not sent as it was given.
///
/// [`Endpoint::send`](crate::Endpoint::send) returns it. Otherwise it comes as an event: each sort at
/// most once a second for each name, while [`Endpoint::errors`](crate::Endpoint::errors) counts all. If nothing
/// listens to the event, it is a [`Fault`](tickwright::Fault) of the step, to which no policy applies.
#[derive(Event, Clone, Debug, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
#[event(name = "net.error", audiences(all), codec, internal)]
#[non_exhaustive]
pub enum NetError {
    /// The schema lacks this ghost or RPC, or does not let this side send it.
    #[error("the schema does not let this side send {name}")]
    Undeclared {
        /// Its name.
        name: Cow<'static, str>,
    },
    /// An RPC was not sent, or a part of a ghost stays as it was. Unless the RPC was unguaranteed or a call, or
    /// this was returned to its sender, its receivers' connections are closed. A ghost with a part that is too large
    /// from the start is left out until it is marked and fits.
    #[error("{name} takes {size_bytes} bytes, and the limit is {limit_bytes}")]
    TooLarge {
        /// Its name.
        name: Cow<'static, str>,
        /// Its size, or that of the ghost's part.
        size_bytes: usize,
        /// The most that it may have.
        limit_bytes: usize,
    },
    /// A number was outside its range, and the nearest was sent in its place.
    #[error("a number in {name} is outside its range, and was clamped")]
    Clamped {
        /// The name of the ghost or the RPC.
        name: Cow<'static, str>,
    },
    /// An RPC's `Serialize` refused, or that or its `Pack` panicked. That ends as `TooLarge` does. Or a private
    /// object's last state is withheld, because its record may have been cleared before it was described.
    #[error("{name} cannot be written: {cause}")]
    Unwritable {
        /// Its name.
        name: Cow<'static, str>,
        /// Why.
        cause: String,
    },
    /// An RPC's target is not replicated, or was destroyed and left no record that tells who may see it.
    #[error("the target of {name} is not replicated")]
    NoGhost {
        /// The RPC's name.
        name: Cow<'static, str>,
    },
    /// More objects are in a peer's scope than it accepts. The rest follow as others leave.
    #[error("more than {limit} objects are in the scope of {peer:?}")]
    TooManyGhosts {
        /// The peer.
        peer: Side,
        /// Its [limit](crate::EndpointBuilder::max_ghosts).
        limit: u32,
    },
    /// The host's [rule](crate::EndpointBuilder::scope_rule) panicked, which counts as out of scope.
    #[error("the rule of scope panicked")]
    RulePanicked,
    /// A receiver names a peer that is not connected. Peers leave at any time, so this is never an event.
    #[error("{peer:?} is not connected")]
    NotConnected {
        /// The peer.
        peer: Side,
    },
}

impl NetError {
    pub(crate) fn repeats(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::TooLarge { name, .. }, Self::TooLarge { name: other, .. }) => name == other,
            _ => self == other,
        }
    }
}
