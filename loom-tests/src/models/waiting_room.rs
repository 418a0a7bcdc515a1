//! The waiting room together with its pool. A lost wake-up shows as a deadlock.

use std::sync::Arc;

use loom::future::block_on;
use loom::thread::{self, JoinHandle};

use super::{number, read_numbers, with_preemptions};
use crate::Refusal;
use crate::erased::One;
use crate::lockfree::pool::{Merger, pool};
use crate::lockfree::waiting_room::WaitingRoom;

/// Two producers at a full pool, which has room for both once it is drained.
fn spawn_waiters<const CHAIRS: usize>() -> (Merger, [JoinHandle<Result<(), Refusal>>; 2]) {
    let (pool, merger) = pool(1, 8);
    (0..2).for_each(|_| pool.push(&mut One::new(number(0))).unwrap());
    let shared = Arc::new((WaitingRoom::<CHAIRS>::new(), pool));
    let waiters = [1, 2].map(|value| {
        let shared = shared.clone();
        thread::spawn(move || {
            let (room, pool) = &*shared;
            block_on(room.push(pool, &mut One::new(number(value))))
        })
    });
    (merger, waiters)
}

fn one_drain_lets_both_waiters_in<const CHAIRS: usize>() {
    with_preemptions(2, || {
        let ((mut merger, waiters), mut seen) = (spawn_waiters::<CHAIRS>(), Vec::new());
        merger.drain(|reader| read_numbers(reader, &mut seen));
        assert_eq!(waiters.map(|waiter| waiter.join().unwrap()), [Ok(()); 2]);
        merger.drain(|reader| read_numbers(reader, &mut seen));
        seen.sort_unstable();
        assert_eq!(seen, [0, 0, 1, 2]);
    });
}

#[test]
fn one_drain_wakes_the_waiter_in_each_chair() {
    one_drain_lets_both_waiters_in::<2>();
}

#[test]
fn a_waiter_that_found_no_chair_gets_its_turn() {
    one_drain_lets_both_waiters_in::<1>();
}

#[test]
fn closing_wakes_every_waiter() {
    with_preemptions(2, || {
        let (merger, waiters) = spawn_waiters::<2>();
        merger.close();
        assert_eq!(
            waiters.map(|waiter| waiter.join().unwrap()),
            [Err(Refusal::Closed); 2]
        );
    });
}
