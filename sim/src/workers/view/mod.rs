//! What the workers see of the world.

mod index;
mod resting;

use std::sync::Arc;

use prefetch_index::prefetch_index;
use tickwright::{Error, Kernel, Missing, MissingSlot, ViewConfig, Views};

use crate::world::Shot;
use crate::world::World;
use crate::world::body::{Body, Kind, MIND, MOTION, Mover, VITALS};
use crate::world::by_slot::{SLOTS_AHEAD, grown_to};
use crate::world::map::Map;
use crate::world::mind::Minds;
use crate::world::terrain::{Terrain, TerrainCopy};
use index::Index;
pub use index::{Occupant, slots};

#[derive(Default)]
pub struct View {
    /// These two are by slot. `index` tells which list holds a slot's body. Its entry in the other is stale or missing.
    pub bodies: Vec<Body>,
    pub pickups: Vec<Mover>,
    /// Up to date only where a body is a bot.
    pub minds: Minds,
    pub index: Index,
    pub terrain: TerrainCopy,
    pub map: Option<Arc<Map>>,
    /// The shots recent enough for some bot not to have heard them yet.
    pub shots: Vec<Shot>,
    pub free_for_all: bool,
    /// True even if every player is waiting to respawn.
    pub has_players: bool,
}

impl View {
    /// The terrain must be there already.
    #[inline(never)]
    pub fn set(&mut self, slot: usize, body: &Body) {
        self.index.set(slot, body, &self.terrain.solids);
        match body.is_pickup() {
            true => *grown_to(&mut self.pickups, slot) = body.into(),
            false => *grown_to(&mut self.bodies, slot) = *body,
        }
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

/// The views of the two workers that think for the bots. They have no pickups, which are most of a large world.
pub fn for_bots(kernel: &mut Kernel<World>) -> Result<Views<View>, Error> {
    kernel.add_views(
        ViewConfig::new(2).marks(MOTION | VITALS | MIND),
        fill::<false>,
    )
}

/// The views of physics. They hold every body, so one is filled only when physics is ready for it.
pub fn for_physics(kernel: &mut Kernel<World>) -> Result<Views<View>, Error> {
    kernel.add_views(ViewConfig::new(1).on_demand(true), fill::<true>)
}

fn fill<const HAS_PICKUPS: bool>(world: &World, view: &mut View, missing: Missing<'_>) {
    view.follow(&world.terrain);
    for MissingSlot {
        index: slot,
        object,
        ..
    } in missing
    {
        let Some(body) = object.and_then(|object| world.bodies.get(object)) else {
            view.index.vacate(slot);
            continue;
        };
        body.prefetch_ahead();
        if !HAS_PICKUPS && body.is_pickup() {
            view.index.vacate(slot);
        } else if view.index.stays_in_the_air(slot, body) {
            prefetch_index(&view.pickups, slot + SLOTS_AHEAD);
            view.pickups[slot] = body.into();
        } else {
            view.set(slot, body);
            if body.kind == Kind::Bot {
                *view.minds.slot_mut(slot) = world.minds.get(body.id);
            }
        }
    }
    view.has_players = !world.players.is_empty();
    view.map = Some(world.map.clone());
    view.free_for_all = world.setup.free_for_all;
    view.shots.clear();
    view.shots.extend(&world.shots);
}

#[test]
fn a_slot_shows_only_its_latest_body_and_none_once_that_has_gone() {
    let mut view = View::default();
    for (health, kind) in (1..).zip([Kind::Bot, Kind::Prop, Kind::Bot]) {
        let body = Body {
            kind,
            health,
            is_present: true,
            ..Body::default()
        };
        view.set(70, &body);
        let seen = Vec::from_iter(view.fighters().map(|body| body.health));
        assert_eq!(seen, Vec::from_iter((kind == Kind::Bot).then_some(health)));
    }
    view.index.vacate(70);
    let mut due = Vec::new();
    view.index.find_restless([].into_iter(), &mut due);
    assert_eq!((view.fighters().count(), slots(&due).count()), (0, 0));
}
