//! Blocking on a future by parking, for the few operations that are allowed to wait.

use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread, ThreadId};

/// Wakes with `Thread::unpark`, which takes no lock and so may be called by a step.
struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.0.unpark();
    }
}

/// Keeps the waker of the thread that last blocked, so that blocking again allocates nothing.
#[derive(Clone, Default)]
pub(crate) struct Parker(Option<(ThreadId, Waker)>);

impl Parker {
    pub(crate) fn block_on<F: Future>(&mut self, future: F) -> F::Output {
        let thread = thread::current();
        self.0.take_if(|(owner, _)| *owner != thread.id());
        let (_, waker) =
            (self.0).get_or_insert_with(|| (thread.id(), Arc::new(Unpark(thread)).into()));
        let mut future = pin!(future);
        loop {
            match future.as_mut().poll(&mut Context::from_waker(waker)) {
                Poll::Ready(output) => return output,
                Poll::Pending => thread::park(),
            }
        }
    }
}
