//! Other queues. Each drains in bulk where it can.

use std::sync::Arc;

use crossbeam_queue::ArrayQueue;
use parking_lot::Mutex;

use crate::cases::handoff::{Consumer, Producer, Sample};

/// Per producer, as many bytes as our default lane.
const CAPACITY: usize = (256 << 10) / size_of::<Sample>();

#[inline]
fn sum_up(events: impl Iterator<Item = Sample>, sum: &mut u64) -> usize {
    events.inspect(|event| event.add_to(sum)).count()
}

pub struct Channel(crossbeam_channel::Receiver<Sample>);

impl Producer for crossbeam_channel::Sender<Sample> {
    #[inline]
    fn push(&mut self, event: Sample) -> bool {
        self.try_send(event).is_ok()
    }
}

impl Consumer for Channel {
    type Producer = crossbeam_channel::Sender<Sample>;

    fn connect(producers: usize) -> (Vec<Self::Producer>, Self) {
        let (sender, receiver) = crossbeam_channel::bounded(CAPACITY * producers);
        (vec![sender; producers], Self(receiver))
    }

    fn drain(&mut self, sum: &mut u64) -> usize {
        sum_up(self.0.try_iter(), sum)
    }
}

pub type Array = Arc<ArrayQueue<Sample>>;

impl Producer for Array {
    #[inline]
    fn push(&mut self, event: Sample) -> bool {
        ArrayQueue::push(self, event).is_ok()
    }
}

impl Consumer for Array {
    type Producer = Self;

    fn connect(producers: usize) -> (Vec<Self>, Self) {
        let queue = Arc::new(ArrayQueue::new(CAPACITY * producers));
        (vec![queue.clone(); producers], queue)
    }

    fn drain(&mut self, sum: &mut u64) -> usize {
        sum_up(std::iter::from_fn(|| self.pop()), sum)
    }
}

pub struct Kanal(kanal::Receiver<Sample>, Vec<Sample>);

impl Producer for kanal::Sender<Sample> {
    #[inline]
    fn push(&mut self, event: Sample) -> bool {
        self.try_send(event) == Ok(true)
    }
}

impl Consumer for Kanal {
    type Producer = kanal::Sender<Sample>;

    fn connect(producers: usize) -> (Vec<Self::Producer>, Self) {
        let (sender, receiver) = kanal::bounded(CAPACITY * producers);
        (vec![sender; producers], Self(receiver, Vec::new()))
    }

    fn drain(&mut self, sum: &mut u64) -> usize {
        self.0.drain_into(&mut self.1).expect("the senders live");
        sum_up(self.1.drain(..), sum)
    }
}

/// Unbounded, and swapped out whole.
pub struct MutexVec(Arc<Mutex<Vec<Sample>>>, Vec<Sample>);

impl Producer for Arc<Mutex<Vec<Sample>>> {
    #[inline]
    fn push(&mut self, event: Sample) -> bool {
        self.lock().push(event);
        true
    }

    #[inline]
    fn push_batch(&mut self, events: &[Sample]) -> usize {
        self.lock().extend_from_slice(events);
        events.len()
    }
}

impl Consumer for MutexVec {
    type Producer = Arc<Mutex<Vec<Sample>>>;

    fn connect(producers: usize) -> (Vec<Self::Producer>, Self) {
        let shared = Self::Producer::default();
        (vec![shared.clone(); producers], Self(shared, Vec::new()))
    }

    fn drain(&mut self, sum: &mut u64) -> usize {
        std::mem::swap(&mut *self.0.lock(), &mut self.1);
        sum_up(self.1.drain(..), sum)
    }
}

/// A ring for each producer.
pub struct Rings(Vec<rtrb::Consumer<Sample>>);

impl Producer for rtrb::Producer<Sample> {
    #[inline]
    fn push(&mut self, event: Sample) -> bool {
        rtrb::Producer::push(self, event).is_ok()
    }

    #[inline]
    fn push_batch(&mut self, events: &[Sample]) -> usize {
        self.push_entire_slice(events).map_or(0, |()| events.len())
    }
}

impl Consumer for Rings {
    type Producer = rtrb::Producer<Sample>;

    fn connect(producers: usize) -> (Vec<Self::Producer>, Self) {
        let (producers, consumers) = (0..producers)
            .map(|_| rtrb::RingBuffer::new(CAPACITY))
            .unzip();
        (producers, Self(consumers))
    }

    fn drain(&mut self, sum: &mut u64) -> usize {
        let drain_one = |ring: &mut rtrb::Consumer<Sample>| {
            let chunk = ring.read_chunk(ring.slots()).expect("that many are there");
            let (first, second) = chunk.as_slices();
            let count = sum_up(first.iter().chain(second).copied(), sum);
            chunk.commit_all();
            count
        };
        self.0.iter_mut().map(drain_one).sum()
    }
}
