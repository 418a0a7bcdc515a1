//! Where a journal's bytes go.

use std::fs::File;
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};

use super::format::MAGIC;
use crate::base::files;

/// The disk's free room is looked at again after so many bytes, since others fill it too.
const LOOK_EVERY_BYTES: u64 = 256 << 10;

pub(crate) trait JournalSink: Send {
    fn output(&mut self) -> &mut dyn Write;

    /// Makes what has been written last through a power cut.
    fn sync(&mut self) -> io::Result<()> {
        self.output().flush()
    }

    /// Comes before each frame but those that begin or end a file. It fails if `bytes` more would leave less than
    /// `reserve_bytes` free.
    fn make_room(&mut self, _bytes: u64, _reserve_bytes: u64) -> io::Result<()> {
        Ok(())
    }

    /// As `make_room` last saw it.
    fn free_bytes(&self) -> u64 {
        u64::MAX
    }

    /// Comes before a file's first byte. The recording has had `steps` so far.
    fn begin_file(&mut self, _steps: u64) -> io::Result<()> {
        Ok(())
    }

    /// Comes after a file's first state.
    fn commit_file(&mut self) -> io::Result<()> {
        Ok(())
    }

    /// Whether it is time for another file.
    fn is_full(&self, _steps: u64) -> bool {
        false
    }
}

impl JournalSink for BufWriter<Box<dyn Write + Send>> {
    fn output(&mut self) -> &mut dyn Write {
        self
    }
}

pub(super) fn stream(sink: Box<dyn Write + Send>) -> Box<dyn JournalSink> {
    Box::new(BufWriter::new(sink))
}

/// An earlier journal at `path` moves aside.
pub(super) fn create(path: &Path) -> io::Result<Box<dyn JournalSink>> {
    let file = files::create_anew(path, MAGIC, "journal")?;
    // A pipe or a device cannot be synced, and does not fill a disk.
    if !file.metadata()?.is_file() {
        return Ok(stream(Box::new(file)));
    }
    let folder = files::folder_of(&path.canonicalize()?).to_owned();
    Ok(Box::new(DiskFile::new(file, folder)))
}

pub(super) struct DiskFile {
    file: BufWriter<File>,
    folder: PathBuf,
    /// What may be written before the free room is looked at again.
    allowed_bytes: u64,
    free_bytes: u64,
}

impl DiskFile {
    pub(super) fn new(file: File, folder: PathBuf) -> Self {
        Self {
            file: BufWriter::new(file),
            folder,
            allowed_bytes: 0,
            free_bytes: u64::MAX,
        }
    }

    pub(super) fn len_bytes(&mut self) -> io::Result<u64> {
        self.file.flush()?;
        Ok(self.file.get_ref().metadata()?.len())
    }
}

impl JournalSink for DiskFile {
    fn output(&mut self) -> &mut dyn Write {
        &mut self.file
    }

    fn sync(&mut self) -> io::Result<()> {
        self.file.flush()?;
        self.file.get_ref().sync_data()
    }

    fn make_room(&mut self, bytes: u64, reserve_bytes: u64) -> io::Result<()> {
        if bytes > self.allowed_bytes {
            // Some file systems cannot tell.
            let free_bytes = fs4::available_space(&self.folder).unwrap_or(u64::MAX);
            self.free_bytes = free_bytes;
            let spare_bytes = free_bytes.saturating_sub(reserve_bytes);
            if bytes > spare_bytes {
                return Err(io::Error::new(
                    ErrorKind::StorageFull,
                    format!(
                        "the disk has {free_bytes} bytes free, and {reserve_bytes} are left for a save"
                    ),
                ));
            }
            self.allowed_bytes = spare_bytes.min(bytes + LOOK_EVERY_BYTES);
        }
        self.allowed_bytes -= bytes;
        Ok(())
    }

    fn free_bytes(&self) -> u64 {
        self.free_bytes
    }

    fn commit_file(&mut self) -> io::Result<()> {
        files::sync_folder(&self.folder);
        Ok(())
    }
}
