//! A lost ring shows as a deadlock.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;

use loom::future::block_on;
use loom::thread;

use super::{exhaustively, with_preemptions};
use crate::lockfree::doorbell::{Doorbell, Ringer};
use crate::shim::AtomicU64;
use crate::shim::Ordering::Relaxed;

/// Looks at `news` only when told that the doorbell was rung.
fn wait_for(doorbell: &Doorbell, news: &AtomicU64, expected: u64) {
    block_on(poll_fn(|cx| {
        match doorbell.was_rung_or_wakes(cx.waker()) && news.load(Relaxed) == expected {
            true => Poll::Ready(()),
            false => Poll::Pending,
        }
    }));
}

#[test]
fn the_listener_sees_the_news_of_each_of_two_ringers() {
    with_preemptions(3, || {
        let (doorbell, news) = (Arc::new(Doorbell::default()), Arc::new(AtomicU64::new(0)));
        for _ in 0..2 {
            let (doorbell, news) = (doorbell.clone(), news.clone());
            thread::spawn(move || {
                news.fetch_add(1, Relaxed);
                doorbell.ring();
            });
        }
        block_on(poll_fn(|cx| {
            doorbell.was_rung_or_wakes(cx.waker());
            match news.load(Relaxed) {
                2 => Poll::Ready(()),
                _ => Poll::Pending,
            }
        }));
    });
}

#[test]
fn the_listener_hears_a_ring_and_then_that_the_ringer_is_gone() {
    exhaustively(|| {
        let (doorbell, news) = (Arc::new(Doorbell::default()), Arc::new(AtomicU64::new(0)));
        let (ringer, written) = (Ringer(doorbell.clone()), news.clone());
        thread::spawn(move || {
            written.store(1, Relaxed);
            ringer.0.ring();
            written.store(2, Relaxed);
            drop(ringer);
        });
        wait_for(&doorbell, &news, 2);
    });
}
