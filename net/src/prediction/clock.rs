//! The server's clock, as a client can know it.

use std::collections::VecDeque;
use std::time::Duration;

use tickwright::Tick;

use super::Moment;

const SAMPLES: usize = 128;
/// The delay covers all but this many of them, so that one stall does not set it.
const OUTLIERS: usize = 2;
const MARGIN_TICKS: f64 = 0.25;
const MAX_DELAY: Duration = Duration::from_millis(500);
/// By how much the view may run slow to gain delay, and fast to lose it.
const SLOWING: f64 = 0.1;
const HURRYING: f64 = 0.03;

/// Each is the client's time less one of the server's, in ticks.
#[derive(Clone, Copy, Debug)]
struct Sample {
    /// Less the tick that came.
    transit: f64,
    /// Less the newest before it. A view that is this far behind has not run out of states.
    need: f64,
}

/// Follows the server's clock by the ticks that arrive, and picks the *view*: the moment at which to show ghosts.
///
/// The view is behind the newest tick by a delay that covers nearly all of the last 128 gaps between arrivals,
/// up to half a second. So it is a tick or two on a steady link, and grows with jitter and loss. It changes by
/// running a little slow or fast.
///
/// Each `now` is the client's own time, since any fixed moment.
///
/// ```
/// # use std::time::Duration;
/// # use tickwright::Tick;
/// # use tickwright_net::ServerClock;
/// let period = Duration::from_millis(16);
/// let mut clock = ServerClock::new(period);
/// for tick in 1..=100 {
///     let now = tick * period;
///     clock.observe(Tick(tick.into()), now);
///     let view = clock.advance(now);
///     assert!(view.tick() <= Tick(tick.into()));
/// }
/// assert!(clock.delay() <= 2 * period);
/// ```
#[derive(Clone, Debug)]
pub struct ServerClock {
    period_seconds: f64,
    half_trip: Duration,
    newest: Option<Tick>,
    samples: VecDeque<Sample>,
    least_transit: f64,
    /// How far the view is behind the client's time, and how far it should be, in ticks.
    lag: f64,
    wanted_lag: f64,
    advanced: Duration,
    view: Moment,
}

impl ServerClock {
    /// For a server whose ticks take `period`.
    pub fn new(period: Duration) -> Self {
        Self {
            period_seconds: period.as_secs_f64().max(1e-9),
            half_trip: Duration::ZERO,
            newest: None,
            samples: VecDeque::with_capacity(SAMPLES),
            least_transit: 0.0,
            lag: 0.0,
            wanted_lag: 0.0,
            advanced: Duration::ZERO,
            view: Moment::default(),
        }
    }

    /// Takes note that something of this tick has arrived, such as a [`Confirmation`](crate::Confirmation) or
    /// a ghost. A tick from over half a second before the newest means that the server has gone back.
    pub fn observe(&mut self, tick: Tick, now: Duration) {
        let (arrival, max_delay) = (
            self.ticks_in(now),
            self.ticks_in(MAX_DELAY).max(1.0 + MARGIN_TICKS),
        );
        let previous = self
            .newest
            .filter(|newest| (newest.since(tick).0 as f64) <= max_delay);
        if previous.is_some_and(|previous| tick <= previous) {
            return;
        }
        let transit = arrival - tick.0 as f64;
        let need = previous.map_or(transit + 1.0, |previous| arrival - previous.0 as f64);
        self.samples.drain(
            ..if previous.is_none() {
                self.samples.len()
            } else {
                usize::from(self.samples.len() == SAMPLES)
            },
        );
        self.samples.push_back(Sample { transit, need });
        self.least_transit = transit;
        for sample in &self.samples {
            if sample.transit < self.least_transit {
                self.least_transit = sample.transit;
            }
        }
        self.wanted_lag = (self.usual_need() + MARGIN_TICKS).min(self.least_transit + max_delay);
        self.newest = Some(tick);
        if previous.is_none() {
            (self.lag, self.advanced, self.view) = (self.wanted_lag, now, Moment::default());
        }
    }

    /// Takes the round trip, as [`Measured`](crate::Measured) tells it. Only [`present`](Self::present) needs it.
    pub fn set_round_trip(&mut self, round_trip: Duration) {
        self.half_trip = round_trip / 2;
    }

    /// Moves the view on, and returns it. It never passes the newest tick, and goes back only with the server.
    pub fn advance(&mut self, now: Duration) -> Moment {
        let elapsed = self.ticks_in(now.saturating_sub(self.advanced));
        self.advanced = self.advanced.max(now);
        let change = self.wanted_lag - self.lag;
        self.lag += match change.abs() > self.ticks_in(MAX_DELAY) {
            true => change,
            false => change.clamp(-HURRYING * elapsed, SLOWING * elapsed),
        };
        let view = Moment::from_ticks(self.ticks_in(now) - self.lag);
        self.view = view
            .min(self.newest.unwrap_or_default().into())
            .max(self.view);
        self.view
    }

    /// What the server's own clock reads now, if both ways take equally long. `None` before the first tick.
    pub fn present(&self, now: Duration) -> Option<Moment> {
        self.newest
            .map(|_| Moment::from_ticks(self.ticks_in(now + self.half_trip) - self.least_transit))
    }

    /// How far the view is behind what the fastest packets bring.
    pub fn delay(&self) -> Duration {
        Duration::try_from_secs_f64((self.lag - self.least_transit) * self.period_seconds)
            .unwrap_or_default()
    }

    fn ticks_in(&self, time: Duration) -> f64 {
        time.as_secs_f64() / self.period_seconds
    }

    /// The largest but for the outliers.
    fn usual_need(&self) -> f64 {
        let mut largest = [f64::MIN; OUTLIERS + 1];
        for mut need in self.samples.iter().map(|sample| sample.need) {
            if need > largest[OUTLIERS] {
                for kept in &mut largest {
                    (*kept, need) = (kept.max(need), kept.min(need));
                }
            }
        }
        largest[OUTLIERS.min(self.samples.len() - 1)]
    }
}
