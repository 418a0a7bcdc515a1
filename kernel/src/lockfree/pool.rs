//! A few rings that any number of producers share without waiting for each other.
//!
//! A push claims a free *seat*, which makes it that ring's only producer. It tries each seat once, so it is
//! wait-free, and a producer frozen in its seat costs the others that seat alone.
//!
//! A ring's records lie in *runs*, each with a numbered ticket in a second ring. A push whose seat holds the
//! latest ticket continues that run, and any other draws a new one. So if one push returned before another
//! began, it lies earlier in the same ring, or has a lower ticket.
//!
//! The consumer merges the runs by ticket. It delivers a record only if it has looked at every ring *since*
//! it saw that record, so it has also seen each push that returned before that one began.

use std::task::{Context, Poll};

use crossbeam_utils::CachePadded;

use super::ring::{Consumer, Producer, Remote, ring};
use crate::base::error::Refusal;
use crate::base::shim::Ordering::{Acquire, Relaxed, Release};
use crate::base::shim::{AtomicBool, AtomicU64, UnsafeCell};
use crate::erased::{One, Reader, Records, Ticket};

struct ProducerSeat {
    taken: AtomicBool,
    writer: UnsafeCell<RunWriter>,
}

// SAFETY: `writer` is `Send`, and only the thread that set `taken` touches it.
unsafe impl Sync for ProducerSeat {}

struct RunWriter {
    records: Producer,
    /// The ticket of the last run.
    number: u64,
    tickets: Producer,
}

impl RunWriter {
    #[inline(always)]
    fn push(&mut self, latest: &AtomicU64, records: &mut impl Records) -> Result<(), Refusal> {
        // Relaxed, as is the draw: a push that returned before this one began has seen no later number.
        if latest.load(Relaxed) != self.number {
            self.begin_run(latest, records.words())?;
        }
        // The next claim of a seat waits for these stores, so they must not miss the cache.
        self.records.fetch_ahead();
        self.records.push(records)
    }

    #[inline(never)]
    fn begin_run(&mut self, latest: &AtomicU64, words: usize) -> Result<(), Refusal> {
        // A ticket without records would take room that no wake-up announces.
        self.records.check_open()?;
        self.records.check_room(words)?;
        if words == 0 {
            return Ok(());
        }
        let number = latest.fetch_add(1, Relaxed) + 1;
        let start = self.records.tail();
        self.tickets.push(&mut One::new(Ticket { number, start }))?;
        self.number = number;
        Ok(())
    }
}

/// The writing side, shared by all producers.
pub(crate) struct Pool {
    seats: Box<[CachePadded<ProducerSeat>]>,
    remotes: Box<[Remote]>,
    latest_ticket: CachePadded<AtomicU64>,
}

pub(crate) fn pool(rings: usize, capacity_words: usize) -> (Pool, Merger) {
    let (seats, readers): (Vec<_>, Vec<_>) = (0..rings).map(|_| seat(capacity_words)).unzip();
    let pool = Pool {
        seats: seats.into_iter().map(CachePadded::new).collect(),
        remotes: readers.iter().map(|it| it.records.remote()).collect(),
        // No seat holds it, so each begins with a draw.
        latest_ticket: CachePadded::new(AtomicU64::new(1)),
    };
    (pool, Merger(readers))
}

fn seat(capacity_words: usize) -> (ProducerSeat, RunReader) {
    let (records, tickets) = (ring(capacity_words), ring(capacity_words));
    let seat = ProducerSeat {
        taken: AtomicBool::new(false),
        writer: UnsafeCell::new(RunWriter {
            records: records.0,
            number: 0,
            tickets: tickets.0,
        }),
    };
    let reader = RunReader {
        records: records.1,
        tickets: tickets.1,
        number: 0,
        run_end: u64::MAX,
        due_end: 0,
        ready_end: 0,
    };
    (seat, reader)
}

impl Pool {
    pub(crate) fn remotes(&self) -> &[Remote] {
        &self.remotes
    }

    /// Pushes into the first ring that is free and has room.
    #[inline]
    pub(crate) fn push(&self, records: &mut impl Records) -> Result<(), Refusal> {
        let mut refusal = Refusal::Full;
        for seat in &self.seats {
            // Acquire: pairs with the store below, made by the seat's last holder.
            if seat.taken.load(Relaxed) || seat.taken.swap(true, Acquire) {
                refusal = Refusal::Busy;
                continue;
            }
            // SAFETY: this thread set `taken`, so it alone uses the writer.
            let result = (seat.writer)
                .with_mut(|own| unsafe { &mut *own }.push(&self.latest_ticket, records));
            // Release: pairs with the swap above, made by the seat's next holder.
            seat.taken.store(false, Release);
            if result != Err(Refusal::Full) {
                return result;
            }
        }
        Err(refusal)
    }

    /// Like `push`, but arranges a wake-up instead of refusing with `Full`. Only the latest
    /// waker is called, so concurrent callers must share one; see `waiting_room`.
    pub(crate) fn poll_push(
        &self,
        cx: &mut Context<'_>,
        records: &mut impl Records,
    ) -> Poll<Result<(), Refusal>> {
        self.remotes.iter().for_each(|ring| ring.wake_on_room(cx));
        match self.push(records) {
            Err(Refusal::Full) => Poll::Pending,
            result => Poll::Ready(result),
        }
    }
}

struct RunReader {
    records: Consumer,
    tickets: Consumer,
    /// The ticket of the next record's run.
    number: u64,
    /// Where the run after that one starts, if there is one yet.
    run_end: u64,
    /// The end of what the ring held when this drain began.
    due_end: u64,
    /// The end of what had been seen before the last look at every ring.
    ready_end: u64,
}

impl RunReader {
    fn refresh(&mut self) {
        // A ticket is pushed before its records, so this order finds each record's ticket.
        self.records.refresh();
        self.tickets.refresh();
        self.find_run();
    }

    fn find_run(&mut self) {
        let mut tickets = self.tickets.reader();
        self.run_end = loop {
            match tickets.peek_copy::<Ticket>() {
                Some(ticket) if ticket.start <= self.records.head() => self.number = ticket.number,
                next => break next.map_or(u64::MAX, |ticket| ticket.start),
            }
            tickets.discard();
        };
    }
}

/// The reading side.
pub(crate) struct Merger(Vec<RunReader>);

impl Merger {
    /// Lends the finished pushes to `deliver`, in order and a run at a time. If `deliver` leaves part of a run
    /// unread, nothing more is taken.
    pub(crate) fn drain(&mut self, mut deliver: impl FnMut(&mut Reader<'_>)) {
        for ring in &mut self.0 {
            ring.records.refresh();
            ring.due_end = ring.records.end();
        }
        // It goes round again only for a push that has just finished, and comes before one that is due.
        while self.0.iter().any(|ring| ring.records.head() < ring.due_end) {
            for ring in &mut self.0 {
                ring.ready_end = ring.records.end();
                ring.refresh();
            }
            if !self.deliver_ready(&mut deliver) {
                break;
            }
        }
        for ring in &mut self.0 {
            // The tickets first, since only the records' ring wakes a producer.
            ring.tickets.release();
            ring.records.release();
        }
    }

    /// Goes on until the next record is not ready. Returns whether `deliver` read all that it was lent.
    fn deliver_ready(&mut self, deliver: &mut dyn FnMut(&mut Reader<'_>)) -> bool {
        while let Some(ring) = (self.0.iter_mut())
            .filter(|ring| ring.records.head() < ring.records.end())
            .min_by_key(|ring| ring.number)
            .filter(|ring| ring.records.head() < ring.ready_end)
        {
            let end = ring.run_end.min(ring.ready_end);
            // SAFETY: both ends were tails of this ring, and `ready_end` has been taken in.
            deliver(&mut unsafe { ring.records.reader_of((end - ring.records.head()) as usize) });
            if ring.records.head() != end {
                return false;
            }
            ring.find_run();
        }
        true
    }

    pub(crate) fn has_news(&self) -> bool {
        self.0.iter().any(|ring| ring.records.has_news())
    }

    pub(crate) fn close(&self) {
        self.0.iter().for_each(|ring| ring.records.remote().close());
    }

    /// Whether the pool is gone and everything pushed has been read.
    pub(crate) fn is_finished(&self) -> bool {
        self.0.iter().all(|ring| ring.records.is_finished())
    }
}
