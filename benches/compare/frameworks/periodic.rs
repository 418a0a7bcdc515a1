//! NeXosim on one thread, with one model whose mailbox takes a whole period's events.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use nexosim::model::Model;
use nexosim::ports::EventSource;
use nexosim::simulation::{Mailbox, SimInit};
use nexosim::time::MonotonicTime;

use crate::cases::periodic::{PERIOD, Phases, Run, TIMERS};

/// Only the model writes the sum, so it needs no atomic exchange.
#[derive(serde::Serialize, serde::Deserialize)]
struct Counter(#[serde(skip)] Arc<AtomicU64>);

impl Model for Counter {
    type Env = ();
}

impl Counter {
    fn fire(&mut self, timer: u32) {
        self.0
            .store(self.0.load(Relaxed) + u64::from(timer), Relaxed);
    }
}

pub fn nexosim(phases: Phases) -> Run {
    let (sum, mailbox) = (
        Arc::<AtomicU64>::default(),
        Mailbox::with_capacity(TIMERS as usize),
    );
    let mut bench = SimInit::with_num_threads(1);
    let event = EventSource::new()
        .connect(Counter::fire, &mailbox)
        .register(&mut bench);
    let bench = bench.add_model(Counter(sum.clone()), mailbox, "counter");
    let mut simulation = bench.init(MonotonicTime::EPOCH).expect("one model");
    let scheduler = simulation.scheduler();
    for timer in 0..TIMERS {
        (scheduler.schedule_periodic_event(phases.first_delay(timer), PERIOD, &event, timer))
            .expect("in the future");
    }
    Box::new(move |periods| {
        simulation
            .step_until(PERIOD * periods)
            .expect("the model does not fail");
        sum.load(Relaxed)
    })
}
