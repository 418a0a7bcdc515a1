//! Whether a client's ghosts are the server's objects in its scope, worked out afresh from the world.

use std::collections::BTreeMap;

use glam::Vec2;
use tickwright::{ClientId, ObjectId, Side};
use tickwright_net::{Endpoint, Ghost};

use super::ghosts::{AnyGhost, Appearance};
use super::{CELL_SIZE, HYSTERESIS_CELLS, REACH};
use crate::client::Scene;
use crate::game::World;

/// Between the reach and this much further, an object may be in scope or not.
const SLACK: f32 = CELL_SIZE * (HYSTERESIS_CELLS + 2) as f32;

/// All that a world that stands still has to show.
pub struct Audit<'a> {
    world: &'a World,
    objects: BTreeMap<ObjectId, Appearance>,
}

impl<'a> Audit<'a> {
    pub fn of(world: &'a World) -> Self {
        let all = world
            .bodies
            .iter()
            .map(|body| body.id)
            .chain(world.roles.keys().copied());
        Self {
            world,
            objects: all
                .filter_map(|object| Some((object, Appearance::of(world, object)?)))
                .collect(),
        }
    }

    /// A client that the world has yet to hear of has nothing to be compared with.
    pub fn agrees_with(&self, client: ClientId, endpoint: &Endpoint, scene: &Scene) -> bool {
        let Some(player) = self.world.players.get(&client) else {
            return true;
        };
        let (centre, mut held) = (self.objects[&player.body].position.unwrap_or_default(), 0);
        let agrees = self.objects.iter().all(
            |(
                &object,
                Appearance {
                    ghost,
                    position,
                    owner,
                    is_private,
                },
            )| {
                let (is_owned, offset) = (
                    *owner == Some(client),
                    position.map_or(Vec2::ZERO, |position| (position - centre).abs()),
                );
                let is_within = |reach: Vec2| is_owned || !is_private && offset.cmple(reach).all();
                let is_equal = match ghost {
                    AnyGhost::Fighter(state) => compare(endpoint, object, state, is_owned),
                    AnyGhost::Projectile(state) => compare(endpoint, object, state, is_owned),
                    AnyGhost::Pickup(state) => compare(endpoint, object, state, is_owned),
                    AnyGhost::Score(state) => compare(endpoint, object, state, is_owned),
                    AnyGhost::Patch(state) => compare(endpoint, object, state, is_owned),
                };
                held += usize::from(is_equal.is_some());
                is_equal.map_or(!is_within(REACH), |is_equal| {
                    is_equal && is_within(REACH + SLACK)
                })
            },
        );
        let has_map = scene.map.as_ref().is_some_and(|map| {
            (map.size, &map.terrain) == (self.world.map.size, &self.world.map.terrain)
        });
        agrees && held == scene.ghosts && has_map
    }
}

/// `None` if the client has no such ghost.
fn compare<G: Ghost + PartialEq>(
    endpoint: &Endpoint,
    object: ObjectId,
    state: &G,
    is_owned: bool,
) -> Option<bool> {
    endpoint.ghost::<G>(Side::Server, object).map(|ghost| {
        state
            .as_received(is_owned)
            .is_ok_and(|state| state == *ghost)
    })
}
