//! The code that is compiled once per event type, and knows that type.

use std::ops::ControlFlow;

use super::listeners::{AnyClosure, Listen, Listeners};
use super::raw_route::Fate;
use super::seating::{Common, Seat};
use super::thunks::Thunks;
use super::watchers::Watch;
use crate::base::fault::contain;
use crate::base::ids::{ListenerId, ScopeId};
use crate::base::object_id::ObjectId;
use crate::erased::{Column, Reader};
use crate::event::Event;
use crate::event::catalogue::{AnyEvent, Declaration, Member};
use crate::event::envelope::Origin;
use crate::event::envelope::{Envelope, Held};
use crate::tick::context::Context;
use crate::tick::core::Core;

/// The way from an erased event to its listeners.
pub(super) trait Route<W>: Send {
    /// Adds a listener of the type, or of one of its members.
    fn add(&mut self, member: Option<Member>, seat: Seat, closure: AnyClosure);

    /// Adds a listener that calls a watcher.
    fn watch(&mut self, seat: Seat, declaration: &Declaration, watch: Watch);

    fn remove(&mut self, id: ListenerId);

    fn is_heard(&self) -> bool;

    /// Delivers one event, or takes it for the next batch. Returns false if nobody listens.
    fn deliver_held(
        &mut self,
        _: &mut Context<'_, W>,
        _: &mut dyn Held,
        _: &Envelope,
        _: Option<&mut Column>,
    ) -> bool {
        false
    }

    /// Delivers the reader's leading events of this type, `limit` at most, and returns how many.
    /// It stops early when the core needs attention.
    fn deliver_run(&mut self, _: &mut Context<'_, W>, _: &mut Reader<'_>, _limit: u64) -> u64 {
        0
    }

    /// What an ordered type's listeners have in common.
    fn common(&self) -> Common {
        Common::default()
    }

    /// The same as `deliver_run` for one event, which may have a heading.
    fn deliver_one(&mut self, _: &mut Context<'_, W>, _: &mut Reader<'_>) -> u64 {
        0
    }

    /// The same, but it leaves out the listeners outside `scope`, and notes which listener is running.
    fn deliver_to(
        &mut self,
        _: &mut Context<'_, W>,
        _: &mut Reader<'_>,
        _scope: Option<ScopeId>,
    ) -> u64 {
        0
    }

    /// Delivers one event of a run-time type, to one living scope or with `None` to all.
    fn deliver_raw(&mut self, _: &mut Context<'_, W>, _: &[u8], _: Option<ScopeId>) -> Fate {
        Fate::Unheard
    }

    fn describe_thunks(&self, _: &mut Thunks) {}

    /// Shows the events in the column.
    fn look_through(&self, _: &mut Column, _: &mut dyn FnMut(AnyEvent<'_>)) {}

    /// Drops the events in the column.
    fn clear(&mut self, _: &mut Core<W>, _: &mut Column) {}

    /// Delivers and empties the column.
    fn deliver_batch(&mut self, _: &mut Context<'_, W>, _: &mut Column) {}
}

/// Whether an event is skipped, because its target has been destroyed. Every path asks this.
///
/// An event from a side that has objects of its own names one of those, so it is never skipped.
#[inline(always)]
pub(super) fn is_target_gone<W>(core: &Core<W>, target: Option<ObjectId>, origin: Origin) -> bool {
    target.is_some_and(|target| !core.objects.is_alive(target) && !origin.has_own_objects())
}

/// For the event that is being delivered. It compiles to `false` for a type without a target.
#[inline(always)]
pub(super) fn is_gone<W>(core: &Core<W>, event: &impl Event) -> bool {
    contain(|| event.target()).map_or(true, |target| is_target_gone(core, target, core.origin))
}

/// The loop of [`Route::deliver_run`].
#[inline(always)]
fn run<W, E: Event>(
    cx: &mut Context<'_, W>,
    reader: &mut Reader<'_>,
    limit: u64,
    mut notify: impl FnMut(&mut Context<'_, W>, &E),
) -> u64 {
    let mut taken = 0;
    reader.take_run(
        #[inline(always)]
        |event: E| {
            if is_gone(cx.core, &event) {
                cx.core.count_skipped(E::NAME, 1);
            } else {
                notify(cx, &event);
            }
            cx.core.dispose(event);
            taken += 1;
            if cx.core.attention || taken == limit {
                return ControlFlow::Break(());
            }
            ControlFlow::Continue(())
        },
    );
    taken
}

/// A listener of an ordered type.
pub(super) struct OrderedCall<F>(pub(super) F);

impl<W, E: Event, F: FnMut(&mut Context<'_, W>, &E) + Send> Listen<W, E> for OrderedCall<F> {
    fn call(&mut self, cx: &mut Context<'_, W>, event: &E) {
        self.0(cx, event);
    }

    fn call_alone(&mut self, cx: &mut Context<'_, W>, reader: &mut Reader<'_>, limit: u64) -> u64 {
        // A context of its own, which the compiler can keep in registers.
        let cx = &mut Context::new(cx.world, cx.core);
        run(
            cx,
            reader,
            limit,
            #[inline(always)]
            |cx, event| self.0(cx, event),
        )
    }
}

pub(super) struct OrderedRoute<W, E>(Listeners<W, E>);

impl<W, E> OrderedRoute<W, E> {
    pub(super) fn new() -> Self {
        Self(Listeners::new())
    }
}

impl<W: 'static, E: Event> Route<W> for OrderedRoute<W, E> {
    fn add(&mut self, _: Option<Member>, seat: Seat, closure: AnyClosure) {
        self.0.insert(seat, closure.into_closure());
    }

    fn watch(&mut self, seat: Seat, _: &Declaration, _: Watch) {
        let call = move |cx: &mut Context<'_, W>, event: &E| {
            cx.call_watcher(seat.id, AnyEvent::of(event));
        };
        self.0.insert(seat, Box::new(call));
    }

    fn remove(&mut self, id: ListenerId) {
        self.0.remove(id);
    }

    fn is_heard(&self) -> bool {
        !self.0.is_empty()
    }

    fn deliver_held(
        &mut self,
        cx: &mut Context<'_, W>,
        held: &mut dyn Held,
        envelope: &Envelope,
        _: Option<&mut Column>,
    ) -> bool {
        held.peek::<E>()
            .is_some_and(|event| (self.0).notify_in(envelope.scope, cx, event, is_gone))
    }

    fn common(&self) -> Common {
        self.0.common()
    }

    fn deliver_to(
        &mut self,
        cx: &mut Context<'_, W>,
        reader: &mut Reader<'_>,
        scope: Option<ScopeId>,
    ) -> u64 {
        let Some(event) = reader.take_content::<E>() else {
            return 0;
        };
        if is_gone(cx.core, &event) {
            cx.core.count_skipped(E::NAME, 1);
        } else if !self.0.notify_in(scope, cx, &event, is_gone) {
            cx.core.count_unheard(E::NAME, 1);
        }
        cx.core.dispose(event);
        1
    }

    fn deliver_one(&mut self, cx: &mut Context<'_, W>, reader: &mut Reader<'_>) -> u64 {
        let Some(event) = reader.take_content::<E>() else {
            return 0;
        };
        if is_gone(cx.core, &event) {
            cx.core.count_skipped(E::NAME, 1);
        } else if self.0.is_empty() {
            std::hint::cold_path();
            cx.core.count_unheard(E::NAME, 1);
        } else {
            self.0.notify(cx, &event, is_gone);
        }
        cx.core.dispose(event);
        1
    }

    fn deliver_run(&mut self, cx: &mut Context<'_, W>, reader: &mut Reader<'_>, limit: u64) -> u64 {
        if let Some(alone) = self.0.alone()
            && let taken @ 1.. = alone.call_alone(cx, reader, limit)
        {
            return taken;
        }
        let skipped = cx.core.counts.events_skipped;
        let taken = run(
            cx,
            reader,
            limit,
            #[inline(always)]
            |cx, event: &E| self.0.notify(cx, event, is_gone),
        );
        if self.0.is_empty() {
            let skipped = cx.core.counts.events_skipped - skipped;
            cx.core.count_unheard(E::NAME, taken - skipped);
        }
        taken
    }
}
