//! A lost wake-up shows as a deadlock.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;

use super::{exhaustively, with_preemptions};
use crate::lockfree::parker::Parker;
use crate::shim::Ordering::Relaxed;
use crate::shim::{AtomicU64, thread};

/// Starts a thread that adds one to `count` and calls the waker, so many times.
fn spawn_waker(parker: &Parker, count: &Arc<AtomicU64>, times: u64) {
    let (waker, count) = (parker.waker().clone(), count.clone());
    loom::thread::spawn(move || {
        for _ in 0..times {
            count.fetch_add(1, Relaxed);
            waker.wake_by_ref();
        }
    });
}

fn wait_for(parker: &mut Parker, count: &AtomicU64, expected: u64) {
    while count.load(Relaxed) < expected {
        parker.park();
    }
}

#[test]
fn neither_of_two_wake_ups_is_lost() {
    for (threads, times) in [(1, 2), (2, 1)] {
        with_preemptions(3, move || {
            let (mut parker, count) = (Parker::default(), Arc::new(AtomicU64::new(0)));
            (0..threads).for_each(|_| spawn_waker(&parker, &count, times));
            wait_for(&mut parker, &count, 2);
        });
    }
}

#[test]
fn a_parker_that_has_moved_wakes_its_new_thread() {
    with_preemptions(3, || {
        let (mut parker, count) = (Parker::default(), Arc::new(AtomicU64::new(0)));
        spawn_waker(&parker, &count, 2);
        wait_for(&mut parker, &count, 1);
        loom::thread::spawn(move || wait_for(&mut parker, &count, 2));
    });
}

#[test]
fn a_future_that_parks_its_thread_does_not_use_up_the_wake_up() {
    exhaustively(|| {
        let (mut parker, count) = (Parker::default(), Arc::new(AtomicU64::new(0)));
        spawn_waker(&parker, &count, 1);
        parker.block_on(poll_fn(|_| {
            if count.load(Relaxed) == 1 {
                return Poll::Ready(());
            }
            // As a job does that waits for a channel.
            thread::current().unpark();
            thread::park();
            Poll::Pending
        }));
    });
}
