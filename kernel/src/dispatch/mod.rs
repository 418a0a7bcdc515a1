//! The dispatcher: from records to listeners.
//!
//! Listeners get the [`Core`], never the dispatcher, so nothing they do can move the arrays that are
//! being walked. What they publish goes to a queue in the core, and what they subscribe, remove or
//! stop raises its `attention` flag, the only thing checked between two calls.

mod listeners;
mod route;
mod subscribe;
mod subscriptions;
mod types;

use std::alloc::Layout;
use std::mem;
use std::sync::Arc;

pub(crate) use subscriptions::Subscriptions;
pub use subscriptions::{Priority, Subscription};

use crate::core_state::Core;
use crate::erased::{Column, Kind, Queue, Reader, WORD_BYTES};
use crate::event::is_batched;
use crate::fault::contain;
use crate::{Context, Culprit, Deferred, Error, Event, RawEventType, Refused};
use subscriptions::{Edit, Topic};
use types::Types;

#[inline(always)]
fn add_to_column<W, E: Event>(
    core: &mut Core<W>,
    column: &mut Column,
    event: E,
) -> Result<(), Refused<E>> {
    if column.len() * size_of::<E>().max(1) >= core.max_queue_words * WORD_BYTES {
        std::hint::cold_path();
        return Err(core.refuse(event));
    }
    column.push(event).map_err(|event| core.refuse(event))?;
    core.counts.events += 1;
    Ok(())
}

pub(crate) struct Dispatcher<W> {
    types: Types<W>,
    /// Published events that are being delivered. They are older than those in the core's queue.
    front: Queue,
    has_batches: bool,
    cascade_budget: u64,
    /// What is left of the budget in this step.
    allowance: u64,
    /// Events that the budget held over from the last step.
    held_over: u64,
    /// The latest type whose listeners published more.
    last_raiser: Option<usize>,
}

impl<W: 'static> Dispatcher<W> {
    pub(crate) fn new(cascade_budget: u64) -> Self {
        Self {
            types: Types::new(),
            front: Queue::default(),
            has_batches: false,
            cascade_budget,
            allowance: 0,
            held_over: 0,
            last_raiser: None,
        }
    }

    pub(crate) fn register<E: Event>(&mut self) -> Result<(), Error> {
        self.types.check_name::<E>()?;
        self.types.register::<E>().1
    }

    pub(crate) fn register_raw(
        &mut self,
        name: &str,
        layout: Layout,
    ) -> Result<RawEventType, Error> {
        self.types.register_raw(name, layout)
    }

    pub(crate) fn raw_name(&mut self, event_type: RawEventType) -> Result<Arc<str>, Error> {
        match self.types.raw_route(event_type.index) {
            Some(route) if route.size_bytes() == event_type.size_bytes as usize => {
                Ok(self.types.all[event_type.index as usize].name.clone())
            }
            _ => Err(Error::Foreign { what: "event type" }),
        }
    }

    /// Publishes between steps. A batched event can then go straight to its column, unless that
    /// would overtake one in the queue.
    #[inline(always)]
    pub(crate) fn post<E: Event>(
        &mut self,
        core: &mut Core<W>,
        event: E,
    ) -> Result<(), Refused<E>> {
        if const { !is_batched::<E>() } {
            return core.publish(event);
        }
        let column = self.types.likely_column(Kind::of::<E>());
        let Some(column) = column.filter(|column| column.holds::<E>() && !core.queue_has_batched)
        else {
            return self.post_unusual(core, event);
        };
        self.has_batches = true;
        add_to_column(core, column, event)
    }

    /// For a type that is unregistered, not at its first place, or must go through the queue.
    #[cold]
    #[inline(never)]
    fn post_unusual<E: Event>(&mut self, core: &mut Core<W>, event: E) -> Result<(), Refused<E>> {
        let id = self
            .types
            .find(Kind::of::<E>())
            .filter(|_| !core.queue_has_batched);
        let Some(column) = id.and_then(|id| self.types.all[id].column.as_mut()) else {
            return core.publish(event);
        };
        self.has_batches = true;
        add_to_column(core, column, event)
    }

    /// Renews the budget, and delivers what was published before this step. The host's own events
    /// are no cascade, so the budget grows by their number.
    pub(crate) fn begin_step(&mut self, cx: &mut Context<'_, W>) {
        self.allowance = (self.cascade_budget).saturating_add(cx.core.queued - self.held_over);
        self.last_raiser = None;
        let waiting = cx.core.queued;
        self.deliver_published(cx, waiting);
    }

    /// Ends a phase: delivers published events, then batches, then what those raised, and so on.
    pub(crate) fn settle(&mut self, cx: &mut Context<'_, W>) {
        loop {
            self.deliver_published(cx, u64::MAX);
            if !mem::take(&mut self.has_batches) {
                return;
            }
            self.deliver_batches(cx);
        }
    }

    /// What the budget holds over to the next step.
    pub(crate) fn end_step(&mut self, core: &mut Core<W>) -> Option<Deferred> {
        self.held_over = core.queued;
        if core.queued == 0 {
            core.queue_has_batched = false;
            return None;
        }
        let next = self.front.reader().peek().or(core.queue.reader().peek());
        let cause = self
            .last_raiser
            .or(next.and_then(|kind| self.types.find(kind)));
        Some(Deferred {
            events: core.queued,
            cause: cause.map(|id| self.types.all[id].name.clone()),
        })
    }

    /// Delivers everything in `reader`, and returns how many events that was.
    pub(crate) fn deliver(&mut self, cx: &mut Context<'_, W>, reader: &mut Reader<'_>) -> u64 {
        self.deliver_up_to(cx, reader, u64::MAX)
    }

    fn deliver_published(&mut self, cx: &mut Context<'_, W>, mut limit: u64) {
        while cx.core.queued > 0 && limit.min(self.allowance) > 0 && !cx.core.halted {
            let mut front = mem::take(&mut self.front);
            if front.is_empty() {
                front.clear();
                mem::swap(&mut front, &mut cx.core.queue);
            }
            let delivered = self.deliver_up_to(cx, &mut front.reader(), limit.min(self.allowance));
            cx.core.queued -= delivered;
            self.allowance -= delivered;
            limit -= delivered;
            // Keeps each buffer in its usual role, so that one step is enough to warm them.
            if front.is_empty() && cx.core.queue.is_empty() {
                front.clear();
                cx.core.queue.keep_larger(&mut front);
            }
            self.front = front;
        }
    }

    fn deliver_up_to(
        &mut self,
        cx: &mut Context<'_, W>,
        reader: &mut Reader<'_>,
        limit: u64,
    ) -> u64 {
        let mut left = if cx.core.halted { return 0 } else { limit };
        while left > 0
            && let Some(kind) = reader.peek()
        {
            let Some(id) = self.types.find(kind) else {
                self.deliver_untyped(cx, reader);
                left -= 1;
                if self.attend(cx.core) {
                    break;
                }
                continue;
            };
            let event_type = &mut self.types.all[id];
            if let Some(column) = &mut event_type.column {
                // This event may not be at its type's first place, which is all that the run tries.
                left -= Column::gather(reader, 1, column, |column, _| Some(column));
                left -= Column::gather(reader, left, &mut self.types, Types::likely_column);
                self.has_batches = true;
                continue;
            }
            let queued = cx.core.queued;
            left -= event_type.route.deliver_run(cx, reader, left);
            if cx.core.queued != queued {
                self.last_raiser = Some(id);
            }
            if self.attend(cx.core) {
                break;
            }
        }
        cx.core.counts.events += limit - left;
        limit - left
    }

    /// Delivers one raw event, or drops one of a type that nobody has registered.
    #[inline(never)]
    fn deliver_untyped(&mut self, cx: &mut Context<'_, W>, reader: &mut Reader<'_>) {
        let queued = cx.core.queued;
        if let Some((id, bytes)) = reader.take_raw() {
            if (self.types.raw_route(id)).is_some_and(|route| route.deliver(cx, bytes)) {
                if cx.core.queued != queued {
                    self.last_raiser = Some(id as usize);
                }
                return;
            }
        } else if let Some(kind) = reader.peek()
            && let Err(message) = contain(|| reader.discard())
        {
            cx.core.fault(Culprit::event(kind.name()), message);
        }
        cx.core.counts.events_unheard += 1;
    }

    fn deliver_batches(&mut self, cx: &mut Context<'_, W>) {
        for nth in 0..self.types.batched.len() {
            let id = self.types.batched[nth];
            let event_type = &mut self.types.all[id];
            let Some(column) = event_type.column.as_mut().filter(|column| column.len() > 0) else {
                continue;
            };
            let queued = cx.core.queued;
            event_type.route.deliver_batch(cx, column);
            if cx.core.queued != queued {
                self.last_raiser = Some(id);
            }
            self.attend(cx.core);
        }
    }

    /// Brings the arrays up to date after a call into the host. Returns whether the kernel halted.
    #[inline(always)]
    pub(crate) fn attend(&mut self, core: &mut Core<W>) -> bool {
        core.attention && self.apply_edits(core)
    }

    #[cold]
    #[inline(never)]
    fn apply_edits(&mut self, core: &mut Core<W>) -> bool {
        while let Some(edit) = core.subscriptions.edits.pop_front() {
            match edit {
                Edit::Add(install) => {
                    if let Err((name, error)) = install(self) {
                        core.report(Culprit::event(name), error.to_string());
                    }
                }
                Edit::Remove(topic, subscription) => self.remove(core, topic, subscription),
            }
        }
        core.event_stopped = false;
        core.attention = core.halted;
        core.halted
    }

    fn remove(&mut self, core: &mut Core<W>, topic: Topic, subscription: Subscription) {
        let id = match topic {
            Topic::Typed(kind) => self.types.find(kind),
            Topic::Raw(id) => Some(id as usize),
        };
        let Some(event_type) = id.map(|id| &mut self.types.all[id]) else {
            return;
        };
        // What the listener captured may panic as it is dropped.
        if let Err(message) = contain(|| event_type.route.listeners().remove(subscription)) {
            core.fault(Culprit::event(&event_type.name), message);
        }
    }
}
