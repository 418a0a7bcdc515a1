//! The sides of a network, and sets of them.

use std::ops::Deref;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// Tells a server's clients apart. The host picks the numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ClientId(pub u64);

/// One party of a networked game. A kernel is the server until it is
/// [told otherwise](crate::Kernel::set_side).
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub enum Side {
    /// The server.
    #[default]
    Server,
    /// One of its clients.
    Client(ClientId),
}

impl From<ClientId> for Side {
    fn from(client: ClientId) -> Self {
        Self::Client(client)
    }
}

/// Whom an event is for; see [`Context::send`](crate::Context::send).
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Receiver {
    /// The server.
    Server,
    /// One client.
    Client(ClientId),
    /// These sides.
    Only(Sides),
    /// The server and all clients, except for these sides.
    AllBut(Sides),
    /// The server and all clients.
    Everyone,
}

impl Receiver {
    /// These sides or clients.
    pub fn only(sides: impl IntoIterator<Item: Into<Side>>) -> Self {
        Self::Only(sides.into_iter().map(Into::into).collect())
    }

    /// Everyone but these sides or clients.
    pub fn all_but(sides: impl IntoIterator<Item: Into<Side>>) -> Self {
        Self::AllBut(sides.into_iter().map(Into::into).collect())
    }

    /// Whether the event is for `side`.
    #[inline]
    pub fn includes(&self, side: impl Into<Side>) -> bool {
        let side = side.into();
        match self {
            Self::Server => side == Side::Server,
            Self::Client(client) => side == Side::Client(*client),
            Self::Only(sides) => sides.binary_search(&side).is_ok(),
            Self::AllBut(sides) => sides.binary_search(&side).is_err(),
            Self::Everyone => true,
        }
    }

    /// Whether the event may be for any side but `here`.
    #[inline]
    pub(crate) fn reaches_beyond(&self, here: Side) -> bool {
        match self {
            Self::Server | Self::Client(_) => !self.includes(here),
            Self::Only(sides) => sides.iter().any(|&side| side != here),
            Self::AllBut(_) | Self::Everyone => true,
        }
    }
}

impl From<Side> for Receiver {
    fn from(side: Side) -> Self {
        match side {
            Side::Server => Self::Server,
            Side::Client(client) => Self::Client(client),
        }
    }
}

impl From<ClientId> for Receiver {
    fn from(client: ClientId) -> Self {
        Self::Client(client)
    }
}

/// A sorted set of sides. Collecting more than one allocates; cloning never does.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(from = "Vec<Side>", into = "Vec<Side>")]
pub struct Sides(Storage);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Storage {
    Few(Option<Side>),
    Many(Arc<[Side]>),
}

impl FromIterator<Side> for Sides {
    fn from_iter<I: IntoIterator<Item = Side>>(sides: I) -> Self {
        let mut sides = sides.into_iter().fuse();
        let first = sides.next();
        let Some(second) = sides.find(|&side| Some(side) != first) else {
            return Self(Storage::Few(first));
        };
        let mut all = Vec::from_iter(sides.chain(first).chain([second]));
        all.sort_unstable();
        all.dedup();
        Self(Storage::Many(all.into()))
    }
}

impl Deref for Sides {
    type Target = [Side];

    fn deref(&self) -> &[Side] {
        match &self.0 {
            Storage::Few(side) => side.as_slice(),
            Storage::Many(sides) => sides,
        }
    }
}

impl From<Vec<Side>> for Sides {
    fn from(sides: Vec<Side>) -> Self {
        sides.into_iter().collect()
    }
}

impl From<Sides> for Vec<Side> {
    fn from(sides: Sides) -> Self {
        sides.to_vec()
    }
}
