//! Repeating a recorded run.

mod calls;
mod checks;
mod coverage;
mod detached;
pub(crate) mod recovery;
mod rollbacks;

use std::fmt;
use std::fs::File;
use std::io::{Read, Seek};
use std::path::Path;

use crate::base::codec::bytes::{Cursor, StateError, whole};
use crate::base::codec::purpose::Purpose;
use crate::base::divergence::Divergence;
use crate::base::error::Error;
use crate::base::fault::Fault;
use crate::base::files;
use crate::base::files::problem::FileProblem;
use crate::base::settings::Rules;
use crate::base::stats::StepReport;
use crate::base::time::Tick;
use crate::builder::KernelBuilder;
use crate::event::stored::{EventReader, ReadingAids};
use crate::kernel::Kernel;
use crate::services::persist::journal::format::{
    ENTRY, FrameKind, JournalEntry, Preface, Probes, SetUp,
};
use crate::services::persist::journal::reading::{Frames, JournalEnd, JournalSource, Mark};
use crate::services::persist::journal::{StepDifferences, StepHash};
use crate::services::persist::{Section, Snapshot, StateHash};
use crate::services::threads::notice::Notice;
use crate::tick::context::Context;
use crate::tick::dispatch::Dispatcher;
use crate::tick::passage::Passage;
use checks::Checks;
use coverage::Coverage;
use rollbacks::ReplayedCheckpoints;

/// A journal that is being played into a kernel; see [`Kernel::record`].
///
/// The kernel must have the listeners, timer kinds, modules and sections of the one that was
/// recorded, and its event types registered. It needs no workers: a replayed step drains no lane, fills
/// no view and starts no job. Workers have the ids that they had, which
/// [`find_worker`](Kernel::find_worker) tells.
///
/// ```
/// use tickwright::{Event, JournalConfig, Kernel, KernelBuilder, Replay};
///
/// #[derive(Event, Clone, serde::Serialize, serde::Deserialize)]
/// #[event(name = "coin.found", codec)]
/// struct Found(u32);
///
/// let set_up = |builder: KernelBuilder<u32>| -> Result<_, tickwright::Error> {
///     let mut kernel = builder.build()?;
///     kernel.add_section("gold", |gold| gold, |gold| gold)?;
///     kernel.on(|cx, found: &Found| *cx.world += found.0);
///     Ok(kernel)
/// };
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("run.journal");
/// let (mut kernel, mut gold) = (set_up(Kernel::builder())?, 0);
/// kernel.record(&gold, &path, JournalConfig::default())?;
/// kernel.lane("network")?.push(Found(7))?;
/// kernel.step(&mut gold, kernel.period());
/// kernel.stop_recording(&gold)?;
///
/// let mut replay = Replay::open(&path)?;
/// let (mut kernel, mut gold) = (set_up(replay.builder())?, 0);
/// assert_eq!((replay.run(&mut kernel, &mut gold)?.steps, gold), (1, 7));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Replay {
    frames: Frames,
    preface: Preface,
    checks: Checks,
    payload: Vec<u8>,
    events: EventReader,
    checkpoints: ReplayedCheckpoints,
    /// The kernel has yet to be given the state at this place.
    needs_state: bool,
    /// The last place at which the whole state is known to have been right.
    verified_steps: u64,
    /// The last place at which all was right that the journal can check.
    passed_steps: u64,
    /// The first fault since `verified_steps`.
    first_fault: Option<Box<Fault>>,
    hashes_checked: u64,
    steps_unchecked: u64,
    first_unused_client: u64,
    /// It is for [`Kernel::recover`].
    is_recovering: bool,
}

/// How a replay went; see [`Replay::run`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ReplayReport {
    /// The steps in the journal.
    pub steps: u64,
    /// The hashes that were compared beside each step's own, all of which matched.
    pub hashes_checked: u64,
    /// The steps after which only a part of the state was checked: those since the last hash of all of it before a
    /// [change to the world](Kernel::note_world_changed), before a scope was opened between steps, or before
    /// the journal was cut short. No hash is of all while it leaves out a [large](crate::JournalSummary::large_sections) section,
    /// or has an [unchecked](Replay::unchecked_sections) one.
    pub steps_unchecked: u64,
    /// The recording never finished, as after a crash. The replay went to its last whole step.
    pub is_cut_short: bool,
}

impl Replay {
    /// Opens a journal, and finds its steps. **Blocks** on the disk, as the other methods do.
    ///
    /// # Errors
    /// [`Error::File`] or [`Error::BadFile`].
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        Self::new(
            Box::new(File::open(path).map_err(files::failure(path))?),
            Some(path),
        )
    }

    /// Like [`open`](Self::open), from anything that can be read.
    ///
    /// # Errors
    /// As there.
    pub fn from_reader(reader: impl Read + Seek + Send + 'static) -> Result<Self, Error> {
        Self::new(Box::new(reader), None)
    }

    fn new(source: Box<dyn JournalSource>, path: Option<&Path>) -> Result<Self, Error> {
        let (mut frames, mut payload) = (Frames::open(source, path)?, Vec::new());
        let (preface, set_up) = match (frames.next(&mut payload)?, frames.states.first()) {
            (Some(FrameKind::Preface), Some(first)) if first.steps == 0 => {
                read_preface(&payload).map_err(|error| frames.corrupt(&error.0))?
            }
            (_, None) if frames.ending == JournalEnd::CutShort => {
                return Err(frames.problem(FileProblem::Truncated));
            }
            _ => return Err(frames.corrupt("it has no beginning")),
        };
        let (events, verified_steps, hashes_checked) = Default::default();
        Ok(Self {
            frames,
            preface,
            checks: Checks::new(set_up),
            payload,
            events,
            checkpoints: ReplayedCheckpoints::default(),
            needs_state: true,
            verified_steps,
            passed_steps: 0,
            first_fault: None,
            hashes_checked,
            steps_unchecked: 0,
            first_unused_client: 0,
            is_recovering: false,
        })
    }

    /// What the recording's host gave as its [note](crate::JournalConfig::note).
    pub fn note(&self) -> &[u8] {
        &self.preface.note.0
    }

    /// The steps a second of the kernel that was recorded.
    pub fn tick_rate(&self) -> u32 {
        self.preface.rules.tick_rate_hz
    }

    /// A builder with the settings of the kernel that was recorded.
    pub fn builder<W: 'static>(&self) -> KernelBuilder<W> {
        KernelBuilder::with_rules(self.preface.rules.clone())
            .identity(self.checks.identity().unwrap_or(0))
    }

    /// The sections whose hashes have differed so far without that being a divergence, since they hold values that
    /// this build would store as other bytes.
    pub fn unchecked_sections(&self) -> impl Iterator<Item = &str> {
        self.checks.unchecked.iter().map(String::as_str)
    }

    /// The whole steps in the journal.
    pub fn steps(&self) -> u64 {
        self.frames.end.steps
    }

    /// The steps that lie behind.
    pub fn position(&self) -> u64 {
        self.frames.at.steps
    }

    /// Whether the recording never finished, as after a crash.
    pub fn is_cut_short(&self) -> bool {
        self.frames.ending == JournalEnd::CutShort
    }

    /// Runs the next step, and checks it. `None` at the end. The first call gives the kernel and the
    /// world the state that the recording began with.
    ///
    /// # Errors
    /// [`Error::Diverged`], after which the replay can go on; [`Error::BadFile`];
    /// [`Error::CannotLoad`] for a state, an event or settings that do not fit this kernel.
    pub fn step<W: 'static>(
        &mut self,
        kernel: &mut Kernel<W>,
        world: &mut W,
    ) -> Result<Option<StepReport>, Error> {
        while let Some(kind) = self.play_frame(kernel, world)? {
            if kind.is_some() {
                return Ok(kind);
            }
        }
        Ok(None)
    }

    /// Runs all the steps that are left, as fast as it can.
    ///
    /// # Errors
    /// As for [`step`](Self::step).
    pub fn run<W: 'static>(
        &mut self,
        kernel: &mut Kernel<W>,
        world: &mut W,
    ) -> Result<ReplayReport, Error> {
        while self.step(kernel, world)?.is_some() {}
        Ok(ReplayReport {
            steps: self.steps(),
            hashes_checked: self.hashes_checked,
            steps_unchecked: self.steps_unchecked + self.steps_since_a_hash(),
            is_cut_short: self.is_cut_short(),
        })
    }

    /// Goes backward or forward to where `position` steps lie behind, from the nearest snapshot.
    ///
    /// # Errors
    /// As for [`step`](Self::step), or [`Error::OutOfRange`] beyond the last step. Going back over a
    /// fault that [disabled](crate::FaultPolicy::Disable) a callback takes a new kernel.
    pub fn seek<W: 'static>(
        &mut self,
        kernel: &mut Kernel<W>,
        world: &mut W,
        position: u64,
    ) -> Result<(), Error> {
        Error::check("the position in the journal", position, 0, self.steps())?;
        // A state at that very place may hold what the host did after the step.
        let states = &self.frames.states;
        let earlier = states.partition_point(|state| state.steps < position);
        let (first, nearest) = (states[0], states[earlier.saturating_sub(1)]);
        // No state holds which callbacks faults have disabled, so such a fault is passed only by repeating it.
        let is_shortcut = nearest.steps > self.position() && kernel.core.disabled == 0;
        if self.needs_state || position <= self.position() || is_shortcut {
            match self.jump(kernel, world, nearest) {
                Err(Error::CannotLoad { .. }) => self.jump(kernel, world, first)?,
                jumped => jumped?,
            }
        }
        while self.position() < position && self.step(kernel, world)?.is_some() {}
        Ok(())
    }

    fn jump<W: 'static>(
        &mut self,
        kernel: &mut Kernel<W>,
        world: &mut W,
        state: Mark,
    ) -> Result<(), Error> {
        self.frames.go_to(state)?;
        self.needs_state = true;
        self.play_frame(kernel, world).map(drop)
    }

    /// `None` at the end, and otherwise the report if the frame was a step.
    fn play_frame<W: 'static>(
        &mut self,
        kernel: &mut Kernel<W>,
        world: &mut W,
    ) -> Result<Option<Option<StepReport>>, Error> {
        if self.needs_state {
            kernel.schema.migrations.begin_replay();
            if !self.is_recovering {
                self.align_rules(kernel)?;
            }
            self.align_identity(kernel);
        }
        let (start, mut payload) = (self.frames.at, std::mem::take(&mut self.payload));
        let Some(kind) = self.frames.next(&mut payload)? else {
            return Ok(None);
        };
        if kind.is_a_state() {
            self.events = EventReader::default();
        }
        let played = match kind {
            FrameKind::Checkpoint if !self.needs_state => Ok(None),
            _ => self.play_entries(kernel, world, &mut Cursor::new(&payload)),
        };
        self.payload = payload;
        if played.is_err() && self.needs_state {
            self.frames.go_to(start)?;
        }
        played.map(Some)
    }

    fn play_entries<W: 'static>(
        &mut self,
        kernel: &mut Kernel<W>,
        world: &mut W,
        cursor: &mut Cursor<'_>,
    ) -> Result<Option<StepReport>, Error> {
        let (mut report, mut step_hash) = (None, None);
        loop {
            let entry = cursor
                .take()
                .and_then(|(head, entry): (u64, JournalEntry)| match head {
                    ENTRY => Ok(entry),
                    _ => Err("an event lies outside its step".into()),
                });
            match entry.map_err(|error| self.frames.corrupt(&error.0))? {
                JournalEntry::State(sections, _) => {
                    self.put_back(kernel, world, &sections)?;
                    if self.frames.has_step_hashes() {
                        kernel.state().mirror_replay(world)?;
                    }
                    if !self.needs_state {
                        self.steps_unchecked += self.steps_since_a_hash();
                    }
                    self.needs_state = false;
                    self.verified_steps = self.position();
                    self.passed_steps = self.position();
                    self.checks.coverage = Coverage::default();
                    self.first_fault = None;
                    return Ok(None);
                }
                JournalEntry::Patch(sections) => {
                    // The steps after a rollback are repeats here too.
                    let newest_tick = kernel.core.newest_tick;
                    self.put_back(kernel, world, &sections)?;
                    kernel.core.newest_tick = newest_tick;
                }
                JournalEntry::TakeCheckpoint(max_steps) => {
                    self.checkpoints.take(kernel, world, max_steps)?
                }
                JournalEntry::AnnounceRollback => kernel.state().announce_rollback(world),
                JournalEntry::RollBack(newer) => {
                    self.checkpoints.roll_back(kernel, world, newer)?
                }
                JournalEntry::Values(patches) => patches.iter().try_for_each(|patch| {
                    (kernel.state().put_values_back(world, patch)).map_err(|error| {
                        Error::cannot_load(error.of("section", &patch.values.name))
                    })
                })?,
                JournalEntry::Writes(sections) => sections.iter().try_for_each(|section| {
                    (kernel.state().put_write_back(world, section))
                        .map_err(|error| Error::cannot_load(error.of("section", &section.name)))
                })?,
                JournalEntry::InputsAsDifferences => {
                    self.events.precedents.get_or_insert_default();
                }
                JournalEntry::StepHash(hash) => step_hash = Some(hash),
                JournalEntry::Call(call) => {
                    call.repeat(kernel, world).map_err(Error::cannot_load)?
                }
                JournalEntry::Begin(idle_steps, elapsed) => {
                    report = Some(self.play_step(
                        kernel,
                        world,
                        Passage::Time(idle_steps, elapsed),
                        cursor,
                    )?);
                }
                JournalEntry::BeginDelivery => {
                    report = Some(self.play_step(kernel, world, Passage::Delivery, cursor)?);
                }
                JournalEntry::End(probes, hash) => {
                    return self
                        .verify(kernel, world, Some(probes), step_hash, hash)
                        .map(|()| report);
                }
                JournalEntry::Finish(hash) | JournalEntry::Check(hash) => {
                    return self.verify(kernel, world, None, None, hash).map(|()| None);
                }
                JournalEntry::FirstUnusedClient(id) => {
                    self.first_unused_client = self.first_unused_client.max(id)
                }
                JournalEntry::Extra(..) | JournalEntry::Halted => {}
                JournalEntry::Notice(_) => {
                    return Err(self.frames.corrupt("an input lies outside its step"));
                }
            }
        }
    }

    fn put_back<W: 'static>(
        &mut self,
        kernel: &mut Kernel<W>,
        world: &mut W,
        sections: &[Section],
    ) -> Result<(), Error> {
        (self.checks.compare_set_ups(kernel, sections)).map_err(Error::cannot_load)?;
        kernel
            .state()
            .put_back(world, sections, &Snapshot::default(), Purpose::Journal)
    }

    /// Gives the kernel those of the recorded settings that it can still take, and refuses it if others differ.
    fn align_rules<W: 'static>(&self, kernel: &mut Kernel<W>) -> Result<(), Error> {
        let recorded = &self.preface.rules;
        let own = Rules {
            fault_policy: recorded.fault_policy,
            ..kernel.rules.clone()
        };
        if own != *recorded {
            return Err(Error::cannot_load(StateError(format!(
                "the kernel has {own:?}, and the journal {recorded:?}"
            ))));
        }
        kernel.core.fault_policy = own.fault_policy;
        kernel.rules = own;
        Ok(())
    }

    fn align_identity<W: 'static>(&self, kernel: &mut Kernel<W>) {
        match self.checks.identity() {
            Some(identity) => kernel.core.set_identity(identity),
            // Such a journal's timers have the handles of identity 0.
            None => kernel.core.timers.set_identity(0),
        }
    }

    fn play_step<W: 'static>(
        &mut self,
        kernel: &mut Kernel<W>,
        world: &mut W,
        passage: Passage,
        cursor: &mut Cursor<'_>,
    ) -> Result<StepReport, Error> {
        self.checks.coverage = Coverage::default();
        let mut fed = Ok(());
        let mut feed = |cx: &mut Context<'_, W>,
                        dispatcher: &mut Dispatcher<W>,
                        aids: &mut ReadingAids<'_>| {
            fed = feed(&mut self.events, cursor, cx, dispatcher, aids);
        };
        if self.is_recovering {
            kernel.core.newest_tick = Tick(u64::MAX);
        }
        let report = kernel.step_by(world, passage, Some(&mut feed));
        if self.first_fault.is_none() {
            self.first_fault = report.faults.first().cloned().map(Box::new);
        }
        fed.map(|()| report).map_err(Error::cannot_load)
    }

    fn steps_since_a_hash(&self) -> u64 {
        self.position().saturating_sub(self.verified_steps)
    }

    fn verify<W: 'static>(
        &mut self,
        kernel: &mut Kernel<W>,
        world: &W,
        probes: Option<Probes>,
        step_hash: Option<StepHash>,
        hash: Option<StateHash>,
    ) -> Result<(), Error> {
        let (has_hash, ends_a_step) = (hash.is_some(), probes.is_some());
        let mut sections = match (hash, probes) {
            (Some(recorded), _) => self.checks.hash(kernel, world, recorded)?,
            (None, Some(recorded)) => self.checks.probe(kernel, recorded),
            (None, None) => Vec::new(),
        };
        let found = match step_hash {
            Some(recorded) => self.checks.step_hash(kernel, world, recorded)?,
            None => {
                // So that the next step's hash meets only that step's changes.
                if ends_a_step && self.frames.has_step_hashes() {
                    kernel.state().mirror_replay(world)?;
                }
                StepDifferences::default()
            }
        };
        sections.extend(found.sections);
        sections.sort();
        sections.dedup();
        let (step, tick, last_good_step) = (self.position(), kernel.tick(), self.verified_steps);
        if !sections.is_empty() {
            self.checks.coverage = Coverage::default();
            return Err(Error::Diverged(Divergence {
                step,
                tick,
                last_good_step,
                sections,
                objects: found.objects,
                fault: self.first_fault.clone(),
            }));
        }
        // No step that a recovery repeats has halted the recorded kernel.
        if self.checks.has_passed() && !(self.is_recovering && kernel.core.halted) {
            self.passed_steps = step;
            if self.checks.left_out(kernel).next().is_none() {
                self.first_fault = None;
                self.verified_steps = step;
            }
        }
        self.hashes_checked += u64::from(has_hash);
        Ok(())
    }
}

impl fmt::Debug for Replay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Replay({} of {})", self.position(), self.steps())
    }
}

fn read_preface(payload: &[u8]) -> Result<(Preface, Option<SetUp>), StateError> {
    let mut cursor = Cursor::new(payload);
    let preface = cursor.take()?;
    let rest = Some(cursor.rest()).filter(|rest| !rest.is_empty());
    Ok((preface, rest.map(whole).transpose()?))
}

/// Delivers a step's inputs in place of the lanes', and stops before its `End`.
fn feed<W: 'static>(
    events: &mut EventReader,
    cursor: &mut Cursor<'_>,
    cx: &mut Context<'_, W>,
    dispatcher: &mut Dispatcher<W>,
    aids: &mut ReadingAids<'_>,
) -> Result<(), StateError> {
    // The full exits are set before the host's events are delivered, so that `send` refuses as it did.
    let mut ahead = Cursor::new(cursor.rest());
    if ahead.take::<u64>()? == ENTRY
        && let JournalEntry::Notice(full @ Notice::Full(_)) = ahead.take()?
    {
        dispatcher.notice(cx, full);
        *cursor = ahead;
    }
    dispatcher.begin_step(cx);
    loop {
        let before = cursor.rest();
        let head = cursor.take()?;
        if head == ENTRY {
            let JournalEntry::Notice(notice) = cursor.take()? else {
                *cursor = Cursor::new(before);
                return Ok(());
            };
            if !cx.core.halted {
                dispatcher.notice(cx, notice);
            }
        } else if let Some((envelope, event)) =
            events.read(head, cursor, &cx.core.catalogue, aids)?
            && !cx.core.halted
        {
            event.hand_to(|event| dispatcher.deliver_held(cx, &envelope.resolved(&[]), event));
            cx.core.counts.events += 1;
            dispatcher.attend(cx);
        }
    }
}
