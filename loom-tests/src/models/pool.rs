use std::future::poll_fn;
use std::sync::Arc;

use loom::future::block_on;
use loom::thread;

use super::{exhaustively, number, read_numbers, with_preemptions};
use crate::erased::One;
use crate::lockfree::pool::{Merger, Pool, pool};

fn push(pool: &Pool, values: &[u64]) -> Vec<u64> {
    let is_accepted = |&value: &u64| pool.push(&mut One::new(number(value))).is_ok();
    values.iter().copied().filter(is_accepted).collect()
}

fn drain(merger: &mut Merger, seen: &mut Vec<u64>) {
    merger.drain(|reader| read_numbers(reader, seen));
}

#[test]
fn pushes_that_spill_into_another_ring_keep_their_order() {
    exhaustively(|| {
        // One event fills a ring.
        let (pool, mut merger) = pool(2, 4);
        let pushing = thread::spawn(move || push(&pool, &[1, 2]));
        let mut seen = Vec::new();
        drain(&mut merger, &mut seen);
        assert_eq!(pushing.join().unwrap(), [1, 2]);
        drain(&mut merger, &mut seen);
        assert_eq!(seen, [1, 2]);
    });
}

#[test]
fn a_run_that_goes_on_or_returns_to_a_drained_ring_keeps_its_order() {
    with_preemptions(3, || {
        // Two events fill a ring.
        let (pool, mut merger) = pool(2, 8);
        push(&pool, &[1]);
        let pushing = thread::spawn(move || push(&pool, &[2, 3, 4]));
        let mut seen = Vec::new();
        drain(&mut merger, &mut seen);
        drain(&mut merger, &mut seen);
        assert_eq!(pushing.join().unwrap(), [2, 3, 4]);
        drain(&mut merger, &mut seen);
        assert_eq!(seen, [1, 2, 3, 4]);
    });
}

#[test]
fn a_finished_push_is_delivered_though_one_with_a_lower_ticket_races_the_drain() {
    with_preemptions(3, || {
        let (pool, mut merger) = pool(2, 8);
        let pool = Arc::new(pool);
        let other = pool.clone();
        let pushing = thread::spawn(move || push(&other, &[1]));
        let (accepted, mut seen) = (push(&pool, &[10]), Vec::new());
        drain(&mut merger, &mut seen);
        seen.retain(|&value| value == 10);
        assert_eq!(seen, accepted);
        pushing.join().unwrap();
    });
}

#[test]
fn racing_producers_never_share_a_seat_and_each_keeps_its_order() {
    with_preemptions(3, || {
        let (pool, mut merger) = pool(2, 32);
        let pool = Arc::new(pool);
        let pushing = [&[1, 2][..], &[10]].map(|values| {
            let pool = pool.clone();
            thread::spawn(move || push(&pool, values))
        });
        let mut seen = Vec::new();
        drain(&mut merger, &mut seen);
        let accepted = pushing.map(|thread| thread.join().unwrap());
        drain(&mut merger, &mut seen);
        let (first, second): (Vec<u64>, _) = seen.iter().partition(|&&value| value < 10);
        assert_eq!([first, second], accepted);
    });
}

#[test]
fn a_producer_that_waits_for_room_is_woken() {
    exhaustively(|| {
        let (pool, mut merger) = pool(1, 4);
        push(&pool, &[1]);
        let pushing = thread::spawn(move || {
            let mut event = One::new(number(2));
            block_on(poll_fn(|cx| pool.poll_push(cx, &mut event)))
        });
        let mut seen = Vec::new();
        drain(&mut merger, &mut seen);
        pushing.join().unwrap().unwrap();
        drain(&mut merger, &mut seen);
        assert_eq!(seen, [1, 2]);
    });
}
