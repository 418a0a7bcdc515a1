//! Lets many producers wait on rings that each know a single waker.

use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, Wake, Waker};

use async_lock::Mutex;

use crate::base::error::Refusal;
use crate::base::shim::AtomicWaker;

/// The most waiters that one wake-up reaches, however many there are.
const CHAIRS: usize = 32;

/// Waking it wakes whoever sits in a chair, and takes no lock.
struct Sleepers([AtomicWaker; CHAIRS]);

impl Wake for Sleepers {
    fn wake(self: Arc<Self>) {
        self.0.iter().for_each(AtomicWaker::wake);
    }
}

pub(super) struct WaitingRoom {
    /// Only producers touch these.
    chairs: [Mutex<()>; CHAIRS],
    /// Spreads those who find no chair over the queues. Relaxed: any value will do.
    next_queue: AtomicUsize,
    sleepers: Arc<Sleepers>,
}

impl WaitingRoom {
    pub(super) fn new() -> Self {
        let (chairs, next_queue) = Default::default();
        let sleepers = Arc::new(Sleepers(Default::default()));
        Self {
            chairs,
            next_queue,
            sleepers,
        }
    }

    /// Repeats `push`, which is given the waker that all waiters share, until waiting cannot help.
    pub(super) async fn wait(
        &self,
        mut push: impl FnMut(&mut Context<'_>) -> Poll<Result<(), Refusal>>,
    ) -> Result<(), Refusal> {
        let free = (0..CHAIRS).find_map(|chair| Some((chair, self.chairs[chair].try_lock()?)));
        let (chair, _seated) = match free {
            Some(taken) => taken,
            None => {
                let chair = self.next_queue.fetch_add(1, Relaxed) % CHAIRS;
                (chair, self.chairs[chair].lock().await)
            }
        };
        let everybody = Waker::from(self.sleepers.clone());
        poll_fn(|cx| {
            self.sleepers.0[chair].register(cx.waker());
            match push(&mut Context::from_waker(&everybody)) {
                // Nothing announces a lane coming free. Its holder needs only a moment, and a core.
                Poll::Ready(Err(Refusal::Busy)) => {
                    std::thread::yield_now();
                    cx.waker().wake_by_ref();
                    Poll::Pending
                }
                poll => poll,
            }
        })
        .await
    }
}
