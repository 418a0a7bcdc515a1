//! Saving, loading, rolling back and hashing the state.

use std::path::PathBuf;

use crate::base::error::Error;
use crate::kernel::Kernel;
use crate::services::persist::Save;
use crate::services::persist::Snapshot;
use crate::services::persist::StateDifference;
use crate::services::persist::StateHash;
use crate::services::persist::UncheckedSave;
use crate::services::persist::saving::PendingSave;

impl<W: 'static> Kernel<W> {
    /// Captures what a later run needs to go on from here: the clocks, the persistent timers, the
    /// objects, the random streams, the console variables, the handlers' instances,
    /// the open requests, the events that are
    /// published or told and not yet delivered, the lockstep results in flight, and the
    /// [sections](Self::add_section) of the world.
    ///
    /// What lanes hold and what free-running workers are doing has yet to become part of the state,
    /// and listeners are code. **Blocks** until the lockstep jobs in flight are done.
    ///
    /// It reads each of the host's values back, to be sure that it will load. [`save_to`](Self::save_to) and
    /// [`capture_save`](Self::capture_save) leave that to another thread.
    ///
    /// # Errors
    /// [`Error::CannotStore`], naming what would not load as it is, or if a fault has halted the kernel;
    /// [`Error::Undeclared`] for a world with no sections.
    pub fn save(&mut self, world: &W) -> Result<Save, Error> {
        self.state().save(world)
    }

    /// The part of a [`save`](Self::save) that needs the tick thread, for a host with its own storage. The
    /// thread that stores it does the rest.
    ///
    /// It encodes the small parts and the plain sections, and copies the objects, the timers and the
    /// [`Tracked`](crate::Tracked) sections. During a [recording](Self::record) it copies only what has changed in those since the last
    /// step, and the journal's writer encodes them in their turn.
    ///
    /// ```
    /// # use tickwright::Kernel;
    /// let mut kernel = Kernel::<u32>::builder().build()?;
    /// kernel.add_section("gold", |gold| gold, |gold| gold)?;
    ///
    /// let captured = kernel.capture_save(&100)?;
    /// let storing = std::thread::spawn(move || captured.check().map(|save| save.to_bytes()));
    /// assert!(storing.join().unwrap()?.starts_with(b"TICKSAVE"));
    /// # Ok::<(), tickwright::Error>(())
    /// ```
    ///
    /// # Errors
    /// As there, but for what only encoding the copies and reading back shows.
    pub fn capture_save(&mut self, world: &W) -> Result<UncheckedSave, Error> {
        self.state().capture_save(world)
    }

    /// [Captures](Self::capture_save) a save now, and encodes it, reads it back and writes it as [`Save::write`](crate::Save::write) does
    /// on a thread of its own, after those that were asked for earlier. [`SaveFinished`](crate::events::SaveFinished) arrives
    /// through a lane when that is done, unless the lanes are closed. Dropping the kernel **blocks** until then.
    ///
    /// # Errors
    /// Those of `save` and of [`lane`](Self::lane); [`Error::LimitReached`] with eight still being
    /// written; [`Error::Spawn`].
    pub fn save_to(&mut self, world: &W, path: impl Into<PathBuf>) -> Result<PendingSave, Error> {
        self.state().save_to(world, path.into())
    }

    /// Goes on from a save, in this kernel or in one that a later run has set up like it.
    ///
    /// 1. Reads and checks everything. Clocks, timer kinds, events, variables, modules, workers and
    ///    sections are matched by name, and stored handles of objects and timers stay valid.
    /// 2. Delivers [`ScopeNeeded`](crate::events::ScopeNeeded) for each saved scope that is not open, for the host to open it.
    ///    Scopes are matched by path, and others stay as they are.
    /// 3. Ends the present timers, with their cleanups, and drops the present events, requests and
    ///    workers' results.
    /// 4. Puts the saved state in their place, with every object dirty, and delivers [`Restored`](crate::events::Restored).
    ///    Open requests go to their workers again, or end as cancelled if there is no such worker.
    ///
    /// Other sides are not taken back. Once an outbox or a tap has been opened, what was sent and still waits is
    /// delivered first, what was received and still waits is kept, and nothing that this kernel stored leaves again.
    ///
    /// **Blocks** until the lockstep jobs in flight are done.
    ///
    /// # Errors
    /// [`Error::CannotLoad`], naming what does not fit this build; [`Error::ShutDown`]. Nothing has
    /// then changed, except by the listeners of `ScopeNeeded`, unless a cleanup ended a scope that they
    /// do not open again, or a panic has halted the kernel. A halted kernel loads nothing: load into a new one.
    pub fn load(&mut self, world: &mut W, save: &Save) -> Result<(), Error> {
        self.state().load(world, save)
    }

    /// Like [`save`](Self::save), but with every timer, and for [`restore`](Self::restore). Events
    /// need no codec, but must be `Clone`.
    ///
    /// # Errors
    /// As there.
    pub fn snapshot(&mut self, world: &W) -> Result<Snapshot, Error> {
        self.state().snapshot(world)
    }

    /// Rolls back to a snapshot. It differs from [`load`](Self::load) in that scopes which the
    /// snapshot lacks are ended, and that other timers vanish without their cleanups, as if they had
    /// never been.
    ///
    /// # Errors
    /// As there.
    pub fn restore(&mut self, world: &mut W, snapshot: &Snapshot) -> Result<(), Error> {
        self.state().restore(world, snapshot)
    }

    /// Starts afresh, as for a new game: ends all timers, with their cleanups; destroys all objects;
    /// drops the undelivered events, the requests, the handlers' instances and the workers' results; and sets the tick, the
    /// clocks and the random streams back to their beginnings.
    ///
    /// Listeners, scopes, tables and variables stay, old handles stay spent, and the world is the host's to
    /// clear. **Blocks** until the lockstep jobs in flight are done. A halted kernel stays as it is.
    pub fn reset(&mut self, world: &mut W) {
        self.state().reset(world);
    }

    /// A hash of all that a snapshot holds, but for what is with the workers, and the payloads that
    /// have no codec. It is the same on every platform. It takes time in proportion to the state.
    ///
    /// How the kernel was set up does not count: a module that has drawn no random number, a clock that keeps
    /// real time, a variable at its default. Nor does the order of a hash table.
    ///
    /// # Errors
    /// [`Error::CannotStore`] if serde refuses something; [`Error::Undeclared`] for a world with no sections.
    pub fn state_hash(&mut self, world: &W) -> Result<StateHash, Error> {
        self.state().state_hash(world)
    }

    /// Says which objects and fields differ between two saves, such as those of two peers whose hashes do. It lists up to 100
    /// places in each section, and leaves out the host's unhashed sections.
    ///
    /// Of the kernel's own sections it looks only inside that of the objects, and of the host's only inside those that have the
    /// shapes which they have in this kernel.
    ///
    /// ```
    /// # use tickwright::Kernel;
    /// let mut kernel = Kernel::<[u32; 3]>::builder().build()?;
    /// kernel.add_section("scores", |scores| scores, |scores| scores)?;
    /// let [ours, theirs] = [kernel.save(&[1, 2, 3])?, kernel.save(&[1, 5, 3])?];
    /// assert_eq!(kernel.differences(&ours, &theirs)[0].to_string(), "scores[1]: 2 and 5");
    /// # Ok::<(), tickwright::Error>(())
    /// ```
    pub fn differences(&self, one: &Save, other: &Save) -> Vec<StateDifference> {
        self.schema.differences([one, other])
    }
}
