//! A hint to the cache.
#![allow(unsafe_code)]

/// Starts loading the cache line at `address`. Any address is allowed.
#[inline(always)]
pub fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults and reads nothing; SSE is part of every x86-64 processor.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// Like `prefetch`, for the first and the last line of a `T`.
#[inline(always)]
#[cfg(not(loom))]
pub(crate) fn prefetch_both_ends<T>(address: *const T) {
    prefetch(address);
    if size_of::<T>() > align_of::<T>() {
        prefetch(address.wrapping_byte_add(size_of::<T>() - 1));
    }
}

/// Like `prefetch`, but also takes the line away from other cores.
#[inline(always)]
pub(crate) fn prefetch_for_writing<T>(address: *const T) {
    // The intrinsic gives this instruction only to builds for particular processors.
    #[cfg(all(target_arch = "x86_64", not(miri)))]
    // SAFETY: it never faults and changes no memory. An x86-64 processor that lacks it ignores it.
    unsafe {
        std::arch::asm!("prefetchw [{}]", in(reg) address.addr(), options(nostack, readonly, preserves_flags));
    }
    #[cfg(not(all(target_arch = "x86_64", not(miri))))]
    prefetch(address);
}
