//! Running to a given time with no threads and no pacing.

use crate::base::error::Error;
use crate::base::fault::Fault;
use crate::base::stats::Counts;
use crate::base::time::Time;
use crate::kernel::Kernel;
use crate::tick::passage::Passage;
use crate::tick::timers::clocks::ClockId;

/// The most faults that a run's report spells out. All are counted.
const MAX_FAULTS: usize = 64;

/// What [`Kernel::run_until`] did.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RunReport {
    /// Whether the clock got there, and all that was due by then has expired.
    pub has_arrived: bool,
    /// The steps that were run.
    pub steps: u64,
    /// The idle ones that were passed over.
    pub idle_steps: u64,
    /// What happened in them.
    pub counts: Counts,
    /// The first 64 faults.
    pub faults: Vec<Fault>,
}

impl<W: 'static> Kernel<W> {
    /// Steps by the period, as fast as it can, until `clock` shows `time` and no timer or event is
    /// left over. For offline simulation and tests.
    ///
    /// While no event waits, it jumps to the step in which the next timer is due. The tick and all
    /// clocks come out as if each step had run, but the modules, the workers and the lanes get a turn
    /// only in those that do.
    ///
    /// It gives up after `max_steps` that ran, if the kernel is paused or halts, or if the clock stands
    /// and no timer is left to start it.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # use tickwright::{ClockId, Expiry, Kernel, Time};
    /// let mut kernel = Kernel::<u32>::builder().build()?;
    /// let chime = kernel.add_timer_kind("chime", |cx, _: Expiry<()>| *cx.world += 1)?;
    /// let hour = Duration::from_secs(3600);
    /// kernel.schedule_repeating(chime, hour, hour, ())?;
    ///
    /// let mut chimes = 0;
    /// let run = kernel.run_until(&mut chimes, ClockId::REAL, Time::on_day(7, Duration::ZERO), 1000)?;
    /// assert_eq!((chimes, run.steps), (7 * 24, 1 + 7 * 24));
    /// # Ok::<(), tickwright::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::Foreign`] for the clock.
    pub fn run_until(
        &mut self,
        world: &mut W,
        clock: ClockId,
        time: Time,
        max_steps: u64,
    ) -> Result<RunReport, Error> {
        let (mut run, period) = (RunReport::default(), self.period());
        loop {
            let timers = self.core.unwatched().timers.unwatched();
            let until_due = timers.real_nanos_until_due();
            let clock = timers
                .clock(clock)
                .ok_or(Error::Foreign { what: "clock" })?;
            let (is_there, until_there) = (clock.now >= time.0, clock.real_nanos_until(time.0));
            let is_busy = !self.core.has_begun
                || self.core.queued > 0
                || self.core.attention
                || self.dispatcher.has_news(&self.core);
            // A timer that is due again at once, step after step, must not keep the run going for ever.
            run.has_arrived =
                is_there && !self.is_behind && (run.steps > 0 || !is_busy && until_due != Some(0));
            let nanos = if is_busy || is_there {
                Some(0)
            } else {
                until_due.into_iter().chain(until_there).min()
            };
            let Some(nanos) = nanos.filter(|_| {
                !(run.has_arrived || run.steps == max_steps || self.core.paused || self.core.halted)
            }) else {
                return Ok(run);
            };
            let idle_steps = nanos.saturating_sub(1) / period.as_nanos() as u64;
            let report = self.step_by(world, Passage::Time(idle_steps, period), None);
            run.steps += 1;
            run.idle_steps += idle_steps;
            run.counts += report.counts;
            let room = MAX_FAULTS - run.faults.len();
            run.faults.extend(report.faults.into_iter().take(room));
        }
    }
}
