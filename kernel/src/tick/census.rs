//! The listeners, timers and modules, as plain structs that can go to another thread.

use std::panic::Location;
use std::sync::Arc;
use std::time::Duration;

use crate::base::ids::Subscription;
use crate::base::time::Time;
use crate::tick::dispatch::Priority;
use crate::tick::timers::clocks::Speed;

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
