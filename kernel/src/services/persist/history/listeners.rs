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
        match self.is_stepping && self.subscriptions.has_checkpoints {
            true => self.shelve(id),
            false => self.off(id),
        }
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

    pub(super) fn has_lost(&self, core: &Core<W>, scope: ScopeId) -> bool {
        (self.shelf.iter())
            .any(|it| it.addition.is_none() && core.subscriptions.seat(it.id).scope == scope)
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
        let is_undone = |seat: Seat| seat.number.is_by_a_step && seat.number.changes > changes;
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
        let mut differs = false;
        while let Some(mut shelved) = self.shelf.pop_back_if(|it| it.changes > changes) {
            let seat = core.subscriptions.seat(shelved.id);
            let is_wanted = core.subscriptions.stage(seat.id) == Stage::Shelved
                && core.scopes.is_open(seat.scope)
                && !is_undone(seat);
            if !is_wanted {
                core.drop_shelved(shelved);
                continue;
            }
            let newcomer = (newcomers.get_mut(&(seat.scope, shelved.hears.clone())))
                .and_then(VecDeque::pop_front);
            differs |= newcomer.is_none();
            if let Some(addition) = shelved.addition.take() {
                newcomer.map(|id| core.off(id));
                core.revive(seat.id, addition);
                continue;
            }
            match newcomer {
                Some(id) => self.renumber(core, id, seat.number),
                None => report_lost(core, seat.scope, &shelved.hears),
            }
            core.drop_shelved(shelved);
        }
        for id in newcomers.into_values().flatten() {
            differs |= core.off(id);
        }
        for index in 0..core.subscriptions.slots.len() {
            let seat = core.subscriptions.slots[index].seat;
            differs |= is_undone(seat) && core.off(seat.id);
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

fn report_lost<W: 'static>(core: &mut Core<W>, scope: ScopeId, hears: &str) {
    let message = format!(
        "the host ended it between two steps, and a rollback has opened it again without a listener of {hears}: \
        have a listener of `scope.needed` add that"
    );
    let path = core.scopes.path_of(scope);
    core.report(Culprit::Scope { path }, message);
}
