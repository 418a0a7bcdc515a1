//! Giving the listeners of a scope that has been opened again their former seats.
//!
//! A rollback or a restore has the host open any scope that has ended since. Its listeners subscribe anew, and would so
//! come after others that they used to precede.

use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;

use super::Dispatcher;
use super::subscriptions::Seat;
use super::types::Route;
use crate::base::brand::Brand;
use crate::tick::core::Core;

/// The seats' numbers of each scope's listeners, in rising order, by the scope's path.
pub(crate) struct ListenerOrder(Brand, BTreeMap<Arc<str>, Vec<u64>>);

impl<W> Core<W> {
    /// It is shared until the listeners change.
    pub(crate) fn listener_order(&self) -> Arc<ListenerOrder> {
        let order = self.subscriptions.order.get_or_init(|| {
            let numbers = |seats: Vec<Seat>| seats.iter().map(|seat| seat.number).collect();
            let by_path = self.seats_by_path().into_iter();
            let by_path = by_path.map(|(path, seats)| (path, numbers(seats)));
            Arc::new(ListenerOrder(self.brand, by_path.collect()))
        });
        order.clone()
    }

    fn seats_by_path(&self) -> BTreeMap<Arc<str>, Vec<Seat>> {
        let mut by_path = BTreeMap::<_, Vec<_>>::new();
        for slot in &self.subscriptions.slots {
            if let Some(scope) = slot.scope.unless_root().filter(|_| slot.topic.is_some()) {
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
        let mut has_moved = false;
        for (path, seats) in core.seats_by_path() {
            let numbers = then.1.get(&path).map_or(&[][..], Vec::as_slice);
            if seats
                .iter()
                .all(|seat| numbers.binary_search(&seat.number).is_err())
            {
                for (seat, &number) in seats.iter().zip(numbers) {
                    core.subscriptions.slots[seat.id.index as usize].seat.number = number;
                    has_moved = true;
                }
            }
        }
        if has_moved {
            core.subscriptions.order.take();
            self.move_seats(&|seat| Seat {
                number: core.subscriptions.slots[seat.id.index as usize].seat.number,
                ..seat
            });
        }
    }

    fn move_seats(&mut self, moved: &dyn Fn(Seat) -> Seat) {
        for id in 0..self.types.all.len() {
            let event_type = &mut self.types.all[id];
            event_type.listeners.move_seats(moved);
            match &mut event_type.route {
                Route::Ordered => {}
                Route::Batched(batch) => batch.listeners.move_seats(moved),
                Route::Family(family) => family.move_seats(moved),
            }
            self.types.choose_way(id);
        }
        for (seat, watcher) in mem::take(&mut self.watchers).into_values() {
            (self.watchers).insert(moved(seat).number, (moved(seat), watcher));
        }
    }
}
