//! Growing a buffer that the tick will fill again, on the thread that has emptied it.

use std::mem::MaybeUninit;

/// Sees to it that an emptied buffer holds a little more than it did, in memory that has been touched. Where the tick is the first
/// to touch a huge page, that can cost it milliseconds.
pub(crate) fn keep_headroom<T>(emptied: &mut Vec<T>, former_len: usize) {
    if emptied.capacity() < former_len + former_len / 8 {
        *emptied = Vec::with_capacity(former_len + former_len / 2);
        emptied.spare_capacity_mut().fill_with(MaybeUninit::zeroed);
    }
}
