//! Each object as a ghost, for the network to send and for the audit to compare.

use glam::{IVec2, Vec2};
use tickwright::{ClientId, ObjectId};
use tickwright_net::{Description, Ghost};

use super::ghosts::{FARTHEST, FASTEST, Fighter, NEAREST, Patch, Pickup, Projectile, Score};
use crate::world::World;
use crate::world::body::{Body, Kind};
use crate::world::player::Role;
use crate::world::terrain::PATCH_SIDE;

/// Who is to see a ghost, and how soon.
#[derive(Clone, Copy)]
pub struct Exposure {
    /// `None` for what everybody sees.
    pub position: Option<Vec2>,
    pub owner: Option<ClientId>,
    pub is_private: bool,
    priority: f32,
}

impl Exposure {
    fn at(position: Option<Vec2>, priority: f32) -> Self {
        Self {
            position,
            owner: None,
            is_private: false,
            priority,
        }
    }
}

/// Takes a ghost of any type, with no copy into an enum of them all.
pub trait Canvas {
    fn show<G: Ghost + PartialEq>(self, ghost: G, exposure: Exposure);
}

impl Canvas for Description<'_> {
    #[inline(always)]
    fn show<G: Ghost>(self, ghost: G, exposure: Exposure) {
        let mut placement = (self.ghost(&ghost).owner(exposure.owner)).priority(exposure.priority);
        if exposure.is_private {
            placement = placement.private();
        }
        if let Some(position) = exposure.position {
            placement.at(position);
        }
    }
}

/// Shows nothing for an object that is not replicated.
#[inline]
pub fn draw(world: &World, object: ObjectId, canvas: impl Canvas) {
    let Some(body) = world.bodies.get(object) else {
        return draw_bodiless(world, object, canvas);
    };
    body.prefetch_ahead();
    let centre = (body.position()).clamp(Vec2::splat(NEAREST), Vec2::splat(FARTHEST));
    match body.kind {
        Kind::Player | Kind::Bot => draw_fighter(world, body, centre, canvas),
        _ if !body.is_present => {}
        Kind::Loot | Kind::Prop => {
            let (position, loot) = (centre.into(), body.loot);
            canvas.show(Pickup { position, loot }, Exposure::at(Some(centre), 0.5));
        }
        Kind::Projectile => draw_projectile(body, centre, canvas),
    }
}

fn velocity_of(body: &Body) -> [f32; 2] {
    let fastest = Vec2::splat(FASTEST);
    body.motion.velocity.clamp(-fastest, fastest).into()
}

fn draw_projectile(body: &Body, centre: Vec2, canvas: impl Canvas) {
    let projectile = Projectile {
        position: centre.into(),
        velocity: velocity_of(body),
        gun: body.gun,
        shooter: body.shooter,
        cause: body.cause,
    };
    canvas.show(projectile, Exposure::at(Some(centre), 1.0));
}

fn draw_fighter(world: &World, body: &Body, centre: Vec2, canvas: impl Canvas) {
    let player = match (body.kind == Kind::Player).then(|| world.roles.get(&body.id)) {
        Some(Some(&Role::Body(player))) => Some(player),
        _ if !body.is_present => return,
        _ => None,
    };
    let fighter = Fighter {
        position: centre.into(),
        velocity: velocity_of(body),
        is_present: body.is_present,
        life: body.life.0 as u8,
        health: body.health,
        gun: body.gun,
        shield: body.shield,
        mood: world.minds.get(body.id).mood(&world.rules),
        facing: body.facing,
        player,
    };
    let exposure = Exposure {
        owner: player,
        is_private: !body.is_present,
        ..Exposure::at(Some(centre), if player.is_some() { 4.0 } else { 2.0 })
    };
    canvas.show(fighter, exposure);
}

#[inline(never)]
fn draw_bodiless(world: &World, object: ObjectId, canvas: impl Canvas) {
    match world.roles.get(&object).copied() {
        Some(Role::Score(id)) if let Some(player) = world.players.get(&id) => {
            let score = Score {
                player: Some(id),
                name: player.name.clone(),
                kills: player.kills,
            };
            canvas.show(score, Exposure::at(None, 1.0));
        }
        Some(Role::Patch(corner)) => {
            let patch = Patch {
                rows: world.terrain.patch(corner),
                corner: corner.as_u16vec2().into(),
            };
            let centre = corner + IVec2::splat(PATCH_SIDE as i32 / 2);
            canvas.show(patch, Exposure::at(Some(centre.as_vec2()), 1.0));
        }
        _ => {}
    }
}
