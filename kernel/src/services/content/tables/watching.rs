//! The tick's side of reloading: ask for files to be watched, and adopt what has been read.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::watcher::FileWatcher;

pub(crate) struct FileWatches {
    pub(crate) watcher: FileWatcher,
    /// The watches whose readings count, each with its number. A config has no name here.
    pub(crate) current: BTreeMap<Option<Arc<str>>, u64>,
    pub(crate) started: u64,
    /// How many handlers, events and variables the watcher has been told of.
    pub(crate) known: [usize; 3],
}

impl FileWatches {
    pub(crate) fn forget_config(&mut self) {
        self.current.remove(&None);
    }
}
