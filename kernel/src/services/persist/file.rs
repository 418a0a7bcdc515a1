//! A save as a file. An exported object has the same frame, with a start of its own.
//!
//! ```text
//! | "TICKSAVE" | version: u32 | length of the body: u64 | XXH3 of the body: u64 | body |
//! ```
//!
//! The checksum is seeded with the version less one, so that damage to the version is noticed too.

use std::io::Read;
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::Save;
use crate::base::codec::bytes::{put, whole};
use crate::base::error::Error;
use crate::base::files;
use crate::base::files::problem::{FileProblem, check_start};

const SAVE: FileFormat = FileFormat {
    magic: b"TICKSAVE",
    version: 2,
    sort: "save",
};
const MAGIC_BYTES: usize = 8;
const START_BYTES: usize = MAGIC_BYTES + 4;
const HEADER_BYTES: usize = START_BYTES + 16;
const MAX_BODY_BYTES: u64 = 1 << 31;

pub(super) struct FileFormat {
    pub(super) magic: &'static [u8; MAGIC_BYTES],
    pub(super) version: u32,
    pub(super) sort: &'static str,
}

impl FileFormat {
    pub(super) fn write(&self, body: &impl Serialize) -> Vec<u8> {
        let mut bytes = [&self.magic[..], &self.version.to_le_bytes(), &[0; 16]].concat();
        put(body, &mut bytes).expect("names and bytes always serialize");
        let (header, body) = bytes.split_at_mut(HEADER_BYTES);
        let numbers = [body.len() as u64, checksum_of(header, body)].map(u64::to_le_bytes);
        header[START_BYTES..].copy_from_slice(numbers.as_flattened());
        bytes
    }

    /// The body's length and checksum.
    fn read_header(&self, bytes: &[u8]) -> Result<[u64; 2], FileProblem> {
        check_start(bytes, self.magic, self.version, self.sort)?;
        let numbers = bytes
            .get(START_BYTES..HEADER_BYTES)
            .ok_or(FileProblem::Truncated)?;
        match bytemuck::pod_read_unaligned::<[u64; 2]>(numbers).map(u64::from_le) {
            [length, _] if length > MAX_BODY_BYTES => Err(FileProblem::TooLarge),
            numbers => Ok(numbers),
        }
    }

    pub(super) fn parse<T: DeserializeOwned>(&self, bytes: &[u8]) -> Result<T, FileProblem> {
        let [length, checksum] = self.read_header(bytes)?;
        let body = &bytes[HEADER_BYTES..];
        let corrupt = |cause: &str| FileProblem::Corrupt(cause.to_owned());
        match (body.len() as u64).cmp(&length) {
            std::cmp::Ordering::Less => Err(FileProblem::Truncated),
            std::cmp::Ordering::Greater => Err(corrupt("it goes on after its end")),
            _ if checksum_of(bytes, body) != checksum => {
                Err(corrupt("its checksum does not match"))
            }
            _ => whole(body).map_err(|error| corrupt(&error.0)),
        }
    }
}

/// For a header whose version is known to be sound.
fn checksum_of(header: &[u8], body: &[u8]) -> u64 {
    let version: u32 = bytemuck::pod_read_unaligned(&header[MAGIC_BYTES..START_BYTES]);
    xxh3_64_with_seed(body, u64::from(u32::from_le(version) - 1))
}

impl Save {
    /// The contents of its file.
    pub fn to_bytes(&self) -> Vec<u8> {
        SAVE.write(&self.0)
    }

    /// Reads the contents of a file.
    ///
    /// # Errors
    /// [`Error::BadFile`].
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        SAVE.parse(bytes)
            .map(Self)
            .map_err(|problem| problem.at(None))
    }

    /// Reads a file. **Blocks** on the disk. It never allocates much more than the file holds.
    ///
    /// # Errors
    /// [`Error::File`] or [`Error::BadFile`].
    pub fn read(path: impl AsRef<Path>) -> Result<Self, Error> {
        let (path, mut bytes) = (path.as_ref(), Vec::new());
        let mut file = files::open(path).map_err(files::failure(path))?;
        let mut read = |limit| {
            (&mut file)
                .take(limit)
                .read_to_end(&mut bytes)
                .map_err(files::failure(path))
                .map(|_| SAVE.read_header(&bytes))
        };
        let [length, _] = read(HEADER_BYTES as u64)?.map_err(|problem| problem.at(Some(path)))?;
        let _ = read(length + 1)?;
        SAVE.parse(&bytes)
            .map(Self)
            .map_err(|problem| problem.at(Some(path)))
    }

    /// Finds out now whether [`write`](Self::write) could use `path`, and changes nothing. **Blocks** on the disk.
    ///
    /// # Errors
    /// [`Error::File`] if it cannot be written, or holds something other than a save.
    pub fn check_path(path: impl AsRef<Path>) -> Result<(), Error> {
        let path = path.as_ref();
        (files::check_replaceable(path)
            .and_then(|()| files::check_sort_at(path, SAVE.magic, SAVE.sort)))
        .map_err(files::failure(path))
    }

    /// Writes a file beside `path`, flushes it to the disk and renames it into place, so that a kill
    /// or a full disk leaves the old one whole. **Blocks** on the disk;
    /// [`Kernel::save_to`](crate::Kernel::save_to) does not.
    ///
    /// # Errors
    /// [`Error::File`], also if the file holds something other than a save; [`Error::BadFile`] for a save too
    /// large to be read back.
    pub fn write(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        let (path, bytes) = (path.as_ref(), self.to_bytes());
        SAVE.read_header(&bytes)
            .map_err(|problem| problem.at(Some(path)))?;
        (files::check_sort_at(path, SAVE.magic, SAVE.sort)
            .and_then(|()| files::replace(path, &bytes)))
        .map_err(files::failure(path))
    }
}
