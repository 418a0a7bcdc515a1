//! Which side may send something.

use tickwright::Side;

/// Who may send a ghost or an RPC. A peer that sends one the other way loses its connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// The server.
    ToClients,
    /// Any client.
    ToServer,
    /// Either.
    Both,
}

impl Direction {
    pub(crate) fn allows(self, sender: Side) -> bool {
        self == Self::Both || (self == Self::ToClients) == (sender == Side::Server)
    }

    pub(crate) fn reversed(self) -> Self {
        match self {
            Self::ToClients => Self::ToServer,
            Self::ToServer => Self::ToClients,
            Self::Both => Self::Both,
        }
    }
}
