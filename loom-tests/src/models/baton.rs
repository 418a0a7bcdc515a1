//! The baton together with the view and the ring that it orders. A lost wake-up shows as a deadlock.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;

use loom::future::block_on;
use loom::thread;

use super::{exhaustively, number, read_numbers, with_preemptions};
use crate::erased::One;
use crate::lockfree::baton::{Baton, Progress};
use crate::lockfree::exchange::exchange;
use crate::lockfree::ring::ring;
use crate::shim::AtomicU64;
use crate::shim::Ordering::Relaxed;

fn await_request(baton: &Baton) -> bool {
    block_on(poll_fn(|cx| {
        baton.wake_on_request(cx);
        baton.next_request(0)
    }))
}

#[test]
fn a_lockstep_result_of_several_pushes_arrives_whole() {
    with_preemptions(4, || {
        let (baton, (mut producer, mut consumer)) = (Arc::new(Baton::new()), ring(8));
        let (mut views, mut readers) = exchange(1, || 0);
        let worker = baton.clone();
        thread::spawn(move || {
            assert!(await_request(&worker));
            let tick = readers[0].read(|&tick| tick);
            for value in [tick, 10] {
                producer.push(&mut One::new(number(value))).unwrap();
            }
            worker.complete(tick);
        });
        views.publish(
            |buffer| buffer,
            |_, tick| {
                *tick = 1;
                true
            },
        );
        baton.request(1);
        block_on(poll_fn(|cx| {
            baton.wake_on_progress(cx);
            if baton.progress(1) == Progress::Done(1) {
                Poll::Ready(())
            } else {
                Poll::Pending
            }
        }));
        let mut seen = Vec::new();
        consumer.refresh();
        read_numbers(&mut consumer.reader(), &mut seen);
        assert_eq!(seen, [1, 10]);
    });
}

#[test]
fn each_side_sees_what_the_other_wrote_before_passing_the_baton() {
    exhaustively(|| {
        let shared = Arc::new((Baton::new(), AtomicU64::new(0)));
        let (baton, value) = &*shared;
        let worker = shared.clone();
        thread::spawn(move || {
            let (baton, value) = &*worker;
            assert!(await_request(baton));
            assert_eq!(value.load(Relaxed), 1);
            value.store(2, Relaxed);
            baton.complete(1);
        });
        value.store(1, Relaxed);
        baton.request(1);
        // Free-running: the tick only looks.
        if baton.progress(1) == Progress::Done(1) {
            assert_eq!(value.load(Relaxed), 2);
        }
    });
}

#[test]
fn neither_side_is_left_waiting_when_the_other_goes() {
    exhaustively(|| {
        let baton = Arc::new(Baton::new());
        let worker = baton.clone();
        thread::spawn(move || {
            assert!(!await_request(&worker));
            worker.resign();
        });
        baton.dismiss();
        block_on(poll_fn(|cx| {
            baton.wake_on_progress(cx);
            if baton.progress(1) == Progress::Gone {
                Poll::Ready(())
            } else {
                Poll::Pending
            }
        }));
    });
}
