//! The kernel's `shim`, made of loom's types.

use std::task::Waker;

pub(crate) use loom::cell::UnsafeCell;
pub(crate) use loom::sync::atomic::Ordering;
use loom::sync::{Mutex, MutexGuard};
// Loom's atomics have no valid all-zero form.
pub(crate) use std::prelude::v1::Default as Blank;
// Not loom's, whose counts synchronise and could hide a missing ordering.
pub(crate) use std::sync::Arc;

pub(crate) use crate::atomics::{AtomicBool, AtomicU32, AtomicU64};

/// Fewer than ship, so that two of a model's three slots share a list.
pub(crate) const DIRTY_LISTS: usize = 2;

/// Fewer than ship, so that two threads contend for one log and a third finds none.
pub(crate) const MARK_LOGS: usize = 2;

/// Fewer than ship, so that a model's third mark finds its log full or goes round.
pub(crate) const MARKS_IN_LOG: usize = 2;

/// Fewer than ship, so that a model's second event of a type begins a streak.
pub(crate) const REPEATS_BEFORE_STREAK: u8 = 1;

/// Their loads would multiply every model's interleavings, so the checks have models of their own.
pub(crate) const CHECKS_INVARIANTS: bool = false;

pub(crate) struct Pages<T>(Vec<T>);

impl<T: Blank> Pages<T> {
    pub(crate) fn new(len: usize) -> Self {
        Self(Vec::from_iter((0..len).map(|_| T::default())))
    }

    pub(crate) fn grow(&self, _: std::ops::Range<usize>) {}
}

impl<T> std::ops::Deref for Pages<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

/// The same in each run of a model, as loom requires. All keys lead to the same log first.
pub(crate) fn thread_key() -> u64 {
    loom::lazy_static!(static ref THREADS: std::sync::atomic::AtomicU64 = 0.into(););
    loom::thread_local!(static KEY: u64 = (THREADS.fetch_add(1, Ordering::Relaxed) + 1) << 59);
    KEY.with(|key| *key)
}

#[derive(Default)]
pub(crate) struct HandedWord(UnsafeCell<u64>);

#[expect(unsafe_code, reason = "loom checks each access")]
// SAFETY: loom runs one thread at a time, and fails a model before an access that is unordered with another.
unsafe impl Sync for HandedWord {}

#[expect(unsafe_code, reason = "loom checks each access")]
impl HandedWord {
    pub(crate) fn get(&self) -> u64 {
        // SAFETY: as above.
        self.0.with(|word| unsafe { *word })
    }

    pub(crate) fn set(&self, value: u64) {
        // SAFETY: as above.
        self.0.with_mut(|word| unsafe { *word = value });
    }
}

/// Not loom's, in which two threads that register at once can spin for ever.
#[derive(Default)]
pub(crate) struct AtomicWaker(AtomicCell<Option<Waker>>);

impl AtomicWaker {
    pub(crate) fn new() -> Self {
        Self::default()
    }

    pub(crate) fn register(&self, waker: &Waker) {
        self.0.swap(Some(waker.clone()));
    }

    pub(crate) fn wake(&self) {
        if let Some(waker) = self.0.swap(None) {
            waker.wake();
        }
    }
}

/// A light barrier comes wholly before or after each heavy one, and is not ordered with the other light side's.
/// Loom's fences would order those too, and so hide a missing release or acquire.
#[derive(Default)]
pub(crate) struct AsymmetricBarrier {
    producer: loom::sync::atomic::AtomicBool,
    consumer: loom::sync::atomic::AtomicBool,
}

impl AsymmetricBarrier {
    pub(crate) fn new() -> Self {
        Self::default()
    }

    pub(crate) fn light_for_producer(&self) {
        self.producer.swap(false, Ordering::AcqRel);
    }

    pub(crate) fn light_for_consumer(&self) {
        self.consumer.swap(false, Ordering::AcqRel);
    }

    pub(crate) fn heavy(&self) {
        self.light_for_consumer();
        self.light_for_producer();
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

/// Every use is an exchange that synchronises with the one before, as a lock's is.
#[derive(Default)]
pub(crate) struct AtomicCell<T>(Mutex<T>);

impl<T> AtomicCell<T> {
    pub(crate) fn swap(&self, value: T) -> T {
        std::mem::replace(&mut self.0.lock().unwrap(), value)
    }
}

/// Blocks the thread, not the task. That is the same in a model, where each task has a thread.
pub(crate) struct AsyncMutex<T>(Mutex<T>);

impl<T> AsyncMutex<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(Mutex::new(value))
    }

    pub(crate) fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        self.0.try_lock().ok()
    }

    pub(crate) async fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap()
    }
}

/// Loom's own `unpark` also wakes a thread that waits for a lock, so each thread has a token here.
pub(crate) mod thread {
    use std::sync::Arc;
    use std::time::Duration;

    use loom::sync::Notify;
    pub(crate) use loom::thread::yield_now;

    loom::thread_local!(static CURRENT: Thread = Thread(Arc::new(Notify::new())));

    #[derive(Clone)]
    pub(crate) struct Thread(Arc<Notify>);

    impl Thread {
        pub(crate) fn unpark(&self) {
            self.0.notify();
        }
    }

    pub(crate) fn current() -> Thread {
        CURRENT.with(Thread::clone)
    }

    pub(crate) fn park() {
        current().0.wait();
    }

    /// It never times out, which would hide a lost wake-up.
    pub(crate) fn park_timeout(_: Duration) {
        park();
    }
}
