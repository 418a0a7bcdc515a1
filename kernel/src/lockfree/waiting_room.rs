//! Lets many producers wait for room in a pool, whose rings each know a single waker. No unsafe code.
//!
//! A waiter takes a *chair* and registers its own waker there. It *then* gives the rings a waker that
//! calls those of all chairs, and only *then* tries its push. Registering synchronises with every earlier
//! call, so either the push sees the room that a drain made, or the drain finds both wakers.
//!
//! A chair is a lock, at which further waiters queue. Only producers take it: a drain just calls wakers.

use std::future::poll_fn;
use std::task::{Context, Poll, Wake, Waker};

use super::pool::Pool;
use crate::base::error::Refusal;
use crate::base::shim::Ordering::Relaxed;
use crate::base::shim::{Arc, AsyncMutex, AtomicU64, AtomicWaker, thread};
use crate::erased::Records;

/// The waker of each chair's waiter.
struct Seated<const CHAIRS: usize>([AtomicWaker; CHAIRS]);

impl<const CHAIRS: usize> Wake for Seated<CHAIRS> {
    fn wake(self: Arc<Self>) {
        self.0.iter().for_each(AtomicWaker::wake);
    }
}

/// One wake-up reaches `CHAIRS` waiters at most, however many there are.
pub(crate) struct WaitingRoom<const CHAIRS: usize> {
    chairs: [AsyncMutex<()>; CHAIRS],
    /// Spreads the waiters that find no chair over the queues. Relaxed: any value will do.
    next_queue: AtomicU64,
    seated: Arc<Seated<CHAIRS>>,
}

impl<const CHAIRS: usize> WaitingRoom<CHAIRS> {
    pub(crate) fn new() -> Self {
        Self {
            chairs: std::array::from_fn(|_| AsyncMutex::new(())),
            next_queue: AtomicU64::new(0),
            seated: Arc::new(Seated(std::array::from_fn(|_| AtomicWaker::new()))),
        }
    }

    /// Pushes, and waits while the pool is full or busy. All who wait for one pool must share one room.
    pub(crate) async fn push(
        &self,
        pool: &Pool,
        records: &mut impl Records,
    ) -> Result<(), Refusal> {
        let free = (0..CHAIRS).find_map(|chair| Some((chair, self.chairs[chair].try_lock()?)));
        let (chair, _guard) = match free {
            Some(taken) => taken,
            None => {
                let chair = self.next_queue.fetch_add(1, Relaxed) as usize % CHAIRS;
                (chair, self.chairs[chair].lock().await)
            }
        };
        let everybody = Waker::from(self.seated.clone());
        poll_fn(|cx| {
            self.seated.0[chair].register(cx.waker());
            match pool.poll_push(&mut Context::from_waker(&everybody), records) {
                // Nothing announces that a seat has come free. Its holder needs only a moment on a core.
                Poll::Ready(Err(Refusal::Busy)) => {
                    thread::yield_now();
                    cx.waker().wake_by_ref();
                    Poll::Pending
                }
                poll => poll,
            }
        })
        .await
    }
}
