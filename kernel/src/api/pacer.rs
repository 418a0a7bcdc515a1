//! The paced loop.

use std::ops::ControlFlow;
use std::time::Duration;

use crate::base::stats::StepReport;
use crate::kernel::Kernel;
use crate::services::pacing::schedule::Schedule;
use crate::services::pacing::{
    DEFAULT_MAX_CATCH_UP, FixedStep, PaceReport, SystemClock, TimeSource, Turn,
};

/// Steps a kernel at its tick rate.
///
/// Deadlines are absolute, so oversleeping never adds up. After a stall it runs steps back to back,
/// always of the same size; when it is further behind than it may catch up, it drops the rest of
/// that time and says so.
///
/// ```
/// # use std::ops::ControlFlow;
/// # use tickwright::{Kernel, Pacer, Tick};
/// let mut kernel = Kernel::<()>::builder().tick_rate(1000).build()?;
/// let paced = Pacer::new().run(&mut kernel, &mut (), |beat| match beat.report.tick {
///     Tick(5) => ControlFlow::Break(()),
///     _ => ControlFlow::Continue(()),
/// });
/// assert_eq!(paced.steps, 5);
/// # Ok::<(), tickwright::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Pacer<T = SystemClock> {
    time: T,
    max_catch_up: u32,
}

/// What the host is given after each paced step.
#[derive(Debug)]
#[non_exhaustive]
pub struct Beat<'a, W> {
    /// The kernel, between two steps.
    pub kernel: &'a mut Kernel<W>,
    /// The world.
    pub world: &'a mut W,
    /// What the step did.
    pub report: StepReport,
    /// How long after its time the step started, before any time was dropped.
    pub lateness: Duration,
    /// Time given up just before the step.
    pub dropped_time: Duration,
}

impl Pacer {
    /// A pacer on the system's clock.
    pub fn new() -> Self {
        Self::with_time_source(SystemClock::new())
    }
}

impl Default for Pacer {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: TimeSource> Pacer<T> {
    /// A pacer on another source of time.
    pub fn with_time_source(time: T) -> Self {
        let max_catch_up = DEFAULT_MAX_CATCH_UP;
        Self { time, max_catch_up }
    }

    /// The most steps that may be due at once. The default is 8, and 0 counts as 1.
    #[must_use]
    pub fn max_catch_up(mut self, steps: u32) -> Self {
        self.max_catch_up = steps.max(1);
        self
    }

    /// **Blocks** the thread to step the kernel, the first time at once, until `after_step` breaks
    /// or the kernel halts.
    pub fn run<W: 'static>(
        &mut self,
        kernel: &mut Kernel<W>,
        world: &mut W,
        mut after_step: impl FnMut(Beat<'_, W>) -> ControlFlow<()>,
    ) -> PaceReport {
        let mut schedule = Schedule::new(kernel.core.rate, self.time.now(), self.max_catch_up);
        let mut paced = PaceReport::default();
        loop {
            if self.time.now() < schedule.deadline() {
                self.time.sleep_until(schedule.deadline());
            }
            let Turn {
                lateness,
                dropped_time,
            } = schedule.begin_step(self.time.now(), &mut paced);
            paced.steps += 1;
            let report = kernel.step(world, schedule.rate.period());
            let halted = report.halted;
            let beat = Beat {
                kernel,
                world,
                report,
                lateness,
                dropped_time,
            };
            if after_step(beat).is_break() || halted {
                return paced;
            }
        }
    }
}

impl FixedStep {
    /// An accumulator at the kernel's tick rate.
    pub fn new<W>(kernel: &Kernel<W>) -> Self {
        Self::at(kernel.core.rate)
    }
}
