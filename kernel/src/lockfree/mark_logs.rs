//! A log of marks for each thread, so that a mark needs no atomic exchange.
//!
//! A thread claims a log with its first mark, and is its only writer from then on. Nobody tells us when a thread
//! ends, so a log is never given back. It passes to any later thread that gets the same `thread_key`.
//!
//! A log is a ring. `tail` counts the marks that were written, and `head` those that were read.
//!
//! A host's loop mostly waits for its own cache misses, and each instruction of a mark leaves the processor room
//! for fewer of those at once. So a push is kept short.

use crate::base::shim::Ordering::{Acquire, Relaxed, Release};
use crate::base::shim::{
    AtomicU32, AtomicU64, Blank, HandedWord, MARK_LOGS, MARKS_IN_LOG, Pages, thread_key,
};

const NO_OWNER: u64 = 0;

/// The key of a log's thread, which is set once. Other threads read it too, so it has its cache lines to itself.
#[derive(Blank)]
#[repr(align(128))]
struct LogOwner(AtomicU64);

/// The arrays keep the writer's counts and the reader's in different cache lines.
#[derive(Blank)]
#[repr(C, align(128))]
struct MarkLog {
    tail: AtomicU32,
    /// The `tail` at which the writer must look at `head` again.
    room_end: AtomicU32,
    objects: [HandedWord; MARKS_IN_LOG],
    owner: LogOwner,
    masks: [HandedWord; MARKS_IN_LOG],
    head: AtomicU32,
}

impl MarkLog {
    fn find_room(&self) {
        // Acquire: pairs with the store in `drain`, which has read the marks that are overwritten next.
        let head = self.head.load(Acquire);
        (self.room_end).store(head.wrapping_add(MARKS_IN_LOG as u32), Relaxed);
    }

    #[inline(always)]
    fn push(&self, object: u64, mask: u32) -> bool {
        let tail = self.tail.load(Relaxed);
        if tail == self.room_end.load(Relaxed) {
            return false;
        }
        let place = tail as usize % MARKS_IN_LOG;
        self.objects[place].set(object);
        self.masks[place].set(mask.into());
        // Release: pairs with the load in `drain`, and shows it the mark and what this thread wrote before.
        self.tail.store(tail.wrapping_add(1), Release);
        true
    }

    #[inline(always)]
    fn drain(&self, report: &mut impl FnMut(u64, u32)) {
        // Acquire: pairs with the store in `push`.
        let tail = self.tail.load(Acquire);
        let head = self.head.load(Relaxed);
        for nth in 0..tail.wrapping_sub(head) {
            let place = head.wrapping_add(nth) as usize % MARKS_IN_LOG;
            report(self.objects[place].get(), self.masks[place].get() as u32);
        }
        // Release: pairs with the load in `find_room`.
        self.head.store(tail, Release);
    }
}

#[inline(always)]
fn first_choice(thread: u64) -> usize {
    (thread.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 58) as usize % MARK_LOGS
}

pub(crate) struct MarkLogs {
    /// A bit for each log that has an owner. It is relaxed, and set before that owner's first mark returns.
    claimed: AtomicU64,
    logs: Pages<MarkLog>,
}

impl MarkLogs {
    pub(crate) fn new() -> Self {
        const { assert!(MARK_LOGS <= 64 && MARKS_IN_LOG.is_power_of_two()) };
        Self {
            claimed: AtomicU64::new(0),
            logs: Pages::new(MARK_LOGS),
        }
    }

    /// The usual case of `push`: the thread has the log of its first choice, and knows of room in it.
    #[inline(always)]
    pub(crate) fn push_at_once(&self, object: u64, mask: u32) -> bool {
        let thread = thread_key();
        // SAFETY: there are `MARK_LOGS` of them, and a choice is below that.
        let log = unsafe { self.logs.get_unchecked(first_choice(thread)) };
        log.owner.0.load(Relaxed) == thread && log.push(object, mask)
    }

    /// Returns false if this thread's log is full, or other threads have all the logs. Wait-free.
    pub(crate) fn push(&self, object: u64, mask: u32) -> bool {
        self.find_or_claim(thread_key()).is_some_and(|log| {
            log.push(object, mask) || {
                log.find_room();
                log.push(object, mask)
            }
        })
    }

    /// An owner never changes, so a thread's log comes before the first that has none.
    fn find_or_claim(&self, thread: u64) -> Option<&MarkLog> {
        let first = first_choice(thread);
        let mut numbers = (first..first + MARK_LOGS).map(|number| number % MARK_LOGS);
        let own = numbers.find(|&number| match self.logs[number].owner.0.load(Relaxed) {
            NO_OWNER => self.claim(thread, number),
            owner => owner == thread,
        });
        Some(&self.logs[own?])
    }

    fn claim(&self, thread: u64, number: usize) -> bool {
        // Relaxed: nobody has written to a log that has no owner.
        let claim =
            (self.logs[number].owner.0).compare_exchange(NO_OWNER, thread, Relaxed, Relaxed);
        if claim.is_ok() {
            self.claimed.fetch_or(1 << number, Relaxed);
        }
        claim.is_ok()
    }

    #[inline(always)]
    fn claimed_logs(&self) -> impl Iterator<Item = &MarkLog> {
        let mut left = self.claimed.load(Relaxed);
        std::iter::from_fn(move || {
            let log = self.logs.get(left.trailing_zeros() as usize)?;
            left &= left - 1;
            Some(log)
        })
    }

    /// Whether a drain would find anything. It orders nothing.
    #[inline]
    pub(crate) fn has_marks(&self) -> bool {
        (self.claimed_logs()).any(|log| log.tail.load(Relaxed) != log.head.load(Relaxed))
    }

    /// Reports each mark once. Wait-free; one thread only.
    #[inline(always)]
    pub(crate) fn drain(&self, mut report: impl FnMut(u64, u32)) {
        for log in self.claimed_logs() {
            log.drain(&mut report);
        }
    }
}
