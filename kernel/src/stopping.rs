//! The two ways in which a kernel stops: shutting down, and halting after a fault.

use std::mem;

use crate::events::{Alert, Crash, ShutDown, ShuttingDown};
use crate::{Context, Culprit, Event, Fault, Kernel, StepReport, files};

impl<W: 'static> Kernel<W> {
    /// Ends the kernel without losing what it has accepted. No time passes.
    ///
    /// 1. Ends any recording, waits for lockstep results, and closes all lanes. Unfinished free-running
    ///    jobs are abandoned. A push that overlaps the closing may be accepted and not delivered; the
    ///    lane's depth shows it.
    /// 2. Delivers [`ShuttingDown`], what was published, and what the lanes hold.
    /// 3. Cancels the open requests, ends all scopes and timers, and delivers [`ShutDown`].
    /// 4. Hands all that was sent to the outbox and the bridges. What waits for a worker is dropped.
    /// 5. Writes the handlers' [report](crate::HandlerSettings::report_at_shutdown), if asked to.
    /// 6. Drops the kernel, which **blocks** until its threads have ended.
    ///
    /// A halted kernel delivers nothing.
    pub fn shutdown(mut self, world: &mut W) -> StepReport {
        if self.is_recording()
            && let Err(error) = self.stop_recording(world)
        {
            self.core.report(Culprit::Journal, error.to_string());
        }
        self.workers.wait_for_lockstep();
        self.workers.abandon_unfinished();
        self.lanes.shut_down();
        (self.dispatcher).tell(&mut Context::new(world, &mut self.core), || ShuttingDown);
        self.deliver_events(world, None);

        let (cx, dispatcher) = (
            &mut Context::new(world, &mut self.core),
            &mut self.dispatcher,
        );
        cx.core.forbid_requests();
        dispatcher.settle_finally(cx);
        cx.core.scopes.doom_all();
        dispatcher.end_doomed_scopes(cx);
        dispatcher.settle_finally(cx);
        self.end_all_timers(world);

        let (cx, dispatcher) = (
            &mut Context::new(world, &mut self.core),
            &mut self.dispatcher,
        );
        cx.core.timers.set_limit(0);
        dispatcher.settle_finally(cx);
        dispatcher.tell(cx, || ShutDown);
        dispatcher.settle_finally(cx);
        for mail in cx.core.mailboxes.iter_mut().flatten() {
            cx.core.counts.events_unsent += mail.discard_counting();
        }
        self.flush_outlets();
        self.feed_tap(world, false);
        let book = self.handlers();
        if let Some(path) = &book.settings.report_at_shutdown
            && let Err(error) =
                files::replace(path, book.report().as_bytes()).map_err(files::failure(path))
        {
            self.core.report(Culprit::Report, error.to_string());
        }
        self.finish(world, StepReport::default())
    }

    pub(crate) fn close_if_halted(&mut self) {
        if self.core.halted {
            self.inlets.close();
            self.workers.retire_all();
        }
    }

    /// Tells the listeners and the other kernels of this step's faults.
    #[cold]
    pub(crate) fn spread_faults(&mut self, world: &mut W) {
        let (core, dispatcher) = (&mut self.core, &mut self.dispatcher);
        if let Some(fault) = core.crash.take() {
            core.halted = false;
            dispatcher.apply_edits(core);
            let crash = || Crash::new(fault.to_string());
            dispatcher.deliver_if_heard(&mut Context::new(world, core), Default::default(), crash);
            (core.halted, core.attention) = (true, true);
        }
        let faults = mem::take(&mut core.faults);
        for fault in &faults {
            core.bridges.report(fault, &mut core.counts);
            if !core.halted && !is_about_an_alert(fault) {
                dispatcher.announce(core, || Alert::new(fault.to_string()));
            }
        }
        core.faults = faults;
        self.flush_outlets();
        self.close_if_halted();
        if self.core.halted {
            self.feed_tap(world, false);
            (self.core.outbound, self.core.bridges, self.tap) = Default::default();
        }
    }
}

/// Such a fault would raise itself again in every step.
fn is_about_an_alert(fault: &Fault) -> bool {
    matches!(&fault.culprit, Culprit::Listener { event, .. } if **event == *Alert::NAME)
}
