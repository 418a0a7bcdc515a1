//! The route of a batched type.

use std::any::Any;
use std::mem;

use super::listeners::{Listener, Listeners, Seat};
use super::route::{Route, is_gone};
use super::rows::Cursor;
use super::watchers::Watch;
use crate::base::ids::{ListenerId, ScopeId};
use crate::erased::{Column, Kind};
use crate::event::Event;
use crate::event::catalogue::{AnyEvent, Declaration, Member};
use crate::event::envelope::{Envelope, Held, Origin};
use crate::tick::context::Context;
use crate::tick::core::Core;

/// What the events of one slice have in common.
type Source = (Option<ScopeId>, Origin);

pub(super) struct BatchRoute<W, E> {
    listeners: Listeners<W, [E]>,
    /// Events with a scope or an origin, which cannot share a slice with those in the column, each
    /// with its place in the order of arrival.
    apart: Vec<(Source, u64, E)>,
}

impl<W: 'static, E: Event> BatchRoute<W, E> {
    pub(super) fn new() -> Self {
        let (listeners, apart) = (Listeners::new(), Vec::new());
        Self { listeners, apart }
    }

    /// Delivers and drops the events.
    #[inline(always)]
    fn deliver_slice(
        &mut self,
        cx: &mut Context<'_, W>,
        events: &mut Vec<E>,
        scope: Option<ScopeId>,
    ) {
        let (mut is_heard, mut cursor) = (false, Cursor::START);
        while let Some(listener) = self.listeners.next_in(scope, &mut cursor) {
            if cx.core.attention && !cx.core.may_call(listener.seat.id) {
                continue;
            }
            is_heard = true;
            if events.iter().any(|event| is_gone(cx.core, event)) {
                skip_the_gone(cx.core, events);
            }
            if !events.is_empty() {
                listener.call_and_time(cx, events);
            }
        }
        if !is_heard {
            cx.core.count_unheard(E::NAME, events.len() as u64);
        }
        events.drain(..).for_each(|event| cx.core.dispose(event));
    }

    /// Delivers a slice for each source, in the order of their first events.
    #[inline(never)]
    fn deliver_apart(&mut self, cx: &mut Context<'_, W>, events: &mut Vec<E>) {
        let mut apart = mem::take(&mut self.apart);
        apart.sort_unstable_by_key(|&(source, arrival, _)| (source, arrival));
        // Not in the order of the sources themselves, whose ids differ from run to run.
        for group in apart.chunk_by_mut(|a, b| a.0 == b.0) {
            let first = group[0].1 << u32::BITS;
            group
                .iter_mut()
                .for_each(|(_, arrival, _)| *arrival |= first);
        }
        apart.sort_unstable_by_key(|&(_, arrival, _)| arrival);
        let mut sorted = apart.drain(..).peekable();
        while let Some(&(source @ (scope, origin), ..)) = sorted.peek() {
            while let Some((.., event)) = sorted.next_if(|next| next.0 == source) {
                events.push(event);
            }
            if scope.is_some_and(|scope| cx.core.scopes.get(scope).is_none()) {
                cx.core.count_skipped(E::NAME, events.len() as u64);
                events.drain(..).for_each(|event| cx.core.dispose(event));
                continue;
            }
            cx.core.origin = origin;
            cx.core.loops.hearing = (origin != Origin::Local).then(|| Kind::of::<E>().key());
            self.deliver_slice(cx, events, scope);
            (cx.core.origin, cx.core.loops.hearing) = (Origin::Local, None);
        }
        drop(sorted);
        self.apart = apart;
    }
}

impl<W: 'static, E: Event> Route<W> for BatchRoute<W, E> {
    fn listeners(&mut self, _: Option<Member>, _: ListenerId) -> &mut dyn Any {
        &mut self.listeners
    }

    fn watch(&mut self, seat: Seat, _: &Declaration, _: Watch) {
        let call = move |cx: &mut Context<'_, W>, events: &[E]| {
            each_living(cx, seat.id, events, |cx, event| {
                cx.call_watcher(seat.id, AnyEvent::of(event));
            });
        };
        self.listeners.insert(Listener::new(seat, Box::new(call)));
    }

    fn remove(&mut self, id: ListenerId) {
        self.listeners.remove(id);
    }

    fn is_heard(&self) -> bool {
        !self.listeners.is_empty()
    }

    fn deliver_held(
        &mut self,
        _: &mut Context<'_, W>,
        held: &mut dyn Held,
        envelope: &Envelope,
        column: Option<&mut Column>,
    ) -> bool {
        let source = (envelope.scope, envelope.origin);
        let left = match (held.take::<E>(), column) {
            (Some(event), Some(column)) if source == (None, Origin::Local) => {
                column.push(event).err()
            }
            (event, _) => event,
        };
        (self.apart).extend(left.map(|event| (source, self.apart.len() as u64, event)));
        true
    }

    fn look_through(&self, column: &mut Column, look: &mut dyn FnMut(AnyEvent<'_>)) {
        let mut events = Vec::<E>::new();
        column.swap(&mut events);
        events.iter().map(AnyEvent::of).for_each(look);
        column.swap(&mut events);
    }

    fn clear(&mut self, core: &mut Core<W>, column: &mut Column) {
        let mut events = Vec::<E>::new();
        column.swap(&mut events);
        events.drain(..).for_each(|event| core.dispose(event));
        column.swap(&mut events);
    }

    fn deliver_batch(&mut self, cx: &mut Context<'_, W>, column: &mut Column) {
        let mut events = Vec::<E>::new();
        column.swap(&mut events);
        self.deliver_slice(cx, &mut events, None);
        if !self.apart.is_empty() {
            self.deliver_apart(cx, &mut events);
        }
        column.swap(&mut events);
    }
}

/// Serves a listener of single events from a slice. It inlines into this loop.
#[inline(always)]
pub(super) fn each_living<W: 'static, E: Event>(
    cx: &mut Context<'_, W>,
    id: ListenerId,
    events: &[E],
    mut listener: impl FnMut(&mut Context<'_, W>, &E),
) {
    for event in events {
        if is_gone(cx.core, event) {
            cx.core.count_skipped(E::NAME, 1);
            continue;
        }
        listener(cx, event);
        if cx.core.attention && !cx.core.may_call(id) {
            break;
        }
    }
}

/// Not `retain`, which would drop events where a destructor's panic is not contained.
fn skip_the_gone<W, E: Event>(core: &mut Core<W>, events: &mut Vec<E>) {
    let mut kept = 0;
    for index in 0..events.len() {
        if !is_gone(core, &events[index]) {
            events.swap(kept, index);
            kept += 1;
        }
    }
    core.count_skipped(E::NAME, (events.len() - kept) as u64);
    events.drain(kept..).for_each(|event| core.dispose(event));
}
