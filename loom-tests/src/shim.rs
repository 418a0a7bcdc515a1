//! The kernel's `shim`, made of loom's types.

use std::task::Waker;

pub(crate) use loom::cell::UnsafeCell;
pub(crate) use loom::sync::atomic::Ordering;
// Loom's atomics have no valid all-zero form.
pub(crate) use std::prelude::v1::Default as Blank;
// Not loom's, whose counts synchronise and could hide a missing ordering.
pub(crate) use std::sync::Arc;

pub(crate) use crate::atomics::{AtomicBool, AtomicU32, AtomicU64};

/// Fewer than ship, so that two of a model's three slots share a list.
pub(crate) const DIRTY_LISTS: usize = 2;

pub(crate) fn blank_slice<T: Blank>(len: usize) -> Box<[T]> {
    (0..len).map(|_| T::default()).collect()
}

pub(crate) struct AtomicWaker(loom::future::AtomicWaker);

impl AtomicWaker {
    pub(crate) fn new() -> Self {
        Self(loom::future::AtomicWaker::new())
    }

    pub(crate) fn register(&self, waker: &Waker) {
        self.0.register_by_ref(waker);
    }

    pub(crate) fn wake(&self) {
        self.0.wake();
    }
}

/// A cell for each word of a ring. Loom fails a model in which two accesses to one are unordered.
pub(crate) struct RaceDetector(Box<[UnsafeCell<()>]>);

#[expect(unsafe_code, reason = "the cells hold nothing")]
// SAFETY: there is no data to race on; the cells only record who touched them.
unsafe impl Sync for RaceDetector {}

impl RaceDetector {
    pub(crate) fn new(words: usize) -> Self {
        Self((0..words).map(|_| UnsafeCell::new(())).collect())
    }

    pub(crate) fn read(&self, from: u64, to: u64) {
        self.cells(from, to).for_each(|cell| cell.with(|_| ()));
    }

    pub(crate) fn write(&self, from: u64, to: u64) {
        self.cells(from, to).for_each(|cell| cell.with_mut(|_| ()));
    }

    fn cells(&self, from: u64, to: u64) -> impl Iterator<Item = &UnsafeCell<()>> {
        (from..to).map(|position| &self.0[position as usize % self.0.len()])
    }
}
