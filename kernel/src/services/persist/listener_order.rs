//! Giving the listeners of scopes their former places in the calling order.
//!
//! A load or a restore has the host open the scopes that it needs. Their listeners subscribe anew, and would so
//! come after others that they used to precede. A listener is known again by its scope's path, by what it hears, and by
//! its turn among those that are alike in both. The root's listeners never move.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::base::brand::Brand;
use crate::base::ids::ListenerId;
use crate::tick::core::Core;
use crate::tick::dispatch::Dispatcher;
use crate::tick::dispatch::subscriptions::{ListenerSlot, Seat, SeatNumber};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct ListenerName {
    /// Empty for the root.
    scope: Arc<str>,
    /// An event's name, or a star and a watcher's topics.
    hears: Arc<str>,
}

impl ListenerName {
    fn in_root(&self) -> Self {
        Self {
            scope: Arc::default(),
            hears: self.hears.clone(),
        }
    }
}

/// A kernel's listeners at some moment.
pub(crate) struct ListenerOrder {
    brand: Brand,
    /// The count of changes to them until then.
    changes: u64,
    /// By rising number.
    seats: BTreeMap<ListenerName, Vec<Seat>>,
}

impl ListenerOrder {
    /// In the order of subscription, as a file holds them: those of scopes, and those of the root that may hear the
    /// same event as one of them.
    pub(crate) fn names(&self) -> Vec<ListenerName> {
        let in_scopes = self.seats.keys().filter(|name| !name.scope.is_empty());
        let heard = BTreeSet::from_iter(in_scopes.map(|name| &*name.hears));
        let is_a_watcher = |hears: &str| hears.starts_with('*');
        let hears_any = heard.iter().any(|hears| is_a_watcher(hears));
        let matters =
            |hears| hears_any || heard.contains(hears) || !heard.is_empty() && is_a_watcher(hears);
        let mut by_number = BTreeMap::new();
        for (name, seats) in self.seats.iter().filter(|(name, _)| matters(&*name.hears)) {
            by_number.extend(
                seats
                    .iter()
                    .map(|seat| ((seat.number, seat.id), name.clone())),
            );
        }
        by_number.into_values().collect()
    }

    fn seats_of(&self, name: &ListenerName) -> &[Seat] {
        self.seats.get(name).map_or(&[], Vec::as_slice)
    }
}

impl<W: 'static> Dispatcher<W> {
    /// It is shared until the listeners change.
    pub(crate) fn listener_order(&mut self, core: &mut Core<W>) -> Arc<ListenerOrder> {
        if let Some(order) = &core.services.listener_order
            && order.changes == core.subscriptions.changes
        {
            return order.clone();
        }
        if !core.subscriptions.edits.is_empty() {
            self.apply_edits(core);
        }
        let mut seats = BTreeMap::<_, Vec<_>>::new();
        for &ListenerSlot { seat, .. } in core.subscriptions.living() {
            let scope = core.scopes.path_of(seat.scope);
            let hears = self.heard_by(seat.id).unwrap_or_default();
            (seats.entry(ListenerName { scope, hears }).or_default()).push(seat);
        }
        (seats.values_mut()).for_each(|seats| seats.sort_unstable_by_key(|seat| seat.number));
        let order = ListenerOrder {
            brand: core.brand,
            changes: core.subscriptions.changes,
            seats,
        };
        core.services.listener_order.insert(order.into()).clone()
    }

    /// Each scope that has none of the listeners that it had then gives their seats to its present ones.
    pub(crate) fn reseat(&mut self, core: &mut Core<W>, then: &Arc<ListenerOrder>) {
        if !core.brand.admits(then.brand) {
            return self.reseat_by_names(core, &then.names());
        }
        let now = self.listener_order(core);
        if Arc::ptr_eq(&now, then) {
            return;
        }
        let mut unmoved = BTreeSet::from([""]);
        for (name, seats) in &now.seats {
            let find = |seat: &Seat| {
                (then.seats_of(name)).binary_search_by_key(&seat.number, |it| it.number)
            };
            unmoved.extend((seats.iter().any(|seat| find(seat).is_ok())).then_some(&*name.scope));
        }
        for (name, seats) in (now.seats.iter()).filter(|(name, _)| !unmoved.contains(&*name.scope))
        {
            for (seat, former) in seats.iter().zip(then.seats_of(name)) {
                self.renumber(core, seat.id, former.number);
            }
        }
    }

    /// Puts each listener of a scope behind the root's that it followed in another run.
    ///
    /// It stays where it is if its scope or the root has more or fewer listeners of that event now, since there is then no
    /// telling which is which.
    pub(crate) fn reseat_by_names(&mut self, core: &mut Core<W>, names: &[ListenerName]) {
        let now = self.listener_order(core);
        let mut counts = BTreeMap::<_, usize>::new();
        names
            .iter()
            .for_each(|name| *counts.entry(name).or_default() += 1);
        let is_alike = |name: &ListenerName| {
            counts.get(name).copied().unwrap_or(0) == now.seats_of(name).len()
        };
        let (mut met, mut last) = (BTreeMap::<_, usize>::new(), SeatNumber::default());
        for name in (names.iter()).filter(|name| is_alike(name) && is_alike(&name.in_root())) {
            let nth = met.entry(name).or_default();
            let seat = now.seats_of(name)[*nth];
            *nth += 1;
            if name.scope.is_empty() {
                last = last.max(seat.number);
            } else {
                last.behind += 1;
                self.renumber(core, seat.id, last);
            }
        }
    }

    pub(super) fn renumber(&mut self, core: &mut Core<W>, id: ListenerId, number: SeatNumber) {
        core.subscriptions.changes += 1;
        let seat = &mut core.subscriptions.slots[id.index as usize].seat;
        seat.number = number;
        if let (seat, Some(addition)) = (*seat, self.take_out(id)) {
            self.apply(core, seat, addition);
        }
    }
}
