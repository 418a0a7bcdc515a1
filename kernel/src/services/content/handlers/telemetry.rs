//! Counts and times for each tag.

use std::sync::Arc;
use std::time::Duration;

use super::Handlers;
use crate::base::ids::TagId;
use crate::base::outcome::Outcome;
use crate::base::sorting::sort_by;
use crate::base::time::Tick;

#[derive(Default)]
pub(super) struct TagCounts {
    executions: u64,
    total_cycles: u64,
    worst_cycles: u64,
    last_run: Tick,
    failures: u64,
    condition_failures: u64,
}

impl TagCounts {
    #[inline(always)]
    pub(super) fn add(&mut self, tick: Tick, cycles: u64, is_failure: bool) {
        self.executions += 1;
        self.total_cycles = self.total_cycles.wrapping_add(cycles);
        self.worst_cycles = self.worst_cycles.max(cycles);
        self.last_run = tick;
        self.failures += u64::from(is_failure);
    }
}

/// How one tag's executions have gone. Their times include their conditions and sub-tags.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Telemetry {
    /// The tag. It is empty for all names from outside that no row served.
    pub tag: Arc<str>,
    /// How often it was asked for, whatever came of that.
    pub executions: u64,
    /// The time of all those.
    pub total: Duration,
    /// Their mean.
    pub mean: Duration,
    /// The longest.
    pub worst: Duration,
    /// The step of the latest.
    pub last_run: Tick,
    /// Those that were [failures](crate::Status::is_failure).
    pub failures: u64,
    /// Those that a condition of the row or of the handler turned down.
    pub condition_failures: u64,
}

impl Handlers {
    /// Each tag that has been executed, in the order of their names.
    pub fn telemetry(&self) -> Vec<Telemetry> {
        let mut all = self.unsorted_telemetry();
        sort_by(&mut all, |a, b| a.tag.cmp(&b.tag));
        all
    }

    pub(super) fn unsorted_telemetry(&self) -> Vec<Telemetry> {
        let time_of = self.clock.converter();
        let tallies = (0..)
            .map(TagId::at)
            .zip(self.seats.iter().map(|seat| &seat.tally));
        Vec::from_iter(
            tallies
                .filter(|(_, tally)| tally.executions > 0)
                .map(|(tag, tally)| Telemetry {
                    tag: self.tags.name(tag).clone(),
                    executions: tally.executions,
                    total: time_of(tally.total_cycles),
                    mean: time_of(tally.total_cycles / tally.executions),
                    worst: time_of(tally.worst_cycles),
                    last_run: tally.last_run,
                    failures: tally.failures,
                    condition_failures: tally.condition_failures,
                }),
        )
    }

    pub(crate) fn reset_telemetry(&mut self) {
        self.seats
            .iter_mut()
            .for_each(|seat| seat.tally = TagCounts::default());
        self.cache.reset_counts();
    }

    #[cold]
    pub(super) fn count_unmet(&mut self, tag: TagId, outcome: Outcome) -> Outcome {
        self.seats[tag.index()].tally.condition_failures += 1;
        outcome
    }
}
