//! The events that every kernel declares. All audiences may hear them.
//!
//! The kernel raises the frequent ones only if somebody listens to them. A host may publish those that have a constructor or no fields.
//! Those that tell what the kernel or its host has done are `internal`, so the console cannot forge them.

use crate::base::error::Error;
use crate::event::catalogue::{EventSet, Visitor};

/// Exports each event and lists it in `KernelEvents`, so that neither can be forgotten.
macro_rules! export {
    ($(pub use $($layer:ident::)+{$($name:ident),* $(,)?};)*) => {
        $(pub use $($layer::)+{$($name),*};)*

        /// All the events of this module, as a set.
        #[derive(Debug)]
        pub enum KernelEvents {}

        impl EventSet for KernelEvents {
            fn each(visitor: &mut impl Visitor) -> Result<(), Error> {
                $($(visitor.visit::<$name>()?;)*)*
                Ok(())
            }
        }
    };
}

export! {
    pub use crate::tick::events::{
        Ready, Paused, Resumed, StepRequested, Alert, Crash, QuitRequested, ShuttingDown,
        ShutDown, ObjectCreated, ObjectDestroyed, ScopeEnding, ScopeEnded, ScopeNeeded,
        TimerCapReached,
    };
    pub use crate::services::threads::events::{
        WorkerStarted, WorkerFailed, WorkerExited,
    };
    pub use crate::services::events::{
        LoadingStarted, LoadingFinished, Restored, Recovered, SaveRequested, SaveStarted,
        SaveFinished, ObjectArrived, ObjectDelivered, MoveFailed,
    };
    pub use crate::services::content::events::{
        ConfigLoaded, ReloadFailed, ConfigFlushRequested, AudioCue, Trigger, HandlerExecuted,
        HandlerNotFound, CacheChanged, TableChanged, DataChanged, CommandEntered, LinePrinted,
        VariableRegistered, CvarChanged,
    };
}
