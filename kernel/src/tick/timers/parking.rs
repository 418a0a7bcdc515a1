//! Timers that stand still: those of a scope that is loading, and those of a map that was left.

use std::sync::Arc;

use super::TimerId;
use super::table::Timers;
use super::timing::TimerStage;
use crate::base::error::Error;
use crate::base::ids::ScopeId;
use crate::base::names;
use crate::tick::core::Core;

const MAX_LOTS: usize = 1 << 16;

/// What the time that a clock has run since timers were parked does to them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub enum TimeAway {
    /// Nothing: each has as long to go as it had.
    Ignored,
    /// It has passed for them too. Those that came due meanwhile expire at once, in order.
    Counted,
}

/// Timers that were parked together.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct ParkedTimers {
    /// Each clock's time when they were parked.
    pub(super) parked_at: Vec<u64>,
    pub(crate) timers: Vec<TimerId>,
}

impl Timers {
    /// Moves a held timer's deadline nearer, and starts it unless it is to stay held.
    pub(super) fn release(&mut self, id: TimerId, passed_nanos: u64, stays_held: bool) {
        let Some(timing) = self
            .timing(id)
            .filter(|timing| timing.stage() == TimerStage::Held)
        else {
            return;
        };
        let now = self.now_for(timing);
        let left = timing.nanos_left(now) - i128::from(passed_nanos);
        let stage = match stays_held {
            true => TimerStage::Held,
            false if self.is_expiring && left <= 0 => TimerStage::Deferred,
            false => TimerStage::Running,
        };
        self.deferred
            .extend((stage == TimerStage::Deferred).then_some(id.0));
        self.put(id.0, timing.with_nanos_left(stage, left, now));
    }

    pub(crate) fn take_lot(&mut self, name: &str) -> Result<ParkedTimers, Error> {
        (self.lots.remove(name).map(Arc::unwrap_or_clone)).ok_or_else(|| {
            names::unknown(
                "set of parked timers",
                name,
                self.lots.keys().map(|name| &**name),
            )
        })
    }

    pub(crate) fn has_lot(&self, name: &str) -> bool {
        self.lots.contains_key(name)
    }
}

impl<W> Core<W> {
    /// Starts the timers of a loading scope, and of those inside it.
    pub(crate) fn begin_scope(&mut self, scope: ScopeId) -> bool {
        let was_loading = self.scopes.set_loading(scope, false);
        let Some(entry) = self.scopes.get(scope).filter(|_| was_loading) else {
            return false;
        };
        for id in self.timers.all_in(scope) {
            self.timers.release(id, 0, false);
        }
        (entry.children.clone().into_values()).for_each(|child| _ = self.begin_scope(child));
        true
    }

    pub(crate) fn park_timers(&mut self, scope: ScopeId, name: &str) -> Result<usize, Error> {
        let timers = &mut self.timers;
        if timers.has_lot(name) {
            return Err(Error::name_taken(name, "a set of parked timers"));
        }
        Error::check_room("sets of parked timers", timers.lots.len(), MAX_LOTS)?;
        self.scopes.get(scope).ok_or(Error::ScopeEnded)?;
        let ids = timers.in_order(timers.all_in(scope));
        for &id in &ids {
            if let Some(timing) = timers.withdraw(id.0) {
                let now = timers.now_for(timing);
                timers.put(
                    id.0,
                    timing.with_nanos_left(TimerStage::Held, timing.nanos_left(now), now),
                );
                timers.owners.give(id.0.index(), ScopeId::ROOT);
            }
        }
        let (parked_at, parked) = (timers.clocks().map(|clock| clock.now).collect(), ids.len());
        timers.lots.insert(
            name.into(),
            Arc::new(ParkedTimers {
                parked_at,
                timers: ids,
            }),
        );
        Ok(parked)
    }

    pub(crate) fn restore_timers(
        &mut self,
        scope: ScopeId,
        name: &str,
        away: TimeAway,
    ) -> Result<usize, Error> {
        let (is_loading, lot) = (
            self.scopes.admits_timers(scope)?,
            self.timers.take_lot(name)?,
        );
        let ids = self.timers.in_order(lot.timers);
        for &id in &ids {
            let passed_nanos = self
                .timers
                .timing(id)
                .filter(|_| away == TimeAway::Counted)
                .and_then(|timing| {
                    (self.timers.now_for(timing))
                        .checked_sub(*lot.parked_at.get(timing.clock().index())?)
                });
            self.timers
                .release(id, passed_nanos.unwrap_or(0), is_loading);
            self.timers.owners.give(id.0.index(), scope);
        }
        Ok(ids.len())
    }
}
