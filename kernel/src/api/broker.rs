//! A bridge whose far end is no kernel, but the client of a message broker.

use std::fmt;
use std::task::{Context, Poll};

use crate::base::error::{Error, Refusal};
use crate::base::ids::{BridgeId, RequestId};
use crate::erased::Queue;
use crate::event::Event;
use crate::event::catalogue::{AnyEvent, Catalogue, Declaration, Decoded, Form};
use crate::event::envelope::{Envelope, Outgoing, Role};
use crate::kernel::Kernel;
use crate::services::threads::bridges::BridgeEnd;
use crate::services::threads::bridges::table::{Dropped, Trouble, Unanswered, Unheard};
use crate::tick::lanes::LaneConfig;

/// The end of a bridge that a message broker's client holds, on a thread of its own. It carries the events that are
/// declared `brokered`, and needs no particular async runtime.
///
/// A *ticket* ties an answer to its question. The kernel chooses the tickets of its own questions, and the client
/// those of the questions that it brings. Dropping this closes the bridge.
pub struct BrokerEnd(BridgeEnd);

/// What the kernel has for the broker; see [`BrokerEnd::drain`].
#[derive(Debug)]
pub enum ToBroker<'a> {
    /// An event to publish.
    Event(AnyEvent<'a>),
    /// A request of the kernel's, with the ticket that its answer must have.
    Question(u64, AnyEvent<'a>),
    /// The answer to the [question](FromBroker::question) with this ticket. Its JSON is `{"reply": …}`.
    Answer(u64, AnyEvent<'a>),
    /// The question with this ticket gets no answer, since its listener has panicked.
    Unanswered(u64),
}

/// One thing on its way to the kernel; see [`BrokerEnd::poll_push`].
pub struct FromBroker(Queue);

impl FromBroker {
    fn of(role: Role, event: impl Event) -> Self {
        let mut queue = Queue::default();
        queue.push_unlimited(&mut Outgoing::new(event).adding(Envelope::of_role(role)));
        Self(queue)
    }

    /// An event for the kernel's listeners, from [`Catalogue::decode_json`].
    pub fn event(event: Decoded) -> Self {
        Self::of(Role::None, event)
    }

    /// A request for the kernel to serve. Its [answer](ToBroker::Answer) will have the same ticket.
    pub fn question(ticket: u64, event: Decoded) -> Self {
        Self::of(Role::Asks(RequestId(ticket)), event)
    }

    /// The answer to the kernel's [question](ToBroker::Question) with this ticket, whose type is `request`.
    ///
    /// # Errors
    /// `json` is not `{"reply": …}` with a valid reply to that type.
    pub fn answer(ticket: u64, request: &Declaration, json: &str) -> Result<Self, Error> {
        let answer = request.decode_answer(json)?;
        Ok(Self::of(Role::Answers(RequestId(ticket)), answer))
    }

    /// The kernel's question with this ticket has failed. It ends in [`JobFailed`](crate::RequestError::JobFailed).
    pub fn unanswered(ticket: u64) -> Self {
        Self::of(Role::None, Unanswered(RequestId(ticket)))
    }

    /// Nobody serves the kernel's question with this ticket. It ends in [`WorkerGone`](crate::RequestError::WorkerGone).
    pub fn unheard(ticket: u64) -> Self {
        Self::of(Role::None, Unheard(RequestId(ticket)))
    }

    /// Tells of messages that the client has dropped. It becomes a fault of the step, to which no policy applies.
    pub fn dropped(message: String) -> Self {
        Self::of(Role::None, Dropped(message))
    }
}

/// Whether the event, or its answer, can hold an object's handle.
fn holds_objects(event: &Declaration) -> bool {
    let answer = event.request_parts().map(|parts| parts.answer);
    [event].into_iter().chain(answer).any(|event| {
        matches!(event.form, Form::Typed(typed) if typed.codec.is_some_and(|codec| crate::base::codec::holds_objects(codec.ask)))
    })
}

impl BrokerEnd {
    /// Opens a bridge as [`Kernel::open_bridge`] does. `heard` has the types that the client will bring.
    ///
    /// # Errors
    /// Those of `open_bridge`. [`Error::SameIdentity`] if one of the types can hold an object's handle and the kernel
    /// was given no identity, since none can be agreed with whoever joins the broker.
    pub fn open<W: 'static>(
        kernel: &mut Kernel<W>,
        config: &LaneConfig,
        heard: &Catalogue,
    ) -> Result<(BridgeId, Self), Error> {
        if kernel.core.objects.identity() == 0 && heard.iter().any(holds_objects) {
            return Err(Error::SameIdentity);
        }
        let (id, end) = kernel.open_bridge_for(config, Declaration::is_brokered)?;
        Ok((id, Self(end)))
    }

    /// Ready when [`drain`](Self::drain) would find something, or the kernel's end has closed.
    pub fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        self.0.intake.poll_arrival(cx)
    }

    /// Shows `each` all that the kernel's steps have handed over, in order, without waiting. Returns true once the
    /// kernel's end has closed and nothing more can come.
    pub fn drain(&mut self, mut each: impl FnMut(ToBroker<'_>)) -> bool {
        self.0.intake.drain(|envelope, event| {
            if let Some(Unanswered(ticket)) = event.take() {
                each(ToBroker::Unanswered(ticket.0));
            } else if event.take::<Trouble>().is_none() {
                event.view(|event| {
                    each(match envelope.role {
                        Role::Asks(ticket) => ToBroker::Question(ticket.0, event),
                        Role::Answers(ticket) => ToBroker::Answer(ticket.0, event),
                        Role::None | Role::Relays(_) => ToBroker::Event(event),
                    });
                });
            }
            true
        })
    }

    /// Moves `incoming` into the kernel's lane, for its next step. While the lane is full this is pending and leaves
    /// `incoming` as it is.
    ///
    /// # Errors
    /// The kernel has gone, or the message is too large for the lane.
    pub fn poll_push(
        &mut self,
        cx: &mut Context<'_>,
        incoming: &mut FromBroker,
    ) -> Poll<Result<(), Refusal>> {
        self.0.outlet.poll_push(cx, &mut incoming.0)
    }
}

impl fmt::Debug for BrokerEnd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BrokerEnd").finish_non_exhaustive()
    }
}

impl fmt::Debug for FromBroker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FromBroker").finish_non_exhaustive()
    }
}
