//! Undoing what steps have done to the listeners, for a rollback.
//!
//! A seat's number tells whether a step has added its listener, and when. One that a step removes is *shelved* for as long
//! as a checkpoint is older: it hears nothing, but keeps its closure and its handle. What the host does between steps is
//! not undone, since no repeat would do it again.

use std::sync::Arc;

use super::subscriptions::{ListenerEdit, Seat};
use super::{Dispatcher, ListenerOrder};
use crate::base::fault::Culprit;
use crate::base::ids::ListenerId;
use crate::tick::core::Core;

pub(super) struct Shelved<W> {
    /// The count of changes to the listeners, with its removal.
    changes: u64,
    id: ListenerId,
    /// What would add it again.
    addition: ListenerEdit<W>,
}

impl<W: 'static> Core<W> {
    /// For the host's own call. A listener that a fault disables, or whose scope ends, is never shelved.
    pub(crate) fn unsubscribe(&mut self, id: ListenerId) -> bool {
        self.attention = true;
        match self.is_stepping && self.subscriptions.has_checkpoints {
            true => self.subscriptions.shelve(id),
            false => self.subscriptions.remove(id),
        }
    }
}

impl<W: 'static> Dispatcher<W> {
    pub(super) fn shelve(&mut self, id: ListenerId, changes: u64) {
        let mut addition = None;
        for listing in self.types.listings.remove(&id).into_iter().flatten() {
            let link = self.types.unlist(&listing);
            addition = link.map(|link| ListenerEdit::AddById(listing.type_id, listing.part, link));
        }
        // A watcher's links own nothing of the host's, and it may match more types by the time that it is back.
        let addition = (self.watchers.remove(&id).map(ListenerEdit::AddWatcher)).or(addition);
        (self.shelf).extend(addition.map(|addition| Shelved {
            changes,
            id,
            addition,
        }));
    }

    /// Drops the shelved listeners that no rollback can bring back.
    pub(crate) fn keep_listeners_since(
        &mut self,
        core: &mut Core<W>,
        oldest: Option<&ListenerOrder>,
    ) {
        core.subscriptions.has_checkpoints = oldest.is_some();
        let limit = oldest.map_or(u64::MAX, |order| order.changes);
        while let Some(shelved) = self.shelf.pop_front_if(|it| it.changes <= limit) {
            Self::drop_shelved(core, shelved);
        }
    }

    /// `reopened` has the paths of the scopes that have ended since, and are open again. Returns whether it has brought
    /// back or removed any listener.
    pub(crate) fn roll_back_listeners(
        &mut self,
        core: &mut Core<W>,
        then: &Arc<ListenerOrder>,
        reopened: &[Arc<str>],
    ) -> bool {
        if (core.subscriptions.order.get()).is_some_and(|now| Arc::ptr_eq(now, then)) {
            return false;
        }
        self.apply_edits(core);
        while let Some(shelved) = self.shelf.pop_back_if(|it| it.changes > then.changes) {
            match core.subscriptions.take_from_shelf(shelved.id) {
                Some(seat) => (core.subscriptions.edits).push_back((seat, shelved.addition)),
                None => Self::drop_shelved(core, shelved),
            }
        }
        let mut has_changed = !core.subscriptions.edits.is_empty();
        if !reopened.is_empty() {
            // Their listeners stand in for those that they had.
            self.reseat_scopes(core, then, |path| reopened.iter().any(|it| &**it == path));
        }
        for index in 0..core.subscriptions.slots.len() {
            let Seat { id, number, .. } = core.subscriptions.slots[index].seat;
            has_changed |= number.is_by_a_step_since(then.changes) && core.off(id);
        }
        self.apply_edits(core);
        for path in reopened {
            if !self.listener_order(core).agrees_on(then, path) {
                let message = "a rollback has opened it again with other listeners than it had: \
                    if a step can end a scope, add and remove its listeners only as it opens";
                core.report(Culprit::Scope { path: path.clone() }, message.into());
            }
        }
        has_changed
    }

    fn drop_shelved(core: &mut Core<W>, shelved: Shelved<W>) {
        core.subscriptions.forget_shelved(shelved.id);
        core.discard(|| Culprit::event("of a removed listener"), shelved);
    }
}
