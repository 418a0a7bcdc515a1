//! The route of a batched type.

use std::mem;

use super::listeners::{AnyClosure, Listeners, timed};
use super::route::{Route, is_gone};
use super::rows::RowCursor;
use super::seating::Seat;
use super::watchers::Watch;
use crate::base::ids::{ListenerId, ScopeId};
use crate::erased::{Column, Kind};
use crate::event::Event;
use crate::event::catalogue::{AnyEvent, Declaration, Member};
use crate::event::envelope::{Envelope, Held, Origin};
use crate::tick::context::Context;
use crate::tick::core::Core;

/// How many of a slice's targets are fetched before its listeners run. More would push each other out of the cache.
const MAX_FETCHED: usize = 1024;

/// What the events of one slice have in common.
type SliceSource = (Option<ScopeId>, Origin);

/// An event that cannot share a slice with those in the column, since it has a scope or an origin.
struct Apart {
    source: SliceSource,
    /// Its place in the order of arrival.
    arrival: usize,
    /// When the first event from the same source arrived. Sorting fills it in.
    first_arrival: usize,
}

/// Puts each source's events together, in the order of their first ones. The sources' own ids differ from run to run.
fn sort_by_source(all: &mut [Apart]) {
    all.sort_unstable_by_key(|apart| (apart.source, apart.arrival));
    for group in all.chunk_by_mut(|a, b| a.source == b.source) {
        let first = group[0].arrival;
        group
            .iter_mut()
            .for_each(|apart| apart.first_arrival = first);
    }
    all.sort_unstable_by_key(|apart| (apart.first_arrival, apart.arrival));
}

pub(super) struct BatchRoute<W, E> {
    listeners: Listeners<W, [E]>,
    apart: Vec<Apart>,
    /// The events that are kept apart, in the order of arrival.
    events_apart: Vec<Option<E>>,
}

impl<W: 'static, E: Event> BatchRoute<W, E> {
    pub(super) fn new() -> Self {
        Self {
            listeners: Listeners::new(),
            apart: Vec::new(),
            events_apart: Vec::new(),
        }
    }

    /// Delivers and drops the events.
    #[inline(never)]
    fn deliver_slice(
        &mut self,
        cx: &mut Context<'_, W>,
        events: &mut Vec<E>,
        scope: Option<ScopeId>,
    ) {
        let (mut is_heard, mut cursor) = (false, RowCursor::START);
        if const { E::DETAILS.anatomy.target().is_some() } {
            let targets = events.iter().take(MAX_FETCHED).filter_map(E::target);
            targets.for_each(|target| cx.core.objects.fetch(target));
        }
        while let Some((id, closure)) = self.listeners.next_in(scope, &mut cursor) {
            if cx.core.attention && !cx.core.may_call(id) {
                continue;
            }
            is_heard = true;
            if events.iter().any(|event| is_gone(cx.core, event)) {
                skip_the_gone(cx.core, events);
            }
            if !events.is_empty() {
                timed(cx, id, |cx| closure.call(cx, events));
            }
        }
        if !is_heard {
            cx.core.count_unheard(E::NAME, events.len() as u64);
        }
        dispose_from(cx.core, events, 0);
    }

    /// Delivers a slice for each source, in the order of their first events.
    #[inline(never)]
    fn deliver_apart(&mut self, cx: &mut Context<'_, W>, events: &mut Vec<E>) {
        let mut apart = mem::take(&mut self.apart);
        sort_by_source(&mut apart);
        for group in apart.chunk_by(|a, b| a.source == b.source) {
            let (scope, origin) = group[0].source;
            for &Apart { arrival, .. } in group {
                if let Some(event) = self.events_apart[arrival].take() {
                    events.push(event);
                }
            }
            if scope.is_some_and(|scope| cx.core.scopes.get(scope).is_none()) {
                cx.core.count_skipped(E::NAME, events.len() as u64);
                dispose_from(cx.core, events, 0);
                continue;
            }
            cx.core.origin = origin;
            cx.core.loops.hearing = (origin != Origin::Local).then(|| Kind::of::<E>().key());
            self.deliver_slice(cx, events, scope);
            cx.core.origin = Origin::Local;
            cx.core.loops.hearing = None;
        }
        self.events_apart.clear();
        apart.clear();
        self.apart = apart;
    }
}

impl<W: 'static, E: Event> Route<W> for BatchRoute<W, E> {
    fn add(&mut self, _: Option<Member>, seat: Seat, closure: AnyClosure) {
        self.listeners.insert(seat, closure.into_closure());
    }

    fn watch(&mut self, seat: Seat, _: &Declaration, _: Watch) {
        let call = move |cx: &mut Context<'_, W>, events: &[E]| {
            each_living(cx, seat.id, events, |cx, event| {
                cx.call_watcher(seat.id, AnyEvent::of(event));
            });
        };
        self.listeners.insert(seat, Box::new(call));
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
        if left.is_some() {
            let arrival = self.apart.len();
            self.apart.push(Apart {
                source,
                arrival,
                first_arrival: arrival,
            });
            self.events_apart.push(left);
        }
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
        dispose_from(core, &mut events, 0);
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
    dispose_from(core, events, kept);
}

#[inline]
fn dispose_from<W, E: Event>(core: &mut Core<W>, events: &mut Vec<E>, first: usize) {
    match const { mem::needs_drop::<E>() } {
        true => events.drain(first..).for_each(|event| core.dispose(event)),
        false => events.truncate(first),
    }
}
