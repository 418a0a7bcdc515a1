//! Checkpoints, rollbacks and the running hash: the state at the cost of what has changed.
//!
//! The large parts log what they were before each change: the [`columns`], the objects and the timers. The
//! [`small`] ones are copied. Time is cut into *passes*, and a part logs each thing once in a pass. A pass ends with each
//! step, and whenever the host asks for anything here.
//!
//! Nothing is logged until the first checkpoint or running hash.

mod columns;
mod in_flight;
mod listeners;
mod records;
mod rolling_back;
mod running_hash;
mod scopes;
mod small;

use std::fmt;

pub(crate) use columns::{
    ColumnPlace, ObjectSection, ObjectSections, TrackedField, TrackedSection,
};
pub(crate) use records::{RecordAccess, RecordSection, RecordsField};
pub use rolling_back::Rollback;
pub use running_hash::RunningHash;
pub(crate) use running_hash::sum_by_name;

use super::KernelState;
use super::journal::ReplayMirror;
use crate::base::brand::Brand;
use crate::base::error::Error;
use crate::base::fault::contain;
use crate::base::settings::HistoryLimits;
use crate::base::time::Tick;
use crate::base::undo::Checkpoints;
use crate::services::content::cvars::CvarsCopy;
use crate::tick::objects::UndoneLives;
use columns::PassNews;
use scopes::ScopesThen;
use small::{SharedCopies, SmallParts};

/// A moment that a kernel can [roll back](crate::Kernel::roll_back) to. It is only a handle, for the kernel that gave it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Checkpoint {
    serial: u64,
    tick: Tick,
    brand: Brand,
}

impl Checkpoint {
    /// The kernel's tick at that moment.
    pub fn tick(self) -> Tick {
        self.tick
    }
}

impl fmt::Debug for Checkpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Checkpoint")
            .field("tick", &self.tick)
            .finish_non_exhaustive()
    }
}

/// Why a checkpoint is gone.
pub(crate) mod cause {
    pub(super) const TOO_OLD: &str = "it is older than `max_history_steps`";
    pub(super) const TOO_LARGE: &str = "the changes since then take more than `max_history_bytes`";
    pub(super) const UNDONE: &str = "a rollback has gone back beyond it";
    pub(super) const REPLACED: &str =
        "a tracked column has been replaced as a whole, or has panicked";
    pub(super) const CLONE_PANICKED: &str = "the `clone` of a timer's payload has panicked";
    pub(in crate::services::persist) const LOADED: &str =
        "a load, a restore or a reset has replaced the state";
    pub(super) const HALF_UNDONE: &str = "a rollback has failed after it opened a scope again";
    pub(super) const MOVED: &str = "an object has moved between this kernel and another";
    pub(crate) const SECTION_ADDED: &str = "a section has been added";
    pub(crate) const RECOVERED: &str = "it was an earlier run's";
    pub(crate) const FORGOTTEN: &str = "`forget_history` was called";
}

pub(crate) struct History {
    pub(crate) limits: HistoryLimits,
    checkpoints: Checkpoints<SmallParts>,
    shared: (SharedCopies<ScopesThen>, SharedCopies<CvarsCopy>),
    next_serial: u64,
    /// The checkpoints with serials below this have been dropped from the old end, the last of them for that cause.
    dropped: (u64, &'static str),
    /// The large parts are logging their changes.
    is_logging: bool,
    /// There once it has been asked for.
    hash: Option<RunningHash>,
    /// There from a replay's first state until a step that is not replayed.
    pub(crate) mirror_of_replay: Option<Box<ReplayMirror>>,
    lives: UndoneLives,
    /// What a rollback is about to put in flight.
    in_flight: in_flight::InFlight,
    /// For the bytes of a section in the host's own format, of the handlers' tables, or of what is being hashed.
    scratch: Vec<u8>,
}

impl History {
    pub(crate) fn new(limits: HistoryLimits) -> Self {
        Self {
            limits,
            checkpoints: Checkpoints::default(),
            shared: Default::default(),
            next_serial: 0,
            dropped: (0, cause::UNDONE),
            is_logging: false,
            hash: None,
            mirror_of_replay: None,
            lives: UndoneLives::default(),
            in_flight: Default::default(),
            scratch: Vec::new(),
        }
    }

    #[inline(always)]
    pub(crate) fn is_logging(&self) -> bool {
        self.is_logging
    }

    /// How many checkpoints it has.
    pub(crate) fn len(&self) -> usize {
        self.checkpoints.len()
    }

    pub(crate) fn newest_at(&self, tick: Tick, brand: Brand) -> Option<Checkpoint> {
        let serial = self
            .checkpoints
            .iter()
            .rfind(|then| then.tick == tick)?
            .serial;
        Some(Checkpoint {
            serial,
            tick,
            brand,
        })
    }

    /// How many checkpoints are newer than this one.
    fn find(&self, checkpoint: Checkpoint) -> Result<usize, Error> {
        let mut newest_first = self.checkpoints.iter().rev();
        (newest_first.position(|then| then.serial == checkpoint.serial)).ok_or(
            Error::CheckpointGone {
                tick: checkpoint.tick,
                cause: if checkpoint.serial < self.dropped.0 {
                    self.dropped.1
                } else {
                    cause::UNDONE
                },
            },
        )
    }
}

impl<W: 'static> KernelState<'_, W> {
    /// Turns the writes of the kernel's callbacks into marks.
    #[inline]
    pub(crate) fn take_writes(&mut self, world: &mut W) {
        if !self.core.services.object_sections.is_empty() {
            self.end_pass_of_columns(world, true);
        }
    }

    /// The same for what the host has written between two steps, which a journal must be told of.
    #[inline]
    pub(crate) fn take_host_writes(&mut self, world: &mut W, is_final: bool) {
        if self.core.services.object_sections.is_empty() {
            return;
        }
        match self.end_pass_of_columns(world, is_final) {
            PassNews::None => {}
            PassNews::Written => {
                let sections = &mut self.core.unwatched().services.object_sections;
                sections.has_host_writes = true;
            }
            PassNews::Replaced => self.note_world_changed(),
        }
    }

    #[inline(never)]
    fn end_pass_of_columns(&mut self, world: &mut W, is_final: bool) -> PassNews {
        let news = self.core.unwatched().end_pass(world, is_final);
        if news == PassNews::Replaced {
            self.forget_history(cause::REPLACED);
        }
        news
    }

    pub(super) fn end_pass_of_timers(&mut self) {
        let core = self.core.unwatched();
        (core.timers.unwatched()).end_pass(&|scope| core.scopes.path_of(scope));
        if self.history.is_logging && !self.core.timers.has_history() {
            self.forget_history(cause::CLONE_PANICKED);
        }
    }

    /// Comes before anything that the host asks of the history.
    fn end_host_pass(&mut self, world: &mut W) {
        self.take_host_writes(world, true);
        self.end_pass_of_timers();
    }

    /// Keeps the history within its limits, and stops logging once nothing needs that.
    #[inline(never)]
    pub(crate) fn end_step_of_history(&mut self) {
        self.end_pass_of_timers();
        let (now, max_steps) = (self.core.tick, self.history.limits.max_steps);
        let is_recent = |then: &&SmallParts| now.0.saturating_sub(then.tick.0) <= max_steps.0;
        let recent = self
            .history
            .checkpoints
            .iter()
            .rev()
            .take_while(is_recent)
            .count();
        self.keep_newest(recent, cause::TOO_OLD);
        // No rollback could undo the other kernel's half.
        if self.core.services.moving.has_ledger_changed {
            self.keep_newest(0, cause::MOVED);
        }
        self.keep_within_bytes();
        if self.history.checkpoints.len() == 0 && self.history.hash.is_none() {
            self.forget_history(self.history.dropped.1);
        }
    }

    fn keep_within_bytes(&mut self) {
        while self.history_bytes() > self.history.limits.max_bytes
            && let Some(fewer) = self.history.checkpoints.len().checked_sub(1)
        {
            self.keep_newest(fewer, cause::TOO_LARGE);
        }
    }

    pub(crate) fn history_bytes(&self) -> usize {
        let columns = (self.core.services.object_sections.all.iter())
            .map(|(_, section)| section.history_bytes());
        let all = || self.history.checkpoints.iter();
        let small = (all().next().zip(all().next_back()))
            .map(|(first, last)| (last.earlier_bytes - first.earlier_bytes) as usize + last.bytes);
        columns.chain(small).sum::<usize>()
            + self.core.objects.history_bytes()
            + self.core.timers.history_bytes()
    }

    fn keep_newest(&mut self, count: usize, cause: &'static str) {
        let history = &mut *self.history;
        if let Some(last_dropped) = history.checkpoints.before(count) {
            history.dropped = (last_dropped.serial + 1, cause);
        }
        let oldest = history.checkpoints.keep_newest(count);
        let core = self.core.unwatched();
        (self.dispatcher).keep_listeners_since(core, oldest.map(|then| then.listener_changes));
        core.objects.unwatched().keep_newest(count);
        core.timers.unwatched().keep_newest(count);
        (core.services.object_sections.all.iter_mut())
            .for_each(|(_, section)| section.keep_newest(count));
    }

    pub(crate) fn forget_history(&mut self, cause: &'static str) {
        if !std::mem::take(&mut self.history.is_logging) {
            return;
        }
        self.keep_newest(0, cause);
        crate::base::undo::drop_copy(std::mem::take(&mut self.history.checkpoints));
        self.history.shared = Default::default();
        self.history.hash = None;
        let core = self.core.unwatched();
        core.objects.unwatched().forget_history();
        core.timers.unwatched().forget_history();
        (core.services.object_sections.all.iter_mut())
            .for_each(|(_, section)| section.forget_history());
    }

    /// After the state has been replaced.
    pub(super) fn follow_columns_anew(&mut self, world: &mut W) {
        (self.core.services.object_sections.all.iter_mut())
            .for_each(|(_, section)| section.let_go());
        self.take_writes(world);
    }

    pub(crate) fn checkpoint(&mut self, world: &mut W) -> Result<Checkpoint, Error> {
        self.end_host_pass(world);
        self.check_storable()?;
        let mut checkpoints = std::mem::take(&mut self.history.checkpoints);
        let copied = self.copy_small_parts(world, &mut checkpoints);
        self.history.checkpoints = checkpoints;
        let serial = copied?;
        self.history.is_logging = true;
        let core = self.core.unwatched();
        core.subscriptions.has_checkpoints = true;
        core.objects.unwatched().checkpoint();
        core.timers.unwatched().checkpoint();
        self.with_object_sections(|section, objects| section.checkpoint(world, objects))?;
        self.keep_within_bytes();
        let (tick, brand) = (self.core.tick, self.core.brand);
        let checkpoint = Checkpoint {
            serial,
            tick,
            brand,
        };
        self.history.find(checkpoint)?;
        self.record_checkpoint(world);
        Ok(checkpoint)
    }

    /// A panic in one is a fault, and ends the history.
    fn with_object_sections(
        &mut self,
        mut work: impl FnMut(&mut dyn ObjectSection<W>, &mut crate::tick::objects::Objects),
    ) -> Result<(), Error> {
        let core = self.core.unwatched();
        let mut failure = None;
        for index in 0..core.services.object_sections.len() {
            let (name, section) = &mut core.services.object_sections.all[index];
            if let Err(message) = contain(|| work(&mut **section, core.objects.unwatched())) {
                failure = Some(
                    crate::base::codec::bytes::StateError(message.clone()).of("section", name),
                );
                core.fail_object_section(index, message);
            }
        }
        failure.map_or(Ok(()), |failure| {
            self.forget_history(cause::REPLACED);
            Err(Error::cannot_store(failure))
        })
    }
}
