//! Steering a body along one leg of a path, step by step. The graph tries each leap by this very code.

use glam::I16Vec2;
use serde::{Deserialize, Serialize};

use super::body::{Heading, Motion};
use super::movement::Intent;
use super::terrain::{centre_of, floor};
use super::variables::Rules;

/// An air block above a solid one.
pub type Spot = I16Vec2;

/// The speed that it wants, for each block that it has to go.
const EAGERNESS: f32 = 8.0;
/// How near a spot's centre it must be to leap from there, and how slow.
pub const TAKE_OFF_DISTANCE: f32 = 0.15;
const TAKE_OFF_SPEED: f32 = 1.5;
/// A box that is this near a spot's centre can stand on its block.
const LANDING_DISTANCE: f32 = 0.9;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Leap {
    /// Off an edge, with a jump in mid-air if that is needed.
    Drop,
    /// Straight up to the far spot's height, and then across.
    Climb,
    /// Up and across at once.
    Hop,
}

/// A walk along one floor to `from`, and then any leap to `to`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Leg {
    pub from: Spot,
    pub to: Spot,
    pub leap: Option<Leap>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stage {
    /// It has no leg.
    #[default]
    Free,
    Walking,
    Rising,
    Crossing,
    Arrived,
    /// It has come down on another floor.
    Strayed,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Travel {
    pub leg: Leg,
    pub stage: Stage,
    /// Counts a bot's legs, so that progress on an earlier one can be told apart.
    pub serial: u8,
}

impl Travel {
    pub fn begin(&mut self, leg: Option<Leg>) {
        *self = Self {
            leg: leg.unwrap_or_default(),
            stage: leg.map_or(Stage::Free, |_| Stage::Walking),
            serial: self.serial.wrapping_add(1),
        };
    }

    pub fn is_leaping(&self) -> bool {
        matches!(self.stage, Stage::Rising | Stage::Crossing)
    }

    /// What to do in the next step.
    pub fn steer(&mut self, motion: &Motion, rules: &Rules, seconds: f32) -> Intent {
        let (Leg { from, to, leap }, before) = (self.leg, self.stage);
        let [to_start, to_end] =
            [from, to].map(|spot| centre_of(spot.as_ivec2()) - motion.position);
        let is_on = |spot: Spot| floor(motion.position.y) == i32::from(spot.y);
        // A smaller change of speed than one step's would only make it tremble.
        let slack = 0.6 * rules.walk_acceleration * seconds;
        let can_take_off = motion.is_on_floor
            && motion.velocity.y == 0.0
            && to_start.x.abs() < TAKE_OFF_DISTANCE.max(1.2 * slack / EAGERNESS)
            && motion.velocity.x.abs() < TAKE_OFF_SPEED.max(slack);
        self.stage = match (before, leap) {
            (Stage::Walking, _) if motion.is_on_floor && !is_on(from) => Stage::Strayed,
            (Stage::Walking, None) if can_take_off => Stage::Arrived,
            (Stage::Walking, Some(Leap::Climb)) if can_take_off => Stage::Rising,
            (Stage::Walking, _) if can_take_off => Stage::Crossing,
            (Stage::Rising, _) if to_end.y >= 0.0 => Stage::Crossing,
            (Stage::Crossing, _)
                if motion.is_on_floor && is_on(to) && to_end.x.abs() < LANDING_DISTANCE =>
            {
                Stage::Arrived
            }
            (Stage::Crossing, Some(Leap::Drop)) if is_on(from) => Stage::Crossing,
            (Stage::Rising | Stage::Crossing, _) if motion.is_on_floor => Stage::Strayed,
            _ => before,
        };
        let falls_short =
            to_end.y < 2.0 * motion.velocity.y * seconds && to_end.x.abs() > LANDING_DISTANCE;
        let (distance, needs_height) = match self.stage {
            Stage::Walking => (to_start.x, false),
            Stage::Rising => (to_start.x, true),
            Stage::Crossing => (to_end.x, falls_short),
            Stage::Free | Stage::Arrived | Stage::Strayed => return Intent::default(),
        };
        let change = (EAGERNESS * distance).clamp(-2.0 * rules.walk_speed, 2.0 * rules.walk_speed)
            - motion.velocity.x;
        // It must not come to rest on the last bit of an edge that it is to drop from.
        let is_on_the_edge = self.stage == Stage::Crossing && motion.is_on_floor;
        Intent {
            heading: if change.abs() > slack || is_on_the_edge {
                Heading::of(change)
            } else {
                Heading::Still
            },
            jumps: match before {
                Stage::Walking => self.is_leaping() && leap != Some(Leap::Drop),
                _ => needs_height && motion.velocity.y >= 0.0,
            },
        }
    }
}
