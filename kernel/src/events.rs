//! The events that every kernel declares. All audiences may hear them.
//!
//! The kernel raises the frequent ones only if somebody listens to them. A host may publish those that have a constructor or no fields.
//! Those that tell what the kernel or its host has done are `internal`, so the console cannot forge them.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::catalogue::Visitor;
use crate::{
    CacheChange, CvarValue, DataChange, Error, Event, EventSet, Member, ObjectId, ScopeId, Status,
    Worker,
};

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
    #[event(name = "host.ready", internal)]
    pub struct Ready;

    /// Settings have been read. It follows the changes that they made.
    #[event(name = "host.config_loaded", internal)]
    pub struct ConfigLoaded {
        /// Where from, such as a file's path.
        pub source: String,
    }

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

    /// A file that is watched has changed, and is bad or missing. What it held before stays in effect.
    #[event(name = "host.reload_failed", internal)]
    pub struct ReloadFailed {
        /// Its path.
        pub name: Arc<str>,
        /// Each with its file, line, column and cause.
        pub problems: Vec<String>,
    }

    /// The handler `flush_config` asks the host to write its settings.
    #[event(name = "host.config_flush_requested")]
    pub struct ConfigFlushRequested;

    /// The host says that it has begun to load something. The handler `not_loading` fails from here on.
    #[event(name = "host.loading_started", internal)]
    pub struct LoadingStarted;

    /// The host says that it is no longer loading.
    #[event(name = "host.loading_finished", internal)]
    pub struct LoadingFinished;

    /// The handler `audio_cue` asks for a sound.
    #[event(name = "handler.audio_cue")]
    pub struct AudioCue {
        /// The row's args, or else the tag.
        pub cue: Arc<str>,
        /// That of the execution.
        pub instigator: ObjectId,
        /// That of the execution.
        pub target: ObjectId,
    }

    /// Executes a tag. Any thread may push it.
    #[event(name = "handler.trigger")]
    pub struct Trigger {
        /// In any letter case.
        pub tag: Arc<str>,
        /// Who caused it.
        #[serde(default)]
        pub instigator: ObjectId,
        /// Whom it is about.
        #[serde(default)]
        pub target: ObjectId,
    }

    /// A tag that has a row was executed, whatever came of that.
    #[event(name = "handler.executed", internal)]
    pub struct HandlerExecuted {
        /// Which.
        pub tag: Arc<str>,
        /// The name of its handler.
        pub handler: Arc<str>,
        /// 1 if it was not inside another.
        pub depth: u32,
        /// How it went.
        pub status: Status,
    }

    /// A tag that no row serves was executed.
    #[event(name = "handler.not_found", internal)]
    pub struct HandlerNotFound {
        /// Which.
        pub tag: Arc<str>,
    }

    /// An instance has entered or left the cache.
    #[event(name = "handler.cache_changed", internal)]
    pub struct CacheChanged {
        /// That of its row.
        pub tag: Arc<str>,
        /// Which of the two, and why.
        pub change: CacheChange,
    }

    /// A table of handlers was added, replaced or removed.
    #[event(name = "handler.table_changed", internal)]
    pub struct TableChanged {
        /// Its name.
        pub name: Arc<str>,
        /// How many it has, unless it was removed.
        pub rows: Option<u32>,
        /// Such as each row that overrides another.
        pub warnings: Vec<String>,
    }

    /// A value in the data registry was added, replaced or removed.
    #[event(name = "registry.changed", internal)]
    pub struct DataChanged {
        /// Which one.
        #[event(member)]
        pub tag: Member,
        /// Its category.
        pub category: Arc<str>,
        /// Which of the three.
        pub change: DataChange,
    }

    /// A line was typed at the console. Any thread may push it.
    #[event(name = "console.command_entered")]
    pub struct CommandEntered {
        /// The line.
        pub line: String,
    }

    /// A line was printed to the console.
    #[event(name = "console.line_printed")]
    pub struct LinePrinted {
        /// The text, without control characters.
        pub line: String,
    }

    /// A console variable was registered.
    #[event(name = "console.variable_registered", internal)]
    pub struct VariableRegistered {
        /// Its name.
        pub name: Member,
    }

    /// A console variable has a new value.
    #[event(name = "cvar.changed", internal)]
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

    /// The kernel and the world's sections have been given a saved, snapshot or recorded state. Rebuild
    /// what is derived from them, and find the scopes anew.
    #[event(name = "state.restored", internal)]
    pub struct Restored {
        /// Otherwise a run is being repeated, and a listener must change nothing that is hashed.
        pub is_from_a_save: bool,
        /// Stored variables that this kernel lacks, or whose values it no longer allows.
        pub lost_cvars: Vec<String>,
    }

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

    /// A step has expired as many timers as it may, and more are due.
    #[event(name = "timer.cap_reached", internal)]
    pub struct TimerCapReached {
        /// How many wait, counted up to a millisecond past the present.
        pub backlog: u64,
        /// The kind that expired most often in that step.
        pub busiest: Arc<str>,
    }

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

impl Trigger {
    /// With no instigator or target. A clone allocates nothing.
    pub fn new(tag: impl Into<Arc<str>>) -> Self {
        Self {
            tag: tag.into(),
            instigator: ObjectId::NULL,
            target: ObjectId::NULL,
        }
    }

    /// With this instigator.
    #[must_use]
    pub fn by(self, instigator: ObjectId) -> Self {
        Self { instigator, ..self }
    }

    /// With this target.
    #[must_use]
    pub fn at(self, target: ObjectId) -> Self {
        Self { target, ..self }
    }
}

impl CommandEntered {
    /// For [the console](crate::Kernel::enable_console) to run.
    pub fn new(line: impl Into<String>) -> Self {
        Self { line: line.into() }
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
