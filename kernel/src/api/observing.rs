//! Looking into a running kernel without changing its course.

use std::ops::ControlFlow;
use std::path::Path;
use std::{fmt, mem};

use crate::base::error::Error;
use crate::base::fault::{Culprit, Fault, contain};
use crate::base::stats::StepReport;
use crate::base::time::Time;
use crate::base::zones::Zones;
use crate::kernel::Kernel;
use crate::services::observe::census::Census;
use crate::services::observe::trace::{Trace, TraceConfig};
use crate::tick::census::{ClockStats, EventStats};
use crate::tick::meters::Strays;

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
    /// Has the next step take the [`Timing`](crate::Timing) of each listener, timer kind and module. The figures add up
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
        self.dispatcher.expect_timing(is_timing);
    }

    /// Copies out what is in the kernel now. Allocates, and takes time in proportion to its types, listeners,
    /// tags and variables, but not to its objects or timers.
    pub fn census(&self) -> Census {
        let (core, timing_of) = (&self.core, self.core.meters.sampler.reader());
        let mut events = self.dispatcher.census(core, &timing_of);
        let mut strays = core.meters.strays.clone();
        let add_strays = |event: &mut EventStats, strays: Strays| {
            event.events += strays.unrouted;
            event.unheard = strays.unheard;
            event.skipped = strays.skipped;
        };
        for event in &mut events {
            add_strays(event, strays.remove(&event.name).unwrap_or_default());
        }
        for (name, strays) in strays {
            let unrouted = EventStats {
                name,
                ..EventStats::default()
            };
            add_strays(events.push_mut(unrouted), strays);
        }
        let clocks = core.timers.clocks().map(|clock| ClockStats {
            name: clock.name.clone(),
            time: Time(clock.now),
            speed: clock.speed,
            holds: (clock.holds().map(|(name, count)| (name.to_owned(), count))).collect(),
        });
        let has_backlog = self.stats.timer_backlog > 0;
        Census {
            tick: core.tick,
            paused: core.paused,
            timed_steps: core.meters.sampler.full_steps,
            events,
            clocks: clocks.collect(),
            timer_kinds: (self.timer_callbacks).census(&core.timers, has_backlog, &timing_of),
            modules: self.modules.census(&timing_of),
            cvars: self.cvars().cloned().collect(),
            handlers: self.handlers().census(),
        }
    }

    /// A handle with which any thread can add zones, or set the profiler.
    pub fn zones(&self) -> Zones {
        self.core.zones.clone()
    }

    /// Starts to write a timeline of steps, phases, modules and workers' jobs, with a track for each
    /// thread, in the JSON format that Perfetto and Chrome read.
    ///
    /// A thread of its own does the writing, and no step waits or allocates for it. Starting it **blocks**
    /// on the disk. An earlier trace is kept: `trace.json` becomes `trace.1.json`, and so on.
    ///
    /// ```
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("trace.json");
    /// let mut kernel = tickwright::Kernel::<()>::builder().build()?;
    /// let trace = kernel.trace(&path, tickwright::TraceConfig::default())?;
    /// kernel.step(&mut (), kernel.period());
    /// assert_eq!(trace.finish()?.files, [path]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::File`], also if the file holds something other than a trace; [`Error::Spawn`]; or
    /// [`Error::LimitReached`] if there is a trace or a [`Profiler`](crate::Profiler) already.
    pub fn trace(&self, path: impl AsRef<Path>, mut config: TraceConfig) -> Result<Trace, Error> {
        Error::check_room(
            "profiler or trace",
            self.core.zones.has_profiler().into(),
            1,
        )?;
        config.budget.get_or_insert(self.period());
        Trace::start(self.zones(), path.as_ref(), config)
    }
}
