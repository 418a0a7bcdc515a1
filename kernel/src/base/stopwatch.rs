//! Timing a step's phases.

use std::time::{Duration, Instant};

/// Reading the clock takes longer than a phase with nothing to do, so it is read only around work.
#[derive(Default)]
pub(crate) struct Stopwatch {
    /// The end of the last lap that had work. Idle laps since then count towards the next.
    since: Option<Instant>,
    has_work: bool,
}

impl Stopwatch {
    /// Call it before the lap's work.
    #[inline]
    pub(crate) fn start_if(&mut self, has_work: bool) {
        if has_work {
            self.since.get_or_insert_with(Instant::now);
            self.has_work = true;
        }
    }

    /// Zero, unless it was started since the last lap.
    #[inline]
    pub(crate) fn lap(&mut self) -> Duration {
        match &mut self.since {
            Some(since) if self.has_work => {
                self.has_work = false;
                let start = std::mem::replace(since, Instant::now());
                *since - start
            }
            _ => Duration::ZERO,
        }
    }

    pub(crate) fn time(work: impl FnOnce()) -> Duration {
        let start = Instant::now();
        work();
        start.elapsed()
    }
}
