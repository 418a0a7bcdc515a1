//! A large table in pages of its own.
#![allow(unsafe_code)]

use std::alloc::{Layout, handle_alloc_error};
use std::marker::PhantomData;
use std::ops::{Deref, Range};

use bytemuck::Zeroable;
use memmap2::{MmapMut, MmapRaw};

/// A table that uses fewer bytes stays on small pages, since a huge page of 2 MiB is all or nothing.
const HUGE_FROM_BYTES: usize = 1 << 20;
/// No system has smaller pages.
const MIN_PAGE_BYTES: usize = 4096;

/// A slice that starts as zeros, and takes memory only as it is touched. Its items are never dropped.
///
/// It bypasses the allocator, which might clear it all, and which decides whether it gets huge pages.
pub(crate) struct Pages<T> {
    map: MmapRaw,
    len: usize,
    items: PhantomData<T>,
}

impl<T: Zeroable> Pages<T> {
    pub(crate) fn new(len: usize) -> Self {
        const { assert!(align_of::<T>() <= MIN_PAGE_BYTES) };
        let layout = Layout::array::<T>(len.max(1)).expect("the table's limit fits in memory");
        let map = MmapMut::map_anon(layout.size()).unwrap_or_else(|_| handle_alloc_error(layout));
        Self {
            map: map.into(),
            len,
            items: PhantomData,
        }
    }

    /// Call it before the items in `range` are first touched.
    #[inline]
    pub(crate) fn grow(&self, range: Range<usize>) {
        if range.contains(&(HUGE_FROM_BYTES / size_of::<T>())) {
            self.ask_for_huge_pages();
        }
    }

    /// Random access to a large table misses the TLB nearly every time, unless its pages are huge.
    #[cold]
    fn ask_for_huge_pages(&self) {
        // It is only advice, and a system without such pages refuses it.
        #[cfg(target_os = "linux")]
        let _ = self.map.advise(memmap2::Advice::HugePage);
    }
}

impl<T> Deref for Pages<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        // SAFETY: the map has room for `len` items, is aligned to a page and lives as long as `self`. It began as
        // zeros, which `new` requires to be a `T`, and changes only through these shared references.
        unsafe { std::slice::from_raw_parts(self.map.as_mut_ptr().cast(), self.len) }
    }
}
