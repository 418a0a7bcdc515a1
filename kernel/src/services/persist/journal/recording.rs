//! Starting and stopping a recording, and what it adds to a step.

use std::io::Write;
use std::path::Path;
use std::sync::Arc;
use std::{mem, thread};

use super::format::{JournalEntry, Preface, Probes, SetUp};
use super::series_sink::SeriesSink;
use super::sink::{self, JournalSink};
use super::tape::{CHUNKS_WITH_SAVES, Tape, TapeChunk, WriterThread};
use super::writer::{JournalWriter, Spent};
use super::{JournalConfig, JournalSeries, JournalSummary};
use crate::base::codec::READ_BACK_STACK_BYTES;
use crate::base::codec::bytes::{Blob, put};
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
use crate::services::persist::{Extent, SetUpFilter};
use crate::tick::calls::HostCall;
use crate::tick::core::Core;
use crate::tick::events::Alert;
use crate::tick::hooks::Hooks;
use crate::tick::lanes::conduit;
use crate::tick::passage::Passage;

/// The writer returns each chunk as it is done, and frees its place in the ring only after the others that it has found there.
const RING_CHUNKS: usize = 2 * CHUNKS_WITH_SAVES + 1;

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
        (self.core.unwatched().services.object_sections).note_world_changed();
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
            self.record_finish(world);
            self.drop_tape();
        }
        let thread = self.writer.thread.take().ok_or("there is none".to_owned());
        let joined = thread.and_then(|thread| {
            thread
                .join()
                .unwrap_or(Err("its thread panicked".to_owned()))
        });
        self.writer.lock = None;
        let summary = self.writer.failure.take().map_or(joined, Err);
        Ok(JournalSummary {
            large_sections: mem::take(&mut self.writer.large_sections),
            ..summary.map_err(|cause| Error::Recording { cause })?
        })
    }

    fn drop_tape(&mut self) {
        if let Some(tape) = self.core.services.tape.take() {
            self.writer.failure = tape.failure();
            self.writer.large_sections = tape.plain.ever_too_large.iter().cloned().collect();
        }
        self.stop_mirroring();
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
        let first_state = self.prepare_first_state(world)?;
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
        let writer = JournalWriter::new(open()?, start, &config, Arc::clone(&failure))
            .map_err(Error::Spawn)?;
        let (chunks, arriving) = conduit(RING_CHUNKS * Kind::of::<TapeChunk>().record_words());
        // The writer may empty the ring just after the tick has looked for spent chunks, and then once more.
        let (returning, spent) = ring(2 * RING_CHUNKS * Kind::of::<Spent>().record_words());
        let tape = Tape::new(config, chunks, spent, failure);
        let run = move || writer.run(arriving, returning);
        *self.writer = WriterThread {
            thread: Some(
                thread::Builder::new()
                    .name("journal".into())
                    .stack_size(READ_BACK_STACK_BYTES)
                    .spawn(run)
                    .map_err(Error::Spawn)?,
            ),
            failure: None,
            large_sections: Vec::new(),
            lock: None,
        };
        self.core.services.tape = Some(Box::new(tape));
        self.record_first_state(world, first_state);
        self.turn_tape();
        self.forget_marks();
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
        let steps = tape.steps;
        let is_due = |Ticks(period)| period > 0 && steps.is_multiple_of(period);
        if is_due(JournalConfig::HASH_EVERY) {
            self.measure_plain_sections(world);
        }
        let Some(tape) = &mut self.core.services.tape else {
            return;
        };
        let hashes = is_due((tape.config.hash_every).unwrap_or(JournalConfig::HASH_EVERY));
        let snapshots = match tape.config.snapshot_every {
            None => is_due(JournalConfig::SNAPSHOT_EVERY) && tape.plain.too_large.is_empty(),
            Some(period) => is_due(period),
        };
        let measures = !tape.plain.too_large.is_empty() && mem::take(&mut tape.is_size_wanted);
        // A series keeps to its limits, whatever that costs.
        let is_due = snapshots | mem::take(&mut tape.is_state_wanted);
        // A replay could not seek past the fault that disabled a callback.
        let snapshots = snapshots && !tape.is_a_series && self.core.disabled == 0;
        let begins_a_file = is_due && self.can_begin_a_file();
        let probes = self.probes();
        self.record_step_hash(world);
        let hash = (hashes || begins_a_file).then(|| self.hash_for_journal(world));
        self.record_client_ids(false);
        self.add_entry(JournalEntry::End(probes, hash.flatten()));
        if begins_a_file {
            self.add_entry(JournalEntry::Finish(None));
        }
        if begins_a_file || snapshots {
            self.record_snapshot(world);
        } else if measures {
            self.have_state_measured(world);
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
            self.drop_tape();
            (self.dispatcher).announce(self.core, || Alert::new(format!("the journal: {message}")));
            self.core.report(Culprit::Journal, message);
        }
    }

    /// Not after a halt: the world may be half changed, and the file would push the last good one out.
    pub(super) fn can_begin_a_file(&self) -> bool {
        !self.core.halted && (self.core.services.tape.iter()).any(|tape| tape.is_a_series)
    }

    /// So that a run which recovers this one gives no client an id that the world knows.
    pub(super) fn record_client_ids(&mut self, is_for_a_state: bool) {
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
                let sections = &mut self.core.unwatched().services.object_sections;
                sections.has_host_writes |= sections.have_writes(world);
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
            tape.has_a_new_state = false;
            tape.has_open_frame = false;
            tape.hand_over();
        }
    }

    /// Whether the host has changed a value or a record since the last call.
    fn take_mark_of_values(&mut self) -> bool {
        let core = self.core.unwatched();
        let sections = &mut core.services.object_sections;
        // Only its marks and its objects tell that the host has changed a record.
        mem::take(&mut sections.has_host_writes)
            | (sections.has_records && core.objects.unwatched().take_news_for_recording())
    }

    /// For changes that the journal holds already.
    pub(crate) fn forget_marks(&mut self) {
        self.take_marks();
        self.take_mark_of_values();
    }

    /// Records what the host has done since the last step.
    pub(super) fn record_calls(&mut self, world: &W) {
        let marked = self.take_marks();
        if let Some(tape) = self.tape_for_writing()
            && let Some(hash) = tape.check.take()
        {
            tape.add(JournalEntry::Check(hash));
            tape.has_open_frame = false;
        }
        self.record_changes(world, marked);
    }

    fn record_changes(&mut self, world: &W, marked: Option<Extent>) {
        let Some(mut tape) = self.core.services.tape.take() else {
            return;
        };
        let has_values = self.take_mark_of_values();
        if has_values {
            tape.last_values_step = Some(tape.steps);
        }
        // A mirror that has missed steps cannot tell which values the host has taken away.
        let marked = marked.max((has_values && tape.is_swamped).then_some(Extent::All));
        if marked == Some(Extent::All) && mem::take(&mut tape.has_open_frame) {
            tape.add(JournalEntry::Check(None));
        }
        let mut calls = mem::take(&mut tape.calls);
        (calls
            .drain(..)
            .filter(|call| call.is_needed(marked, self.core)))
        .for_each(|call| tape.add(JournalEntry::Call(call)));
        tape.calls = calls;
        self.core.services.tape = Some(tape);
        if marked < Some(Extent::All) {
            if has_values {
                self.record_values(world);
            }
            self.record_writes(world);
        }
        if let Some(extent) = marked {
            self.record_hosts_sections(world, extent);
        }
    }

    pub(super) fn or_stop<T>(
        &mut self,
        work: impl FnOnce(&mut Self) -> Result<T, Error>,
    ) -> Option<T> {
        let outcome = work(self);
        if let Some((error, tape)) = outcome.as_ref().err().zip(self.core.services.tape.as_mut()) {
            tape.fail(error.to_string());
        }
        outcome.ok()
    }

    pub(super) fn add_entry(&mut self, entry: JournalEntry) {
        if let Some(tape) = self.tape_for_writing() {
            tape.add(entry);
        }
    }

    /// It has been told of any halt.
    pub(super) fn tape_for_writing(&mut self) -> Option<&mut Tape> {
        let core = self.core.unwatched();
        let tape = core.services.tape.as_deref_mut()?;
        if core.halted {
            tape.add(JournalEntry::Halted);
        }
        Some(tape)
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
