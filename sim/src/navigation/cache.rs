//! A map's graph on disk. Any file that is not exactly right is stale, and is built and written anew.
//!
//! ```text
//! TWNAV\n | version, 16 bits | XXH3 of the rest, 64 bits | postcard: the key, and each spot with its leaps
//! ```

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::graph::{Graph, Leaps, Link, Walker};
use super::pilot::Spot;
use crate::rules::HALF_SIZE;
use crate::terrain::Solids;

/// Raise the version with any change to the file, or to how bodies move or leaps are found.
const PREAMBLE: &[u8] = b"TWNAV\n\x01\0";
const MAX_FILE_BYTES: u64 = 128 << 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Source {
    Cached,
    Built,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct Key {
    map_checksum: u64,
    walker_size: [f32; 2],
    manner: [f32; 10],
}

pub(super) fn load_or_build(
    solids: Solids,
    walker: Walker,
    folder: Option<&Path>,
) -> (Graph, Source) {
    let key = Key {
        map_checksum: solids.checksum(),
        walker_size: (2.0 * HALF_SIZE).into(),
        manner: walker.manner(),
    };
    let [width, height] = key.walker_size;
    let path =
        folder.map(|folder| folder.join(format!("{:016x}-{width}x{height}.nav", key.map_checksum)));
    if let Some(leaps) = path.as_deref().and_then(|path| read(path, &key)) {
        return (Graph::new(solids, leaps, walker), Source::Cached);
    }
    let graph = Graph::build(solids, walker);
    if let Some((folder, path)) = folder.zip(path)
        && let Err(error) = write(folder, &path, &key, &graph.whole.1)
    {
        tracing::warn!("the bots' graph cannot be cached in {path:?}: {error}");
    }
    (graph, Source::Built)
}

fn read(path: &Path, key: &Key) -> Option<Leaps> {
    let mut bytes = Vec::new();
    File::open(path)
        .ok()?
        .take(MAX_FILE_BYTES)
        .read_to_end(&mut bytes)
        .ok()?;
    let (checksum, payload) = bytes.strip_prefix(PREAMBLE)?.split_first_chunk()?;
    let payload = (u64::from_le_bytes(*checksum) == xxh3_64(payload)).then_some(payload)?;
    let (found, spots): (Key, Vec<(Spot, Vec<Link>)>) = postcard::from_bytes(payload).ok()?;
    (found == *key).then(|| spots.into_iter().collect())
}

/// By a rename, since another process may be reading it.
fn write(folder: &Path, path: &Path, key: &Key, leaps: &Leaps) -> io::Result<()> {
    let mut spots = Vec::from_iter(leaps);
    spots.sort_unstable_by_key(|(spot, _)| spot.to_array());
    let payload = postcard::to_stdvec(&(key, spots)).map_err(io::Error::other)?;
    fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(&[PREAMBLE, &xxh3_64(&payload).to_le_bytes(), &payload].concat())?;
    file.persist(path)
        .map(drop)
        .map_err(|failure| failure.error)
}
