//! Large buffers that snapshots give back as they are dropped, since fresh memory costs more than copying into it.

use std::sync::Arc;

use parking_lot::Mutex;

/// One for a snapshot, and one for the state that a restore replaces.
const MAX_SPARES: usize = 2;

/// Its clones share their buffers. A snapshot may be dropped on any thread, and no step takes the lock.
pub(crate) struct Recycler<T>(Arc<Mutex<Vec<T>>>);

impl<T> Recycler<T> {
    pub(crate) fn take(&self) -> Option<T> {
        self.0.lock().pop()
    }

    pub(crate) fn give(&self, buffer: T) {
        let mut spares = self.0.lock();
        if spares.len() < MAX_SPARES {
            spares.push(buffer);
        }
    }
}

impl<T> Default for Recycler<T> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<T> Clone for Recycler<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}
