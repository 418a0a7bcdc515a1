//! Giving the listeners of a scope that has been opened again their former seats.
//!
//! A rollback or a restore has the host open any scope that has ended since. Its listeners subscribe anew, and would so
//! come after others that they used to precede.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Dispatcher;
use super::subscriptions::Seat;
use crate::base::brand::Brand;
use crate::tick::core::Core;

/// The seats of each scope's listeners, by rising number, under the scope's path.
pub(crate) struct ListenerOrder(Brand, BTreeMap<Arc<str>, Vec<Seat>>);

impl<W> Core<W> {
    /// It is shared until the listeners change.
    pub(crate) fn listener_order(&self) -> Arc<ListenerOrder> {
        let find = || Arc::new(ListenerOrder(self.brand, self.seats_by_path()));
        self.subscriptions.order.get_or_init(find).clone()
    }

    fn seats_by_path(&self) -> BTreeMap<Arc<str>, Vec<Seat>> {
        let mut by_path = BTreeMap::<_, Vec<_>>::new();
        for slot in self.subscriptions.living() {
            if let Some(scope) = slot.seat.scope.unless_root() {
                let seats = by_path.entry(self.scopes.path_of(scope)).or_default();
                seats.push(slot.seat);
            }
        }
        (by_path.values_mut()).for_each(|seats| seats.sort_unstable_by_key(|seat| seat.number));
        by_path
    }
}

impl<W: 'static> Dispatcher<W> {
    /// Each scope that has none of the listeners that it had then gives their seats to its present ones, in order.
    pub(crate) fn reseat(&mut self, core: &mut Core<W>, then: &Arc<ListenerOrder>) {
        let is_unchanged =
            (core.subscriptions.order.get()).is_some_and(|now| Arc::ptr_eq(now, then));
        if is_unchanged || then.1.is_empty() || !core.brand.admits(then.0) {
            return;
        }
        self.apply_edits(core);
        for (path, seats) in core.seats_by_path() {
            let former = then.1.get(&path).map_or(&[][..], Vec::as_slice);
            let find = |seat: &Seat| former.binary_search_by_key(&seat.number, |it| it.number);
            if seats.iter().any(|seat| find(seat).is_ok()) {
                continue;
            }
            for (&Seat { id, .. }, &Seat { number, .. }) in seats.iter().zip(former) {
                core.subscriptions.slots[id.index as usize].seat.number = number;
                core.subscriptions.order.take();
                self.types.renumber(id, number);
                (self.watchers.entry(id)).and_modify(|watcher| watcher.seat.number = number);
            }
        }
    }
}
