//! The index of an array of listeners that is too long to search.
//!
//! A listener that leaves such an array leaves a stand-in, which does nothing, until those are half of it.

use std::collections::{BTreeMap, BTreeSet};

use super::Subscription;
use super::listeners::{Rank, Seat};

/// The longest array that has no index.
pub(super) const MAX_UNINDEXED: usize = 128;

/// A rank, and a number that rises with each listener added.
type Order = (Rank, u64);

#[derive(Default)]
pub(super) struct Crowd {
    /// By place, and so sorted.
    orders: Vec<Order>,
    /// These two leave out the stand-ins.
    by_id: BTreeMap<Subscription, (u16, Order)>,
    by_scope: BTreeSet<(u16, Order)>,
    added: u64,
}

impl Crowd {
    pub(super) fn of(seats: &mut dyn ExactSizeIterator<Item = Seat>) -> Option<Box<Self>> {
        let mut crowd = (seats.len() > MAX_UNINDEXED).then(Box::<Self>::default)?;
        seats
            .enumerate()
            .for_each(|(place, seat)| crowd.insert(place, seat));
        Some(crowd)
    }

    /// `place` is after all others of its rank.
    pub(super) fn insert(&mut self, place: usize, seat: Seat) {
        let order = (seat.rank(), self.added);
        self.added += 1;
        self.orders.insert(place, order);
        self.by_id.insert(seat.id, (seat.scope_slot, order));
        self.by_scope.insert((seat.scope_slot, order));
    }

    /// Returns the place that now needs a stand-in.
    pub(super) fn remove(&mut self, id: Subscription) -> Option<usize> {
        let entry = self.by_id.remove(&id)?;
        self.by_scope.remove(&entry);
        self.orders.binary_search(&entry.1).ok()
    }

    pub(super) fn has(&self, id: Subscription) -> bool {
        self.by_id.contains_key(&id)
    }

    pub(super) fn is_half_gone(&self) -> bool {
        self.by_id.len() <= self.orders.len() / 2
    }

    /// The first place of one scope's listeners, from `start` on.
    pub(super) fn next_in(&self, scope_slot: u16, start: usize) -> Option<usize> {
        let (slot, order) = self
            .by_scope
            .range((scope_slot, *self.orders.get(start)?)..)
            .next()?;
        (*slot == scope_slot).then(|| self.orders.binary_search(order).ok())?
    }
}
