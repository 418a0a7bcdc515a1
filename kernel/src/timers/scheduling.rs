//! Starting and ending timers, with what that means to scopes, counters and the journal.

use super::{EndReason, Repeat, TimerId, TimerKind};
use crate::core_state::Core;
use crate::fault::contain;
use crate::journal::Call;
use crate::{Culprit, Delay, Error, ScopeId};

impl<W> Core<W> {
    #[inline(always)]
    pub(crate) fn schedule<P: 'static>(
        &mut self,
        scope: ScopeId,
        kind: TimerKind<P>,
        delay: Delay,
        repeat: Repeat,
        payload: P,
    ) -> Result<TimerId, Error> {
        if scope != ScopeId::ROOT {
            return self.schedule_scoped(scope, kind, delay, repeat, payload);
        }
        let timer = (self.timers).schedule(
            kind,
            delay.plan(self.rate, false),
            repeat,
            ScopeId::ROOT,
            payload,
        );
        timer.ok_or_else(|| self.refuse_timer())
    }

    #[inline(never)]
    fn schedule_scoped<P: 'static>(
        &mut self,
        scope: ScopeId,
        kind: TimerKind<P>,
        delay: Delay,
        repeat: Repeat,
        payload: P,
    ) -> Result<TimerId, Error> {
        let plan = delay.plan(self.rate, self.scopes.admits_timers(scope)?);
        let timer = (self.timers.schedule(kind, plan, repeat, scope, payload))
            .ok_or_else(|| self.refuse_timer())?;
        self.give_timer(scope, timer);
        Ok(timer)
    }

    #[cold]
    fn refuse_timer(&mut self) -> Error {
        self.counts.timers_refused += 1;
        self.timers.refusal()
    }

    pub(super) fn give_timer(&mut self, scope: ScopeId, timer: TimerId) {
        if let Some(owner) = scope
            .unless_root()
            .and_then(|scope| self.scopes.get_mut(scope))
        {
            (owner.timers).add(timer, |other| self.timers.is_pending(other));
        }
    }

    /// Frees the timer at once, so that no state between two steps has one half cancelled.
    pub(crate) fn cancel_now(&mut self, timer: TimerId) -> bool {
        self.note_call(|| Call::Cancel(timer));
        let was_pending = self.timers.end(timer, EndReason::Cancelled);
        self.attention |= self.timers.has_cleanups_due();
        was_pending
    }

    /// Ends those that are pending, in the order of their creation, and returns how many.
    pub(crate) fn end_timers(&mut self, timers: Vec<TimerId>, reason: EndReason) -> usize {
        let timers = self.timers.in_order(timers);
        for &timer in &timers {
            // A payload is dropped by the host's code.
            if let Err(message) = contain(|| self.timers.end(timer, reason))
                && let Some(name) = self.timers.kind_of(timer.0).map(|kind| kind.name.clone())
            {
                self.fault(Culprit::Timer { name }, message);
            }
        }
        self.attention |= self.timers.has_cleanups_due();
        self.timers.revision += timers.len() as u64;
        timers.len()
    }
}
