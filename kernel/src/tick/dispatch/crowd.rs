//! Listeners that are too many to search or shift.

use std::collections::BTreeMap;

use super::listeners::{FIRST_RANK, Listener, Rank, Seat};
use super::rows::{Cursor, Rows};
use crate::base::ids::{ListenerId, ScopeId};

/// A rank, and a number that rises with each listener added.
type Order = (Rank, u64);

pub(super) struct Crowd<W, T: ?Sized> {
    pub(super) all: Rows<Order, Listener<W, T>>,
    index: Index,
}

impl<W, T: ?Sized> Crowd<W, T> {
    pub(super) fn new() -> Self {
        let (all, index) = (Rows::new(), Index::new());
        Self { all, index }
    }

    pub(super) fn len(&self) -> usize {
        self.index.by_id.len()
    }

    pub(super) fn insert(&mut self, listener: Listener<W, T>) {
        self.all.insert(self.index.insert(listener.seat), listener);
    }

    pub(super) fn remove(&mut self, id: ListenerId) -> Option<Listener<W, T>> {
        Some(self.all.remove(self.index.remove(id)?))
    }

    /// The first listener from `cursor` on that hears an event for `scope`. Moves `cursor` past it.
    pub(super) fn next_in(
        &mut self,
        scope: Option<ScopeId>,
        cursor: &mut Cursor,
    ) -> Option<&mut Listener<W, T>> {
        let found = match scope {
            None => self.all.next(cursor),
            Some(scope) => {
                let order = self.index.next_in(scope.slot(), cursor)?;
                self.all.next(&mut self.all.seek(order))
            }
        };
        found.map(|(_, listener)| listener)
    }
}

/// All that does not depend on the event's type, and so is compiled once.
struct Index {
    /// These two have each listener's scope slot and order.
    by_id: BTreeMap<ListenerId, (u16, Order)>,
    by_scope: Rows<(u16, Order), ()>,
    added: u64,
}

impl Index {
    fn new() -> Self {
        Self {
            by_id: BTreeMap::new(),
            by_scope: Rows::new(),
            added: 0,
        }
    }

    fn insert(&mut self, seat: Seat) -> Order {
        let order = (seat.rank(), self.added);
        self.added += 1;
        self.by_id.insert(seat.id, (seat.scope_slot, order));
        self.by_scope.insert((seat.scope_slot, order), ());
        order
    }

    fn remove(&mut self, id: ListenerId) -> Option<Order> {
        let entry = self.by_id.remove(&id)?;
        self.by_scope.remove(entry);
        Some(entry.1)
    }

    fn next_in(&mut self, scope_slot: u16, cursor: &mut Cursor) -> Option<Order> {
        if *cursor == Cursor::START {
            *cursor = self.by_scope.seek((scope_slot, (FIRST_RANK, 0)));
        }
        let ((slot, order), ()) = self.by_scope.next(cursor)?;
        (slot == scope_slot).then_some(order)
    }
}
