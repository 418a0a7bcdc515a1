//! What the numbers of the game mean. Distances are in blocks and speeds in blocks a second.

use std::str::FromStr;
use std::time::Duration;

use glam::Vec2;
use serde::{Deserialize, Serialize};
use tickwright::{Rng, Ticks};
use tickwright_net::Pack;

use super::variables::Rules;

/// A time in sixtieths of a second, which is as long at any tick rate.
#[derive(Clone, Copy, Debug)]
pub struct Sixtieths(pub u32);

pub const MAX_HERTZ: u32 = 1000;

/// The tick rate.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Rate {
    pub hertz: u32,
}

impl Rate {
    pub fn ticks(self, sixtieths: Sixtieths) -> Ticks {
        Ticks(u64::from((sixtieths.0 * self.hertz + 30) / 60).max(1))
    }

    pub fn period(self) -> Duration {
        Duration::from_secs(1) / self.hertz
    }

    pub fn step_seconds(self) -> f32 {
        1.0 / self.hertz as f32
    }
}

/// How far a player sees each way, in blocks: a screen, and a margin.
pub const REACH: Vec2 = Vec2::new(40.0, 24.0);

/// Half the size of every box: just small enough for a gap of one block.
pub const HALF_SIZE: Vec2 = Vec2::new(0.4, 0.45);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Pack)]
pub enum Gun {
    #[default]
    Basic,
    Fast,
    Heavy,
}

impl Gun {
    pub fn damage(self, rules: &Rules) -> u8 {
        [rules.basic_damage, rules.fast_damage, rules.heavy_damage][self as usize]
    }

    pub fn cooldown(self, rules: &Rules) -> Sixtieths {
        Sixtieths(
            [
                rules.basic_cooldown,
                rules.fast_cooldown,
                rules.heavy_cooldown,
            ][self as usize],
        )
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Pack)]
pub enum Loot {
    #[default]
    Health,
    Shield,
    FastGun,
    HeavyGun,
}

impl Loot {
    /// For a prop. Health if all shares are zero.
    pub fn roll(rules: &Rules, rng: &mut Rng) -> Self {
        let shares = [
            (Self::Health, rules.health_share),
            (Self::Shield, rules.shield_share),
            (Self::FastGun, rules.fast_gun_share),
            (Self::HeavyGun, rules.heavy_gun_share),
        ];
        draw(shares.into_iter(), rng).unwrap_or_default()
    }
}

impl FromStr for Loot {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        match &*name.to_ascii_lowercase() {
            "health" => Ok(Self::Health),
            "shield" => Ok(Self::Shield),
            "fast_gun" => Ok(Self::FastGun),
            "heavy_gun" => Ok(Self::HeavyGun),
            _ => Err("it must be health, shield, fast_gun or heavy_gun"),
        }
    }
}

/// One of some things, by their weights. `None` if those are all zero.
pub fn draw<T>(mut weighted: impl Iterator<Item = (T, u32)> + Clone, rng: &mut Rng) -> Option<T> {
    let mut left = rng.below(weighted.clone().map(|(_, weight)| weight).sum());
    let is_drawn = |&(_, weight): &(T, u32)| {
        left.checked_sub(weight)
            .inspect(|&rest| left = rest)
            .is_none()
    };
    weighted.find(is_drawn).map(|(thing, _)| thing)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Default, Serialize, Pack)]
pub enum Mood {
    #[default]
    Wander,
    Hunt,
    Panic,
}

/// What raises a bot's adrenaline.
#[derive(Clone, Copy, Debug)]
pub enum Sense {
    Damage,
    Sight,
    Hearing { distance: f32 },
    Touch,
}

impl Mood {
    pub fn at(adrenaline: u32, rules: &Rules) -> Self {
        match adrenaline {
            _ if adrenaline >= rules.panic_adrenaline => Self::Panic,
            _ if adrenaline >= rules.hunt_adrenaline => Self::Hunt,
            _ => Self::Wander,
        }
    }

    pub fn hearing_range(self, rules: &Rules) -> f32 {
        [
            rules.wander_hearing,
            rules.hunt_hearing,
            rules.panic_hearing,
        ][self as usize]
    }

    pub fn gain(self, sense: Sense, rules: &Rules) -> u32 {
        let by_mood = match sense {
            Sense::Damage => [rules.wander_damage, rules.hunt_damage, rules.panic_damage],
            Sense::Sight => [rules.wander_sight, rules.hunt_sight, rules.panic_sight],
            Sense::Touch => [rules.wander_touch, rules.hunt_touch, rules.panic_touch],
            Sense::Hearing { distance } => {
                return (self.hearing_range(rules) - distance).max(0.0) as u32;
            }
        };
        by_mood[self as usize]
    }
}
