//! Passes the turn between the tick and one worker, with one job in flight. No unsafe code.
//!
//! The tick raises `requested` to the stamp of the newest view, which only ever rises. The worker runs,
//! pushes its result, and raises `completed` to the stamp of the view that it really read, which may
//! be newer. Either side writes `GONE` when it goes away.
//! Each side registers its waker *before* it looks, and the
//! other wakes it *after* it writes, so no wake-up is lost.

use std::task::{Context, Poll};

use crate::base::shim::Ordering::{Acquire, Release};
use crate::base::shim::{AtomicU64, AtomicWaker};

const GONE: u64 = u64::MAX;

/// How far the worker has come with the job in flight.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Progress {
    Working,
    /// All results from the view with this stamp are in the lane.
    Done(u64),
    Gone,
}

pub(crate) struct Baton {
    requested: AtomicU64,
    completed: AtomicU64,
    worker: AtomicWaker,
    tick: AtomicWaker,
}

impl Baton {
    pub(crate) fn new() -> Self {
        Self {
            requested: AtomicU64::new(0),
            completed: AtomicU64::new(0),
            worker: AtomicWaker::new(),
            tick: AtomicWaker::new(),
        }
    }

    /// Tick side: asks for a job on the view with `stamp`, which is later than any completed.
    pub(crate) fn request(&self, stamp: u64) {
        // Release: pairs with `next_request`, after which the worker finds that view or a newer one.
        self.requested.store(stamp, Release);
        self.worker.wake();
    }

    /// Tick side: no more jobs will come.
    pub(crate) fn dismiss(&self) {
        self.request(GONE);
    }

    /// Tick side: the state of the job that was requested at `stamp`.
    pub(crate) fn progress(&self, stamp: u64) -> Progress {
        // Acquire: pairs with `complete`, after which the lane shows the whole result.
        match self.completed.load(Acquire) {
            GONE => Progress::Gone,
            completed if completed >= stamp => Progress::Done(completed),
            _ => Progress::Working,
        }
    }

    /// Tick side, in lockstep: asks to be woken by the next `complete`.
    pub(crate) fn wake_on_progress(&self, cx: &Context<'_>) {
        self.tick.register(cx.waker());
    }

    /// Worker side: asks to be woken by the next `request`.
    pub(crate) fn wake_on_request(&self, cx: &Context<'_>) {
        self.worker.register(cx.waker());
    }

    /// Worker side: ready if there is a request later than `completed`. False means dismissed.
    pub(crate) fn next_request(&self, completed: u64) -> Poll<bool> {
        // Acquire: pairs with `request`.
        match self.requested.load(Acquire) {
            GONE => Poll::Ready(false),
            requested if requested > completed => Poll::Ready(true),
            _ => Poll::Pending,
        }
    }

    /// Worker side: the whole result of the view with `stamp` is in the lane.
    pub(crate) fn complete(&self, stamp: u64) {
        // Release: pairs with `progress`.
        self.completed.store(stamp, Release);
        self.tick.wake();
    }

    /// Worker side: no more results will come.
    pub(crate) fn resign(&self) {
        self.complete(GONE);
    }
}
