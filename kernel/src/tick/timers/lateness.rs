//! Telling a backlog that keeps growing from a burst that is draining.
//!
//! Neither figure is enough alone. A burst gets later and later while its count falls, and the count of
//! repeaters stops rising once all are due. So a backlog is growing if, over a stretch long enough for all that
//! waited to expire, it has become later and no smaller.

use std::time::Duration;

/// The shortest stretch, in the time of its steps.
const MIN_STRETCH: Duration = Duration::from_secs(2);

/// What the cap has held back in one step.
#[derive(Clone, Copy)]
pub(super) struct Backlog {
    pub(super) timers: usize,
    /// How overdue the oldest is, on its own clock.
    pub(super) lateness: Duration,
}

pub(super) struct Stretch {
    first: Backlog,
    time: Duration,
    expiries: usize,
    /// At the last report of this backlog.
    reported: Duration,
}

pub(super) enum BacklogVerdict {
    /// The stretch goes on.
    Open,
    /// Another has begun.
    Harmless,
    /// The same, and the backlog is twice as late as when it was last reported.
    Growing,
}

impl Stretch {
    pub(super) fn new(first: Backlog) -> Self {
        Self {
            first,
            time: Duration::ZERO,
            expiries: 0,
            reported: Duration::ZERO,
        }
    }

    pub(super) fn add_step(
        &mut self,
        period: Duration,
        expiries: u32,
        now: Backlog,
    ) -> BacklogVerdict {
        self.time += period;
        self.expiries += expiries as usize;
        if self.time < MIN_STRETCH || self.expiries < self.first.timers {
            return BacklogVerdict::Open;
        }
        let has_grown = now.timers >= self.first.timers && now.lateness > self.first.lateness;
        let is_news = has_grown && now.lateness / 2 >= self.reported;
        *self = Self {
            reported: if is_news { now.lateness } else { self.reported },
            ..Self::new(now)
        };
        if is_news {
            BacklogVerdict::Growing
        } else {
            BacklogVerdict::Harmless
        }
    }
}
