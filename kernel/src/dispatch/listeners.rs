//! The flat array of one event type's listeners.

use std::any::Any;

use super::{Priority, Subscription};
use crate::Context;
use crate::core_state::Core;
use crate::erased::Reader;

/// The host's closure, wrapped so that it never unwinds.
pub(super) trait Call<W, T: ?Sized>: Send {
    fn call(&mut self, cx: &mut Context<'_, W>, event: &T);

    /// Does [`Route::deliver_run`](super::route::Route::deliver_run) for an ordered type's only
    /// listener, which so inlines into the loop.
    fn call_alone(&mut self, _: &mut Context<'_, W>, _: &mut Reader<'_>, _limit: u64) -> u64 {
        0
    }
}

impl<W, T: ?Sized, F: FnMut(&mut Context<'_, W>, &T) + Send> Call<W, T> for F {
    fn call(&mut self, cx: &mut Context<'_, W>, event: &T) {
        self(cx, event);
    }
}

/// A listener of `T`: an event, a slice of them, or raw bytes.
pub(super) struct Listener<W, T: ?Sized> {
    pub(super) closure: Box<dyn Call<W, T>>,
    pub(super) id: Subscription,
    priority: Priority,
}

impl<W, T: ?Sized> Listener<W, T> {
    pub(super) fn new(id: Subscription, priority: Priority, closure: Box<dyn Call<W, T>>) -> Self {
        Self {
            closure,
            id,
            priority,
        }
    }
}

/// In calling order. Never changed while an event is being delivered.
pub(super) struct Listeners<W, T: ?Sized>(pub(super) Vec<Listener<W, T>>);

/// What can be done to [`Listeners`] without knowing their `T`.
pub(super) trait AnyListeners: Any {
    fn remove(&mut self, id: Subscription);
}

impl<W: 'static, T: ?Sized + 'static> AnyListeners for Listeners<W, T> {
    fn remove(&mut self, id: Subscription) {
        self.0.retain(|listener| listener.id != id);
    }
}

impl<W: 'static, T: ?Sized> Listeners<W, T> {
    pub(super) fn insert(&mut self, listener: Listener<W, T>) {
        let place = self
            .0
            .partition_point(|other| other.priority >= listener.priority);
        self.0.insert(place, listener);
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
        Self::notify_warily(rest.into_slice(), cx, event, &is_gone);
    }

    /// Finishes an event during which something was stopped, removed or destroyed.
    #[cold]
    #[inline(never)]
    fn notify_warily(
        rest: &mut [Listener<W, T>],
        cx: &mut Context<'_, W>,
        event: &T,
        is_gone: &dyn Fn(&Core<W>) -> bool,
    ) {
        for listener in rest {
            if cx.core.event_stopped || is_gone(cx.core) {
                return;
            }
            if cx.core.may_call(listener.id) {
                listener.closure.call(cx, event);
            }
        }
    }
}
