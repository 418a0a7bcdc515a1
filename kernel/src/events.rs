//! The events that every kernel declares. All audiences may hear them.
//!
//! The kernel raises one only if somebody listens to it, except for the console's and the changes
//! of variables. A host may publish those that have a constructor or no fields.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::catalogue::Visitor;
use crate::{CvarValue, Error, Event, EventSet, Member, ObjectId, ScopeId, Worker};

macro_rules! kernel_events {
    ($($(#[$attribute:meta])* pub struct $name:ident $({ $($fields:tt)* })? $(;)?)*) => {
        $(kernel_events!(@one $(#[$attribute])* $name $({ $($fields)* })?);)*

        /// All the events of this module, as a set.
        #[derive(Debug)]
        pub enum KernelEvents {}

        impl EventSet for KernelEvents {
            fn each(visitor: &mut impl Visitor) -> Result<(), Error> {
                $(visitor.visit::<$name>()?;)*
                Ok(())
            }
        }
    };
    (@one $(#[$attribute:meta])* $name:ident) => {
        #[derive(Event, Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
        $(#[$attribute])*
        #[event(audiences(all), codec)]
        pub struct $name;
    };
    (@one $(#[$attribute:meta])* $name:ident $fields:tt) => {
        #[derive(Event, Clone, Debug, PartialEq, Serialize, Deserialize)]
        $(#[$attribute])*
        #[event(audiences(all), codec)]
        #[non_exhaustive]
        pub struct $name $fields
    };
}

kernel_events! {
    /// The first step has begun. It delivers this before anything else.
    #[event(name = "host.ready")]
    pub struct Ready;

    /// Settings have been read. It follows the changes that they made.
    #[event(name = "host.config_loaded")]
    pub struct ConfigLoaded {
        /// Where from, such as a file's path.
        pub source: String,
    }

    /// From the next step on, time stands still and only events are delivered.
    #[event(name = "host.paused")]
    pub struct Paused;

    /// From the next step on, time passes again.
    #[event(name = "host.resumed")]
    pub struct Resumed;

    /// Something went wrong, and the game goes on. Each fault in a step's report raises one in the next.
    #[event(name = "host.alert")]
    pub struct Alert {
        /// What to tell the user.
        pub message: String,
    }

    /// The game cannot go on. When a fault halts the kernel, this is the last thing delivered.
    #[event(name = "host.crash")]
    pub struct Crash {
        /// Why.
        pub message: String,
    }

    /// Somebody asks the host to leave its loop and shut down.
    #[event(name = "host.quit_requested")]
    pub struct QuitRequested;

    /// The shutdown has begun. The lanes are yet to be drained, and all scopes live.
    #[event(name = "host.shutting_down")]
    pub struct ShuttingDown;

    /// The lanes are drained and all scopes have ended, so only the engine is left to hear this.
    #[event(name = "host.shut_down")]
    pub struct ShutDown;

    /// A line was printed to the console.
    #[event(name = "console.line_printed")]
    pub struct LinePrinted {
        /// The text, without control characters.
        pub line: String,
    }

    /// A console variable was registered.
    #[event(name = "console.variable_registered")]
    pub struct VariableRegistered {
        /// Its name.
        pub name: Member,
    }

    /// A console variable has a new value.
    #[event(name = "cvar.changed")]
    pub struct CvarChanged {
        /// Which one.
        #[event(member)]
        pub name: Member,
        /// What it was.
        pub old: CvarValue,
        /// What it became.
        pub new: CvarValue,
    }

    /// An object was created. It may be gone again by now.
    #[event(name = "object.created")]
    pub struct ObjectCreated {
        /// Its handle.
        pub object: ObjectId,
    }

    /// An object was destroyed.
    #[event(name = "object.destroyed")]
    pub struct ObjectDestroyed {
        /// The handle that it had.
        pub object: ObjectId,
    }

    /// The scope is ending: its children are gone, and its clean-ups come next. Only its own
    /// listeners hear this.
    #[event(name = "scope.ending")]
    pub struct ScopeEnding {
        /// Its handle, which is not serialized.
        #[serde(skip, default = "ScopeId::none")]
        pub scope: ScopeId,
        /// Its name, after those of its parents, joined by slashes.
        pub path: Arc<str>,
    }

    /// A scope has ended, with all that it owned.
    #[event(name = "scope.ended")]
    pub struct ScopeEnded {
        /// Its name, after those of its parents, joined by slashes.
        pub path: Arc<str>,
    }

    /// A state is being loaded that has this scope, which is not open. Open it now, with its
    /// listeners; its timers come with the state.
    #[event(name = "scope.needed")]
    pub struct ScopeNeeded {
        /// Its name, after those of its parents, joined by slashes.
        pub path: Arc<str>,
    }

    /// The kernel and the world's sections have been given a saved, snapshot or recorded state. Rebuild
    /// what is derived from them, and find the scopes anew.
    #[event(name = "state.restored")]
    pub struct Restored {
        /// Otherwise a run is being repeated, and a listener must change nothing that is hashed.
        pub is_from_a_save: bool,
        /// Stored variables that this kernel lacks, or whose values it no longer allows.
        pub lost_cvars: Vec<String>,
    }

    /// A save has been put in place, or has failed and left the old file as it was.
    #[event(name = "state.save_finished")]
    pub struct SaveFinished {
        /// The file.
        pub path: String,
        /// Why it failed.
        pub error: Option<String>,
    }

    /// A step has expired as many timers as it may, and more are due.
    #[event(name = "timer.cap_reached")]
    pub struct TimerCapReached {
        /// How many wait, counted up to a millisecond past the present.
        pub backlog: u64,
        /// The kind that expired most often in that step.
        pub busiest: Arc<str>,
    }

    /// A worker or a bridge has joined the kernel. It comes before any of its events.
    #[event(name = "worker.started")]
    pub struct WorkerStarted {
        /// Which.
        pub worker: Worker,
        /// Its name.
        pub name: Arc<str>,
    }

    /// A worker's job failed, or the kernel beyond a bridge had a fault.
    #[event(name = "worker.failed")]
    pub struct WorkerFailed {
        /// Which.
        pub worker: Worker,
        /// Its name.
        pub name: Arc<str>,
        /// The panic's message, or what else went wrong.
        pub message: String,
    }

    /// A worker, or the kernel beyond a bridge, is gone. It follows all of its ordered events.
    #[event(name = "worker.exited")]
    pub struct WorkerExited {
        /// Which.
        pub worker: Worker,
        /// Its name.
        pub name: Arc<str>,
    }
}

impl ConfigLoaded {
    /// For settings that the host has read itself.
    pub fn new(source: impl Into<String>) -> Self {
        let source = source.into();
        Self { source }
    }
}

impl Alert {
    /// For a problem of the host's own.
    pub fn new(message: impl Into<String>) -> Self {
        let message = message.into();
        Self { message }
    }
}

impl Crash {
    /// For a failure of the host's own. Publishing it does not halt the kernel.
    pub fn new(message: impl Into<String>) -> Self {
        let message = message.into();
        Self { message }
    }
}
