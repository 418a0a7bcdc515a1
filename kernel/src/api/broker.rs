//! A bridge whose far end is no kernel, but the client of a message broker.

use std::task::{Context, Poll};

use crate::base::error::{Error, Refusal};
use crate::base::ids::{BridgeId, RequestId};
use crate::erased::{One, Queue};
use crate::event::Event;
use crate::event::catalogue::{AnyEvent, Catalogue, Declaration, Decoded, Form};
use crate::event::envelope::{Contents, Envelope, Role, wrapper};
use crate::kernel::Kernel;
use crate::services::threads::bridges::BridgeEnd;
use crate::services::threads::bridges::table::{Dropped, Trouble, Unanswered, Unheard};
use crate::tick::lanes::LaneConfig;

/// The client's end of a bridge that carries `brokered` events. A *ticket* ties an answer to its question.
pub struct BrokerEnd(BridgeEnd);

/// What the kernel has for the broker.
#[expect(missing_docs, reason = "hidden")]
pub enum Outgoing<'a> {
    Event(AnyEvent<'a>),
    Question(u64, AnyEvent<'a>),
    Answer(u64, AnyEvent<'a>),
    /// The listener that was to answer has panicked.
    Unanswered(u64),
}

/// One thing on its way to the kernel.
pub struct Incoming(Queue);

/// An event with a part in a request.
struct Cast<E> {
    role: Role,
    event: E,
}

wrapper!(Cast<E: Event>.event, |cast, envelope| envelope.role = cast.role);

#[expect(missing_docs, reason = "hidden")]
impl Incoming {
    fn of(event: impl Event) -> Self {
        let mut queue = Queue::default();
        queue.push_unlimited(&mut One::new(event));
        Self(queue)
    }

    pub fn event(event: Decoded) -> Self {
        Self::of(event)
    }

    pub fn question(ticket: u64, event: Decoded) -> Self {
        Self::of(Cast {
            role: Role::Asks(RequestId(ticket)),
            event,
        })
    }

    pub fn answer(ticket: u64, request: &Declaration, json: &str) -> Result<Self, Error> {
        Ok(Self::of(Cast {
            role: Role::Answers(RequestId(ticket)),
            event: request.decode_answer(json)?,
        }))
    }

    pub fn unanswered(ticket: u64) -> Self {
        Self::of(Unanswered(RequestId(ticket)))
    }

    pub fn unheard(ticket: u64) -> Self {
        Self::of(Unheard(RequestId(ticket)))
    }

    /// A fault of the step, to which no policy applies.
    pub fn dropped(message: String) -> Self {
        Self::of(Dropped(message))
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
    /// As [`Kernel::open_bridge`]. No identity can be agreed with whoever joins the broker, so a kernel that will
    /// hear object handles must have been given one.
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

    /// Ready when `drain` would find something, or the end.
    pub fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        self.0.intake.poll_arrival(cx)
    }

    /// Shows `each` what has come. Returns whether that was the last.
    pub fn drain(&mut self, mut each: impl FnMut(Outgoing<'_>)) -> bool {
        self.0.intake.drain(|reader| {
            while let Some(Form::Typed(typed)) = reader
                .peek()
                .and_then(|kind| Some(&kind.declaration()?.form))
            {
                if let Some(Unanswered(ticket)) = reader.take() {
                    each(Outgoing::Unanswered(ticket.0));
                } else if reader.take::<Trouble>().is_none() {
                    (typed.open)(reader, Envelope::default(), &mut |envelope, contents| {
                        if let Contents::Typed(held) = contents
                            && let Some(event) = held.view()
                        {
                            each(match envelope.role {
                                Role::Asks(ticket) => Outgoing::Question(ticket.0, event),
                                Role::Answers(ticket) => Outgoing::Answer(ticket.0, event),
                                Role::None | Role::Crosses(_) | Role::Relays(_) => {
                                    Outgoing::Event(event)
                                }
                            });
                        }
                    });
                }
            }
        })
    }

    /// Pending while the lane is full.
    pub fn poll_push(
        &mut self,
        cx: &mut Context<'_>,
        incoming: &mut Incoming,
    ) -> Poll<Result<(), Refusal>> {
        self.0.outlet.poll_push(cx, &mut incoming.0)
    }
}
