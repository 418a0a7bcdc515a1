//! A save as a file.
//!
//! ```text
//! | "TICKSAVE" | version: u32 | length of the body: u64 | XXH3 of the body: u64 | body |
//! ```

use std::io::Read;
use std::path::Path;

use xxhash_rust::xxh3::xxh3_64;

use super::{Save, put, whole};
use crate::{Error, files};

const MAGIC: &[u8; 8] = b"TICKSAVE";
const VERSION: u32 = 1;
const START_BYTES: usize = 12;
const HEADER_BYTES: usize = START_BYTES + 16;
const MAX_BODY_BYTES: u64 = 1 << 31;

/// What is wrong with a save or a journal as a file.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum FileProblem {
    /// It is some other sort of file.
    #[error("it is not a Tickwright {0}")]
    Foreign(&'static str),
    /// A later release wrote it, in this version of the format.
    #[error("it is in version {0} of the format, which is newer than this build")]
    Newer(u32),
    /// Its end is missing.
    #[error("it is cut short")]
    Truncated,
    /// Its bytes are not those that were written.
    #[error("it is corrupt: {0}")]
    Corrupt(String),
    /// It, or one step of a journal, is over 2 GiB.
    #[error("it is larger than 2 GiB")]
    TooLarge,
}

impl FileProblem {
    pub(crate) fn at(self, path: Option<&Path>) -> Error {
        Error::BadFile {
            path: path.map(Path::to_owned),
            problem: self,
        }
    }
}

/// Checks the magic number and the version that every file starts with.
pub(crate) fn check_start(
    bytes: &[u8],
    magic: &[u8; 8],
    version: u32,
    what: &'static str,
) -> Result<(), FileProblem> {
    if bytes
        .iter()
        .zip(magic)
        .any(|(found, wanted)| found != wanted)
    {
        return Err(FileProblem::Foreign(what));
    }
    let found = bytes.get(magic.len()..).and_then(<[u8]>::first_chunk);
    match u32::from_le_bytes(*found.ok_or(FileProblem::Truncated)?) {
        0 => Err(FileProblem::Corrupt("its version is zero".to_owned())),
        found if found > version => Err(FileProblem::Newer(found)),
        _ => Ok(()),
    }
}

/// The body's length and checksum.
fn read_header(bytes: &[u8]) -> Result<[u64; 2], FileProblem> {
    check_start(bytes, MAGIC, VERSION, "save")?;
    let numbers = bytes
        .get(START_BYTES..HEADER_BYTES)
        .ok_or(FileProblem::Truncated)?;
    match bytemuck::pod_read_unaligned::<[u64; 2]>(numbers).map(u64::from_le) {
        [length, _] if length > MAX_BODY_BYTES => Err(FileProblem::TooLarge),
        numbers => Ok(numbers),
    }
}

fn parse(bytes: &[u8]) -> Result<Save, FileProblem> {
    let [length, checksum] = read_header(bytes)?;
    let body = &bytes[HEADER_BYTES..];
    let corrupt = |cause: &str| FileProblem::Corrupt(cause.to_owned());
    match (body.len() as u64).cmp(&length) {
        std::cmp::Ordering::Less => Err(FileProblem::Truncated),
        std::cmp::Ordering::Greater => Err(corrupt("it goes on after its end")),
        _ if xxh3_64(body) != checksum => Err(corrupt("its checksum does not match")),
        _ => whole(body).map(Save).map_err(|damage| corrupt(&damage.0)),
    }
}

impl Save {
    /// The contents of its file.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = [&MAGIC[..], &VERSION.to_le_bytes(), &[0; 16]].concat();
        put(&self.0, &mut bytes).expect("names and bytes always serialize");
        let (header, body) = bytes.split_at_mut(HEADER_BYTES);
        let numbers = [body.len() as u64, xxh3_64(body)].map(u64::to_le_bytes);
        header[START_BYTES..].copy_from_slice(numbers.as_flattened());
        bytes
    }

    /// Reads the contents of a file.
    ///
    /// # Errors
    /// [`Error::BadFile`].
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        parse(bytes).map_err(|problem| problem.at(None))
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
                .map(|_| read_header(&bytes))
        };
        let [length, _] = read(HEADER_BYTES as u64)?.map_err(|problem| problem.at(Some(path)))?;
        let _ = read(length + 1)?;
        parse(&bytes).map_err(|problem| problem.at(Some(path)))
    }

    /// Finds out now whether [`write`](Self::write) could use `path`, and changes nothing. **Blocks** on the disk.
    ///
    /// # Errors
    /// [`Error::File`] if it cannot be written, or holds something other than a save.
    pub fn check_path(path: impl AsRef<Path>) -> Result<(), Error> {
        let path = path.as_ref();
        (files::check_replaceable(path).and_then(|()| files::check_sort_at(path, MAGIC, "save")))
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
        read_header(&bytes).map_err(|problem| problem.at(Some(path)))?;
        (files::check_sort_at(path, MAGIC, "save").and_then(|()| files::replace(path, &bytes)))
            .map_err(files::failure(path))
    }
}
