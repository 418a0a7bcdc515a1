//! The types and their listeners, for observers.

use super::Dispatcher;
use crate::base::ids::Subscription;
use crate::tick::census::{EventStats, ListenerStats, Timing};
use crate::tick::core::Core;
use crate::tick::meters::Meter;

impl<W: 'static> Dispatcher<W> {
    pub(crate) fn census(
        &self,
        core: &Core<W>,
        timing_of: &dyn Fn(&Meter) -> Timing,
    ) -> Vec<EventStats> {
        let mut events = Vec::from_iter(self.types.all.iter().map(|event_type| EventStats {
            name: event_type.name.clone(),
            events: event_type.events.get(),
            ..EventStats::default()
        }));
        for slot in core.subscriptions.living() {
            let listings = self.types.listings.get(&slot.seat.id).into_iter().flatten();
            let mut ids = Vec::from_iter(listings.map(|listing| listing.type_id));
            ids.dedup();
            let scope = slot
                .seat
                .scope
                .unless_root()
                .and_then(|id| core.scopes.get(id));
            for id in ids {
                events[id].listeners.push(ListenerStats {
                    subscription: Subscription(slot.seat.id, core.brand),
                    location: slot.location,
                    priority: slot.seat.priority.0,
                    scope: scope.map(|scope| scope.path.clone()).unwrap_or_default(),
                    by_topics: self.watchers.contains_key(&slot.seat.id),
                    timing: timing_of(&slot.meter),
                });
            }
        }
        events
    }
}
