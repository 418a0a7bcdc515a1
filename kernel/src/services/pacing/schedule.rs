//! The deadlines of one kernel's steps.

use std::time::Duration;

use crate::base::time::Rate;

/// How a paced run went.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct PaceReport {
    /// Steps run.
    pub steps: u64,
    /// Steps that started more than one period after their time.
    pub late_steps: u64,
    /// Time given up in all.
    pub dropped_time: Duration,
}

/// How punctual a step is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Turn {
    /// How long after its time the step started, before any time was dropped.
    pub lateness: Duration,
    /// Time given up just before the step.
    pub dropped_time: Duration,
}

pub(crate) struct Schedule {
    pub(crate) rate: Rate,
    origin: Duration,
    /// The number of the next step. Dropped steps count too.
    place: u64,
    max_catch_up: u32,
}

impl Schedule {
    pub(crate) fn new(rate: Rate, origin: Duration, max_catch_up: u32) -> Self {
        Self {
            rate,
            origin,
            place: 0,
            max_catch_up,
        }
    }

    pub(crate) fn deadline(&self) -> Duration {
        self.origin.saturating_add(self.rate.length_of(self.place))
    }

    /// Moves past the step that starts `now`, and any that are dropped for it.
    pub(crate) fn begin_step(&mut self, now: Duration, paced: &mut PaceReport) -> Turn {
        let lateness = now.saturating_sub(self.deadline());
        let dropped_steps = self
            .rate
            .steps_in(lateness)
            .saturating_sub((self.max_catch_up - 1).into());
        let dropped_time = self.rate.length_of(dropped_steps);
        self.place = self.place.saturating_add(dropped_steps).saturating_add(1);
        paced.late_steps += u64::from(lateness > self.rate.period());
        paced.dropped_time = paced.dropped_time.saturating_add(dropped_time);
        Turn {
            lateness,
            dropped_time,
        }
    }
}
