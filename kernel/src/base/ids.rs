//! The handles that errors, reports and envelopes name.

use std::fmt;
use std::hash::{Hash, Hasher};

use serde::{Deserialize, Serialize};

use crate::base::brand::Brand;
use crate::base::name_key::name_key;

/// The handle of a [`Scope`](crate::Scope) of any audience. Once the scope has ended, it refers to nothing for ever.
///
/// It means nothing to another kernel or another run, so it cannot be serialized: store the scope's path.
// | 63 ... generation ... 16 | 15 ... slot ... 0 |
// Generations start from the kernel's brand, in bits 32 to 62.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct ScopeId(pub(crate) u64);

/// Without the brand, on which no run may depend.
impl Hash for ScopeId {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.0 as u32).hash(state);
    }
}

impl ScopeId {
    /// The engine's own bus, which never ends.
    pub(crate) const ROOT: Self = Self(0);
    /// No scope's, since the root's slot has no later generation.
    pub(crate) const NONE: Self = Self(1 << u16::BITS);

    pub(crate) fn none() -> Self {
        Self::NONE
    }

    #[inline(always)]
    pub(crate) fn slot(self) -> u16 {
        self.0 as u16
    }

    /// `None` for the root.
    #[inline(always)]
    pub(crate) fn unless_root(self) -> Option<Self> {
        (self != Self::ROOT).then_some(self)
    }

    pub(crate) fn next_generation(self) -> Self {
        Self(self.0.wrapping_add(1 << u16::BITS))
    }
}

impl fmt::Debug for ScopeId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Scope({}v{})", self.slot(), (self.0 >> u16::BITS) as u16)
    }
}

/// Tells one kernel's bridges apart. Ids are never reused.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize,
)]
pub struct BridgeId(pub(crate) u64);

/// Tells one kernel's workers apart.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize,
)]
pub struct WorkerId(pub(crate) usize);

/// Whoever can be [asked](crate::Context::ask), and may fail or exit. Either id converts to one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub enum Worker {
    /// One that runs jobs on views.
    Job(WorkerId),
    /// The kernel beyond a bridge.
    Kernel(BridgeId),
}

impl From<WorkerId> for Worker {
    fn from(worker: WorkerId) -> Self {
        Self::Job(worker)
    }
}

impl From<BridgeId> for Worker {
    fn from(bridge: BridgeId) -> Self {
        Self::Kernel(bridge)
    }
}

/// Tells one kernel's requests apart. Ids rise in the order of asking, and are part of the state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct RequestId(pub(crate) u64);

/// An id is reused after a rollback, so on its way to a worker and back it is a *ticket*, whose top
/// bits count the states that the kernel has been given. Zero stands for the present one.
impl RequestId {
    pub(crate) const FIRST: Self = Self(0);
    pub(crate) const ALL: std::ops::Range<Self> = Self::FIRST..Self(u64::MAX);
    pub(crate) const EPOCH_SHIFT: u32 = 44;
    pub(crate) const MAX_STORED: u64 = 1 << (Self::EPOCH_SHIFT - 1);

    pub(crate) fn without_epoch(self) -> Self {
        Self(self.0 % (1 << Self::EPOCH_SHIFT))
    }

    pub(crate) fn next(self) -> Self {
        Self(self.0.saturating_add(1))
    }
}

/// Tells one kernel's lanes apart. Ids rise in the order of opening and are never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LaneId(pub(crate) u64);

/// The handle of a listener, for [`off`](crate::Kernel::off). Dropping it does nothing. Neither a spent
/// one nor another kernel's ever refers to a listener.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Subscription(pub(crate) ListenerId, pub(crate) Brand);

/// A subscription within its kernel.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ListenerId {
    pub(crate) index: u32,
    pub(crate) generation: u32,
}

impl ListenerId {
    /// Generations start at one.
    pub(crate) const SPENT: Self = Self {
        index: 0,
        generation: 0,
    };
}

impl fmt::Debug for Subscription {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Subscription({}v{})", self.0.index, self.0.generation)
    }
}

/// The number that stands for an event's name on a wire: the one declared, or else a hash of the
/// name, which is the same in every build.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize,
)]
pub struct Opcode(pub u32);

impl Opcode {
    pub(crate) const fn of(name: &str) -> Self {
        Self(name_key(name) as u32)
    }
}

impl fmt::Display for Opcode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A tag's number in one kernel; see [`Kernel::tag`](crate::Kernel::tag). It lasts as long as that
/// does, through every reload. The default is no tag, which no row serves.
///
/// It means nothing to another run, so it cannot be serialized: store the name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct TagId(pub(crate) u32, pub(crate) Brand);

impl TagId {
    pub(crate) const NONE: Self = Self::at(0);

    #[inline(always)]
    pub(crate) const fn at(index: u32) -> Self {
        Self(index, Brand::ANY)
    }

    #[inline(always)]
    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}
