//! The flat array of one event type's listeners.

use std::cmp::Reverse;
use std::mem;

use super::crowd::{Crowd, MAX_UNINDEXED};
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

/// Keeps the place of a listener that has left a [`Crowd`].
struct StandIn;

impl<W, T: ?Sized> Call<W, T> for StandIn {
    fn call(&mut self, _: &mut Context<'_, W>, _: &T) {}
}

/// Listeners by prefix come after all the others.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Tier {
    Exact,
    Prefix,
}

/// Lower ones are called first.
pub(super) type Rank = (Tier, Reverse<Priority>);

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
pub(super) struct Listeners<W, T: ?Sized> {
    /// It is empty if nobody listens.
    pub(super) all: Vec<Listener<W, T>>,
    crowd: Option<Box<Crowd>>,
}

impl<W, T: ?Sized> Listeners<W, T> {
    pub(super) fn new() -> Self {
        let (all, crowd) = Default::default();
        Self { all, crowd }
    }
}

impl<W: 'static, T: ?Sized + 'static> Listeners<W, T> {
    pub(super) fn insert(&mut self, listener: Listener<W, T>) {
        let seat = listener.seat;
        let place = self
            .all
            .partition_point(|other| other.seat.rank() <= seat.rank());
        self.all.insert(place, listener);
        match &mut self.crowd {
            Some(crowd) => crowd.insert(place, seat),
            None => self.index(),
        }
    }

    pub(super) fn remove(&mut self, id: Subscription) {
        let Some(crowd) = &mut self.crowd else {
            return self.all.retain(|listener| listener.seat.id != id);
        };
        let Some(place) = crowd.remove(id) else {
            return;
        };
        // It is dropped last, since that may panic.
        let _removed = mem::replace(&mut self.all[place].closure, Box::new(StandIn));
        if crowd.is_half_gone() {
            self.all.retain(|listener| crowd.has(listener.seat.id));
            self.index();
        }
    }

    fn index(&mut self) {
        self.crowd = Crowd::of(&mut self.all.iter().map(|listener| listener.seat));
    }

    /// All as thunks, if they are such and not a crowd.
    pub(super) fn thunks(&self) -> Option<Box<[Thunk]>> {
        let few = Some(&self.all).filter(|all| all.len() <= MAX_UNINDEXED)?;
        few.iter()
            .map(|listener| listener.closure.thunk())
            .collect()
    }

    /// The first listener from `*place` on that hears an event for `scope`. Moves `place` past it.
    #[inline(always)]
    pub(super) fn next_in(
        &mut self,
        scope: Option<ScopeId>,
        place: &mut usize,
    ) -> Option<&mut Listener<W, T>> {
        let found = match scope.zip(self.crowd.as_ref()) {
            Some((scope, crowd)) => crowd.next_in(scope.slot(), *place)?,
            None => {
                *place
                    + self
                        .all
                        .get(*place..)?
                        .iter()
                        .position(|listener| listener.seat.is_in(scope))?
            }
        };
        *place = found + 1;
        self.all.get_mut(found)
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
        let mut rest = self.all.iter_mut();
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
        self.notify_warily(self.all.len() - left, None, cx, event, &is_gone);
    }

    /// Like `notify`, for an event that may be for one scope alone. Returns whether anybody listens.
    pub(super) fn notify_in(
        &mut self,
        scope: Option<ScopeId>,
        cx: &mut Context<'_, W>,
        event: &T,
        is_gone: &dyn Fn(&Core<W>) -> bool,
    ) -> bool {
        self.notify_warily(0, scope, cx, event, is_gone)
    }

    /// Checks everything before each call, as it must once something is stopped, removed or destroyed.
    #[inline(never)]
    fn notify_warily(
        &mut self,
        mut place: usize,
        scope: Option<ScopeId>,
        cx: &mut Context<'_, W>,
        event: &T,
        is_gone: &dyn Fn(&Core<W>) -> bool,
    ) -> bool {
        let mut is_heard = false;
        while let Some(listener) = self.next_in(scope, &mut place) {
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
