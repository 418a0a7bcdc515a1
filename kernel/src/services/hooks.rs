//! Which service answers each of the tick's hooks.

use crate::base::codec::bytes::StateError;
use crate::base::fault::{Culprit, contain};
use crate::base::ids::{BridgeId, RequestId};
use crate::base::object_id::ObjectId;
use crate::erased::{Content, Held, Kind, Reader, Run};
use crate::event::catalogue::{Declaration, EventSet};
use crate::event::envelope::{Envelope, Origin, Receiver, Role};
use crate::services::Services;
use crate::services::content::handlers::Interest;
use crate::services::own_events::KernelEvents;
use crate::services::persist::journal::JournalEntry;
use crate::services::threads::backpressure::Exit;
use crate::services::threads::notice::Notice;
use crate::tick::calls::HostCall;
use crate::tick::context::Context;
use crate::tick::core::Core;
use crate::tick::dispatch::Dispatcher;
use crate::tick::hooks::Hooks;
use crate::tick::lanes::BridgeInlet;

impl<W> Hooks<W> for Core<W> {
    type Services = Services<W>;
    type Notice = Notice;

    #[inline]
    fn deliver_lane(
        dispatcher: &mut Dispatcher<W>,
        cx: &mut Context<'_, W>,
        reader: &mut Reader<'_>,
    ) -> u64
    where
        W: 'static,
    {
        // After a load, a client's id may belong to somebody else. Its events can still arrive any number
        // of steps later.
        match cx.core.services.outbound.run.client_ids.are_ambiguous() {
            false => dispatcher.deliver(cx, reader),
            true => dispatcher.deliver_unambiguous(cx, reader),
        }
    }

    #[inline]
    fn after_cascade(dispatcher: &mut Dispatcher<W>, cx: &mut Context<'_, W>) -> bool
    where
        W: 'static,
    {
        let has_departures = cx.core.services.moving.has_departures();
        if has_departures {
            dispatcher.let_objects_leave(cx);
        }
        has_departures
    }

    fn deliver_crossing(
        dispatcher: &mut Dispatcher<W>,
        cx: &mut Context<'_, W>,
        crossing: &mut BridgeInlet,
    ) -> (u64, bool)
    where
        W: 'static,
    {
        crossing.deliver_arrivals(cx, dispatcher)
    }

    #[inline]
    fn deliver_answer(
        dispatcher: &mut Dispatcher<W>,
        cx: &mut Context<'_, W>,
        ticket: RequestId,
        origin: Origin,
        answer: &mut Held<'_>,
    ) where
        W: 'static,
    {
        dispatcher.deliver_reply(cx, ticket, origin, answer);
    }

    #[inline(always)]
    fn keeps_inputs(&self) -> bool {
        self.services.tape.is_some()
    }

    #[inline]
    fn keep_and_deliver(
        dispatcher: &mut Dispatcher<W>,
        cx: &mut Context<'_, W>,
        reader: &mut Reader<'_>,
    ) -> u64
    where
        W: 'static,
    {
        dispatcher.deliver_recording(cx, reader)
    }

    #[inline]
    fn keep_event(&mut self, dispatcher: &Dispatcher<W>, envelope: Envelope<'_>, event: Content<'_>)
    where
        W: 'static,
    {
        dispatcher.record_input(self, envelope, event);
    }

    #[inline]
    fn keep_run(&mut self, dispatcher: &Dispatcher<W>, run: &mut Run<'_>)
    where
        W: 'static,
    {
        dispatcher.record_run(self, run);
    }

    #[inline]
    fn keep_notice(&mut self, notice: impl FnOnce() -> Notice) {
        if let Some(tape) = &mut self.services.tape {
            tape.add(JournalEntry::Notice(notice()));
        }
    }

    #[inline(always)]
    fn keeps_calls(&self) -> bool {
        (self.services.tape.as_ref()).is_some_and(|tape| !tape.is_stepping)
    }

    #[inline(never)]
    fn keep_call(&mut self, call: Result<Option<HostCall>, StateError>) {
        if let Some(tape) = &mut self.services.tape {
            tape.add_call(call);
        }
    }

    #[inline(always)]
    fn is_outbox_full(&self) -> bool {
        self.services.backpressure.is_full(Exit::Outbox)
    }

    #[inline]
    fn is_bridged(&self, event: &Declaration) -> bool {
        self.services.bridges.carry(event)
    }

    #[inline]
    fn forward(&mut self, held: &mut Held<'_>, receiver: Option<&Receiver>, may_move: bool) {
        if receiver.is_some()
            && let Err(error) = self.services.outbound.vet(held.kind(), &self.catalogue)
        {
            self.counts.events_unsent += 1;
            return self.report(Culprit::event(held.kind().name()), error.to_string());
        }
        let forwarded = contain(|| match receiver {
            Some(receiver) => self.send_out(receiver, held, may_move),
            None => self.forward_over_bridges(held, may_move),
        });
        if let Err(message) = forwarded {
            self.fault(Culprit::event(held.kind().name()), message);
        }
    }

    fn forward_over(&mut self, bridge: BridgeId, role: Role, held: &mut Held<'_>) {
        self.post_over(bridge, &Envelope::of_role(role), held);
    }

    fn route_own_events(dispatcher: &mut Dispatcher<W>)
    where
        W: 'static,
    {
        // Making routes never fails.
        let _ = KernelEvents::each(dispatcher);
    }

    fn after_listeners_changed(&mut self, dispatcher: &Dispatcher<W>)
    where
        W: 'static,
    {
        self.services.handlers.unwatched().book.interest = Interest::of(dispatcher);
    }

    fn before_abandoning(&mut self, kind: &Kind) {
        self.services.handlers.book.follow(kind);
    }

    #[inline(always)]
    fn after_creating_object(&mut self, object: ObjectId) {
        if !self.services.object_sections.is_empty() {
            self.services.object_sections.note_created(object);
        }
    }

    #[inline(always)]
    fn before_destroying_object(&mut self, world: &W, object: ObjectId) {
        if !self.services.object_sections.is_empty() {
            self.see_off_with_values(world, object);
        } else if self.services.tapping.is_open() {
            self.see_off(world, object);
        }
    }

    fn end_request(&mut self, request: RequestId)
    where
        W: 'static,
    {
        drop(self.close_request(request));
    }
}
