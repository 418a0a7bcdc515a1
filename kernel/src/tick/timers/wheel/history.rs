//! A wheel's checkpoints. They copy the near timers and where each bucket lies, but none of the far timers.

use super::{LEVELS, Wheel};
use crate::tick::timers::buckets::BucketsThen;
use crate::tick::timers::near::Near;
use crate::tick::timers::timing::Store;

#[derive(Default)]
pub(super) struct WheelThen {
    cursor: u64,
    level_chunks: [usize; LEVELS],
    early: Vec<u32>,
    buckets: BucketsThen,
    near: Near,
}

impl Wheel {
    pub(in crate::tick::timers) fn checkpoint(&mut self) {
        let then = self.checkpoints.add();
        then.cursor = self.cursor;
        then.level_chunks = self.level_chunks;
        self.early[..].clone_into(&mut then.early);
        self.buckets.checkpoint(&mut then.buckets);
        then.near.copy_from(&self.near);
    }

    /// The store is as it was then, but none of its timers is near. False if it has no such checkpoint.
    pub(in crate::tick::timers) fn roll_back(&mut self, newer: usize, store: &mut Store) -> bool {
        let Some(then) = self.checkpoints.back_to(newer) else {
            return false;
        };
        self.cursor = then.cursor;
        self.level_chunks = then.level_chunks;
        self.early.copy_from_slice(&then.early);
        self.buckets.roll_back(&then.buckets);
        self.near.copy_from(&then.near);
        self.near.set_headers_near(store, true);
        true
    }

    pub(in crate::tick::timers) fn keep_newest(&mut self, checkpoints: usize) {
        let oldest = self.checkpoints.keep_newest(checkpoints);
        self.buckets.keep_from(oldest.map(|then| &then.buckets));
    }

    pub(in crate::tick::timers) fn forget_history(&mut self) {
        self.checkpoints = Default::default();
        self.buckets.keep_from(None);
    }

    pub(in crate::tick::timers) fn history_bytes(&self) -> usize {
        let bytes_of =
            |then: &WheelThen| size_of_val(&*then.early) + then.buckets.bytes() + then.near.bytes();
        self.buckets.history_bytes() + self.checkpoints.iter().map(bytes_of).sum::<usize>()
    }
}
