//! Recording checkpoints and rollbacks as calls, which a replay repeats with a history of its own.
//!
//! A replay may start from any state in the journal, and then has no older checkpoint. So a rollback to one of those is
//! recorded as the whole state.

use super::Tape;
use super::format::JournalEntry;
use crate::services::persist::mirror::Occasion;
use crate::services::persist::{Extent, KernelState};

/// The tape, while it is kept from a rollback. What the rollback's callbacks do is not recorded, since a replay runs them too.
pub(in crate::services::persist) struct TapeSetAside(Box<Tape>);

impl<W: 'static> KernelState<'_, W> {
    /// For the one that has just been taken.
    pub(in crate::services::persist) fn record_checkpoint(&mut self, world: &W) {
        if self.core.services.tape.is_none() {
            return;
        }
        self.record_calls(world);
        let max_steps = self.history.limits.max_steps;
        if let Some(tape) = self.tape_for_writing() {
            tape.add(JournalEntry::TakeCheckpoint(max_steps));
            tape.known_checkpoints += 1;
            tape.has_open_frame = true;
        }
    }

    /// `None` unless a replay can go back to the checkpoint that has so many newer ones.
    pub(in crate::services::persist) fn begin_recording_rollback(
        &mut self,
        world: &W,
        newer: usize,
    ) -> Option<TapeSetAside> {
        let is_known = |tape: &Tape| newer < tape.known_checkpoints;
        // A rollback gives open requests to their workers again, and a replay has none.
        if !self.core.services.tape.as_deref().is_some_and(is_known) || self.has_requests(newer) {
            return None;
        }
        self.record_calls(world);
        let tape = &mut self.core.unwatched().services.tape;
        tape.take_if(|tape| is_known(tape)).map(TapeSetAside)
    }

    pub(in crate::services::persist) fn end_recording_rollback(
        &mut self,
        world: &W,
        TapeSetAside(mut tape): TapeSetAside,
        newer: Option<usize>,
    ) {
        tape.has_open_frame = true;
        let Some(newer) = newer else {
            self.core.unwatched().services.tape = Some(tape);
            return self.schema.sections.mark();
        };
        tape.add(JournalEntry::RollBack(newer));
        tape.known_checkpoints -= newer;
        let is_swamped = tape.is_swamped;
        self.core.unwatched().services.tape = Some(tape);
        if !is_swamped {
            // So that nothing which was undone counts as the host's write.
            self.update_mirror(world, Occasion::Settled);
        }
        // A replay has no workers, and does not know what other sides have sent, which outlasts a rollback.
        self.record_hosts_sections(world, Extent::Small);
        self.forget_marks();
    }

    /// Runs `announce`, which lends the world to the listeners of a rollback.
    pub(in crate::services::persist) fn record_announcement(
        &mut self,
        world: &mut W,
        announce: impl FnOnce(&mut Self, &mut W),
    ) {
        let is_a_call = !self.schema.sections.is_marked;
        let tape = (self.core.unwatched().services.tape).take_if(|_| is_a_call);
        announce(self, world);
        let Some(mut tape) = tape else {
            return;
        };
        tape.add(JournalEntry::AnnounceRollback);
        self.core.unwatched().services.tape = Some(tape);
        self.look_at_plain_sections(world);
        self.forget_marks();
        if self.core.halted {
            self.schema.sections.mark();
        }
    }
}
