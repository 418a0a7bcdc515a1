//! Writing saves off the tick thread.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock, PoisonError, mpsc};
use std::thread::{self, JoinHandle};
use std::{fmt, io, mem};

use super::mirror::{Changes, Mirror, Occasion};
use super::{Extent, Save, Section};
use crate::base::codec::bytes::StateError;
use crate::base::codec::purpose::Purpose;
use crate::base::error::Error;
use crate::base::fault::Culprit;
use crate::services::events::SaveFinished;
use crate::services::persist::KernelState;
use crate::tick::lanes::LaneConfig;

const MAX_SAVES_IN_FLIGHT: usize = 8;
/// The name of the lanes that carry `SaveFinished`.
pub(crate) const SAVE_LANE: &str = "save";

/// Gives a save's sections, once it has encoded them or the journal's writer has.
pub(super) type FinishSave = Box<dyn FnOnce() -> Result<Vec<Section>, StateError> + Send>;

/// A save that has yet to be encoded and read back; see [`Kernel::capture_save`](crate::Kernel::capture_save).
#[must_use = "only `check` makes it a save"]
// The mutex is never locked. It makes this `Sync`.
pub struct UncheckedSave(Mutex<FinishSave>);

impl UncheckedSave {
    /// Encodes what was only copied, or **blocks** until a journal's writer has. Then it reads each of the host's values back, on
    /// this thread, to be sure that it will load. That takes about as long as a load, and as much stack.
    ///
    /// # Errors
    /// [`Error::CannotStore`], naming what would not load as it is.
    pub fn check(self) -> Result<Save, Error> {
        let finish = self.0.into_inner().unwrap_or_else(PoisonError::into_inner);
        Save::checked(finish().map_err(Error::cannot_store)?)
    }
}

impl fmt::Debug for UncheckedSave {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("UncheckedSave").finish_non_exhaustive()
    }
}

/// A save that is being written; see [`Kernel::save_to`](crate::Kernel::save_to). Dropping this does not stop it. If it then fails
/// and no listener hears [`SaveFinished`], that is a fault.
pub struct PendingSave(mpsc::Receiver<Result<(), Error>>, Arc<SaveOutcome>);

/// Shared by the kernel, the thread and the `PendingSave`.
#[derive(Default)]
struct SaveOutcome {
    /// Why it failed, and whether `SaveFinished` has gone out to say so.
    failure: OnceLock<(String, bool)>,
    is_awaited: OnceLock<()>,
}

impl PendingSave {
    /// **Blocks** until the file is in place.
    ///
    /// # Errors
    /// As for [`Save::write`](crate::Save::write), or [`Error::CannotStore`] for a value that would not load. The old
    /// file is then as it was.
    pub fn wait(self) -> Result<(), Error> {
        self.1.is_awaited.get_or_init(|| ());
        (self.0.recv()).unwrap_or_else(|_| Err(Error::Spawn(io::Error::other("it ended early"))))
    }
}

impl fmt::Debug for PendingSave {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PendingSave").finish_non_exhaustive()
    }
}

#[derive(Default)]
pub(crate) struct Savers {
    newest: Saver,
    /// Each thread holds a count of this until it has written.
    in_flight: Arc<()>,
    /// The saves whose failure the host could yet miss.
    endings: Vec<Arc<SaveOutcome>>,
    /// A save was made since the last step, so a host that shuts down now means it to be the last.
    pub(crate) is_up_to_date: bool,
}

/// A saver's thread. Each owns the one before it, and dropping one joins it.
#[derive(Default)]
struct Saver(Option<JoinHandle<()>>);

impl Drop for Saver {
    fn drop(&mut self) {
        // The thread has reported for itself.
        let _ = self.0.take().map(JoinHandle::join);
    }
}

impl<W: 'static> KernelState<'_, W> {
    pub(crate) fn capture_save(&mut self, world: &W) -> Result<UncheckedSave, Error> {
        self.check_storable()?;
        let draft = self.draft(world, Purpose::Save, Extent::All, &|_| true)?;
        let finish: FinishSave = if self.can_writer_finish_a_save() {
            self.have_writer_finish_save(world, draft)?
        } else {
            let mut changes = Changes::default();
            self.stop_mirroring();
            let copied = self.take_changes(world, Occasion::Once, &mut changes);
            self.stop_mirroring();
            copied?;
            Box::new(move || {
                let mut mirror = Mirror::default();
                mirror.apply(&mut changes)?;
                draft.finish(&mirror)
            })
        };
        self.savers.is_up_to_date = true;
        Ok(UncheckedSave(finish.into()))
    }

    pub(crate) fn save_to(&mut self, world: &W, path: PathBuf) -> Result<PendingSave, Error> {
        let in_flight = self.savers.in_flight.clone();
        Error::check_room(
            "saves being written",
            Arc::strong_count(&in_flight) - 2,
            MAX_SAVES_IN_FLIGHT,
        )?;
        let save = self.capture_save(world)?;
        let mut lane = match self
            .lanes
            .open(LaneConfig::new(SAVE_LANE).capacity_bytes(128))
        {
            Err(Error::ShutDown) => None,
            opened => Some(opened?),
        };
        let is_announced = lane.is_some();

        let (report, outcome) = mpsc::sync_channel(1);
        let (earlier, ending) = (
            mem::take(&mut self.savers.newest),
            Arc::<SaveOutcome>::default(),
        );
        let shared = ending.clone();
        let writing = move || {
            drop(earlier);
            let written = save.check().and_then(|save| save.write(&path));
            drop(in_flight);
            let error = written.as_ref().err().map(Error::to_string);
            let finished = SaveFinished {
                path: path.to_string_lossy().into(),
                error: error.clone(),
            };
            let is_told = lane
                .as_mut()
                .is_some_and(|lane| lane.push(finished).is_ok());
            error
                .into_iter()
                .for_each(|error| _ = shared.failure.set((error, is_told)));
            drop(shared);
            // There may be nobody left to tell.
            let _ = report.send(written);
        };
        self.savers.newest.0 = Some(
            thread::Builder::new()
                .name("save".into())
                .stack_size(crate::base::codec::READ_BACK_STACK_BYTES)
                .spawn(writing)
                .map_err(Error::Spawn)?,
        );
        // It is counted directly, since the cascade budget could hold an event back until the save has
        // finished.
        if is_announced {
            self.core.services.handlers.book.count_save();
        }
        self.savers.endings.push(ending.clone());
        Ok(PendingSave(outcome, ending))
    }

    /// Reports each failed save that the host has not learnt of, and no longer can.
    #[inline]
    pub(crate) fn report_failed_saves(&mut self, is_the_end: bool) {
        if self.savers.endings.is_empty() {
            return;
        }
        let is_heard = self.dispatcher.is_heard::<SaveFinished>() && !self.core.halted;
        // Only the kernel has it once the thread is done and the `PendingSave` is gone.
        for ending in (self.savers.endings)
            .extract_if(.., |ending| is_the_end || Arc::get_mut(ending).is_some())
        {
            if let Some((error, is_told)) = ending.failure.get()
                && !(*is_told && is_heard || ending.is_awaited.get().is_some())
            {
                self.core.warnings.add(Culprit::Save, error.clone());
            }
        }
    }

    /// **Blocks** until all saves are written.
    pub(crate) fn finish_saves(&mut self) {
        self.savers.newest = Saver::default();
    }
}
