//! The open requests. Whatever takes one out of the table ends it, so it ends once.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, DefaultHasher};

use smallbox::space::S8;
use smallbox::{SmallBox, smallbox};

use super::{Answer, Question, Reply, Request, RequestError, RequestId};
use crate::bridges::Posted;
use crate::core_state::Core;
use crate::envelope::{Contents, Envelope, Held, Scoped, Sink};
use crate::erased::{One, Queue, Records};
use crate::timers::Callbacks;
use crate::{Delay, Error, Origin, ScopeId, TimerId, TimerKind, Worker};

const MAX_REQUESTS: usize = 1 << 16;

/// An `Option` of some request, empty once it has ended.
trait Asked: Send {
    fn is_answered_by(&self, answer: &dyn Held) -> bool;

    fn answer(&mut self, answer: &mut dyn Held, envelope: Envelope, sink: Sink<'_>);

    fn fail(&mut self, id: RequestId, error: RequestError, scope: ScopeId, queue: &mut Queue);
}

impl<R: Request> Asked for Option<R> {
    fn is_answered_by(&self, answer: &dyn Held) -> bool {
        answer.peek::<Answer<R>>().is_some()
    }

    fn answer(&mut self, answer: &mut dyn Held, envelope: Envelope, sink: Sink<'_>) {
        if let Some((request, Answer { id, reply })) = self.take().zip(answer.take::<Answer<R>>()) {
            let outcome = Ok(reply);
            sink(
                envelope,
                Contents::Typed(&mut Some(Reply {
                    id,
                    request,
                    outcome,
                })),
            );
        }
    }

    fn fail(&mut self, id: RequestId, error: RequestError, scope: ScopeId, queue: &mut Queue) {
        if let Some(request) = self.take() {
            let event = Reply {
                id,
                request,
                outcome: Err(error),
            };
            queue.push_unlimited(&mut One::new(Scoped { scope, event }));
        }
    }
}

pub(crate) struct Open {
    scope: ScopeId,
    worker: Worker,
    timeout: TimerId,
    request: SmallBox<dyn Asked, S8>,
}

impl Open {
    /// Hands the reply to the sink.
    pub(crate) fn answer(&mut self, answer: &mut dyn Held, origin: Origin, sink: Sink<'_>) {
        let envelope = Envelope {
            origin,
            ..Envelope::within(self.scope)
        };
        self.request.answer(answer, envelope, sink);
    }
}

#[derive(Default)]
pub(crate) struct Requests {
    /// Its order is never used.
    open: HashMap<RequestId, Open, BuildHasherDefault<DefaultHasher>>,
    asked: u64,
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

    /// False for a request that has ended, and for another kernel's of another type.
    pub(crate) fn awaits(&self, id: RequestId, answer: &dyn Held) -> bool {
        (self.open.get(&id)).is_some_and(|open| open.request.is_answered_by(answer))
    }
}

impl<W: 'static> Core<W> {
    pub(crate) fn allow_requests(&mut self, callbacks: &mut Callbacks<W>) -> Result<(), Error> {
        let kind = callbacks.add(
            &mut self.timers,
            "tickwright.request_timeout",
            |cx, timer| {
                cx.core.fail_request(*timer.payload, RequestError::TimedOut);
            },
        )?;
        self.requests.timeouts = Some(kind);
        Ok(())
    }

    /// Cancels the open requests, and refuses new ones.
    pub(crate) fn forbid_requests(&mut self) {
        self.requests.timeouts = None;
        self.fail_requests(RequestError::Cancelled, |_, _| true);
    }

    pub(crate) fn ask<R: Request>(
        &mut self,
        scope: ScopeId,
        worker: Worker,
        request: R,
        timeout: Delay,
    ) -> Result<RequestId, Error> {
        let timeouts = (self.requests.timeouts.filter(|_| !self.halted)).ok_or(Error::ShutDown)?;
        if matches!(worker, Worker::Kernel(_)) && !R::DETAILS.is_bridged {
            return Err(Error::NotBridged { event: R::NAME });
        }
        Error::check_room("open requests", self.requests.len(), MAX_REQUESTS)?;
        let (queued, limit) = (self.queue.words(), self.max_queue_words);
        Error::check_room("words of published events", queued, limit)?;
        // The host's `clone` runs before anything has changed.
        let (id, kept) = (self.requests.next_id(), request.clone());
        let timeout = self.schedule(ScopeId::ROOT, timeouts, timeout, None, id)?;
        let open = Open {
            scope,
            worker,
            timeout,
            request: smallbox!(Some(kept)),
        };
        self.requests.asked += 1;
        self.requests.open.insert(id, open);
        if let Some(owner) = scope
            .unless_root()
            .and_then(|scope| self.scopes.get_mut(scope))
        {
            (owner.requests).add(id, |other| self.requests.open.contains_key(&other));
        }
        let question = Question { id, request };
        match worker {
            Worker::Job(worker) if self.has_worker(worker) => self.post_to(worker, question),
            Worker::Kernel(bridge) if self.bridges.is_open(bridge) => {
                self.announce(Posted(bridge, question));
            }
            _ => _ = self.fail_request(id, RequestError::WorkerGone),
        }
        Ok(id)
    }

    pub(crate) fn close_request(&mut self, id: RequestId) -> Option<Open> {
        (self.requests.open.remove(&id)).inspect(|open| _ = self.timers.cancel(open.timeout))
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

    /// In the order of asking.
    pub(crate) fn fail_requests(
        &mut self,
        error: RequestError,
        fails: impl Fn(RequestId, Worker) -> bool,
    ) {
        let failing = (self.requests.open.iter()).filter(|&(&id, open)| fails(id, open.worker));
        let mut ids = Vec::from_iter(failing.map(|(&id, _)| id));
        ids.sort_unstable();
        ids.into_iter()
            .for_each(|id| _ = self.fail_request(id, error));
    }
}
