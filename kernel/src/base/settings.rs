//! A kernel's settings, as its builder leaves them.

use std::time::Duration;

use crate::base::fault::FaultPolicy;
use crate::base::time::Ticks;

/// The settings that a step's result depends on.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub(crate) struct Rules {
    pub(crate) tick_rate_hz: u32,
    pub(crate) max_elapsed: Duration,
    pub(crate) timer_cap: u32,
    pub(crate) cascade_budget: u32,
    pub(crate) fault_policy: FaultPolicy,
    pub(crate) max_queue_bytes: usize,
    pub(crate) max_objects: u32,
    pub(crate) max_timers: u32,
}

#[derive(Clone, Debug)]
pub(crate) struct Settings {
    pub(crate) rules: Rules,
    pub(crate) seed: u64,
    pub(crate) identity: u16,
    pub(crate) lane_capacity_bytes: usize,
    pub(crate) max_lanes: usize,
    pub(crate) history: HistoryLimits,
}

/// How far back checkpoints are kept.
#[derive(Clone, Copy, Debug)]
pub(crate) struct HistoryLimits {
    pub(crate) max_steps: Ticks,
    pub(crate) max_bytes: usize,
}
