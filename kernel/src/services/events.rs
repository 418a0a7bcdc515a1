//! The events of saving and loading, which handlers both ask for and wait on, and those of moving objects.

use std::sync::Arc;

use crate::base::object_id::ObjectId;
use crate::event::kernel_events;

kernel_events! {
    /// The host says that it has begun to load something. The handler `not_loading` fails from here on.
    #[event(name = "host.loading_started", internal)]
    pub struct LoadingStarted;

    /// The host says that it is no longer loading.
    #[event(name = "host.loading_finished", internal)]
    pub struct LoadingFinished;

    /// The kernel and the world's sections have been given a saved, snapshot or recorded state. Rebuild
    /// what is derived from them, and find the scopes anew.
    #[event(name = "state.restored", internal)]
    pub struct Restored {
        /// Otherwise a run is being repeated, and a listener must change nothing that is hashed.
        pub is_from_a_save: bool,
        /// Stored variables that this kernel lacks, or whose values it no longer allows.
        pub lost_cvars: Vec<String>,
    }

    /// The kernel goes on from the journal of an earlier run, whose clients are gone and whose workers have started afresh.
    /// A listener may change the state.
    #[event(name = "state.recovered", internal)]
    pub struct Recovered;

    /// The handler `auto_save` asks the host to save.
    #[event(name = "state.save_requested")]
    pub struct SaveRequested {
        /// The row's args.
        pub slot: Arc<str>,
        /// How many its instance has asked for, with this one. A singleton's count can rotate files.
        pub number: u64,
    }

    /// The host says that it is writing a save by its own means. The handler `not_saving` fails until each
    /// such, and each of the kernel's, has finished.
    #[event(name = "state.save_started", internal)]
    pub struct SaveStarted {
        /// The file.
        pub path: String,
    }

    /// A save has been put in place, or has failed and left the old file as it was.
    #[event(name = "state.save_finished", internal)]
    pub struct SaveFinished {
        /// The file.
        pub path: String,
        /// Why it failed.
        pub error: Option<String>,
    }

    /// An object has come from another zone, with its values and timers.
    #[event(name = "object.arrived", internal)]
    pub struct ObjectArrived {
        /// Its handle here.
        pub object: ObjectId,
        /// The handle that it had there.
        pub former: ObjectId,
        /// That zone.
        pub from: Arc<str>,
    }

    /// Another zone has taken an object that this one had sent.
    #[event(name = "object.delivered", internal)]
    pub struct ObjectDelivered {
        /// The handle that it had here.
        pub former: ObjectId,
        /// The handle that it was given there.
        pub there: ObjectId,
        /// That zone.
        pub to: Arc<str>,
    }

    /// An object could not leave, or its destination has refused it. It is in this zone.
    #[event(name = "object.move_failed", internal)]
    pub struct MoveFailed {
        /// Its handle, which is a new one if it had left.
        pub object: ObjectId,
        /// The handle that it had.
        pub former: ObjectId,
        /// The zone that it was to reach.
        pub to: Arc<str>,
        /// Why it has not.
        pub cause: String,
    }
}

impl SaveStarted {
    /// For a save that the host writes itself.
    pub fn new(path: impl Into<String>) -> Self {
        Self { path: path.into() }
    }
}

impl SaveFinished {
    /// For a save that the host has written itself.
    pub fn new(path: impl Into<String>, error: Option<String>) -> Self {
        Self {
            path: path.into(),
            error,
        }
    }
}
