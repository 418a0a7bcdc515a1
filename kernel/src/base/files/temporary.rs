//! Files that are written under a passing name, and the clearing of those whose writer was killed.
//!
//! A writer locks its file, and the system lifts the lock when a process ends. So one that is not
//! locked is abandoned, whichever process, container or machine made it. In the moments before the lock
//! and after it a file may be cleared by mistake. Names are random, so its writer only finds it gone,
//! and writes another.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Write};
use std::path::Path;

use tempfile::NamedTempFile;

const PREFIX: &str = "tickwright-";
const RANDOM_LETTERS: usize = 12;
const SUFFIX: &str = ".tmp";
const MAX_ATTEMPTS: usize = 100;

/// Who may use a new file.
#[derive(Clone, Copy)]
pub(super) enum Access<'a> {
    Usual,
    Owner,
    Like(&'a Metadata),
}

/// Puts the bytes on the disk, and has `rename` give their file its real name.
pub(super) fn write(
    folder: &Path,
    access: Access<'_>,
    bytes: &[u8],
    rename: impl Fn(&Path) -> io::Result<()>,
) -> io::Result<()> {
    // First, since the disk may be full of them.
    clear_abandoned(folder);
    for _ in 0..MAX_ATTEMPTS {
        let mut file = create(folder, access)?;
        // Where there are no locks, nothing is cleared either.
        if let Err(fs::TryLockError::WouldBlock) = file.as_file().try_lock() {
            continue;
        }
        file.as_file_mut().write_all(bytes)?;
        file.as_file().sync_all()?;
        // Closed first, since on Windows the lock would keep readers out.
        let path = file.into_temp_path();
        match rename(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound && !path.exists() => {}
            renamed => return renamed,
        }
    }
    Err(io::Error::other(
        "something keeps removing the new files in its folder",
    ))
}

pub(super) fn check_creatable(folder: &Path) -> io::Result<()> {
    create(folder, Access::Owner).map(drop)
}

fn create(folder: &Path, access: Access<'_>) -> io::Result<NamedTempFile> {
    let mut options = File::options();
    options.write(true).create_new(true);
    #[cfg(unix)]
    if !matches!(access, Access::Usual) {
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    }
    let file = (tempfile::Builder::new().prefix(PREFIX).suffix(SUFFIX))
        .rand_bytes(RANDOM_LETTERS)
        .make_in(folder, |path| options.open(path))?;
    if let Access::Like(old) = access {
        #[cfg(unix)]
        {
            use std::os::unix::fs::{MetadataExt, fchown};
            // Each as far as this user may.
            let _ = fchown(&file, None, Some(old.gid()));
            let _ = fchown(&file, Some(old.uid()), None);
        }
        file.as_file().set_permissions(old.permissions())?;
    }
    Ok(file)
}

fn clear_abandoned(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_name().to_str().is_some_and(is_passing_name)
            && entry.file_type().is_ok_and(|kind| kind.is_file())
            && let Ok(file) = File::open(entry.path())
            && file.try_lock_shared().is_ok()
        {
            let _ = fs::remove_file(entry.path());
        }
    }
}

fn is_passing_name(name: &str) -> bool {
    let random = (name.strip_prefix(PREFIX)).and_then(|rest| rest.strip_suffix(SUFFIX));
    random.is_some_and(|random| {
        random.len() == RANDOM_LETTERS && random.bytes().all(|byte| byte.is_ascii_alphanumeric())
    })
}
