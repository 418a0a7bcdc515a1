//! What state is being written for.

use super::Checking;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// Leaves out the timers that are not persistent.
    Save,
    /// Copies the events, and the payloads that have no codec.
    Snapshot,
    /// Has who is connected, in place of what the workers hold.
    Journal,
    /// Is never read, so has no shapes, and leaves out the payloads that have no codec.
    Hash,
}

impl Purpose {
    pub(crate) fn has_workers(self) -> bool {
        matches!(self, Self::Save | Self::Snapshot)
    }

    pub(crate) fn checking(self) -> Checking {
        match self {
            Self::Save | Self::Journal => Checking::Later,
            Self::Snapshot => Checking::IfUnsure,
            Self::Hash => Checking::Hashing,
        }
    }
}
