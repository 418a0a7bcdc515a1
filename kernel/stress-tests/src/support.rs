//! What the tests share.

use std::time::{Duration, Instant};

use tickwright::{Kernel, LaneConfig, StepReport};

pub fn kernel<W: 'static>() -> Kernel<W> {
    Kernel::builder().build().unwrap()
}

pub fn step<W: 'static>(kernel: &mut Kernel<W>, world: &mut W) -> StepReport {
    kernel.step(world, kernel.period())
}

/// A lane with room for this many events of one word.
pub fn lane_for(events: usize) -> LaneConfig {
    LaneConfig::new("small").capacity_bytes(16 * events)
}

/// Repeats `is_done` until it holds. The limit only keeps a broken kernel from hanging the tests.
#[track_caller]
pub fn until(mut is_done: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_done() {
        assert!(start.elapsed() < Duration::from_secs(300), "never happened");
        std::thread::yield_now();
    }
}
