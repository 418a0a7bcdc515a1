//! One event's turn: its listeners hear it, or it joins their batch, and it leaves for any other side that it is for.
//!
//! The turn is written once. For a `PLAIN` event, which has no receiver and whose type needs only its chain, the compiler
//! leaves out the rest.
#![allow(unsafe_code)]

use super::Dispatcher;
use super::chain::{Chain, Fate};
use super::loops::Actor;
use super::targets::arrives_gone;
use super::types::{EventType, Way};
use crate::base::ids::ScopeId;
use crate::erased::{Held, Kind};
use crate::event::Event;
use crate::event::catalogue::Decoded;
use crate::event::envelope::{Envelope, Origin, Receiver, Role};
use crate::tick::context::Context;
use crate::tick::core::Core;
use crate::tick::hooks::Hooks;
use crate::tick::warnings::Loss;

/// What is looked up before an event's turn: its type, and the chain that it meets first, if any.
pub(super) type Route<'a, W> = (&'a EventType<W>, Option<Chain<'a, W>>);

impl<W: 'static> Dispatcher<W> {
    /// `None` if the event's type is neither registered nor listened to, and if it `must_be_plain` unless its way is `Chained`.
    #[inline(always)]
    pub(super) fn route(
        &self,
        event: &mut Held<'_>,
        scope: Option<ScopeId>,
        must_be_plain: bool,
    ) -> Option<Route<'_, W>> {
        let event_type = self.types.get(event.kind(), event.raw_shape())?;
        let chain = match (event_type.way, &event_type.members) {
            (Way::Chained, _) if must_be_plain => Some(event_type.listeners.chain(scope)?),
            _ if must_be_plain => return None,
            (Way::Whole, Some(members)) => members.chain(event, scope),
            _ if event_type.is_batched => None,
            _ => event_type.listeners.chain(scope),
        };
        Some((event_type, chain))
    }

    /// Delivers and drops one event, outside any loop. The caller counts it, and attends.
    #[inline(never)]
    pub(crate) fn deliver_held(
        &mut self,
        cx: &mut Context<'_, W>,
        envelope: &Envelope<'_>,
        event: &mut Held<'_>,
    ) {
        let role = match envelope.role {
            // The relay has waited since an earlier step. A save would have lost its role, so it loses it here too.
            Role::Relays(_) if cx.core.loops.round == 0 => Role::None,
            role => role,
        };
        match (envelope.crossing, role) {
            (Some(bridge), _) => cx.core.forward_over(bridge, role, event),
            (None, Role::Answers(ticket)) => {
                Core::deliver_answer(self, cx, ticket, envelope.origin, event);
            }
            (None, _) => {
                let route = self.route(event, envelope.scope, false);
                cx.core.role = role;
                // SAFETY: it is this event's route.
                unsafe { self.take_turn::<false>(cx, route, envelope, event) };
                cx.core.role = Role::None;
            }
        }
        cx.core.dispose(event);
    }

    /// Delivers an event that is for listeners. The caller drops what is left of it.
    ///
    /// # Safety
    /// The route was found for an event of this one's type.
    #[inline(always)]
    pub(super) unsafe fn take_turn<const PLAIN: bool>(
        &self,
        cx: &mut Context<'_, W>,
        route: Option<Route<'_, W>>,
        envelope: &Envelope<'_>,
        event: &mut Held<'_>,
    ) {
        let (kind, origin, scope) = (event.kind(), envelope.origin, envelope.scope);
        let (event_type, chain) = route.unzip();
        let is_batched = !PLAIN && event_type.is_some_and(|it| it.is_batched);
        let (is_local, leaves_for) = match PLAIN {
            true => (!cx.core.has_ended(scope), None),
            false => cx.core.reach_of(envelope, event, is_batched),
        };
        let mut fate = match is_local {
            true => Fate::Unheard,
            false => Fate::Skipped,
        };
        if is_local && let Some(event_type) = event_type {
            let queued = cx.core.queued;
            cx.core.begin_hearing(origin, kind, leaves_for.is_some());
            // SAFETY: all these listeners are of the event's type, and the event is held.
            unsafe {
                fate = Chain::call::<PLAIN>(chain.flatten(), cx, event);
                if !PLAIN && let Some(members) = &event_type.members {
                    let of_family = event_type.listeners.chain(scope);
                    fate = fate.max(Chain::call::<false>(of_family, cx, event));
                    fate = fate.max(members.call_by_prefix(cx, event, scope));
                }
            }
            cx.core.end_hearing(origin, leaves_for.is_some());
            let has_raised = self.note_raising(cx.core, queued, event_type);
            if let Some(receiver) = leaves_for {
                cx.core
                    .look_for_loop(event_type.id, has_raised, receiver, event);
            }
        }

        // An event whose target is gone still leaves, since the other side may have the object yet. No listener can
        // stop a batched event, so a copy leaves now, before the batch is delivered.
        let joins_batch = is_batched && is_local;
        if !PLAIN && (leaves_for.is_some() || cx.core.crosses(envelope, kind)) {
            event.reborrow(|event| cx.core.send_on(event, leaves_for, !joins_batch));
            fate = Fate::Heard;
        }
        match event_type {
            Some(event_type) if joins_batch => {
                // It is counted as its batch is delivered.
                self.has_batches.set(true);
                return event_type.batch.borrow_mut().take(envelope, event);
            }
            Some(event_type) => event_type.count(1),
            None => cx.core.meters.count_unrouted(kind.name()),
        }
        if fate != Fate::Heard {
            std::hint::cold_path();
            let name = event_type.map_or(kind.name(), |it| &it.name);
            // Links check an event's target, and an unheard one has reached none.
            match fate == Fate::Skipped || !PLAIN && arrives_gone(cx.core, origin, event) {
                true => cx.core.count_skipped(name, 1),
                false => cx.core.count_unheard(name, 1),
            }
        }
    }
}

impl<W> Core<W> {
    /// Whether an event is for this kernel's listeners, and its receiver if it goes to the outbox.
    #[inline(always)]
    fn reach_of<'e>(
        &mut self,
        envelope: &Envelope<'e>,
        event: &mut Held<'_>,
        is_batched: bool,
    ) -> (bool, Option<&'e Receiver>) {
        let mut is_local = !self.has_ended(envelope.scope)
            && (envelope.receiver).is_none_or(|receiver| receiver.includes(self.side));
        if is_local && is_batched && !envelope.is_none() {
            // A slice cannot leave a relay out for the relaying listener alone, so nobody here hears it. And an event
            // whose target is gone must not give its source a place among the slices.
            let is_relayed = matches!(self.role, Role::Relays(_));
            is_local = !is_relayed && !arrives_gone(self, envelope.origin, event);
        }
        let Some(receiver) = envelope.leaves_for(self.side) else {
            return (is_local, None);
        };
        if self.loops.take_echo(receiver, event) {
            return (false, None);
        }
        let is_looping = self.loops.has_stopped(Actor::Sent(event.kind().name()));
        (is_local && !is_looping, Some(receiver))
    }

    /// Only an event that began here crosses a bridge, so nothing is relayed or echoes, even in a ring of kernels.
    #[inline(always)]
    fn crosses(&self, envelope: &Envelope<'_>, kind: &Kind) -> bool {
        matches!((envelope.origin, envelope.scope), (Origin::Local, None))
            && envelope.receiver.is_none()
            && (kind.declaration()).is_some_and(|event| self.is_bridged(event))
    }

    /// For the scope that an event is for, if any.
    #[inline(always)]
    pub(super) fn has_ended(&self, scope: Option<ScopeId>) -> bool {
        scope.is_some_and(|scope| self.scopes.get(scope).is_none())
    }

    /// Lets the listeners that are called next know where their event came from, and whether it leaves.
    #[inline(always)]
    pub(super) fn begin_hearing(&mut self, origin: Origin, kind: &Kind, leaves: bool) {
        if leaves || !matches!(origin, Origin::Local) {
            self.origin = origin;
            self.loops.hearing = Some(kind.key());
        }
    }

    #[inline(always)]
    pub(super) fn end_hearing(&mut self, origin: Origin, leaves: bool) {
        if leaves || !matches!(origin, Origin::Local) {
            self.origin = Origin::Local;
            self.loops.hearing = None;
        }
    }

    /// Gives an event to the outbox or, with no receiver, to the bridges, unless a listener has stopped it.
    #[inline(never)]
    fn send_on(&mut self, event: &mut Held<'_>, receiver: Option<&Receiver>, may_move: bool) {
        if self.event_stopped || self.halted {
            return;
        }
        if event.raw_shape().is_some() {
            // The outbox could not tell its reader what the bytes are.
            self.counts.events_unsent += 1;
            self.warnings.add_loss(Decoded::NAME, Loss::RunTimeType);
        } else {
            self.forward(event, receiver, may_move);
        }
    }
}
