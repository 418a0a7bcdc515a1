//! The due timers of batched kinds, between their turns and their kinds' callbacks.
//!
//! At its turn such a timer is only *set aside*: it leaves the wheel's queues, and is otherwise as pending as before.
//! So whatever cancels or moves it meanwhile needs to know nothing of this.

use super::Timers;
use super::bursts::{Burst, FetchedEnd};
use super::payloads::SHELVES_PER_KIND;
use super::timing::{Store, TimerStage};
use crate::base::ids::ScopeId;
use crate::erased::Spot;
use crate::tick::scopes::Scopes;

#[derive(Clone, Copy)]
struct SetAside {
    spot: Spot,
    shelf: u32,
    scope: ScopeId,
    /// Its place in the order of expiry.
    turn: u32,
}

/// One kind's timers that are set aside.
#[derive(Default)]
pub(super) struct DueList {
    timers: Vec<SetAside>,
    /// Those before this have been taken.
    next: usize,
    fetched: FetchedEnd,
}

impl DueList {
    pub(super) fn clear(&mut self) {
        self.timers.clear();
        self.next = 0;
        self.fetched = FetchedEnd::default();
    }

    /// Brings the timers of each scope together, in the order in which the scopes were opened.
    pub(super) fn group_by_scope<W>(&mut self, scopes: &Scopes<W>) {
        if !(self.timers).is_sorted_by(|one, next| one.scope == next.scope) {
            self.sort_by_scope(&|scope| scopes.serial_of(scope));
        }
    }

    fn sort_by_scope(&mut self, serial_of: &dyn Fn(ScopeId) -> u64) {
        (self.timers).sort_unstable_by_key(|timer| (serial_of(timer.scope), timer.turn));
    }

    #[inline(always)]
    pub(super) fn next_burst(&mut self) -> Option<Burst> {
        (self.fetched).advance(&self.timers, self.next, |timer| timer.spot)
    }

    /// Has the store log the timer that was popped last, and with it the next ones.
    #[inline(never)]
    pub(super) fn keep_from_last(&self, store: &mut Store) {
        store.keep_some(
            self.timers[self.next - 1..]
                .iter()
                .map(|timer| timer.spot.index()),
        );
    }

    pub(super) fn next_scope(&self) -> Option<ScopeId> {
        self.timers.get(self.next).map(|timer| timer.scope)
    }

    /// The next timer, which may be spent, and its shelf, if it is in `scope`.
    #[inline(always)]
    pub(super) fn pop(&mut self, scope: ScopeId) -> Option<(Spot, u32)> {
        let timer = (self.timers.get(self.next)).filter(|timer| timer.scope == scope)?;
        self.next += 1;
        Some((timer.spot, timer.shelf))
    }
}

impl Timers {
    /// Sets aside a clock's due timers while they are of one kind, `limit` at most. Returns how many, and the
    /// shelf of the next if that is known to be due.
    pub(super) fn set_aside(
        &mut self,
        clock: usize,
        kind: usize,
        limit: u32,
    ) -> (u32, Option<u32>) {
        let mut count = 0;
        while count < limit {
            match self.find_next_due(clock) {
                Some((_, shelf)) if (shelf / SHELVES_PER_KIND) as usize == kind => {}
                other => return (count, other.map(|(_, shelf)| shelf)),
            }
            let near = &mut self.tracks[clock].wheel.near;
            let timers = &mut self.kinds[kind].set_aside.timers;
            // The one that was found, and as many as follow it without a search.
            while count < limit
                && let Some(spot) = near.front().map(|timer| timer.spot)
                && let Some((key, shelf)) = self.store.locate(spot)
                && (shelf / SHELVES_PER_KIND) as usize == kind
                && key != self.cancelled
            {
                near.pop();
                let (scope, turn) = (self.owners.scope_of(spot.index()), timers.len() as u32);
                timers.push(SetAside {
                    spot,
                    shelf,
                    scope,
                    turn,
                });
                count += 1;
            }
        }
        (count, None)
    }

    /// Returns to their wheel those of a kind's timers that are still set aside.
    pub(super) fn put_back(&mut self, kind: usize) {
        while let Some(scope) = self.kinds[kind].set_aside.next_scope()
            && let Some((spot, _)) = self.kinds[kind].set_aside.pop(scope)
        {
            if let Some((key, _)) = self.store.locate(spot)
                && let Some(timing) = self.store.meta(key)
            {
                self.tracks[timing.clock().index()].wheel.note_gone(timing);
                self.put(key, timing.moved(TimerStage::Running, timing.deadline));
            }
        }
        self.kinds[kind].set_aside.clear();
    }
}
