//! Large tables in pages of their own.
#![allow(unsafe_code)]

use std::alloc::{Layout, alloc, dealloc, handle_alloc_error};
use std::marker::PhantomData;
use std::ops::{Deref, Range};
use std::ptr::NonNull;

use bytemuck::Zeroable;
use memmap2::{MmapMut, MmapRaw};

/// A table that uses fewer bytes stays on small pages, since a huge page of 2 MiB is all or nothing.
const HUGE_FROM_BYTES: usize = 1 << 20;
/// How much address space `Blocks` takes at once.
const BLOCK_MAP_BYTES: usize = 32 << 20;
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
            ask_for_huge_pages(&self.map);
            move_start_to_huge_page(&self.map);
        }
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

/// Memory for a large table that grows by blocks. These never move, and are all freed when this is dropped.
///
/// The first come from the allocator, so that a small table stays small. Later ones lie side by side in huge pages.
#[derive(Default)]
pub(crate) struct Blocks {
    allocated: Vec<(NonNull<u8>, Layout)>,
    allocated_bytes: usize,
    maps: Vec<MmapRaw>,
    /// Of the last map.
    used_bytes: usize,
}

impl Blocks {
    /// Uninitialised memory for `items` of one size.
    pub(crate) fn add(&mut self, layout: Layout, items: usize) -> NonNull<u8> {
        assert!(layout.size() > 0);
        // Most of a very large item is untouched until it is used, and a huge page would make it resident.
        if self.allocated_bytes < HUGE_FROM_BYTES || layout.size() / items > MIN_PAGE_BYTES {
            // SAFETY: the size is not zero.
            let start = NonNull::new(unsafe { alloc(layout) });
            let start = start.unwrap_or_else(|| handle_alloc_error(layout));
            self.allocated.push((start, layout));
            self.allocated_bytes += layout.size();
            return start;
        }
        loop {
            if let Some(map) = self.maps.last() {
                let base = map.as_mut_ptr();
                let offset =
                    (base.addr() + self.used_bytes).next_multiple_of(layout.align()) - base.addr();
                if offset + layout.size() <= map.len() {
                    self.used_bytes = offset + layout.size();
                    return NonNull::new(base.wrapping_add(offset)).expect("it lies in the map");
                }
            }
            let map = MmapMut::map_anon(BLOCK_MAP_BYTES.max(layout.size() + layout.align()));
            let map = map.unwrap_or_else(|_| handle_alloc_error(layout)).into();
            ask_for_huge_pages(&map);
            self.maps.push(map);
            self.used_bytes = 0;
        }
    }
}

impl Drop for Blocks {
    fn drop(&mut self) {
        for &(start, layout) in &self.allocated {
            // SAFETY: it was allocated with this layout, and is listed once.
            unsafe { dealloc(start.as_ptr(), layout) };
        }
    }
}

/// Random access to a large table misses the TLB nearly every time, unless its pages are huge.
#[cold]
fn ask_for_huge_pages(_map: &MmapRaw) {
    // It is only advice, and a system without such pages refuses it.
    #[cfg(target_os = "linux")]
    let _ = _map.advise(memmap2::Advice::HugePage);
}

/// What was touched before the advice is on small pages. This copies it, once in a table's life.
#[cold]
fn move_start_to_huge_page(_map: &MmapRaw) {
    #[cfg(target_os = "linux")]
    {
        // This is `MADV_COLLAPSE`, which memmap2 lacks.
        const COLLAPSE: libc::c_int = 25;
        let len = _map.len().min(2 * HUGE_FROM_BYTES);
        // SAFETY: the range is the map's own, and the call changes none of its contents.
        unsafe { libc::madvise(_map.as_mut_ptr().cast(), len, COLLAPSE) };
    }
}

#[cfg(all(test, not(miri)))]
mod tests {
    use super::*;

    #[test]
    fn blocks_are_aligned_and_apart_in_the_allocator_and_across_maps() {
        let (mut blocks, mut spans) = (Blocks::default(), Vec::new());
        for nth in 0..120 {
            let size = if nth == 60 {
                BLOCK_MAP_BYTES + 1
            } else {
                1 + nth * 9973
            };
            let layout = Layout::from_size_align(size, 1 << (nth % 17)).unwrap();
            let start = blocks.add(layout, size);
            assert!(start.addr().get().is_multiple_of(layout.align()));
            // SAFETY: the block is so large, and nobody else has it.
            unsafe { start.add(size - 1).write(1) };
            spans.push((start.addr().get(), size));
        }
        spans.sort_unstable();
        assert!(spans.is_sorted_by(|(start, size), (next, _)| start + size <= *next));
        assert!(blocks.allocated.len() > 1 && blocks.maps.len() > 2);
    }

    #[test]
    fn blocks_of_very_large_items_stay_off_huge_pages() {
        let mut blocks = Blocks::default();
        let layout = Layout::array::<[u8; 2 * MIN_PAGE_BYTES]>(512).unwrap();
        (0..3).for_each(|_| _ = blocks.add(layout, 512));
        assert_eq!((blocks.allocated.len(), blocks.maps.len()), (3, 0));
    }
}
