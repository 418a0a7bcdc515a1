//! Telling one kernel's handles from another's.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{BuildHasher, Hash, Hasher, RandomState};

/// A kernel's mark on those of its handles that are no part of the state.
///
/// It is random, since there is no global counter. So that no run depends on it, all brands compare, hash and
/// print alike, and only `admits` tells them apart.
#[derive(Clone, Copy, Default)]
pub(crate) struct Brand(u32);

impl Brand {
    /// For a handle that is known to be the kernel's own, or that every kernel has.
    pub(crate) const ANY: Self = Self(0);

    pub(crate) fn new() -> Self {
        Self((RandomState::new().hash_one(()) as u32).max(1))
    }

    #[inline]
    pub(crate) fn bits(self) -> u32 {
        self.0
    }

    /// Whether the kernel with this brand takes a handle with that one.
    #[inline(always)]
    pub(crate) fn admits(self, handles: Self) -> bool {
        handles.0 == self.0 || handles.0 == Self::ANY.0
    }
}

impl PartialEq for Brand {
    #[inline(always)]
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Brand {}

impl PartialOrd for Brand {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Brand {
    fn cmp(&self, _: &Self) -> Ordering {
        Ordering::Equal
    }
}

impl Hash for Brand {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

impl fmt::Debug for Brand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("_")
    }
}
