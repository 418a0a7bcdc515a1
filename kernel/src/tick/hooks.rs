//! The seam: all that the tick asks of the services around it.
//!
//! There is one implementation, in `services/hooks.rs`, so each call is static and can be inlined.

use crate::base::codec::bytes::StateError;
use crate::base::ids::{BridgeId, RequestId};
use crate::base::object_id::ObjectId;
use crate::erased::{Content, Held, Kind, Reader, Run};
use crate::event::catalogue::Declaration;
use crate::event::envelope::{Envelope, Origin, Receiver, Role};
use crate::tick::calls::HostCall;
use crate::tick::context::Context;
use crate::tick::dispatch::Dispatcher;
use crate::tick::lanes::BridgeInlet;

/// Implemented by the [`Core`](crate::tick::core::Core).
pub(crate) trait Hooks<W> {
    /// What the services keep in the core. The tick never looks inside.
    type Services;
    /// An input that is no event, such as a worker's exit.
    type Notice;

    // What comes in.

    /// Delivers what a lane holds, and returns how many events that was.
    fn deliver_lane(
        dispatcher: &mut Dispatcher<W>,
        cx: &mut Context<'_, W>,
        reader: &mut Reader<'_>,
    ) -> u64
    where
        W: 'static;

    /// Delivers what has come over a bridge. Returns how many events that was, and whether it was the last.
    fn deliver_crossing(
        dispatcher: &mut Dispatcher<W>,
        cx: &mut Context<'_, W>,
        crossing: &mut BridgeInlet,
    ) -> (u64, bool)
    where
        W: 'static;

    /// Turns an answer into the reply to its request.
    fn deliver_answer(
        dispatcher: &mut Dispatcher<W>,
        cx: &mut Context<'_, W>,
        ticket: RequestId,
        origin: Origin,
        answer: &mut Held<'_>,
    ) where
        W: 'static;

    // A service may keep a copy of all that comes in.

    fn keeps_inputs(&self) -> bool;

    /// Delivers everything in `reader`, keeping each event first, and returns how many that was.
    fn keep_and_deliver(
        dispatcher: &mut Dispatcher<W>,
        cx: &mut Context<'_, W>,
        reader: &mut Reader<'_>,
    ) -> u64
    where
        W: 'static;

    fn keep_event(
        &mut self,
        dispatcher: &Dispatcher<W>,
        envelope: Envelope<'_>,
        event: Content<'_>,
    ) where
        W: 'static;

    fn keep_run(&mut self, dispatcher: &Dispatcher<W>, run: &mut Run<'_>)
    where
        W: 'static;

    fn keep_notice(&mut self, make: impl FnOnce() -> Self::Notice);

    /// Whether inputs are kept, and no step is running.
    fn keeps_calls(&self) -> bool;

    fn keep_call(&mut self, call: Result<Option<HostCall>, StateError>);

    // What goes out.

    /// Whether the outbox, or the tap, refuses events for now.
    fn is_outbox_full(&self) -> bool;

    /// Whether any bridge carries events of this type.
    fn is_bridged(&self, event: &Declaration) -> bool;

    /// Sends an event to its receiver or, with none, over the bridges. With `may_move`, whichever gets it last gets no
    /// copy but the event itself.
    fn forward(&mut self, held: &mut Held<'_>, receiver: Option<&Receiver>, may_move: bool);

    /// Sends an event over one bridge.
    fn forward_over(&mut self, bridge: BridgeId, role: Role, held: &mut Held<'_>);

    // What changes in the tick.

    /// Gives each of the kernel's own events a route, for a listener that hears by name.
    fn route_own_events(dispatcher: &mut Dispatcher<W>)
    where
        W: 'static;

    fn after_listeners_changed(&mut self, dispatcher: &Dispatcher<W>)
    where
        W: 'static;

    /// Runs what has waited for the events and the batches of a phase. Returns whether there was anything.
    fn after_cascade(dispatcher: &mut Dispatcher<W>, cx: &mut Context<'_, W>) -> bool
    where
        W: 'static;

    /// A queued event is about to be dropped, since the state is being replaced.
    fn before_abandoning(&mut self, kind: &Kind);

    fn after_creating_object(&mut self, object: ObjectId);

    fn before_destroying_object(&mut self, world: &W, object: ObjectId);

    /// The scope that made a request is ending. This runs the host's destructors.
    fn end_request(&mut self, request: RequestId)
    where
        W: 'static;
}
