//! Whether a client's ghosts are the server's objects in its scope, worked out afresh from the world.

use std::collections::BTreeMap;

use glam::Vec2;
use tickwright::{ClientId, ObjectId, Side};
use tickwright_net::{Endpoint, Ghost};

use crate::client::Scene;
use crate::client::scripted::ScriptedClient;
use crate::network::appearance::{Canvas, Exposure, draw};
use crate::network::{CELL_SIZE, HYSTERESIS_CELLS};
use crate::world::World;
use crate::world::rules::REACH;
use tickwright_net::Transport;

/// Between the reach and this much further, an object may be in scope or not.
const SLACK: f32 = CELL_SIZE * (HYSTERESIS_CELLS + 2) as f32;

/// Whether an endpoint's ghost is as it should be, for its owner or for another. `None` if it has no such ghost.
type Comparison = Box<dyn Fn(&Endpoint, bool) -> Option<bool>>;
type Objects = BTreeMap<ObjectId, (Comparison, Exposure)>;

impl Canvas for (&mut Objects, ObjectId) {
    fn show<G: Ghost + PartialEq>(self, state: G, exposure: Exposure) {
        let (objects, object) = self;
        let compare = move |endpoint: &Endpoint, is_owned| {
            let ghost = endpoint.ghost::<G>(Side::Server, object)?;
            Some(
                state
                    .as_received(is_owned)
                    .is_ok_and(|state| state == *ghost),
            )
        };
        objects.insert(object, (Box::new(compare), exposure));
    }
}

/// Every ghost of a world that has stopped changing.
pub struct Audit<'a> {
    world: &'a World,
    objects: Objects,
}

impl<'a> Audit<'a> {
    pub fn of(world: &'a World) -> Self {
        let all = world
            .bodies
            .iter()
            .map(|(object, _)| object)
            .chain(world.roles.keys().copied());
        let mut objects = Objects::new();
        all.for_each(|object| draw(world, object, (&mut objects, object)));
        Self { world, objects }
    }

    /// A client that has not joined the world yet agrees, since there is nothing to compare. A client that was welcomed
    /// and has since been removed does not.
    pub fn agrees_with(&self, scripted: &ScriptedClient<impl Transport>) -> bool {
        (scripted.id())
            .is_some_and(|client| self.compare(client, scripted.endpoint(), scripted.scene()))
    }

    fn compare(&self, client: ClientId, endpoint: &Endpoint, scene: &Scene) -> bool {
        let Some(player) = self.world.players.get(&client) else {
            return scene.seat.is_none();
        };
        let (centre, mut held) = (self.objects[&player.body].1.position.unwrap_or_default(), 0);
        let agrees = self.objects.values().all(|(compare, exposure)| {
            let is_owned = exposure.owner == Some(client);
            let offset =
                (exposure.position).map_or(Vec2::ZERO, |position| (position - centre).abs());
            let is_within = |reach| is_owned || !exposure.is_private && offset.cmple(reach).all();
            // If the client has one from further out, `held` falls short.
            if !is_within(REACH + SLACK) {
                return true;
            }
            let is_equal = compare(endpoint, is_owned);
            held += usize::from(is_equal.is_some());
            is_equal.unwrap_or(!is_within(REACH))
        });
        let has_map = scene.map.as_ref().is_some_and(|map| {
            (map.size, &map.terrain) == (self.world.map.size, &self.world.map.terrain)
        });
        agrees && held == scene.ghosts && has_map
    }
}
