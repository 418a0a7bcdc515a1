//! Clocks: each has a speed, holds, and its own wheel of timers.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::base::brand::Brand;
use crate::base::codec::Digest;
use crate::base::error::Error;
use crate::base::name_key::name_key;

/// The most that a timer's header can tell apart.
pub(crate) const MAX_CLOCKS: usize = 64;
const MAX_HOLDS: usize = 256;
/// A clock stops here, just short of the deadline of timers that are too far off to count to.
const END_OF_TIME: u64 = u64::MAX - 1;

/// One of a kernel's clocks: the three that all have, or one that was [added](crate::Kernel::add_clock).
///
/// ```
/// # use tickwright::{ClockId, Kernel};
/// let mut kernel = Kernel::<()>::builder().build()?;
/// let start = kernel.time(ClockId::GAME);
///
/// kernel.hold(ClockId::GAME, "menu")?;
/// kernel.step(&mut (), kernel.period());
/// assert_eq!(kernel.time(ClockId::GAME), start);
/// assert!(kernel.time(ClockId::REAL) > start);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
// The second field has the bits of the kernel's brand, unless every kernel has the clock. A `Brand` would keep the
// constants out of patterns.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct ClockId(pub(crate) u8, pub(crate) u32);

impl Hash for ClockId {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.hash(state);
    }
}

impl fmt::Debug for ClockId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ClockId").field(&self.0).finish()
    }
}

impl ClockId {
    /// The sum of what the steps were given. It cannot be held, skipped or given another speed.
    pub const REAL: Self = Self(0, 0);
    /// The time in the game's world.
    pub const GAME: Self = Self(1, 0);
    /// The time of what moves on the screen.
    pub const ANIMATION: Self = Self(2, 0);

    /// The clock with this index, in the kernel that has this brand.
    #[inline(always)]
    pub(super) fn at(index: usize, brand: Brand) -> Self {
        let is_built_in = index < Clock::BUILT_IN.len();
        Self(index as u8, if is_built_in { 0 } else { brand.bits() })
    }

    #[inline(always)]
    pub(crate) fn index(self) -> usize {
        self.0.into()
    }
}

/// How fast a clock runs against real time. It is a fraction, so that nothing is lost to rounding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "(u32, u32)", into = "(u32, u32)")]
pub struct Speed {
    passes: u32,
    per: u32,
}

impl Speed {
    /// As fast as real time.
    pub const NORMAL: Self = Self::times(1);

    /// `factor` times as fast as real time. At zero the clock stands, but timers that are due expire.
    pub const fn times(factor: u32) -> Self {
        Self {
            passes: factor,
            per: 1,
        }
    }

    /// `passes` units of the clock's time in `per` units of real time.
    ///
    /// # Errors
    /// [`Error::OutOfRange`] if `per` is zero.
    pub fn ratio(passes: u32, per: u32) -> Result<Self, Error> {
        Error::check("a speed's denominator", per, 1, u32::MAX.into())?;
        let (mut divisor, mut rest) = (per, passes);
        while rest != 0 {
            (divisor, rest) = (rest, divisor % rest);
        }
        Ok(Self {
            passes: passes / divisor,
            per: per / divisor,
        })
    }
}

/// The numerator and the denominator, in lowest terms.
impl From<Speed> for (u32, u32) {
    fn from(speed: Speed) -> Self {
        (speed.passes, speed.per)
    }
}

impl TryFrom<(u32, u32)> for Speed {
    type Error = Error;

    fn try_from((passes, per): (u32, u32)) -> Result<Self, Error> {
        Self::ratio(passes, per)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Clock {
    pub(crate) name: Arc<str>,
    pub(crate) now: u64,
    pub(crate) speed: Speed,
    /// The fraction of a nanosecond that has passed. Its denominator is the speed's.
    remainder: u32,
    /// By name. One that is released keeps its entry, so that holding again allocates nothing.
    holds: Vec<(Box<str>, u32)>,
    #[serde(skip)]
    pub(crate) is_held: bool,
}

impl Clock {
    /// The names of those that every kernel has, by id.
    pub(crate) const BUILT_IN: [&str; 3] = ["real", "game", "animation"];

    /// Whether it shows what `real` does, and will go on doing so.
    pub(crate) fn keeps_time_with(&self, real: &Self) -> bool {
        self.now == real.now && self.speed == Speed::NORMAL && !self.is_held
    }
    pub(crate) fn new(name: Arc<str>) -> Self {
        Self {
            name,
            now: 0,
            speed: Speed::NORMAL,
            remainder: 0,
            holds: Vec::new(),
            is_held: false,
        }
    }

    /// Lets real time pass, and returns how far that moved this clock.
    pub(crate) fn run(&mut self, real_nanos: u64) -> u64 {
        let nanos = match self.speed {
            _ if self.is_held => 0,
            Speed::NORMAL => real_nanos,
            Speed { passes, per } => {
                let parts =
                    u128::from(real_nanos) * u128::from(passes) + u128::from(self.remainder);
                self.remainder = (parts % u128::from(per)) as u32;
                u64::try_from(parts / u128::from(per)).unwrap_or(u64::MAX)
            }
        };
        self.skip(nanos);
        nanos
    }

    pub(crate) fn skip(&mut self, nanos: u64) {
        self.now = self.now.saturating_add(nanos).min(END_OF_TIME);
    }

    /// The least real time after which the clock shows `time`, if it ever will as things are.
    pub(crate) fn real_nanos_until(&self, time: u64) -> Option<u64> {
        let Speed { passes, per } = self.speed;
        let parts = u128::from(time.saturating_sub(self.now)) * u128::from(per);
        match parts.saturating_sub(self.remainder.into()) {
            _ if self.is_held || time > END_OF_TIME => None,
            0 => Some(0),
            _ if passes == 0 => None,
            parts => parts.div_ceil(passes.into()).try_into().ok(),
        }
    }

    pub(crate) fn set_speed(&mut self, speed: Speed) {
        let scaled = u64::from(self.remainder) * u64::from(speed.per) / u64::from(self.speed.per);
        self.speed = speed;
        self.remainder = scaled as u32;
    }

    pub(crate) fn hold(&mut self, name: &str) -> Result<(), Error> {
        if self.holds.len() == MAX_HOLDS {
            self.holds.retain(|&(_, count)| count > 0);
        }
        match self.place_of(name) {
            Ok(place) => self.holds[place].1 = self.holds[place].1.saturating_add(1),
            Err(place) => {
                Error::check_room("names of holds on a clock", self.holds.len(), MAX_HOLDS)?;
                self.holds.insert(place, (name.into(), 1));
            }
        }
        self.is_held = true;
        Ok(())
    }

    pub(crate) fn release(&mut self, name: &str) -> Result<(), Error> {
        let Some(place) = self
            .place_of(name)
            .ok()
            .filter(|&place| self.holds[place].1 > 0)
        else {
            let held = self.holds().map(|(name, _)| name);
            return Err(crate::base::names::unknown(
                "hold on that clock named",
                name,
                held,
            ));
        };
        self.holds[place].1 -= 1;
        self.is_held = self.holds.iter().any(|&(_, count)| count > 0);
        Ok(())
    }

    pub(crate) fn holds(&self) -> impl Iterator<Item = (&str, u32)> {
        (self.holds.iter().map(|(name, count)| (&**name, *count))).filter(|&(_, count)| count > 0)
    }

    /// The form that is stored, which has no trace of released holds.
    pub(crate) fn tidied(&self) -> Self {
        let mut tidy = self.clone();
        tidy.holds.retain(|&(_, count)| count > 0);
        tidy.is_held = !tidy.holds.is_empty();
        tidy
    }

    /// Allocates only if the holds differ.
    pub(super) fn copy_from(&mut self, other: &Self) {
        self.now = other.now;
        self.speed = other.speed;
        self.remainder = other.remainder;
        self.is_held = other.is_held;
        if self.holds != other.holds {
            self.holds.clone_from(&other.holds);
        }
    }

    pub(crate) fn digest(&self) -> u64 {
        let mut digest = Digest::new(name_key(&self.name));
        let numbers = [self.speed.passes, self.speed.per, self.remainder].map(u64::from);
        let holds = (self.holds()).flat_map(|(name, count)| [name_key(name), count.into()]);
        ([self.now].into_iter().chain(numbers).chain(holds)).for_each(|word| digest.add(word));
        digest.finish()
    }

    /// Whether one that was read from a file keeps the rules.
    pub(crate) fn is_sound(&self) -> bool {
        self.now <= END_OF_TIME
            && self.remainder < self.speed.per
            && self.holds.len() <= MAX_HOLDS
            && self.holds.is_sorted_by(|a, b| a.0 < b.0)
    }

    fn place_of(&self, name: &str) -> Result<usize, usize> {
        self.holds.binary_search_by(|(held, _)| (**held).cmp(name))
    }
}
