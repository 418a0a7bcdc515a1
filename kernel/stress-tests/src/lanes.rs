//! Real threads, small lanes: nothing may be lost, repeated, reordered or split.

use std::sync::Arc;
use std::thread;

use futures_lite::future::block_on;
use tickwright::{Batch, Error, Event, Kernel, Lanes, Rng};

use crate::support::*;

const PRODUCERS: usize = 6;
const EVENTS_EACH: u32 = 60_000;

#[derive(Event, Clone, Copy)]
#[event(name = "test.plain")]
struct Plain {
    producer: usize,
    number: u32,
    /// Whether more of its batch follows.
    is_mid_batch: bool,
}

#[derive(Event)]
#[event(name = "test.boxed")]
struct Boxed(Box<Plain>, Arc<()>);

#[derive(Event)]
#[event(name = "test.beat")]
struct Beat;

#[derive(Default)]
struct Checker {
    next: [u32; PRODUCERS],
    is_mid_batch: bool,
}

impl Checker {
    fn see(&mut self, event: &Plain) {
        assert_eq!(event.number, self.next[event.producer]);
        self.next[event.producer] += 1;
        self.is_mid_batch = event.is_mid_batch;
    }
}

/// Sends every event through `push`, in batches of random length and content.
fn produce(producer: usize, token: &Arc<()>, mut push: impl FnMut(&mut Batch, &mut Rng)) {
    let (mut rng, mut batch) = (Rng::new(producer as u64), Batch::new());
    for number in 0..EVENTS_EACH {
        let is_mid_batch = number + 1 < EVENTS_EACH && batch.size_bytes() < 200 && rng.chance(0.7);
        let plain = Plain {
            producer,
            number,
            is_mid_batch,
        };
        match rng.below(4) {
            0 => batch.push(Boxed(Box::new(plain), token.clone())),
            _ => batch.push(plain),
        }
        if !is_mid_batch {
            push(&mut batch, &mut rng);
        }
    }
}

fn through_lanes(producer: usize, token: &Arc<()>, lanes: &Lanes) {
    let mut lane = lanes.open(lane_for(64)).unwrap();
    produce(producer, token, |batch, rng| match rng.below(400) {
        0 => {
            lane.push_batch_blocking(batch).unwrap();
            // A step admits new lanes before it drains the old, so this one cannot overtake.
            lane = lanes.open(lane_for(64)).unwrap();
        }
        1..130 => until(|| lane.push_batch(batch).is_ok()),
        130..260 => block_on(lane.push_batch_async(batch)).unwrap(),
        _ => lane.push_batch_blocking(batch).unwrap(),
    });
}

#[test]
fn nothing_is_lost_repeated_reordered_or_split_between_steps() {
    let (mut kernel, mut checker) = (kernel::<Checker>(), Checker::default());
    kernel.on(|cx, plain: &Plain| cx.world.see(plain));
    kernel.on(|cx, boxed: &Boxed| cx.world.see(&boxed.0));
    let (lanes, token, stats) = (kernel.lanes(), Arc::new(()), kernel.stats_reader());
    let sender = lanes.open_sender(lane_for(32), 2).unwrap();
    thread::scope(|scope| {
        // Moved in, so that a failure closes the lanes and the producers end.
        let mut kernel: Kernel<_> = kernel;
        let (token, lanes, sender) = (&token, &lanes, &sender);
        for producer in 0..PRODUCERS {
            scope.spawn(move || match producer % 2 {
                0 => through_lanes(producer, token, lanes),
                _ => produce(producer, token, |batch, _| {
                    sender.push_batch_blocking(batch).unwrap()
                }),
            });
        }
        until(|| {
            assert_eq!(step(&mut kernel, &mut checker).faults, []);
            assert!(!checker.is_mid_batch, "a batch was split between steps");
            checker.next == [EVENTS_EACH; PRODUCERS]
        });
    });
    assert_eq!(
        stats.read().counts.events,
        PRODUCERS as u64 * u64::from(EVENTS_EACH)
    );
    assert_eq!(Arc::strong_count(&token), 1);
}

#[test]
fn statistics_read_from_another_thread_are_of_one_step() {
    let mut kernel = kernel::<()>();
    kernel
        .add_module("one_event", |cx| assert!(cx.publish(Beat).is_ok()))
        .unwrap();
    let reader = kernel.stats_reader();
    let reading = thread::spawn(move || {
        until(|| {
            let stats = reader.read();
            assert_eq!(stats.counts.events, stats.tick.0);
            assert!(stats.last_phases.total() <= stats.total_phases.total());
            stats.tick.0 == 50_000
        });
    });
    (0..50_000).for_each(|_| drop(step(&mut kernel, &mut ())));
    reading.join().unwrap();
    assert!(!kernel.stats().total_phases.modules.is_zero());
}

#[test]
fn closing_delivers_exactly_what_racing_pushes_and_new_lanes_had_accepted() {
    for round in 0..300 {
        let (mut kernel, mut delivered) = (kernel::<usize>(), 0);
        kernel.on(|cx, _: &Beat| *cx.world += 1);
        let lanes = kernel.lanes();
        // Some rounds mostly push, and the others mostly open lanes.
        let pushes_each = [1, 4096][round % 2];
        let pushing = thread::spawn(move || {
            let mut accepted = 0;
            loop {
                match lanes.open(lane_for(pushes_each.max(8))) {
                    Ok(mut lane) => {
                        let pushes = (0..pushes_each).take_while(|_| lane.push(Beat).is_ok());
                        accepted += pushes.count();
                    }
                    Err(Error::ShutDown) => return accepted,
                    Err(_) => thread::yield_now(),
                }
            }
        });
        until(|| {
            step(&mut kernel, &mut delivered);
            delivered > 0
        });
        kernel.close_lanes(&mut delivered);
        assert_eq!(delivered, pushing.join().unwrap());
    }
}
