//! What is in a kernel, as plain structs that can go to another thread.

use crate::base::time::Tick;
use crate::services::content::cvars::CvarInfo;
use crate::services::content::handlers::HandlerCensus;
use crate::tick::census::{ClockStats, EventStats, ModuleStats, TimerKindStats};

/// What was in a kernel at the end of one step; see [`Kernel::census`](crate::Kernel::census).
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Census {
    /// The step.
    pub tick: Tick,
    /// Whether the next will be [paused](crate::Kernel::pause).
    pub paused: bool,
    /// How many steps each [`Timing`](crate::Timing) covers: the latest that were timed without a break, less the paused.
    pub timed_steps: u64,
    /// Each type that is registered, listened to or has occurred, in no particular order.
    pub events: Vec<EventStats>,
    /// In the order of their ids.
    pub clocks: Vec<ClockStats>,
    /// In the order of declaration.
    pub timer_kinds: Vec<TimerKindStats>,
    /// In the order in which they run.
    pub modules: Vec<ModuleStats>,
    /// In the order of their names.
    pub cvars: Vec<CvarInfo>,
    /// The rows, the telemetry, the cache and the blackbox.
    pub handlers: HandlerCensus,
}
