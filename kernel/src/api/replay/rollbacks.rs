//! Repeating the host's checkpoints and rollbacks.

use std::collections::VecDeque;

use crate::base::error::Error;
use crate::base::time::Ticks;
use crate::kernel::Kernel;
use crate::services::persist::history::Checkpoint;

#[derive(Default)]
pub(super) struct ReplayedCheckpoints {
    /// Oldest first. The replay's host may take others among them.
    all: VecDeque<Checkpoint>,
    /// What the kernel was built with. No file can raise it.
    own_max_bytes: Option<usize>,
}

impl ReplayedCheckpoints {
    pub(super) fn take<W: 'static>(
        &mut self,
        kernel: &mut Kernel<W>,
        world: &mut W,
        max_steps: Ticks,
    ) -> Result<(), Error> {
        let limits = &mut kernel.history.limits;
        limits.max_steps = limits.max_steps.max(max_steps);
        // The same history may take somewhat more here than it did.
        limits.max_bytes = (self.own_max_bytes.get_or_insert(limits.max_bytes)).saturating_mul(2);
        let checkpoint = kernel.checkpoint(world).map_err(cannot_repeat)?;
        self.all.push_back(checkpoint);
        let gone = self.all.len().saturating_sub(kernel.history.len());
        self.all.drain(..gone);
        Ok(())
    }

    pub(super) fn roll_back<W: 'static>(
        &mut self,
        kernel: &mut Kernel<W>,
        world: &mut W,
        newer: usize,
    ) -> Result<(), Error> {
        self.all.truncate(self.all.len().saturating_sub(newer));
        let checkpoint = (self.all.back())
            .ok_or_else(|| Error::cannot_load("a rollback has no checkpoint".into()))?;
        (kernel.state().undo_to(world, *checkpoint).flatten()).map_err(cannot_repeat)
    }
}

fn cannot_repeat(error: Error) -> Error {
    let cause = format!("a recorded checkpoint or rollback fails: {error}");
    Error::CannotLoad { cause }
}
