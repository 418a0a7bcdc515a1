//! Simulation time, all of it in integers.

use std::fmt;
use std::time::Duration;

use bytemuck::{Pod, Zeroable};

pub(crate) const NANOS_PER_SECOND: u64 = 1_000_000_000;
const NANOS_PER_DAY: u64 = 24 * 3600 * NANOS_PER_SECOND;

/// The number of a step. The first step is tick 1; tick 0 is the time before it.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Pod,
    Zeroable,
    serde::Serialize,
    serde::Deserialize,
)]
#[repr(transparent)]
pub struct Tick(pub u64);

impl Tick {
    /// The steps from `earlier` to this one, or zero if it is not earlier.
    #[inline]
    pub const fn since(self, earlier: Tick) -> Ticks {
        Ticks(self.0.saturating_sub(earlier.0))
    }
}

impl std::ops::Add<Ticks> for Tick {
    type Output = Tick;

    fn add(self, ticks: Ticks) -> Tick {
        Tick(self.0.saturating_add(ticks.0))
    }
}

impl fmt::Display for Tick {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A number of steps.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Pod,
    Zeroable,
    serde::Serialize,
    serde::Deserialize,
)]
#[repr(transparent)]
pub struct Ticks(pub u64);

/// What a [clock](crate::ClockId) shows, in nanoseconds from zero, up to 584 years. It displays as
/// `day 2, 06:30:00`.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Pod,
    Zeroable,
    serde::Serialize,
    serde::Deserialize,
)]
#[repr(transparent)]
pub struct Time(pub(crate) u64);

impl Time {
    /// The time of day on a day, which count from zero and have 24 hours.
    pub fn on_day(day: u64, time_of_day: Duration) -> Self {
        Self(day.saturating_mul(NANOS_PER_DAY)) + time_of_day
    }

    /// All that has passed on the clock.
    pub const fn since_start(self) -> Duration {
        Duration::from_nanos(self.0)
    }

    /// What has passed since `earlier`, or zero if it is not earlier.
    pub const fn since(self, earlier: Time) -> Duration {
        Duration::from_nanos(self.0.saturating_sub(earlier.0))
    }

    /// The whole days that have passed.
    pub const fn day(self) -> u64 {
        self.0 / NANOS_PER_DAY
    }

    /// What has passed since midnight.
    pub const fn time_of_day(self) -> Duration {
        Duration::from_nanos(self.0 % NANOS_PER_DAY)
    }
}

impl std::ops::Add<Duration> for Time {
    type Output = Time;

    fn add(self, duration: Duration) -> Time {
        Time(self.0.saturating_add(saturating_nanos(duration)))
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (day, seconds) = (self.day(), self.time_of_day().as_secs());
        write!(
            f,
            "day {day}, {:02}:{:02}:{:02}",
            seconds / 3600,
            seconds / 60 % 60,
            seconds % 60
        )
    }
}

/// How long a timer waits, on its clock: a [`Duration`] or a number of [`Ticks`].
///
/// A tick is one [period](crate::Kernel::period), so on a kernel that is stepped by its period a
/// delay of N ticks is exactly N steps, at any rate and from any phase of a step. An elapsed time
/// within a microsecond and a thousandth of the period counts as the period. Stepped by anything
/// else, N ticks are still N periods of time, and so they are on a clock with another speed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Delay(Length);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Length {
    Nanos(u64),
    Ticks(u64),
    Immediate,
}

impl Delay {
    /// No time, and from a timer's callback not even the wait for the next step. The cap on expiries
    /// ends a timer that so schedules itself for ever.
    pub const IMMEDIATE: Self = Self(Length::Immediate);

    #[inline(always)]
    pub(crate) fn plan(self, rate: Rate, is_held: bool) -> ExpiryPlan {
        ExpiryPlan {
            delay_nanos: self.nanos(rate),
            is_immediate: self == Self::IMMEDIATE,
            is_held,
        }
    }

    #[inline]
    pub(crate) fn nanos(self, rate: Rate) -> u64 {
        match self.0 {
            Length::Immediate => 0,
            Length::Nanos(nanos) => nanos,
            Length::Ticks(ticks) => ticks.saturating_mul(rate.period_nanos),
        }
    }
}

impl From<Duration> for Delay {
    #[inline]
    fn from(duration: Duration) -> Self {
        Self(Length::Nanos(saturating_nanos(duration)))
    }
}

impl From<Ticks> for Delay {
    #[inline]
    fn from(ticks: Ticks) -> Self {
        Self(Length::Ticks(ticks.0))
    }
}

#[inline]
pub(crate) fn saturating_nanos(duration: Duration) -> u64 {
    u64::try_from(duration.as_nanos()).unwrap_or(u64::MAX)
}

/// Steps per second.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Rate {
    hertz: u32,
    /// Rounded up, so that a second's worth of steps is never short of a second.
    period_nanos: u64,
}

impl Rate {
    pub(crate) fn new(hertz: u32) -> Self {
        Self {
            hertz,
            period_nanos: NANOS_PER_SECOND.div_ceil(hertz.into()),
        }
    }

    pub(crate) fn checked(hertz: u32) -> Result<Self, crate::base::error::Error> {
        crate::base::error::Error::check("tick_rate", hertz, 1, 1_000_000).map(Self::new)
    }

    pub(crate) fn period(self) -> Duration {
        Duration::from_nanos(self.period_nanos)
    }

    /// Counts as one period what only rounding, to microseconds or to an `f32`, sets apart from it.
    pub(crate) fn elapsed_nanos(self, elapsed: Duration) -> u64 {
        let (nanos, tolerance) = (
            saturating_nanos(elapsed),
            (self.period_nanos / 1000).min(1000),
        );
        if nanos.abs_diff(self.period_nanos) <= tolerance {
            self.period_nanos
        } else {
            nanos
        }
    }

    /// The exact length of `steps` steps, free of the period's rounding.
    pub(crate) fn length_of(self, steps: u64) -> Duration {
        let hertz = u64::from(self.hertz);
        let nanos = (steps % hertz * NANOS_PER_SECOND).div_ceil(hertz);
        Duration::new(steps / hertz, nanos as u32)
    }

    /// The whole steps that fit in `time`.
    pub(crate) fn steps_in(self, time: Duration) -> u64 {
        let steps = time.as_nanos() * u128::from(self.hertz) / u128::from(NANOS_PER_SECOND);
        u64::try_from(steps).unwrap_or(u64::MAX)
    }
}

/// When a timer is to expire.
#[derive(Clone, Copy)]
pub(crate) struct ExpiryPlan {
    pub(crate) delay_nanos: u64,
    pub(crate) is_immediate: bool,
    /// Its scope is loading.
    pub(crate) is_held: bool,
}

impl ExpiryPlan {
    pub(crate) fn after(delay_nanos: u64) -> Self {
        Self {
            delay_nanos,
            is_immediate: false,
            is_held: false,
        }
    }
}
