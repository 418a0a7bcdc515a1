//! Deciding when to step: inside the host's own loop, in a loop of ours, or on threads that many kernels share.

mod agenda;
mod fixed_step;
pub(crate) mod schedule;
mod scheduler;
mod time_source;

pub use fixed_step::{FixedStep, StepsDue};
pub use schedule::{PaceReport, Turn};
pub use scheduler::{EndedMatch, Scheduler};
pub use time_source::{SystemClock, TimeSource};

/// How many steps may be run to catch up, unless the host says otherwise.
pub(crate) const DEFAULT_MAX_CATCH_UP: u32 = 8;
