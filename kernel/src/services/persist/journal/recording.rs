//! Starting and stopping a recording, and what it adds to a step.

use std::io::Write;
use std::path::Path;
use std::sync::Arc;
use std::{mem, thread};

use super::format::{JournalEntry, Preface, Probes, SetUp};
use super::series_sink::SeriesSink;
use super::sink::{self, JournalSink};
use super::tape::{Tape, TapeChunk, WriterThread};
use super::writer::{JournalWriter, Spent};
use super::{JournalConfig, JournalSeries, JournalSummary};
use crate::base::codec::READ_BACK_STACK_BYTES;
use crate::base::codec::bytes::{Blob, put};
use crate::base::codec::purpose::Purpose;
use crate::base::error::Error;
use crate::base::fault::{Culprit, FaultPolicy};
use crate::base::files;
use crate::base::rng::{Rng, mix};
use crate::base::time::Ticks;
use crate::erased::Kind;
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

fn probe_streams<'a>(streams: impl IntoIterator<Item = &'a Rng>) -> u64 {
    (streams.into_iter()).fold(0, |probe, rng| probe.wrapping_add(rng.clone().next_u64()))
}

impl<W: 'static> KernelState<'_, W> {
    pub(crate) fn record(
        &mut self,
        world: &W,
        path: &Path,
        config: JournalConfig,
    ) -> Result<(), Error> {
        self.start_recording(world, config, || {
            sink::create(path).map_err(files::failure(path))
        })
    }

    pub(crate) fn record_into(
        &mut self,
        world: &W,
        sink: Box<dyn Write + Send>,
        config: JournalConfig,
    ) -> Result<(), Error> {
        self.start_recording(world, config, || Ok(sink::stream(sink)))
    }

    /// `steps_before` are those of the earlier runs in the series.
    pub(crate) fn record_series(
        &mut self,
        world: &W,
        series: JournalSeries,
        steps_before: u64,
        config: JournalConfig,
    ) -> Result<(), Error> {
        self.check_can_record_series()?;
        let (mut lock, tick_rate_hz) = (None, self.rules.tick_rate_hz);
        self.start_recording(world, config, || {
            let (sink, folders_lock) = SeriesSink::open(series, steps_before, tick_rate_hz)?;
            lock = Some(folders_lock);
            Ok(Box::new(sink))
        })?;
        self.writer.lock = lock;
        self.core.unwatched().services.moving.waits_for_the_disk = true;
        (self.core.unwatched().services.tape.iter_mut()).for_each(|tape| tape.is_a_series = true);
        Ok(())
    }

    pub(crate) fn check_can_record_series(&self) -> Result<(), Error> {
        Error::check_room("recording", self.core.services.tape.iter().len(), 1)?;
        if self.rules.fault_policy == FaultPolicy::Disable {
            return Err(Error::cannot_store(
                "a series under `FaultPolicy::Disable`, since no state holds which callbacks are disabled".into(),
            ));
        }
        self.check_storable()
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
            // The next run then has no step to repeat, and may be of another build.
            if self.can_begin_a_file() {
                self.record_snapshot(world);
                self.add_entry(JournalEntry::Finish(None));
            }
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
        self.writer.lock = None;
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
        let preface = Preface {
            rules: self.rules.clone(),
            note: Blob(mem::take(&mut config.note)),
        };
        let set_up = SetUp {
            identity: self.core.objects.identity(),
            shapes: self.hashed_shapes(),
        };
        let (mut start, failure) = (Vec::new(), Arc::default());
        put(&(preface, set_up), &mut start).map_err(Error::cannot_store)?;
        let writer = JournalWriter::new(open()?, start, &config).map_err(Error::Spawn)?;
        let (chunks, arriving) = conduit(CHUNKS * Kind::of::<TapeChunk>().record_words());
        let (returning, spent) = ring(4 * CHUNKS * Kind::of::<Spent>().record_words());
        let tape = Tape::new(config, chunks, spent, Arc::clone(&failure));
        let run = move || writer.run(arriving, returning, &failure);
        *self.writer = WriterThread {
            thread: Some(
                thread::Builder::new()
                    .name("journal".into())
                    .stack_size(READ_BACK_STACK_BYTES)
                    .spawn(run)
                    .map_err(Error::Spawn)?,
            ),
            failure: None,
            lock: None,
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
        let is_due = snapshots | mem::take(&mut tape.is_state_wanted);
        // A replay could not seek past the fault that disabled a callback.
        let snapshots = snapshots && !tape.is_a_series && self.core.disabled == 0;
        let begins_a_file = is_due && self.can_begin_a_file();
        let probes = self.probes();
        let hash = (hashes || begins_a_file).then(|| self.hash_for_journal(world));
        self.record_client_ids(false);
        self.add_entry(JournalEntry::End(probes, hash.flatten()));
        if begins_a_file {
            self.add_entry(JournalEntry::Finish(None));
        }
        if begins_a_file || snapshots {
            self.record_snapshot(world);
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

    /// Not after a halt: the world may be half changed, and the file would push the last good one out.
    fn can_begin_a_file(&self) -> bool {
        !self.core.halted && (self.core.services.tape.iter()).any(|tape| tape.is_a_series)
    }

    fn record_snapshot(&mut self, world: &W) {
        self.record_sections(world, Extent::All, |state| {
            JournalEntry::State(state, false)
        });
    }

    /// So that a run which recovers this one gives no client an id that the world knows.
    fn record_client_ids(&mut self, is_for_a_state: bool) {
        let services = &mut self.core.services;
        let first = services.outbound.run.client_ids.first_unused().0;
        if let Some(tape) = &mut services.tape
            && (mem::replace(&mut tape.first_unused_client, first) != first || is_for_a_state)
        {
            tape.add(JournalEntry::FirstUnusedClient(first));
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
        }
        let entry = entry(sections);
        self.record_client_ids(matches!(entry, JournalEntry::State(..)));
        self.add_entry(entry);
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
        let is_halted = self.core.halted;
        if let Some(tape) = &mut self.core.services.tape {
            if is_halted {
                tape.add(JournalEntry::Halted);
            }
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
