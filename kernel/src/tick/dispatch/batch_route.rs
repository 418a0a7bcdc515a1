//! The listeners of a batched type, and the slices that they get.

use std::cell::RefCell;
use std::collections::HashMap;
use std::mem;

use foldhash::fast::FixedState;

use super::links::Subject;
use super::listeners::Listeners;
use super::targets::{fetch_targets, is_gone};
use crate::base::ids::{ListenerId, ScopeId};
use crate::erased::{Column, Held, Kind};
use crate::event::envelope::{Envelope, Origin};
use crate::event::{Event, Ordered};
use crate::tick::context::Context;
use crate::tick::core::Core;

/// A batched type's listeners are ordinary links, whose event is the whole column.
impl Event for Column {
    const NAME: &str = "tickwright.slice";
    const FINGERPRINT: u64 = 0;
    type Delivery = Ordered;
}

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
    pub(super) listeners: Listeners<W>,
    /// `None` if the type has no target.
    skip_the_gone: Option<SkipTheGone<W>>,
    apart: RefCell<Apart>,
}

impl<W: 'static> BatchRoute<W> {
    pub(super) fn new(kind: &'static Kind, skip_the_gone: Option<SkipTheGone<W>>) -> Self {
        Self {
            listeners: Listeners::new(Subject::new(Kind::of::<Column>(), None)),
            skip_the_gone,
            apart: RefCell::new(Apart {
                events: Column::new(kind),
                next: Vec::new(),
                firsts: Vec::new(),
                lasts: HashMap::default(),
                scratch: Vec::new(),
            }),
        }
    }

    /// Takes an event for the next batch.
    #[inline(always)]
    pub(super) fn take(&self, column: &mut Column, envelope: &Envelope<'_>, event: &mut Held<'_>) {
        let (source, apart) = (
            (envelope.scope, envelope.origin),
            &mut *self.apart.borrow_mut(),
        );
        let index = apart.next.len();
        if matches!(source, (None, Origin::Local)) {
            column.push_held(event);
        } else if apart.events.push_held(event) {
            apart.next.push(index);
            // Not `entry`, which takes twice as long.
            if let Some(last) = apart.lasts.get_mut(&source) {
                apart.next[mem::replace(last, index)] = index;
            } else {
                apart.lasts.insert(source, index);
                apart.firsts.push((source, index));
            }
        }
    }

    /// How many events wait, beside those in the column.
    #[inline]
    pub(super) fn len_apart(&self) -> usize {
        self.apart.borrow().next.len()
    }

    /// Delivers the column, and then a slice for each source, in the order of their first events.
    pub(super) fn deliver(&self, cx: &mut Context<'_, W>, column: &mut Column) {
        self.deliver_slice(cx, column, None);
        if self.len_apart() == 0 {
            return;
        }
        let (apart, kind) = (&mut *self.apart.borrow_mut(), column.kind());
        let mut events = apart.events.loosen(&mut apart.scratch);
        for ((scope, origin), mut index) in apart.firsts.drain(..) {
            while let Some(mut event) = events.take(index) {
                column.push_held(&mut event);
                index = apart.next[index];
            }
            if cx.core.has_ended(scope) {
                cx.core.count_skipped(kind.name(), column.len() as u64);
                dispose_from(cx.core, column, 0);
            } else {
                cx.hear_from(origin, kind, |cx| self.deliver_slice(cx, column, scope));
            }
        }
        apart.next.clear();
        apart.lasts.clear();
    }

    /// Delivers and drops the events.
    fn deliver_slice(&self, cx: &mut Context<'_, W>, events: &mut Column, scope: Option<ScopeId>) {
        if events.len() == 0 {
            return;
        }
        fetch_targets(&cx.core.objects, events);
        let mut is_heard = false;
        self.listeners
            .call_with_slice(cx, events, scope, |core, id, events| {
                let is_due = !core.attention || core.may_call(id);
                is_heard |= is_due;
                if let Some(skip_the_gone) = self.skip_the_gone.filter(|_| is_due) {
                    skip_the_gone(core, events);
                }
                events.len() > 0
            });
        if !is_heard {
            (cx.core).count_unheard(events.kind().name(), events.len() as u64);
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
