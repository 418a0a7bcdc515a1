//! Going back to a checkpoint.

use super::small::SmallParts;
use super::{Checkpoint, cause};
use crate::base::codec::bytes::StateError;
use crate::base::codec::purpose::Purpose;
use crate::base::error::Error;
use crate::base::fault::Culprit;
use crate::base::ids::ScopeId;
use crate::base::object_id::ObjectId;
use crate::services::content::handlers::ReadHandlers;
use crate::services::events::Restored;
use crate::services::persist::KernelState;
use crate::services::persist::sections::Install;
use crate::tick::context::Context;

/// What a [rollback](crate::Kernel::roll_back) has done to the objects. Both lists are in the order of the slots.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Rollback<'a> {
    /// Those that had been destroyed since the checkpoint, and live again.
    pub made: &'a [ObjectId],
    /// Those that had been created since, and are gone. A later step may give the same handles to other objects.
    pub ended: &'a [ObjectId],
}

impl super::History {
    pub(crate) fn last_rollback(&self) -> Rollback<'_> {
        Rollback {
            made: &self.lives.made,
            ended: &self.lives.ended,
        }
    }
}

/// What the host's callbacks have been run for, ahead of a rollback.
struct Prepared {
    has_sent: bool,
    /// The scopes that had ended, and are open again. `None` if no scope has changed.
    reopened: Option<Vec<ScopeId>>,
}

/// An error if the host's code has panicked in a section, which is then not as it was.
type Undone = Result<(), Error>;

/// The plain sections that have been decoded, each with its place among the host's sections.
type DecodedSections<W> = Vec<(usize, Install<W>)>;

impl<W: 'static> KernelState<'_, W> {
    pub(crate) fn roll_back(&mut self, world: &mut W, checkpoint: Checkpoint) -> Result<(), Error> {
        let undone = self.undo_to(world, checkpoint)?;
        self.announce_rollback(world);
        undone?;
        (self.check_running(Purpose::Snapshot)).map_err(Error::cannot_load)
    }

    pub(crate) fn announce_rollback(&mut self, world: &mut W) {
        self.record_announcement(world, |state, world| {
            state.core.attention = true;
            let restored = || Restored {
                is_from_a_save: false,
                lost_cvars: Vec::new(),
            };
            let cx = &mut Context::new(world, state.core);
            state.dispatcher.deliver_if_heard(cx, None, restored);
            // No state holds a scope that is about to end.
            state.dispatcher.end_doomed_scopes(cx);
            state.core.timers.free_cancelled();
        });
        self.close_if_halted();
    }

    /// An error is a refusal, with the state as it was.
    pub(crate) fn undo_to(
        &mut self,
        world: &mut W,
        checkpoint: Checkpoint,
    ) -> Result<Undone, Error> {
        if !self.core.brand.admits(checkpoint.brand) {
            return Err(Error::Foreign { what: "checkpoint" });
        }
        let newer = self.find_running(world, checkpoint)?;
        let decoded = self.read_plain_sections(newer)?;
        let tape = self.begin_recording_rollback(world, newer);
        let outcome = self.go_back(world, (checkpoint, newer), decoded);
        if let Some(tape) = tape {
            self.end_recording_rollback(
                world,
                tape,
                matches!(outcome, Ok(Ok(()))).then_some(newer),
            );
        }
        outcome
    }

    fn go_back(
        &mut self,
        world: &mut W,
        (checkpoint, newer): (Checkpoint, usize),
        decoded: DecodedSections<W>,
    ) -> Result<Undone, Error> {
        self.before_lending(world);
        self.workers.wait_for_lockstep();
        let prepared = self.prepare_by_callbacks(world, newer)?;
        let has_reopened = prepared.reopened.as_ref().is_some_and(|it| !it.is_empty());
        let outcome = self.finish_rollback(world, (checkpoint, newer), prepared, decoded);
        if outcome.is_err() && has_reopened {
            // The scopes' new listeners could no longer be told from their old ones.
            self.forget_history(cause::HALF_UNDONE);
        }
        outcome
    }

    fn finish_rollback(
        &mut self,
        world: &mut W,
        (checkpoint, newer): (Checkpoint, usize),
        prepared: Prepared,
        decoded: DecodedSections<W>,
    ) -> Result<Undone, Error> {
        let newer = match prepared.has_sent || prepared.reopened.is_some() {
            true => self.find_running(world, checkpoint)?,
            false => newer,
        };

        let mut checkpoints = std::mem::take(&mut self.history.checkpoints);
        let place = checkpoints.len() - 1 - newer;
        let then = checkpoints.iter_mut().nth(place);
        let read = then.map(|then| self.read_parts(then)).transpose();
        let undone = read.map(|read| {
            let both = read.zip(checkpoints.back_to(newer));
            both.map_or(Ok(()), |(read, then)| {
                self.undo_listeners(then, prepared.reopened.as_deref().unwrap_or_default());
                self.undo(world, then, read, decoded, newer)
            })
        });
        self.history.checkpoints = checkpoints;
        let undone = (undone.map_err(Error::cannot_load)?).and(
            self.with_object_sections(|section, objects| section.roll_back(world, newer, objects)),
        );
        if undone.is_err() {
            self.forget_history(cause::REPLACED);
        }
        Ok(undone)
    }

    /// Ends the pass, and returns how many checkpoints are newer.
    fn find_running(&mut self, world: &mut W, checkpoint: Checkpoint) -> Result<usize, Error> {
        self.end_host_pass(world);
        match self.core.halted {
            true => Err(Error::ShutDown),
            false => self.history.find(checkpoint),
        }
    }

    /// Does what needs the host's callbacks, which may change anything.
    fn prepare_by_callbacks(&mut self, world: &mut W, newer: usize) -> Result<Prepared, Error> {
        self.dispatcher.renew_endings();
        let has_sent = self.has_waiting_events()
            && (self.dispatcher).send_waiting(&mut Context::new(world, self.core));
        let then = self.history.checkpoints.before(newer);
        let listener_changes = then.map_or(0, |then| then.listener_changes);
        let scopes = (then.and_then(|then| then.scopes.clone()))
            .filter(|then| !then.are_the_open_ones(&self.core.scopes));
        let reopened =
            scopes.map(|scopes| self.bring_back_scopes(world, &scopes, listener_changes));
        let reopened = reopened.transpose().map_err(Error::cannot_load)?;
        self.take_writes(world);
        self.core.feed_tap_before_replacing(world);
        Ok(Prepared { has_sent, reopened })
    }

    fn read_plain_sections(&self, newer: usize) -> Result<DecodedSections<W>, Error> {
        let then = self.history.checkpoints.before(newer);
        let copies = then.map_or(&[][..], |then| &then.sections);
        let mut decoded = Vec::new();
        for (place, (section, copy)) in self.schema.sections.iter().zip(copies).enumerate() {
            if section.by_object.is_none() {
                let install = StateError::catch(|| section.field.read_copy(copy))
                    .map_err(|error| Error::cannot_load(error.of("section", &section.name)))?;
                decoded.extend(install.map(|install| (place, install)));
            }
        }
        Ok(decoded)
    }

    /// Runs the host's code that may refuse, before anything has changed. `None` if there are no handlers.
    fn read_parts(&mut self, then: &mut SmallParts) -> Result<Option<ReadHandlers>, StateError> {
        let (copy, raw_types) = (&mut self.history.in_flight, self.dispatcher.declarations());
        then.in_flight.copy_to(copy, raw_types)?;
        (self.workers).check(&copy.workers, &self.schema.obsolete)?;
        let is_in_use = self.core.services.handlers.book.is_in_use();
        let read = || (self.core).read_handlers_copy(&then.handlers, &mut self.history.scratch);
        is_in_use.then(read).transpose()
    }

    /// All but the sections that are kept by object. It fails only if the host's code panics in a plain one.
    fn undo(
        &mut self,
        world: &mut W,
        then: &SmallParts,
        handlers: Option<ReadHandlers>,
        decoded: DecodedSections<W>,
        newer: usize,
    ) -> Result<(), Error> {
        let received = self.abandon_in_flight();
        self.undo_tick(then, newer);
        let sections = self.undo_plain_sections(world, then, decoded);
        if let Some(data) = then.data.clone() {
            crate::base::undo::drop_copy(self.core.services.data.install(data));
        }
        #[cfg(feature = "tables")]
        self.files.clone_from(&then.files);
        if let Some(handlers) = handlers {
            self.core.install_handlers_copy(&then.handlers, handlers);
        }
        if let Some(values) = &then.cvars
            && !self.core.services.cvars.has_values(values)
        {
            self.core.services.cvars.install(values);
        }
        self.install_in_flight(received);
        self.core.services.tapping.note_rollback();
        sections
    }

    fn undo_listeners(&mut self, then: &SmallParts, reopened: &[ScopeId]) {
        if (self.dispatcher).roll_back_listeners(self.core, then.listener_changes, reopened) {
            self.report_unrepeatable("listeners");
        }
    }

    /// For a rollback that a journal holds as the state after it, of which closures are no part.
    pub(super) fn report_unrepeatable(&mut self, what: &str) {
        if self.core.services.tape.is_some() {
            let message = format!(
                "a rollback has undone what steps did to the {what}, and a replay cannot: \
                add listeners and clean-ups only as a scope opens, and open it for `scope.needed` too"
            );
            self.core.report(Culprit::Journal, message);
        }
    }

    fn undo_tick(&mut self, then: &SmallParts, newer: usize) {
        let core = &mut **self.core;
        core.newest_tick = core.newest_tick.max(core.tick);
        core.set_tick(then.tick);
        core.has_begun = then.has_begun;
        core.paused = then.paused;
        if let Some((own, modules)) = then.streams.split_first() {
            core.rng = own.clone();
            self.modules.set_streams_in_order(&core.seed, modules);
        }
        core.objects.roll_back(newer, &mut self.history.lives);
        let scopes = &core.scopes;
        (core.timers).roll_back(newer, &|scope| scopes.is_open(scope), &|scope| {
            scopes.path_of(scope)
        });
    }

    fn undo_plain_sections(
        &mut self,
        world: &mut W,
        then: &SmallParts,
        decoded: DecodedSections<W>,
    ) -> Result<(), Error> {
        let (mut outcome, mut decoded) = (Ok(()), decoded.into_iter().peekable());
        for (place, (section, copy)) in self.schema.sections.iter().zip(&then.sections).enumerate()
        {
            let put_back = || match decoded.next_if(|&(next, _)| next == place) {
                Some((_, install)) => {
                    install(world, &self.core.objects);
                    Ok(())
                }
                None => section.field.put_back(world, copy),
            };
            if section.by_object.is_none()
                && let Err(error) = StateError::catch(put_back)
            {
                let name = section.name.as_str().into();
                self.core.fault(Culprit::Section { name }, error.0.clone());
                outcome = Err(Error::cannot_load(error.of("section", &section.name)));
            }
        }
        outcome
    }
}
