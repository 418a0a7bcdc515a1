//! Turning the events of a batched type into slices, and taking those to its listeners.
#![allow(unsafe_code)]

use std::hash::{Hash, Hasher};
use std::mem;

use super::loops::Actor;
use super::targets::fetch_targets;
use super::types::EventType;
use super::{Dispatcher, Map};
use crate::base::ids::{ListenerId, ScopeId};
use crate::erased::{Column, Held, Kind};
use crate::event::envelope::{Envelope, Origin, Side};
use crate::event::{Event, Ordered};
use crate::tick::context::Context;
use crate::tick::core::Core;

/// A batched type's listeners are ordinary links, whose event is the whole column.
impl Event for Column {
    const NAME: &str = "tickwright.slice";
    const FINGERPRINT: u64 = 0;
    type Delivery = Ordered;
}

/// What the events of one slice have in common.
#[derive(Clone, Copy, PartialEq, Eq)]
struct SliceSource(Option<ScopeId>, Origin);

/// One word, where the derive would hash four.
impl Hash for SliceSource {
    #[inline(always)]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        let client = match self.1 {
            Origin::Network(Side::Client(client)) => client.0,
            _ => 0,
        };
        hasher.write_u64(client ^ self.0.map_or(0, |scope| scope.0.swap_bytes()));
    }
}

/// One type's events that wait for their listeners.
#[repr(C)]
pub(super) struct Batch {
    /// Those with no scope and no origin. Each later slice is also put together here.
    pub(super) column: Column,
    /// The others, which get a slice for each source.
    apart: Column,
    /// For each of those, the index of the next from the same source. The last has its own.
    next: Vec<usize>,
    /// Each source with its first event, in the order of those.
    firsts: Vec<(SliceSource, usize)>,
    /// Each source's last event.
    lasts: Map<SliceSource, usize>,
    scratch: Vec<bool>,
}

impl Batch {
    pub(super) fn new(kind: &'static Kind) -> Self {
        Self {
            column: Column::new(kind),
            apart: Column::new(kind),
            next: Vec::new(),
            firsts: Vec::new(),
            lasts: Map::default(),
            scratch: Vec::new(),
        }
    }

    #[inline(always)]
    pub(super) fn take(&mut self, envelope: &Envelope<'_>, event: &mut Held<'_>) {
        let (source, index) = (
            SliceSource(envelope.scope, envelope.origin),
            self.next.len(),
        );
        if matches!(source, SliceSource(None, Origin::Local)) {
            self.column.push_held(event);
        } else if self.apart.push_held(event) {
            self.next.push(index);
            // Not `entry`, which takes twice as long.
            if let Some(last) = self.lasts.get_mut(&source) {
                self.next[mem::replace(last, index)] = index;
            } else {
                self.lasts.insert(source, index);
                self.firsts.push((source, index));
            }
        }
    }
}

impl<W: 'static> Dispatcher<W> {
    pub(super) fn deliver_batches(&mut self, cx: &mut Context<'_, W>) {
        for nth in 0..self.types.batched.len() {
            let (id, queued) = (self.types.batched[nth], cx.core.queued);
            self.types.all[id].deliver_batch(cx);
            if self.note_raising(cx.core, queued, &self.types.all[id]) {
                cx.core.note_raiser(Actor::Batch(id));
            }
            self.attend(cx);
        }
    }
}

impl<W: 'static> EventType<W> {
    /// Delivers the column, and then a slice for each source, in the order of their first events.
    #[inline(always)]
    fn deliver_batch(&self, cx: &mut Context<'_, W>) {
        let batch = &mut *self.batch.borrow_mut();
        if batch.column.len() > 0 {
            self.deliver_slice(cx, &mut batch.column, SliceSource(None, Origin::Local));
        }
        if batch.next.is_empty() {
            return;
        }
        let mut events = batch.apart.loosen(&mut batch.scratch);
        for (source, mut index) in batch.firsts.drain(..) {
            while let Some(mut event) = events.take(index) {
                batch.column.push_held(&mut event);
                index = batch.next[index];
            }
            self.deliver_slice(cx, &mut batch.column, source);
        }
        batch.next.clear();
        batch.lasts.clear();
    }

    /// Counts, delivers and drops the events.
    fn deliver_slice(
        &self,
        cx: &mut Context<'_, W>,
        events: &mut Column,
        SliceSource(scope, origin): SliceSource,
    ) {
        self.count(events.len() as u64);
        if cx.core.has_ended(scope) {
            cx.core.count_skipped(&self.name, events.len() as u64);
            return events.clear(|event| cx.core.dispose(event));
        }
        fetch_targets(&cx.core.objects, events);
        cx.core.begin_hearing(origin, events.kind(), false);
        let mut is_heard = false;
        for link in self.listeners.links(scope) {
            if cx.core.is_silenced(link.id) {
                continue;
            }
            is_heard = true;
            // SAFETY: the links of a batched type take a column, and their owners are borrowed.
            unsafe { link.call_warily(cx.world, cx.core, std::ptr::from_mut(events).cast()) };
        }
        cx.core.end_hearing(origin, false);
        if !is_heard {
            cx.core.count_unheard(&self.name, events.len() as u64);
        }
        events.clear(|event| cx.core.dispose(event));
    }
}

/// Serves a listener of single events from a slice. It inlines into this loop.
#[inline(always)]
pub(super) fn each_living<W, T: Copy>(
    cx: &mut Context<'_, W>,
    (id, name): (ListenerId, &str),
    events: impl IntoIterator<Item = T>,
    is_gone: impl Fn(&Core<W>, T) -> bool,
    mut listener: impl FnMut(&mut Context<'_, W>, T),
) {
    for event in events {
        if is_gone(cx.core, event) {
            cx.core.count_skipped(name, 1);
            continue;
        }
        listener(cx, event);
        if cx.core.is_silenced(id) {
            break;
        }
    }
}
