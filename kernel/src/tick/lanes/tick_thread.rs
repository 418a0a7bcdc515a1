//! Keeps a blocking push from waiting for a step that only its own thread would run.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::pin::pin;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll};
use std::thread;
use std::time::{Duration, Instant};

use crate::base::error::Refusal;
use crate::lockfree::parker::Parker;

/// Nothing shows that a kernel has moved to another thread until it steps there, so it gets this long to do that.
const HANDOVER_TIME: Duration = Duration::from_secs(5);

const NO_THREAD: u64 = 0;

/// A hash of the thread's id, which itself fits no atomic.
#[inline]
fn this_thread() -> u64 {
    thread_local!(static HASH: u64 = {
        let hasher = BuildHasherDefault::<DefaultHasher>::new();
        hasher.hash_one(thread::current().id()).max(NO_THREAD + 1)
    });
    HASH.with(|hash| *hash)
}

/// Which thread has the kernel. Relaxed: a thread only looks for what it has written itself.
pub(crate) struct TickThread {
    /// Ran the latest step, or else built the kernel.
    latest: AtomicU64,
    in_step: AtomicU64,
}

impl TickThread {
    pub(super) fn new() -> Self {
        Self {
            latest: AtomicU64::new(this_thread()),
            in_step: AtomicU64::new(NO_THREAD),
        }
    }

    #[inline]
    pub(crate) fn begin_step(&self) {
        let thread = this_thread();
        self.latest.store(thread, Relaxed);
        self.in_step.store(thread, Relaxed);
    }

    #[inline]
    pub(crate) fn end_step(&self) {
        self.in_step.store(NO_THREAD, Relaxed);
    }

    /// Blocks until `push` ends, unless this is the tick thread.
    pub(super) fn wait_for(
        &self,
        push: impl Future<Output = Result<(), Refusal>>,
        parker: &mut Parker,
    ) -> Result<(), Refusal> {
        let (mut push, start) = (pin!(push), Instant::now());
        loop {
            match push.as_mut().poll(&mut Context::from_waker(parker.waker())) {
                Poll::Ready(result) => return result,
                Poll::Pending => self.sleep(start, parker)?,
            }
        }
    }

    fn sleep(&self, start: Instant, parker: &mut Parker) -> Result<(), Refusal> {
        let thread = this_thread();
        if self.in_step.load(Relaxed) == thread {
            return Err(Refusal::TickThread);
        } else if self.latest.load(Relaxed) == thread {
            let left = HANDOVER_TIME.checked_sub(start.elapsed());
            parker.park_timeout(left.ok_or(Refusal::TickThread)?);
        } else {
            parker.park();
        }
        Ok(())
    }
}
