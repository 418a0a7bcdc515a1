//! Undoing what steps have done to the listeners, for a rollback.
//!
//! A seat's number tells whether a step has added its listener, and when. One that a step removes is *shelved* for as long
//! as a checkpoint is older: it hears nothing, but keeps its closure and its handle. What the host does between steps is
//! not undone, since no repeat would do it again.

use std::sync::Arc;

use crate::base::fault::Culprit;
use crate::base::ids::ListenerId;
use crate::services::persist::listener_order::ListenerOrder;
use crate::tick::core::Core;
use crate::tick::dispatch::Dispatcher;
use crate::tick::dispatch::subscriptions::{ListenerEdit, Seat, Stage};

impl<W: 'static> Core<W> {
    /// For the host's own call. A listener that a fault disables, or whose scope ends, is never shelved.
    pub(crate) fn unsubscribe(&mut self, id: ListenerId) -> bool {
        if !(self.is_stepping && self.subscriptions.has_checkpoints) {
            return self.off(id);
        }
        let was_living = (self.subscriptions.pass(id, Stage::Living, Stage::Shelved)).is_some();
        if was_living {
            self.edit(id, ListenerEdit::Shelve(self.subscriptions.changes));
        }
        was_living
    }

    fn drop_shelved(&mut self, id: ListenerId, addition: ListenerEdit<W>) {
        self.subscriptions.pass(id, Stage::Shelved, Stage::Removed);
        self.subscriptions.vacate(id);
        self.discard(|| Culprit::event("of a removed listener"), addition);
    }
}

impl<W: 'static> Dispatcher<W> {
    /// Drops the shelved listeners that no rollback can bring back.
    pub(crate) fn keep_listeners_since(
        &mut self,
        core: &mut Core<W>,
        oldest: Option<&ListenerOrder>,
    ) {
        core.subscriptions.has_checkpoints = oldest.is_some();
        let limit = oldest.map_or(u64::MAX, |order| order.changes);
        while let Some((_, id, addition)) = self.shelf.pop_front_if(|(at, ..)| *at <= limit) {
            core.drop_shelved(id, addition);
        }
    }

    /// `reopened` has the paths of the scopes that have ended since, and are open again. Returns whether it has brought
    /// back or removed any listener.
    pub(crate) fn roll_back_listeners(
        &mut self,
        core: &mut Core<W>,
        then: &ListenerOrder,
        reopened: &[Arc<str>],
    ) -> bool {
        if core.subscriptions.changes == then.changes {
            return false;
        }
        self.apply_edits(core);
        while let Some((_, id, addition)) = self.shelf.pop_back_if(|(at, ..)| *at > then.changes) {
            match core.subscriptions.pass(id, Stage::Shelved, Stage::Living) {
                Some(_) => _ = core.edit(id, addition),
                // It has been removed for good meanwhile.
                None => core.drop_shelved(id, addition),
            }
        }
        let mut has_changed = !core.subscriptions.edits.is_empty();
        if !reopened.is_empty() {
            // Their listeners stand in for those that they had.
            self.reseat_scopes(core, then, |path| reopened.iter().any(|it| &**it == path));
        }
        for index in 0..core.subscriptions.slots.len() {
            let Seat { id, number, .. } = core.subscriptions.slots[index].seat;
            has_changed |= number.is_by_a_step && number.changes > then.changes && core.off(id);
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
}
