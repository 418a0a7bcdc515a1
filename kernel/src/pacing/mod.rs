//! Deciding when to step: inside the host's own loop, or in a loop of ours.

mod fixed_step;
mod pacer;
mod time_source;

pub use fixed_step::{FixedStep, StepsDue};
pub use pacer::{Beat, PaceReport, Pacer};
pub use time_source::{SystemClock, TimeSource};

/// How many steps may be run to catch up, unless the host says otherwise.
const DEFAULT_MAX_CATCH_UP: u32 = 8;
