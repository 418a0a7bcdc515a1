use std::sync::Arc;

use loom::thread;

use super::{Number, number, read_numbers, with_preemptions};
use crate::Event;
use crate::erased::One;
use crate::lockfree::streaks::{Portion, StreakConsumer, streaking_ring};

#[derive(Event)]
#[event(name = "model.owning")]
struct Owning(Arc<()>);

/// An `Owning` is seen as zero. Returns how many events came with no header.
fn drain(consumer: &mut StreakConsumer, seen: &mut Vec<u64>) -> usize {
    let mut headless = 0;
    consumer.drain(&mut |portion| match portion {
        Portion::Records(reader) => {
            read_numbers(reader, seen);
            while reader.take::<Owning>().is_some() {
                seen.push(0);
                read_numbers(reader, seen);
            }
        }
        Portion::Run(run) => {
            while let Some(mut event) = run.pop() {
                let Number([value, copy]) = event.take().expect("a streak of another type");
                assert_eq!(value, copy, "a torn event");
                seen.push(value);
                headless += 1;
            }
        }
    });
    headless
}

#[test]
fn events_arrive_once_and_in_order_as_a_streak_begins_and_ends() {
    with_preemptions(3, || {
        let (mut producer, mut consumer) = streaking_ring(16);
        let pushing = thread::spawn(move || {
            (1..=3).for_each(|value| producer.push_one(&mut One::new(number(value))).unwrap());
            (producer.push_one(&mut One::new(Owning(Arc::default())))).unwrap();
            producer.push_one(&mut One::new(number(4))).unwrap();
        });
        let mut seen = Vec::new();
        let early = drain(&mut consumer, &mut seen) + drain(&mut consumer, &mut seen);
        pushing.join().unwrap();
        assert_eq!(early + drain(&mut consumer, &mut seen), 1);
        assert_eq!(seen, [1, 2, 3, 0, 4]);
    });
}

#[test]
fn a_streak_goes_round_the_end_of_a_full_ring() {
    with_preemptions(3, || {
        let (mut producer, mut consumer) = streaking_ring(8);
        let pushing = thread::spawn(move || {
            let mut push = |&value: &u64| producer.push_one(&mut One::new(number(value))).is_ok();
            Vec::from_iter((1..=6).filter(&mut push))
        });
        let mut seen = Vec::new();
        drain(&mut consumer, &mut seen);
        drain(&mut consumer, &mut seen);
        let accepted = pushing.join().unwrap();
        drain(&mut consumer, &mut seen);
        assert_eq!(seen, accepted);
    });
}

#[test]
fn an_owning_event_behind_a_streak_is_dropped_once_when_the_consumer_goes() {
    with_preemptions(3, || {
        let ((mut producer, consumer), token) = (streaking_ring(16), Arc::new(()));
        let mut owning = One::new(Owning(token.clone()));
        let pushing = thread::spawn(move || {
            (1..=3).for_each(|value| _ = producer.push_one(&mut One::new(number(value))));
            let _ = producer.push_one(&mut owning);
            producer
        });
        drop(consumer);
        let _producer = pushing.join().unwrap();
        assert_eq!(Arc::strong_count(&token), 1);
    });
}
