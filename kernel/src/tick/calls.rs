//! The host's calls on timers and objects between two steps, as data. Those tables are too large to keep whole.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::base::codec::bytes::StateError;
use crate::base::object_id::ObjectId;
use crate::tick::core::Core;
use crate::tick::hooks::Hooks;
use crate::tick::timers::clocks::Clock;
use crate::tick::timers::{ScheduledTimer, TimeAway, TimerId};

/// A scope's path.
type Path = Arc<str>;

#[derive(Serialize, Deserialize)]
pub(crate) enum HostCall {
    CreateObject,
    DestroyObject(ObjectId),
    Schedule(ScheduledTimer),
    Cancel(TimerId),
    /// To so many nanoseconds from now.
    Reschedule(TimerId, u64),
    /// The calls after it read its time.
    SetClock(Clock),
    BeginScope(Path),
    Park(Path, Box<str>),
    Unpark(Path, Box<str>, TimeAway),
    /// Its timers are cancelled one by one.
    ForgetParked(Box<str>),
    /// One that is open again by the next step, and so has new listeners.
    EndScope(Path),
}

impl<W> Core<W> {
    /// Does `work`. If calls are kept, `describe` gives the one that stands for what `work` did to the timers
    /// and the objects, or `None` if it did nothing to them.
    #[inline(always)]
    pub(crate) fn as_call<T>(
        &mut self,
        work: impl FnOnce(&mut Self) -> T,
        describe: impl FnOnce(&Self, &T) -> Result<Option<HostCall>, StateError>,
    ) -> T {
        let were_timers_marked = self.timers.is_marked;
        let were_objects_marked = self.objects.is_marked;
        let outcome = work(self);
        if self.keeps_calls() {
            std::hint::cold_path();
            self.timers.is_marked = were_timers_marked;
            self.objects.is_marked = were_objects_marked;
            self.keep_call(describe(self, &outcome));
        }
        outcome
    }
}
