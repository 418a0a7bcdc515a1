//! The dispatcher: from records to listeners.
//!
//! Listeners get the [`Core`], never the dispatcher, so nothing they do can move the arrays that are
//! being walked. What they publish goes to a queue in the core, and what they subscribe, remove or
//! stop raises its `attention` flag, the only thing checked between two calls.

mod batch_route;
mod census;
mod course;
mod delivery;
mod family_route;
mod hearing;
mod links;
mod listeners;
pub(crate) mod loops;
mod member_prefixes;
pub(crate) mod picking;
mod places;
mod registration;
mod reseating;
mod subscribe;
mod subscriptions;
mod targets;
mod thunks;
mod types;
mod undelivered;
pub(crate) mod watchers;

use std::cell::Cell;
use std::collections::BTreeMap;
use std::mem;

pub(crate) use reseating::ListenerOrder;
pub use subscriptions::Priority;
pub(crate) use subscriptions::Subscriptions;
pub use thunks::Caller;
pub(crate) use undelivered::Waiting;
pub use watchers::Topics;

use crate::base::stats::Deferred;
use crate::erased::{Kind, Queue, Reader, Records, Run, WORD_BYTES};
use crate::event::envelope::is_wrapper;
use crate::event::refused::Refused;
use crate::event::{Event, is_batched};
use crate::tick::context::Context;
use crate::tick::core::Core;
use crate::tick::hooks::Hooks;
use crate::tick::timers::Cleanups;
use subscriptions::Seat;
use types::{Route, Types};
use watchers::Watcher;

/// The most scopes that may end in one step, which is twice as many as can be open. A timer's cleanup that
/// another cleanup caused counts too.
const ENDINGS_PER_STEP: u32 = 1 << 17;

pub(crate) struct Dispatcher<W> {
    types: Types<W>,
    /// Published events that are being delivered. They are older than those in the core's queue.
    front: Queue,
    has_batches: Cell<bool>,
    cascade_budget: u64,
    /// What is left of the budget in this step.
    allowance: u64,
    /// Events that the budget held over from the last step.
    held_over: u64,
    /// The latest type whose listeners published more.
    last_raiser: Cell<Option<usize>>,
    /// By their seats' numbers, so in the order of subscription.
    watchers: BTreeMap<u64, (Seat, Watcher)>,
    pub(crate) endings_left: u32,
    pub(crate) timer_cleanups: Cleanups<W>,
}

impl<W: 'static> Dispatcher<W> {
    pub(crate) fn new(cascade_budget: u64) -> Self {
        Self {
            types: Types::new(),
            front: Queue::default(),
            has_batches: Cell::new(false),
            cascade_budget,
            allowance: 0,
            held_over: 0,
            last_raiser: Cell::new(None),
            watchers: BTreeMap::new(),
            endings_left: ENDINGS_PER_STEP,
            timer_cleanups: Cleanups::new(),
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
        if const { !is_batched::<E>() || is_wrapper::<E>() } {
            return core.publish(event);
        }
        let column = self.types.likely_column(Kind::of::<E>());
        let pushed = match column.filter(|_| !core.may_bar_columns) {
            Some(column) => column.push_in_room(event),
            None => Err(event),
        };
        if let Err(event) = pushed {
            return self.post_unusual(core, event);
        }
        self.has_batches.set(true);
        Ok(())
    }

    /// For a type that is unregistered, not at its first place, short of room, or must go through the queue.
    #[cold]
    #[inline(never)]
    fn post_unusual<E: Event>(&mut self, core: &mut Core<W>, event: E) -> Result<(), Refused<E>> {
        core.may_bar_columns = core.queue_has_batched || core.halted;
        let id = (self.types.find(Kind::of::<E>())).filter(|_| !core.queue_has_batched);
        let Some(column) = id.and_then(|id| self.types.gathering_column(id)) else {
            return core.publish(event);
        };
        let max_len = (core.max_queue_words * WORD_BYTES).div_ceil(size_of::<E>().max(1));
        column.reserve((column.len() < max_len).into());
        column.set_room(max_len);
        column
            .push_in_room(event)
            .map_err(|event| core.refuse(event))?;
        self.has_batches.set(true);
        Ok(())
    }

    /// Renews the budget, and delivers what was published before this step. The host's own events
    /// are no cascade, so the budget grows by their number.
    pub(crate) fn begin_step(&mut self, cx: &mut Context<'_, W>) {
        self.allowance = (self.cascade_budget).saturating_add(cx.core.queued - self.held_over);
        self.last_raiser.set(None);
        self.renew_endings();
        self.count_posted(cx.core);
        self.attend(cx);
        self.with_front(cx, Self::deliver_round);
    }

    /// Like `settle`, with a budget of its own, for when no step will follow.
    pub(crate) fn settle_finally(&mut self, cx: &mut Context<'_, W>) {
        self.allowance = self.cascade_budget.saturating_add(cx.core.queued);
        self.count_posted(cx.core);
        self.settle(cx);
    }

    /// Counts what has gone straight to the columns, which spares each `post` that.
    fn count_posted(&self, core: &mut Core<W>) {
        if self.has_batches.get() {
            core.counts.events += self.types.events_in_columns();
        }
    }

    pub(crate) fn renew_endings(&mut self) {
        self.endings_left = ENDINGS_PER_STEP;
    }

    /// Ends a phase: delivers published events, then batches, then what those raised, and so on.
    pub(crate) fn settle(&mut self, cx: &mut Context<'_, W>) {
        loop {
            self.with_front(cx, |dispatcher, cx, front| {
                while cx.core.queued > 0 && dispatcher.allowance > 0 && !cx.core.halted {
                    cx.core.loops.round += 1;
                    dispatcher.deliver_round(cx, front);
                }
            });
            if !self.has_batches.take() {
                return cx.core.loops.end_cascade();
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
        let raiser = self
            .last_raiser
            .get()
            .or(next.and_then(|kind| self.types.find(kind)));
        let cause = raiser.map(|id| self.types.all[id].name.clone());
        Some(Deferred {
            events: core.queued,
            cause: cause.or_else(|| Some(next?.declaration()?.name().into())),
        })
    }

    /// Delivers everything in `reader`, which has come from outside, and returns how many events that was.
    pub(crate) fn deliver(&mut self, cx: &mut Context<'_, W>, reader: &mut Reader<'_>) -> u64 {
        match cx.core.keeps_inputs() {
            false => self.deliver_up_to(cx, reader, u64::MAX),
            true => Core::keep_and_deliver(self, cx, reader),
        }
    }

    /// The same for a run.
    pub(crate) fn deliver_run(&mut self, cx: &mut Context<'_, W>, run: &mut Run<'_>) -> u64 {
        if cx.core.keeps_inputs() && !cx.core.halted {
            cx.core.keep_run(self, run);
        }
        let events = self.take_run(cx, run);
        cx.core.counts.events += events;
        events
    }

    /// Lends `deliver` the front of the queue, if any event waits.
    #[inline(always)]
    fn with_front(
        &mut self,
        cx: &mut Context<'_, W>,
        deliver: impl FnOnce(&mut Self, &mut Context<'_, W>, &mut Queue),
    ) {
        if cx.core.queued > 0 {
            let mut front = mem::take(&mut self.front);
            deliver(self, cx, &mut front);
            self.front = front;
        }
    }

    /// Delivers the events that wait now, as far as the budget allows.
    fn deliver_round(&mut self, cx: &mut Context<'_, W>, front: &mut Queue) {
        let mut limit = cx.core.queued.min(self.allowance);
        while limit > 0 && cx.core.queued > 0 && !cx.core.halted {
            front.refill_from(&mut cx.core.queue);
            let delivered = self.deliver_up_to(cx, &mut front.reader(), limit);
            cx.core.queued -= delivered;
            self.allowance -= delivered;
            limit -= delivered;
        }
        // Gives the queue the larger buffer back, so that one step is enough to warm both.
        if front.is_empty() && cx.core.queue.is_empty() {
            front.disown();
            cx.core.queue.keep_larger(front);
        }
    }

    fn deliver_batches(&mut self, cx: &mut Context<'_, W>) {
        for nth in 0..self.types.batched.len() {
            let id = self.types.batched[nth];
            let event_type = &mut self.types.all[id];
            let (Route::Batched(batch), column) = (&event_type.route, event_type.column.get_mut())
            else {
                continue;
            };
            let (events, queued) = (column.len() + batch.len_apart(), cx.core.queued);
            if events == 0 {
                continue;
            }
            batch.deliver(cx, column);
            event_type.count(events as u64);
            if cx.core.queued != queued {
                self.last_raiser.set(Some(id));
                let loops = &mut cx.core.loops;
                if loops.is_watching() && !loops.batches_that_raise.contains(&id) {
                    loops.batches_that_raise.push(id);
                }
            }
            self.attend(cx);
        }
    }
}
