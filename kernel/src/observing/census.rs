//! What is in a kernel, as plain structs that can go to another thread.

use std::panic::Location;
use std::sync::Arc;
use std::time::Duration;

use super::meters::Strays;
use crate::{CvarInfo, HandlerCensus, Kernel, Priority, Speed, Subscription, Tick, Time};

/// What was in a kernel at the end of one step; see [`Kernel::census`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Census {
    /// The step.
    pub tick: Tick,
    /// Whether the next will be [paused](Kernel::pause).
    pub paused: bool,
    /// How many steps each [`Timing`] covers: the latest that were timed without a break, less the paused.
    pub timed_steps: u64,
    /// Each type that is registered, listened to or has occurred, in no particular order.
    pub events: Vec<EventStats>,
    /// In the order of their ids.
    pub clocks: Vec<ClockStats>,
    /// In the order of declaration.
    pub timer_kinds: Vec<TimerKindStats>,
    /// In the order in which they run.
    pub modules: Vec<ModuleStats>,
    /// In the order of their names.
    pub cvars: Vec<CvarInfo>,
    /// The rows, the telemetry, the cache and the blackbox.
    pub handlers: HandlerCensus,
}

/// The time that a callback has taken in the [timed](crate::Observation::time_next_step) steps.
///
/// Its first 8 calls in a step are all measured, and then every 17th stands for the others.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Timing {
    /// All calls. A batch is one.
    pub calls: u64,
    /// An estimate of their time.
    pub total: Duration,
    /// The longest that was measured.
    pub worst: Duration,
}

/// One event type. Those of its events that reach nobody are counted while there is an observer.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct EventStats {
    /// Its name.
    pub name: Arc<str>,
    /// Its share of [`Counts::events`](crate::Counts::events).
    pub events: u64,
    /// Its share of [`Counts::events_unheard`](crate::Counts::events_unheard).
    pub unheard: u64,
    /// Its share of [`Counts::events_skipped`](crate::Counts::events_skipped).
    pub skipped: u64,
    /// In no particular order.
    pub listeners: Vec<ListenerStats>,
}

/// One listener.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ListenerStats {
    /// Its handle.
    pub subscription: Subscription,
    /// Where it was subscribed.
    pub location: &'static Location<'static>,
    /// Its rank.
    pub priority: Priority,
    /// The path of the scope that owns it, or empty.
    pub scope: Arc<str>,
    /// It listens by [`Topics`](crate::Topics), so its timing is for all the types that it hears.
    pub by_topics: bool,
    /// With the handlers that it executes, and without the events that it raises.
    pub timing: Timing,
}

/// One clock.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ClockStats {
    /// Its name.
    pub name: Arc<str>,
    /// What it shows.
    pub time: Time,
    /// How fast it runs while it is not held.
    pub speed: Speed,
    /// Each hold's name and count.
    pub holds: Vec<(String, u32)>,
}

/// One kind of timer.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TimerKindStats {
    /// Its name.
    pub name: Arc<str>,
    /// The name of its clock.
    pub clock: Arc<str>,
    /// Its timers that have not ended.
    pub pending: usize,
    /// Those that the cap has held back. Once the timers have over 8,192 slots, it is estimated from so many.
    pub backlog: usize,
    /// Its expiries since the start, including the skipped.
    pub expired: u64,
    /// That of its callback.
    pub timing: Timing,
}

/// One module.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ModuleStats {
    /// Its name.
    pub name: Arc<str>,
    /// False once a fault has disabled it.
    pub enabled: bool,
    /// Without the events that it raises.
    pub timing: Timing,
}

impl<W: 'static> Kernel<W> {
    /// Copies out what is in the kernel now. Allocates, and takes time in proportion to its types, listeners,
    /// tags and variables, but not to its objects or timers.
    pub fn census(&self) -> Census {
        let (core, timing_of) = (&self.core, self.core.meters.sampler.reader());
        let mut events = self.dispatcher.census(core, &timing_of);
        let mut strays = core.meters.strays.clone();
        let add_strays = |event: &mut EventStats, strays: Strays| {
            event.events += strays.unrouted;
            (event.unheard, event.skipped) = (strays.unheard, strays.skipped);
        };
        for event in &mut events {
            add_strays(event, strays.remove(&event.name).unwrap_or_default());
        }
        for (name, strays) in strays {
            let unrouted = EventStats {
                name,
                ..EventStats::default()
            };
            add_strays(events.push_mut(unrouted), strays);
        }
        let clocks = core.timers.clocks().map(|clock| ClockStats {
            name: clock.name.clone(),
            time: Time(clock.now),
            speed: clock.speed,
            holds: (clock.holds().map(|(name, count)| (name.to_owned(), count))).collect(),
        });
        let has_backlog = self.stats.totals.timer_backlog > 0;
        Census {
            tick: core.tick,
            paused: core.paused,
            timed_steps: core.meters.sampler.full_steps,
            events,
            clocks: clocks.collect(),
            timer_kinds: (self.timer_callbacks).census(&core.timers, has_backlog, &timing_of),
            modules: self.modules.census(&timing_of),
            cvars: self.cvars().cloned().collect(),
            handlers: self.handlers().census(),
        }
    }
}
