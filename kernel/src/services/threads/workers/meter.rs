//! A worker's statistics.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use crate::base::ids::{LaneId, WorkerId};
use crate::base::stats::WorkerStats;
use crate::base::time::Ticks;

/// The tick writes them, relaxed, since they guard no data.
pub(crate) struct WorkerMeter {
    pub(super) id: WorkerId,
    pub(super) name: Arc<str>,
    pub(super) lockstep: bool,
    /// Written by the job. It is only a hint to a step that waits, which looks again after each nap.
    pub(super) is_fanning_out: AtomicBool,
    lane: LaneId,
    results: AtomicU64,
    ticks_behind: AtomicU64,
    max_ticks_behind: AtomicU64,
}

impl WorkerMeter {
    pub(super) fn new(id: WorkerId, name: Arc<str>, lane: LaneId, lockstep: bool) -> Self {
        let (results, ticks_behind, max_ticks_behind) = Default::default();
        Self {
            id,
            name,
            lockstep,
            is_fanning_out: AtomicBool::new(false),
            lane,
            results,
            ticks_behind,
            max_ticks_behind,
        }
    }

    pub(crate) fn stats(&self) -> WorkerStats {
        WorkerStats {
            id: self.id,
            name: self.name.to_string(),
            lane: self.lane,
            lockstep: self.lockstep,
            results: self.results.load(Relaxed),
            ticks_behind: Ticks(self.ticks_behind.load(Relaxed)),
            max_ticks_behind: Ticks(self.max_ticks_behind.load(Relaxed)),
        }
    }

    pub(super) fn count_result(&self) {
        self.results.fetch_add(1, Relaxed);
    }

    pub(super) fn set_behind(&self, ticks: Ticks) {
        self.ticks_behind.store(ticks.0, Relaxed);
        if ticks.0 > self.max_ticks_behind.load(Relaxed) {
            self.max_ticks_behind.store(ticks.0, Relaxed);
        }
    }
}
