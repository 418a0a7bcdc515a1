//! The flat array of one event type's listeners.

use std::cmp::Reverse;

use super::thunks::Thunk;
use super::{Priority, Subscription};
use crate::core_state::Core;
use crate::erased::Reader;
use crate::observing::Sample;
use crate::{Context, ScopeId};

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

/// Who a listener is, and where it sits in an array.
#[derive(Clone, Copy)]
pub(super) struct Seat {
    pub(super) id: Subscription,
    pub(super) priority: Priority,
    /// Enough to tell its scope, since the listener ends before the slot is reused.
    pub(super) scope_slot: u16,
    pub(super) tier: Tier,
}

impl Seat {
    /// Whether it hears an event that is for one living scope, or with `None` for all.
    #[inline(always)]
    pub(super) fn is_in(&self, scope: Option<ScopeId>) -> bool {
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
        let sample = cx
            .core
            .meters
            .sampler
            .is_on
            .then(|| begin_call(cx.core, self.seat.id));
        self.closure.call(cx, event);
        if let Some(sample) = sample.flatten() {
            end_call(cx.core, self.seat.id, sample);
        }
    }
}

#[inline(never)]
fn begin_call<W>(core: &mut Core<W>, id: Subscription) -> Option<Sample> {
    core.meters.sampler.begin(core.subscriptions.meter(id)?)
}

#[inline(never)]
fn end_call<W>(core: &mut Core<W>, id: Subscription, sample: Sample) {
    if let Some(meter) = core.subscriptions.meter(id) {
        core.meters.sampler.end(meter, sample);
    }
}

/// In calling order. Never changed while an event is being delivered.
pub(super) struct Listeners<W, T: ?Sized>(pub(super) Vec<Listener<W, T>>);

impl<W: 'static, T: ?Sized> Listeners<W, T> {
    pub(super) fn insert(&mut self, listener: Listener<W, T>) {
        let rank =
            |listener: &Listener<W, T>| (listener.seat.tier, Reverse(listener.seat.priority));
        let place = self
            .0
            .partition_point(|other| rank(other) <= rank(&listener));
        self.0.insert(place, listener);
    }

    pub(super) fn remove(&mut self, id: Subscription) {
        self.0.retain(|listener| listener.seat.id != id);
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
        let mut rest = self.0.iter_mut();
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
        Self::notify_warily(rest.into_slice(), None, cx, event, &is_gone);
    }

    /// Like `notify`, for an event that may be for one scope alone. Returns whether anybody listens.
    pub(super) fn notify_in(
        &mut self,
        scope: Option<ScopeId>,
        cx: &mut Context<'_, W>,
        event: &T,
        is_gone: &dyn Fn(&Core<W>) -> bool,
    ) -> bool {
        Self::notify_warily(&mut self.0, scope, cx, event, is_gone)
    }

    /// Checks everything before each call, as it must once something is stopped, removed or destroyed.
    #[inline(never)]
    fn notify_warily(
        listeners: &mut [Listener<W, T>],
        scope: Option<ScopeId>,
        cx: &mut Context<'_, W>,
        event: &T,
        is_gone: &dyn Fn(&Core<W>) -> bool,
    ) -> bool {
        let mut is_heard = false;
        for listener in listeners
            .iter_mut()
            .filter(|listener| listener.seat.is_in(scope))
        {
            is_heard = true;
            if cx.core.event_stopped || is_gone(cx.core) {
                break;
            }
            if !cx.core.attention || cx.core.may_call(listener.seat.id) {
                listener.call_and_time(cx, event);
            }
        }
        is_heard
    }
}
