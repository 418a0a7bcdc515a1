//! What clients see of the world.

use std::sync::Arc;

use tickwright::{ClientId, ObjectId};
use tickwright_net::{
    BitReader, BitWriter, Each, Ghost, Malformed, MoveNumber, Pack, Part, Quantised, Varint,
};

use crate::world::body::{FALL, Heading, MIND, MOTION, VITALS};
use crate::world::rules::{Gun, Loot, Mood};
use crate::world::terrain::PATCH_SIDE;

/// The largest map, and a margin for what falls off it.
pub(super) const FARTHEST: f32 = 8256.0;
pub(super) const NEAREST: f32 = -64.0;
pub(super) const FASTEST: f32 = 255.0;
const POSITION: Each<Quantised> = Each(Quantised::new(NEAREST as f64, FARTHEST as f64, 1.0 / 32.0));
const VELOCITY: Each<Quantised> = Each(Quantised::new(-FASTEST as f64, FASTEST as f64, 1.0 / 8.0));

#[derive(Ghost, Clone, Debug, Default, PartialEq)]
#[ghost(name = "fighter")]
pub struct Fighter {
    #[ghost(mask = MOTION, with = POSITION)]
    pub position: [f32; 2],
    #[ghost(mask = MOTION, with = VELOCITY)]
    pub velocity: [f32; 2],
    /// Only a player's own body is seen while it waits to respawn.
    #[ghost(mask = VITALS)]
    pub is_present: bool,
    /// Changes with each respawn, which is no movement to show.
    #[ghost(mask = VITALS)]
    pub life: u8,
    #[ghost(mask = VITALS, with = Varint)]
    pub health: u16,
    #[ghost(mask = VITALS)]
    pub gun: Gun,
    #[ghost(mask = VITALS, owner, with = Varint)]
    pub shield: u16,
    #[ghost(mask = MIND)]
    pub mood: Mood,
    #[ghost(mask = MIND)]
    pub facing: Heading,
    /// None for a bot.
    #[ghost(mask = VITALS, initial)]
    pub player: Option<ClientId>,
}

#[derive(Ghost, Clone, Debug, Default, PartialEq)]
#[ghost(name = "projectile")]
pub struct Projectile {
    #[ghost(mask = MOTION, with = POSITION)]
    pub position: [f32; 2],
    #[ghost(mask = VITALS, initial, with = VELOCITY)]
    pub velocity: [f32; 2],
    #[ghost(mask = VITALS, initial)]
    pub gun: Gun,
    #[ghost(mask = VITALS, initial)]
    pub shooter: ObjectId,
    /// The shooter's move, by which its client knows the one that it predicted.
    #[ghost(mask = VITALS, initial)]
    pub cause: MoveNumber,
}

#[derive(Ghost, Clone, Debug, Default, PartialEq)]
#[ghost(name = "pickup")]
pub struct Pickup {
    #[ghost(mask = FALL, with = POSITION)]
    pub position: [f32; 2],
    #[ghost(mask = VITALS)]
    pub loot: Loot,
}

#[derive(Ghost, Clone, Debug, Default, PartialEq)]
#[ghost(name = "score")]
pub struct Score {
    #[ghost(mask = VITALS, initial)]
    pub player: Option<ClientId>,
    #[ghost(mask = VITALS)]
    pub name: Arc<str>,
    #[ghost(mask = VITALS, with = Varint)]
    pub kills: u32,
}

/// A square of blocks that has been damaged. Where a client has none, the terrain is as on the map.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Patch {
    /// Each block's health, where zero is air.
    pub rows: [[u8; PATCH_SIDE]; PATCH_SIDE],
    pub corner: [u16; 2],
}

/// Each row is a part, so a hit sends one row.
impl Ghost for Patch {
    const NAME: &str = "patch";
    const PARTS: &[Part] = &{
        let mut parts = [Part::new(VITALS); PATCH_SIDE + 1];
        parts[PATCH_SIDE] = Part::new(VITALS).initial_only();
        parts
    };

    fn pack_part(&self, part: usize, writer: &mut BitWriter) {
        match self.rows.get(part) {
            Some(row) => row.pack(writer),
            None => self.corner.pack(writer),
        }
    }

    fn unpack_part(&mut self, part: usize, reader: &mut BitReader<'_>) -> Result<(), Malformed> {
        match self.rows.get_mut(part) {
            Some(row) => *row = Pack::unpack(reader)?,
            None => self.corner = Pack::unpack(reader)?,
        }
        Ok(())
    }

    fn describe_part(part: usize) -> String {
        if part < PATCH_SIDE {
            <[u8; PATCH_SIDE]>::describe()
        } else {
            <[u16; 2]>::describe()
        }
    }
}
