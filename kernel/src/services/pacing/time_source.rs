//! Where a paced loop gets its time.

use std::time::{Duration, Instant};

/// A monotonic clock that can be slept on. Tests inject their own.
pub trait TimeSource {
    /// The time since a fixed moment of the source's choosing.
    fn now(&mut self) -> Duration;

    /// Returns when [`now`](Self::now) has reached `deadline`, or as soon after as it can.
    fn sleep_until(&mut self, deadline: Duration);
}

/// The system's monotonic clock.
#[derive(Clone, Debug)]
pub struct SystemClock {
    origin: Instant,
    spin: Duration,
}

impl SystemClock {
    /// A clock that sleeps all the way to each deadline.
    pub fn new() -> Self {
        Self {
            origin: Instant::now(),
            spin: Duration::ZERO,
        }
    }

    /// Spins for the last part of each wait, which buys punctuality with processor time. It should
    /// exceed the system's usual oversleep; 300 µs is a good start on Linux.
    #[must_use]
    pub fn spin(mut self, last: Duration) -> Self {
        self.spin = last;
        self
    }
}

impl Default for SystemClock {
    fn default() -> Self {
        Self::new()
    }
}

impl TimeSource for SystemClock {
    fn now(&mut self) -> Duration {
        self.origin.elapsed()
    }

    fn sleep_until(&mut self, deadline: Duration) {
        std::thread::sleep(
            deadline
                .saturating_sub(self.now())
                .saturating_sub(self.spin),
        );
        while self.now() < deadline {
            std::hint::spin_loop();
        }
    }
}
