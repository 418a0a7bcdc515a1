//! One step, from top to bottom.

use std::mem;
use std::time::{Duration, Instant};

use crate::events::Ready;
use crate::timers::Timers;
use crate::{Context, Kernel, StepReport};

impl<W: 'static> Kernel<W> {
    /// Runs one step, in which `elapsed` simulation time passes.
    ///
    /// 1. Delivers what was published since the last step, then what each lane holds.
    /// 2. Expires due timers, up to the cap.
    /// 3. Runs the modules.
    /// 4. Collapses the dirty list into [`changes`](Self::changes).
    /// 5. Flushes the outbox and the bridges, publishes the views, starts idle workers, and
    ///    publishes the statistics.
    ///
    /// Events raised in phases 1 to 3 are delivered before that phase ends, within the cascade
    /// budget. A step takes no lock, waits for nobody but lockstep workers, and once warm allocates
    /// nothing. A [paused](Self::pause) kernel's step only delivers and flushes, and a halted one's
    /// does nothing.
    pub fn step(&mut self, world: &mut W, elapsed: Duration) -> StepReport {
        let mut report = StepReport::default();
        if self.core.halted || self.core.paused {
            return self.stand_still(world);
        }
        let mut stopwatch = Stopwatch(Instant::now());
        let step_nanos = self.advance_time(elapsed, &mut report);

        self.workers.wait_for_lockstep();
        report.phases.lockstep_wait = stopwatch.lap();

        self.greet(world);
        self.deliver_events(world);
        report.phases.events = stopwatch.lap();

        let (core, dispatcher) = (&mut self.core, &mut self.dispatcher);
        let cx = &mut Context::new(world, core);
        report.timer_backlog = self.timer_callbacks.expire(cx, dispatcher, step_nanos);
        dispatcher.settle(cx);
        report.phases.timers = stopwatch.lap();

        self.modules.run(cx, dispatcher);
        dispatcher.settle(cx);
        report.phases.modules = stopwatch.lap();

        cx.core.objects.collapse();
        cx.core.counts.objects_changed = cx.core.objects.changes().len() as u64;
        report.phases.collapse = stopwatch.lap();

        self.flush_outlets();
        self.publish_views(world);
        report.phases.views = stopwatch.lap();

        self.finish(world, report)
    }

    fn stand_still(&mut self, world: &mut W) -> StepReport {
        let (mut report, mut stopwatch) = (StepReport::default(), Stopwatch(Instant::now()));
        self.core.objects.forget_changes();
        if !self.core.halted {
            self.workers.wait_for_lockstep();
            report.phases.lockstep_wait = stopwatch.lap();
            self.greet(world);
            self.deliver_events(world);
            self.flush_outlets();
            (report.phases.events, report.paused) = (stopwatch.lap(), true);
        }
        self.finish(world, report)
    }

    fn greet(&mut self, world: &mut W) {
        if !mem::replace(&mut self.has_begun, true) {
            (self.dispatcher).tell(&mut Context::new(world, &mut self.core), || Ready);
        }
    }

    /// Time moves before any phase, so that a delay means the same wherever it is asked for.
    fn advance_time(&mut self, elapsed: Duration, report: &mut StepReport) -> u64 {
        report.dropped_time = elapsed.saturating_sub(self.max_elapsed);
        let step_nanos = self.core.rate.elapsed_nanos(elapsed.min(self.max_elapsed));
        self.core.now.0 = (self.core.now.0.saturating_add(step_nanos)).min(Timers::NEVER - 1);
        self.core.tick.0 += 1;
        step_nanos
    }

    pub(crate) fn deliver_events(&mut self, world: &mut W) {
        let cx = &mut Context::new(world, &mut self.core);
        self.dispatcher.begin_step(cx);
        self.inlets
            .drain(cx, &mut self.dispatcher, &mut self.workers);
        self.dispatcher.settle(cx);
    }

    pub(crate) fn flush_outlets(&mut self) {
        let core = &mut self.core;
        core.outbound.flush(&mut core.counts);
        core.bridges.flush(&mut core.counts);
    }

    fn publish_views(&mut self, world: &mut W) {
        let cx = &mut Context::new(world, &mut self.core);
        for (index, publisher) in self.publishers.iter_mut().enumerate() {
            if !cx.core.halted && publisher.publish(cx) {
                self.workers.request(index, cx.core);
            }
        }
        cx.core.objects.forget_renewed();
    }

    pub(crate) fn finish(&mut self, world: &mut W, mut report: StepReport) -> StepReport {
        report.deferred = self.dispatcher.end_step(&mut self.core);
        if !self.core.faults.is_empty() || self.core.halted {
            self.spread_faults(world);
        }
        let core = &mut self.core;
        (report.tick, report.halted) = (core.tick, core.halted);
        report.counts = mem::take(&mut core.counts);
        report.faults = mem::take(&mut core.faults);

        let totals = &mut self.stats.totals;
        (totals.tick, totals.now) = (core.tick, core.now);
        totals.counts += report.counts;
        totals.last_phases = report.phases;
        totals.total_phases += report.phases;
        totals.objects = core.objects.alive();
        (totals.listeners, totals.scopes) = (core.subscriptions.len(), core.scopes.len());
        totals.requests_open = core.requests.len();
        totals.outbound_backlog_bytes =
            core.outbound.backlog_bytes() + core.bridges.backlog_bytes();
        (totals.timers_pending, totals.timer_backlog) = (core.timers.len(), report.timer_backlog);
        self.stats.publish();
        report
    }
}

struct Stopwatch(Instant);

impl Stopwatch {
    fn lap(&mut self) -> Duration {
        let now = Instant::now();
        now - mem::replace(&mut self.0, now)
    }
}
