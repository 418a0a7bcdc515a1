//! Starting and stopping a journal.

use std::io::Write;
use std::path::Path;

use crate::base::error::Error;
use crate::kernel::Kernel;
use crate::services::persist::journal::{JournalConfig, JournalSeries, JournalSummary};

impl<W: 'static> Kernel<W> {
    /// Starts to write a journal, from which a [`Replay`](crate::Replay) repeats the run bit for bit.
    /// It **blocks** on the disk to make the file.
    ///
    /// Nothing is overwritten. If `match.journal` is there already, that becomes `match.1.journal`, or takes
    /// the next higher number. A file of another sort, or one that is being recorded, is an error.
    ///
    /// It holds the state now, and then each step's elapsed time, the events of its lanes, workers and
    /// bridges, and the host's calls between steps. So each timer kind needs a codec, and each event that has a listener,
    /// unless it is [never an input](JournalConfig::never_an_input). Listeners are code, which the replay's host adds and
    /// removes as this one does. A host that changes a large plain section between two steps says so with
    /// [`note_world_changed`](Self::note_world_changed).
    ///
    /// A thread of its own hashes, compresses and writes, and no step waits for it. That keeps a copy of the objects, the timers and the
    /// [`Tracked`](crate::Tracked) sections, so a step copies only what it has changed. If the thread fails, falls too far
    /// behind or would [fill the disk](JournalConfig::min_free_bytes), the recording stops with a [`Fault`](crate::Fault), and the
    /// kernel goes on.
    ///
    /// # Errors
    /// [`Error::CannotStore`], [`Error::Undeclared`], [`Error::File`], [`Error::Spawn`], or [`Error::LimitReached`] if it is
    /// recording already.
    pub fn record(
        &mut self,
        world: &W,
        path: impl AsRef<Path>,
        config: JournalConfig,
    ) -> Result<(), Error> {
        self.state().record(world, path.as_ref(), config)
    }

    /// Like [`record`](Self::record), into anything that can be written to.
    ///
    /// # Errors
    /// As there.
    pub fn record_into(
        &mut self,
        world: &W,
        sink: impl Write + Send + 'static,
        config: JournalConfig,
    ) -> Result<(), Error> {
        self.state().record_into(world, Box::new(sink), config)
    }

    /// Like [`record`](Self::record), as a series of files that can be bounded. It starts from the state that the kernel has now,
    /// and the files of earlier runs count toward the limits. To go on from those, call [`recover`](Self::recover) instead.
    ///
    /// # Errors
    /// As there. [`Error::CannotStore`] also under [`FaultPolicy::Disable`](crate::FaultPolicy::Disable).
    pub fn record_series(
        &mut self,
        world: &W,
        series: JournalSeries,
        config: JournalConfig,
    ) -> Result<(), Error> {
        let steps_before = series.steps();
        self.state()
            .record_series(world, series, steps_before, config)
    }

    /// Whether a journal is being written.
    pub fn is_recording(&self) -> bool {
        self.core.services.tape.is_some()
    }

    /// Tells a recording that the host has changed the world since the last step. It then records the whole
    /// state, so a change that is frequent is better made by a listener. A replay then raises
    /// [`Restored`](crate::events::Restored).
    ///
    /// A write needs no such call if it is to a [`Tracked`](crate::Tracked) column, to a marked record, or to one of the smallest
    /// plain sections, up to 16 KiB together.
    pub fn note_world_changed(&mut self) {
        self.state().note_world_changed();
    }

    /// Ends the journal with a hash of the state, and **blocks** until all of it is on the disk.
    /// [`shutdown`](Self::shutdown) does this once it has delivered what the lanes hold, and reports a failure as a fault.
    /// A series ends with a file that holds only the last state.
    ///
    /// # Errors
    /// [`Error::Recording`], if it has failed now or earlier, or there was none. Also if the writer's copy has missed a change,
    /// such as one to a record that was not marked. The last hash and a series' last state are right even then.
    pub fn stop_recording(&mut self, world: &W) -> Result<JournalSummary, Error> {
        self.state().stop_recording(world)
    }
}
