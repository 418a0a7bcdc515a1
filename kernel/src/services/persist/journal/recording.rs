//! Starting and stopping a recording, and what it adds to a step.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::sync::Arc;
use std::{mem, thread};

use super::format::{JournalEntry, MAGIC, Preface, Probes, SetUp};
use super::tape::{Tape, TapeChunk, WriterThread};
use super::writer::{JournalSink, JournalWriter, Spent};
use crate::base::codec::READ_BACK_STACK_BYTES;
use crate::base::codec::bytes::Blob;
use crate::base::codec::purpose::Purpose;
use crate::base::error::Error;
use crate::base::fault::Culprit;
use crate::base::files;
use crate::base::rng::{Rng, mix};
use crate::base::time::Ticks;
use crate::erased::Kind;
use crate::event::Event;
use crate::event::catalogue::Declaration;
use crate::event::stored::storable_shape;
use crate::lockfree::ring::ring;
use crate::services::persist::KernelState;
use crate::services::persist::{Extent, Section, SetUpFilter, StateHash};
use crate::tick::calls::HostCall;
use crate::tick::core::Core;
use crate::tick::events::Alert;
use crate::tick::hooks::Hooks;
use crate::tick::lanes::conduit;
use crate::tick::passage::Passage;

/// The most chunks that the writer has at once. Beyond that, steps share one.
const CHUNKS: usize = 16;

/// How a run is recorded; see [`Kernel::record`](crate::Kernel::record).
#[derive(Clone, Debug)]
#[must_use]
pub struct JournalConfig {
    hash_every: Ticks,
    snapshot_every: Ticks,
    pub(super) max_backlog_bytes: usize,
    note: Vec<u8>,
    never_inputs: Vec<&'static str>,
}

impl Default for JournalConfig {
    fn default() -> Self {
        Self {
            hash_every: Ticks(600),
            snapshot_every: Ticks(3600),
            max_backlog_bytes: 256 << 20,
            note: Vec::new(),
            never_inputs: Vec::new(),
        }
    }
}

impl JournalConfig {
    /// Steps between two [hashes](crate::Kernel::state_hash), or zero for one at the end only. The default
    /// is 600. Such a step takes longer, in proportion to the state, and allocates.
    pub fn hash_every(mut self, steps: Ticks) -> Self {
        self.hash_every = steps;
        self
    }

    /// Steps between two of the snapshots that a replay seeks to, or zero for none. The default is
    /// 3,600. Such a step takes longer too.
    pub fn snapshot_every(mut self, steps: Ticks) -> Self {
        self.snapshot_every = steps;
        self
    }

    /// How far the disk may fall behind before the recording stops. The default is 256 MiB.
    pub fn max_backlog_bytes(mut self, bytes: usize) -> Self {
        self.max_backlog_bytes = bytes;
        self
    }

    /// Anything that the host needs to set a kernel up for the [`Replay`](crate::Replay).
    pub fn note(mut self, note: impl Into<Vec<u8>>) -> Self {
        self.note = note.into();
        self
    }

    /// Says that only callbacks raise an `E`, so that it needs no codec: a replay raises it again. If one does come
    /// from a lane or the host, or is left over at a snapshot, the recording stops with a fault.
    pub fn never_an_input<E: Event>(mut self) -> Self {
        self.never_inputs.push(E::NAME);
        self
    }
}

/// What a recording came to; see [`Kernel::stop_recording`](crate::Kernel::stop_recording).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct JournalSummary {
    /// The steps in it.
    pub steps: u64,
    /// Its size.
    pub bytes: u64,
}

fn probe_streams<'a>(streams: impl IntoIterator<Item = &'a Rng>) -> u64 {
    (streams.into_iter()).fold(0, |probe, rng| probe.wrapping_add(rng.clone().next_u64()))
}

impl JournalSink for BufWriter<File> {
    fn finish(&mut self) -> io::Result<()> {
        self.flush()?;
        // A pipe or a device cannot be synced.
        match self.get_ref().metadata()?.is_file() {
            true => self.get_ref().sync_all(),
            false => Ok(()),
        }
    }
}

impl JournalSink for BufWriter<Box<dyn Write + Send>> {}

impl<W: 'static> KernelState<'_, W> {
    pub(crate) fn record(
        &mut self,
        world: &W,
        path: &Path,
        config: JournalConfig,
    ) -> Result<(), Error> {
        self.start_recording(world, config, || {
            Ok(Box::new(BufWriter::new(
                files::create_anew(path, MAGIC, "journal").map_err(files::failure(path))?,
            )))
        })
    }

    pub(crate) fn record_into(
        &mut self,
        world: &W,
        sink: Box<dyn Write + Send>,
        config: JournalConfig,
    ) -> Result<(), Error> {
        self.start_recording(world, config, || Ok(Box::new(BufWriter::new(sink))))
    }

    pub(crate) fn note_world_changed(&mut self) {
        self.schema.sections.mark();
        // The host may have changed the world before that hash was taken, and a replay would then fail it.
        if let Some(hash) = self
            .core
            .services
            .tape
            .as_mut()
            .and_then(|tape| tape.check.as_mut())
        {
            *hash = None;
        }
    }

    pub(crate) fn stop_recording(&mut self, world: &W) -> Result<JournalSummary, Error> {
        if self.core.keeps_inputs() {
            if self.core.services.object_sections.have_writes(world) {
                self.note_world_changed();
            }
            self.record_calls(world);
            let hash = self.hash_for_journal(world);
            self.add_entry(JournalEntry::Finish(hash));
            self.writer.failure = self
                .core
                .services
                .tape
                .take()
                .and_then(|tape| tape.failure());
        }
        let thread = self.writer.thread.take().ok_or("there is none".to_owned());
        let joined = thread.and_then(|thread| {
            thread
                .join()
                .unwrap_or(Err("its thread panicked".to_owned()))
        });
        (self.writer.failure.take().map_or(joined, Err)).map_err(|cause| Error::Recording { cause })
    }

    fn start_recording(
        &mut self,
        world: &W,
        mut config: JournalConfig,
        open: impl FnOnce() -> Result<Box<dyn JournalSink>, Error>,
    ) -> Result<(), Error> {
        Error::check_room("recording", self.core.services.tape.iter().len(), 1)?;
        self.check_storable()?;
        self.core
            .timers
            .check_codecs()
            .map_err(Error::cannot_store)?;
        self.check_inputs(&config)?;
        if self.core.disabled > 0 {
            return Err(Error::cannot_store(
                "a run in which a fault has disabled a callback".into(),
            ));
        }
        let state = self
            .capture(world, Purpose::Journal, Extent::All, SetUpFilter::All)?
            .sections;
        let (writer, failure) = (JournalWriter::new(open()?), Arc::default());
        let preface = Preface {
            rules: self.rules.clone(),
            note: Blob(mem::take(&mut config.note)),
        };
        let set_up = SetUp {
            identity: self.core.objects.identity(),
            shapes: self.hashed_shapes(),
        };
        let (chunks, arriving) = conduit(CHUNKS * Kind::of::<TapeChunk>().record_words());
        let (returning, spent) = ring(4 * CHUNKS * Kind::of::<Spent>().record_words());
        let tape = Tape::new(config, chunks, spent, Arc::clone(&failure));
        let run = move || writer.run(&(preface, set_up), arriving, returning, &failure);
        *self.writer = WriterThread {
            thread: Some(
                thread::Builder::new()
                    .name("journal".into())
                    .stack_size(READ_BACK_STACK_BYTES)
                    .spawn(run)
                    .map_err(Error::Spawn)?,
            ),
            failure: None,
        };
        self.core.services.tape = Some(Box::new(tape));
        self.add_sections_entry(state, |state| JournalEntry::State(state, true));
        self.turn_tape();
        self.take_marks();
        Ok(())
    }

    /// Refuses to record if an event that has a listener could not be written.
    fn check_inputs(&mut self, config: &JournalConfig) -> Result<(), Error> {
        let may_be_input = |event: &&Declaration| !config.never_inputs.contains(&event.name());
        let (with_codec, without): (Vec<_>, Vec<_>) =
            (self.dispatcher.heard_types().filter(may_be_input))
                .partition(|event| event.has_codec());
        if !without.is_empty() {
            let names = Vec::from_iter(without.iter().map(|event| event.name()));
            return Err(Error::Undeclared {
                what: format!("how to record the events {names:?}"),
                remedy: "declare each with `codec`, or give it to `JournalConfig::never_an_input`",
            });
        }
        with_codec.into_iter().try_for_each(|event| {
            let shape = storable_shape(event, &mut self.schema.layouts);
            (shape.map(drop)).map_err(|error| Error::cannot_store(error.of("event", event.name())))
        })
    }

    pub(crate) fn record_beginning(&mut self, world: &W, passage: Passage) {
        self.record_calls(world);
        self.add_entry(match passage {
            Passage::Time(idle_steps, elapsed) => JournalEntry::Begin(idle_steps, elapsed),
            Passage::Delivery => JournalEntry::BeginDelivery,
        });
        (self.core.services.tape.iter_mut()).for_each(|tape| tape.is_stepping = true);
    }

    pub(crate) fn record_end(&mut self, world: &W) {
        let Some(tape) = self
            .core
            .services
            .tape
            .as_mut()
            .filter(|tape| tape.is_stepping)
        else {
            return;
        };
        tape.steps += 1;
        let [hashes, snapshots] = [tape.config.hash_every, tape.config.snapshot_every]
            .map(|Ticks(period)| period > 0 && tape.steps.is_multiple_of(period));
        let (probes, hash) = (
            self.probes(),
            hashes.then(|| self.hash_for_journal(world)).flatten(),
        );
        self.add_entry(JournalEntry::End(probes, hash));
        // A replay could not seek past the fault that disabled a callback.
        if snapshots && self.core.disabled == 0 {
            self.record_sections(world, Extent::All, |state| {
                JournalEntry::State(state, false)
            });
        }
        self.turn_tape();
        if let Some(cause) = self
            .core
            .services
            .tape
            .as_ref()
            .and_then(|tape| tape.failure())
        {
            let message = format!("it has stopped: {cause}");
            self.core.services.tape = None;
            self.writer.failure = Some(cause);
            (self.dispatcher).announce(self.core, || Alert::new(format!("the journal: {message}")));
            self.core.report(Culprit::Journal, message);
        }
    }

    /// Runs before a call that lends the world to callbacks between two steps. The journal then records the
    /// whole state anew, so it first takes a hash by which a replay checks the old state.
    pub(crate) fn before_lending(&mut self, world: &W) {
        if self
            .core
            .services
            .tape
            .as_ref()
            .is_some_and(|tape| tape.check.is_none())
        {
            let marked = self.take_marks();
            if marked < Some(Extent::All) {
                self.record_changes(world, marked);
                let hash = self.hash_for_journal(world);
                (self.core.services.tape.as_mut()).map(|tape| tape.check.insert(hash));
            }
        }
        self.schema.sections.mark();
    }

    pub(crate) fn probes(&mut self) -> Probes {
        let streams = probe_streams(self.modules.rngs());
        self.probes_with(streams)
    }

    pub(crate) fn probes_through(&mut self, lens: SetUpFilter<'_>) -> Probes {
        let streams = lens.streams(&self.core.seed, self.modules.streams());
        self.probes_with(probe_streams(streams.iter().map(|(_, rng)| rng)))
    }

    fn probes_with(&mut self, modules_streams: u64) -> Probes {
        let core = &mut self.core;
        let timers = mix(
            core.timers.scheduled(),
            core.timers.unwatched().len() as u64,
        );
        let random = modules_streams.wrapping_add(probe_streams([&core.rng]));
        let events = mix(core.queued.min(1), core.services.requests.len() as u64);
        [random, timers, core.objects.probe(), events].map(|probe| probe as u16)
    }

    fn turn_tape(&mut self) {
        if let Some(tape) = &mut self.core.services.tape {
            tape.is_stepping = false;
            tape.hand_over();
        }
    }

    /// Records what the host has done since the last step.
    fn record_calls(&mut self, world: &W) {
        let marked = self.take_marks();
        if let Some(hash) = self
            .core
            .services
            .tape
            .as_mut()
            .and_then(|tape| tape.check.take())
        {
            self.add_entry(JournalEntry::Check(hash));
        }
        self.record_changes(world, marked);
    }

    fn record_changes(&mut self, world: &W, marked: Option<Extent>) {
        let Some(mut tape) = self.core.services.tape.take() else {
            return;
        };
        let mut calls = mem::take(&mut tape.calls);
        (calls
            .drain(..)
            .filter(|call| call.is_needed(marked, self.core)))
        .for_each(|call| tape.add(JournalEntry::Call(call)));
        tape.calls = calls;
        self.core.services.tape = Some(tape);
        match marked {
            None => {}
            Some(Extent::All) => {
                self.record_sections(world, Extent::All, |state| JournalEntry::State(state, true))
            }
            Some(extent) => self.record_sections(world, extent, JournalEntry::Patch),
        }
    }

    fn record_sections(
        &mut self,
        world: &W,
        extent: Extent,
        entry: fn(Vec<Section>) -> JournalEntry,
    ) {
        if let Some(captured) =
            self.or_stop(|state| state.capture(world, Purpose::Journal, extent, SetUpFilter::All))
        {
            self.add_sections_entry(captured.sections, entry);
        }
    }

    fn add_sections_entry(
        &mut self,
        sections: Vec<Section>,
        entry: fn(Vec<Section>) -> JournalEntry,
    ) {
        if let Some(tape) = &mut self.core.services.tape {
            tape.owned_bytes += sections
                .iter()
                .map(|section| section.bytes.0.len())
                .sum::<usize>();
            tape.add(entry(sections));
        }
    }

    fn hash_for_journal(&mut self, world: &W) -> Option<StateHash> {
        let sections = self.or_stop(|state| state.hashed_sections(world, SetUpFilter::All))?;
        Some(StateHash::of(&sections))
    }

    fn or_stop<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T, Error>) -> Option<T> {
        let outcome = work(self);
        if let Some((error, tape)) = outcome.as_ref().err().zip(self.core.services.tape.as_mut()) {
            tape.fail(error.to_string());
        }
        outcome.ok()
    }

    fn add_entry(&mut self, entry: JournalEntry) {
        if let Some(tape) = &mut self.core.services.tape {
            tape.add(entry);
        }
    }
}

impl HostCall {
    /// Whether the journal needs this call, given the extent of the state that it records whole.
    fn is_needed<W>(&self, whole: Option<Extent>, core: &Core<W>) -> bool {
        match self {
            Self::CreateObject | Self::DestroyObject(_) => whole < Some(Extent::All),
            Self::EndScope(path) => core.scopes.by_path(path).is_some(),
            _ => whole < Some(Extent::Timers),
        }
    }
}
