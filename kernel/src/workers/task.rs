//! The worker's side: wait for a request, run the job, push its result.

use std::fmt;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};

use super::{Job, WorkerId};
use crate::erased::Queue;
use crate::lockfree::baton::Baton;
use crate::lockfree::ring::Producer;
use crate::{Event, Refusal, ViewReader};

/// Takes the place of a result. It is small enough for any lane.
#[derive(Event)]
#[event(name = "tickwright.job_failed")]
pub(super) struct JobFailed(pub(super) String);

/// A worker that the host schedules itself; see [`Kernel::add_worker`](crate::Kernel::add_worker).
///
/// It is a future for any executor, so a few threads can serve the workers of many kernels. Polling
/// it runs a job to its end. It finishes when its kernel is dropped. A step calls its waker, so
/// that waker should not block.
///
/// ```
/// # use tickwright::{Event, Kernel};
/// #[derive(Event)]
/// #[event(name = "ai.decided")]
/// struct Decided;
///
/// let (mut kernel, mut decisions) = (Kernel::<u32>::builder().build()?, 0);
/// kernel.on(|cx, _: &Decided| *cx.world += 1);
/// let views = kernel.add_views(1, |_, (): &mut (), _| {})?;
/// let mut task = kernel.add_worker("ai", &views, |job, ()| job.emit(Decided))?;
///
/// kernel.step(&mut decisions, kernel.period());
/// // Or give it to an executor, as in `tokio::spawn(task)`.
/// task.run_due();
/// kernel.step(&mut decisions, kernel.period());
/// assert_eq!(decisions, 1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use = "a worker does nothing unless polled, and in lockstep its kernel would wait for ever"]
pub struct WorkerTask {
    id: WorkerId,
    /// `None` once it has finished.
    future: Option<Pin<Box<dyn Future<Output = ()> + Send>>>,
}

impl WorkerTask {
    pub(super) fn new<V: Send + Sync + 'static>(
        id: WorkerId,
        outlet: Outlet,
        views: ViewReader<V>,
        job: Job,
        work: impl FnMut(&mut Job, &V) + Send + 'static,
    ) -> Self {
        Self {
            id,
            future: Some(Box::pin(run(outlet, views, job, work))),
        }
    }

    /// The worker's id, for [`Context::view_tick`](crate::Context::view_tick).
    pub fn id(&self) -> WorkerId {
        self.id
    }

    /// Runs the job that is due, if any, on this thread. A [`Scheduler`](crate::Scheduler)'s match can do that after
    /// each step, with no executor and no wake-up. A lockstep worker needs a thread of its own all the same, unless
    /// each result fits its lane.
    pub fn run_due(&mut self) {
        let _ = Pin::new(self).poll(&mut Context::from_waker(Waker::noop()));
    }
}

impl Future for WorkerTask {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        if let Some(future) = &mut self.future {
            ready!(future.as_mut().poll(cx));
            self.future = None;
        }
        Poll::Ready(())
    }
}

impl fmt::Debug for WorkerTask {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("WorkerTask").field(&self.id).finish()
    }
}

async fn run<V>(
    mut outlet: Outlet,
    mut views: ViewReader<V>,
    mut job: Job,
    mut work: impl FnMut(&mut Job, &V),
) {
    let mut stamp = 0;
    while poll_fn(|cx| outlet.baton.poll_request(cx, stamp)).await {
        let ran = views.read_stamped(|newest| {
            stamp = newest.stamp;
            job.run(newest.tick, &newest.seed, |job| work(job, &newest.view))
        });
        let Some(ran) = ran else { return };
        if let Err(message) = ran.and_then(|()| job.check()) {
            job.abandon(JobFailed(message));
        }
        job.inbox.close();
        for piece in job.result() {
            if outlet.send(piece).await.is_err() {
                return;
            }
        }
        outlet.baton.complete(stamp);
    }
}

/// The worker's end of its lane and baton. Dropping it tells the tick not to wait.
pub(super) struct Outlet {
    pub(super) producer: Producer,
    pub(super) baton: Arc<Baton>,
}

impl Outlet {
    /// Pushes `result` in pieces of a lane's size, waiting for room between them.
    async fn send(&mut self, result: &mut Queue) -> Result<(), Refusal> {
        let lane_words = self.producer.capacity_words();
        while !result.is_empty() {
            let pushed =
                poll_fn(|cx| (self.producer).poll_push(cx, &mut result.reader().front(lane_words)));
            pushed.await?;
            if !result.is_empty() {
                self.baton.nudge();
            }
        }
        Ok(())
    }
}

impl Drop for Outlet {
    fn drop(&mut self) {
        self.baton.resign();
    }
}
