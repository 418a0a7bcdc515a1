//! What the workers see of the world.

mod index;
mod resting;

use std::sync::Arc;

use glam::Vec2;
use tickwright::{Missing, ObjectId, Tick};

use crate::body::{Body, Kind};
use crate::game::World;
use crate::map::Map;
use crate::mind::Minds;
use crate::terrain::{Terrain, TerrainCopy};
use index::Index;
pub use index::slots;

#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub struct Shot {
    pub tick: Tick,
    pub position: Vec2,
    pub shooter: ObjectId,
}

#[derive(Default)]
pub struct View {
    /// By slot.
    pub bodies: Vec<Body>,
    /// Up to date only where a body is a bot.
    pub minds: Minds,
    pub index: Index,
    pub terrain: TerrainCopy,
    pub map: Option<Arc<Map>>,
    /// Those recent enough for some bot not to have heard them yet.
    pub shots: Vec<Shot>,
    pub free_for_all: bool,
    /// Even if all wait to respawn.
    pub has_players: bool,
}

impl View {
    /// The terrain must be there already.
    #[inline]
    pub fn set(&mut self, slot: usize, body: &Body) {
        self.bodies
            .resize(self.bodies.len().max(slot + 1), Body::default());
        self.index.set(slot, body, &self.terrain.solids);
        self.bodies[slot] = *body;
    }

    fn follow(&mut self, terrain: &Terrain) {
        let (lost, solids) = (terrain.update(&mut self.terrain), &self.terrain.solids);
        match lost {
            Some(lost) => lost.for_each(|block| self.index.undermine(Some(block), solids)),
            None => self.index.undermine(None, solids),
        }
    }

    pub fn fighters(&self) -> impl Iterator<Item = &Body> {
        self.index.fighters().map(|slot| &self.bodies[slot])
    }

    pub fn players(&self) -> impl Iterator<Item = &Body> {
        self.fighters().filter(|body| body.kind == Kind::Player)
    }
}

pub fn fill(world: &World, view: &mut View, missing: Missing<'_>) {
    view.follow(&world.terrain);
    // A load may have brought a smaller world.
    for slot in world.bodies.len()..view.bodies.len() {
        view.set(slot, &Body::default());
    }
    view.bodies.truncate(world.bodies.len());
    for slot in missing.take_while(|slot| slot.index < world.bodies.len()) {
        let body = &world.bodies[slot.index];
        view.set(slot.index, body);
        if body.kind == Kind::Bot {
            *view.minds.slot_mut(slot.index) = world.minds.get(body.id);
        }
    }
    view.has_players = !world.players.is_empty();
    view.map = Some(world.map.clone());
    view.free_for_all = world.setup.free_for_all;
    view.shots.clear();
    view.shots.extend(&world.shots);
}
