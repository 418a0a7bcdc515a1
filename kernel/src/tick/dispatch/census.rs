//! The types and their listeners, for observers.

use super::Dispatcher;
use super::subscriptions::Topic;
use crate::base::ids::ListenerId;
use crate::tick::census::{EventStats, ListenerStats, Timing};
use crate::tick::core::Core;
use crate::tick::meters::Meter;

impl<W: 'static> Dispatcher<W> {
    /// Sends ordered types down the path that can time each listener, or brings them back.
    pub(crate) fn divert_ordered(&mut self, is_timing: bool) {
        self.types.divert_ordered(is_timing);
    }

    pub(crate) fn census(
        &self,
        core: &Core<W>,
        timing_of: &dyn Fn(&Meter) -> Timing,
    ) -> Vec<EventStats> {
        let mut events = Vec::from_iter((self.types.all.iter().zip(&self.types.thunks)).map(
            |(event_type, thunks)| EventStats {
                name: event_type.name.clone(),
                events: event_type.events + thunks.events.get(),
                ..EventStats::default()
            },
        ));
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
