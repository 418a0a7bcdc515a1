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
/// Ticks that all come too late for the view, for this long, show that the server has lost time. Those that the link has
/// held up come together.
const LATE_TICKS: f64 = 3.0;
/// A tick that is earlier than the fastest so far by this, and by more than the delay, shows that the server has skipped.
const EARLY_TICKS: f64 = 2.0;

/// Each is the client's time less one of the server's, in ticks.
#[derive(Clone, Copy, Debug)]
struct Sample {
    /// Less the tick that came.
    transit: f64,
    /// Less the newest before it. A view that is this far behind has not run out of states.
    need: f64,
}

fn least_transit<'a>(samples: impl Iterator<Item = &'a Sample>) -> f64 {
    samples.fold(f64::MAX, |least, sample| match sample.transit < least {
        true => sample.transit,
        false => least,
    })
}

/// Follows the server's clock by the ticks that arrive, and picks the *view*: the moment at which to show ghosts.
///
/// The view is behind the newest tick by a delay that covers nearly all of the last 128 gaps between arrivals,
/// up to half a second. So it is a tick or two on a steady link, and grows with jitter and loss. It changes by
/// running a little slow or fast. When the server pauses, skips or goes back, the view follows within a few ticks and
/// keeps its delay.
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
    /// The last tick, if it was older than the newest, and when it came.
    behind: Option<(Tick, Duration)>,
    /// How many of the last samples came too late for the view, and when the first did.
    late: Option<(usize, Duration)>,
    /// How far the view is behind the client's time, and how far it should be, in ticks.
    lag: f64,
    wanted_lag: f64,
    advanced: Duration,
    view: Moment,
    /// A tick has come since the view was last moved on.
    has_news: bool,
    /// The end of a time that was undone, if some track may have begun in it and never been given a view of it.
    undone: Option<Tick>,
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
            behind: None,
            late: None,
            lag: 0.0,
            wanted_lag: 0.0,
            advanced: Duration::ZERO,
            view: Moment::default(),
            has_news: false,
            undone: None,
        }
    }

    /// Takes note that something of this tick has arrived, such as a [`Confirmation`](crate::Confirmation) or
    /// a ghost.
    pub fn observe(&mut self, tick: Tick, now: Duration) {
        let had_news = std::mem::replace(&mut self.has_news, true);
        let arrival = self.ticks_in(now);
        let transit = arrival - tick.0 as f64;
        let previous = self.newest.filter(|&newest| tick > newest);
        if let (Some(newest), None) = (self.newest, previous)
            && !self.has_gone_back(tick, newest, now)
        {
            return;
        }
        if self.samples.len() == SAMPLES {
            self.samples.pop_front();
        }
        let need = previous.map_or(transit + 1.0, |previous| arrival - previous.0 as f64);
        self.samples.push_back(Sample { transit, need });
        let early = self.least_transit - transit;
        self.late = (transit > self.lag).then(|| match self.late {
            Some((count, since)) => ((count + 1).min(SAMPLES), since),
            None => (1, now),
        });
        if previous.is_none() || early > EARLY_TICKS.max(self.lag - self.least_transit) {
            self.follow_jump(1);
        } else if let Some((count, since)) = self.late
            && self.ticks_in(now.saturating_sub(since)) >= LATE_TICKS
        {
            self.follow_jump(count);
        }
        self.least_transit = least_transit(self.samples.iter());
        self.wanted_lag =
            (self.usual_need() + MARGIN_TICKS).min(self.least_transit + self.max_delay());
        if self.newest.is_none() {
            self.lag = self.wanted_lag;
            self.advanced = now;
        }
        if previous.is_none() {
            self.view = Moment::default();
            self.undone = self.undone.max(self.newest.filter(|_| had_news));
        }
        self.newest = Some(tick);
        self.behind = None;
    }

    /// An old tick may only have been overtaken, unless it is very old or time goes on from it.
    fn has_gone_back(&mut self, tick: Tick, newest: Tick, now: Duration) -> bool {
        let goes_on = |(earlier, then)| earlier < tick && then < now;
        tick < newest
            && (newest.since(tick).0 as f64 > self.max_delay()
                || self.behind.replace((tick, now)).is_some_and(goes_on))
    }

    /// Moves all that is known to the time of the last `count` samples. The jump itself says nothing about the link.
    fn follow_jump(&mut self, count: usize) {
        let first = self.samples.len().saturating_sub(count);
        let shift = least_transit(self.samples.range(first..)) - self.least_transit;
        for sample in self.samples.range_mut(..first) {
            sample.transit += shift;
            sample.need += shift;
        }
        self.samples[first].need = self.samples[first].transit + 1.0;
        self.lag += shift;
        self.late = None;
    }

    /// Takes the round trip, as [`Measured`](crate::Measured) tells it. Only [`present`](Self::present) needs it.
    pub fn set_round_trip(&mut self, round_trip: Duration) {
        self.half_trip = round_trip / 2;
    }

    /// Moves the view on, and returns it. It never passes the newest tick, and goes back only with the server.
    /// If other ticks came just before that, it first shows the last of those once, so that each track sees it go back.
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
        self.has_news = false;
        self.undone.take().map_or(self.view, Moment::from)
    }

    /// What the server's own clock reads now, if both ways take equally long. `None` before the first tick.
    pub fn present(&self, now: Duration) -> Option<Moment> {
        self.newest.map(|_| {
            Moment::from_ticks(
                self.ticks_in(now.saturating_add(self.half_trip)) - self.least_transit,
            )
        })
    }

    /// How far the view is behind what the fastest packets bring.
    pub fn delay(&self) -> Duration {
        Duration::try_from_secs_f64((self.lag - self.least_transit) * self.period_seconds)
            .unwrap_or_default()
    }

    fn max_delay(&self) -> f64 {
        self.ticks_in(MAX_DELAY).max(1.0 + MARGIN_TICKS)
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
