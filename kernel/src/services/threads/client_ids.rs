//! Which ids clients have had, in this run and in those whose saves it has loaded.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use serde::{Deserialize, Serialize};

use crate::event::envelope::{ClientId, Origin, Side};

/// Leaves room to count on for ever.
const MAX_ID: u64 = 1 << 62;

/// Keeps a network from giving a client an id that the world knows as somebody else's; see
/// [`Kernel::client_ids`](crate::Kernel::client_ids). A save holds the first unused id, and no load takes it back.
#[derive(Clone, Debug, Default)]
pub struct ClientIds(Arc<Ends>);

/// Relaxed: the lane's release orders `given` and `lowest` before the world hears of that client, and the release by
/// which a tap hands a step over orders `inherited` before anything of the loaded world.
#[derive(Debug, Default)]
struct Ends {
    given: AtomicU64,
    /// The lowest id that was given, inverted, so that zero stands for none.
    lowest: AtomicU64,
    inherited: AtomicU64,
}

impl ClientIds {
    /// The id from which on none has been used.
    pub fn first_unused(&self) -> ClientId {
        ClientId(self.0.given.load(Relaxed)).max(self.first_uninherited())
    }

    /// The id below which a loaded save may name another run's clients. A client that is connected with such an id must
    /// be disconnected. From the load on, the kernel drops what the lanes bring of theirs.
    #[inline]
    pub fn first_uninherited(&self) -> ClientId {
        ClientId(self.0.inherited.load(Relaxed))
    }

    /// Says that a client has been given this id. Call it before the kernel hears of that client.
    pub fn note_given(&self, client: ClientId) {
        self.0.given.fetch_max(client.0.saturating_add(1), Relaxed);
        self.0.lowest.fetch_max(!client.0, Relaxed);
    }

    /// Whether this run has given an id that a loaded save may have for somebody else.
    #[inline]
    pub(crate) fn are_ambiguous(&self) -> bool {
        ClientId(!self.0.lowest.load(Relaxed)) < self.first_uninherited()
    }

    pub(crate) fn is_ambiguous(&self, origin: Origin) -> bool {
        matches!(origin, Origin::Network(Side::Client(client)) if client < self.first_uninherited())
            && self.are_ambiguous()
    }
}

/// One kernel's life, as its saves and snapshots tell it from others. It is not hashed, and no game code sees it.
#[derive(Default)]
pub(crate) struct KernelLife {
    /// Random, and zero until the kernel has a network, so that other kernels' saves are the same each time.
    mark: u64,
    pub(crate) client_ids: ClientIds,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct StoredLife {
    mark: u64,
    first_unused: u64,
}

/// A save without this section has ids that a transport counted from zero.
impl Default for StoredLife {
    fn default() -> Self {
        Self {
            mark: 0,
            first_unused: 1 << 32,
        }
    }
}

impl KernelLife {
    pub(crate) fn go_online(&mut self) {
        if self.mark == 0 {
            self.mark = RandomState::new().hash_one(()).max(1);
        }
    }

    pub(crate) fn is_online(&self) -> bool {
        self.mark != 0
    }

    pub(crate) fn stored(&self) -> StoredLife {
        StoredLife {
            mark: self.mark,
            first_unused: self.client_ids.first_unused().0,
        }
    }

    /// Whether this run made that save or snapshot while it had a network.
    pub(crate) fn has_made(&self, stored: StoredLife) -> bool {
        self.is_online() && stored.mark == self.mark
    }

    pub(crate) fn inherit(&self, stored: StoredLife) {
        if !self.has_made(stored) {
            self.inherit_ids(stored.first_unused);
        }
    }

    pub(crate) fn inherit_ids(&self, first_unused: u64) {
        (self.client_ids.0.inherited).fetch_max(first_unused.min(MAX_ID), Relaxed);
    }
}
