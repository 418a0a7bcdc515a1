//! The part of a kernel that the host's callbacks may change while they run.

use std::mem::needs_drop;

use crate::builder::Settings;
use crate::dispatch::Subscriptions;
use crate::erased::{Kind, One, Queue, Records, WORD_BYTES};
use crate::event::is_batched;
use crate::fault::contain;
use crate::objects::Objects;
use crate::time::Rate;
use crate::timers::Timers;
use crate::{
    Counts, Culprit, Delay, Error, Event, Fault, FaultPolicy, ObjectId, RawEventType, Refusal,
    Refused, Rng, Tick, Time, TimerId, TimerKind,
};

/// The most faults that one step's report spells out. All are counted.
const MAX_FAULTS_PER_STEP: usize = 64;

pub(crate) struct Core<W> {
    /// The dispatcher must look up from its loop: see the `dispatch` module.
    pub(crate) attention: bool,
    pub(crate) event_stopped: bool,
    pub(crate) halted: bool,
    pub(crate) queue: Queue,
    /// Published events not yet delivered, here or in the dispatcher.
    pub(crate) queued: u64,
    pub(crate) queue_has_batched: bool,
    pub(crate) max_queue_words: usize,
    pub(crate) subscriptions: Subscriptions<W>,
    pub(crate) objects: Objects,
    pub(crate) timers: Timers,
    pub(crate) tick: Tick,
    pub(crate) now: Time,
    pub(crate) rate: Rate,
    /// The stream of whoever is running: a module's own, or the kernel's.
    pub(crate) rng: Rng,
    /// By worker, the tick of the view behind its newest result.
    pub(crate) view_ticks: Vec<Tick>,
    /// Since the last report.
    pub(crate) counts: Counts,
    pub(crate) faults: Vec<Fault>,
    fault_policy: FaultPolicy,
}

impl<W> Core<W> {
    pub(crate) fn new(settings: &Settings) -> Self {
        Self {
            attention: false,
            event_stopped: false,
            halted: false,
            queue: Queue::default(),
            queued: 0,
            queue_has_batched: false,
            max_queue_words: settings.max_queue_bytes / WORD_BYTES,
            subscriptions: Subscriptions::new(),
            objects: Objects::new(settings.max_objects),
            timers: Timers::new(settings.max_timers),
            tick: Tick(0),
            now: Time(0),
            rate: Rate::new(settings.tick_rate_hz),
            rng: Rng::new(settings.seed).fork_named("kernel", ""),
            view_ticks: Vec::new(),
            counts: Counts::default(),
            faults: Vec::new(),
            fault_policy: settings.fault_policy,
        }
    }

    #[inline(always)]
    pub(crate) fn publish<E: Event>(&mut self, event: E) -> Result<(), Refused<E>> {
        let mut record = One::new(event);
        if !self.queue.push(&mut record, self.max_queue_words) {
            return Err(self.refuse(record.into_refused()));
        }
        self.queued += 1;
        if is_batched::<E>() {
            self.queue_has_batched = true;
        }
        Ok(())
    }

    pub(crate) fn publish_raw(&mut self, kind: RawEventType, bytes: &[u8]) -> Result<(), Refusal> {
        let pushed = kind.record(bytes).and_then(|mut record| {
            match self.queue.push(&mut record, self.max_queue_words) {
                true => Ok(()),
                false => Err(self.refusal(record.words())),
            }
        });
        self.queued += u64::from(pushed.is_ok());
        self.counts.publishes_refused += u64::from(pushed.is_err());
        pushed
    }

    #[inline(always)]
    pub(crate) fn refuse<E: Event>(&mut self, event: E) -> Refused<E> {
        self.counts.publishes_refused += 1;
        let reason = self.refusal(Kind::of::<E>().record_words());
        Refused { reason, event }
    }

    #[cold]
    fn refusal(&self, words: usize) -> Refusal {
        match words > self.max_queue_words {
            _ if self.halted => Refusal::Closed,
            true => Refusal::TooLarge,
            false => Refusal::Full,
        }
    }

    /// Drops a delivered event, whose destructor is the host's code too.
    #[inline(always)]
    pub(crate) fn dispose<E: Event>(&mut self, event: E) {
        if needs_drop::<E>()
            && let Err(message) = contain(|| drop(event))
        {
            self.fault(Culprit::event(E::NAME), message);
        }
    }

    #[inline(always)]
    pub(crate) fn schedule<P: 'static>(
        &mut self,
        kind: TimerKind<P>,
        delay: Delay,
        period: Option<Delay>,
        payload: P,
    ) -> Result<TimerId, Error> {
        let deadline = self.now.0.saturating_add(delay.nanos(self.rate));
        let period_nanos = period.map(|period| period.nanos(self.rate));
        if let Some(nanos) = period_nanos {
            Error::check("a timer's period in nanoseconds", nanos, 1, u64::MAX)?;
        }
        match self.timers.schedule(kind, deadline, period_nanos, payload) {
            Some(id) => Ok(id),
            None => {
                self.counts.timers_refused += 1;
                Err(self.timers.refusal())
            }
        }
    }

    pub(crate) fn create_object(&mut self) -> Result<ObjectId, Error> {
        (self.objects.create()).inspect_err(|_| self.counts.objects_refused += 1)
    }

    /// Reports a fault and applies the policy. Returns whether the culprit is to be disabled.
    #[cold]
    #[inline(never)]
    pub(crate) fn fault(&mut self, culprit: Culprit, message: String) -> bool {
        self.report(culprit, message);
        if self.fault_policy == FaultPolicy::Halt {
            // With no room in the queue, publishing needs no test of its own for this.
            (self.halted, self.attention, self.max_queue_words) = (true, true, 0);
        }
        self.fault_policy == FaultPolicy::Disable
    }

    /// Reports a fault that needs no policy, because nothing has been harmed.
    pub(crate) fn report(&mut self, culprit: Culprit, message: String) {
        self.counts.faults += 1;
        if self.faults.len() < MAX_FAULTS_PER_STEP {
            let tick = self.tick;
            self.faults.push(Fault {
                tick,
                culprit,
                message,
            });
        }
    }
}
