//! Telling when a changed file has been written to its end.
//!
//! Half a table is a valid table, and a writer may pause for any time. So there are two witnesses:
//! what the system says of the writer, and whether the file has lost its end since it was last good.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use notify::EventKind;
use notify::event::{AccessKind, AccessMode, ModifyKind, RenameMode};

use super::reading::Outline;

/// How long a file must stay the same if both its writer's closing and its last bytes say that it is whole.
pub(super) const SETTLING_TIME: Duration = Duration::from_millis(50);
/// The same, if either of the two is unknown.
const DOUBTING_TIME: Duration = Duration::from_secs(2);
/// The same, if its writer has not closed it. Some editors never do.
const OPEN_TIME: Duration = Duration::from_secs(5);

/// Other systems tell of writes, but not of their end.
const ARE_CLOSINGS_TOLD: bool = cfg!(any(target_os = "linux", target_os = "android"));

#[derive(Clone, Copy, PartialEq, Eq)]
enum WriterStatus {
    Open,
    /// It has closed the file, or renamed it into place.
    Finished,
}

/// From the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Wholeness {
    Whole,
    /// It is still open and has lost its end, and has been so for long enough to say it.
    Stalled,
    TooEarly,
}

/// What the system has last said of the files in the watched folders, by their real paths.
#[derive(Default)]
pub(super) struct Writers(HashMap<PathBuf, WriterStatus>);

impl Writers {
    pub(super) fn note(&mut self, event: &notify::Event) {
        if event.need_rescan() {
            return self.0.clear();
        }
        let writer = match event.kind {
            EventKind::Modify(ModifyKind::Data(_)) if ARE_CLOSINGS_TOLD => Some(WriterStatus::Open),
            EventKind::Access(AccessKind::Close(AccessMode::Write))
            | EventKind::Modify(ModifyKind::Name(RenameMode::To)) => Some(WriterStatus::Finished),
            // Each half of a rename is also told by itself.
            EventKind::Modify(ModifyKind::Name(RenameMode::Both) | ModifyKind::Metadata(_)) => {
                return;
            }
            _ => None,
        };
        for path in &event.paths {
            match writer {
                Some(writer) => self.0.insert(path.clone(), writer),
                None => self.0.remove(path),
            };
        }
    }

    /// The next change may come unannounced, as from another machine.
    pub(super) fn forget_finished(&mut self, file: &Path) {
        if let Ok(file) = file.canonicalize()
            && self.0.get(&file) == Some(&WriterStatus::Finished)
        {
            self.0.remove(&file);
        }
    }

    /// Judges a file that was once `good`, and has been as it is `now` for some time.
    pub(super) fn judge(
        &self,
        file: &Path,
        good: Option<Outline>,
        now: Option<Outline>,
        unchanged_for: Duration,
    ) -> Wholeness {
        let writer = file.canonicalize().ok().and_then(|file| self.0.get(&file));
        let has_lost_its_end = now.is_none_or(|now| now.may_be_cut_from(good));
        let (patience, verdict) = match (writer, has_lost_its_end) {
            (Some(WriterStatus::Finished), false) => (SETTLING_TIME, Wholeness::Whole),
            (Some(WriterStatus::Finished) | None, _) => (DOUBTING_TIME, Wholeness::Whole),
            (Some(WriterStatus::Open), false) => (OPEN_TIME, Wholeness::Whole),
            (Some(WriterStatus::Open), true) => (OPEN_TIME, Wholeness::Stalled),
        };
        match unchanged_for < patience {
            true => Wholeness::TooEarly,
            false => verdict,
        }
    }
}
