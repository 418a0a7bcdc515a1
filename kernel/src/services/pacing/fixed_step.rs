//! The accumulator for hosts with their own loop.

use std::time::Duration;

use super::DEFAULT_MAX_CATCH_UP;
use crate::base::time::Rate;

/// Turns frames of any length into whole steps of a fixed one, without drift.
///
/// ```
/// # use std::time::Duration;
/// # use tickwright::{FixedStep, Kernel};
/// let mut kernel = Kernel::<()>::builder().tick_rate(100).build()?;
/// let mut fixed = FixedStep::new(&kernel);
///
/// let due = fixed.advance(Duration::from_millis(25));
/// for _ in 0..due.steps {
///     kernel.step(&mut (), kernel.period());
/// }
/// assert_eq!((due.steps, fixed.fraction()), (2, 0.5));
/// # Ok::<(), tickwright::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct FixedStep {
    rate: Rate,
    max_catch_up: u32,
    /// All the frames so far, and the steps run or dropped for them. Working from totals is what
    /// keeps rounding from adding up.
    elapsed: Duration,
    steps: u64,
}

/// What a frame calls for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct StepsDue {
    /// Steps to run now, each of the kernel's [`period`](crate::Kernel::period).
    pub steps: u32,
    /// Time given up because catching up would take too many steps.
    pub dropped_time: Duration,
}

impl FixedStep {
    pub(crate) fn at(rate: Rate) -> Self {
        Self {
            rate,
            max_catch_up: DEFAULT_MAX_CATCH_UP,
            elapsed: Duration::ZERO,
            steps: 0,
        }
    }

    /// The most steps for one frame. The default is 8, and 0 counts as 1.
    #[must_use]
    pub fn max_catch_up(mut self, steps: u32) -> Self {
        self.max_catch_up = steps.max(1);
        self
    }

    /// Adds a frame's time, and takes out the whole steps.
    pub fn advance(&mut self, frame_time: Duration) -> StepsDue {
        self.elapsed = self.elapsed.saturating_add(frame_time);
        let due = self.rate.steps_in(self.elapsed) - self.steps;
        self.steps += due;
        let steps = due.min(self.max_catch_up.into());
        StepsDue {
            steps: steps as u32,
            dropped_time: self.rate.length_of(due - steps),
        }
    }

    /// How much of the next step has accumulated, from 0 to 1, for interpolating.
    pub fn fraction(&self) -> f32 {
        let rest = self.elapsed.saturating_sub(self.rate.length_of(self.steps));
        rest.div_duration_f32(self.rate.period()).min(1.0)
    }
}
