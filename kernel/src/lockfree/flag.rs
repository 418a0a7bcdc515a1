//! One bit by which a thread tells another that something has happened. Wait-free; no unsafe code.
//!
//! A thread that finds the flag raised also sees all that each raising thread did before. So a loop that
//! looks at its stop flag *before* a turn finds, in its last turn, everything that preceded the stop.

use crate::base::shim::AtomicBool;
use crate::base::shim::Ordering::{Acquire, Release};

/// Starts lowered.
#[derive(Debug, Default)]
pub struct Flag(AtomicBool);

impl Flag {
    /// Wakes nobody.
    #[inline]
    pub fn raise(&self) {
        // Release: pairs with `is_raised` and `take`. A store would cut off an earlier thread's release.
        self.0.swap(true, Release);
    }

    /// Whether it has been raised.
    #[inline]
    pub fn is_raised(&self) -> bool {
        // Acquire: pairs with `raise`.
        self.0.load(Acquire)
    }

    /// Lowers the flag, and returns whether it was raised.
    #[inline]
    pub(crate) fn take(&self) -> bool {
        // Acquire: pairs with `raise`.
        self.0.swap(false, Acquire)
    }
}
