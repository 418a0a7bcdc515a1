//! All that stands around the tick.

pub(crate) mod content;
pub(crate) mod events;
pub(crate) mod observe;
pub(crate) mod pacing;
pub(crate) mod persist;
pub(crate) mod threads;
