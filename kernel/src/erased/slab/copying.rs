//! Making one slab a copy of another, in the pages that it has.

use super::{EntryMeta, NONE, PAGE_ENTRIES, Page, Slab};
use crate::base::fault::contain;

/// # Safety
/// Both pages are of `T`, and all entries of `to` are blank. Nobody is using `to`, or changing `from`.
pub(super) unsafe fn clone_page<H: Copy, T: Clone>(from: Page, to: Page) {
    for index in 0..PAGE_ENTRIES {
        // SAFETY: the entries are of `T`, with initialised headers, and lie in different pages.
        let (from, to) = unsafe {
            (
                &*from.typed_entry::<H, T>(index),
                &mut *to.typed_entry::<H, T>(index),
            )
        };
        if from.header.is_full() {
            // SAFETY: the header says that the value is there.
            to.value
                .write(unsafe { from.value.assume_init_ref() }.clone());
        }
        to.header = from.header;
    }
}

impl<H: EntryMeta> Slab<H> {
    pub(crate) fn shelves(&self) -> usize {
        self.shelves.len()
    }

    /// Keeps the shelves, and the pages' memory.
    pub(crate) fn clear(&mut self) {
        self.forget_history();
        self.drop_values();
        self.spare_pages.append(&mut self.pages);
        self.len = 0;
        for shelf in &mut self.shelves {
            shelf.free = NONE;
            shelf.mirrored_free = None;
            shelf.len = 0;
        }
    }

    /// False unless each of the original's shelves is of the same type here. If a `clone` panics, the error has its shelf.
    /// In both cases this one is left empty.
    pub(crate) fn copy_from(&mut self, original: &Self) -> Result<bool, (u32, String)> {
        self.clear();
        let [own, originals] =
            [&*self, original].map(|slab| slab.shelves.iter().map(|shelf| shelf.type_id));
        if !own.take(original.shelves.len()).eq(originals) {
            return Ok(false);
        }
        for (number, &from) in original.pages.iter().enumerate() {
            self.add_blank_page(from.shelf);
            let (to, clone_page) = (
                self.pages[number],
                self.shelves[from.shelf as usize].clone_page,
            );
            // SAFETY: both pages are of the type that `clone_page` is for, and `to` is new.
            if let Err(message) = contain(|| unsafe { clone_page(from, to) }) {
                self.clear();
                return Err((from.shelf, message));
            }
        }
        self.len = original.len;
        for (shelf, original) in self.shelves.iter_mut().zip(&original.shelves) {
            shelf.free = original.free;
            shelf.len = original.len;
        }
        Ok(true)
    }
}
