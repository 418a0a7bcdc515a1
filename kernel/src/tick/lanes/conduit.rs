//! A lane that leads away from the tick: to the outbox's reader, or to another kernel.
//!
//! Events gather in a queue during the step, and move into the ring at its end. What finds no room
//! waits there for the next step, in order, so the tick never waits and a burst loses nothing.

use std::mem;
use std::task::{Context, Poll};

use crate::base::stats::Counts;
use crate::erased::{Held, Kind, One, Queue, Reader, Records, WORD_BYTES};
use crate::event::Event;
use crate::event::envelope::Envelope;
use crate::lockfree::ring::{Consumer, Producer, Remote, ring};

/// A whole queue of events, handed over as one. It fits the smallest ring.
#[derive(Event)]
#[event(name = "tickwright.parcel")]
struct Parcel(Queue);

pub(crate) fn conduit(capacity_words: usize) -> (Outlet, Intake) {
    let (producer, consumer) = ring(capacity_words);
    let (farewell, last_words) = ring(Kind::of::<Parcel>().record_words());
    let outlet = Outlet {
        waiting: Queue::default(),
        farewell,
        producer,
    };
    (
        outlet,
        Intake {
            consumer,
            last_words,
        },
    )
}

/// The tick's end. Dropping it hands over what still waits, whatever its size.
pub(crate) struct Outlet {
    waiting: Queue,
    /// A second ring, for the one parcel of events that still wait when the outlet is dropped.
    farewell: Producer,
    producer: Producer,
}

impl Outlet {
    /// Adds the event, or a copy of it unless `may_move`. Runs the host's `clone`.
    #[inline(always)]
    pub(crate) fn add(
        &mut self,
        envelope: &Envelope<'_>,
        held: &mut Held<'_>,
        may_move: bool,
        counts: &mut Counts,
    ) {
        held.send_to(&mut self.waiting, envelope, may_move);
        counts.events_sent += 1;
    }

    /// Adds a small record of the kernel's own, which no limit keeps out.
    pub(crate) fn add_note(&mut self, note: impl Event) {
        self.waiting.push_unlimited(&mut One::new(note));
    }

    /// For a sender that is not a kernel. It may wait for room, so it queues nothing here.
    #[cfg(feature = "json")]
    pub(crate) fn poll_push(
        &mut self,
        cx: &mut Context<'_>,
        records: &mut impl Records,
    ) -> Poll<Result<(), crate::base::error::Refusal>> {
        self.producer.poll_push(cx, records)
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.producer.is_closed()
    }

    pub(crate) fn backlog_bytes(&self) -> usize {
        self.waiting.words() * WORD_BYTES
    }

    /// Moves what fits into the ring. If nobody will read it, drops and counts all that waits.
    pub(crate) fn flush(&mut self, counts: &mut Counts) {
        if self.waiting.is_empty() {
            return;
        }
        let (room, capacity) = (self.producer.room_words(), self.producer.capacity_words());
        let mut reader = self.waiting.reader();
        let pushed = match reader.first().words() {
            // An oversize event waits for an empty ring, as an event of the ring's own size would.
            words if words > capacity && room == capacity && !self.producer.is_closed() => {
                let mut alone = Queue::default();
                alone.push_unlimited(&mut reader.first());
                self.producer.push(&mut One::new(Parcel(alone)))
            }
            _ => self.producer.push(&mut reader.front(room)),
        };
        if pushed.is_ok() {
            self.producer.announce();
        } else {
            counts.events_unsent += self.waiting.discard_counting();
        }
        if self.waiting.is_empty() {
            self.waiting.clear();
        }
    }
}

impl Drop for Outlet {
    fn drop(&mut self) {
        // It is refused only if the reader is gone.
        let _ = (self.farewell).push(&mut One::new(Parcel(mem::take(&mut self.waiting))));
    }
}

/// Opens any parcels. Returns whether `each` wants more.
fn read(
    reader: &mut Reader<'_>,
    each: &mut impl FnMut(&Envelope<'_>, &mut Held<'_>) -> bool,
) -> bool {
    loop {
        let wants_more = match reader.take() {
            Some(Parcel(mut events)) => Some(read(&mut events.reader(), each)),
            None => reader.open(&mut *each),
        };
        if wants_more != Some(true) {
            return wants_more.is_none();
        }
    }
}

/// The reader's end.
pub(crate) struct Intake {
    consumer: Consumer,
    last_words: Consumer,
}

impl Intake {
    pub(crate) fn remote(&self) -> Remote {
        self.consumer.remote()
    }

    /// Hands `each` the events that have come, while it returns true. Returns whether they were the last.
    pub(crate) fn drain(
        &mut self,
        mut each: impl FnMut(&Envelope<'_>, &mut Held<'_>) -> bool,
    ) -> bool {
        self.consumer.refresh();
        let wants_more = read(&mut self.consumer.reader(), &mut each);
        self.consumer.release();
        let is_finished = self.consumer.is_finished();
        if is_finished && wants_more {
            // The outlet pushed its parcel before it let go of the ring, so `is_finished` made that visible.
            self.last_words.refresh();
            read(&mut self.last_words.reader(), &mut each);
        }
        is_finished
    }

    pub(crate) fn poll_arrival(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        self.consumer.poll_arrival(cx)
    }
}
