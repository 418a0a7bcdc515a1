//! A QUIC transport's time.

use std::time::{Duration, Instant};

#[derive(Clone, Copy)]
pub(super) struct QuicClock {
    start: Instant,
    /// The latest that the host has given, if that is to count.
    simulated: Option<Duration>,
}

impl QuicClock {
    pub(super) fn new() -> Self {
        Self {
            start: Instant::now(),
            simulated: None,
        }
    }

    pub(super) fn simulate(&mut self) {
        self.simulated.get_or_insert_default();
    }

    pub(super) fn follow(&mut self, now: Duration) {
        self.simulated = self.simulated.map(|before| before.max(now));
    }

    pub(super) fn elapsed(&self) -> Duration {
        self.simulated.unwrap_or_else(|| self.start.elapsed())
    }

    pub(super) fn now(&self) -> Instant {
        self.start + self.elapsed()
    }
}
