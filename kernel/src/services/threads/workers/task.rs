//! The worker's side: wait for a request, run the job, push its result.

use std::fmt;
use std::pin::Pin;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll};

use parking_lot::Mutex;

use super::Job;
use crate::base::fault::contain;
use crate::base::ids::WorkerId;
use crate::lockfree::baton::Baton;
use crate::lockfree::ring::Producer;
use crate::services::threads::views::ViewReader;

/// A worker that the host schedules itself; see [`Kernel::add_worker`](crate::Kernel::add_worker).
///
/// It is a future for any executor, so a few threads can serve the workers of many kernels. Polling
/// it runs a job to its end. It finishes when its kernel is dropped. A step calls its waker, so
/// that waker should not block.
///
/// A step that needs the result of a lockstep job which nobody has begun runs that job itself.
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
#[must_use = "a worker does nothing unless polled"]
pub struct WorkerTask {
    id: WorkerId,
    baton: Arc<Baton>,
    runner: Arc<SharedRunner>,
}

impl WorkerTask {
    pub(super) fn new<V: Send + Sync + 'static>(
        id: WorkerId,
        (lane, baton): (Producer, Arc<Baton>),
        mut views: ViewReader<V>,
        job: Job,
        mut work: impl FnMut(&mut Job, &V) + Send + 'static,
    ) -> Self {
        let work = move |job: &mut Job| {
            views.read_stamped(|newest| {
                job.run(newest.tick, &newest.seed, |job| work(job, &newest.view));
                newest.stamp
            })
        };
        let runner = JobRunner {
            lane,
            baton: baton.clone(),
            completed: 0,
            job,
            work: Box::new(work),
        };
        let runner = Arc::new(SharedRunner(Mutex::new(Some(runner))));
        Self { id, baton, runner }
    }

    pub(super) fn runner(&self) -> Weak<SharedRunner> {
        Arc::downgrade(&self.runner)
    }

    /// The worker's id, for [`Context::view_tick`](crate::Context::view_tick).
    pub fn id(&self) -> WorkerId {
        self.id
    }

    /// Runs the job that is due, if any, on this thread. A [`Scheduler`](crate::Scheduler)'s match can do that after
    /// each step, with no executor and no wake-up.
    pub fn run_due(&mut self) {
        let _ = self.runner.run_due();
    }
}

impl Future for WorkerTask {
    type Output = ();

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        self.baton.wake_on_request(cx);
        self.runner.run_due()
    }
}

impl fmt::Debug for WorkerTask {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("WorkerTask").field(&self.id).finish()
    }
}

/// Whoever gets it first, the task or a step that waits, runs the job. Nobody ever waits for the lock.
/// `None` once the worker has finished.
pub(super) struct SharedRunner(Mutex<Option<JobRunner>>);

impl SharedRunner {
    /// Ready once the worker has finished.
    pub(super) fn run_due(&self) -> Poll<()> {
        let Some(mut runner) = self.0.try_lock() else {
            return Poll::Pending;
        };
        // A job's own panic is caught further in, so this is a destructor's.
        if contain(|| runner.as_mut()?.run_due()) == Ok(Some(())) {
            return Poll::Pending;
        }
        // It ends either way, and the panic has been printed.
        let _ = contain(|| drop(runner.take()));
        Poll::Ready(())
    }
}

/// Runs a job on the newest view, and returns that view's stamp.
type Work = Box<dyn FnMut(&mut Job) -> Option<u64> + Send>;

/// Dropping it tells the tick not to wait.
struct JobRunner {
    lane: Producer,
    baton: Arc<Baton>,
    /// The stamp of the last job's view.
    completed: u64,
    job: Job,
    work: Work,
}

impl JobRunner {
    /// `None` if no job can follow.
    fn run_due(&mut self) -> Option<()> {
        if let Poll::Ready(is_wanted) = self.baton.next_request(self.completed) {
            is_wanted.then_some(())?;
            self.completed = (self.work)(&mut self.job)?;
            self.job.hand_in(&mut self.lane).ok()?;
            self.baton.complete(self.completed);
        }
        Some(())
    }
}

impl Drop for JobRunner {
    fn drop(&mut self) {
        self.baton.resign();
    }
}
