//! The settings of a recording, and its summary.

use std::time::Duration;

use crate::base::time::Ticks;
use crate::event::Event;

/// How a run is recorded; see [`Kernel::record`](crate::Kernel::record).
#[derive(Clone, Debug)]
#[must_use]
pub struct JournalConfig {
    pub(super) hash_every: Ticks,
    pub(super) snapshot_every: Ticks,
    pub(super) max_backlog_bytes: usize,
    pub(super) sync_every: Duration,
    pub(super) min_free_bytes: u64,
    pub(super) note: Vec<u8>,
    pub(super) never_inputs: Vec<&'static str>,
}

impl Default for JournalConfig {
    fn default() -> Self {
        Self {
            hash_every: Ticks(600),
            snapshot_every: Ticks(3600),
            max_backlog_bytes: 256 << 20,
            sync_every: Duration::from_secs(1),
            min_free_bytes: 16 << 20,
            note: Vec::new(),
            never_inputs: Vec::new(),
        }
    }
}

impl JournalConfig {
    /// Steps between two [hashes](crate::Kernel::state_hash), or zero for one at the end only. The default
    /// is 600. Such a step takes longer, in proportion to the state, and allocates.
    pub fn hash_every(mut self, steps: Ticks) -> Self {
        self.hash_every = steps;
        self
    }

    /// Steps between two of the snapshots that a replay seeks to, or zero for none. The default is
    /// 3,600. Such a step takes longer too. In a [series](crate::JournalSeries) each begins a file, so a recovery replays at
    /// most so many steps.
    pub fn snapshot_every(mut self, steps: Ticks) -> Self {
        self.snapshot_every = steps;
        self
    }

    /// How far the disk may fall behind before the recording stops. The default is 256 MiB.
    pub fn max_backlog_bytes(mut self, bytes: usize) -> Self {
        self.max_backlog_bytes = bytes;
        self
    }

    /// How much a power cut can lose: how long written steps may wait before the file is synced. The default is a second.
    /// The time that the disk takes comes on top, since no step waits for it. It does not apply to
    /// [`record_into`](crate::Kernel::record_into), and nor does the next setting.
    pub fn sync_every(mut self, time: Duration) -> Self {
        self.sync_every = time;
        self
    }

    /// What the recording leaves free on the disk, beside room for two saves. Rather than take that, it stops with a
    /// fault. The default is 16 MiB.
    pub fn min_free_bytes(mut self, bytes: u64) -> Self {
        self.min_free_bytes = bytes;
        self
    }

    /// Anything that the host needs to set a kernel up for the [`Replay`](crate::Replay).
    pub fn note(mut self, note: impl Into<Vec<u8>>) -> Self {
        self.note = note.into();
        self
    }

    /// Says that only callbacks raise an `E`, so that it needs no codec: a replay raises it again. If one does come
    /// from a lane or the host, or is left over at a snapshot, the recording stops with a fault.
    pub fn never_an_input<E: Event>(mut self) -> Self {
        self.never_inputs.push(E::NAME);
        self
    }
}

/// What a recording came to; see [`Kernel::stop_recording`](crate::Kernel::stop_recording).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct JournalSummary {
    /// The steps in it.
    pub steps: u64,
    /// Its size. For a series, that of all the files which it has written, deleted ones too.
    pub bytes: u64,
}
