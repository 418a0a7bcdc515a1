use std::future::poll_fn;
use std::sync::Arc;

use loom::future::block_on;
use loom::thread;

use super::{exhaustively, number, read_numbers, with_preemptions};
use crate::erased::{One, Queue};
use crate::lockfree::ring::{Consumer, ring};
use crate::{Event, Refusal};

#[derive(Event)]
#[event(name = "model.owning")]
struct Owning(Arc<()>);

fn batch(values: [u64; 2]) -> Queue {
    let mut queue = Queue::default();
    (values.into_iter()).for_each(|value| queue.push_unlimited(&mut One::new(number(value))));
    queue
}

fn drain(consumer: &mut Consumer, seen: &mut Vec<u64>) {
    consumer.refresh();
    read_numbers(&mut consumer.reader(), seen);
    consumer.release();
}

#[test]
fn accepted_events_arrive_once_and_in_order_through_a_full_ring_and_around_its_end() {
    exhaustively(|| {
        let (mut producer, mut consumer) = ring(8);
        // Two fit. The third crosses the end, and the fourth overwrites the first two.
        let pushing = thread::spawn(move || {
            let mut push = |&value: &u64| match producer.push(&mut One::new(number(value))) {
                Err(refusal) => {
                    assert!(refusal == Refusal::Full && value > 2);
                    false
                }
                Ok(()) => true,
            };
            Vec::from_iter((1..=5).filter(&mut push))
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
fn a_batch_is_seen_whole_or_not_at_all() {
    exhaustively(|| {
        let (mut producer, mut consumer) = ring(8);
        let mut seen = Vec::new();
        producer.push(&mut batch([0, 0])).unwrap();
        drain(&mut consumer, &mut Vec::new());
        let pushing = thread::spawn(move || producer.push(&mut batch([1, 2])));
        drain(&mut consumer, &mut seen);
        assert!(seen.is_empty() || seen == [1, 2]);
        pushing.join().unwrap().unwrap();
    });
}

#[test]
fn a_ring_is_finished_only_when_all_of_it_has_been_read() {
    exhaustively(|| {
        let (mut producer, mut consumer) = ring(4);
        let pushing = thread::spawn(move || producer.push(&mut One::new(number(1))));
        let mut seen = Vec::new();
        drain(&mut consumer, &mut seen);
        assert!(!consumer.is_finished() || seen == [1]);
        pushing.join().unwrap().unwrap();
    });
}

#[test]
fn closing_during_a_push_loses_nothing_that_was_accepted() {
    exhaustively(|| {
        let (mut producer, mut consumer) = ring(8);
        let (remote, token) = (consumer.remote(), Arc::new(()));
        let mut owning = One::new(Owning(token.clone()));
        let pushing = thread::spawn(move || {
            [
                producer.push(&mut One::new(number(1))),
                producer.push(&mut owning),
            ]
        });
        remote.close();
        let [plain, owning] = pushing.join().unwrap();
        assert!(
            plain.is_ok() || owning == Err(Refusal::Closed),
            "it opened again"
        );

        let mut seen = Vec::new();
        drain(&mut consumer, &mut seen);
        assert_eq!(seen.len(), plain.iter().len());
        assert_eq!(consumer.reader().take::<Owning>().is_some(), owning.is_ok());
        assert_eq!(Arc::strong_count(&token), 1);
    });
}

#[test]
fn the_drain_after_closing_finds_exactly_the_pushes_that_were_accepted() {
    exhaustively(|| {
        let (mut producer, mut consumer) = ring(8);
        let pushing = thread::spawn(move || {
            let mut push = |&value: &u64| producer.push(&mut One::new(number(value))).is_ok();
            Vec::from_iter((1..=2).filter(&mut push))
        });
        let mut seen = Vec::new();
        consumer.remote().close();
        drain(&mut consumer, &mut seen);
        assert_eq!(seen, pushing.join().unwrap());
        assert!(consumer.is_finished());
    });
}

#[test]
fn a_drain_while_a_third_thread_closes_finds_all_that_came_before_and_nothing_that_is_refused() {
    with_preemptions(3, || {
        let (mut producer, mut consumer) = ring(8);
        producer.push(&mut One::new(number(1))).unwrap();
        let remote = consumer.remote();
        let closing = thread::spawn(move || remote.close());
        let pushing = thread::spawn(move || (producer.push(&mut One::new(number(2))), producer));
        let mut seen = Vec::new();
        drain(&mut consumer, &mut seen);
        assert_eq!(seen[0], 1);
        closing.join().unwrap();
        drain(&mut consumer, &mut seen);
        let (pushed, _producer) = pushing.join().unwrap();
        assert_eq!(seen[1..].len(), pushed.iter().len());
    });
}

#[test]
fn dropping_the_consumer_during_a_push_leaves_each_owning_event_with_exactly_one_side() {
    exhaustively(|| {
        let (mut producer, consumer) = ring(8);
        let token = Arc::new(());
        let mut events = [(); 2].map(|()| One::new(Owning(token.clone())));
        let pushing = thread::spawn(move || {
            let first = producer.push(&mut events[0]);
            let _ = producer.push(&mut One::new(number(0)));
            let second = producer.push(&mut events[1]);
            let refused = [first, second]
                .iter()
                .filter(|result| result.is_err())
                .count();
            (producer, events, refused)
        });
        drop(consumer);
        let (_producer, events, refused) = pushing.join().unwrap();
        assert_eq!(Arc::strong_count(&token), 1 + refused);
        drop(events);
        assert_eq!(Arc::strong_count(&token), 1);
    });
}

#[test]
fn a_producer_that_waits_for_room_is_woken_by_a_drain_or_by_closing() {
    for closes in [false, true] {
        exhaustively(move || {
            let (mut producer, mut consumer) = ring(4);
            producer.push(&mut One::new(number(1))).unwrap();
            let pushing = thread::spawn(move || {
                let mut event = One::new(number(2));
                block_on(poll_fn(|cx| producer.poll_push(cx, &mut event)))
            });
            let mut seen = Vec::new();
            match closes {
                true => consumer.remote().close(),
                false => drain(&mut consumer, &mut seen),
            }
            assert_eq!(
                pushing.join().unwrap().err(),
                closes.then_some(Refusal::Closed)
            );
            drain(&mut consumer, &mut seen);
            assert_eq!(seen, if closes { &[1][..] } else { &[1, 2] });
        });
    }
}

#[test]
fn a_consumer_that_waits_is_woken_by_an_announcement_or_by_the_end() {
    for pushes in [false, true] {
        exhaustively(move || {
            let (mut producer, mut consumer) = ring(4);
            let pushing = thread::spawn(move || {
                pushes.then(move || {
                    producer.push(&mut One::new(number(1))).unwrap();
                    producer.announce();
                    producer
                })
            });
            block_on(poll_fn(|cx| consumer.poll_arrival(cx)));
            let mut seen = Vec::new();
            drain(&mut consumer, &mut seen);
            assert_eq!(
                (seen.len(), consumer.is_finished()),
                (pushes.into(), !pushes)
            );
            pushing.join().unwrap();
        });
    }
}

/// An outlet ends so: what found no room goes through a second ring, which is read only then.
#[test]
fn a_consumer_that_finds_its_ring_finished_sees_what_the_producer_did_last() {
    exhaustively(|| {
        let ((producer, consumer), (mut farewell, mut last_words)) = (ring(4), ring(4));
        let ending = thread::spawn(move || {
            farewell.push(&mut One::new(number(1))).unwrap();
            drop(producer);
        });
        if consumer.is_finished() {
            let mut seen = Vec::new();
            drain(&mut last_words, &mut seen);
            assert_eq!(seen, [1]);
        }
        ending.join().unwrap();
    });
}

#[test]
fn each_side_can_check_the_invariants_while_the_other_works() {
    exhaustively(|| {
        let (mut producer, mut consumer) = ring(4);
        producer.push(&mut One::new(number(1))).unwrap();
        let pushing = thread::spawn(move || {
            let _ = producer.push(&mut One::new(Owning(Arc::default())));
            producer.check_invariants();
        });
        for _ in 0..2 {
            consumer.refresh();
            consumer.check_invariants();
            consumer.reader().discard_all();
            consumer.release();
        }
        pushing.join().unwrap();
    });
}
