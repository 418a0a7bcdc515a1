//! Undoing what steps have done to the listeners, for a rollback.
//!
//! A seat's number tells whether a step has added its listener, and when. One that a step removes, also by ending its
//! scope, is *shelved* for as long as a checkpoint is older: it hears nothing, but keeps its closure and its handle.
//!
//! What the host does between steps is not undone, since no repeat would do it again. The listeners of a scope that it
//! ends are *lost*: their closures go, and only their seats are shelved, for those that `scope.needed` adds.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use crate::base::fault::Culprit;
use crate::base::ids::{ListenerId, ScopeId};
use crate::tick::core::Core;
use crate::tick::dispatch::Dispatcher;
use crate::tick::dispatch::subscriptions::{ListenerEdit, Seat, Shelved, Stage};

/// The listeners that the host has added as it opened scopes again, in turn, by their scopes and what they hear.
type Newcomers = BTreeMap<(ScopeId, Arc<str>), VecDeque<ListenerId>>;

impl<W: 'static> Core<W> {
    /// For the host's own call. A listener that a fault disables is never shelved.
    pub(crate) fn unsubscribe(&mut self, id: ListenerId) -> bool {
        let seat = self
            .subscriptions
            .slots
            .get(id.index as usize)
            .map(|it| it.seat);
        // As a scope ends, its clean-ups may do this.
        let is_ending = seat.is_some_and(|seat| self.scopes.is_ending(seat.scope));
        match self.subscriptions.has_checkpoints && (self.is_stepping || is_ending) {
            true => self.shelve(id),
            false => self.off(id),
        }
    }

    /// That of a shelved listener, unless a step has added it after so many changes, or the host has removed it.
    fn wanted_seat(&self, id: ListenerId, changes: u64) -> Option<Seat> {
        let seat = self.subscriptions.seat(id);
        (self.subscriptions.stage(id) == Stage::Shelved && !is_undone(seat, changes))
            .then_some(seat)
    }

    fn drop_shelved(&mut self, Shelved { id, addition, .. }: Shelved<W>) {
        self.subscriptions.pass(id, Stage::Shelved, Stage::Removed);
        self.subscriptions.vacate(id);
        self.discard(|| Culprit::event("of a removed listener"), addition);
    }

    fn revive(&mut self, id: ListenerId, addition: ListenerEdit<W>) {
        self.subscriptions.pass(id, Stage::Shelved, Stage::Living);
        self.edit(id, addition);
    }
}

impl<W: 'static> Dispatcher<W> {
    /// Drops the shelved listeners that no rollback can bring back. `oldest` counts the changes until the oldest checkpoint.
    pub(crate) fn keep_listeners_since(&mut self, core: &mut Core<W>, oldest: Option<u64>) {
        core.subscriptions.has_checkpoints = oldest.is_some();
        let limit = oldest.unwrap_or(u64::MAX);
        while let Some(shelved) = self.shelf.pop_front_if(|it| it.changes <= limit) {
            core.drop_shelved(shelved);
        }
    }

    /// Whether the scope has lost a listener that a rollback to so many changes would want.
    pub(super) fn has_lost(&self, core: &Core<W>, scope: ScopeId, changes: u64) -> bool {
        let is_lost = |it: &&Shelved<W>| it.addition.is_none() && it.changes > changes;
        let mut lost = self.shelf.iter().filter(is_lost);
        lost.any(|it| {
            core.wanted_seat(it.id, changes)
                .is_some_and(|seat| seat.scope == scope)
        })
    }

    /// Goes back to when there had been so many changes. Returns whether a restore would have left other listeners.
    pub(super) fn roll_back_listeners(
        &mut self,
        core: &mut Core<W>,
        changes: u64,
        reopened: &[ScopeId],
    ) -> bool {
        if core.subscriptions.changes == changes && reopened.is_empty() {
            return false;
        }
        self.apply_edits(core);
        let reopened = BTreeSet::from_iter(reopened);
        let mut newcomers = self.newcomers(core, &reopened);
        for shelved in self.shelf.iter().filter(|_| !reopened.is_empty()) {
            let Seat { id, scope, .. } = core.subscriptions.seat(shelved.id);
            if reopened.contains(&scope) {
                core.give_listener(id, scope);
            }
        }
        let first = self.shelf.partition_point(|it| it.changes <= changes);
        (self.shelf.make_contiguous()[first..])
            .sort_unstable_by_key(|it| std::cmp::Reverse(core.subscriptions.seat(it.id).number));
        let (mut differs, mut with_losses) = (false, BTreeSet::new());
        while let Some(mut shelved) = self.shelf.pop_back_if(|it| it.changes > changes) {
            let seat = core.wanted_seat(shelved.id, changes);
            let Some(seat) = seat.filter(|seat| core.scopes.is_open(seat.scope)) else {
                core.drop_shelved(shelved);
                continue;
            };
            let newcomer = (newcomers.get_mut(&(seat.scope, shelved.hears.clone())))
                .and_then(VecDeque::pop_front);
            differs |= newcomer.is_none();
            if let Some(addition) = shelved.addition.take() {
                newcomer.map(|id| core.off(id));
                core.revive(seat.id, addition);
                continue;
            }
            with_losses.insert((seat.scope, shelved.hears.clone()));
            match newcomer {
                Some(id) => self.renumber(core, id, seat.number),
                None => report_mismatch(core, seat.scope, "fewer", &shelved.hears),
            }
            core.drop_shelved(shelved);
        }
        for (name, surplus) in newcomers {
            // There is then no telling whether the right ones have taken the seats.
            if !surplus.is_empty() && with_losses.contains(&name) {
                report_mismatch(core, name.0, "more", &name.1);
            }
            surplus.into_iter().for_each(|id| differs |= core.off(id));
        }
        for index in 0..core.subscriptions.slots.len() {
            let seat = core.subscriptions.slots[index].seat;
            differs |= is_undone(seat, changes) && core.off(seat.id);
        }
        self.apply_edits(core);
        differs
    }

    fn newcomers(&self, core: &Core<W>, reopened: &BTreeSet<&ScopeId>) -> Newcomers {
        let seats = core.subscriptions.living().map(|slot| slot.seat);
        let mut seats = Vec::from_iter(seats.filter(|seat| reopened.contains(&seat.scope)));
        seats.sort_unstable_by_key(|seat| seat.number);
        let mut newcomers = Newcomers::new();
        for Seat { id, scope, .. } in seats {
            let hears = self.heard_by(id).unwrap_or_default();
            newcomers.entry((scope, hears)).or_default().push_back(id);
        }
        newcomers
    }
}

fn is_undone(seat: Seat, changes: u64) -> bool {
    seat.number.is_by_a_step && seat.number.changes > changes
}

fn report_mismatch<W: 'static>(core: &mut Core<W>, scope: ScopeId, how: &str, hears: &str) {
    let message = format!(
        "the host ended it between two steps, and `scope.needed` has opened it again for a rollback \
        with {how} listeners of {hears} than it had"
    );
    let path = core.scopes.path_of(scope);
    core.report(Culprit::Scope { path }, message);
}
