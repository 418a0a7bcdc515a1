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
    /// A file holds bytes alone, and is not trusted when it is read.
    pub(crate) fn is_for_a_file(self) -> bool {
        matches!(self, Self::Save | Self::Journal)
    }

    /// The run is to be repeated exactly, so nothing may be left out or start afresh.
    pub(crate) fn repeats_a_run(self) -> bool {
        self == Self::Journal
    }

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
