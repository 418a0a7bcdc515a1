//! Everything that has a place in the world, as plain data that is cheap to copy into views.

use glam::Vec2;
use prefetch_index::prefetch_index;
use serde::{Deserialize, Serialize};
use tickwright::{DirtyMask, Marks, ObjectId, Tick, TimerId};
use tickwright_net::{BitReader, BitWriter, Encoding, Malformed, Moment, MoveNumber, Pack};

use super::by_slot::SLOTS_AHEAD;
use super::rules::{Gun, Loot};
use super::variables::Rules;

pub const MOTION: DirtyMask = DirtyMask(1);
pub const VITALS: DirtyMask = DirtyMask(1 << 1);
pub const MIND: DirtyMask = DirtyMask(1 << 2);
/// A pickup's motion, which no bot looks at.
pub const FALL: DirtyMask = DirtyMask(1 << 3);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    Player,
    Bot,
    Projectile,
    /// Dropped by a bot, and gone after a while.
    Loot,
    /// A pickup that comes back elsewhere once it is taken.
    #[default]
    Prop,
}

/// Counts a body's respawns, so that a result worked out for an earlier life can be told apart.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Life(pub u32);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Pack)]
#[repr(i8)]
pub enum Heading {
    Left = -1,
    #[default]
    Still = 0,
    Right = 1,
}

impl Heading {
    pub fn of(dx: f32) -> Self {
        match dx {
            ..0.0 => Self::Left,
            0.0 => Self::Still,
            _ => Self::Right,
        }
    }

    pub fn sign(self) -> f32 {
        f32::from(self as i8)
    }

    pub fn reversed(self) -> Self {
        Self::of(-self.sign())
    }
}

/// All the bits of a vector, as prediction needs them.
struct Exact;

impl Encoding<Vec2> for Exact {
    fn pack(&self, vector: &Vec2, writer: &mut BitWriter) {
        vector.to_array().pack(writer);
    }

    fn unpack(&self, reader: &mut BitReader<'_>) -> Result<Vec2, Malformed> {
        let vector = Vec2::from_array(Pack::unpack(reader)?);
        vector
            .is_finite()
            .then_some(vector)
            .ok_or_else(|| Malformed::new("a vector is not finite"))
    }

    fn describe(&self) -> String {
        <[f32; 2]>::describe()
    }
}

/// What physics changes. `y` grows downward.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, Pack)]
pub struct Motion {
    /// The centre of the box.
    #[pack(with = Exact)]
    pub position: Vec2,
    #[pack(with = Exact)]
    pub velocity: Vec2,
    pub jumps_left: u8,
    pub is_on_floor: bool,
    /// It pushed against a wall in its last step.
    pub is_blocked: bool,
    /// It is outside the map.
    pub is_lost: bool,
}

impl Motion {
    /// It stood on a floor after its last step, which may have gone since.
    pub fn is_still(&self) -> bool {
        self.is_on_floor && self.velocity == Vec2::ZERO
    }

    /// Ends some steps straight up or down, in which it has touched nothing.
    #[inline]
    pub fn drop_to(&mut self, height: f32, speed: f32, rules: &Rules) {
        self.position.y = height;
        self.velocity.y = speed;
        self.jumps_left = self.jumps_left.min(rules.jumps - 1);
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Body {
    pub id: ObjectId,
    pub life: Life,
    pub kind: Kind,
    /// False while it waits to respawn.
    pub is_present: bool,
    /// The gun that a fighter holds, or that fired a projectile.
    pub gun: Gun,
    pub loot: Loot,
    /// The last step that `motion` covers.
    pub moved_to: Tick,
    pub motion: Motion,
    pub facing: Heading,
    pub health: u16,
    pub shield: u16,
    /// Who fired this projectile.
    pub shooter: ObjectId,
    /// Its respawn or expiry.
    pub timer: TimerId,
    /// The move that fired this projectile, if a player did.
    pub cause: MoveNumber,
    /// For a player's projectile: the moment of the other fighters that the player saw while it was at this place.
    pub seen: Moment,
    /// The moves until a player can fire again.
    pub reload_moves: u32,
}

impl Marks for Body {
    #[inline]
    fn marks_since(&self, before: &Self) -> DirtyMask {
        if self.life != before.life || self.is_present != before.is_present {
            return DirtyMask::ALL;
        }
        let has_moved = self.moved_to != before.moved_to || self.motion != before.motion;
        let vitals = |body: &Self| (body.health, body.shield, body.gun, body.loot);
        let mark = |has_changed, mask| if has_changed { mask } else { DirtyMask(0) };
        mark(has_moved, if self.is_pickup() { FALL } else { MOTION })
            | mark(vitals(self) != vitals(before), VITALS)
            | mark(self.facing != before.facing, MIND)
    }
}

impl Body {
    pub fn position(&self) -> Vec2 {
        self.motion.position
    }

    /// Its motion is now that of `tick`, so `seen` moves on by as many steps.
    #[inline]
    pub fn note_moved_to(&mut self, tick: Tick) {
        self.seen = self.seen + tick.since(self.moved_to);
        self.moved_to = tick;
    }

    /// Prefetches both cache lines of a later body, for a loop over rising slots.
    #[inline(always)]
    pub fn prefetch_ahead(&self) {
        let here = std::slice::from_ref(&self.motion.jumps_left);
        prefetch_index(here, SLOTS_AHEAD * size_of::<Self>());
        prefetch_index(
            here,
            SLOTS_AHEAD * size_of::<Self>() + size_of::<Self>() / 2,
        );
    }

    /// A player or bot that can be seen and shot.
    pub fn is_fighter(&self) -> bool {
        self.is_present && matches!(self.kind, Kind::Player | Kind::Bot)
    }

    pub fn is_pickup(&self) -> bool {
        matches!(self.kind, Kind::Loot | Kind::Prop)
    }

    pub fn full_health(&self, rules: &Rules) -> u16 {
        match self.kind {
            Kind::Player => rules.player_health,
            Kind::Bot => rules.bot_health,
            _ => 0,
        }
    }
}

/// One life of one body.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Who {
    pub id: ObjectId,
    pub life: Life,
}

impl From<&Body> for Who {
    fn from(body: &Body) -> Self {
        Self {
            id: body.id,
            life: body.life,
        }
    }
}

/// The fields of a body that falling needs, in less than half its size.
#[derive(Clone, Copy, Default)]
pub struct Mover {
    pub who: Who,
    pub motion: Motion,
    pub moved_to: Tick,
}

impl From<&Body> for Mover {
    #[inline]
    fn from(body: &Body) -> Self {
        Self {
            who: body.into(),
            motion: body.motion,
            moved_to: body.moved_to,
        }
    }
}
