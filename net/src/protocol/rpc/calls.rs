//! Calls: RPCs that end, exactly once, with a reply or an error.
//!
//! ```text
//! caller  sends RemoteCall ──▶ hears IncomingCall   callee
//!         hears CallEnded  ◀── sends CallResponse
//! ```

use std::any::Any;
use std::collections::VecDeque;
use std::fmt;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use smallbox::space::S8;
use smallbox::{SmallBox, smallbox};
use tickwright::__private::net::{decode, encode};
use tickwright::{AnyEvent, Batch, Event, ObjectId, Received, Request, Sent, Side};

use super::declaration::{event_in, layout_of};
use super::{Codec, Guarantee, Rpc, RpcKind};
use crate::protocol::bits::Malformed;
use crate::protocol::names::Joined;

const MAX_OPEN_CALLS: usize = 4096;

/// A request that can cross the network: an event with `reply = Type`, where both have serde's traits.
pub trait RemoteRequest:
    Request<Reply: Clone + Serialize + DeserializeOwned> + Serialize + DeserializeOwned
{
}

impl<R: Request<Reply: Clone + Serialize + DeserializeOwned> + Serialize + DeserializeOwned>
    RemoteRequest for R
{
}

/// Send this to call a peer; see [`Schema::call`](crate::Schema::call). One [`CallEnded`] follows for
/// each peer that its receiver names, or includes among the connected ones.
///
/// ```
/// # use std::time::Duration;
/// # use serde::{Deserialize, Serialize};
/// # use tickwright::{Event, Kernel, Receiver};
/// # use tickwright_net::{CallEnded, Direction, Established, IncomingCall, RemoteCall, Rpc, Schema};
/// #[derive(Event, Clone, Debug, Serialize, Deserialize)]
/// #[event(name = "shop.price", reply = u32)]
/// struct PriceOf(String);
///
/// // For the endpoints of both kernels.
/// let schema = Schema::new().call::<PriceOf>(Rpc::ordered(Direction::ToServer), Duration::from_secs(5));
///
/// let mut server = Kernel::<()>::builder().build()?;
/// server.on(|cx, call: &IncomingCall<PriceOf>| cx.publish(call.answer(30)).unwrap());
///
/// let mut client = Kernel::<()>::builder().build()?;
/// client.on(|cx, _: &Established| cx.send(Receiver::Server, RemoteCall(PriceOf("rope".into()))).unwrap());
/// client.on(|_, ended: &CallEnded<PriceOf>| println!("{}: {:?}", ended.request.0, ended.outcome));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Event, Clone, Debug, Serialize, Deserialize)]
#[event(name = Self::JOINED.as_str(), codec)]
#[serde(bound = "")]
pub struct RemoteCall<R: RemoteRequest>(pub R);

/// A peer has called. Publish its [`answer`](Self::answer) or its [`refusal`](Self::refusal), now or in a
/// later step.
#[derive(Event, Clone, Debug, Serialize, Deserialize)]
#[event(name = Self::JOINED.as_str(), audiences(all), codec, internal)]
#[serde(bound = "")]
#[non_exhaustive]
pub struct IncomingCall<R: RemoteRequest> {
    /// What it asks.
    pub request: R,
    /// Who asks.
    pub caller: Side,
    number: u64,
    #[event(target)]
    target: Option<ObjectId>,
}

impl<R: RemoteRequest> IncomingCall<R> {
    /// The event that ends the call with a reply.
    #[must_use = "it must be published"]
    pub fn answer(&self, reply: R::Reply) -> Sent<CallResponse<R>> {
        Sent::to(self.caller, CallResponse(self.number, Ok(reply)))
    }

    /// The event that ends it with [`CallError::Refused`].
    #[must_use = "it must be published"]
    pub fn refusal(&self, reason: impl Into<String>) -> Sent<CallResponse<R>> {
        Sent::to(self.caller, CallResponse(self.number, Err(reason.into())))
    }
}

/// An [`IncomingCall`]'s answer or refusal, on its way back.
#[derive(Event, Clone, Serialize, Deserialize)]
#[event(name = Self::JOINED.as_str(), codec)]
#[serde(bound = "")]
pub struct CallResponse<R: RemoteRequest>(u64, Result<R::Reply, String>);

/// How a [`RemoteCall`] ended. Its origin is the peer that was called.
#[derive(Event, Clone, Serialize, Deserialize)]
#[event(name = Self::JOINED.as_str(), audiences(all), codec, internal)]
#[serde(bound = "")]
#[non_exhaustive]
pub struct CallEnded<R: RemoteRequest> {
    /// What was asked.
    pub request: R,
    /// The reply, or why there is none.
    pub outcome: Result<R::Reply, CallError>,
}

macro_rules! names {
    ($($event:ident $ending:literal)*) => {$(
        impl<R: RemoteRequest> $event<R> {
            const JOINED: &'static Joined = &Joined::of(&[R::NAME, $ending]);
        }
    )*};
}

names!(RemoteCall ".call" IncomingCall ".incoming" CallResponse ".response" CallEnded ".ended");

/// Why a call has no reply.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
#[non_exhaustive]
pub enum CallError {
    /// The peer refused it, with these words.
    #[error("the call was refused: {0:?}")]
    Refused(String),
    /// Its time ran out. The peer may have acted on it all the same.
    #[error("the call timed out")]
    TimedOut,
    /// The connection ended first.
    #[error("the connection has ended")]
    Closed,
    /// The peer is not connected or lacks the ghost, the call is too large or goes the wrong way, or 4,096
    /// are open already.
    #[error("the call was not sent")]
    Unsent,
}

/// An `Option` of some request.
pub(crate) trait KeptRequest: Any + Send {
    fn fail(&mut self, error: CallError, callee: Side, inbox: &mut Batch);
}

impl<R: RemoteRequest> KeptRequest for Option<R> {
    fn fail(&mut self, error: CallError, callee: Side, inbox: &mut Batch) {
        if let Some(request) = self.take() {
            inbox.push(Received::from(
                callee,
                CallEnded {
                    request,
                    outcome: Err(error),
                },
            ));
        }
    }
}

pub(crate) type KeepRequest = fn(AnyEvent<'_>) -> SmallBox<dyn KeptRequest, S8>;

impl RpcKind {
    /// The call, and the response.
    pub(crate) fn of_call<R: RemoteRequest>(manner: Rpc, timeout: Duration) -> [Self; 2] {
        let call = Self::new::<RemoteCall<R>>(
            manner,
            Ok(layout_of::<(u64, R)>()),
            Codec::Bytes {
                write: |event, number, target, bytes| {
                    let RemoteCall::<R>(request) = event_in(*event);
                    *target = request.target();
                    encode(&(number, request), bytes)
                },
                read: |bytes, delivery| {
                    let (number, request): (u64, R) = decode(bytes).map_err(Malformed::new)?;
                    delivery.deliver(IncomingCall {
                        target: request.target(),
                        request,
                        caller: delivery.sender,
                        number,
                    })
                },
            },
        );
        let guarantee = if manner.guarantee == Guarantee::Unguaranteed {
            Guarantee::Guaranteed
        } else {
            manner.guarantee
        };
        let manner = Rpc {
            direction: manner.direction.reversed(),
            guarantee,
            ..manner
        };
        let response = Self::new::<CallResponse<R>>(
            manner,
            Ok(layout_of::<CallResponse<R>>()),
            Codec::Bytes {
                write: |event, _, _, bytes| encode(event_in::<CallResponse<R>>(*event), bytes),
                read: |bytes, delivery| {
                    let CallResponse::<R>(number, outcome) =
                        decode(bytes).map_err(Malformed::new)?;
                    match delivery.calls.close::<R>(number) {
                        Some(request) => delivery.deliver(CallEnded {
                            request,
                            outcome: outcome.map_err(CallError::Refused),
                        }),
                        None => delivery.drop_it(),
                    }
                },
            },
        );
        let keep: KeepRequest = |event| smallbox!(Some(event_in::<RemoteCall<R>>(event).0.clone()));
        [
            Self {
                keep: Some((keep, timeout)),
                ..call
            },
            response,
        ]
    }
}

struct OpenCall {
    number: u64,
    deadline: Duration,
    request: SmallBox<dyn KeptRequest, S8>,
}

/// One connection's, by rising number. Whatever takes one out ends it, so it ends once.
#[derive(Default)]
pub(crate) struct OpenCalls {
    open: VecDeque<OpenCall>,
    /// No deadline is earlier.
    soonest: Option<Duration>,
}

impl OpenCalls {
    pub(crate) fn has_room(&self) -> bool {
        self.open.len() < MAX_OPEN_CALLS
    }

    pub(crate) fn add(
        &mut self,
        number: u64,
        deadline: Duration,
        request: SmallBox<dyn KeptRequest, S8>,
    ) {
        self.open.push_back(OpenCall {
            number,
            deadline,
            request,
        });
        self.soonest = Some(self.due().min(deadline));
    }

    fn close<R: RemoteRequest>(&mut self, number: u64) -> Option<R> {
        let place = self
            .open
            .binary_search_by_key(&number, |call| call.number)
            .ok()?;
        let request: &mut dyn Any = &mut *self.open[place].request;
        request
            .downcast_mut::<Option<R>>()?
            .take()
            .inspect(|_| drop(self.open.remove(place)))
    }

    pub(crate) fn fail_one(
        &mut self,
        number: u64,
        error: CallError,
        callee: Side,
        inbox: &mut Batch,
    ) {
        let place = self.open.binary_search_by_key(&number, |call| call.number);
        if let Some(mut call) = place.ok().and_then(|place| self.open.remove(place)) {
            call.request.fail(error, callee, inbox);
        }
    }

    pub(crate) fn due(&self) -> Duration {
        self.soonest.unwrap_or(Duration::MAX)
    }

    /// Fails the calls whose deadline is not after `now`.
    pub(crate) fn fail(
        &mut self,
        now: Duration,
        error: &CallError,
        callee: Side,
        inbox: &mut Batch,
    ) {
        if self.due() <= now {
            self.open.retain_mut(|call| {
                (call.deadline <= now)
                    .then(|| call.request.fail(error.clone(), callee, inbox))
                    .is_none()
            });
            self.soonest = self.open.iter().map(|call| call.deadline).min();
        }
    }
}

impl<R: RemoteRequest> fmt::Debug for CallResponse<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CallResponse").finish_non_exhaustive()
    }
}

impl<R: RemoteRequest<Reply: fmt::Debug> + fmt::Debug> fmt::Debug for CallEnded<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("CallEnded").field("request", &self.request))
            .field("outcome", &self.outcome)
            .finish()
    }
}
