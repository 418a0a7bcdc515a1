//! The only source of atomics, cells, wakers and threads for `lockfree`.
//!
//! The loom models compile `lockfree` and `erased` unchanged against a file of the same shape.

use std::task::Waker;

use crate::base::fault::contain;

pub(crate) use crate::base::platform::Pages;
pub(crate) use async_lock::Mutex as AsyncMutex;
/// A type whose blank value is all zero bytes.
pub(crate) use bytemuck::Zeroable as Blank;
pub(crate) use crossbeam_utils::atomic::AtomicCell;
pub(crate) use std::sync::Arc;
pub(crate) use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering};
pub(crate) use std::thread;

/// Lists that the dirty list is spread over, so that a collapse overlaps their cache misses.
pub(crate) const DIRTY_LISTS: usize = 8;

/// Threads that get a log for their marks.
pub(crate) const MARK_LOGS: usize = 32;

/// Marks that such a log holds.
pub(crate) const MARKS_IN_LOG: usize = 1 << 15;

/// How often a type must come again in a lane before its events lose their headers.
pub(crate) const REPEATS_BEFORE_STREAK: u8 = 16;

/// Whether a ring checks its invariants as it is used.
pub(crate) const CHECKS_INVARIANTS: bool = cfg!(debug_assertions);

/// A number other than zero that no other living thread has.
///
/// It is the address of a byte of the thread's own. A later thread may get the same one, but like all reuse
/// of memory, that comes after everything that the earlier thread did with it.
#[inline(always)]
pub(crate) fn thread_key() -> u64 {
    thread_local!(static OWN: u8 = const { 0 });
    OWN.with(|own| std::ptr::from_ref(own).addr() as u64)
}

/// A word that threads hand to each other by some other atomic. Loom fails a model in which two accesses are unordered.
#[derive(Blank)]
pub(crate) struct HandedWord(AtomicU64);

impl HandedWord {
    #[inline(always)]
    pub(crate) fn get(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }

    #[inline(always)]
    pub(crate) fn set(&self, value: u64) {
        self.0.store(value, Ordering::Relaxed);
    }
}

/// A waker that any thread may call. Registering synchronises with every earlier wake-up.
#[derive(Default)]
pub(crate) struct AtomicWaker(atomic_waker::AtomicWaker);

impl AtomicWaker {
    pub(crate) fn new() -> Self {
        Self::default()
    }

    pub(crate) fn register(&self, waker: &Waker) {
        self.0.register(waker);
    }

    #[inline]
    pub(crate) fn wake(&self) {
        if let Some(waker) = self.0.take() {
            // It is an executor's code, whose panic must not end a step. The panic hook has run.
            let _ = contain(|| waker.wake());
        }
    }
}

/// [`std::cell::UnsafeCell`] with the interface of loom's.
pub(crate) struct UnsafeCell<T>(std::cell::UnsafeCell<T>);

impl<T> UnsafeCell<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(std::cell::UnsafeCell::new(value))
    }

    #[inline]
    pub(crate) fn with<R>(&self, read: impl FnOnce(*const T) -> R) -> R {
        read(self.0.get())
    }

    #[inline]
    pub(crate) fn with_mut<R>(&self, write: impl FnOnce(*mut T) -> R) -> R {
        write(self.0.get())
    }
}

/// Orders a store before a later load in two threads, at the cost of only one. The heavy side has the system
/// put a full barrier into each running thread, so a light side need only restrain the compiler.
pub(crate) struct AsymmetricBarrier;

impl AsymmetricBarrier {
    pub(crate) fn new() -> Self {
        Self
    }

    /// There is one for each light side, since loom must know that those do not order each other.
    #[inline(always)]
    pub(crate) fn light_for_producer(&self) {
        membarrier2::light();
    }

    #[inline(always)]
    pub(crate) fn light_for_consumer(&self) {
        membarrier2::light();
    }

    pub(crate) fn heavy(&self) {
        membarrier2::heavy();
    }
}

/// Tells loom which words of a ring are touched through raw pointers. Compiles to nothing here.
pub(crate) struct RaceDetector;

impl RaceDetector {
    pub(crate) fn new(_words: usize) -> Self {
        Self
    }

    #[inline(always)]
    pub(crate) fn read(&self, _from: u64, _to: u64) {}

    #[inline(always)]
    pub(crate) fn write(&self, _from: u64, _to: u64) {}
}
