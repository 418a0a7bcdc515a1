//! A lane that leads away from the tick: to the outbox's reader, or to another kernel.
//!
//! Events gather in a queue during the step, and move into the ring at its end. What finds no room
//! waits there for the next step, in order, so the tick never waits and a burst loses nothing.

use std::mem;
use std::task::{Context, Poll};

use crate::base::fault::contain;
use crate::base::stats::Counts;
use crate::erased::{Kind, One, Queue, Reader, Records, WORD_BYTES};
use crate::event::catalogue::{Details, Form};
use crate::event::envelope::{Held, Opener, Receiver};
use crate::event::{Event, Ordered};
use crate::lockfree::ring::{Consumer, Producer, Remote, ring};

/// A whole queue of events, handed over as one.
#[derive(Event)]
#[event(name = "tickwright.parcel")]
struct Parcel(Queue);

/// Stands in the ring for one event that is larger than the ring. It fits the smallest ring.
struct Oversize(Queue);

impl Event for Oversize {
    const NAME: &'static str = "tickwright.oversize";
    const FINGERPRINT: u64 = 0;
    const DETAILS: Details<Self> = Details {
        opener: Some(Opener {
            open: |Oversize(mut queue), envelope, sink| {
                let mut reader = queue.reader();
                if let Some(Form::Typed(typed)) =
                    (reader.peek()).and_then(|kind| Some(&kind.declaration()?.form))
                {
                    (typed.open)(&mut reader, envelope, sink);
                }
            },
            // It is between two kernels, and no part of the state of either.
            look: |_, _, _| {},
        }),
        ..Details::NONE
    };
    type Delivery = Ordered;
}

/// Says whom the next record is for.
#[derive(Event)]
#[event(name = "tickwright.address")]
pub(crate) struct Address(pub(crate) Receiver);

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

pub(crate) fn add_addressed(
    queue: &mut Queue,
    receiver: Option<&Receiver>,
    held: &mut dyn Held,
    may_move: bool,
    counts: &mut Counts,
) {
    // An address without its event is harmless: the next one replaces it.
    if let Some(receiver) = receiver {
        queue.push_unlimited(&mut One::new(Address(receiver.clone())));
    }
    match may_move {
        true => held.move_to(queue),
        false => held.copy_to(queue),
    }
    counts.events_sent += 1;
}

pub(crate) fn discard_addressed(queue: &mut Queue, counts: &mut Counts) {
    let mut reader = queue.reader();
    while let Some(kind) = reader.peek() {
        counts.events_unsent += u64::from(!kind.is::<Address>());
        // A destructor's panic has been printed, and there is no more to lose.
        let _ = contain(|| reader.discard());
    }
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
    pub(crate) fn add(
        &mut self,
        receiver: Option<&Receiver>,
        held: &mut dyn Held,
        may_move: bool,
        counts: &mut Counts,
    ) {
        add_addressed(&mut self.waiting, receiver, held, may_move, counts);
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
        let pushed = match reader.peek().map(Kind::record_words) {
            // An oversize event waits for an empty ring, as an event of the ring's own size would.
            Some(words) if words > capacity && room == capacity && !self.producer.is_closed() => {
                let mut alone = Queue::default();
                alone.push_unlimited(&mut reader.front(words));
                self.producer.push(&mut One::new(Oversize(alone)))
            }
            _ => self.producer.push(&mut reader.front(room)),
        };
        if pushed.is_ok() {
            self.producer.announce();
        } else {
            discard_addressed(&mut self.waiting, counts);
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

/// The reader's end.
pub(crate) struct Intake {
    consumer: Consumer,
    last_words: Consumer,
}

impl Intake {
    pub(crate) fn remote(&self) -> Remote {
        self.consumer.remote()
    }

    /// Shows `read` what has come. Returns whether that was the last.
    pub(crate) fn drain(&mut self, mut read: impl FnMut(&mut Reader<'_>)) -> bool {
        self.consumer.refresh();
        read(&mut self.consumer.reader());
        self.consumer.release();
        let is_finished = self.consumer.is_finished();
        if is_finished {
            // The outlet pushed its parcel before it let go of the ring, so `is_finished` made that visible.
            self.last_words.refresh();
            if let Some(Parcel(mut rest)) = self.last_words.reader().take() {
                read(&mut rest.reader());
            }
        }
        is_finished
    }

    pub(crate) fn poll_arrival(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        self.consumer.poll_arrival(cx)
    }
}
