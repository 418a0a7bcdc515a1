//! A map's graph on disk. Any file that is not exactly right is stale, and is built and written anew.
//!
//! ```text
//! TWNAV\n | version, 16 bits | XXH3 of the rest, 64 bits | postcard: the key, and each spot with its leaps
//! ```

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::graph::{Graph, Leaps, Link};
use crate::world::pilot::Spot;
use crate::world::rules::HALF_SIZE;

/// Raise the version with any change to the file, or to how bodies move or leaps are found.
const PREAMBLE: &[u8] = b"TWNAV\n\x01\0";
const MAX_FILE_BYTES: u64 = 128 << 20;

#[derive(PartialEq, Serialize, Deserialize)]
struct Key {
    map_checksum: u64,
    walker_size: [f32; 2],
    manner: [f32; 10],
}

/// One graph's place in the cache.
pub(super) struct CacheEntry {
    pub(super) path: PathBuf,
    key: Key,
}

impl CacheEntry {
    pub(super) fn of(graph: &Graph, folder: &Path) -> Self {
        let key = Key {
            map_checksum: graph.whole_solids.checksum(),
            walker_size: (2.0 * HALF_SIZE).into(),
            manner: graph.walker.manner(),
        };
        let [width, height] = key.walker_size;
        Self {
            path: folder.join(format!("{:016x}-{width}x{height}.nav", key.map_checksum)),
            key,
        }
    }

    /// `None` if it is absent or stale.
    pub(super) fn read(&self) -> Option<Leaps> {
        let mut bytes = Vec::new();
        File::open(&self.path)
            .ok()?
            .take(MAX_FILE_BYTES)
            .read_to_end(&mut bytes)
            .ok()?;
        let (checksum, payload) = bytes.strip_prefix(PREAMBLE)?.split_first_chunk()?;
        let payload = (u64::from_le_bytes(*checksum) == xxh3_64(payload)).then_some(payload)?;
        let (key, spots): (Key, Vec<(Spot, Vec<Link>)>) = postcard::from_bytes(payload).ok()?;
        (key == self.key).then(|| spots.into_iter().collect())
    }

    /// A process that reads half of it finds the checksum wrong, and does without.
    pub(super) fn write(&self, leaps: &Leaps) -> io::Result<()> {
        let (folder, mut spots) = (self.path.with_file_name(""), Vec::from_iter(leaps));
        spots.sort_unstable_by_key(|(spot, _)| spot.to_array());
        let payload = postcard::to_stdvec(&(&self.key, spots)).map_err(io::Error::other)?;
        fs::create_dir_all(&folder)?;
        let checksum = xxh3_64(&payload).to_le_bytes();
        fs::write(&self.path, [PREAMBLE, &checksum, &payload].concat())
    }
}
