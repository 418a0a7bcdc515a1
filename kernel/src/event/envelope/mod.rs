//! Where an event comes from, and whom it is for.
//!
//! A plain event has no envelope and pays for none. A host says these things with a *wrapper*, such as [`Sent`].
//! Pushing takes that off, and writes what it said into the record's envelope.

mod opening;
mod receiver;
mod wrappers;

pub use opening::Opener;
pub(crate) use opening::{Copies, Opened, Outgoing, is_wrapper, open, release, rewrap, take_bare};
pub use receiver::{ClientId, Receiver, Side, Sides};
pub(crate) use wrappers::wrapper;
pub use wrappers::{Received, Sent};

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

/// What a record says about its event.
#[derive(Clone, Copy)]
pub struct Envelope<'a> {
    /// Where it came from.
    pub origin: Origin,
    /// The only scope whose listeners hear it.
    pub scope: Option<ScopeId>,
    /// Whom it was sent to.
    pub receiver: Option<&'a Receiver>,
    /// Its part in a request, or in a relay.
    pub role: Role,
    /// It is on its way to this bridge, and in the queue only to keep its place. So it is no part of the state.
    pub crossing: Option<BridgeId>,
}

/// An event's part in a request, or in a relay.
#[derive(Clone, Copy, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Role {
    /// It has none.
    #[default]
    None,
    /// It is the question with this ticket.
    Asks(RequestId),
    /// It is the answer to the question with this ticket.
    Answers(RequestId),
    /// The listener with this index passes on what it heard from another side, and is not to hear it again.
    Relays(u32),
}

impl Role {
    /// As it is stored, for whichever state reads it.
    pub(crate) fn without_epoch(self) -> Self {
        match self {
            Self::Asks(ticket) => Self::Asks(ticket.without_epoch()),
            Self::Answers(ticket) => Self::Answers(ticket.without_epoch()),
            Self::None | Self::Relays(_) => Self::None,
        }
    }

    #[inline(always)]
    fn or(self, other: Self) -> Self {
        match self {
            Self::None => other,
            _ => self,
        }
    }
}

impl<'a> Envelope<'a> {
    /// That of a plain event.
    pub const NONE: Self = Self {
        origin: Origin::Local,
        scope: None,
        receiver: None,
        role: Role::None,
        crossing: None,
    };

    pub(crate) fn is_none(&self) -> bool {
        matches!(
            self,
            Self {
                origin: Origin::Local,
                scope: None,
                receiver: None,
                role: Role::None,
                crossing: None
            }
        )
    }

    /// Whether dropping its receiver does anything.
    #[inline(always)]
    pub fn owns_data(&self) -> bool {
        matches!(self.receiver, Some(Receiver::Only(_) | Receiver::AllBut(_)))
    }

    /// Its receiver, if it goes to the outbox of a kernel on this side.
    #[inline]
    pub(crate) fn leaves_for(&self, here: Side) -> Option<&'a Receiver> {
        let is_received = matches!(self.origin, Origin::Network(_));
        (self.receiver).filter(|receiver| !is_received && receiver.reaches_beyond(here))
    }

    #[inline(always)]
    pub(crate) fn within(scope: Option<ScopeId>) -> Self {
        Self {
            scope,
            ..Self::NONE
        }
    }

    #[inline(always)]
    pub(crate) fn of_role(role: Role) -> Self {
        Self { role, ..Self::NONE }
    }

    /// For a question or an answer. It goes through the queue, behind what was published before.
    pub(crate) fn over(bridge: BridgeId) -> Self {
        Self {
            crossing: Some(bridge),
            ..Self::NONE
        }
    }
}
