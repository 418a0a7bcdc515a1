//! The open requests. Whatever takes one out of the table ends it, so it ends once.

pub(crate) mod stored;
mod table;
use std::ops::Range;

use smallbox::space::S8;
use smallbox::{SmallBox, smallbox};

use crate::base::error::{Error, Refusal};
use crate::base::fault::Culprit;
use crate::base::ids::{RequestId, ScopeId, Worker};
use crate::base::time::Delay;
use crate::erased::{Held, Kind, Records, WORD_BYTES};
use crate::event::envelope::{Envelope, Origin};
use crate::event::request::{Asked, Question, Request, RequestError};
use crate::tick::context::Context;
use crate::tick::core::Core;
use crate::tick::dispatch::Dispatcher;
use crate::tick::timers::{Callbacks, Repeat, TimerConfig, TimerId, TimerKind};

use table::OpenRequests;

pub(super) const MAX_REQUESTS: usize = 1 << 16;

pub(crate) struct Open {
    pub(super) scope: ScopeId,
    pub(super) worker: Worker,
    pub(super) timeout: TimerId,
    pub(super) request: SmallBox<dyn Asked, S8>,
}

#[derive(Default)]
pub(crate) struct Requests {
    open: OpenRequests,
    pub(crate) asked: u64,
    epoch: u64,
    /// `None` once the kernel is shutting down.
    timeouts: Option<TimerKind<RequestId>>,
}

impl Requests {
    pub(crate) fn len(&self) -> usize {
        self.open.len()
    }

    pub(crate) fn next_id(&self) -> RequestId {
        RequestId(self.asked)
    }

    fn first_of(&self, ids: Range<RequestId>) -> Option<RequestId> {
        self.open.range(ids).next().map(|(id, _)| id)
    }

    pub(super) fn ticket(&self, id: RequestId) -> RequestId {
        RequestId(id.0 | (self.epoch + 1) << RequestId::EPOCH_SHIFT)
    }

    /// `None` for a ticket from before the kernel was given another state.
    pub(crate) fn id_of(&self, ticket: RequestId) -> Option<RequestId> {
        Some(ticket.without_epoch()).filter(|&id| id == ticket || self.ticket(id) == ticket)
    }

    /// False for a request that has ended, and for another kernel's of another type.
    fn awaits(&self, id: RequestId, answer: &Held<'_>) -> bool {
        (self.open.get(id)).is_some_and(|open| open.request.is_answered_by(answer))
    }
}

impl<W: 'static> Core<W> {
    pub(crate) fn allow_requests(
        &mut self,
        callbacks: &mut Callbacks<W>,
        dispatcher: &mut Dispatcher<W>,
    ) -> Result<(), Error> {
        let kind = callbacks.add(
            &mut self.timers,
            dispatcher,
            TimerConfig::new("tickwright.request_timeout").persistent(),
            |expirer| {
                expirer.calling_for_each(|cx, timer| {
                    cx.core.fail_request(*timer.payload, RequestError::TimedOut);
                })
            },
        )?;
        self.services.requests.timeouts = Some(kind);
        Ok(())
    }

    /// Forgets the open requests, whose timers are dealt with apart.
    pub(crate) fn drop_requests(&mut self) {
        let mut ids = RequestId::ALL;
        while let Some(id) = self.services.requests.first_of(ids.clone()) {
            let open = self.services.requests.open.remove(id);
            let request = open.as_ref().and_then(|open| open.request.view());
            let name = request.map_or("", |request| request.content().kind().name());
            self.discard(|| Culprit::event(name), open);
            ids.start = id.next();
        }
        let epochs = (1 << (u64::BITS - RequestId::EPOCH_SHIFT)) - 1;
        self.services.requests.epoch = (self.services.requests.epoch + 1) % epochs;
    }

    /// Cancels the open requests, and refuses new ones.
    pub(crate) fn forbid_requests(&mut self) {
        self.services.requests.timeouts = None;
        self.fail_requests(RequestError::Cancelled, RequestId::ALL, |_| true);
    }

    pub(crate) fn ask<R: Request>(
        &mut self,
        scope: ScopeId,
        worker: Worker,
        request: R,
        timeout: Delay,
    ) -> Result<RequestId, Error> {
        let timeouts =
            (self.services.requests.timeouts.filter(|_| !self.halted)).ok_or(Error::ShutDown)?;
        if matches!(worker, Worker::Kernel(_)) && !(R::DETAILS.is_bridged || R::DETAILS.is_brokered)
        {
            return Err(Error::NotBridged { event: R::NAME });
        }
        Error::check_room("open requests", self.services.requests.len(), MAX_REQUESTS)?;
        // On its way to a bridge, its envelope takes a word more than its wrapper does.
        let words = Kind::of::<Question<R>>().record_words() + 1;
        let is_mail_full = |worker| {
            let checked = self.check_mail(worker, Kind::of::<Question<R>>().record_words());
            checked.is_err_and(|refusal| refusal != Refusal::Closed)
        };
        if self.queue.words() + words > self.max_queue_words
            || matches!(worker, Worker::Job(worker) if is_mail_full(worker))
        {
            return Err(Error::LimitReached {
                what: "bytes of waiting events (max_queue_bytes)",
                limit: (self.max_queue_words * WORD_BYTES) as u64,
            });
        }
        // The host's `clone` runs before anything has changed.
        let (id, kept) = (self.services.requests.next_id(), request.clone());
        let timeout = self.schedule_as_call(ScopeId::ROOT, timeouts, timeout, Repeat::NEVER, id)?;
        let open = Open {
            scope,
            worker,
            timeout,
            request: smallbox!(Some(kept)),
        };
        self.services.requests.asked += 1;
        self.open_request(id, open);
        let question = Question {
            id,
            request,
            ticket: self.services.requests.ticket(id),
        };
        match worker {
            _ if !self.services.roster.present.contains(&worker) => {
                _ = self.fail_request(id, RequestError::WorkerGone)
            }
            Worker::Job(worker) => self.post_to(worker, question),
            Worker::Kernel(bridge) => self.announce_with(Envelope::over(bridge), question),
        }
        Ok(id)
    }

    pub(super) fn open_request(&mut self, id: RequestId, open: Open) {
        if let Some(owner) = open
            .scope
            .unless_root()
            .and_then(|scope| self.scopes.get_mut(scope))
        {
            (owner.requests).add(id, |other| self.services.requests.open.get(other).is_some());
        }
        self.services.requests.open.push(id, open);
    }

    pub(crate) fn close_request(&mut self, id: RequestId) -> Option<Open> {
        (self.services.requests.open.remove(id)).inspect(|open| _ = self.cancel_now(open.timeout))
    }

    /// Queues the reply beyond any limit, since it must not be lost. A full queue refuses new requests.
    pub(crate) fn fail_request(&mut self, id: RequestId, error: RequestError) -> bool {
        let Some(mut open) = self.close_request(id) else {
            return false;
        };
        open.request.fail(id, error, open.scope, &mut self.queue);
        self.queued += 1;
        true
    }

    /// Fails those of `ids` whose workers pass a test, in the order of asking.
    pub(crate) fn fail_requests(
        &mut self,
        error: RequestError,
        mut ids: Range<RequestId>,
        fails: impl Fn(Worker) -> bool,
    ) {
        loop {
            let open = &self.services.requests.open;
            let Some((id, _)) = open.range(ids.clone()).find(|(_, it)| fails(it.worker)) else {
                return;
            };
            self.fail_request(id, error);
            ids.start = id.next();
        }
    }
}

impl<W: 'static> Dispatcher<W> {
    /// Ends the request that has this ticket with its reply, unless it has ended already.
    pub(crate) fn deliver_reply(
        &mut self,
        cx: &mut Context<'_, W>,
        ticket: RequestId,
        origin: Origin,
        answer: &mut Held<'_>,
    ) {
        let requests = &cx.core.services.requests;
        let awaited = (requests.id_of(ticket)).filter(|&id| requests.awaits(id, answer));
        match awaited.and_then(|id| Some((id, cx.core.close_request(id)?))) {
            Some((id, mut open)) => open.request.answer(id, answer, &mut |reply| {
                let envelope = Envelope::within(Some(open.scope));
                self.deliver_held(cx, &Envelope { origin, ..envelope }, reply);
            }),
            None => cx.core.counts.answers_late += 1,
        }
    }
}
