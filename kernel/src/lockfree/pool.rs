//! A few rings that any number of producers share without waiting for each other.
//!
//! A push claims a free *seat*, which makes it that ring's only producer, and draws a ticket that
//! goes into the ring ahead of its events. It tries each seat once, so it is wait-free, and a
//! producer frozen in its seat costs the others that seat alone.
//!
//! The consumer reads the ticket counter, *then* looks at the rings, and merges them by ticket up
//! to the count it read. If one push returned before another began, the first was published before
//! the second ticket was drawn: a consumer that may deliver the second also sees the first.

use std::task::{Context, Poll};

use crossbeam_utils::CachePadded;

use super::ring::{Consumer, Producer, Remote, ring};
use crate::base::error::Refusal;
use crate::base::shim::Ordering::{Acquire, Relaxed, Release};
use crate::base::shim::{Arc, AtomicBool, AtomicU64, UnsafeCell};
use crate::erased::{One, Reader, Records, Ticket};

struct ProducerSeat {
    taken: AtomicBool,
    producer: UnsafeCell<Producer>,
}

// SAFETY: `producer` is `Send`, and only the thread that set `taken` touches it.
unsafe impl Sync for ProducerSeat {}

/// The writing side, shared by all producers.
pub(crate) struct Pool {
    seats: Box<[CachePadded<ProducerSeat>]>,
    remotes: Box<[Remote]>,
    tickets: Arc<CachePadded<AtomicU64>>,
}

pub(crate) fn pool(rings: usize, capacity_words: usize) -> (Pool, Merger) {
    let (producers, consumers): (Vec<_>, Vec<_>) = (0..rings).map(|_| ring(capacity_words)).unzip();
    let seat = |producer| {
        CachePadded::new(ProducerSeat {
            taken: AtomicBool::new(false),
            producer: UnsafeCell::new(producer),
        })
    };
    let tickets = Arc::new(CachePadded::new(AtomicU64::new(0)));
    let pool = Pool {
        seats: producers.into_iter().map(seat).collect(),
        remotes: consumers.iter().map(Consumer::remote).collect(),
        tickets: tickets.clone(),
    };
    (pool, Merger { consumers, tickets })
}

impl Pool {
    pub(crate) fn remotes(&self) -> &[Remote] {
        &self.remotes
    }

    /// Pushes into the first ring that is free and has room.
    pub(crate) fn push(&self, records: &mut impl Records) -> Result<(), Refusal> {
        let mut refusal = Refusal::Full;
        for seat in &self.seats {
            // Acquire: pairs with the store below, made by the seat's last holder.
            if seat.taken.load(Relaxed) || seat.taken.swap(true, Acquire) {
                refusal = Refusal::Busy;
                continue;
            }
            let ticket = Ticket {
                // Release: pairs with `Merger::drain`, to which it shows every earlier push.
                number: self.tickets.fetch_add(1, Release),
                words: records.words(),
            };
            let mut group = (One::new(ticket), &mut *records);
            // SAFETY: this thread set `taken`, so it alone uses the producer.
            let result = (seat.producer).with_mut(|own| unsafe { &mut *own }.push(&mut group));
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

/// The reading side.
pub(crate) struct Merger {
    consumers: Vec<Consumer>,
    tickets: Arc<CachePadded<AtomicU64>>,
}

impl Merger {
    /// Lends each finished push to `deliver`, in ticket order. If `deliver` leaves part of a push
    /// unread, nothing more is taken from that ring.
    pub(crate) fn drain(&mut self, mut deliver: impl FnMut(&mut Reader<'_>)) {
        // Acquire: pairs with the draw in `Pool::push`.
        let drawn = self.tickets.load(Acquire);
        self.consumers.iter_mut().for_each(Consumer::refresh);
        while let Some((ticket, consumer)) = (self.consumers.iter_mut())
            .filter_map(|consumer| Some((consumer.reader().peek_copy::<Ticket>()?, consumer)))
            .min_by_key(|(ticket, _)| ticket.number)
            .filter(|(ticket, _)| ticket.number < drawn)
        {
            consumer.reader().discard();
            // SAFETY: the ticket was published in one push with the records that it measures.
            deliver(&mut unsafe { consumer.reader_of(ticket.words) });
        }
        self.consumers.iter_mut().for_each(Consumer::release);
    }

    pub(crate) fn close(&self) {
        self.consumers
            .iter()
            .for_each(|consumer| consumer.remote().close());
    }

    /// Whether the pool is gone and everything pushed has been read.
    pub(crate) fn is_finished(&self) -> bool {
        self.consumers.iter().all(Consumer::is_finished)
    }
}
