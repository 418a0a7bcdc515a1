//! tokio's timer queue.

use std::task::{Context, Poll, Waker};
use std::time::Duration;

use tokio::runtime::{Builder, Runtime};
use tokio::time::Instant;
use tokio_util::time::delay_queue::{DelayQueue, Key};

use crate::cases::timers::{Arm, Clock, Rules, STEP};
use crate::peers::timers::{Driven, Queue};

/// A `DelayQueue` on a runtime whose clock is paused and moved by hand.
pub struct Delays {
    driven: Driven<Keyed>,
    runtime: Runtime,
}

struct Keyed {
    queue: DelayQueue<u32>,
    origin: Instant,
    armed: Vec<(Option<Key>, u32)>,
}

impl Keyed {
    fn instant(&self, ms: u32) -> Instant {
        self.origin + Duration::from_millis(ms.into())
    }
}

impl Arm for Keyed {
    fn due_ms(&self, timer: u32) -> u32 {
        self.armed[timer as usize].1
    }

    fn arm(&mut self, timer: u32, now_ms: u32, delay_ms: u32) {
        let key = self.queue.insert_at(timer, self.instant(now_ms + delay_ms));
        self.armed[timer as usize] = (Some(key), now_ms + delay_ms);
    }

    fn rearm(&mut self, timer: u32, now_ms: u32, delay_ms: u32) {
        let deadline = self.instant(now_ms + delay_ms);
        let (key, due_ms) = &mut self.armed[timer as usize];
        self.queue
            .reset_at(key.as_ref().expect("pending"), deadline);
        *due_ms = now_ms + delay_ms;
    }
}

impl Queue for Keyed {
    fn new(timers: usize) -> Self {
        Self {
            queue: DelayQueue::with_capacity(timers),
            origin: Instant::now(),
            armed: vec![(None, 0); timers],
        }
    }

    fn pop_due(&mut self, _now_ms: u32) -> Option<u32> {
        match self
            .queue
            .poll_expired(&mut Context::from_waker(Waker::noop()))
        {
            Poll::Ready(expired) => expired.map(|expired| expired.into_inner()),
            Poll::Pending => None,
        }
    }
}

impl Clock for Delays {
    fn start(rules: Rules) -> Self {
        let runtime = Builder::new_current_thread()
            .enable_time()
            .start_paused(true)
            .build();
        let runtime = runtime.expect("a runtime without I/O");
        let driven = runtime.block_on(async { Driven::start(rules) });
        Self { driven, runtime }
    }

    fn step(&mut self) {
        self.runtime.block_on(tokio::task::unconstrained(async {
            tokio::time::advance(STEP).await;
            self.driven.step();
        }));
    }

    fn rules(&self) -> &Rules {
        self.driven.rules()
    }
}
