//! The settings of a recording, and its summary.

use std::time::Duration;

use crate::base::time::Ticks;
use crate::event::Event;

/// How a run is recorded; see [`Kernel::record`](crate::Kernel::record).
#[derive(Clone, Debug)]
#[must_use]
pub struct JournalConfig {
    /// `None` is the default, which leaves out what would stall a step.
    pub(super) hash_every: Option<Ticks>,
    pub(super) snapshot_every: Option<Ticks>,
    pub(super) max_backlog_bytes: usize,
    pub(super) sync_every: Duration,
    pub(super) min_free_bytes: u64,
    pub(super) note: Vec<u8>,
    pub(super) never_inputs: Vec<&'static str>,
}

impl Default for JournalConfig {
    fn default() -> Self {
        Self {
            hash_every: None,
            snapshot_every: None,
            max_backlog_bytes: 256 << 20,
            sync_every: Duration::from_secs(1),
            min_free_bytes: 16 << 20,
            note: Vec::new(),
            never_inputs: Vec::new(),
        }
    }
}

impl JournalConfig {
    pub(super) const HASH_EVERY: Ticks = Ticks(600);
    pub(super) const SNAPSHOT_EVERY: Ticks = Ticks(3600);

    /// Takes a [hash of the whole state](crate::Kernel::state_hash) after each so many steps, or with zero only at the end.
    /// Such a step takes longer, in proportion to the state, and allocates.
    ///
    /// In any case each step has a hash of the tracked state and of the small sections. By default the rest is hashed every
    /// 600 steps, but for [large sections](JournalSummary::large_sections).
    pub fn hash_every(mut self, steps: Ticks) -> Self {
        self.hash_every = Some(steps);
        self
    }

    /// Steps between two of the snapshots that a replay seeks to, or zero for none. Such a step takes longer, in proportion to
    /// the plain sections. In a [series](crate::JournalSeries) each begins a file, so a recovery replays at most so many steps.
    ///
    /// By default there is one every 3,600 steps, unless a section is [too large](JournalSummary::large_sections).
    pub fn snapshot_every(mut self, steps: Ticks) -> Self {
        self.snapshot_every = Some(steps);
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
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct JournalSummary {
    /// The steps in it.
    pub steps: u64,
    /// Its size. For a series, that of all the files which it has written, deleted ones too.
    pub bytes: u64,
    /// The plain sections that were at some time too large to capture within a step. Together they may take 512 KiB, and
    /// the largest go first. Make such a section [`Tracked`](crate::Tracked).
    ///
    /// Unless [`hash_every`](JournalConfig::hash_every) was set, those were checked only at the start and the end. Unless
    /// [`snapshot_every`](JournalConfig::snapshot_every) was, the journal took no snapshot meanwhile.
    pub large_sections: Vec<String>,
}
