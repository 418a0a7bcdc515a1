//! A folder of journals, each of which goes on from the one before.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::reading::Frames;
use crate::base::error::Error;
use crate::base::files;

const LOCK_NAME: &str = "lock";

/// A folder of journals, each of which plays alone and goes on from the one before; see
/// [`Kernel::recover`](crate::Kernel::recover) and [`Kernel::record_series`](crate::Kernel::record_series).
///
/// A file has a name such as `00000012-step-39600.journal`: its number, and the steps before it. A new one begins with
/// each run and at each [snapshot](crate::JournalConfig::snapshot_every), and sooner if a limit needs that. Other files in
/// the folder are left alone.
///
/// With no limit, all files are kept. With one, the oldest also go when the disk
/// [runs short](crate::JournalConfig::min_free_bytes). The newest never goes.
#[derive(Debug)]
#[must_use]
pub struct JournalSeries {
    pub(super) folder: PathBuf,
    pub(super) lock: FolderLock,
    /// From the oldest on.
    pub(crate) files: Vec<SeriesFile>,
    pub(super) keep_time: Option<Duration>,
    pub(super) keep_bytes: Option<u64>,
    pub(crate) goes_back: bool,
    pub(crate) are_writes_noted: bool,
}

#[derive(Debug)]
pub(crate) struct SeriesFile {
    pub(crate) path: PathBuf,
    pub(super) number: u64,
    pub(crate) steps_before: u64,
    pub(super) bytes: u64,
}

/// Keeps other recordings out of a folder. The system lifts it when the process ends.
#[derive(Debug)]
pub(super) struct FolderLock(File);

impl Drop for FolderLock {
    fn drop(&mut self) {
        // Closing would not do it while a child process that is just starting shares the file.
        let _ = self.0.unlock();
    }
}

impl JournalSeries {
    /// Makes the folder if it is missing, and locks it until the recording has been stopped or its kernel is gone.
    /// **Blocks** on the disk.
    ///
    /// # Errors
    /// [`Error::File`], also if another recording has the folder, in this process or another.
    pub fn open(folder: impl AsRef<Path>) -> Result<Self, Error> {
        let open = || {
            let folder = std::path::absolute(&folder)?;
            files::create_folder(&folder)?;
            let lock = FolderLock(files::open_locked(&folder.join(LOCK_NAME))?);
            Ok(Self {
                files: list(&folder)?,
                folder,
                lock,
                keep_time: None,
                keep_bytes: None,
                goes_back: false,
                are_writes_noted: false,
            })
        };
        open().map_err(files::failure(folder.as_ref()))
    }

    /// Keeps the last `time`, and up to a quarter more. It is counted in steps at the kernel's tick rate, so the time between
    /// two runs does not count. Less than a second counts as a second.
    pub fn keep_time(mut self, time: Duration) -> Self {
        self.keep_time = Some(time.max(Duration::from_secs(1)));
        self
    }

    /// Keeps the newest files that together have at most `bytes`. The newest may be larger by itself, since it needs about
    /// twice the room of a compressed state.
    pub fn keep_bytes(mut self, bytes: u64) -> Self {
        self.keep_bytes = Some(bytes);
        self
    }

    /// What a recovery does if this build does not repeat the recorded steps. By default it fails, and changes no file.
    /// With `true` it goes back to the last step that has passed all the checks which the journal allows, and the later ones are
    /// lost. It then also accepts, with a fault, steps that a changed type keeps it from checking.
    pub fn go_back_on_divergence(mut self, goes_back: bool) -> Self {
        self.goes_back = goes_back;
        self
    }

    /// Promises that the host writes to a plain section between two steps only if it then calls
    /// [`note_world_changed`](crate::Kernel::note_world_changed).
    ///
    /// A recording finds such writes by itself in sections of up to 16 KiB together. Without this promise, a recovery raises a
    /// fault that names each larger section in which it cannot tell whether a write was lost.
    pub fn writes_are_noted(mut self) -> Self {
        self.are_writes_noted = true;
        self
    }

    /// The journals that it has now, from the oldest on.
    pub fn files(&self) -> impl DoubleEndedIterator<Item = &Path> + ExactSizeIterator {
        self.files.iter().map(|file| &*file.path)
    }

    /// The steps up to its end. A file that cannot be read counts as having none.
    pub(crate) fn steps(&self) -> u64 {
        self.files.last().map_or(0, |newest| {
            let file = File::open(&newest.path).ok();
            let frames = file.and_then(|file| Frames::open(Box::new(file), None).ok());
            (newest.steps_before).saturating_add(frames.map_or(0, |frames| frames.end.steps))
        })
    }
}

impl SeriesFile {
    pub(super) fn new(folder: &Path, number: u64, steps_before: u64) -> Self {
        Self {
            path: folder.join(format!("{number:08}-step-{steps_before}.journal")),
            number,
            steps_before,
            bytes: 0,
        }
    }

    /// `None` for a name that no series gives.
    fn named(folder: &Path, name: &str) -> Option<Self> {
        let (number, steps) = name.strip_suffix(".journal")?.split_once("-step-")?;
        let file = Self::new(folder, number.parse().ok()?, steps.parse().ok()?);
        (file.path == folder.join(name)).then_some(file)
    }
}

fn list(folder: &Path) -> io::Result<Vec<SeriesFile>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if let Some(file) = SeriesFile::named(folder, &entry.file_name().to_string_lossy()) {
            let bytes = entry.metadata()?.len();
            files.push(SeriesFile { bytes, ..file });
        }
    }
    files.sort_by_key(|file| (file.number, file.steps_before));
    Ok(files)
}
