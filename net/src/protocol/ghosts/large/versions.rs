//! The sender's copies of large parts. A replica has a handle of the newest, and each connection keeps the one that
//! its peer has, to patch from.

use std::sync::Arc;

use parking_lot::Mutex;

use super::patch::{self, Items};
use crate::protocol::bits::{BitString, BitWriter, Blob};

/// Most peers have the version before, or none.
const MAX_KEPT_PATCHES: usize = 8;

#[derive(Default)]
pub(crate) struct Version {
    /// Zero for that of a peer which has none.
    serial: u64,
    /// The serial of the first version since the part was last small, or of another class.
    streak: u64,
    items: Items,
    /// By the serial of the version that each starts from. Connections that are packed in parallel share them.
    patches: Mutex<Vec<(u64, Arc<BitString>)>>,
}

impl Version {
    /// Whether the part has been large all the time since it was `earlier`.
    pub(crate) fn follows(&self, earlier: &Self) -> bool {
        self.streak == earlier.streak
    }

    pub(crate) fn patch_from(&self, base: &Self) -> Arc<BitString> {
        let mut patches = self.patches.lock();
        if let Some((_, patch)) = patches.iter().find(|(serial, _)| *serial == base.serial) {
            return patch.clone();
        }
        let patch = Arc::new(patch::between(&base.items, &self.items));
        patches.truncate(MAX_KEPT_PATCHES - 1);
        patches.push((base.serial, patch.clone()));
        patch
    }
}

#[derive(Default)]
pub(crate) struct Versions {
    /// By handle.
    all: Vec<Option<Arc<Version>>>,
    free: Vec<usize>,
    /// Handles that only the frame's former states may still have.
    retired: Vec<usize>,
    made: u64,
}

impl Versions {
    pub(crate) fn get(&self, handle: u64) -> &Arc<Version> {
        (self.all[handle as usize].as_ref()).expect("a handle is kept to the end of its frame")
    }

    /// Returns the blob of a handle for it, which is `old` if that has the same bits.
    pub(crate) fn keep(&mut self, blob: Blob<'_>, old: Option<u64>) -> [u64; 2] {
        let mut writer = BitWriter::new();
        writer.put_flat(blob);
        writer.cut();
        let bits = BitString::of(&writer);
        if let Some(old) = old.filter(|&old| self.get(old).items.bits == bits) {
            return Blob::handle_for(old);
        }
        writer.cuts.dedup();
        self.made += 1;
        let ends = writer.cuts;
        let version = Version {
            serial: self.made,
            streak: old.map_or(self.made, |old| self.get(old).streak),
            items: Items { bits, ends },
            patches: Mutex::default(),
        };
        let handle = self.free.pop().unwrap_or(self.all.len());
        self.all.resize(self.all.len().max(handle + 1), None);
        self.all[handle] = Some(Arc::new(version));
        Blob::handle_for(handle as u64)
    }

    pub(crate) fn retire(&mut self, blob: Blob<'_>) {
        self.retired
            .extend(blob.as_handle().map(|handle| handle as usize));
    }

    pub(crate) fn end_frame(&mut self) {
        (self.retired.iter()).for_each(|&handle| self.all[handle] = None);
        self.free.append(&mut self.retired);
    }
}
