//! Where an event comes from, and whom it is for.
//!
//! A plain event has no envelope and pays for none. One that has travels inside a *wrapper*, which
//! is itself an event, so every lane, queue and batch carries it as it is. A wrapper that adds
//! only a sender or a scope is a *heading*, which the ordered loop reads in place. Any other is opened
//! on the dispatcher's general path.

mod held;
mod receiver;
mod wrappers;

pub use held::Opener;
pub(crate) use held::{Contents, Held, Look, Sink, look_at, pass};
pub use receiver::{ClientId, Receiver, Side, Sides};
pub use wrappers::{Received, Sent};
pub(crate) use wrappers::{Resealed, Scoped, wrapper};

use crate::base::ids::{BridgeId, RequestId, ScopeId};

/// Where the event that is being delivered came from; see [`Context::origin`](crate::Context::origin).
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    serde::Serialize,
    serde::Deserialize,
)]
#[non_exhaustive]
pub enum Origin {
    /// This kernel, its host or one of its lanes.
    #[default]
    Local,
    /// That side of the network, as a [`Received`] said.
    Network(Side),
    /// The kernel at the far end of that bridge.
    Bridge(BridgeId),
}

impl Origin {
    /// Whether the handles in its events are another kernel's, and so say nothing about objects here.
    #[inline(always)]
    pub(crate) fn has_own_objects(self) -> bool {
        matches!(self, Self::Bridge(_) | Self::Network(Side::Server))
    }
}

/// What an event's wrappers said about it.
#[derive(Clone, Default)]
pub(crate) struct Envelope {
    pub(crate) origin: Origin,
    /// The only scope whose listeners hear it.
    pub(crate) scope: Option<ScopeId>,
    pub(crate) receiver: Option<Receiver>,
    pub(crate) role: Role,
}

/// An event's part in a request, or in a relay.
#[derive(Clone, Copy, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub(crate) enum Role {
    #[default]
    None,
    Asks(RequestId),
    Answers(RequestId),
    /// It is on its way to this bridge, and in the queue only to keep its place.
    Crosses(BridgeId),
    /// The listener with this index passes on what it heard from another side, and is not to hear it again.
    Relays(u32),
}

impl Role {
    /// As it is stored, for whichever state reads it.
    pub(crate) fn without_epoch(self) -> Self {
        match self {
            Self::Asks(ticket) => Self::Asks(ticket.without_epoch()),
            Self::Answers(ticket) => Self::Answers(ticket.without_epoch()),
            Self::Relays(_) => Self::None,
            Self::None | Self::Crosses(_) => self,
        }
    }
}

impl Envelope {
    /// Its receiver, if it goes to the outbox of a kernel on this side.
    #[inline]
    pub(crate) fn leaves_for(&self, here: Side) -> Option<&Receiver> {
        let is_received = matches!(self.origin, Origin::Network(_));
        (self.receiver.as_ref()).filter(|receiver| !is_received && receiver.reaches_beyond(here))
    }

    pub(crate) fn within(scope: ScopeId) -> Self {
        Self {
            scope: Some(scope),
            ..Self::default()
        }
    }

    pub(crate) fn from(origin: Origin) -> Self {
        Self {
            origin,
            ..Self::default()
        }
    }
}
