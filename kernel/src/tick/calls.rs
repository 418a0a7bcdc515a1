//! The host's calls between two steps on the sections that are too large to record whole.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::base::codec::bytes::Damage;
use crate::base::object_id::ObjectId;
use crate::tick::core::Core;
use crate::tick::timers::clocks::Clock;
use crate::tick::timers::{ScheduledTimer, TimeAway, TimerId};

/// A scope's path.
type Path = Arc<str>;

#[derive(Serialize, Deserialize)]
pub(crate) enum Call {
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
    /// Does `work`. Between steps, a journal holds what that did to the timers and the objects as the call that
    /// `describe` gives. `None` says that it did nothing to them.
    #[inline(always)]
    pub(crate) fn as_call<T>(
        &mut self,
        work: impl FnOnce(&mut Self) -> T,
        describe: impl FnOnce(&Self, &T) -> Result<Option<Call>, Damage>,
    ) -> T {
        let marks = (self.timers.is_marked, self.objects.is_marked);
        let outcome = work(self);
        if self.tape.as_ref().is_some_and(|tape| !tape.is_stepping) {
            std::hint::cold_path();
            (self.timers.is_marked, self.objects.is_marked) = marks;
            self.add_call(describe(self, &outcome));
        }
        outcome
    }

    #[inline(never)]
    fn add_call(&mut self, call: Result<Option<Call>, Damage>) {
        match (&mut self.tape, call) {
            (Some(tape), Ok(call)) => tape.calls.extend(call),
            (Some(tape), Err(Damage(cause))) => tape.fail(cause),
            (None, _) => {}
        }
    }
}
