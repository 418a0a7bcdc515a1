//! The listeners of a batched type, and the slices that they get.

use std::collections::hash_map::{Entry, HashMap};

use foldhash::fast::FixedState;

use super::listeners::timed;
use super::rows::RowCursor;
use super::seating::{Seat, Seating};
use super::targets::{fetch_targets, is_gone};
use crate::base::ids::{ListenerId, ScopeId};
use crate::erased::{Column, Held, Kind};
use crate::event::Event;
use crate::event::envelope::{Envelope, Origin};
use crate::tick::context::Context;
use crate::tick::core::Core;

/// It never unwinds.
pub(super) type BatchListener<W> = Box<dyn FnMut(&mut Context<'_, W>, &mut Column) + Send>;

/// [`skip_the_gone`], for one type.
pub(super) type SkipTheGone<W> = fn(&mut Core<W>, &mut Column);

/// What the events of one slice have in common.
type SliceSource = (Option<ScopeId>, Origin);

/// The events that cannot share a slice with those in the type's column, since they have a scope or an origin.
struct Apart {
    events: Column,
    /// For each event, the index of the next from the same source. The last has its own.
    next: Vec<usize>,
    /// Each source with its first event, in the order of those.
    firsts: Vec<(SliceSource, usize)>,
    /// Each source's last event. The map's order is never used.
    lasts: HashMap<SliceSource, usize, FixedState>,
    scratch: Vec<bool>,
}

pub(super) struct BatchRoute<W> {
    listeners: BatchListeners<W>,
    apart: Apart,
}

struct BatchListeners<W> {
    closures: Vec<BatchListener<W>>,
    seating: Seating,
    /// `None` if the type has no target.
    skip_the_gone: Option<SkipTheGone<W>>,
}

impl<W> BatchRoute<W> {
    pub(super) fn new(kind: &'static Kind, skip_the_gone: Option<SkipTheGone<W>>) -> Self {
        Self {
            listeners: BatchListeners {
                closures: Vec::new(),
                seating: Seating::default(),
                skip_the_gone,
            },
            apart: Apart {
                events: Column::new(kind),
                next: Vec::new(),
                firsts: Vec::new(),
                lasts: HashMap::default(),
                scratch: Vec::new(),
            },
        }
    }

    pub(super) fn insert(&mut self, seat: Seat, listener: BatchListener<W>) {
        let BatchListeners {
            closures, seating, ..
        } = &mut self.listeners;
        closures.insert(seating.insert(seat), listener);
    }

    pub(super) fn remove(&mut self, id: ListenerId) {
        let BatchListeners {
            closures, seating, ..
        } = &mut self.listeners;
        if let Some(index) = seating.remove(id, closures) {
            drop(closures.remove(index));
        }
    }

    pub(super) fn is_heard(&self) -> bool {
        !self.listeners.closures.is_empty()
    }

    /// Takes an event for the next batch.
    #[inline(always)]
    pub(super) fn take(
        &mut self,
        column: &mut Column,
        envelope: &Envelope<'_>,
        event: &mut Held<'_>,
    ) {
        let source = (envelope.scope, envelope.origin);
        let (index, apart) = (self.len_apart(), &mut self.apart);
        if matches!(source, (None, Origin::Local)) {
            column.push_held(event);
        } else if apart.events.push_held(event) {
            apart.next.push(index);
            match apart.lasts.entry(source) {
                Entry::Occupied(mut last) => apart.next[last.insert(index)] = index,
                Entry::Vacant(last) => {
                    last.insert(index);
                    apart.firsts.push((source, index));
                }
            }
        }
    }

    /// How many events wait, beside those in the column.
    #[inline]
    pub(super) fn len_apart(&self) -> usize {
        self.apart.next.len()
    }

    /// Delivers the column, and then a slice for each source, in the order of their first events.
    pub(super) fn deliver(&mut self, cx: &mut Context<'_, W>, column: &mut Column) {
        self.listeners.deliver_slice(cx, column, None);
        if self.len_apart() == 0 {
            return;
        }
        let (apart, kind) = (&mut self.apart, column.kind());
        let mut events = apart.events.loosen(&mut apart.scratch);
        for ((scope, origin), mut index) in apart.firsts.drain(..) {
            while let Some(mut event) = events.take(index) {
                column.push_held(&mut event);
                index = apart.next[index];
            }
            if scope.is_some_and(|scope| cx.core.scopes.get(scope).is_none()) {
                cx.core.count_skipped(kind.name(), column.len() as u64);
                dispose_from(cx.core, column, 0);
                continue;
            }
            cx.core.origin = origin;
            cx.core.loops.hearing = (origin != Origin::Local).then(|| kind.key());
            self.listeners.deliver_slice(cx, column, scope);
            cx.core.origin = Origin::Local;
            cx.core.loops.hearing = None;
        }
        apart.next.clear();
        apart.lasts.clear();
    }
}

impl<W> BatchListeners<W> {
    /// Delivers and drops the events.
    fn deliver_slice(
        &mut self,
        cx: &mut Context<'_, W>,
        events: &mut Column,
        scope: Option<ScopeId>,
    ) {
        let (mut is_heard, mut cursor) = (false, RowCursor::START);
        fetch_targets(&cx.core.objects, events);
        while events.len() > 0
            && let Some((id, index)) = self.seating.next_in(scope, &mut cursor)
        {
            if cx.core.attention && !cx.core.may_call(id) {
                continue;
            }
            is_heard = true;
            if let Some(skip_the_gone) = self.skip_the_gone {
                skip_the_gone(cx.core, events);
            }
            if events.len() > 0 {
                timed(cx, id, |cx| self.closures[index](cx, events));
            }
        }
        if !is_heard {
            cx.core
                .count_unheard(events.kind().name(), events.len() as u64);
        }
        dispose_from(cx.core, events, 0);
    }
}

/// Serves a listener of single events from a slice. It inlines into this loop.
#[inline(always)]
pub(super) fn each_living<W, T>(
    cx: &mut Context<'_, W>,
    (id, name): (ListenerId, &str),
    events: impl IntoIterator<Item = T>,
    is_gone: impl Fn(&Core<W>, T) -> bool,
    mut listener: impl FnMut(&mut Context<'_, W>, T),
) where
    T: Copy,
{
    for event in events {
        if is_gone(cx.core, event) {
            cx.core.count_skipped(name, 1);
            continue;
        }
        listener(cx, event);
        if cx.core.attention && !cx.core.may_call(id) {
            break;
        }
    }
}

/// Removes the events whose targets are gone. Not `retain`, which would drop them where a panic is not contained.
pub(super) fn skip_the_gone<W, E: Event>(core: &mut Core<W>, column: &mut Column) {
    let events = column.as_mut_slice::<E>();
    let Some(mut kept) = events.iter().position(|event| is_gone(core, event)) else {
        return;
    };
    for index in kept + 1..events.len() {
        if !is_gone(core, &events[index]) {
            events.swap(kept, index);
            kept += 1;
        }
    }
    core.count_skipped(E::NAME, (events.len() - kept) as u64);
    dispose_from(core, column, kept);
}

#[inline(never)]
pub(super) fn dispose_from<W>(core: &mut Core<W>, events: &mut Column, first: usize) {
    events.truncate(first, |event| core.dispose(event));
}
