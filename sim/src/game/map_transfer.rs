//! The map, as a client gets it on joining.

use std::sync::Arc;

use glam::U16Vec2;
use serde::{Deserialize, Serialize};
use tickwright::Event;

use crate::world::blocks::{Block, Blocks};
use crate::world::map::Map;

/// Enough for the largest map with no two neighbours alike.
pub const MAX_MAP_BYTES: usize = 400 << 20;

/// To a client that has joined: the terrain with no damage, and without the spawn points.
#[derive(Event, Clone, Serialize, Deserialize)]
#[event(name = "map.sent", codec)]
#[serde(into = "Runs", try_from = "Runs")]
pub struct MapSent(pub Arc<Map>);

/// The network's thread converts, so the tick only clones a pointer.
#[derive(Serialize, Deserialize)]
struct Runs {
    size: [u16; 2],
    runs: Vec<(u32, Block)>,
}

impl From<MapSent> for Runs {
    fn from(MapSent(map): MapSent) -> Self {
        Self {
            size: map.size.as_u16vec2().into(),
            runs: map.terrain.runs().collect(),
        }
    }
}

impl TryFrom<Runs> for MapSent {
    type Error = &'static str;

    fn try_from(Runs { size, runs }: Runs) -> Result<Self, Self::Error> {
        let size = U16Vec2::from(size).as_ivec2();
        Map::check_size(size, runs.iter().map(|&(len, _)| u64::from(len)).sum())?;
        let mut terrain = Blocks::default();
        for (len, block) in runs {
            terrain.push(len, block);
        }
        Ok(Self(Arc::new(Map {
            size,
            terrain,
            spawns: Vec::new(),
        })))
    }
}

#[test]
fn runs_that_do_not_fill_the_map_are_refused() {
    let read = |size, len| {
        MapSent::try_from(Runs {
            size,
            runs: vec![(len, None)],
        })
        .is_ok()
    };
    assert_eq!(
        [
            read([3, 2], 6),
            read([3, 2], u32::MAX),
            read([9000, 1], 9000)
        ],
        [true, false, false]
    );
}
