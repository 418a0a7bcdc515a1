//! Times between the server's ticks.

use std::ops::{Add, Sub};

use serde::{Deserialize, Serialize};
use tickwright::{Tick, Ticks};

use crate::protocol::bits::{BitReader, BitWriter, Malformed, Pack};

/// A time on the server's clock, to a 256th of a tick. Its arithmetic saturates.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Moment(pub(super) u64);

impl Moment {
    pub(super) const PARTS_PER_TICK: u64 = 256;

    /// So many ticks from the start. A negative number is the start.
    pub fn from_ticks(ticks: f64) -> Self {
        Self((ticks * Self::PARTS_PER_TICK as f64).round() as u64)
    }

    /// The ticks from the start.
    pub fn as_ticks(self) -> f64 {
        self.0 as f64 / Self::PARTS_PER_TICK as f64
    }

    /// The last tick that has ended by then.
    pub fn tick(self) -> Tick {
        Tick(self.0 / Self::PARTS_PER_TICK)
    }

    /// The ticks from another moment to this one, which are negative if that is later.
    pub fn ticks_since(self, earlier: Self) -> f64 {
        (i128::from(self.0) - i128::from(earlier.0)) as f64 / Self::PARTS_PER_TICK as f64
    }

    /// How far it is on the way from one tick to a later one.
    pub(super) fn share_between(self, earlier: Tick, later: Tick) -> f32 {
        let [start, end] = [earlier, later].map(|tick| Self::from(tick).0);
        self.0.saturating_sub(start) as f32 / (end - start).max(1) as f32
    }
}

impl Pack for Moment {
    fn pack(&self, writer: &mut BitWriter) {
        writer.write_varint(self.0);
    }

    fn unpack(reader: &mut BitReader<'_>) -> Result<Self, Malformed> {
        reader.read_varint().map(Self)
    }

    fn describe() -> String {
        "moment".to_owned()
    }
}

/// The end of that tick.
impl From<Tick> for Moment {
    fn from(tick: Tick) -> Self {
        Self(0) + Ticks(tick.0)
    }
}

impl Add<Ticks> for Moment {
    type Output = Self;

    fn add(self, ticks: Ticks) -> Self {
        Self(
            self.0
                .saturating_add(ticks.0.saturating_mul(Self::PARTS_PER_TICK)),
        )
    }
}

impl Sub<Ticks> for Moment {
    type Output = Self;

    fn sub(self, ticks: Ticks) -> Self {
        Self(
            self.0
                .saturating_sub(ticks.0.saturating_mul(Self::PARTS_PER_TICK)),
        )
    }
}
