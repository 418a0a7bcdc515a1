//! Putting hashes, states and saves on the tape, with as little of the work on the tick as can be.

use std::sync::{Arc, mpsc};

use super::format::JournalEntry;
use super::plain_sections::PlainSections;
use super::step_hash::SectionDigest;
use super::tasks::{MirrorTask, Update};
use crate::base::codec::purpose::Purpose;
use crate::base::error::Error;
use crate::services::persist::draft::Draft;
use crate::services::persist::mirror::Occasion;
use crate::services::persist::saving::FinishSave;
use crate::services::persist::{Extent, KernelState, Section, SetUpFilter, StateHash};

/// A draft is small however long the writer will need for it. So while it has this many of the host's making, the tick
/// encodes the next itself, which counts toward the backlog.
const MAX_DRAFTS_OF_THE_HOST: usize = 2;

fn jump(state: Vec<Section>) -> JournalEntry {
    JournalEntry::State(state, true)
}

fn checkpoint(state: Vec<Section>) -> JournalEntry {
    JournalEntry::State(state, false)
}

pub(super) struct FirstState(Draft, PlainSections);

impl<W: 'static> KernelState<'_, W> {
    /// Does what may refuse, before there is a file.
    pub(super) fn prepare_first_state(&mut self, world: &W) -> Result<FirstState, Error> {
        let draft = self.draft(world, Purpose::Journal, Extent::All, &|_| true)?;
        let mut plain = PlainSections::default();
        plain.measure(&self.schema.sections, world, &self.core.objects)?;
        plain.look(&self.schema.sections, world, &self.core.objects, drop)?;
        Ok(FirstState(draft, plain))
    }

    pub(super) fn record_first_state(&mut self, world: &W, FirstState(draft, plain): FirstState) {
        if let Some(tape) = self.tape_for_writing() {
            tape.plain = plain;
        }
        self.stop_mirroring();
        self.update_mirror(world, Occasion::Settled);
        self.record_client_ids(true);
        self.add_task(MirrorTask::RecordSections(draft, jump, None));
    }

    pub(super) fn measure_plain_sections(&mut self, world: &W) {
        self.or_stop(|state| {
            let core = state.core.unwatched();
            (core.services.tape.iter_mut()).try_for_each(|tape| {
                (tape.plain).measure(&state.schema.sections, world, &core.objects)
            })
        });
    }

    /// Takes the watched ones as they are for recorded.
    pub(super) fn look_at_plain_sections(&mut self, world: &W) {
        self.or_stop(|state| {
            let core = state.core.unwatched();
            (core.services.tape.iter_mut()).try_for_each(|tape| {
                (tape.plain).look(&state.schema.sections, world, &core.objects, drop)
            })
        });
    }

    pub(super) fn record_step_hash(&mut self, world: &W) {
        self.look_at_plain_sections(world);
        let Some(tape) = &mut self.core.services.tape else {
            return;
        };
        let was_swamped = tape.is_swamped;
        if tape.check_if_swamped() {
            return self.stop_mirroring();
        } else if was_swamped {
            let update = self.or_stop(|state| state.take_update(world, Occasion::Settled));
            return (update.into_iter()).for_each(|it| self.add_task(MirrorTask::CatchUp(it)));
        }
        let task = self.or_stop(|state| {
            let mut update = state.take_update(world, Occasion::Settled)?;
            let digests = &mut update.digests;
            let add = |name: &str, digest| digests.push(SectionDigest::new(name, digest));
            let mut is_whole =
                (state.each_small_digest(SetUpFilter::All, add)).map_err(Error::cannot_store)?;
            if let Some(tape) = &state.core.services.tape {
                is_whole &= tape.plain.add_digests(&state.schema.sections, digests);
            }
            Ok(MirrorTask::ApplyStep(update, is_whole))
        });
        task.into_iter().for_each(|task| self.add_task(task));
    }

    /// Of what the steps' hashes may leave out, as far as there is time. If the host has asked for hashes, it is of all.
    pub(super) fn hash_for_journal(&mut self, world: &W) -> Option<StateHash> {
        let tape = self.core.services.tape.as_ref()?;
        if tape.config.hash_every.is_some() {
            return self.whole_hash(world);
        }
        let too_large = tape.plain.too_large.clone();
        let is_wanted = |name: &str| too_large.iter().all(|large| large != name);
        let draft =
            self.or_stop(|state| state.draft(world, Purpose::Hash, Extent::All, &is_wanted))?;
        Some(StateHash::of(&draft.into_encoded()))
    }

    fn whole_hash(&mut self, world: &W) -> Option<StateHash> {
        let sections = self.or_stop(|state| state.hashed_sections(world, SetUpFilter::All))?;
        Some(StateHash::of(&sections))
    }

    /// At the end of a step.
    pub(super) fn record_snapshot(&mut self, world: &W) {
        self.update_swamped_mirror(world);
        self.record_drafted(world, Extent::All, checkpoint, None);
    }

    /// At the end of a step. With no snapshots, the writer would not learn how much room a save needs by now.
    pub(super) fn have_state_measured(&mut self, world: &W) {
        self.update_swamped_mirror(world);
        let draft = self.or_stop(|it| it.draft(world, Purpose::Journal, Extent::All, &|_| true));
        (draft.into_iter()).for_each(|draft| self.add_task(MirrorTask::Measure(draft)));
    }

    fn update_swamped_mirror(&mut self, world: &W) {
        if (self.core.services.tape.iter()).any(|tape| tape.is_swamped) {
            self.update_mirror(world, Occasion::Settled);
        }
    }

    /// For a call that has replaced the state, and so takes its time already. It spares the next step the copy.
    pub(in crate::services::persist) fn copy_new_state_for_writer(&mut self, world: &W) {
        // Only once between two steps, since such copies would pile up on the tape.
        if let Some(tape) = self.tape_for_writing()
            && !tape.is_swamped
            && !std::mem::replace(&mut tape.has_a_new_state, true)
        {
            self.update_mirror(world, Occasion::Settled);
        }
    }

    /// Records sections as the host's calls between two steps have left them.
    pub(super) fn record_hosts_sections(&mut self, world: &W, extent: Extent) {
        let Some(tape) = self.tape_for_writing() else {
            return;
        };
        let is_writer_busy = Arc::strong_count(&tape.drafts) > MAX_DRAFTS_OF_THE_HOST;
        let token = tape.drafts.clone();
        let mut entry: fn(_) -> _ = JournalEntry::Patch;
        if extent == Extent::All {
            entry = jump;
            tape.plain.forget_sizes();
            self.measure_plain_sections(world);
            self.update_mirror(world, Occasion::Settled);
        } else if extent == Extent::Timers {
            self.update_mirror(world, Occasion::BetweenSteps);
        }
        match extent < Extent::Content || is_writer_busy {
            true => self.record_encoded(world, extent, entry),
            false => self.record_drafted(world, extent, entry, Some(token)),
        }
    }

    /// The last hash and the last state are of the kernel and the world themselves, and show whether the mirror was right.
    pub(super) fn record_finish(&mut self, world: &W) {
        let hash = self.whole_hash(world);
        self.add_entry(JournalEntry::Finish(hash.clone()));
        // The next run then has no step to repeat, and may be of another build.
        if self.can_begin_a_file() {
            self.record_encoded(world, Extent::All, checkpoint);
            self.add_entry(JournalEntry::Finish(None));
        }
        if let Some(hash) = hash.filter(|_| !self.core.halted) {
            self.update_mirror(world, Occasion::Settled);
            let draft =
                self.or_stop(|state| state.draft(world, Purpose::Hash, Extent::All, &|_| false));
            if let Some(draft) = draft {
                self.add_task(MirrorTask::Compare(draft, hash));
            }
        }
    }

    fn record_drafted(
        &mut self,
        world: &W,
        extent: Extent,
        entry: fn(Vec<Section>) -> JournalEntry,
        token: Option<Arc<()>>,
    ) {
        let draft = self.or_stop(|state| state.draft(world, Purpose::Journal, extent, &|_| true));
        if let Some(draft) = draft {
            self.record_sections(extent, MirrorTask::RecordSections(draft, entry, token));
        }
    }

    fn record_encoded(
        &mut self,
        world: &W,
        extent: Extent,
        entry: fn(Vec<Section>) -> JournalEntry,
    ) {
        let captured =
            self.or_stop(|state| state.capture(world, Purpose::Journal, extent, SetUpFilter::All));
        if let Some(draft) = captured.map(|captured| Draft::of(captured.sections)) {
            self.record_sections(extent, MirrorTask::RecordSections(draft, entry, None));
        }
    }

    fn record_sections(&mut self, extent: Extent, task: MirrorTask) {
        self.record_client_ids(extent == Extent::All);
        self.add_task(task);
        if let Some(tape) = self.tape_for_writing().filter(|_| extent >= Extent::Timers) {
            tape.known_checkpoints = 0;
        }
    }

    pub(in crate::services::persist) fn can_writer_finish_a_save(&mut self) -> bool {
        let tape = &mut self.core.unwatched().services.tape;
        tape.as_mut().is_some_and(|tape| tape.has_room_for_a_save())
    }

    pub(in crate::services::persist) fn have_writer_finish_save(
        &mut self,
        world: &W,
        draft: Draft,
    ) -> Result<FinishSave, Error> {
        // After an error the mirror would lack changes, so it is told all again.
        let update = (self.take_update(world, Occasion::BetweenSteps))
            .inspect_err(|_| self.stop_mirroring())?;
        let (saver, finished) = mpsc::sync_channel(1);
        if let Some(tape) = self.tape_for_writing() {
            tape.add_task(MirrorTask::Apply(update));
            tape.add_task(MirrorTask::FinishSave(draft, saver));
            tape.hand_over_a_save();
        }
        let lost = |_| Err("the journal's thread has panicked".into());
        Ok(Box::new(move || finished.recv().unwrap_or_else(lost)))
    }

    fn take_update(&mut self, world: &W, occasion: Occasion) -> Result<Box<Update>, Error> {
        let tape = self.core.unwatched().services.tape.as_mut();
        let mut update = tape.map(|tape| tape.new_update()).unwrap_or_default();
        self.take_changes(world, occasion, &mut update.changes)?;
        Ok(update)
    }

    pub(super) fn update_mirror(&mut self, world: &W, occasion: Occasion) {
        if let Some(update) = self.or_stop(|state| state.take_update(world, occasion)) {
            self.add_task(MirrorTask::Apply(update));
        }
    }

    pub(super) fn add_task(&mut self, task: MirrorTask) {
        if let Some(tape) = self.tape_for_writing() {
            tape.add_task(task);
        }
    }
}
