//! 16-byte events from worker threads to the tick thread, which sums them.

use std::sync::Barrier;
use std::thread;
use std::time::Duration;

use tickwright::{Event, Kernel, Lane, Rng, Sender};

use crate::contest::{Contender, Round, Scale, timed};
use crate::peers;

const EVENTS: usize = 10_000;
const BATCH: usize = 64;
/// How many threads can push into the `Sender` at once.
const SEATS: usize = 4;

#[derive(Event, Clone, Copy)]
#[event(name = "bench.sample")]
pub struct Sample {
    key: u64,
    amount: u64,
}

impl Sample {
    #[inline(always)]
    pub fn add_to(&self, sum: &mut u64) {
        *sum = sum.wrapping_add(self.key ^ self.amount);
    }
}

pub trait Producer: Send + 'static {
    /// Returns whether there was room.
    fn push(&mut self, event: Sample) -> bool;

    /// Returns how many of the events there was room for.
    #[inline]
    fn push_batch(&mut self, events: &[Sample]) -> usize {
        events.iter().take_while(|&&event| self.push(event)).count()
    }
}

pub trait Consumer: 'static {
    type Producer: Producer;

    fn connect(producers: usize) -> (Vec<Self::Producer>, Self);

    /// Adds what is queued to `sum`, and returns how many events that was.
    fn drain(&mut self, sum: &mut u64) -> usize;
}

#[derive(Clone, Copy)]
pub enum Manner {
    /// One worker pushes all its events one by one, and then they are drained.
    InTurn,
    /// This many workers push batches while they are drained.
    Streaming(usize),
}

pub fn contenders(manner: Manner, scale: Scale) -> Vec<Contender> {
    vec![
        contender::<Kernel<u64>>("tickwright", manner, scale),
        contender::<peers::handoff::Channel>("crossbeam-channel", manner, scale),
        contender::<peers::handoff::Array>("crossbeam-arrayqueue", manner, scale),
        contender::<peers::handoff::Kanal>("kanal", manner, scale),
        contender::<peers::handoff::MutexVec>("mutex-vec", manner, scale),
        contender::<peers::handoff::Rings>("rtrb", manner, scale),
    ]
}

/// `handoff`, for a producer that shares its way in with others.
pub fn through_a_sender(scale: Scale) -> Vec<Contender> {
    vec![
        contender::<WithSender>("tickwright", Manner::InTurn, scale),
        contender::<peers::handoff::Channel>("crossbeam-channel", Manner::InTurn, scale),
    ]
}

fn contender<C: Consumer>(name: &'static str, manner: Manner, scale: Scale) -> Contender {
    let mut rng = Rng::new(1);
    let sample = |key| Sample {
        key,
        amount: rng.next_u64(),
    };
    let events: Vec<_> = (0..EVENTS as u64).map(sample).collect();
    let (mut producers, mut consumer) = C::connect(match manner {
        Manner::InTurn => 1,
        Manner::Streaming(workers) => workers,
    });
    Contender::new(name, move |_| match manner {
        Manner::InTurn => in_turn(
            &mut producers[0],
            &mut consumer,
            &events,
            scale.pick(200, 2),
        ),
        Manner::Streaming(_) => {
            streaming(&mut producers, &mut consumer, &events, scale.pick(60, 2))
        }
    })
}

fn in_turn<C: Consumer>(
    producer: &mut C::Producer,
    consumer: &mut C,
    events: &[Sample],
    laps: usize,
) -> Round {
    // Whoever is not being timed sleeps, so that it takes nothing from the other.
    let turn = Barrier::new(2);
    let mut sum = 0;
    let time = thread::scope(|scope| {
        let pushing = super::spawn_worker(scope, || {
            let lap = |_| {
                let time = timed(|| assert!(events.iter().all(|&event| producer.push(event))));
                turn.wait();
                turn.wait();
                time
            };
            (0..laps).map(lap).sum::<Duration>()
        });
        let lap = |_| {
            turn.wait();
            let time = timed(|| assert_eq!(consumer.drain(&mut sum), events.len()));
            turn.wait();
            time
        };
        (0..laps).map(lap).sum::<Duration>() + pushing.join().expect("every push has room")
    });
    Round::nanos_each(time, laps * events.len(), sum)
}

fn streaming<C: Consumer>(
    producers: &mut [C::Producer],
    consumer: &mut C,
    events: &[Sample],
    laps: usize,
) -> Round {
    let (mut sum, total) = (0, producers.len() * laps * events.len());
    let stream = |producer: &mut C::Producer| {
        for mut batch in (0..laps).flat_map(|_| events.chunks(BATCH)) {
            loop {
                batch = &batch[producer.push_batch(batch)..];
                if batch.is_empty() {
                    break;
                }
                thread::yield_now();
            }
        }
    };
    let time = timed(|| {
        thread::scope(|scope| {
            for producer in producers {
                super::spawn_worker(scope, || stream(producer));
            }
            let mut received = 0;
            while received < total {
                match consumer.drain(&mut sum) {
                    0 => thread::yield_now(),
                    count => received += count,
                }
            }
        });
    });
    Round::nanos_each(time, total, sum)
}

impl Producer for Lane {
    #[inline]
    fn push(&mut self, event: Sample) -> bool {
        Lane::push(self, event).is_ok()
    }

    #[inline]
    fn push_batch(&mut self, events: &[Sample]) -> usize {
        self.push_slice(events).map_or(0, |()| events.len())
    }
}

impl Consumer for Kernel<u64> {
    type Producer = Lane;

    fn connect(producers: usize) -> (Vec<Lane>, Self) {
        let mut kernel = super::kernel();
        kernel.on(|cx, sample: &Sample| sample.add_to(cx.world));
        let lanes = (0..producers).map(|_| kernel.lane("worker").expect("a few lanes"));
        (lanes.collect(), kernel)
    }

    fn drain(&mut self, sum: &mut u64) -> usize {
        self.step(sum, self.period()).counts.events as usize
    }
}

impl Producer for Sender {
    #[inline]
    fn push(&mut self, event: Sample) -> bool {
        Sender::push(self, event).is_ok()
    }
}

struct WithSender(Kernel<u64>);

impl Consumer for WithSender {
    type Producer = Sender;

    fn connect(producers: usize) -> (Vec<Sender>, Self) {
        let (_, kernel) = Kernel::connect(0);
        let sender = kernel
            .lanes()
            .open_sender("workers", SEATS)
            .expect("the first sender");
        (vec![sender; producers], Self(kernel))
    }

    fn drain(&mut self, sum: &mut u64) -> usize {
        self.0.drain(sum)
    }
}
