//! Repeating the host's checkpoints and rollbacks.

use std::collections::VecDeque;

use crate::base::error::Error;
use crate::base::settings::HistoryLimits;
use crate::kernel::Kernel;
use crate::services::persist::history::Checkpoint;

/// Those that the journal has had the kernel take, oldest first. The replay's host may take others among them.
#[derive(Default)]
pub(super) struct ReplayedCheckpoints(VecDeque<Checkpoint>);

impl ReplayedCheckpoints {
    pub(super) fn take<W: 'static>(
        &mut self,
        kernel: &mut Kernel<W>,
        world: &mut W,
        recorded: HistoryLimits,
    ) -> Result<(), Error> {
        let own = &mut kernel.history.limits;
        own.max_steps = own.max_steps.max(recorded.max_steps);
        // This build's values may be larger.
        own.max_bytes = own.max_bytes.max(recorded.max_bytes.saturating_mul(2));
        let checkpoint = kernel.checkpoint(world).map_err(cannot_repeat)?;
        self.0.push_back(checkpoint);
        let gone = self.0.len().saturating_sub(kernel.history.len());
        self.0.drain(..gone);
        Ok(())
    }

    pub(super) fn roll_back<W: 'static>(
        &mut self,
        kernel: &mut Kernel<W>,
        world: &mut W,
        newer: usize,
    ) -> Result<(), Error> {
        self.0.truncate(self.0.len().saturating_sub(newer));
        let checkpoint = (self.0.back())
            .ok_or_else(|| Error::cannot_load("a rollback has no checkpoint".into()))?;
        (kernel.roll_back(world, *checkpoint).map(drop)).map_err(cannot_repeat)
    }
}

fn cannot_repeat(error: Error) -> Error {
    let cause = format!("a recorded checkpoint or rollback fails: {error}");
    Error::CannotLoad { cause }
}
