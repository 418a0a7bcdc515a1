//! The events of workers and bridges.

use std::sync::Arc;

use crate::base::ids::Worker;
use crate::event::kernel_events;

kernel_events! {
    /// A worker or a bridge has joined the kernel. It comes before any of its events.
    #[event(name = "worker.started", internal)]
    pub struct WorkerStarted {
        /// Which.
        pub worker: Worker,
        /// Its name.
        pub name: Arc<str>,
    }

    /// A worker's job failed, or the kernel beyond a bridge had a fault.
    #[event(name = "worker.failed", internal)]
    pub struct WorkerFailed {
        /// Which.
        pub worker: Worker,
        /// Its name.
        pub name: Arc<str>,
        /// The panic's message, or what else went wrong.
        pub message: String,
    }

    /// A worker, or the kernel beyond a bridge, is gone. It follows all of its ordered events.
    #[event(name = "worker.exited", internal)]
    pub struct WorkerExited {
        /// Which.
        pub worker: Worker,
        /// Its name.
        pub name: Arc<str>,
    }
}
