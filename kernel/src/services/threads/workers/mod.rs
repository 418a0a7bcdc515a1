//! Workers: jobs that read a view of the world and answer through a lane.

pub(crate) mod job;
mod link;
mod links;
mod mail;
mod meter;
mod stored;
mod task;

use std::sync::Arc;

use rayon::ThreadPool;

pub use job::{Job, JobOutput};
pub(crate) use links::{Threads, Workers};
pub(crate) use mail::Mailbox;
pub(crate) use meter::WorkerMeter;
pub(crate) use stored::LoadedWorker;
pub use task::WorkerTask;

use crate::tick::lanes::LaneConfig;

/// A worker's name and manner. A plain `&str` converts to a free-running one.
///
/// ```
/// # use tickwright::{Kernel, WorkerConfig};
/// # let mut kernel = Kernel::<u64>::builder().build()?;
/// # let views = kernel.add_views(1, |world, view: &mut u64, _missing| *view = *world)?;
/// let config = WorkerConfig::new("physics").lockstep(true).lane_capacity_bytes(1 << 20);
/// let physics = kernel.spawn_worker(config, &views, |_job, _view| {})?;
/// assert_eq!(kernel.find_worker("physics"), Some(physics));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct WorkerConfig {
    lane: LaneConfig,
    lockstep: bool,
    pool: Option<Arc<ThreadPool>>,
}

impl WorkerConfig {
    /// A free-running worker, whose results land in whichever step they reach. The name, which must
    /// be unique, also names its lane and thread and seeds its random streams.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            lane: LaneConfig::new(name),
            lockstep: false,
            pool: None,
        }
    }

    /// In lockstep, work on the view of step N lands in step N+1, which **blocks** until it is done.
    /// The world then comes out the same at any thread count and lane capacity.
    pub fn lockstep(mut self, lockstep: bool) -> Self {
        self.lockstep = lockstep;
        self
    }

    /// The pool that [`Job::fan_out`] runs on, in place of rayon's global one.
    pub fn pool(mut self, pool: Arc<ThreadPool>) -> Self {
        self.pool = Some(pool);
        self
    }

    /// The size of the worker's lane; see [`LaneConfig::capacity_bytes`]. A larger result passes it by
    /// in a buffer of its own, and lands just as soon.
    pub fn lane_capacity_bytes(mut self, bytes: usize) -> Self {
        self.lane = self.lane.capacity_bytes(bytes);
        self
    }

    pub(crate) fn name(&self) -> &str {
        &self.lane.name
    }
}

impl From<&str> for WorkerConfig {
    fn from(name: &str) -> Self {
        Self::new(name)
    }
}
