//! One event type's listeners: a flat array, unless they are very many.

use std::cmp::Reverse;

use super::Priority;
use super::crowd::Crowd;
use super::rows::Cursor;
use super::thunks::Thunk;
use crate::base::ids::{ListenerId, ScopeId};
use crate::erased::Reader;
use crate::event::envelope::Role;
use crate::tick::context::Context;
use crate::tick::core::Core;
use crate::tick::meters::Sample;

/// The most listeners in an array. More make a [`Crowd`], which lasts until they are half as many.
const MAX_FEW: usize = 128;

/// The host's closure, wrapped so that it never unwinds.
pub(super) trait Call<W, T: ?Sized>: Send {
    fn call(&mut self, cx: &mut Context<'_, W>, event: &T);

    /// Does [`Route::deliver_run`](super::route::Route::deliver_run) for an ordered type's only
    /// listener, which so inlines into the loop.
    fn call_alone(&mut self, _: &mut Context<'_, W>, _: &mut Reader<'_>, _limit: u64) -> u64 {
        0
    }

    fn thunk(&self) -> Option<Thunk> {
        None
    }
}

impl<W, T: ?Sized, F: FnMut(&mut Context<'_, W>, &T) + Send> Call<W, T> for F {
    fn call(&mut self, cx: &mut Context<'_, W>, event: &T) {
        self(cx, event);
    }
}

/// Listeners by prefix come after all the others.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Tier {
    Exact,
    Prefix,
}

/// Lower ones are called first.
pub(super) type Rank = (Tier, Reverse<Priority>);

pub(super) const FIRST_RANK: Rank = (Tier::Exact, Reverse(Priority(i32::MAX)));

/// Who a listener is, and where it sits in an array.
#[derive(Clone, Copy)]
pub(super) struct Seat {
    pub(super) id: ListenerId,
    pub(super) priority: Priority,
    /// Enough to tell its scope, since the listener ends before the slot is reused.
    pub(super) scope_slot: u16,
    pub(super) tier: Tier,
}

impl Seat {
    pub(super) fn rank(&self) -> Rank {
        (self.tier, Reverse(self.priority))
    }

    /// Whether it hears an event that is for one living scope, or with `None` for all.
    #[inline(always)]
    fn is_in(&self, scope: Option<ScopeId>) -> bool {
        scope.is_none_or(|scope| scope.slot() == self.scope_slot)
    }
}

/// A listener of `T`: an event, a slice of them, or raw bytes.
pub(super) struct Listener<W, T: ?Sized> {
    pub(super) closure: Box<dyn Call<W, T>>,
    pub(super) seat: Seat,
}

impl<W, T: ?Sized> Listener<W, T> {
    pub(super) fn new(seat: Seat, closure: Box<dyn Call<W, T>>) -> Self {
        Self { closure, seat }
    }

    #[inline(always)]
    pub(super) fn call_and_time(&mut self, cx: &mut Context<'_, W>, event: &T) {
        timed(cx, self.seat.id, |cx| self.closure.call(cx, event));
    }
}

#[inline(always)]
pub(super) fn timed<W>(
    cx: &mut Context<'_, W>,
    id: ListenerId,
    call: impl FnOnce(&mut Context<'_, W>),
) {
    cx.core.loops.listener = id.index;
    let sample = (cx.core.meters.sampler.is_on).then(|| begin_call(cx.core, id));
    call(cx);
    if let Some(sample) = sample.flatten() {
        end_call(cx.core, id, sample);
    }
}

#[inline(never)]
fn begin_call<W>(core: &mut Core<W>, id: ListenerId) -> Option<Sample> {
    core.meters.sampler.begin(core.subscriptions.meter(id)?)
}

#[inline(never)]
fn end_call<W>(core: &mut Core<W>, id: ListenerId, sample: Sample) {
    if let Some(meter) = core.subscriptions.meter(id) {
        core.meters.sampler.end(meter, sample);
    }
}

/// Never changed while an event is being delivered.
pub(super) struct Listeners<W, T: ?Sized> {
    /// In calling order. It is empty while there is a crowd, so that the usual delivery makes no test for one.
    few: Vec<Listener<W, T>>,
    crowd: Option<Box<Crowd<W, T>>>,
}

impl<W, T: ?Sized> Listeners<W, T> {
    pub(super) fn new() -> Self {
        let (few, crowd) = Default::default();
        Self { few, crowd }
    }

    #[inline(always)]
    pub(super) fn is_empty(&self) -> bool {
        self.few.is_empty() && self.crowd.is_none()
    }

    /// The only one.
    #[inline(always)]
    pub(super) fn alone(&mut self) -> Option<&mut Listener<W, T>> {
        self.few.as_mut_array().map(|[alone]| alone)
    }
}

impl<W: 'static, T: ?Sized + 'static> Listeners<W, T> {
    pub(super) fn insert(&mut self, listener: Listener<W, T>) {
        if self.few.len() == MAX_FEW {
            let crowd = self.crowd.insert(Box::new(Crowd::new()));
            self.few.drain(..).for_each(|other| crowd.insert(other));
        }
        if let Some(crowd) = &mut self.crowd {
            return crowd.insert(listener);
        }
        let rank = listener.seat.rank();
        let index = self.few.partition_point(|other| other.seat.rank() <= rank);
        self.few.insert(index, listener);
    }

    pub(super) fn remove(&mut self, id: ListenerId) {
        let Some(crowd) = &mut self.crowd else {
            return self.few.retain(|listener| listener.seat.id != id);
        };
        // It is dropped last, since that may panic.
        let _removed = crowd.remove(id);
        if let Some(crowd) = self.crowd.take_if(|crowd| crowd.len() <= MAX_FEW / 2) {
            self.few = crowd.all.into_values().collect();
        }
    }

    /// All as thunks, or `None` if one is no such thing. For a crowd the list is empty.
    pub(super) fn thunks(&self) -> Option<Box<[Thunk]>> {
        (self.few.iter())
            .map(|listener| listener.closure.thunk())
            .collect()
    }

    /// The first listener from `cursor` on that hears an event for `scope`. Moves `cursor` past it.
    #[inline(always)]
    pub(super) fn next_in(
        &mut self,
        scope: Option<ScopeId>,
        cursor: &mut Cursor,
    ) -> Option<&mut Listener<W, T>> {
        if let Some(crowd) = &mut self.crowd {
            return crowd.next_in(scope, cursor);
        }
        (self.few.get_mut(cursor.index..)?.iter_mut())
            .inspect(|_| cursor.index += 1)
            .find(|listener| listener.seat.is_in(scope))
    }

    /// Calls each listener with one event, while `is_gone` is false and nobody stops it.
    ///
    /// Mispredicted calls are the whole cost of ordered delivery. This is inlined into each type's
    /// route and unrolled, so each of a type's first four listeners has a call site of its own,
    /// with only one target to predict.
    #[inline(always)]
    pub(super) fn notify(
        &mut self,
        cx: &mut Context<'_, W>,
        event: &T,
        is_gone: impl Fn(&Core<W>) -> bool,
    ) {
        if self.few.is_empty() {
            std::hint::cold_path();
            return self.notify_crowd(cx, event, is_gone);
        }
        let mut rest = self.few.iter_mut();
        macro_rules! call_next {
            () => {
                let Some(listener) = rest.next() else { return };
                listener.closure.call(cx, event);
                if cx.core.attention || is_gone(cx.core) {
                    break;
                }
            };
        }
        loop {
            call_next!();
            call_next!();
            call_next!();
            call_next!();
        }
        std::hint::cold_path();
        let left = rest.len();
        let cursor = Cursor::at(self.few.len() - left);
        self.notify_warily(cursor, None, cx, event, &is_gone);
    }

    #[inline(never)]
    fn notify_crowd(
        &mut self,
        cx: &mut Context<'_, W>,
        event: &T,
        is_gone: impl Fn(&Core<W>) -> bool,
    ) {
        let Some(crowd) = &mut self.crowd else { return };
        let interrupted = crowd.all.visit_until(|listener| {
            listener.closure.call(cx, event);
            cx.core.attention || is_gone(cx.core)
        });
        if let Some(cursor) = interrupted {
            self.notify_warily(cursor, None, cx, event, &is_gone);
        }
    }

    /// Like `notify`, for an event that may be for one scope alone. Returns whether anybody listens.
    pub(super) fn notify_in(
        &mut self,
        scope: Option<ScopeId>,
        cx: &mut Context<'_, W>,
        event: &T,
        is_gone: &dyn Fn(&Core<W>) -> bool,
    ) -> bool {
        self.notify_warily(Cursor::START, scope, cx, event, is_gone)
    }

    /// Checks everything before each call, as it must once something is stopped, removed or destroyed.
    #[inline(never)]
    fn notify_warily(
        &mut self,
        mut cursor: Cursor,
        scope: Option<ScopeId>,
        cx: &mut Context<'_, W>,
        event: &T,
        is_gone: &dyn Fn(&Core<W>) -> bool,
    ) -> bool {
        let mut is_heard = false;
        while let Some(listener) = self.next_in(scope, &mut cursor) {
            is_heard = true;
            if cx.core.event_stopped || is_gone(cx.core) {
                break;
            }
            let id = listener.seat.id;
            if cx.core.role != Role::Relays(id.index)
                && (!cx.core.attention || cx.core.may_call(id))
            {
                listener.call_and_time(cx, event);
            }
        }
        is_heard
    }
}
