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
        let limits = self.history.limits;
        if let Some(tape) = self.tape_for_writing() {
            tape.add(JournalEntry::TakeCheckpoint(limits));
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
        let Some(newer) = newer else {
            self.core.unwatched().services.tape = Some(tape);
            return self.schema.sections.mark();
        };
        tape.add(JournalEntry::RollBack(newer));
        tape.known_checkpoints -= newer;
        tape.has_open_frame = true;
        let is_swamped = tape.is_swamped;
        self.core.unwatched().services.tape = Some(tape);
        self.look_at_plain_sections(world);
        if !is_swamped {
            // So that nothing which was undone counts as the host's write.
            self.update_mirror(world, Occasion::Settled);
        }
        // What other sides have sent outlasts a rollback, and a replay does not know that.
        self.record_hosts_sections(world, Extent::Small);
        self.forget_marks();
    }
}
