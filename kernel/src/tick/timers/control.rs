//! Looking at, moving and ending timers other than one by one.

use std::time::Duration;

use super::payloads::{self, SHELVES_PER_KIND};
use super::table::Timers;
use super::timing::{TimerHeader, TimerStage};
use super::{PendingTimer, TimerId, TimerKind};
use crate::base::time::{ExpiryPlan, Time};

impl Timers {
    pub(super) fn now_for(&self, timing: TimerHeader) -> u64 {
        self.tracks[timing.clock().index()].clock.now
    }

    pub(crate) fn remaining(&self, id: TimerId) -> Option<Duration> {
        let timing = self.timing(id)?;
        Some(Duration::from_nanos(
            timing.nanos_left(self.now_for(timing)).max(0) as u64,
        ))
    }

    #[inline(always)]
    pub(crate) fn prefetch(&self, id: TimerId) {
        self.store.prefetch(id.0.first_spot());
    }

    pub(crate) fn reschedule(&mut self, id: TimerId, plan: ExpiryPlan) -> bool {
        let Some(old) = self.withdraw(id.0) else {
            return false;
        };
        let deadline = self.now_for(old).saturating_add(plan.delay_nanos);
        let timing = TimerHeader::new(deadline, self.next_order, old.clock());
        self.next_order += 1;
        let is_held = old.stage() == TimerStage::Held;
        if plan.delay_nanos == 0 || is_held {
            self.start(id.0, timing, ExpiryPlan { is_held, ..plan });
        } else {
            self.put(id.0, timing);
        }
        true
    }

    /// The pending timers of the kinds that pass a test, in the order of their places.
    pub(super) fn of_kinds(
        &self,
        is_wanted: impl Fn(usize) -> bool,
    ) -> impl Iterator<Item = (TimerId, TimerHeader)> {
        let all = self
            .store
            .keys(move |shelf| is_wanted((shelf / SHELVES_PER_KIND) as usize));
        (all.map(|(key, timing)| (TimerId(key), timing))).filter(|&(id, _)| self.is_pending(id))
    }

    pub(crate) fn pending<P: 'static>(
        &self,
        kind: TimerKind<P>,
    ) -> impl Iterator<Item = PendingTimer<'_, P>> {
        self.of_kind(kind).filter_map(|(id, timing)| {
            let now = self.now_for(timing);
            let due = timing
                .with_nanos_left(TimerStage::Running, timing.nanos_left(now), now)
                .deadline;
            let (_, payload) = payloads::read(&self.store, id.0)?;
            Some(PendingTimer {
                id,
                due: Time(due),
                payload,
            })
        })
    }

    pub(crate) fn all(&self) -> Vec<TimerId> {
        self.of_kinds(|_| true).map(|(id, _)| id).collect()
    }

    pub(crate) fn all_of<P>(&self, kind: TimerKind<P>) -> Vec<TimerId> {
        self.of_kind(kind).map(|(id, _)| id).collect()
    }

    fn of_kind<P>(&self, kind: TimerKind<P>) -> impl Iterator<Item = (TimerId, TimerHeader)> {
        let wanted = self.has_kind(kind).then_some(usize::from(kind.index));
        self.of_kinds(move |index| Some(index) == wanted)
    }

    /// The pending ones among `ids`, each once, in the order of their creation.
    pub(crate) fn in_order(&self, ids: impl IntoIterator<Item = TimerId>) -> Vec<TimerId> {
        let mut ids = Vec::from_iter(ids);
        ids.retain(|&id| self.is_pending(id));
        ids.sort_by_cached_key(|&id| self.timing(id).map(TimerHeader::order));
        ids.dedup();
        ids
    }

    /// Returns the old limit of pending timers.
    pub(crate) fn set_limit(&mut self, max_timers: u32) -> u32 {
        std::mem::replace(&mut self.max_timers, max_timers)
    }

    /// The least real time after which some timer is due, if the clocks go on as they are.
    pub(crate) fn real_nanos_until_due(&mut self) -> Option<u64> {
        self.free_cancelled();
        let until_due = |track: &mut super::table::Track| {
            track
                .clock
                .real_nanos_until(track.wheel.earliest(&mut self.store)?)
        };
        self.tracks.iter_mut().filter_map(until_due).min()
    }

    /// Sets the clocks back to zero. No timer is pending.
    pub(crate) fn restart_clocks(&mut self) {
        for track in &mut self.tracks {
            track.clock = crate::tick::timers::clocks::Clock::new(track.clock.name.clone());
        }
        self.lots.clear();
        self.by_object = Default::default();
        self.rebuild_wheels();
    }
}
