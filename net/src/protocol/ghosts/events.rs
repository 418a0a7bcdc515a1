//! What the side that holds ghosts hears of them.

use serde::{Deserialize, Serialize};
use tickwright::{DirtyMask, Event, ObjectId, Tick};

use super::Ghost;
use super::class::Packed;
use crate::protocol::bits::Malformed;
use crate::protocol::names::Joined;

/// Any of the three in a journal, where the state is its own bits and so needs no serde.
#[derive(Serialize, Deserialize)]
struct Stored {
    object: ObjectId,
    tick: Tick,
    is_owned: bool,
    changed: DirtyMask,
    state: Packed,
}

macro_rules! ghost_events {
    ($($(#[$doc:meta])* $event:ident $ending:literal;)*) => {$(
        $(#[$doc])*
        #[doc = concat!("\n\nIts name is `ghost.<name>", $ending, "`.")]
        #[derive(Event, Clone, Debug, PartialEq, Serialize, Deserialize)]
        #[event(name = Self::JOINED.as_str(), audiences(all), codec, internal)]
        #[serde(into = "Stored", try_from = "Stored", bound = "")]
        #[non_exhaustive]
        pub struct $event<G: Ghost> {
            /// The sender's handle, which references and RPCs use too. It means nothing to this kernel.
            pub object: ObjectId,
            /// The sender's step that this is the outcome of.
            pub tick: Tick,
            /// Whether this side is the object's owner.
            pub is_owned: bool,
            /// The masks of the parts that came, some of which may be as they were.
            pub changed: DirtyMask,
            /// All of the ghost.
            pub state: G,
        }

        impl<G: Ghost> $event<G> {
            const JOINED: &'static Joined = &Joined::of(&["ghost.", G::NAME, $ending]);
        }

        impl<G: Ghost> From<$event<G>> for Stored {
            fn from($event { object, tick, is_owned, changed, state }: $event<G>) -> Self {
                Self { object, tick, is_owned, changed, state: Packed::of(&state, is_owned) }
            }
        }

        impl<G: Ghost> TryFrom<Stored> for $event<G> {
            type Error = Malformed;

            fn try_from(Stored { object, tick, is_owned, changed, state }: Stored) -> Result<Self, Malformed> {
                Ok(Self { object, tick, is_owned, changed, state: state.unpack(is_owned)? })
            }
        }
    )*};
}

ghost_events! {
    /// An object has come into this side's scope.
    GhostCreated ".created";
    /// A ghost has a newer state, or another owner. States between two of these may be skipped.
    /// When the sender's time goes back, each ghost gets one with the new tick and nothing changed.
    GhostUpdated ".updated";
    /// An object has left this side's scope or is gone, or the connection has ended. In the first two cases
    /// it has the last state that this side was allowed to see.
    GhostRemoved ".removed";
}

/// The ghost that another refers to has arrived, later than that reference did.
#[derive(Event, Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[event(name = "net.reference_resolved", audiences(all), codec, internal)]
#[non_exhaustive]
pub struct ReferenceResolved {
    /// The ghost with the reference.
    pub from: ObjectId,
    /// The one that has just been created.
    pub to: ObjectId,
}
