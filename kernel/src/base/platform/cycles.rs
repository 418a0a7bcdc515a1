//! A clock that is cheap enough to time each handler.
#![allow(unsafe_code)]

use std::time::{Duration, Instant};

/// The processor's counter, or else nanoseconds.
pub(crate) struct CycleCounter {
    start: Instant,
    start_cycles: u64,
}

impl CycleCounter {
    pub(crate) fn new() -> Self {
        let mut counter = Self {
            start: Instant::now(),
            start_cycles: 0,
        };
        counter.start_cycles = counter.now();
        counter
    }

    #[inline(always)]
    pub(crate) fn now(&self) -> u64 {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: every x86-64 processor has the instruction, and it touches no memory.
        return unsafe { std::arch::x86_64::_rdtsc() };
        #[cfg(not(target_arch = "x86_64"))]
        return self.start.elapsed().as_nanos() as u64;
    }

    pub(crate) fn since_start(&self, reading: u64) -> u64 {
        reading.saturating_sub(self.start_cycles)
    }

    /// Turns cycles into time, by how many there have been since the start.
    pub(crate) fn converter(&self) -> impl Fn(u64) -> Duration + use<> {
        let (nanos, all_cycles) = (
            self.start.elapsed().as_nanos(),
            self.since_start(self.now()).max(1),
        );
        move |cycles| {
            Duration::from_nanos((u128::from(cycles) * nanos / u128::from(all_cycles)) as u64)
        }
    }
}
