//! Making a journal's or a trace's file without destroying another.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use super::check_sort;

/// Returns an empty file at `path`, locked against other writers. One of this sort that is there already
/// moves aside, since it may be all that is left of a run that crashed.
pub(crate) fn create_anew(path: &Path, magic: &[u8], sort: &str) -> io::Result<File> {
    // A pipe or a device holds nothing to lose.
    if fs::metadata(path).is_ok_and(|old| !old.is_file()) {
        return File::create(path);
    }
    let file = open_locked(path)?;
    if file.metadata()?.len() == 0 {
        return Ok(file);
    }
    check_sort(&file, magic, sort)?;
    // A link stays a link.
    let path = fs::canonicalize(path)?;
    let next = u64::from(highest_kept_number(&path)?) + 1;
    fs::rename(&path, numbered(&path, next))?;
    open_locked(&path)
}

pub(crate) fn open_locked(path: &Path) -> io::Result<File> {
    let file = (File::options()
        .read(true)
        .write(true)
        .create(true)
        .truncate(false))
    .open(path)?;
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => Err(io::Error::new(
            io::ErrorKind::ResourceBusy,
            "another recording is being written to it",
        )),
        // Some network file systems have no locks.
        Ok(()) | Err(TryLockError::Error(_)) => Ok(file),
    }
}

fn numbered(path: &Path, number: u64) -> PathBuf {
    (path.with_extension(number.to_string()))
        .with_added_extension(path.extension().unwrap_or_default())
}

/// For `match.journal`, the highest N for which `match.N.journal` exists, or 0.
///
/// A new journal or trace keeps an earlier file of its name under the next number, so the highest is the newest.
///
/// # Errors
/// The folder cannot be listed.
pub fn highest_kept_number(path: &Path) -> io::Result<u32> {
    let mut highest = 0;
    for entry in fs::read_dir(path.with_file_name("."))? {
        let name = entry?.file_name();
        let text = name.to_string_lossy();
        let number = (text.rsplit('.').take(2))
            .filter_map(|part| part.parse::<u32>().ok())
            .find(|&number| numbered(path, number.into()).file_name() == Some(&name));
        highest = highest.max(number.unwrap_or(0));
    }
    Ok(highest)
}
