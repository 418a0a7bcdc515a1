//! A client's terrain: the map, less the damage that is in its scope.

use std::collections::BTreeMap;

use glam::{IVec2, U16Vec2};
use tickwright::ObjectId;

use crate::network::ghosts::Patch;
use crate::world::map::Map;
use crate::world::terrain::{PATCH_SIDE, Solids};

#[derive(Default)]
pub(super) struct Surroundings {
    pub(super) solids: Solids,
    /// By their corners. They may come before the map.
    pub(super) patches: BTreeMap<[u16; 2], (ObjectId, Patch)>,
    pub(super) changes: u64,
}

impl Surroundings {
    pub(super) fn start(&mut self, map: &Map) {
        self.solids = Solids::of(map);
        for (object, patch) in std::mem::take(&mut self.patches).into_values() {
            self.damage(object, &patch);
        }
    }

    pub(super) fn damage(&mut self, object: ObjectId, patch: &Patch) {
        blocks(patch).for_each(|(block, health)| self.solids.set(block, health > 0));
        self.patches.insert(patch.corner, (object, patch.clone()));
        self.changes += 1;
    }

    /// The next match's patch for the same place may have come first.
    pub(super) fn mend(&mut self, object: ObjectId, patch: &Patch, map: Option<&Map>) {
        if self
            .patches
            .get(&patch.corner)
            .is_some_and(|(newest, _)| *newest == object)
        {
            blocks(patch).for_each(|(block, _)| {
                self.solids
                    .set(block, map.is_some_and(|map| map.colour_at(block).is_some()))
            });
            self.patches.remove(&patch.corner);
            self.changes += 1;
        }
    }
}

/// The patch's blocks, each with its health.
pub(super) fn blocks(patch: &Patch) -> impl Iterator<Item = (IVec2, u8)> {
    let (corner, side) = (U16Vec2::from(patch.corner).as_ivec2(), PATCH_SIDE as i32);
    (0..)
        .zip(patch.rows.as_flattened())
        .map(move |(place, &health)| (corner + IVec2::new(place % side, place / side), health))
}
