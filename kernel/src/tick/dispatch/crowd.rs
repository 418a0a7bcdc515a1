//! The order of listeners that are too many to search or shift.

use std::collections::HashMap;

use super::rows::{RowCursor, Rows};
use super::seating::{FIRST_RANK, ListenerRank, Seat};
use crate::base::ids::{ListenerId, ScopeId};

/// A rank, and a number that rises with each listener added.
type Order = (ListenerRank, u64);

pub(super) struct ListenerCrowd {
    /// The index of each listener's closure, in calling order.
    pub(super) all: Rows<Order, usize>,
    /// Each listener's scope slot and order, to find it by its id.
    by_id: HashMap<ListenerId, (u16, Order)>,
    by_scope: Rows<(u16, Order), ()>,
    added: u64,
}

impl ListenerCrowd {
    pub(super) fn new() -> Self {
        Self {
            all: Rows::new(),
            by_id: HashMap::new(),
            by_scope: Rows::new(),
            added: 0,
        }
    }

    pub(super) fn insert(&mut self, seat: Seat, index: usize) {
        let order = (seat.rank(), self.added);
        self.added += 1;
        self.all.insert(order, index);
        self.by_id.insert(seat.id, (seat.scope_slot, order));
        self.by_scope.insert((seat.scope_slot, order), ());
    }

    /// Returns the index of the listener's closure.
    pub(super) fn remove(&mut self, id: ListenerId) -> Option<usize> {
        let (scope_slot, order) = self.by_id.remove(&id)?;
        self.by_scope.remove((scope_slot, order));
        Some(self.all.remove(order))
    }

    /// Notes that a listener's closure has moved.
    pub(super) fn set_index(&mut self, id: ListenerId, index: usize) {
        let (_, order) = self.by_id[&id];
        *self.all.get_mut(order) = index;
    }

    /// The index of the first listener from `cursor` on that hears an event for `scope`. Moves `cursor` past it.
    pub(super) fn next_in(&self, scope: Option<ScopeId>, cursor: &mut RowCursor) -> Option<usize> {
        let Some(scope) = scope else {
            return self.all.next(cursor).map(|(_, index)| *index);
        };
        if *cursor == RowCursor::START {
            *cursor = self.by_scope.seek((scope.slot(), (FIRST_RANK, 0)));
        }
        let ((slot, order), ()) = self.by_scope.next(cursor)?;
        let own = (slot == scope.slot()).then(|| self.all.next(&mut self.all.seek(order)));
        own.flatten().map(|(_, index)| *index)
    }
}
