//! What is measured only for observers: callbacks' times, and events that reach nobody.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::base::platform::CycleCounter;
use crate::tick::census::Timing;
use crate::tick::core::Core;

/// A callback's first calls in a step are all timed, so that a rare one is never missed.
const CALLS_ALWAYS_TIMED: u32 = 8;
/// One in so many of the rest is. A prime, to keep out of step with a workload's own rhythm.
const SAMPLING_PERIOD: u32 = 17;

pub(crate) struct Meters {
    pub(crate) is_observed: bool,
    pub(crate) sampler: Sampler,
    /// By name, since a type that nobody listens to has no id.
    pub(crate) strays: BTreeMap<Arc<str>, Strays>,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Strays {
    /// Events of a type that has no route, which would count them.
    pub(crate) unrouted: u64,
    pub(crate) unheard: u64,
    pub(crate) skipped: u64,
}

impl Meters {
    pub(crate) fn new() -> Self {
        Self {
            is_observed: false,
            sampler: Sampler {
                is_on: false,
                clock: CycleCounter::new(),
                step: 0,
                first_step: 1,
                full_steps: 0,
            },
            strays: BTreeMap::new(),
        }
    }

    #[inline]
    pub(crate) fn count_unrouted(&mut self, name: &str) {
        self.count(name, |strays| &mut strays.unrouted, 1);
    }

    #[inline]
    fn count(&mut self, name: &str, counter: fn(&mut Strays) -> &mut u64, events: u64) {
        if self.is_observed && events > 0 {
            self.count_observed(name, counter, events);
        }
    }

    #[cold]
    #[inline(never)]
    fn count_observed(&mut self, name: &str, counter: fn(&mut Strays) -> &mut u64, events: u64) {
        match self.strays.get_mut(name) {
            Some(strays) => *counter(strays) += events,
            None => *counter(self.strays.entry(name.into()).or_default()) += events,
        }
    }
}

impl<W> Core<W> {
    #[inline(always)]
    pub(crate) fn count_unheard(&mut self, name: &str, events: u64) {
        self.counts.events_unheard += events;
        (self.meters).count(name, |strays| &mut strays.unheard, events);
    }

    #[inline(always)]
    pub(crate) fn count_skipped(&mut self, name: &str, events: u64) {
        self.counts.events_skipped += events;
        (self.meters).count(name, |strays| &mut strays.skipped, events);
    }
}

pub(crate) struct Sampler {
    pub(crate) is_on: bool,
    clock: CycleCounter,
    /// The number of the latest timed step. `first_step` is where its unbroken series of timed steps began.
    step: u64,
    first_step: u64,
    /// The steps of that series that were not paused.
    pub(crate) full_steps: u64,
}

/// One callback's calls.
#[derive(Clone, Copy, Default)]
pub(crate) struct Meter {
    step: u64,
    calls_in_step: u32,
    calls_untimed: u32,
    calls: u64,
    cycles: u64,
    worst_cycles: u64,
}

/// A call that is being timed.
#[derive(Clone, Copy)]
pub(crate) struct Sample {
    started: u64,
    /// How many calls it stands for.
    weight: u32,
}

impl Sampler {
    /// Between two steps.
    pub(crate) fn turn(&mut self, is_on: bool) {
        if is_on && !self.is_on {
            self.first_step = self.step + 1;
            self.full_steps = 0;
        }
        self.is_on = is_on;
        self.step += u64::from(is_on);
    }

    pub(crate) fn count_step(&mut self, is_paused: bool) {
        self.full_steps += u64::from(self.is_on && !is_paused);
    }

    /// `None` unless this call is to be timed.
    pub(crate) fn begin(&self, meter: &mut Meter) -> Option<Sample> {
        if !self.is_on {
            return None;
        }
        if meter.step < self.first_step {
            *meter = Meter::default();
        }
        if meter.step < self.step {
            meter.step = self.step;
            meter.calls_in_step = 0;
        }
        meter.calls += 1;
        let weight = if meter.calls_in_step < CALLS_ALWAYS_TIMED {
            meter.calls_in_step += 1;
            1
        } else {
            meter.calls_untimed = (meter.calls_untimed + 1) % SAMPLING_PERIOD;
            (meter.calls_untimed == 0).then_some(SAMPLING_PERIOD)?
        };
        let started = self.clock.now();
        Some(Sample { started, weight })
    }

    pub(crate) fn end(&self, meter: &mut Meter, Sample { started, weight }: Sample) {
        let cycles = self.clock.now().saturating_sub(started);
        meter.cycles = (meter.cycles).saturating_add(cycles.saturating_mul(weight.into()));
        meter.worst_cycles = meter.worst_cycles.max(cycles);
    }

    pub(crate) fn reader(&self) -> impl Fn(&Meter) -> Timing + use<> {
        let (time_of, first_step) = (self.clock.converter(), self.first_step);
        move |meter| match meter.step < first_step {
            true => Timing::default(),
            false => Timing {
                calls: meter.calls,
                total: time_of(meter.cycles),
                worst: time_of(meter.worst_cycles),
            },
        }
    }
}
