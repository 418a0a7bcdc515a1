//! A file beside the save, for as long as the match runs. Its lock keeps other processes from saving there, and its
//! bytes hold room on the disk for the last save, whatever else fills it. After a kill the next start takes it over.

use std::fs::{self, File, TryLockError};
use std::io::{self, BufWriter, ErrorKind, Seek, Write};
use std::path::{Path, PathBuf};

use tickwright::Rng;

pub(super) struct Reserve {
    path: PathBuf,
    file: File,
}

impl Reserve {
    /// `None` in a folder that takes no new files, where only the save itself can be written.
    pub(super) fn lock(save: &Path) -> io::Result<Option<Self>> {
        let path = save.with_added_extension("arena-reserve");
        loop {
            let file = match File::options()
                .write(true)
                .create(true)
                .truncate(false)
                .open(&path)
            {
                Err(error) if is_read_only(&error) && !path.exists() => return Ok(None),
                opened => opened?,
            };
            // Where there are no locks, it goes on without.
            if let Err(TryLockError::WouldBlock) = file.try_lock() {
                return Err(io::Error::other("another process is saving a match to it"));
            }
            // Its last holder may have removed it just before the lock came free.
            if path.exists() {
                return Ok(Some(Self { path, file }));
            }
        }
    }

    /// With noise, since a file system may store zeros in no room at all.
    pub(super) fn fill(&mut self, len_bytes: usize) -> io::Result<()> {
        self.release()?;
        let (mut file, mut noise) = (BufWriter::new(&self.file), Rng::new(0));
        (0..len_bytes.div_ceil(8))
            .try_for_each(|_| file.write_all(&noise.next_u64().to_le_bytes()))?;
        file.flush()
    }

    /// Gives up the room, and keeps the lock.
    pub(super) fn release(&mut self) -> io::Result<()> {
        self.file.set_len(0).and_then(|()| self.file.rewind())
    }
}

impl Drop for Reserve {
    fn drop(&mut self) {
        // The next start takes over one that stays.
        let _ = fs::remove_file(&self.path);
    }
}

fn is_read_only(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem
    )
}
