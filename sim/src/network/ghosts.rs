//! What clients see of the world.

use std::sync::Arc;

use glam::{IVec2, Vec2};
use tickwright::{ClientId, ObjectId};
use tickwright_net::{
    BitReader, BitWriter, Description, Each, Ghost, Malformed, MoveNumber, Pack, Part, Quantised,
    Varint,
};

use crate::body::{Body, Heading, Kind, MIND, MOTION, VITALS};
use crate::game::{Role, World};
use crate::rules::{Gun, Loot, Mood};
use crate::terrain::PATCH_SIDE;

/// The largest map, and a margin for what falls off it.
const FARTHEST: f32 = 8256.0;
const NEAREST: f32 = -64.0;
const FASTEST: f32 = 255.0;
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
    #[ghost(mask = MOTION, with = POSITION)]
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

#[derive(Clone, Debug, PartialEq)]
pub enum AnyGhost {
    Fighter(Fighter),
    Projectile(Projectile),
    Pickup(Pickup),
    Score(Score),
    Patch(Patch),
}

/// An object as the network is to show it.
pub struct Appearance {
    pub ghost: AnyGhost,
    /// `None` for what everybody sees.
    pub position: Option<Vec2>,
    pub owner: Option<ClientId>,
    pub is_private: bool,
}

impl Appearance {
    #[inline]
    pub fn of(world: &World, object: ObjectId) -> Option<Self> {
        let body = world
            .bodies
            .get(object.index())
            .filter(|body| body.id == object);
        let role = body
            .is_none_or(|body| body.kind == Kind::Player)
            .then(|| world.roles.get(&object))
            .flatten();
        let (ghost, position) = match (body, role.copied()) {
            (Some(body), Some(Role::Body(player))) => {
                return Self::of_body(world, body, Some(player));
            }
            (Some(body), _) => return Self::of_body(world, body, None),
            (None, Some(Role::Score(player))) => (
                AnyGhost::Score(Score {
                    player: Some(player),
                    name: world.players.get(&player)?.name.clone(),
                    kills: world.players.get(&player)?.kills,
                }),
                None,
            ),
            (None, Some(Role::Patch(corner))) => {
                let patch = Patch {
                    rows: world.terrain.patch(corner),
                    corner: corner.as_u16vec2().into(),
                };
                (
                    AnyGhost::Patch(patch),
                    Some((corner + IVec2::splat(PATCH_SIDE as i32 / 2)).as_vec2()),
                )
            }
            (None, _) => return None,
        };
        Some(Self {
            ghost,
            position,
            owner: None,
            is_private: false,
        })
    }

    #[inline]
    fn of_body(world: &World, body: &Body, player: Option<ClientId>) -> Option<Self> {
        let Body {
            is_present,
            health,
            gun,
            shield,
            shooter,
            cause,
            loot,
            facing,
            ..
        } = *body;
        let centre = body
            .position()
            .clamp(Vec2::splat(NEAREST), Vec2::splat(FARTHEST));
        let (position, velocity) = (
            centre.into(),
            body.motion
                .velocity
                .clamp(Vec2::splat(-FASTEST), Vec2::splat(FASTEST))
                .into(),
        );
        let ghost = match body.kind {
            _ if !is_present && player.is_none() => return None,
            Kind::Player | Kind::Bot => AnyGhost::Fighter(Fighter {
                position,
                velocity,
                is_present,
                life: body.life.0 as u8,
                health,
                gun,
                shield,
                mood: world.minds.get(body.id).mood(&world.rules),
                facing,
                player,
            }),
            Kind::Projectile => AnyGhost::Projectile(Projectile {
                position,
                velocity,
                gun,
                shooter,
                cause,
            }),
            Kind::Loot | Kind::Prop => AnyGhost::Pickup(Pickup { position, loot }),
            Kind::Free => return None,
        };
        Some(Self {
            ghost,
            position: Some(centre),
            owner: player,
            is_private: !is_present,
        })
    }
}

pub fn describe(world: &World, object: ObjectId, description: Description<'_>) {
    let Some(Appearance {
        ghost,
        position,
        owner,
        is_private,
    }) = Appearance::of(world, object)
    else {
        return;
    };
    let mut placement = match &ghost {
        AnyGhost::Fighter(fighter) => description
            .ghost(fighter)
            .owner(owner)
            .priority(if owner.is_some() { 4.0 } else { 2.0 }),
        AnyGhost::Projectile(projectile) => description.ghost(projectile),
        AnyGhost::Pickup(pickup) => description.ghost(pickup).priority(0.5),
        AnyGhost::Score(score) => description.ghost(score),
        AnyGhost::Patch(patch) => description.ghost(patch),
    };
    if is_private {
        placement = placement.private();
    }
    if let Some(position) = position {
        placement.at(position);
    }
}
