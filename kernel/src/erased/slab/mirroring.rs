//! Keeping a copy of a slab up to date from the entries that its history has logged.

use std::any::Any;

use super::history::LoggedEntry;
use super::{EntryMeta, Key, NONE, Slab};
use crate::base::headroom::keep_headroom;
use crate::base::undo::drop_copy;

/// How many entries before its turn one is fetched.
const FETCHED_AHEAD: usize = 16;

/// The present entries of one shelf, in the order in which they were copied.
pub(super) trait ChangedEntries<H>: Any + Send {
    fn move_into(&mut self, mirror: &mut Slab<H>);

    fn bytes(&self) -> usize;
}

impl<H: EntryMeta, T: Send + 'static> ChangedEntries<H> for Vec<LoggedEntry<H, T>> {
    fn move_into(&mut self, mirror: &mut Slab<H>) {
        let (len, mut entries) = (self.len(), self.drain(..));
        while let Some(changed) = entries.next() {
            if let Some(later) = entries.as_slice().get(FETCHED_AHEAD) {
                mirror.prefetch(Key::new(later.index, 0).first_spot());
            }
            mirror.keep(changed.index);
            let Some(entry) = mirror.entry::<T>(changed.index) else {
                continue;
            };
            // SAFETY: the entry is of `T`, and the slab is borrowed exclusively.
            let entry = unsafe { &mut *entry };
            // SAFETY: the header says that the value is there, and is replaced before anything can panic.
            let old = (entry.header.is_full()).then(|| unsafe { entry.value.assume_init_read() });
            entry.header = changed.header;
            if let Some(value) = changed.value {
                entry.value.write(value);
            }
            drop_copy(old);
        }
        drop(entries);
        keep_headroom(self, len);
    }

    fn bytes(&self) -> usize {
        size_of_val(&self[..])
    }
}

/// What has changed in a slab.
#[derive(Default)]
pub(crate) struct SlabChanges<H> {
    /// The shelf of each page that was added.
    new_pages: Vec<u32>,
    /// By shelf.
    entries: Vec<Option<Box<dyn ChangedEntries<H>>>>,
    /// Each shelf's first free entry, and how many are in use.
    shelves: Vec<(u32, u32)>,
}

impl<H: 'static> SlabChanges<H> {
    pub(crate) fn bytes(&self) -> usize {
        self.entries.iter().flatten().map(|it| it.bytes()).sum()
    }
}

impl<H: EntryMeta> Slab<H> {
    /// Adds what this pass has changed, if there is a history. Runs the values' `clone`.
    pub(crate) fn copy_changes(&self, known_pages: usize, changes: &mut SlabChanges<H>) {
        changes.new_pages.extend(self.pages().skip(known_pages));
        changes.shelves.clear();
        (changes.shelves).extend(self.shelves.iter().map(|shelf| (shelf.free, shelf.len)));
        changes.entries.resize_with(self.shelves.len(), || None);
        let logs = self.history.iter().flat_map(|history| &history.logs);
        for (log, entries) in logs.zip(&mut changes.entries) {
            // SAFETY: the log is this slab's own, and the slab is borrowed.
            unsafe { log.copy_changed(&self.pages, entries) };
        }
    }

    /// Empties `changes` into a copy of the slab that they are of. The copy is then fit only for reading.
    pub(crate) fn apply(&mut self, changes: &mut SlabChanges<H>) {
        // Nothing proves that the changes fit this slab, so no insertion may follow their links.
        self.shelves.iter_mut().for_each(|shelf| shelf.free = NONE);
        for (shelf, (free, len)) in self.shelves.iter_mut().zip(changes.shelves.drain(..)) {
            shelf.mirrored_free = Some(free);
            shelf.len = len;
        }
        self.len = self.shelves.iter().map(|shelf| shelf.len as usize).sum();
        for shelf in changes.new_pages.drain(..) {
            self.add_blank_page(shelf);
        }
        (changes.entries.iter_mut().flatten()).for_each(|entries| entries.move_into(self));
    }
}
