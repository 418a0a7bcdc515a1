//! Where one event goes, when that is more than a chain of listeners: out of the kernel, to the members of a family, into
//! a batch of its own source, or nowhere.

use super::Dispatcher;
use super::hearing::Fate;
use super::loops::Actor;
use super::targets::arrives_gone;
use super::types::{EventType, Route};
use crate::base::fault::Culprit;
use crate::base::ids::ScopeId;
use crate::erased::{Held, Kind, hold};
use crate::event::Event;
use crate::event::catalogue::Decoded;
use crate::event::envelope::{Envelope, Origin, Role};
use crate::tick::context::Context;
use crate::tick::core::Core;
use crate::tick::hooks::Hooks;
use crate::tick::warnings::Loss;

impl<W: 'static> Dispatcher<W> {
    /// Queues one of the kernel's own events, if anybody listens to it.
    pub(crate) fn announce<E: Event>(&self, core: &mut Core<W>, event: impl FnOnce() -> E) {
        if self.is_heard::<E>() {
            core.announce(event());
        }
    }

    /// Delivers one of the kernel's own events now, if anybody listens to it.
    pub(crate) fn tell<E: Event>(&mut self, cx: &mut Context<'_, W>, event: impl FnOnce() -> E) {
        self.deliver_if_heard(cx, None, event);
        self.attend(cx);
    }

    /// Like `tell`, but leaves any scopes that are doomed to the caller.
    pub(crate) fn deliver_if_heard<E: Event>(
        &mut self,
        cx: &mut Context<'_, W>,
        scope: Option<ScopeId>,
        event: impl FnOnce() -> E,
    ) {
        if self.is_heard::<E>() && !cx.core.halted {
            hold(event(), |event| {
                self.deliver_held(cx, &Envelope::within(scope), event)
            });
            cx.core.counts.events += 1;
            self.apply_edits(cx.core);
        }
    }

    /// Delivers and counts one event that has come from outside.
    pub(crate) fn deliver_input(
        &mut self,
        cx: &mut Context<'_, W>,
        envelope: &Envelope<'_>,
        event: &mut Held<'_>,
    ) {
        if cx.core.keeps_inputs() {
            event.look(|event| cx.core.keep_event(self, *envelope, event));
        }
        self.deliver_held(cx, envelope, event);
        cx.core.counts.events += 1;
        self.attend(cx);
    }

    /// Delivers and drops one event. The caller counts it, and attends.
    pub(crate) fn deliver_held(
        &mut self,
        cx: &mut Context<'_, W>,
        envelope: &Envelope<'_>,
        event: &mut Held<'_>,
    ) {
        match (envelope.crossing, envelope.role) {
            (Some(bridge), role) => cx.core.forward_over(bridge, role, event),
            (None, Role::Answers(ticket)) => {
                Core::deliver_answer(self, cx, ticket, envelope.origin, event);
            }
            (None, _) => return self.follow_course(cx, envelope, event),
        }
        cx.core.dispose(event);
    }

    /// Delivers and drops an event that is for listeners.
    #[inline(never)]
    pub(super) fn follow_course(
        &self,
        cx: &mut Context<'_, W>,
        envelope: &Envelope<'_>,
        event: &mut Held<'_>,
    ) {
        let event_type = self.types.get(event.kind(), event.raw_shape());
        let mut course = Course::of(cx.core, envelope, event);
        let is_batched = event_type.is_some_and(EventType::is_batched);
        // Such an event must not give its source a place among the slices. One with no envelope is checked in its slice.
        course.is_local &=
            !(is_batched && !envelope.is_none() && arrives_gone(cx.core, envelope.origin, event));
        if course.leaves {
            course.avoid_loops(cx.core, envelope, event, is_batched);
        }
        let joins_batch = is_batched && course.is_local;
        if joins_batch {
            // No listener can stop a batched event, so it leaves now, before the batch is delivered.
            course.forward(cx.core, envelope, event, false);
        }
        let fate = match event_type {
            _ if !course.is_local => Fate::Skipped,
            Some(event_type) => self.notify(cx, event_type, envelope, event, &course),
            None => Fate::Unheard,
        };
        // An event whose target is gone still leaves, since the other side may have the object yet.
        if !joins_batch && !cx.core.event_stopped && !cx.core.halted {
            course.forward(cx.core, envelope, event, true);
        }
        let fate = match fate {
            _ if course.leaves || course.crosses => Fate::Heard,
            // Links check an event's target, and this one has reached none.
            Fate::Unheard if arrives_gone(cx.core, envelope.origin, event) => Fate::Skipped,
            fate => fate,
        };
        match event_type {
            Some(event_type) => {
                // A batch is counted as it is delivered.
                event_type.count((!joins_batch).into());
                fate.count(&event_type.name, cx.core);
            }
            None => {
                cx.core.meters.count_unrouted(event.kind().name());
                fate.count(event.kind().name(), cx.core);
            }
        }
        cx.core.dispose(event);
    }

    /// Calls the listeners, or takes the event for the next batch.
    #[inline(always)]
    fn notify(
        &self,
        cx: &mut Context<'_, W>,
        event_type: &EventType<W>,
        envelope: &Envelope<'_>,
        event: &mut Held<'_>,
        course: &Course,
    ) -> Fate {
        let (queued, kind, leaves) = (cx.core.queued, event.kind(), course.leaves);
        if course.keeps_role {
            cx.core.role = envelope.role;
        }
        cx.core.loops.hearing = leaves.then(|| kind.key());
        let (listeners, scope, id) = (&event_type.listeners, envelope.scope, event_type.id);
        let fate = cx.hear_from(
            envelope.origin,
            kind,
            #[inline(always)]
            |cx| match &event_type.route {
                Route::Batched(batch) => {
                    self.has_batches.set(true);
                    batch.take(&mut event_type.column.borrow_mut(), envelope, event);
                    Fate::Heard
                }
                Route::Family(family) => family.notify(listeners, cx, event, scope),
                Route::Ordered => listeners.notify(cx, event, scope),
            },
        );
        cx.core.role = Role::None;
        cx.core.loops.hearing = None;
        let has_raised = cx.core.queued != queued;
        if has_raised {
            self.last_raiser.set(Some(id));
        }
        if leaves {
            // A batch's listeners run later, so a batched type is judged by what its earlier batches
            // raised.
            if (has_raised || cx.core.loops.batches_that_raise.contains(&id))
                && cx.core.note_raiser(Actor::Sent(kind.name()))
            {
                let remedy = "it is sent and no longer heard here";
                cx.core.warn_of_loop(Culprit::event(kind.name()), remedy);
            }
            let leaves_for = envelope.receiver.filter(|_| !cx.core.event_stopped);
            cx.core.loops.find_echoes(leaves_for, event);
        }
        fate
    }
}

impl<W> Context<'_, W> {
    /// Lets the listeners that `hear` calls know where their event came from.
    #[inline(always)]
    pub(super) fn hear_from<R>(
        &mut self,
        origin: Origin,
        kind: &Kind,
        hear: impl FnOnce(&mut Self) -> R,
    ) -> R {
        let is_foreign = !matches!(origin, Origin::Local);
        if is_foreign {
            self.core.origin = origin;
            self.core.loops.hearing = Some(kind.key());
        }
        let heard = hear(self);
        if is_foreign {
            self.core.origin = Origin::Local;
            self.core.loops.hearing = None;
        }
        heard
    }
}

impl<W> Core<W> {
    /// For the scope that an event is for, if any.
    #[inline(always)]
    pub(super) fn has_ended(&self, scope: Option<ScopeId>) -> bool {
        scope.is_some_and(|scope| self.scopes.get(scope).is_none())
    }
}

/// Where one event goes.
struct Course {
    /// To this kernel's listeners.
    is_local: bool,
    /// To the outbox.
    leaves: bool,
    /// Over the bridges.
    crosses: bool,
    /// Listeners here see the envelope's role.
    keeps_role: bool,
}

impl Course {
    #[inline(always)]
    fn of<W>(core: &Core<W>, envelope: &Envelope<'_>, event: &Held<'_>) -> Self {
        let (receiver, scope) = (envelope.receiver, envelope.scope);
        Self {
            keeps_role: !matches!(envelope.role, Role::None),
            is_local: receiver.is_none_or(|receiver| receiver.includes(core.side))
                && !core.has_ended(scope),
            leaves: envelope.leaves_for(core.side).is_some(),
            // Only an event that began here crosses, so nothing is relayed or echoes, even in a ring of
            // kernels.
            crosses: matches!(
                (&envelope.origin, scope, receiver),
                (Origin::Local, None, None)
            ) && (event.kind().declaration()).is_some_and(|event| core.is_bridged(event)),
        }
    }

    /// Keeps an event that leaves from coming back to where it came from.
    #[inline]
    fn avoid_loops<W>(
        &mut self,
        core: &mut Core<W>,
        envelope: &Envelope<'_>,
        event: &mut Held<'_>,
        is_batched: bool,
    ) {
        if let Role::Relays(_) = envelope.role {
            if core.loops.round == 0 {
                // The relay has waited since an earlier step. A save would have lost its role, so it loses
                // it here too.
                self.keeps_role = false;
            } else if is_batched {
                // A slice cannot leave the event out for the relaying listener alone, so nobody here hears
                // it.
                self.is_local = false;
            }
        }
        self.is_local = self.is_local && !core.loops.has_stopped(Actor::Sent(event.kind().name()));
        if (envelope.receiver).is_some_and(|receiver| core.loops.take_echo(receiver, event)) {
            self.is_local = false;
            self.leaves = false;
        }
    }

    #[inline(always)]
    fn forward<W>(
        &self,
        core: &mut Core<W>,
        envelope: &Envelope<'_>,
        event: &mut Held<'_>,
        may_move: bool,
    ) {
        if self.leaves && event.raw_shape().is_some() {
            // The outbox could not tell its reader what the bytes are.
            core.counts.events_unsent += 1;
            core.warnings.add_loss(Decoded::NAME, Loss::RunTimeType);
        } else if self.leaves || self.crosses {
            let receiver = envelope.receiver.filter(|_| self.leaves);
            core.forward(event, receiver, self.crosses, may_move);
        }
    }
}
