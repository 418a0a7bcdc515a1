//! What the host keeps in the world, because only listeners can learn it. It is neither saved nor hashed.

use std::collections::BTreeSet;
use std::sync::Arc;

use tickwright::Side;

#[derive(Default)]
pub struct HostData {
    /// What the fleet calls this match.
    pub name: Arc<str>,
    pub slots_to_save: BTreeSet<Arc<str>>,
    pub write_config: bool,
    pub quit: bool,
    pub tables_loaded: u64,
    pub reloads_refused: u64,
    /// The most for any one client, leaving out each client's first measurement.
    pub most_ghosts_waiting: usize,
    /// The clients that have had that.
    pub measured: BTreeSet<Side>,
}
