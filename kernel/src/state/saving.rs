//! Writing saves off the tick thread.

use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};
use std::{fmt, io};

use crate::events::SaveFinished;
use crate::{Culprit, Error, Kernel, LaneConfig, LaneStats};

const MAX_SAVES_IN_FLIGHT: usize = 8;
/// The name of the lanes that carry `SaveFinished`.
const LANE: &str = "save";

/// A save that is being written; see [`Kernel::save_to`]. Dropping this does not stop it.
pub struct PendingSave(mpsc::Receiver<Result<(), Error>>);

impl PendingSave {
    /// **Blocks** until the file is in place.
    ///
    /// # Errors
    /// As for [`Save::write`](crate::Save::write), or [`Error::CannotStore`] for a value that would not load. The old
    /// file is then as it was.
    pub fn wait(self) -> Result<(), Error> {
        (self.0.recv()).unwrap_or_else(|_| Err(Error::Spawn(io::Error::other("it ended early"))))
    }
}

impl fmt::Debug for PendingSave {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PendingSave").finish_non_exhaustive()
    }
}

/// The newest saver's thread. Each owns the one before it, and dropping one joins it.
#[derive(Default)]
pub(crate) struct Savers {
    newest: Option<JoinHandle<()>>,
    /// Each thread holds a count of this until it has written.
    in_flight: Arc<()>,
    /// A save was made since the last step, so a host that shuts down now means it to be the last.
    pub(crate) is_up_to_date: bool,
}

impl Drop for Savers {
    fn drop(&mut self) {
        // The thread has reported for itself.
        let _ = self.newest.take().map(JoinHandle::join);
    }
}

impl<W: 'static> Kernel<W> {
    /// Captures a [`save`](Self::save) now, and reads it back and writes it as [`Save::write`](crate::Save::write) does
    /// on a thread of its own, after those that were asked for earlier. [`SaveFinished`] arrives
    /// through a lane when that is done, unless the lanes are closed. Dropping the kernel **blocks** until then.
    ///
    /// # Errors
    /// Those of `save` and of [`lane`](Self::lane); [`Error::LimitReached`] with eight still being
    /// written; [`Error::Spawn`].
    pub fn save_to(&mut self, world: &W, path: impl Into<PathBuf>) -> Result<PendingSave, Error> {
        let in_flight = self.savers.in_flight.clone();
        Error::check_room(
            "saves being written",
            Arc::strong_count(&in_flight) - 2,
            MAX_SAVES_IN_FLIGHT,
        )?;
        let (save, path) = (self.unchecked_save(world)?, path.into());
        let mut lane = match self.lane(LaneConfig::new(LANE).capacity_bytes(128)) {
            Err(Error::ShutDown) => None,
            opened => Some(opened?),
        };
        let is_announced = lane.is_some();

        let (report, outcome) = mpsc::sync_channel(1);
        let earlier = Savers {
            newest: self.savers.newest.take(),
            in_flight,
            is_up_to_date: false,
        };
        let writing = move || {
            let (mut earlier, path) = (earlier, path);
            let _ = earlier.newest.take().map(JoinHandle::join);
            let written = save.checked().and_then(|save| save.write(&path));
            drop(earlier);
            let (path, error) = (
                path.to_string_lossy().into(),
                written.as_ref().err().map(Error::to_string),
            );
            // Either may have nobody left to tell.
            let _ = lane
                .as_mut()
                .map(|lane| lane.push(SaveFinished { path, error }));
            let _ = report.send(written);
        };
        self.savers.newest = Some(
            thread::Builder::new()
                .name("save".into())
                .stack_size(super::READ_BACK_STACK_BYTES)
                .spawn(writing)
                .map_err(Error::Spawn)?,
        );
        // Not by an event, which the cascade budget could hold back until after the save has finished.
        if is_announced {
            self.core.handlers.book.count_save();
        }
        Ok(PendingSave(outcome))
    }

    /// For `shutdown`, which is about to deliver what the lanes hold.
    pub(crate) fn report_unsaved_lanes(&mut self) {
        let stats = self.stats();
        let is_a_workers =
            |lane: &LaneStats| stats.workers.iter().any(|worker| worker.lane == lane.id);
        let is_unsaved =
            |lane: &&LaneStats| lane.depth_bytes > 0 && lane.name != LANE && !is_a_workers(lane);
        let names = Vec::from_iter(stats.lanes.iter().filter(is_unsaved).map(|lane| &lane.name));
        if self.savers.is_up_to_date && !self.core.halted && !names.is_empty() {
            let message =
                format!("it lacks what the lanes {names:?} held: call `close_lanes` before it");
            self.core.report(Culprit::Save, message);
        }
    }
}
