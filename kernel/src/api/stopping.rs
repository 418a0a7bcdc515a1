//! The two ways in which a kernel stops: shutting down, and halting after a fault.

use std::mem;

use crate::base::fault::{Culprit, Fault};
use crate::base::stats::LaneStats;
use crate::base::stats::StepReport;
use crate::base::stopwatch::Stopwatch;
use crate::event::Event;
use crate::kernel::Kernel;
use crate::services::persist::saving::SAVE_LANE;
use crate::services::threads::tap::Showing;
use crate::tick::context::Context;
use crate::tick::events::{Alert, Crash, ShutDown, ShuttingDown};
use crate::tick::passage::Passage;

impl<W: 'static> Kernel<W> {
    /// Closes the lanes and the bridges' ways in for good, and delivers what they had accepted in a step like a
    /// [paused](Self::pause) one. A save that follows therefore lacks nothing.
    ///
    /// ```
    /// # use tickwright::{Event, Kernel};
    /// #[derive(Event)]
    /// #[event(name = "shop.paid")]
    /// struct Paid(u32);
    ///
    /// let (mut kernel, mut gold) = (Kernel::<u32>::builder().build()?, 0);
    /// kernel.add_section("gold", |gold| gold, |gold| gold)?;
    /// kernel.on(|cx, paid: &Paid| *cx.world += paid.0);
    /// kernel.lane("network")?.push(Paid(5))?;
    ///
    /// kernel.close_lanes(&mut gold);
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("last.save");
    /// kernel.save_to(&gold, &path)?.wait()?;
    /// assert_eq!((kernel.shutdown(&mut gold).faults, gold), (vec![], 5));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn close_lanes(&mut self, world: &mut W) -> StepReport {
        self.inlets.close();
        self.step_by(world, Passage::Delivery, None)
    }

    /// Ends the kernel without losing what it has accepted. No time passes.
    ///
    /// 1. Waits for lockstep results and saves, and closes all lanes. Unfinished free-running
    ///    jobs are abandoned. A push that overlaps the closing is either delivered or refused.
    /// 2. Delivers [`ShuttingDown`], what was published, and what the lanes hold. Any recording takes that in, with one more
    ///    step if events were waiting, and then ends.
    /// 3. Cancels the open requests, ends all scopes and timers, and delivers [`ShutDown`].
    /// 4. Hands all that was sent to the outbox and the bridges. What waits for a worker is dropped.
    /// 5. Writes the handlers' [report](crate::HandlerSettings::report_at_shutdown), if asked to.
    /// 6. Drops the kernel, which **blocks** until its threads have ended.
    ///
    /// A halted kernel delivers nothing. For a last save, call [`close_lanes`](Self::close_lanes) first: it is a
    /// fault if a lane holds events that a save since the last step lacks.
    pub fn shutdown(mut self, world: &mut W) -> StepReport {
        self.workers.wait_for_lockstep();
        self.workers.abandon_unfinished();
        self.state().finish_saves();
        self.lanes.shut_down();
        self.report_unsaved_lanes();
        (self.core.unwatched().services.moving).begin_shutdown(self.savers.is_up_to_date);
        if self.dispatcher.is_heard::<ShuttingDown>() && !self.core.halted {
            self.state().take_host_writes(world, false);
            self.state().before_lending(world);
        }
        (self.dispatcher).tell(&mut Context::new(world, &mut self.core), || ShuttingDown);
        let recorded = self.finish_recording(world);
        self.deliver_events(world, None, &mut Stopwatch::default());

        let (cx, dispatcher) = (
            &mut Context::new(world, &mut self.core),
            &mut self.dispatcher,
        );
        cx.core.forbid_requests();
        dispatcher.settle_finally(cx);
        // Before the clean-ups take the world apart.
        if !self.core.halted {
            self.state().take_writes(world);
            self.core.feed_tap(world, Showing::Pending);
        }

        let (cx, dispatcher) = (
            &mut Context::new(world, &mut self.core),
            &mut self.dispatcher,
        );
        cx.core.scopes.doom_all();
        dispatcher.end_doomed_scopes(cx);
        dispatcher.settle_finally(cx);
        self.state().end_all_timers(world);

        let (cx, dispatcher) = (
            &mut Context::new(world, &mut self.core),
            &mut self.dispatcher,
        );
        cx.core.timers.set_limit(0);
        dispatcher.settle_finally(cx);
        dispatcher.tell(cx, || ShutDown);
        dispatcher.settle_finally(cx);
        for mail in cx.core.services.mailboxes.iter_mut().flatten() {
            cx.core.counts.events_unsent += mail.discard_counting();
        }
        self.flush_outlets();
        self.flush_tap(world);
        if let Err(error) = self.handlers().write_report() {
            self.core.report(Culprit::Report, error.to_string());
        }
        self.state().report_failed_saves(true);
        let mut report = StepReport::default();
        self.finish(world, &mut report);
        report.counts += recorded.counts;
        report.faults.splice(..0, recorded.faults);
        report.replies.splice(..0, recorded.replies);
        report
    }

    /// Delivers what waits in a step that the journal holds, and returns the report of that.
    fn finish_recording(&mut self, world: &mut W) -> StepReport {
        let mut report = StepReport::default();
        if !self.is_recording() {
            return report;
        }
        let has_any = self.core.queued > 0
            || self.dispatcher.has_news(&self.core)
            || self.workers.has_kept_results()
            || self.stats().lanes.iter().any(|lane| lane.depth_bytes > 0);
        if has_any && !self.core.halted {
            // It is too late for `Ready`.
            self.core.has_begun = true;
            report = self.step_by(world, Passage::Delivery, None);
        }
        if self.is_recording()
            && let Err(error) = self.stop_recording(world)
        {
            self.core.report(Culprit::Journal, error.to_string());
        }
        report
    }

    /// Tells the listeners and the other kernels of this step's faults.
    #[cold]
    pub(crate) fn spread_faults(&mut self, world: &mut W) {
        let (core, dispatcher) = (&mut *self.core, &mut self.dispatcher);
        if let Some(fault) = core.crash.take() {
            core.halted = false;
            dispatcher.apply_edits(core);
            let crash = || Crash::new(fault.to_string());
            dispatcher.deliver_if_heard(&mut Context::new(world, core), None, crash);
            core.halted = true;
            core.attention = true;
        }
        let faults = mem::take(&mut core.faults);
        for (index, fault) in faults.iter().enumerate() {
            core.services.bridges.report(fault, &mut core.counts);
            if core.halted || is_about_an_alert(fault) || !dispatcher.is_heard::<Alert>() {
                continue;
            }
            // A replay need not meet the faults of the host's own calls, so it gets their alerts from the journal.
            match index < self.faults_before_step {
                true => core.warnings.alerts.push(fault.to_string()),
                false => core.announce(Alert::new(fault.to_string())),
            }
        }
        core.faults = faults;
        self.flush_outlets();
        self.state().close_if_halted();
        if self.core.halted {
            self.flush_tap(world);
            self.core.services.outbound = Default::default();
            self.core.services.bridges = Default::default();
            self.core.drop_tap();
        }
    }
}

/// Such a fault would raise itself again in every step.
fn is_about_an_alert(fault: &Fault) -> bool {
    matches!(&fault.culprit, Culprit::Listener { event, .. } if **event == *Alert::NAME)
}

impl<W: 'static> Kernel<W> {
    /// For `shutdown`, which is about to deliver what the lanes hold.
    fn report_unsaved_lanes(&mut self) {
        let stats = self.stats();
        let is_a_workers =
            |lane: &LaneStats| stats.workers.iter().any(|worker| worker.lane == lane.id);
        let is_unsaved = |lane: &&LaneStats| {
            lane.depth_bytes > 0 && lane.name != SAVE_LANE && !is_a_workers(lane)
        };
        let names = Vec::from_iter(stats.lanes.iter().filter(is_unsaved).map(|lane| &lane.name));
        if self.savers.is_up_to_date && !self.core.halted && !names.is_empty() {
            let message =
                format!("it lacks what the lanes {names:?} held: call `close_lanes` before it");
            self.core.report(Culprit::Save, message);
        }
    }
}
