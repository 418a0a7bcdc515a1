//! One step, from top to bottom.

use std::mem;
use std::time::Duration;

use crate::base::fault::contain;
use crate::base::stats::StepReport;
use crate::base::stopwatch::Stopwatch;
use crate::base::time::{Tick, Ticks};
use crate::base::zones::zone;
use crate::event::stored::ReadingAids;
use crate::kernel::Kernel;
use crate::services::threads::tap::Showing;
use crate::tick::context::Context;
use crate::tick::dispatch::Dispatcher;
use crate::tick::events::Ready;
use crate::tick::objects::RecordArray;
use crate::tick::passage::Passage;

/// Begins a recorded step, and delivers its inputs in place of the lanes'.
type Feed<'a, W> =
    Option<&'a mut dyn FnMut(&mut Context<'_, W>, &mut Dispatcher<W>, &mut ReadingAids<'_>)>;

impl<W: 'static> Kernel<W> {
    /// Runs one step, in which `elapsed` passes on the real clock.
    ///
    /// 1. Adopts watched files that have changed. Delivers what was published since the last step, then
    ///    what each lane holds.
    /// 2. Expires due timers, up to the cap.
    /// 3. Runs the modules.
    /// 4. Collapses the dirty list into [`changes`](Self::changes).
    /// 5. Flushes the outbox and the bridges, publishes the views, starts idle workers and feeds the tap, and
    ///    publishes the statistics. Lockstep workers start after the tap, and the others before.
    ///
    /// Events raised in phases 1 to 3 are delivered before that phase ends, within the cascade
    /// budget. A step takes no lock of its own, waits for nobody but lockstep workers and parallel modules, and once warm
    /// allocates nothing. It runs [the host's destructors and allocator](crate#the-contract).
    /// A [paused](Self::pause) kernel's step only delivers and flushes, and a halted one's
    /// does nothing.
    pub fn step(&mut self, world: &mut W, elapsed: Duration) -> StepReport {
        self.step_by(world, Passage::Time(0, elapsed), None)
    }

    pub(crate) fn step_by(
        &mut self,
        world: &mut W,
        passage: Passage,
        feed: Feed<'_, W>,
    ) -> StepReport {
        let ticks = Ticks(match passage {
            Passage::Time(idle_steps, _) => idle_steps.saturating_add((!self.core.paused).into()),
            Passage::Delivery => 0,
        });
        zone!(self.core.zones, Step, self.core.tick + ticks, "step");
        self.lanes.tick_thread.begin_step();
        self.savers.is_up_to_date = false;
        let mut report = StepReport::default();
        self.core.unwatched().is_stepping = true;
        let is_replayed = feed.is_some();
        self.run_phases(world, passage, feed, &mut report);
        if self.core.services.moving.is_enabled() && !is_replayed {
            self.core.unwatched().report_missing_bridges();
        }
        self.finish(world, &mut report);
        self.core.unwatched().is_stepping = false;
        if !self.observers.is_empty() {
            self.phase_observers(world, &mut report);
        }
        if self.is_recording() {
            // A replay repeats what the step itself has changed.
            self.state().forget_marks();
        }
        self.lanes.tick_thread.end_step();
        report
    }

    fn run_phases(
        &mut self,
        world: &mut W,
        passage: Passage,
        feed: Feed<'_, W>,
        report: &mut StepReport,
    ) {
        let is_replayed = feed.is_some();
        #[cfg(feature = "watch")]
        if !is_replayed {
            report.phases.reloads = self.adopt_reloads();
        }
        if !is_replayed && self.history.mirror_of_replay.is_some() {
            self.state().stop_mirroring();
        }
        self.state().take_host_writes(world, false);
        let mut stopwatch = Stopwatch::default();
        if self.is_recording() {
            stopwatch.start_if(true);
            self.phase_journal(|kernel| kernel.state().record_beginning(world, passage));
            report.phases.journal = stopwatch.lap();
        }
        self.faults_before_step = self.core.faults.len();
        self.core.objects.forget_changes();
        if self.core.tick >= self.core.newest_tick {
            // The repeats are over, also if a pause keeps the tick where it is.
            self.core.newest_tick = Tick(0);
        }
        if self.core.halted {
            return;
        }
        let only_delivers = matches!(passage, Passage::Delivery);
        let is_paused = self.core.paused || only_delivers;
        if let (Passage::Time(idle_steps, elapsed), false) = (passage, is_paused) {
            self.advance_time(idle_steps, elapsed, report);
        }
        stopwatch.start_if(!self.workers.is_empty());
        self.phase_lockstep_wait();
        report.phases.lockstep_wait = stopwatch.lap();

        stopwatch.start_if(is_replayed || self.has_own_events());
        self.phase_events(world, feed, &mut stopwatch);
        report.phases.events = stopwatch.lap();

        if only_delivers || is_paused && !self.core.services.is_step_requested {
            stopwatch.start_if(self.core.services.has_outlets());
            self.state().take_writes(world);
            self.flush_outlets();
            self.core.feed_tap(world, Showing::Pending);
            report.phases.views = stopwatch.lap();
            report.paused = true;
            return;
        } else if is_paused {
            self.advance_time(0, self.period(), report);
        }

        stopwatch.start_if(self.core.timers.may_have_any());
        report.timer_backlog = self.phase_timers(world);
        report.phases.timers = stopwatch.lap();

        stopwatch.start_if(!self.modules.is_empty());
        self.phase_modules(world);
        report.phases.modules = stopwatch.lap();

        stopwatch.start_if(
            self.core.objects.has_marks() || !self.core.services.object_sections.is_empty(),
        );
        self.phase_collapse(world);
        report.phases.collapse = stopwatch.lap();

        stopwatch.start_if(!self.publishers.is_empty() || self.core.services.has_outlets());
        self.phase_views(world, is_replayed);
        report.phases.views = stopwatch.lap();
    }

    // No phase is inlined, so that a flamegraph shows each by its name.

    #[inline(never)]
    fn phase_lockstep_wait(&mut self) {
        zone!(self.core.zones, Phase, self.core.tick, "lockstep_wait");
        self.workers.wait_for_lockstep();
    }

    #[inline(never)]
    fn phase_events(&mut self, world: &mut W, feed: Feed<'_, W>, stopwatch: &mut Stopwatch) {
        zone!(self.core.zones, Phase, self.core.tick, "events");
        self.core.services.is_step_requested = false;
        self.locate_records(world);
        self.greet(world);
        self.deliver_events(world, feed, stopwatch);
    }

    #[inline(never)]
    fn phase_timers(&mut self, world: &mut W) -> usize {
        zone!(self.core.zones, Phase, self.core.tick, "timers");
        let cx = &mut Context::new(world, &mut self.core);
        let backlog = self.timer_callbacks.expire(cx, &mut self.dispatcher);
        self.dispatcher.settle(cx);
        backlog
    }

    #[inline(never)]
    fn phase_modules(&mut self, world: &mut W) {
        zone!(self.core.zones, Phase, self.core.tick, "modules");
        let cx = &mut Context::new(world, &mut self.core);
        self.modules.run(cx, &mut self.dispatcher);
        self.dispatcher.settle(cx);
    }

    #[inline(never)]
    fn phase_collapse(&mut self, world: &mut W) {
        zone!(self.core.zones, Phase, self.core.tick, "collapse");
        match self.core.services.object_sections.is_empty() {
            true => self.core.objects.gather_marks(),
            // This gathers them too.
            false => self.state().take_writes(world),
        }
        self.core.objects.collapse();
        self.core.counts.objects_changed = self.core.objects.changes().len() as u64;
    }

    #[inline(never)]
    fn phase_views(&mut self, world: &mut W, is_replayed: bool) {
        zone!(self.core.zones, Phase, self.core.tick, "views");
        self.flush_outlets();
        // Views take long to fill, so they come first: a thread that a job or the tap wakes could take the
        // tick's core. Lockstep jobs follow the tap, since they may read what it hands over.
        self.publish_views(world, is_replayed);
        self.start_workers(false, is_replayed);
        self.core.feed_tap(world, Showing::Collapsed);
        self.start_workers(true, is_replayed);
        self.core.objects.forget_renewed();
        self.core.services.views_are_outdated = is_replayed;
    }

    #[inline(never)]
    fn phase_journal(&mut self, record: impl FnOnce(&mut Self)) {
        zone!(self.core.zones, Phase, self.core.tick, "journal");
        record(self);
    }

    #[inline(never)]
    fn phase_observers(&mut self, world: &W, report: &mut StepReport) {
        zone!(self.core.zones, Phase, self.core.tick, "observers");
        report.phases.observers = Stopwatch::time(|| self.show_observers(world, report));
        self.stats.total_phases.observers += report.phases.observers;
    }

    /// Whether phase 1 has anything to do beside the lanes.
    fn has_own_events(&self) -> bool {
        let core = &*self.core;
        let was_published = core.queued > 0 || self.dispatcher.has_news(core);
        was_published || core.attention || !core.has_begun || !core.warnings.alerts.is_empty()
    }

    fn locate_records(&mut self, world: &W) {
        let core = self.core.unwatched();
        // It is only a hint, so a panic in it must not change the game's course.
        let added = (self.record_locators.iter())
            .map(|locate| contain(|| locate(world)).unwrap_or(RecordArray::NONE));
        let located = added.chain(core.services.object_sections.records(world));
        (located.zip(&mut core.objects.unwatched().record_arrays))
            .for_each(|(located, array)| *array = located);
    }

    fn greet(&mut self, world: &mut W) {
        if !mem::replace(&mut self.core.has_begun, true) {
            // A journal notes the full exits only after `Ready`, so none counts as full for its listeners.
            self.core.services.backpressure.begin(Vec::new());
            (self.dispatcher).tell(&mut Context::new(world, &mut self.core), || Ready);
        }
    }

    /// Time moves before any phase, so that a delay means the same wherever it is asked for.
    fn advance_time(&mut self, idle_steps: u64, elapsed: Duration, report: &mut StepReport) {
        report.dropped_time = elapsed.saturating_sub(self.max_elapsed);
        let core = &mut *self.core;
        let idle_nanos = idle_steps.saturating_mul(core.rate.period().as_nanos() as u64);
        let step_nanos = core.rate.elapsed_nanos(elapsed.min(self.max_elapsed));
        core.timers
            .run_clocks(idle_nanos.saturating_add(step_nanos));
        core.tick = core.tick + Ticks(idle_steps) + Ticks(1);
    }

    pub(crate) fn deliver_events(
        &mut self,
        world: &mut W,
        feed: Feed<'_, W>,
        stopwatch: &mut Stopwatch,
    ) {
        let (cx, dispatcher) = (
            &mut Context::new(world, &mut self.core),
            &mut self.dispatcher,
        );
        match feed {
            Some(feed) => {
                cx.core.warnings.alerts.clear();
                cx.core.services.backpressure.begin(Vec::new());
                feed(cx, dispatcher, &mut self.schema.aids());
            }
            None => {
                cx.core.look_at_backlogs();
                cx.core.record_full_exits();
                dispatcher.begin_step(cx);
                dispatcher.raise_alerts(cx);
                if self.inlets.may_have_news() {
                    stopwatch.start_if(true);
                    cx.core.services.backpressure.is_draining = true;
                    self.inlets.drain(cx, dispatcher, |worker, cx, dispatcher| {
                        self.workers.land(worker, cx, dispatcher)
                    });
                    cx.core.services.backpressure.is_draining = false;
                }
            }
        }
        dispatcher.settle(cx);
    }

    pub(crate) fn flush_outlets(&mut self) {
        let core = &mut *self.core;
        core.services.outbound.flush(&mut core.counts);
        if core.services.moving.is_enabled() {
            core.send_moves();
        }
        core.services.bridges.flush(&mut core.counts);
    }

    fn publish_views(&mut self, world: &mut W, is_replayed: bool) {
        let cx = &mut Context::new(world, &mut self.core);
        for (index, publisher) in self.publishers.iter_mut().enumerate() {
            if !cx.core.halted && !is_replayed {
                publisher.publish(cx, self.workers.has_idle(index));
            }
        }
    }

    /// Starts the lockstep jobs on the present state, as the end of its step did in an earlier run.
    pub(crate) fn restart_lockstep(&mut self, world: &mut W) {
        self.core.renew_stamp();
        self.publish_views(world, false);
        self.start_workers(true, false);
    }

    fn start_workers(&mut self, lockstep: bool, is_replayed: bool) {
        let core = &mut *self.core;
        if is_replayed {
            (core.services.mailboxes.iter_mut().flatten()).for_each(|mail| mail.clear());
        } else if !core.halted {
            for (index, publisher) in self.publishers.iter().enumerate() {
                if publisher.has_published(core.stamp()) {
                    self.workers.request(index, lockstep, core);
                }
            }
        }
    }

    pub(crate) fn finish(&mut self, world: &mut W, report: &mut StepReport) {
        report.deferred = self.dispatcher.end_step(&mut self.core);
        if !self.core.faults.is_empty() || self.core.halted {
            self.spread_faults(world);
        }
        if self.is_recording() {
            let record = |kernel: &mut Self| kernel.state().record_end(world);
            report.phases.journal += Stopwatch::time(|| self.phase_journal(record));
        }
        if self.history.is_logging() {
            self.state().end_step_of_history();
        }
        self.core.look_at_backlogs();
        self.state().report_failed_saves(false);
        if self.core.warnings.are_due() {
            self.dispatcher.report_warnings(&mut self.core);
        }
        self.is_behind = report.timer_backlog > 0 || report.deferred.is_some();
        let core = &mut *self.core;
        report.tick = core.tick;
        report.halted = core.halted;
        core.services.is_step_requested = false;
        core.services.moving.has_ledger_changed = false;
        report.counts = mem::take(&mut core.counts);
        mem::swap(&mut report.faults, &mut core.faults);
        mem::swap(&mut report.replies, &mut core.services.console.replies);

        let (now, core) = (self.now(), &mut *self.core);
        self.stats.publish(report, |stats| {
            stats.now = now;
            stats.objects = core.objects.alive();
            stats.listeners = core.subscriptions.len;
            stats.scopes = core.scopes.len();
            stats.requests_open = core.services.requests.len();
            stats.outbound_backlog_bytes =
                core.services.outbound.backlog_bytes() + core.services.bridges.backlog_bytes();
            stats.timers_pending = core.timers.len();
        });
    }
}
