//! Sleeping until another thread, which must not lock, has something.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::task::{Wake, Waker};
use std::thread::{self, Thread, ThreadId};

use atomic_waker::AtomicWaker;

#[derive(Default)]
pub(crate) struct Doorbell {
    was_rung: AtomicBool,
    sleeper: AtomicWaker,
}

impl Doorbell {
    pub(crate) fn ring(&self) {
        // Release: pairs with the swap in `was_rung_or_wakes`.
        self.was_rung.store(true, Release);
        self.sleeper.wake();
    }

    /// Whether it was rung since the last call. If not, the next ring calls `waker`.
    pub(crate) fn was_rung_or_wakes(&self, waker: &Waker) -> bool {
        self.sleeper.register(waker);
        // Acquire: pairs with `ring`.
        self.was_rung.swap(false, Acquire)
    }
}

/// A waker for the current thread, kept so that waiting does not allocate.
#[derive(Debug, Default)]
pub(crate) struct Alarm(Option<(ThreadId, Waker)>);

impl Alarm {
    pub(crate) fn waker(&mut self) -> &Waker {
        let current = thread::current();
        self.0.take_if(|(thread, _)| *thread != current.id());
        &self
            .0
            .get_or_insert_with(|| (current.id(), Arc::new(Unpark(current)).into()))
            .1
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
