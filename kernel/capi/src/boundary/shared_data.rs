//! The config's user data, whose callbacks other threads may hold on to.
//!
//! `tracing` lends each subscriber to any thread that logs for the first time, and a plugin's threads
//! may keep the profiler. So those hold the data weakly, and only the kernel can destroy it.

use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::thread;

use super::UserData;

struct Shared {
    data: UserData,
    /// Turns new callbacks away, so that the wait for the others ends. It orders nothing.
    is_ending: AtomicBool,
}

/// Dropping it waits for the callbacks under way, and destroys the data on this thread.
pub(crate) struct SharedData(Option<Arc<Shared>>);

#[derive(Clone)]
pub(crate) struct WeakData(Weak<Shared>);

impl SharedData {
    pub(crate) fn new(data: UserData) -> Self {
        let is_ending = AtomicBool::new(false);
        Self(Some(Arc::new(Shared { data, is_ending })))
    }

    pub(crate) fn downgrade(&self) -> WeakData {
        WeakData(self.0.as_ref().map_or_else(Weak::new, Arc::downgrade))
    }
}

impl Drop for SharedData {
    fn drop(&mut self) {
        while let Some(shared) = self.0.take() {
            shared.is_ending.store(true, Relaxed);
            self.0 = (Arc::try_unwrap(shared).err()).inspect(|_| thread::yield_now());
        }
    }
}

impl WeakData {
    /// Makes the call, unless the kernel has been destroyed.
    pub(crate) fn lend<T>(&self, call: impl FnOnce(*mut c_void) -> T) -> Option<T> {
        let shared = self.0.upgrade()?;
        (!shared.is_ending.load(Relaxed)).then(|| call(shared.data.pointer()))
    }
}
