//! Keeping an earlier file beside the one that takes its name: `match.save` as `match.1.save`, or under a number
//! above all that are there. It is a copy, so the name holds a whole file at every moment.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use crate::host::failure::Failure;
use crate::host::options::numbered;
use crate::host::terminal::Printer;

pub(super) struct KeptCopy {
    pub(super) path: PathBuf,
    /// False if an earlier start made this copy, and ended before it had replaced the original.
    pub(super) is_new: bool,
}

impl KeptCopy {
    pub(super) fn announce(&self, original: &Path, printer: &Printer) {
        printer.notice(format_args!(
            "the earlier {original:?} is kept as {:?}",
            self.path
        ));
    }
}

pub(super) fn keep(path: &Path, printer: &Printer) -> Result<(), Failure> {
    copy_beside(path).map(|copy| copy.iter().for_each(|copy| copy.announce(path, printer)))
}

/// `None` if there is nothing to lose.
pub(super) fn copy_beside(path: &Path) -> Result<Option<KeptCopy>, Failure> {
    if !fs::metadata(path).is_ok_and(|file| file.is_file() && file.len() > 0) {
        return Ok(None);
    }
    // In a folder that cannot be listed it tries the first number. The copy never replaces a file.
    let highest = tickwright::highest_kept_number(path).unwrap_or(0);
    let (last, free) = (
        numbered(path, highest),
        numbered(path, highest.saturating_add(1)),
    );
    if is_equal(path, &last) {
        return Ok(Some(KeptCopy {
            path: last,
            is_new: false,
        }));
    }
    match copy(path, &free) {
        Ok(()) => Ok(Some(KeptCopy {
            path: free,
            is_new: true,
        })),
        Err(error) => Err(Failure::CannotKeep(path.to_owned(), free, error)),
    }
}

pub(super) fn is_equal(path: &Path, other: &Path) -> bool {
    other.is_file() && matches!((fs::read(path), fs::read(other)), (Ok(a), Ok(b)) if a == b)
}

fn copy(from: &Path, to: &Path) -> io::Result<()> {
    let (mut original, mut copy) = (File::open(from)?, File::create_new(to)?);
    let mut fill = || {
        let metadata = original.metadata()?;
        // Some file systems keep neither permissions nor times.
        let _ = copy.set_permissions(metadata.permissions());
        io::copy(&mut original, &mut copy)?;
        let _ = metadata.modified().and_then(|time| copy.set_modified(time));
        copy.sync_all()
    };
    fill().inspect_err(|_| _ = fs::remove_file(to))
}
