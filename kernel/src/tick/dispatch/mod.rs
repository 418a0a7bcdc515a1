//! The dispatcher: from records to listeners.
//!
//! Listeners get the [`Core`], never the dispatcher, so nothing they do can move the arrays that are
//! being walked. What they publish goes to a queue in the core, and what they subscribe, remove or
//! stop raises its `attention` flag, the only thing checked between two calls.

mod batches;
mod census;
mod chain;
mod delivery;
mod links;
mod listeners;
pub(crate) mod loops;
mod members;
mod registration;
mod subscribe;
pub(crate) mod subscriptions;
mod targets;
mod thunks;
mod turn;
mod types;
mod undelivered;
mod watchers;

use std::cell::Cell;
use std::collections::{BTreeMap, HashMap, VecDeque};
use std::mem;

use foldhash::fast::FixedState;

pub use subscriptions::Priority;
pub(crate) use subscriptions::Subscriptions;
pub use thunks::Caller;
pub(crate) use undelivered::Waiting;
pub use watchers::Topics;

use crate::base::ids::{ListenerId, ScopeId};
use crate::base::stats::Deferred;
use crate::erased::{Held, Kind, Queue, Reader, Records, Run, WORD_BYTES, hold};
use crate::event::envelope::{Envelope, is_wrapper};
use crate::event::refused::Refused;
use crate::event::{Event, is_batched};
use crate::tick::context::Context;
use crate::tick::core::Core;
use crate::tick::hooks::Hooks;
use crate::tick::timers::Cleanups;
use subscriptions::{Seat, Shelved};
use types::{EventType, Types};
use watchers::Watcher;

/// The most scopes that may end in one step, which is twice as many as can be open. A timer's cleanup that
/// another cleanup caused counts too.
const ENDINGS_PER_STEP: u32 = 1 << 17;

/// Its order is never used.
type Map<K, V> = HashMap<K, V, FixedState>;

pub(crate) struct Dispatcher<W> {
    types: Types<W>,
    /// Published events that are being delivered. They are older than those in the core's queue.
    pub(crate) front: Queue,
    has_batches: Cell<bool>,
    cascade_budget: u64,
    /// What is left of the budget in this step.
    allowance: u64,
    /// Events that the budget held over from the last step.
    pub(crate) held_over: u64,
    /// The latest type whose listeners published more.
    last_raiser: Cell<Option<usize>>,
    watchers: BTreeMap<ListenerId, (Seat, Watcher<W>)>,
    /// In the order of their removal.
    pub(crate) shelf: VecDeque<Shelved<W>>,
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
            shelf: VecDeque::new(),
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
        let id = self.types.likely_id(Kind::of::<E>());
        let pushed = match (self.types.all.get_mut(id)).filter(|_| !core.may_bar_columns) {
            Some(likely) => likely.column().push_in_room(event),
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
        let column = self.types.gathering_column(Kind::of::<E>());
        let Some(column) = column.filter(|_| !core.queue_has_batched) else {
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

    /// Delivers what was published before this step.
    pub(crate) fn begin_step(&mut self, cx: &mut Context<'_, W>) {
        self.renew_budget(cx.core, self.held_over);
        self.last_raiser.set(None);
        self.renew_endings();
        self.attend(cx);
        self.deliver_queued(cx, false);
    }

    /// Like `settle`, with a budget of its own, for when no step will follow.
    pub(crate) fn settle_finally(&mut self, cx: &mut Context<'_, W>) {
        self.renew_budget(cx.core, 0);
        self.settle(cx);
    }

    /// The host's own events are no cascade, so the budget grows by their number.
    fn renew_budget(&mut self, core: &mut Core<W>, held_over: u64) {
        self.allowance = self.cascade_budget.saturating_add(core.queued - held_over);
        // Counting here what has gone straight to the columns spares each `post` that.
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
            self.deliver_queued(cx, true);
            if self.has_batches.take() {
                self.deliver_batches(cx);
            } else if !Core::after_cascade(self, cx) {
                return cx.core.loops.end_cascade();
            }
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
        let raiser = self.last_raiser.get().map(|id| &self.types.all[id]);
        let cause = raiser.map(|event_type| event_type.name.clone());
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
            let envelope = &Envelope::within(scope);
            hold(event(), |event| self.deliver_held(cx, envelope, event));
            cx.core.counts.events += 1;
            self.apply_edits(cx.core);
        }
    }

    /// Whether the listeners of a type have published anything, since so many events were `queued`.
    #[inline(always)]
    fn note_raising(&self, core: &Core<W>, queued: u64, raiser: &EventType<W>) -> bool {
        if core.queued != queued {
            std::hint::cold_path();
            self.last_raiser.set(Some(raiser.id));
        }
        core.queued != queued
    }

    /// Delivers the events that wait, as far as the budget allows. A cascade goes on with those that they raise.
    #[inline]
    fn deliver_queued(&mut self, cx: &mut Context<'_, W>, is_cascade: bool) {
        if cx.core.queued == 0 {
            return;
        }
        let mut front = mem::take(&mut self.front);
        while cx.core.queued > 0 && self.allowance > 0 && !cx.core.halted {
            cx.core.loops.round += u32::from(is_cascade);
            self.deliver_round(cx, &mut front);
            if !is_cascade {
                break;
            }
        }
        self.front = front;
    }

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
}
