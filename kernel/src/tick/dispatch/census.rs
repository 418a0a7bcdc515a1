//! The types and their listeners, for observers.

use super::Dispatcher;
use super::subscriptions::Topic;
use crate::base::ids::Subscription;
use crate::tick::census::{EventStats, ListenerStats, Timing};
use crate::tick::core::Core;
use crate::tick::meters::Meter;

impl<W: 'static> Dispatcher<W> {
    /// Has ordered listeners called one by one, so that each can be timed, or chains them again.
    pub(crate) fn expect_timing(&mut self, is_timing: bool) {
        self.types.expect_timing(is_timing);
    }

    pub(crate) fn census(
        &self,
        core: &Core<W>,
        timing_of: &dyn Fn(&Meter) -> Timing,
    ) -> Vec<EventStats> {
        let mut events = Vec::from_iter(self.types.all.iter().map(|event_type| EventStats {
            name: event_type.name.clone(),
            events: event_type.events(),
            ..EventStats::default()
        }));
        for slot in &core.subscriptions.slots {
            let (ids, by_topics) = match &slot.topic {
                None => continue,
                Some(Topic::Typed(kind)) => (Vec::from_iter(self.types.find(kind)), false),
                Some(Topic::Raw(id)) => (vec![*id as usize], false),
                Some(Topic::Watcher(_)) => {
                    let types = self
                        .watchers
                        .get(&slot.seat.number)
                        .into_iter()
                        .flat_map(|it| &it.1.types);
                    (types.map(|&(id, _)| id).collect(), true)
                }
            };
            let scope = slot.scope.unless_root().and_then(|id| core.scopes.get(id));
            for id in ids {
                events[id].listeners.push(ListenerStats {
                    subscription: Subscription(slot.seat.id, core.brand),
                    location: slot.location,
                    priority: slot.seat.priority.0,
                    scope: scope.map(|scope| scope.path.clone()).unwrap_or_default(),
                    by_topics,
                    timing: timing_of(&slot.meter),
                });
            }
        }
        events
    }
}
