//! Starting and ending timers, with what that means to scopes and counters.

use super::clocks::{Clock, ClockId};
use super::{EndReason, Repeat, TimerId, TimerKind};
use crate::base::error::Error;
use crate::base::fault::{Culprit, contain};
use crate::base::ids::ScopeId;
use crate::base::time::Delay;
use crate::tick::calls::HostCall;
use crate::tick::core::Core;

impl<W> Core<W> {
    /// For a callback, so it is not kept as a call.
    ///
    /// No function that is called here gets the payload. That would put it on the stack for all timers, and reading it
    /// back can wait for the caller's cache misses.
    #[inline(always)]
    pub(crate) fn schedule<P: 'static>(
        &mut self,
        scope: ScopeId,
        kind: TimerKind<P>,
        delay: Delay,
        repeat: Repeat,
        payload: P,
    ) -> Result<TimerId, Error> {
        let is_scoped = scope != ScopeId::ROOT;
        let is_held = is_scoped && self.scopes.admits_timers(scope)?;
        let plan = delay.plan(self.rate, is_held);
        let timers = self.timers.unwatched();
        let Some(timer) = timers.schedule(kind, plan, repeat, is_scoped, payload) else {
            return Err(self.refuse_timer());
        };
        if is_scoped {
            self.timers.owners.give(timer.0.index(), scope);
        }
        Ok(timer)
    }

    /// Like `schedule`, for a caller that may be between two steps.
    #[inline(always)]
    pub(crate) fn schedule_as_call<P: 'static>(
        &mut self,
        scope: ScopeId,
        kind: TimerKind<P>,
        delay: Delay,
        repeat: Repeat,
        payload: P,
    ) -> Result<TimerId, Error> {
        self.as_call(
            #[inline(always)]
            |core| core.schedule(scope, kind, delay, repeat, payload),
            |core, timer| {
                (timer.as_ref().ok())
                    .map(|&timer| core.describe_scheduled(timer).map(HostCall::Schedule))
                    .transpose()
            },
        )
    }

    #[cold]
    fn refuse_timer(&mut self) -> Error {
        self.counts.timers_refused += 1;
        self.timers.refusal()
    }

    /// Frees the timer at once, so that no state between two steps has one half cancelled.
    pub(crate) fn cancel_now(&mut self, timer: TimerId) -> bool {
        self.end_timer(timer, EndReason::Cancelled)
    }

    /// Ends those that are pending, in the order of their creation, and returns how many.
    pub(crate) fn end_timers(&mut self, timers: Vec<TimerId>, reason: EndReason) -> usize {
        let timers = self.timers.in_order(timers);
        timers
            .iter()
            .for_each(|&timer| _ = self.end_timer(timer, reason));
        timers.len()
    }

    /// Only cancelling is kept as a call. Whatever else ends a timer has the whole state kept.
    #[inline]
    fn end_timer(&mut self, timer: TimerId, reason: EndReason) -> bool {
        // A payload is dropped by the host's code.
        let ended = self.as_call(
            |core| contain(|| core.timers.end(timer, reason)),
            |_, ended| {
                Ok((*ended != Ok(false) && reason == EndReason::Cancelled)
                    .then_some(HostCall::Cancel(timer)))
            },
        );
        self.attention |= self.timers.has_cleanups_due();
        ended.unwrap_or_else(|message| {
            let name = self
                .timers
                .kind_of(timer.0)
                .map(|kind| kind.name.clone())
                .unwrap_or_default();
            self.fault(Culprit::Timer { name }, message);
            true
        })
    }

    pub(crate) fn reschedule(&mut self, timer: TimerId, delay: Delay) -> bool {
        let plan = delay.plan(self.rate, false);
        self.as_call(
            |core| core.timers.reschedule(timer, plan),
            |_, was_pending| {
                Ok(was_pending.then_some(HostCall::Reschedule(timer, plan.delay_nanos)))
            },
        )
    }

    pub(crate) fn steer_clock(
        &mut self,
        clock: ClockId,
        steer: impl FnOnce(&mut Clock) -> Result<(), Error>,
    ) -> Result<(), Error> {
        self.as_call(
            |core| steer(core.timers.adjustable_clock(clock)?),
            |core, steered| {
                Ok((core.timers.clock(clock).filter(|_| steered.is_ok()))
                    .map(|clock| HostCall::SetClock(clock.tidied())))
            },
        )
    }
}
