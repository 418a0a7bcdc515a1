//! What the host does between two steps, and when it stops.

use std::ops::ControlFlow;
use std::thread;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use tickwright::events::QuitRequested;
use tickwright::{Fault, Kernel, StepReport};

use super::Outputs;
use crate::host::failure::Failure;
use crate::host::fleet::Membership;
use crate::host::listeners;
use crate::host::options::MatchOptions;
use crate::host::report::{MatchReport, StepMeter};
use crate::host::stopping::Stopping;
use crate::host::terminal::Printer;
use crate::world::World;

/// One run of a match: its options, its files and its measurements.
pub struct MatchRun {
    pub options: MatchOptions,
    pub printer: Printer,
    pub(super) outputs: Outputs,
    pub(super) membership: Option<Membership>,
    stopping: Stopping,
    has_asked_to_quit: bool,
    meter: StepMeter,
    /// The next step starts more than a period late.
    is_late: bool,
    /// The beginning of the first step, and the end of the last.
    span: Option<(Instant, Instant)>,
    progress: ProgressBar,
    /// The faults of the step that halted the kernel.
    last_faults: Option<Vec<Fault>>,
}

impl MatchRun {
    pub(super) fn new(
        options: MatchOptions,
        outputs: Outputs,
        stopping: Stopping,
        printer: Printer,
        membership: Option<Membership>,
    ) -> Self {
        let progress = if options.shows_progress() {
            progress_bar(options.ticks().0)
        } else {
            ProgressBar::hidden()
        };
        Self {
            options,
            printer,
            outputs,
            membership,
            stopping,
            has_asked_to_quit: false,
            meter: StepMeter::new(),
            is_late: false,
            span: None,
            progress,
            last_faults: None,
        }
    }

    pub fn steps(&self) -> u64 {
        self.meter.steps
    }

    pub fn note_lateness(&mut self, lateness: Duration) {
        self.is_late = lateness > self.options.game.rate().period();
    }

    pub(super) fn after_step(
        &mut self,
        kernel: &mut Kernel<World>,
        world: &mut World,
        mut report: StepReport,
    ) -> ControlFlow<()> {
        let now = Instant::now();
        let start = (self.span).map_or_else(|| now - report.phases.total(), |(start, _)| start);
        self.span = Some((start, now));
        listeners::print_replies(&mut report, &self.printer);
        // Its world may be half changed, so nothing more is written from it.
        if report.halted {
            self.last_faults = Some(report.faults);
            return ControlFlow::Break(());
        }
        report
            .faults
            .iter()
            .for_each(|fault| self.printer.warn(fault));
        self.outputs.write_requested(kernel, world);
        // As an event, so that a recording has it.
        if self.stopping.has_begun() && !self.has_asked_to_quit {
            let tick = report.tick.0;
            self.printer
                .log(move |r#match| tracing::info!(r#match, tick, "stopping"));
            self.has_asked_to_quit = kernel.publish(QuitRequested).is_ok();
        }
        if let Some(membership) = &mut self.membership {
            membership.advertise(kernel, world, now);
        }
        profiling::finish_frame!();
        self.meter.late_steps += u64::from(self.is_late);
        if !report.paused {
            self.meter.record(kernel, world, &report);
            self.progress.inc(1);
        } else if self.options.fast {
            thread::sleep(kernel.period());
        }
        // What changed in a pause reaches the clients only with a full step.
        if world.host.quit && report.paused {
            kernel.resume();
            return ControlFlow::Continue(());
        }
        match self.meter.steps < self.options.ticks().0 && !world.host.quit {
            true => ControlFlow::Continue(()),
            false => ControlFlow::Break(()),
        }
    }

    pub(super) fn report(
        &mut self,
        kernel: &mut Kernel<World>,
        world: &World,
    ) -> Result<MatchReport, Failure> {
        self.progress.finish_and_clear();
        if let Some(faults) = self.last_faults.take() {
            let causes = faults.into_iter().map(Failure::Fault);
            return Err(Failure::Several(causes.chain([Failure::Halted]).collect()));
        }
        let (wall, hash) = (
            self.span.map_or(Duration::ZERO, |(start, end)| end - start),
            kernel.state_hash(world)?,
        );
        let broker = self
            .membership
            .as_ref()
            .map(|membership| membership.link.stats());
        Ok(MatchReport::new(
            kernel,
            hash,
            world,
            &self.meter,
            broker,
            wall,
        ))
    }
}

/// Drawn on standard error, and only if that is a terminal.
fn progress_bar(ticks: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("playing {bar:40} tick {pos} of {len}");
    ProgressBar::new(ticks).with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
}
