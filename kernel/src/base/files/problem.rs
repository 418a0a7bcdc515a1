//! What can be wrong with a save or a journal as a file.

use std::path::Path;

use crate::base::error::Error;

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
