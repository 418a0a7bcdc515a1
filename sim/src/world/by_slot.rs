//! Lists that are indexed by the kernel's slots, and grow as those come into use.

/// How far ahead a loop over the slots prefetches. Between two such loops, other threads have emptied the cache.
pub const SLOTS_AHEAD: usize = 32;

/// The item at `index`, with defaults added up to it if the list is shorter.
#[inline(always)]
pub fn grown_to<T: Default>(items: &mut Vec<T>, index: usize) -> &mut T {
    if index >= items.len() {
        items.resize_with(index + 1, T::default);
    }
    &mut items[index]
}
