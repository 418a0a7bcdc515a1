//! One event type's listeners: the closures, and the loops that call them.

use std::any::Any;
use std::mem;

use super::rows::RowCursor;
use super::seating::{Common, Seat, Seating};
use super::thunks::Thunk;
use crate::base::ids::{ListenerId, ScopeId};
use crate::erased::Reader;
use crate::event::envelope::Role;
use crate::tick::context::Context;
use crate::tick::core::Core;
use crate::tick::meters::Sample;

/// The host's closure, wrapped so that it never unwinds.
pub(super) trait Listen<W, T: ?Sized>: Send {
    fn call(&mut self, cx: &mut Context<'_, W>, event: &T);

    /// Does [`Route::deliver_run`](super::route::Route::deliver_run) for an ordered type's only
    /// listener, which so inlines into the loop. One that has no such loop takes no event.
    fn call_alone(&mut self, _: &mut Context<'_, W>, _: &mut Reader<'_>, _limit: u64) -> u64 {
        0
    }

    fn thunk(&self) -> Option<Thunk> {
        None
    }
}

impl<W, T: ?Sized, F: FnMut(&mut Context<'_, W>, &T) + Send> Listen<W, T> for F {
    fn call(&mut self, cx: &mut Context<'_, W>, event: &T) {
        self(cx, event);
    }
}

/// A listener of `T`: an event, a slice of them, or raw bytes.
pub(super) type Closure<W, T> = Box<dyn Listen<W, T>>;

/// A [`Closure`] on its way to its type's route, through code that is the same for all types.
pub(super) struct AnyClosure(Box<dyn Any + Send>);

impl AnyClosure {
    pub(super) fn new<W: 'static, T: ?Sized + 'static>(closure: Closure<W, T>) -> Self {
        Self(Box::new(closure))
    }

    pub(super) fn into_closure<W: 'static, T: ?Sized + 'static>(self) -> Closure<W, T> {
        *(self.0.downcast()).expect("a listener is made for its type's route")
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
    few: Vec<Closure<W, T>>,
    /// Empty unless there is a crowd.
    many: Vec<Closure<W, T>>,
    seating: Seating,
}

impl<W, T: ?Sized> Listeners<W, T> {
    pub(super) fn new() -> Self {
        Self {
            few: Vec::new(),
            many: Vec::new(),
            seating: Seating::default(),
        }
    }

    #[inline(always)]
    pub(super) fn is_empty(&self) -> bool {
        self.few.is_empty() && self.many.is_empty()
    }

    pub(super) fn common(&self) -> Common {
        self.seating.common()
    }

    /// The type's listener, if it has exactly one.
    #[inline(always)]
    pub(super) fn alone(&mut self) -> Option<&mut Closure<W, T>> {
        self.few.as_mut_array().map(|[alone]| alone)
    }

    /// The closures, wherever they are, and their seats.
    #[inline(always)]
    fn split(&mut self) -> (&mut Vec<Closure<W, T>>, &mut Seating) {
        match self.seating.crowd {
            None => (&mut self.few, &mut self.seating),
            Some(_) => (&mut self.many, &mut self.seating),
        }
    }

    /// Moves the closures between `few` and `many`, if a crowd has begun or ended.
    fn follow_seating(&mut self) {
        if self.split().0.is_empty() {
            mem::swap(&mut self.few, &mut self.many);
        }
    }
}

impl<W: 'static, T: ?Sized + 'static> Listeners<W, T> {
    #[inline(never)]
    pub(super) fn insert(&mut self, seat: Seat, closure: Closure<W, T>) {
        let (closures, seating) = self.split();
        closures.insert(seating.insert(seat), closure);
        self.follow_seating();
    }

    pub(super) fn remove(&mut self, id: ListenerId) {
        let (closures, seating) = self.split();
        if let Some(index) = seating.remove(id, closures) {
            // It is dropped last, since that may panic.
            let _removed = closures.remove(index);
            self.follow_seating();
        }
    }

    /// Every listener as a thunk, or `None` if any is a Rust closure. The list is empty for a crowd.
    pub(super) fn thunks(&self) -> Option<Box<[Thunk]>> {
        self.few.iter().map(|closure| closure.thunk()).collect()
    }

    /// The first listener from `cursor` on that hears an event for `scope`. Moves `cursor` past it.
    #[inline(always)]
    pub(super) fn next_in(
        &mut self,
        scope: Option<ScopeId>,
        cursor: &mut RowCursor,
    ) -> Option<(ListenerId, &mut Closure<W, T>)> {
        let (closures, seating) = self.split();
        let (id, index) = seating.next_in(scope, cursor)?;
        Some((id, &mut closures[index]))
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
        is_gone: impl Fn(&Core<W>, &T) -> bool,
    ) {
        if self.few.is_empty() {
            std::hint::cold_path();
            return self.notify_crowd(cx, event, is_gone);
        }
        let mut rest = self.few.iter_mut();
        macro_rules! call_next {
            () => {
                let Some(closure) = rest.next() else { return };
                closure.call(cx, event);
                if cx.core.attention || is_gone(cx.core, event) {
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
        let cursor = RowCursor::at(self.few.len() - left);
        self.notify_warily(cursor, None, cx, event, is_gone);
    }

    #[inline(never)]
    fn notify_crowd(
        &mut self,
        cx: &mut Context<'_, W>,
        event: &T,
        is_gone: impl Fn(&Core<W>, &T) -> bool,
    ) {
        let Some(crowd) = &mut self.seating.crowd else {
            return;
        };
        let interrupted = crowd.all.visit_until(|&mut index| {
            self.many[index].call(cx, event);
            cx.core.attention || is_gone(cx.core, event)
        });
        if let Some(cursor) = interrupted {
            self.notify_warily(cursor, None, cx, event, is_gone);
        }
    }

    /// Like `notify`, for an event that may be for one scope alone. Returns whether anybody listens.
    #[inline(always)]
    pub(super) fn notify_in(
        &mut self,
        scope: Option<ScopeId>,
        cx: &mut Context<'_, W>,
        event: &T,
        is_gone: impl Fn(&Core<W>, &T) -> bool,
    ) -> bool {
        self.notify_warily(RowCursor::START, scope, cx, event, is_gone)
    }

    /// Checks everything before each call, as it must once something is stopped, removed or destroyed.
    #[inline(never)]
    fn notify_warily(
        &mut self,
        mut cursor: RowCursor,
        scope: Option<ScopeId>,
        cx: &mut Context<'_, W>,
        event: &T,
        is_gone: impl Fn(&Core<W>, &T) -> bool,
    ) -> bool {
        let mut is_heard = false;
        while let Some((id, closure)) = self.next_in(scope, &mut cursor) {
            is_heard = true;
            if cx.core.event_stopped || is_gone(cx.core, event) {
                break;
            }
            if cx.core.role != Role::Relays(id.index)
                && (!cx.core.attention || cx.core.may_call(id))
            {
                timed(cx, id, |cx| closure.call(cx, event));
            }
        }
        is_heard
    }
}
