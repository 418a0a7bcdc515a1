//! Replacing a file without risking the old one.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process;

use crate::Error;

pub(crate) fn failure(path: &Path) -> impl FnOnce(io::Error) -> Error {
    |source| Error::File {
        path: path.to_owned(),
        source,
    }
}

/// Writes beside the file and renames, so that a failure or a kill leaves the old one whole.
pub(crate) fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    // A link stays a link.
    let path = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let old = old_file(&path)?;
    let (temporary, mut file) = create_beside(&path)?;
    let written = (old.map_or(Ok(()), |old| file.set_permissions(old.permissions())))
        .and_then(|()| file.write_all(bytes))
        .and_then(|()| file.sync_all());
    drop(file);
    (written.and_then(|()| fs::rename(&temporary, &path)))
        .inspect_err(|_| _ = fs::remove_file(&temporary))?;
    // Makes the rename last through a power cut, where a folder can be opened.
    let _ = File::open(path.with_file_name(".")).and_then(|folder| folder.sync_all());
    Ok(())
}

/// Finds out now whether `replace` will be able to.
pub(crate) fn check_replaceable(path: &Path) -> io::Result<()> {
    old_file(path)?;
    fs::remove_file(create_beside(path)?.0)
}

/// What is there to be replaced, if anything.
fn old_file(path: &Path) -> io::Result<Option<fs::Metadata>> {
    match fs::metadata(path) {
        Ok(old) if !old.is_file() => Err(io::Error::other("it is not a regular file")),
        old => Ok(old.ok()),
    }
}

fn create_beside(path: &Path) -> io::Result<(PathBuf, File)> {
    let mut attempt = 0;
    loop {
        let temporary = path.with_added_extension(format!("{}-{attempt}.tmp", process::id()));
        match File::create_new(&temporary) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists && attempt < 100 => {
                attempt += 1
            }
            created => return Ok((temporary, created?)),
        }
    }
}
