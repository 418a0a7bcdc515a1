//! Request and reply: what the asker and the worker see of them.

use std::fmt;

use serde::{Deserialize, Serialize};
use smallbox::space::S8;
use smallbox::{SmallBox, smallbox};

use super::audience::{Audience, GrantedTo};
use super::catalogue::{AnyEvent, Codec, Declaration, Decoded, Details};
use super::envelope::{Envelope, Opened, Opener, Outgoing, Role, take_bare, wrapper};
use super::{Event, Ordered};
use crate::base::ids::{RequestId, ScopeId};
use crate::erased::{Held, One, Queue, hold};

/// An event that is [asked](crate::Context::ask) of a worker. `#[event(reply = Type)]` implements it.
///
/// ```
/// use tickwright::{Event, Kernel, Question, Reply, Ticks, WorkerConfig};
///
/// #[derive(Event, Clone)]
/// #[event(name = "maths.square", reply = u64)]
/// struct Square(u64);
///
/// let mut kernel = Kernel::<Option<u64>>::builder().build()?;
/// let views = kernel.add_views(1, |_, (): &mut (), _| {})?;
/// let config = WorkerConfig::new("maths").lockstep(true);
/// let maths = kernel.spawn_worker(config, &views, |job, ()| {
///     job.receive(|job, question: Question<Square>| {
///         job.emit(question.answer(question.request.0.pow(2)));
///     });
/// })?;
/// kernel.on(|cx, reply: &Reply<Square>| *cx.world = reply.outcome.ok());
/// kernel.ask(maths, Square(12), Ticks(60))?;
///
/// let mut answer = None;
/// kernel.step(&mut answer, kernel.period());
/// kernel.step(&mut answer, kernel.period());
/// assert_eq!(answer, Some(144));
/// # Ok::<(), tickwright::Error>(())
/// ```
pub trait Request: Event + Clone {
    /// What the answer is.
    type Reply: Send + 'static;

    /// The name of its [`Reply`]: its own and `.reply`.
    #[doc(hidden)]
    const REPLY_NAME: &'static str;

    #[doc(hidden)]
    const REPLY_DETAILS: ReplyDetails<Self::Reply>;
}

/// What `#[derive(Event)]` found out about a request's reply.
#[expect(missing_docs, reason = "hidden")]
pub struct ReplyDetails<T> {
    pub copy: Option<fn(&T) -> T>,
    pub answer: Option<Codec>,
    pub reply: Option<Codec>,
}

fn copy_reply<R: Request>(reply: &R::Reply) -> R::Reply {
    R::REPLY_DETAILS
        .copy
        .expect("it is called only if there is one")(reply)
}

/// Why a request has no answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
#[non_exhaustive]
pub enum RequestError {
    /// Its time ran out.
    #[error("the request timed out")]
    TimedOut,
    /// The worker has exited or the bridge has closed; or the broker is down, or has nobody who serves the request.
    #[error("the worker is gone")]
    WorkerGone,
    /// The job or the listener that was given the request failed. The worker may still serve others.
    #[error("the worker's job failed")]
    JobFailed,
    /// It was cancelled, or the kernel shut down.
    #[error("the request was cancelled")]
    Cancelled,
}

/// How a request ended: an event for the scope that asked, granted to the request's audiences.
#[derive(Serialize, Deserialize)]
#[serde(bound(
    serialize = "R: Serialize, R::Reply: Serialize",
    deserialize = "R: Deserialize<'de>, R::Reply: Deserialize<'de>"
))]
#[non_exhaustive]
pub struct Reply<R: Request> {
    /// What [`ask`](crate::Context::ask) returned.
    pub id: RequestId,
    /// What was asked.
    pub request: R,
    /// The answer, or why there is none.
    pub outcome: Result<R::Reply, RequestError>,
}

impl<R: Request> Event for Reply<R> {
    const NAME: &'static str = R::REPLY_NAME;
    const FINGERPRINT: u64 = R::FINGERPRINT;
    const DETAILS: Details<Self> = Details {
        description: "How a request ended. Only whoever asked hears it.",
        audiences: R::DETAILS.audiences,
        copy: match R::REPLY_DETAILS.copy {
            Some(_) => Some(
                |Reply {
                     id,
                     request,
                     outcome,
                 }| {
                    let outcome = outcome
                        .as_ref()
                        .map(copy_reply::<R>)
                        .map_err(|&error| error);
                    Reply {
                        id: *id,
                        request: request.clone(),
                        outcome,
                    }
                },
            ),
            None => None,
        },
        codec: R::REPLY_DETAILS.reply,
        is_internal: true,
        request: Some(RequestParts::of::<R>),
        ..Details::NONE
    };
    type Delivery = Ordered;
}

impl<A: Audience, R: Request + GrantedTo<A>> GrantedTo<A> for Reply<R> {}

impl<R: Request<Reply: fmt::Debug> + fmt::Debug> fmt::Debug for Reply<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Reply").field("id", &self.id))
            .field("request", &self.request)
            .field("outcome", &self.outcome)
            .finish()
    }
}

/// A request as a job [receives](crate::Job::receive) it. The worker may keep it for a later job.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Question<R> {
    /// What the asker knows it by.
    pub id: RequestId,
    /// What is asked.
    pub request: R,
    pub(crate) ticket: RequestId,
}

impl<R: Request> Question<R> {
    /// The event that ends the request. Emit it, or push it into any lane of the asker's kernel.
    pub fn answer(&self, reply: R::Reply) -> Answer<R> {
        Answer::new(self.ticket, reply)
    }
}

// A question is never stored, but asked again.
wrapper!(Question<E: Request>.request, |question, envelope| envelope.role = Role::Asks(question.ticket), |_, _| None);

/// An answer on its way back, where it becomes a [`Reply`] unless the request has ended.
#[must_use = "an answer must be emitted or pushed"]
#[derive(Serialize, Deserialize)]
#[serde(bound(
    serialize = "R::Reply: Serialize",
    deserialize = "R::Reply: Deserialize<'de>"
))]
pub struct Answer<R: Request> {
    /// Files hold it in the envelope.
    #[serde(skip)]
    ticket: Option<RequestId>,
    reply: R::Reply,
}

impl<R: Request> Answer<R> {
    pub(crate) fn new(ticket: RequestId, reply: R::Reply) -> Self {
        let ticket = Some(ticket);
        Self { ticket, reply }
    }

    #[inline(always)]
    fn open(&self) -> Opened<'_> {
        Opened {
            envelope: Envelope::of_role(self.ticket.map_or(Role::None, Role::Answers)),
            event: AnyEvent::of(self),
        }
    }

    fn rewrap(mut envelope: Envelope<'_>, event: &mut Held<'_>) -> Option<Self> {
        let Role::Answers(ticket) = std::mem::take(&mut envelope.role) else {
            return None;
        };
        take_bare::<Self>(envelope, event).map(|answer| Self::new(ticket, answer.reply))
    }
}

impl<R: Request> Event for Answer<R> {
    const NAME: &'static str = R::REPLY_NAME;
    const FINGERPRINT: u64 = R::FINGERPRINT;
    #[allow(unsafe_code)]
    const DETAILS: Details<Self> = Details {
        // SAFETY: the event that it shows is all of it.
        opener: Some(unsafe { Opener::new(Self::open, |_| {}, Self::rewrap) }),
        copy: match R::REPLY_DETAILS.copy {
            Some(_) => Some(|answer| Answer {
                ticket: answer.ticket,
                reply: copy_reply::<R>(&answer.reply),
            }),
            None => None,
        },
        codec: R::REPLY_DETAILS.answer,
        ..Details::NONE
    };
    type Delivery = Ordered;
}

impl<R: Request> fmt::Debug for Answer<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Answer").finish_non_exhaustive()
    }
}

/// An `Option` of some request, empty once it has ended.
pub(crate) trait Asked: Send {
    fn view(&self) -> Option<AnyEvent<'_>>;

    fn copy(&self) -> SmallBox<dyn Asked, S8>;

    fn ask_again(&self, id: RequestId, ticket: RequestId, mail: &mut Queue);

    fn is_answered_by(&self, answer: &Held<'_>) -> bool;

    /// Hands `deliver` the reply.
    fn answer(
        &mut self,
        id: RequestId,
        answer: &mut Held<'_>,
        deliver: &mut dyn FnMut(&mut Held<'_>),
    );

    fn fail(&mut self, id: RequestId, error: RequestError, scope: ScopeId, queue: &mut Queue);
}

/// The types that belong to one sort of request.
pub struct RequestParts {
    pub(crate) request: &'static Declaration,
    pub(crate) answer: &'static Declaration,
    pub(crate) reply: &'static Declaration,
    pub(crate) revive: fn(Decoded) -> Option<SmallBox<dyn Asked, S8>>,
}

impl RequestParts {
    /// Used by `#[derive(Event)]`.
    pub fn of<R: Request>() -> Self {
        Self {
            request: Declaration::of::<R>(),
            answer: Declaration::of::<Answer<R>>(),
            reply: Declaration::of::<Reply<R>>(),
            revive: |request| Some(smallbox!(Some(request.take::<R>()?))),
        }
    }
}

impl<R: Request> Asked for Option<R> {
    fn view(&self) -> Option<AnyEvent<'_>> {
        self.as_ref().map(AnyEvent::of)
    }

    fn copy(&self) -> SmallBox<dyn Asked, S8> {
        smallbox!(self.clone())
    }

    fn ask_again(&self, id: RequestId, ticket: RequestId, mail: &mut Queue) {
        if let Some(request) = self.clone() {
            mail.push_unlimited(&mut One::new(Question {
                id,
                request,
                ticket,
            }));
        }
    }

    fn is_answered_by(&self, answer: &Held<'_>) -> bool {
        answer.kind().is::<Answer<R>>()
    }

    fn answer(
        &mut self,
        id: RequestId,
        answer: &mut Held<'_>,
        deliver: &mut dyn FnMut(&mut Held<'_>),
    ) {
        if let Some((request, Answer { reply, .. })) = self.take().zip(answer.take::<Answer<R>>()) {
            let outcome = Ok(reply);
            hold(
                Reply {
                    id,
                    request,
                    outcome,
                },
                deliver,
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
            queue.push_unlimited(&mut Outgoing::new(event).adding(Envelope::within(Some(scope))));
        }
    }
}
