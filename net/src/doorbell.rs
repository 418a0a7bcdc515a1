//! Sleeping until another thread, which must not lock, has something.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::task::{Wake, Waker};
use std::thread::{self, Thread};
use std::time::Duration;

use atomic_waker::AtomicWaker;

#[derive(Default)]
pub(crate) struct Doorbell {
    was_rung: AtomicBool,
    sleeper: AtomicWaker,
}

impl Doorbell {
    pub(crate) fn ring(&self) {
        // Release: pairs with the swaps in `wait`.
        self.was_rung.store(true, Release);
        self.sleeper.wake();
    }

    /// Returns at once if it was rung since the last wait. May return early.
    pub(crate) fn wait(&self, timeout: Duration) {
        (self.sleeper).register(&Waker::from(Arc::new(Unpark(thread::current()))));
        // Acquire: both pair with `ring`.
        if !self.was_rung.swap(false, Acquire) {
            thread::park_timeout(timeout);
            self.was_rung.swap(false, Acquire);
        }
    }
}

impl Wake for Doorbell {
    fn wake(self: Arc<Self>) {
        self.ring();
    }
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}
