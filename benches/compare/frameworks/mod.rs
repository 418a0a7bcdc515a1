//! The peers that take long to build, each used as its best users would.

pub mod dirty;
pub mod dispatch;
pub mod periodic;
pub mod replicate;
pub mod rollback;
pub mod step;
pub mod timers;
