//! The way of the events that the fast loop does not know: those with an envelope, families, bridged
//! types, and types that nobody has registered.

use super::Dispatcher;
use super::loops::Actor;
use super::route::is_target_gone;
use crate::base::fault::{Culprit, contain};
use crate::base::ids::ScopeId;
use crate::erased::Reader;
use crate::event::Event;
use crate::event::catalogue::{Decoded, Form};
use crate::event::envelope::{Contents, Envelope, Held, Origin, Role};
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
        self.deliver_if_heard(cx, Envelope::default(), event);
        self.attend(cx);
    }

    /// Like `tell`, but leaves any scopes that are doomed to the caller.
    pub(crate) fn deliver_if_heard<E: Event>(
        &mut self,
        cx: &mut Context<'_, W>,
        envelope: Envelope,
        event: impl FnOnce() -> E,
    ) {
        if self.is_heard::<E>() && !cx.core.halted {
            self.deliver_held(cx, envelope, &mut Some(event()));
            cx.core.counts.events += 1;
            self.apply_edits(cx.core);
        }
    }

    /// Delivers and counts the reader's next event, which has come from outside.
    pub(crate) fn deliver_input(
        &mut self,
        cx: &mut Context<'_, W>,
        reader: &mut Reader<'_>,
        origin: Origin,
    ) {
        self.deliver_next(cx, reader, origin, cx.core.keeps_inputs());
        cx.core.counts.events += 1;
        self.attend(cx);
    }

    /// Delivers the reader's next event. The caller counts it, and attends.
    #[inline(never)]
    pub(super) fn deliver_next(
        &mut self,
        cx: &mut Context<'_, W>,
        reader: &mut Reader<'_>,
        origin: Origin,
        is_kept: bool,
    ) {
        let mut sink = |envelope, contents: Contents<'_>| {
            if is_kept {
                cx.core.keep_event(self, &envelope, &contents);
            }
            self.deliver_opened(cx, envelope, contents);
        };
        let envelope = Envelope::from(origin);
        if let Some(raw) = reader.take_raw() {
            let envelope = Envelope {
                scope: raw.scope.map(ScopeId),
                ..envelope
            };
            sink(envelope, Contents::Raw(raw.type_index, raw.bytes()));
        } else if let Some(Form::Typed(typed)) = reader
            .peek()
            .and_then(|kind| Some(&kind.declaration()?.form))
        {
            (typed.open)(reader, envelope, &mut sink);
        }
    }

    pub(crate) fn deliver_opened(
        &mut self,
        cx: &mut Context<'_, W>,
        envelope: Envelope,
        contents: Contents<'_>,
    ) {
        let held = match contents {
            Contents::Typed(held) => held,
            Contents::Raw(id, bytes) => {
                return self.deliver_enveloped_raw(cx, &envelope, id, bytes);
            }
        };
        match envelope.role {
            Role::Answers(ticket) => Core::deliver_answer(self, cx, ticket, envelope.origin, held),
            Role::Crosses(bridge) => cx.core.forward_over(bridge, held),
            Role::None | Role::Asks(_) | Role::Relays(_) => {
                return self.deliver_held(cx, envelope, held);
            }
        }
        cx.core.dispose_held(held);
    }

    fn deliver_enveloped_raw(
        &mut self,
        cx: &mut Context<'_, W>,
        envelope: &Envelope,
        id: u32,
        bytes: &[u8],
    ) {
        let course = Course::of(cx.core, envelope, false);
        // The outbox could not tell its reader what the bytes are.
        if course.leaves {
            cx.core.counts.events_unsent += 1;
            (cx.core.warnings).add_loss(Decoded::NAME, Loss::RunTimeType);
        }
        if course.is_local {
            cx.core.origin = envelope.origin;
            self.deliver_raw(cx, id, bytes, envelope.scope);
            cx.core.origin = Origin::Local;
        } else if !course.leaves {
            self.skip_raw(cx.core, id);
        }
    }

    fn deliver_held(
        &mut self,
        cx: &mut Context<'_, W>,
        mut envelope: Envelope,
        held: &mut dyn Held,
    ) {
        let is_bridged = held
            .kind()
            .declaration()
            .is_some_and(|event| cx.core.is_bridged(event));
        let mut course = Course::of(cx.core, &envelope, is_bridged);
        // An event whose target is gone still leaves, since the other side may have the object yet.
        let target = contain(|| held.view().and_then(|event| event.target()));
        course.is_local &=
            target.is_ok_and(|target| !is_target_gone(cx.core, target, envelope.origin));
        let (name, known) = (held.kind().name(), self.types.find(held.kind()));
        if course.leaves {
            let is_batched = known.is_some_and(|id| self.types.all[id].column.is_some());
            course.avoid_loops(cx.core, &mut envelope, held, is_batched);
        }
        let id = known.filter(|_| course.is_local);
        let batch = id.filter(|&id| self.types.all[id].column.is_some());
        let joins_column =
            batch.is_some() && (envelope.scope, envelope.origin) == (None, Origin::Local);
        match known {
            Some(id) => self.types.all[id].events += u64::from(!joins_column),
            None => cx.core.meters.count_unrouted(name),
        }
        if let Some(id) = batch {
            // No listener can stop a batched event, so it leaves now, before the batch is delivered.
            course.forward(cx.core, &envelope, held, false);
            self.has_batches = true;
            self.types.all[id].has_apart = true;
        }
        let is_heard = id.is_some_and(|id| self.notify(cx, id, &envelope, held, course.leaves));
        if batch.is_none() && !cx.core.event_stopped && !cx.core.halted {
            course.forward(cx.core, &envelope, held, true);
        }
        if !(is_heard || course.leaves || course.crosses) {
            match course.is_local {
                true => cx.core.count_unheard(name, 1),
                false => cx.core.count_skipped(name, 1),
            }
        }
        cx.core.dispose_held(held);
    }

    fn notify(
        &mut self,
        cx: &mut Context<'_, W>,
        id: usize,
        envelope: &Envelope,
        held: &mut dyn Held,
        leaves: bool,
    ) -> bool {
        let (event_type, queued) = (&mut self.types.all[id], cx.core.queued);
        cx.core.origin = envelope.origin;
        cx.core.role = envelope.role;
        cx.core.loops.hearing =
            (leaves || envelope.origin != Origin::Local).then(|| held.kind().key());
        let is_heard =
            (event_type.route).deliver_held(cx, held, envelope, event_type.column.as_mut());
        cx.core.origin = Origin::Local;
        cx.core.role = Role::None;
        cx.core.loops.hearing = None;
        let has_raised = cx.core.queued != queued;
        if has_raised {
            self.last_raiser = Some(id);
        }
        if leaves {
            // A batch's listeners run later, so a batched type is judged by what its earlier batches
            // raised.
            let name = held.kind().name();
            if (has_raised || cx.core.loops.batches_that_raise.contains(&id))
                && cx.core.note_raiser(Actor::Sent(name))
            {
                cx.core
                    .warn_of_loop(Culprit::event(name), "it is sent and no longer heard here");
            }
            let leaves_for = (envelope.receiver.as_ref()).filter(|_| !cx.core.event_stopped);
            cx.core.loops.find_echoes(leaves_for, held);
        }
        is_heard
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
}

impl Course {
    fn of<W>(core: &Core<W>, envelope: &Envelope, is_bridged: bool) -> Self {
        let (receiver, origin) = (envelope.receiver.as_ref(), envelope.origin);
        let is_local = receiver.is_none_or(|receiver| receiver.includes(core.side))
            && (envelope.scope).is_none_or(|scope| core.scopes.get(scope).is_some());
        Self {
            is_local,
            leaves: envelope.leaves_for(core.side).is_some(),
            // Only an event that began here crosses, so nothing is relayed or echoes, even in a ring of
            // kernels.
            crosses: is_bridged
                && (origin, envelope.scope, receiver) == (Origin::Local, None, None),
        }
    }

    /// Keeps an event that leaves from coming back to where it came from.
    #[inline]
    fn avoid_loops<W>(
        &mut self,
        core: &mut Core<W>,
        envelope: &mut Envelope,
        held: &dyn Held,
        is_batched: bool,
    ) {
        if let Role::Relays(_) = envelope.role {
            if core.loops.round == 0 {
                // The relay has waited since an earlier step. A save would have lost its role, so it loses
                // it here too.
                envelope.role = Role::None;
            } else if is_batched {
                // A slice cannot leave the event out for the relaying listener alone, so nobody here hears
                // it.
                self.is_local = false;
            }
        }
        self.is_local &= !core.loops.has_stopped(Actor::Sent(held.kind().name()));
        if (envelope.receiver.as_ref()).is_some_and(|receiver| core.loops.take_echo(receiver, held))
        {
            self.is_local = false;
            self.leaves = false;
        }
    }

    #[inline]
    fn forward<W>(
        &self,
        core: &mut Core<W>,
        envelope: &Envelope,
        held: &mut dyn Held,
        may_move: bool,
    ) {
        let receiver = envelope.receiver.as_ref().filter(|_| self.leaves);
        core.forward(held, receiver, self.crosses, may_move);
    }
}
