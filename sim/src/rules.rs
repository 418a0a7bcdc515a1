//! The numbers of the game. Distances are in blocks and speeds in blocks a second.

use bytemuck::NoUninit;
use glam::Vec2;
use tickwright::{Rng, Ticks};

/// A time in sixtieths of a second, which is as long at any tick rate.
#[derive(Clone, Copy, Debug)]
pub struct Frames(pub u32);

/// The tick rate.
#[derive(Clone, Copy, Debug)]
pub struct Rate {
    pub hertz: u32,
}

impl Rate {
    pub fn ticks(self, frames: Frames) -> Ticks {
        Ticks(u64::from((frames.0 * self.hertz + 30) / 60).max(1))
    }

    pub fn step_seconds(self) -> f32 {
        1.0 / self.hertz as f32
    }
}

/// Half the size of every box: just small enough for a gap of one block.
pub const HALF_SIZE: Vec2 = Vec2::new(0.4, 0.45);
pub const GRAVITY: f32 = 60.0;
/// The share of its speed that a body loses in a second, roughly.
pub const AIR_DRAG: f32 = 0.1;
pub const FLOOR_FRICTION: f32 = 12.0;
pub const WALK_SPEED: f32 = 9.0;
pub const WALK_ACCELERATION: f32 = 60.0;
/// One jump rises about four and a half blocks, and a body may jump once more in the air.
pub const JUMP_SPEED: f32 = 23.5;
pub const JUMPS: u8 = 2;
/// A slower bounce is no bounce.
pub const REST_SPEED: f32 = 1.0;

pub const TERRAIN_ELASTICITY: f32 = 0.6;
pub const PLAYER_ELASTICITY: f32 = 0.15;
pub const BOT_ELASTICITY: f32 = 0.25;
pub const PICKUP_ELASTICITY: f32 = 0.4;

pub const PLAYER_HEALTH: u16 = 200;
pub const BOT_HEALTH: u16 = 100;
pub const BLOCK_HEALTH: u8 = 30;
pub const MAX_SHIELD: u16 = 100;
/// What a health or shield pickup gives.
pub const PICKUP_POINTS: u16 = 50;
pub const KILLS_TO_WIN: u32 = 20;

pub const PROJECTILE_SPEED: f32 = 40.0;
pub const PROJECTILE_LIFETIME: Frames = Frames(45);
pub const RESPAWN_DELAY: Frames = Frames(30);
pub const LOOT_LIFETIME: Frames = Frames(600);
pub const REINFORCEMENT_PERIOD: Frames = Frames(300);

pub const THOUGHT_PERIOD: Frames = Frames(10);
pub const SIGHT_RANGE: f32 = 24.0;
/// The chance that a bot with a target and a ready gun fires, at each thought.
pub const TRIGGER_CHANCE: f32 = 0.6;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, NoUninit)]
#[repr(u8)]
pub enum Gun {
    #[default]
    Basic,
    Fast,
    Heavy,
}

impl Gun {
    pub fn damage(self) -> u8 {
        [10, 15, 50][self as usize]
    }

    pub fn cooldown(self) -> Frames {
        Frames([20, 15, 30][self as usize])
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, NoUninit)]
#[repr(u8)]
pub enum Loot {
    #[default]
    Health,
    Shield,
    FastGun,
    HeavyGun,
}

impl Loot {
    pub fn roll(rng: &mut Rng) -> Self {
        match rng.below(100) {
            0..55 => Self::Health,
            55..80 => Self::Shield,
            80..90 => Self::FastGun,
            _ => Self::HeavyGun,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mood {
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
    pub fn at(adrenaline: u32) -> Self {
        match adrenaline {
            0..100 => Self::Wander,
            100..1500 => Self::Hunt,
            _ => Self::Panic,
        }
    }

    pub fn hearing_range(self) -> f32 {
        [50.0, 20.0, 10.0][self as usize]
    }

    pub fn gain(self, sense: Sense) -> u32 {
        match sense {
            Sense::Damage => [150, 50, 25][self as usize],
            Sense::Sight => [80, 20, 10][self as usize],
            Sense::Hearing { distance } => (self.hearing_range() - distance).max(0.0) as u32,
            Sense::Touch => [20, 0, 0][self as usize],
        }
    }
}
