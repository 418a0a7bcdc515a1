//! The events of the tick itself: its life, its objects, scopes and timers.

use std::sync::Arc;

use crate::base::ids::ScopeId;
use crate::base::object_id::ObjectId;
use crate::event::kernel_events;

kernel_events! {
    /// The first step has begun. It delivers this before anything else.
    #[event(name = "host.ready", internal)]
    pub struct Ready;

    /// From the next step on, time stands still and only events are delivered.
    #[event(name = "host.paused", internal)]
    pub struct Paused;

    /// From the next step on, time passes again.
    #[event(name = "host.resumed", internal)]
    pub struct Resumed;

    /// With the console enabled: the step that delivers this runs in full, and the next is paused.
    #[event(name = "host.step_requested")]
    pub struct StepRequested;

    /// Something went wrong, and the game goes on. Each fault in a step's report raises one in the next.
    #[event(name = "host.alert")]
    pub struct Alert {
        /// What to tell the user.
        pub message: String,
    }

    /// The game cannot go on. When a fault halts the kernel, this is the last thing delivered.
    #[event(name = "host.crash", internal)]
    pub struct Crash {
        /// Why.
        pub message: String,
    }

    /// Somebody asks the host to leave its loop and shut down.
    #[event(name = "host.quit_requested")]
    pub struct QuitRequested;

    /// The shutdown has begun. The lanes are yet to be drained, and all scopes live.
    #[event(name = "host.shutting_down", internal)]
    pub struct ShuttingDown;

    /// The lanes are drained and all scopes have ended, so only the engine is left to hear this.
    #[event(name = "host.shut_down", internal)]
    pub struct ShutDown;

    /// An object was created. It may be gone again by now.
    #[event(name = "object.created", internal)]
    pub struct ObjectCreated {
        /// Its handle.
        pub object: ObjectId,
    }

    /// An object was destroyed.
    #[event(name = "object.destroyed", internal)]
    pub struct ObjectDestroyed {
        /// The handle that it had.
        pub object: ObjectId,
    }

    /// The scope is ending: its children are gone, and its clean-ups come next. Only its own
    /// listeners hear this.
    #[event(name = "scope.ending", internal)]
    pub struct ScopeEnding {
        /// Its handle, which is not serialized.
        #[serde(skip, default = "ScopeId::none")]
        pub scope: ScopeId,
        /// Its name, after those of its parents, joined by slashes.
        pub path: Arc<str>,
    }

    /// A scope has ended, with all that it owned.
    #[event(name = "scope.ended", internal)]
    pub struct ScopeEnded {
        /// Its name, after those of its parents, joined by slashes.
        pub path: Arc<str>,
    }

    /// A state is being loaded that has this scope, which is not open. Open it now, with its
    /// listeners; its timers come with the state.
    #[event(name = "scope.needed", internal)]
    pub struct ScopeNeeded {
        /// Its name, after those of its parents, joined by slashes.
        pub path: Arc<str>,
    }

    /// A step has expired as many timers as it may, and more are due.
    #[event(name = "timer.cap_reached", internal)]
    pub struct TimerCapReached {
        /// How many wait, counted up to a millisecond past the present.
        pub backlog: u64,
        /// The kind that expired most often in that step.
        pub busiest: Arc<str>,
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
