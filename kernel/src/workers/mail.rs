//! Events from the tick to a worker.
//!
//! A worker is idle when its next job is requested, so all that waits for it is handed over then, as
//! one buffer. No lane's size can change what a job sees. The buffer comes back with the result.

use std::mem;
use std::ops::Range;

use crate::core_state::Core;
use crate::erased::{Kind, One, Queue};
use crate::lanes::Parcel;
use crate::lockfree::ring::{Consumer, Producer, ring};
use crate::{Event, RequestId, WorkerId};

/// What waits for a worker's next job. `None` once the worker is gone.
pub(crate) type Mailbox = Option<Queue>;

impl<W> Core<W> {
    pub(crate) fn post_to<E: Event>(&mut self, worker: WorkerId, event: E) {
        let mailbox = self.mailboxes.get_mut(worker.0).and_then(Option::as_mut);
        match mailbox.is_some_and(|queue| queue.push(&mut One::new(event), self.max_queue_words)) {
            true => self.counts.events_sent += 1,
            false => self.counts.events_unsent += 1,
        }
    }
}

/// What a job sends back beside its result, if it had mail or is the worker's last.
#[derive(Event, Default)]
#[event(name = "tickwright.receipt")]
pub(super) struct Receipt {
    buffer: Queue,
    pub(super) unread: u64,
    pub(super) exits: bool,
}

/// Each ring holds one record, since one job is in flight.
pub(super) fn post_office(first_request: RequestId) -> (Postman, Inbox) {
    let (parcels, arriving) = ring(Kind::of::<Parcel>().record_words());
    let (returning, receipts) = ring(Kind::of::<Receipt>().record_words());
    let postman = Postman {
        parcels,
        receipts,
        spare: Queue::default(),
        handed_over: first_request..first_request,
    };
    let inbox = Inbox {
        arriving,
        returning,
        had_mail: false,
        mail: Queue::default(),
        passed_over: Queue::default(),
        exits: false,
    };
    (postman, inbox)
}

/// The tick's side.
pub(super) struct Postman {
    parcels: Producer,
    receipts: Consumer,
    spare: Queue,
    /// Those of these requests that are for this worker went with the job in flight.
    pub(super) handed_over: Range<RequestId>,
}

impl Postman {
    pub(super) fn hand_over(&mut self, mail: &mut Queue, next_request: RequestId) {
        self.handed_over = self.handed_over.end..next_request;
        if !mail.is_empty() {
            mem::swap(mail, &mut self.spare);
            // It is refused only if the worker is gone, which the next step finds out.
            let _ = (self.parcels).push(&mut One::new(Parcel(mem::take(&mut self.spare))));
        }
    }

    /// Ids start again after a rollback. A range that is too wide fails only requests that are open.
    pub(super) fn start_over(&mut self) {
        self.handed_over = RequestId::FIRST..RequestId::FIRST;
    }

    pub(super) fn collect(&mut self) -> Receipt {
        self.receipts.refresh();
        let Some(mut receipt) = self.receipts.reader().take::<Receipt>() else {
            return Receipt::default();
        };
        self.receipts.release();
        self.spare.keep_larger(&mut receipt.buffer);
        receipt
    }
}

/// The worker's side.
pub(super) struct Inbox {
    arriving: Consumer,
    returning: Producer,
    had_mail: bool,
    mail: Queue,
    passed_over: Queue,
    pub(super) exits: bool,
}

impl Inbox {
    pub(super) fn open(&mut self) {
        self.arriving.refresh();
        let parcel = self.arriving.reader().take::<Parcel>();
        self.arriving.release();
        self.had_mail = parcel.map(|Parcel(mail)| self.mail = mail).is_some();
    }

    /// The next `E`. After the last, the events of other types are ready to be searched again.
    pub(super) fn next<E: Event>(&mut self) -> Option<E> {
        let mut reader = self.mail.reader();
        while let Some(kind) = reader.peek() {
            if let Some(event) = reader.take() {
                return Some(event);
            }
            (self.passed_over).push_unlimited(&mut reader.front(kind.record_words()));
        }
        self.mail.push_unlimited(&mut self.passed_over);
        None
    }

    /// Drops what the job did not read.
    pub(super) fn close(&mut self) {
        if !self.had_mail && !self.exits {
            return;
        }
        self.mail.push_unlimited(&mut self.passed_over);
        let unread = self.mail.discard_counting();
        let (buffer, exits) = (mem::take(&mut self.mail), self.exits);
        // It is refused only if the kernel is gone.
        let _ = (self.returning).push(&mut One::new(Receipt {
            buffer,
            unread,
            exits,
        }));
    }
}
