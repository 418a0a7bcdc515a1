//! Puts a thread to sleep until a waker is called, for the few operations that may wait. No unsafe code.
//!
//! A wake-up raises a flag, and *then* takes the sleeping thread out of a cell and unparks it. A thread
//! puts itself in the cell, and *then* takes the flag. Each use of the cell is an exchange that
//! synchronises with the one before, so either the thread finds the flag or the wake-up finds the thread.
//!
//! The thread's own token would not do in place of the flag: any code that the thread runs between two
//! sleeps may park, and use the token up.

use std::fmt;
use std::pin::pin;
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use super::flag::Flag;
use crate::base::shim::thread::{self, Thread};
use crate::base::shim::{Arc, AtomicCell};

#[derive(Default)]
struct Sleeper {
    was_woken: Flag,
    thread: AtomicCell<Option<Thread>>,
}

impl Wake for Sleeper {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.was_woken.raise();
        if let Some(thread) = self.thread.swap(None) {
            thread.unpark();
        }
    }
}

/// Parks whichever thread has it. Only making one allocates.
pub struct Parker {
    sleeper: Arc<Sleeper>,
    waker: Waker,
}

impl Default for Parker {
    fn default() -> Self {
        let sleeper = Arc::<Sleeper>::default();
        let waker = sleeper.clone().into();
        Self { sleeper, waker }
    }
}

impl Parker {
    /// Ends the present sleep, or else the next. Calling it takes no lock, so a step may.
    pub fn waker(&self) -> &Waker {
        &self.waker
    }

    /// Sleeps until the waker is called. It may return sooner.
    pub(crate) fn park(&mut self) {
        self.sleep_by(thread::park);
    }

    /// Sleeps until the waker is called, for `timeout` at most. It may return sooner.
    pub fn park_timeout(&mut self, timeout: Duration) {
        self.sleep_by(|| thread::park_timeout(timeout));
    }

    pub(crate) fn block_on<F: Future>(&mut self, future: F) -> F::Output {
        let mut future = pin!(future);
        loop {
            match future.as_mut().poll(&mut Context::from_waker(&self.waker)) {
                Poll::Ready(output) => return output,
                Poll::Pending => self.park(),
            }
        }
    }

    fn sleep_by(&mut self, park: impl FnOnce()) {
        let sleeper = &*self.sleeper;
        sleeper.thread.swap(Some(thread::current()));
        if !sleeper.was_woken.take() {
            park();
            // The caller is about to look for the reason, so this wake-up must not end the next sleep too.
            sleeper.was_woken.take();
        }
        // The thread may go on to other work, which later wake-ups must not disturb.
        sleeper.thread.swap(None);
    }
}

impl fmt::Debug for Parker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Parker").finish_non_exhaustive()
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn the_cell_for_the_thread_takes_no_lock() {
        assert!(AtomicCell::<Option<Thread>>::is_lock_free());
    }

    #[test]
    fn a_parker_that_moves_to_another_thread_allocates_nothing() {
        let mut parker = Parker::default();
        parker.park_timeout(Duration::ZERO);
        let sleep = move || allocation_counter::measure(|| parker.park_timeout(Duration::ZERO));
        assert_eq!(std::thread::spawn(sleep).join().unwrap().count_total, 0);
    }
}
