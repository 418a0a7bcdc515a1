//! Looking into a running kernel without changing its course.

mod census;
mod meters;

use std::fmt;
use std::mem;
use std::ops::ControlFlow;

pub use census::{
    Census, ClockStats, EventStats, ListenerStats, ModuleStats, TimerKindStats, Timing,
};
pub(crate) use meters::{Meter, Meters, Sample};

use crate::fault::contain;
use crate::{Culprit, Fault, Kernel, StepReport};

pub(crate) type Observer<W> = Box<dyn FnMut(Observation<'_, W>) -> ControlFlow<()> + Send>;

/// A step that has just ended; see [`Kernel::observe`].
pub struct Observation<'a, W> {
    /// The host's own data.
    pub world: &'a W,
    /// What the step did.
    pub report: &'a StepReport,
    /// The kernel, for its [`census`](Kernel::census) or any other question.
    pub kernel: &'a Kernel<W>,
    wants_timing: &'a mut bool,
}

impl<W> Observation<'_, W> {
    /// Has the next step take the [`Timing`] of each listener, timer kind and module. The figures add up
    /// for as long as each step asks again.
    ///
    /// Ordered events then take the dispatcher's slower path, in the same order.
    pub fn time_next_step(&mut self) {
        *self.wants_timing = true;
    }
}

impl<W> fmt::Debug for Observation<'_, W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Observation").field("report", self.report)).finish_non_exhaustive()
    }
}

impl<W: 'static> Kernel<W> {
    /// Calls `observer` after each step, paused and halted ones too, until it breaks. It can change
    /// nothing, so a run comes out the same with and without it.
    ///
    /// If it panics it is dropped, and the step's report has a fault to which no policy applies.
    ///
    /// ```
    /// use std::ops::ControlFlow;
    /// use tickwright::events::Ready;
    ///
    /// let mut kernel = tickwright::Kernel::<()>::builder().build()?;
    /// kernel.on(|_, _: &Ready| {});
    /// let (sender, censuses) = std::sync::mpsc::channel();
    /// kernel.observe(move |step| ControlFlow::Break(sender.send(step.kernel.census()).unwrap()));
    ///
    /// kernel.step(&mut (), kernel.period());
    /// let census = censuses.recv()?;
    /// let ready = census.events.iter().find(|event| &*event.name == "host.ready").unwrap();
    /// assert_eq!((ready.events, ready.listeners.len()), (1, 1));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn observe(
        &mut self,
        observer: impl FnMut(Observation<'_, W>) -> ControlFlow<()> + Send + 'static,
    ) {
        self.core.meters.is_observed = true;
        self.observers.push(Box::new(observer));
    }

    pub(crate) fn show_observers(&mut self, world: &W, report: &mut StepReport) {
        self.core.meters.sampler.count_step(report.paused);
        let (mut observers, mut wants_timing) = (mem::take(&mut self.observers), false);
        let mut faults = Vec::new();
        let ended = observers.extract_if(.., |observer| {
            let observation = Observation {
                world,
                report,
                kernel: self,
                wants_timing: &mut wants_timing,
            };
            let flow = contain(|| observer(observation));
            flow.map_err(|message| faults.push(message)) != Ok(ControlFlow::Continue(()))
        });
        let dropped = Vec::from_iter(ended.filter_map(|observer| contain(|| drop(observer)).err()));
        report
            .faults
            .extend(faults.into_iter().chain(dropped).map(|message| Fault {
                tick: report.tick,
                culprit: Culprit::Observer,
                message,
                blackbox: Vec::new(),
            }));
        self.observers = observers;
        self.core.meters.is_observed = !self.observers.is_empty();
        let is_timing = wants_timing && self.core.meters.is_observed;
        self.core.meters.sampler.turn(is_timing);
        self.dispatcher.divert_ordered(is_timing);
    }
}
