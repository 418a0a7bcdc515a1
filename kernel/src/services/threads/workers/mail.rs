//! Events from the tick to a worker.
//!
//! A worker is idle when its next job is requested, so all that waits for it is handed over then, as
//! one buffer. No lane's size can change what a job sees. The buffer comes back with the result.
//! A result that is too large for the lane lends its buffer to the tick in the same way.

use std::mem;
use std::ops::Range;

use crate::base::ids::{RequestId, WorkerId};
use crate::erased::{Kind, One, Queue};
use crate::event::Event;
use crate::event::envelope::{is_wrapper, rewrap};
use crate::event::refused::Refused;
use crate::lockfree::ring::{Consumer, Producer, ring};
use crate::tick::core::Core;

/// What waits for a worker's next job. `None` once the worker is gone.
pub(crate) type Mailbox = Option<Queue>;

impl<W> Core<W> {
    pub(crate) fn tell<E: Event>(&mut self, worker: WorkerId, event: E) -> Result<(), Refused<E>> {
        if let Err(reason) = self.check_mail(worker, Kind::of::<E>().record_words()) {
            self.counts.publishes_refused += 1;
            return Err(Refused { reason, event });
        }
        self.post_to(worker, event);
        Ok(())
    }

    /// For an event that has passed `check_mail`.
    pub(crate) fn post_to<E: Event>(&mut self, worker: WorkerId, event: E) {
        self.count_mail(worker, Kind::of::<E>().record_words());
        self.counts.events_sent += 1;
        // A replay needs no workers, and so may have no mailbox.
        if let Some(Some(mail)) = self.services.mailboxes.get_mut(worker.0) {
            // It keeps any wrappers, since a job asks for its mail by the whole type.
            mail.push_unlimited(&mut One::new(event));
        }
    }
}

/// What a job is given beside its view, if there is anything.
#[derive(Event)]
#[event(name = "tickwright.mailbag")]
struct Mailbag {
    mail: Queue,
    /// The last result's buffer, now empty.
    result_buffer: Option<Queue>,
}

/// What a job sends back beside the events in its lane, if there is anything.
#[derive(Event, Default)]
#[event(name = "tickwright.receipt")]
pub(super) struct Receipt {
    mail_buffer: Option<Queue>,
    /// A result that is too large for the lane.
    pub(super) result: Option<Queue>,
    pub(super) failure: Option<String>,
    pub(super) unread: u64,
    pub(super) exits: bool,
}

/// Each ring holds one record, since one job is in flight.
pub(super) fn post_office(first_request: RequestId) -> (MailSender, Inbox) {
    let (mailbags, arriving) = ring(Kind::of::<Mailbag>().record_words());
    let (returning, receipts) = ring(Kind::of::<Receipt>().record_words());
    let mail_sender = MailSender {
        mailbags,
        receipts,
        spare: Queue::default(),
        large_result: None,
        handed_over: first_request..first_request,
    };
    let inbox = Inbox {
        arriving,
        returning,
        had_mail: false,
        mail: Queue::default(),
        passed_over: Queue::default(),
        receipt: Receipt::default(),
    };
    (mail_sender, inbox)
}

/// The tick's side.
pub(super) struct MailSender {
    mailbags: Producer,
    receipts: Consumer,
    spare: Queue,
    /// The last result, if it came in its own buffer.
    pub(super) large_result: Option<Queue>,
    /// This worker's requests within this range went with the job in flight.
    pub(super) handed_over: Range<RequestId>,
}

impl MailSender {
    pub(super) fn hand_over(&mut self, mail: &mut Queue, next_request: RequestId) {
        self.handed_over = self.handed_over.end..next_request;
        if !mail.is_empty() || self.large_result.is_some() {
            let mailbag = Mailbag {
                mail: mem::replace(mail, mem::take(&mut self.spare)),
                result_buffer: self.large_result.take(),
            };
            // It is refused only if the worker is gone, which the next step finds out.
            let _ = self.mailbags.push(&mut One::new(mailbag));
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
        if let Some(buffer) = &mut receipt.mail_buffer {
            self.spare.keep_larger(buffer);
        }
        self.large_result = receipt.result.take();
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
    pub(super) receipt: Receipt,
}

impl Inbox {
    pub(super) fn open(&mut self, result: &mut Queue) {
        self.arriving.refresh();
        let mailbag = self.arriving.reader().take::<Mailbag>();
        self.arriving.release();
        self.had_mail = mailbag.is_some();
        if let Some(Mailbag {
            mail,
            result_buffer,
        }) = mailbag
        {
            self.mail = mail;
            if let Some(buffer) = result_buffer {
                *result = buffer;
            }
        }
    }

    /// The next `E`. After the last, the events of other types are ready to be searched again.
    pub(super) fn next<E: Event>(&mut self) -> Option<E> {
        let mut reader = self.mail.reader();
        while reader.peek().is_some() {
            if let Some(event) = reader.take() {
                return Some(event);
            }
            if const { !is_wrapper::<E>() } {
                (self.passed_over).push_unlimited(&mut reader.first());
                continue;
            }
            // Mail that was loaded has an envelope in place of its wrappers.
            let rewrapped = reader.open(|envelope, event| {
                let rewrapped = rewrap(*envelope, event);
                self.passed_over.push_held(envelope, event);
                rewrapped
            });
            if let Some(event) = rewrapped.flatten() {
                return Some(event);
            }
        }
        self.mail.push_unlimited(&mut self.passed_over);
        None
    }

    /// Drops what the job did not read, and sends the receipt.
    pub(super) fn close(&mut self) {
        let mut receipt = mem::take(&mut self.receipt);
        if self.had_mail {
            self.mail.push_unlimited(&mut self.passed_over);
            receipt.unread = self.mail.discard_counting();
            receipt.mail_buffer = Some(mem::take(&mut self.mail));
        }
        if self.had_mail || receipt.exits || receipt.result.is_some() || receipt.failure.is_some() {
            // It is refused only if the kernel is gone.
            let _ = self.returning.push(&mut One::new(receipt));
        }
    }
}
