//! What the workers see of the world.

use std::sync::Arc;

use glam::Vec2;
use tickwright::{Missing, ObjectId, Tick};

use crate::body::Body;
use crate::game::World;
use crate::map::Map;
use crate::terrain::TerrainCopy;

/// How many bodies make one part of a job. It is fixed, so that results and random streams do not
/// depend on the number of threads.
pub const BODIES_PER_PART: usize = 512;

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
    pub terrain: TerrainCopy,
    pub map: Option<Arc<Map>>,
    /// Those recent enough for some bot not to have heard them yet.
    pub shots: Vec<Shot>,
    pub free_for_all: bool,
}

pub fn fill(world: &World, view: &mut View, missing: Missing<'_>) {
    view.bodies.resize(world.bodies.len(), Body::default());
    for slot in missing.take_while(|slot| slot.index < world.bodies.len()) {
        view.bodies[slot.index] = world.bodies[slot.index];
    }
    world.terrain.update(&mut view.terrain);
    view.map = Some(world.map.clone());
    view.free_for_all = world.setup.free_for_all;
    view.shots.clear();
    view.shots.extend(&world.shots);
}
