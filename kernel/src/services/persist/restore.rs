//! From sections to a kernel. Everything is read and checked before anything changes.

use std::collections::HashSet;

use super::history::cause;
use super::parts::{InstallTarget, Loaded};
use super::{Save, Section, Snapshot, name};
use crate::base::codec::bytes::{StateError, whole};
use crate::base::codec::purpose::Purpose;
use crate::base::error::Error;
use crate::base::ids::ScopeId;
use crate::erased::WORD_BYTES;
use crate::event::stored::{NOT_REGISTERED, ScopeRow};
use crate::services::events::Restored;
use crate::services::persist::KernelState;
use crate::tick::context::Context;
use crate::tick::core::Core;
use crate::tick::events::ScopeNeeded;
use std::mem;
use std::sync::Arc;

pub(super) const NOT_OPENED: &str = "it is not open, and no listener of `scope.needed` opened it";

impl<W: 'static> KernelState<'_, W> {
    pub(crate) fn load(&mut self, world: &mut W, save: &Save) -> Result<(), Error> {
        self.put_back(world, &save.0, &Snapshot::default(), Purpose::Save)
    }

    pub(crate) fn restore(&mut self, world: &mut W, snapshot: &Snapshot) -> Result<(), Error> {
        self.put_back(world, &snapshot.sections, snapshot, Purpose::Snapshot)?;
        #[cfg(feature = "tables")]
        self.files.clone_from(&snapshot.files);
        Ok(())
    }

    pub(crate) fn put_back(
        &mut self,
        world: &mut W,
        sections: &[Section],
        copies: &Snapshot,
        purpose: Purpose,
    ) -> Result<(), Error> {
        if self.core.halted && purpose != Purpose::Journal {
            return Err(Error::ShutDown);
        }
        let loaded = match self.read_sections(sections, copies, purpose) {
            // A scope's listeners register their events.
            Err(StateError(cause)) if cause.ends_with(NOT_REGISTERED) => {
                let scopes = sections.iter().find(|section| section.name == name::SCOPES);
                let scopes = scopes.and_then(|section| whole::<Vec<_>>(&section.bytes.0).ok());
                self.ask_for_scopes(world, &scopes.unwrap_or_default());
                self.read_sections(sections, copies, purpose)
            }
            read => read,
        };
        let loaded = loaded.map_err(Error::cannot_load)?;
        if (loaded.roster.as_ref()).is_some_and(|roster| roster.disabled != self.core.disabled) {
            return Err(Error::cannot_load("a fault that disabled a callback lies between; replay up to there with a new kernel".into()));
        }
        self.take_host_writes(world, false);
        self.before_lending(world);
        // A journal's patch of the small parts stands for calls that left the checkpoints alone.
        if (loaded.time.as_ref()).is_some_and(|time| time.timers.is_some())
            || loaded.objects.is_some()
        {
            self.forget_history(cause::LOADED);
        }
        let halted = (loaded.roster.as_ref()).map_or(self.core.halted, |roster| roster.halted);
        self.set_halted(false);
        self.workers.wait_for_lockstep();
        self.dispatcher.renew_endings();
        let mut scopes = self
            .match_scopes(world, &loaded, purpose)
            .map_err(Error::cannot_load)?;
        if purpose == Purpose::Save {
            self.end_all_timers(world);
        }
        let has_sent = purpose != Purpose::Journal
            && (self.dispatcher).send_waiting(&mut Context::new(world, self.core));
        if purpose == Purpose::Save || has_sent {
            // A cleanup or a listener may have ended one.
            scopes = self
                .match_scopes(world, &loaded, purpose)
                .map_err(Error::cannot_load)?;
        }
        self.take_writes(world);
        self.core.feed_tap_before_replacing(world);
        self.install(
            loaded,
            InstallTarget {
                world,
                scopes: &scopes,
                purpose,
            },
        );
        if purpose != Purpose::Journal {
            self.copy_new_state_for_writer(world);
        }
        self.set_halted(halted || self.core.halted);
        self.close_if_halted();
        self.check_running(purpose).map_err(Error::cannot_load)
    }

    /// Refuses to go on if a listener, a clean-up or a destructor has halted the kernel. A replay repeats
    /// the halt instead.
    pub(super) fn check_running(&self, purpose: Purpose) -> Result<(), StateError> {
        match &self.core.crash {
            Some(fault) if purpose != Purpose::Journal => {
                Err(StateError(format!("the kernel has halted, since {fault}")))
            }
            _ => Ok(()),
        }
    }

    fn ask_for_scopes(&mut self, world: &mut W, scopes: &[ScopeRow]) {
        (scopes.iter()).for_each(|(path, audience, _)| self.ask_for_scope(world, path, audience));
    }

    /// Does nothing if it is open.
    pub(super) fn ask_for_scope(&mut self, world: &mut W, path: &Arc<str>, audience: &str) {
        if self.core.scopes.find(path, audience).is_none() {
            self.before_lending(world);
            let needed = || ScopeNeeded { path: path.clone() };
            (self.dispatcher).deliver_if_heard(&mut Context::new(world, self.core), None, needed);
        }
    }

    /// A replay may go back to before a halt.
    fn set_halted(&mut self, halted: bool) {
        let max_queue_bytes = if halted {
            0
        } else {
            self.rules.max_queue_bytes
        };
        self.core.halted = halted;
        self.core.max_queue_words = max_queue_bytes / WORD_BYTES;
    }

    /// Returns this kernel's scope for each of the table's, with the root first.
    fn match_scopes(
        &mut self,
        world: &mut W,
        loaded: &Loaded<W>,
        purpose: Purpose,
    ) -> Result<Vec<ScopeId>, StateError> {
        let owners = loaded.owners();
        let stored = loaded.scopes.as_ref().map_or(&[][..], |scopes| &scopes.0);
        let is_needed = |place| purpose != Purpose::Save || owners.contains(&place);
        let scopes = self.open_scopes(world, stored, purpose, &is_needed)?;
        if purpose != Purpose::Save {
            if (loaded.time.as_ref()).is_some_and(|time| time.timers.is_some()) {
                self.core.disown_timers();
            }
            self.end_other_scopes(world, &scopes, |_, _| {});
        }
        Ok(scopes)
    }

    /// Has the host open those that are not open. Returns this kernel's scope for each place, with the root first.
    fn open_scopes(
        &mut self,
        world: &mut W,
        rows: &[ScopeRow],
        purpose: Purpose,
        is_needed: &dyn Fn(u32) -> bool,
    ) -> Result<Vec<ScopeId>, StateError> {
        self.ask_for_scopes(world, rows);
        self.check_running(purpose)?;
        let mut scopes = vec![ScopeId::ROOT];
        for (place, (path, audience, _)) in (1..).zip(rows) {
            match self.core.scopes.find(path, audience) {
                None if is_needed(place) => {
                    return Err(StateError::from(NOT_OPENED).of("scope", path));
                }
                found => scopes.push(found.unwrap_or(ScopeId::NONE)),
            }
        }
        Ok(scopes)
    }

    /// Ends each scope that is not wanted, after `prepare`.
    pub(super) fn end_other_scopes(
        &mut self,
        world: &mut W,
        wanted: &[ScopeId],
        prepare: fn(&mut Core<W>, ScopeId),
    ) {
        let (cx, wanted) = (
            &mut Context::new(world, self.core),
            HashSet::<_>::from_iter(wanted),
        );
        for scope in
            (cx.core.scopes.table().places.into_keys()).filter(|scope| !wanted.contains(scope))
        {
            prepare(cx.core, scope);
            cx.end_scope(scope);
        }
        // Not `attend`: the cleanups of the timers that the host has cancelled wait for the step.
        self.dispatcher.end_doomed_scopes(cx);
    }

    /// Ends every timer, with its cleanup. No cleanup can schedule another meanwhile.
    pub(crate) fn end_all_timers(&mut self, world: &mut W) {
        let cx = &mut Context::new(world, self.core);
        let limit = cx.core.timers.set_limit(0);
        cx.core
            .end_timers(cx.core.timers.all(), crate::tick::timers::EndReason::Reset);
        self.dispatcher.renew_endings();
        self.dispatcher.attend(cx);
        cx.core.timers.set_limit(limit);
    }

    fn install(&mut self, mut loaded: Loaded<W>, mut target: InstallTarget<'_, W>) {
        let is_whole = loaded.objects.is_some();
        let lost_cvars = loaded
            .cvars
            .as_mut()
            .map(|cvars| mem::take(&mut cvars.lost));
        loaded.install(self, &mut target);
        self.core.attention = true;
        if is_whole {
            self.follow_columns_anew(target.world);
            let restored = || Restored {
                is_from_a_save: target.purpose == Purpose::Save,
                lost_cvars: lost_cvars.unwrap_or_default(),
            };
            let cx = &mut Context::new(target.world, self.core);
            self.dispatcher.deliver_if_heard(cx, None, restored);
            self.core.timers.free_cancelled();
        }
    }

    pub(crate) fn reset(&mut self, world: &mut W) {
        if self.core.halted {
            return;
        }
        self.take_host_writes(world, false);
        self.before_lending(world);
        self.forget_history(cause::LOADED);
        self.workers.wait_for_lockstep();
        self.end_all_timers(world);
        (self.dispatcher).send_waiting(&mut Context::new(world, self.core));
        self.take_writes(world);
        self.core.feed_tap_before_replacing(world);
        self.reset_parts();
        self.follow_columns_anew(world);
        self.copy_new_state_for_writer(world);
        self.close_if_halted();
    }
}
