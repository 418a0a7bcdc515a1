//! The best that an expert can assemble: an rtrb ring for each worker, a `match`, a lazy timer wheel and a bitset.

use rtrb::{Consumer, Producer, RingBuffer};
use seq_macro::seq;

use super::dirty::BitsetVec;
use crate::cases::dirty::Tracker;
use crate::cases::dispatch::{EVENTS, Planned};
use crate::cases::step::{Stack, WORKERS, change};
use crate::cases::timers::{Clock, Rules};

pub struct BestParts<Wheel> {
    rings: Vec<Consumer<Planned<u32>>>,
    objects: BitsetVec,
    timers: Wheel,
}

impl<Wheel: Clock> Stack for BestParts<Wheel> {
    type Handle = u32;
    type Worker = Producer<Planned<u32>>;

    fn start(count: usize, timers: Rules) -> (Self, Vec<u32>, Vec<Self::Worker>) {
        let mut objects = BitsetVec::default();
        let indexes = objects.create(count);
        // No larger than a step needs, so that they take as little of the cache as they can.
        let ring = |_| RingBuffer::new(EVENTS.div_ceil(WORKERS));
        let (workers, rings) = (0..WORKERS).map(ring).unzip();
        let timers = Wheel::start(timers);
        (
            Self {
                rings,
                objects,
                timers,
            },
            indexes,
            workers,
        )
    }

    fn push(worker: &mut Self::Worker, event: Planned<u32>) {
        assert!(worker.push(event).is_ok());
    }

    fn step(&mut self) -> u64 {
        for ring in &mut self.rings {
            let chunk = ring.read_chunk(ring.slots()).expect("that many are there");
            let (first, second) = chunk.as_slices();
            for events in [first, second] {
                for &(kind, body) in events {
                    seq!(TYPE in 0..64 { match kind {
                        #(TYPE => change::<TYPE>(self.objects.change(body.key), body.amount),)*
                        _ => unreachable!(),
                    } });
                }
            }
            chunk.commit_all();
        }
        self.timers.step();
        (self.objects.sum_of_changed()).wrapping_add(self.timers.rules().checksum)
    }
}
