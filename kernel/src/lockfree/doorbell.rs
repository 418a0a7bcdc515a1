//! Tells a listener that there is news for it, from threads that must not lock. No unsafe code.
//!
//! A ring raises a flag and *then* calls the waker. The listener registers its waker and *then* takes the
//! flag. Registering synchronises with every earlier call, so for each ring one of two things holds:
//! the listener finds the flag raised and sees the news, or its waker is called afterwards.

use std::task::{Wake, Waker};

use super::flag::Flag;
use crate::base::shim::{Arc, AtomicWaker};

/// Any number of threads ring it, and one listens. As a [`Waker`], it rings.
#[derive(Default)]
pub struct Doorbell {
    was_rung: Flag,
    listener: AtomicWaker,
}

impl Doorbell {
    /// Takes no lock, so a step may call it.
    #[inline]
    pub fn ring(&self) {
        self.was_rung.raise();
        self.listener.wake();
    }

    /// Whether it was rung since the last call. Either way, the next ring calls `waker`.
    pub fn was_rung_or_wakes(&self, waker: &Waker) -> bool {
        self.listener.register(waker);
        self.was_rung.take()
    }
}

impl Wake for Doorbell {
    fn wake(self: Arc<Self>) {
        self.ring();
    }
}

/// Rings a doorbell once more when it is dropped, so that the listener learns that its owner is gone.
pub struct Ringer(pub Arc<Doorbell>);

impl Drop for Ringer {
    fn drop(&mut self) {
        self.0.ring();
    }
}
