//! The types and their listeners, for observers.

use super::Dispatcher;
use super::subscriptions::Topic;
use crate::base::ids::ListenerId;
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
        let mut add = |id: usize, subscription: ListenerId, by_topics| {
            let Some(facts) = core.subscriptions.facts(subscription) else {
                return;
            };
            let scope = facts.scope.unless_root().and_then(|id| core.scopes.get(id));
            events[id].listeners.push(ListenerStats {
                subscription: crate::base::ids::Subscription(subscription, core.brand),
                location: facts.location,
                priority: facts.priority,
                scope: scope.map(|scope| scope.path.clone()).unwrap_or_default(),
                by_topics,
                timing: timing_of(&facts.meter),
            });
        };
        for (subscription, topic) in core.subscriptions.iter() {
            let id = match *topic {
                Topic::Typed(kind) => self.types.find(kind),
                Topic::Raw(id) => Some(id as usize),
                Topic::Watcher(_) => None,
            };
            id.into_iter().for_each(|id| add(id, subscription, false));
        }
        for watcher in self.watchers.iter() {
            (watcher.types.iter()).for_each(|&id| add(id, watcher.seat.id, true));
        }
        events
    }
}
