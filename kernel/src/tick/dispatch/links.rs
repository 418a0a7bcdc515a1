//! Listeners as *links*, which lie side by side in a *chain*. Each calls the next.
//!
//! Mispredicted calls are the whole cost of ordered delivery. The call to a type's first listener cannot be predicted.
//! A link's code is compiled for its own closure, so its call to the next link has only one target, and is predicted.
//!
//! A link takes its event as a bare pointer. That is sound since a chain holds only links for one [`Subject`], and is
//! called only with events of that subject. A closure is borrowed mutably through a shared chain, which is sound since
//! listeners never get the dispatcher, and so no call can begin inside another.
#![allow(unsafe_code)]

use std::any::TypeId;
use std::ptr::NonNull;

use super::targets::{FETCH_AHEAD, is_gone};
use super::thunks::Thunk;
use crate::base::ids::ListenerId;
use crate::erased::{Content, Kind, RawShape, Run, lend_aligned};
use crate::event::Event;
use crate::event::raw::RawEventType;
use crate::tick::context::Context;
use crate::tick::core::Core;

/// The most links in one call. A call to the next is nearly always a jump, and this bounds the stack where it is not.
const MAX_CHAIN: usize = 16;

/// Calls a link and some after it, `count` at most, and returns how many of those it did not call. It stops after
/// a call if the core needs attention. It calls none only if the event's target is gone.
///
/// # Safety
/// So many links of one chain lie there, and the pointer is to a living event of their subject, as a `Held` has it.
pub(super) type Call<W> = unsafe fn(*const Link<W>, &mut W, &mut Core<W>, *mut u8, usize) -> usize;

/// Serves a type's only listener, which so inlines into the loop. It stops when the core needs attention.
type CallForRun<W> = unsafe fn(&Link<W>, &mut W, &mut Core<W>, &mut Run<'_>);

/// The events that a link can be called with.
#[derive(Clone, Copy, PartialEq)]
#[repr(C)]
pub(super) struct Subject {
    type_id: TypeId,
    raw_shape: Option<RawShape>,
}

impl Subject {
    /// With a run-time type, the kind is the raw one.
    #[inline(always)]
    pub(super) fn new(kind: &Kind, raw: Option<RawEventType>) -> Self {
        let (type_id, raw_shape) = (kind.type_id(), raw.map(RawEventType::shape));
        Self { type_id, raw_shape }
    }

    /// Only raw events have the raw kind, and they all have a shape.
    #[inline(always)]
    pub(super) fn covers(&self, kind: &Kind, raw_shape: Option<RawShape>) -> bool {
        match raw_shape {
            None => self.type_id == kind.type_id(),
            shape => self.raw_shape == shape,
        }
    }
}

/// One listener, as a chain has it. Its closure never unwinds.
pub(super) struct Link<W> {
    pub(super) call: Call<W>,
    /// That of its [`OwnedLink`], of the type that the calls were compiled for.
    state: NonNull<()>,
    pub(super) call_for_run: Option<CallForRun<W>>,
    pub(super) id: ListenerId,
}

// SAFETY: the state is `Send`, and a link is used only together with its owner.
unsafe impl<W> Send for Link<W> {}

/// A listener with what it has captured.
pub(super) struct OwnedLink<W> {
    call: Call<W>,
    /// A leaked box.
    state: NonNull<dyn Send>,
    call_for_run: Option<CallForRun<W>>,
    subject: Subject,
    /// The same listener, for a site to call.
    pub(super) thunk: Option<Thunk>,
}

// SAFETY: it owns its state, which is `Send`.
unsafe impl<W> Send for OwnedLink<W> {}

impl<W> Drop for OwnedLink<W> {
    fn drop(&mut self) {
        // SAFETY: it was leaked as this was made.
        drop(unsafe { Box::from_raw(self.state.as_ptr()) });
    }
}

impl<W> OwnedLink<W> {
    /// # Safety
    /// `call` is a [`Call`] for a link with this state and subject.
    #[inline(never)]
    unsafe fn new(subject: Subject, state: Box<dyn Send>, call: Call<W>) -> Self {
        Self {
            call,
            state: NonNull::from(Box::leak(state)),
            call_for_run: None,
            subject,
            thunk: None,
        }
    }

    #[inline(always)]
    pub(super) fn typed<E: Event, F>(listener: F) -> Self
    where
        F: FnMut(&mut Context<'_, W>, &E) + Send + 'static,
    {
        let subject = Subject::new(Kind::of::<E>(), None);
        // SAFETY: the call is compiled for this state and subject.
        let mut new = unsafe { Self::new(subject, Box::new(listener), call_typed::<W, E, F>) };
        if const { !std::mem::needs_drop::<E>() } {
            new.call_for_run = Some(call_typed_for_run::<W, E, F>);
        }
        new
    }

    /// For a listener that does not know the type, which is the run-time one if that is given. It returns false if the
    /// event's target is gone.
    pub(super) fn untyped<F>(kind: &'static Kind, raw: Option<RawEventType>, listener: F) -> Self
    where
        F: FnMut(&mut Context<'_, W>, Content<'_>) -> bool + Send + 'static,
    {
        let subject = Subject::new(kind, raw);
        let state = Box::new((kind, subject.raw_shape, listener));
        // SAFETY: the call is compiled for this state, and finds the subject in it.
        unsafe { Self::new(subject, state, call_untyped::<W, F>) }
    }

    pub(super) fn subject(&self) -> Subject {
        self.subject
    }

    /// It may be called for as long as `self` lives.
    pub(super) fn link(&self, id: ListenerId) -> Link<W> {
        Link {
            call: self.call,
            state: self.state.cast(),
            call_for_run: self.call_for_run,
            id,
        }
    }
}

/// # Safety
/// That of [`Call`], for links that `OwnedLink::typed` made.
unsafe fn call_typed<W, E: Event, F: FnMut(&mut Context<'_, W>, &E)>(
    link: *const Link<W>,
    world: &mut W,
    core: &mut Core<W>,
    event: *mut u8,
    count: usize,
) -> usize {
    // SAFETY: the link's state is an `F` that is not running, and the event is an `E`.
    unsafe {
        let listener = (*link).state.cast::<F>().as_mut();
        let is_called = lend_aligned(
            event,
            #[inline(always)]
            |event: &E| {
                let is_due = !is_gone(core, event);
                if is_due {
                    listener(&mut Context::new(world, core), event);
                }
                is_due
            },
        );
        call_next(link, world, core, event, count, is_called)
    }
}

/// # Safety
/// That of [`Call`], for links that `OwnedLink::untyped` made.
unsafe fn call_untyped<W, F: FnMut(&mut Context<'_, W>, Content<'_>) -> bool>(
    link: *const Link<W>,
    world: &mut W,
    core: &mut Core<W>,
    event: *mut u8,
    count: usize,
) -> usize {
    // SAFETY: the link's state is such a tuple, which is not in use, and the event is of that subject.
    unsafe {
        let (kind, raw_shape, listener) = (*link)
            .state
            .cast::<(&'static Kind, Option<RawShape>, F)>()
            .as_mut();
        let is_called = Content::lend(
            kind,
            *raw_shape,
            event,
            #[inline(always)]
            |content| listener(&mut Context::new(world, core), content),
        );
        call_next(link, world, core, event, count, is_called)
    }
}

/// Ends a link's call.
///
/// # Safety
/// That of [`Call`].
#[inline(always)]
unsafe fn call_next<W>(
    link: *const Link<W>,
    world: &mut W,
    core: &mut Core<W>,
    event: *mut u8,
    count: usize,
    is_called: bool,
) -> usize {
    let left = count - usize::from(is_called);
    if left.is_multiple_of(MAX_CHAIN) {
        return left;
    } else if !is_called || core.attention {
        std::hint::cold_path();
        return left;
    }
    // SAFETY: `left` is not zero, so that many links follow.
    unsafe { ((*link.add(1)).call)(link.add(1), world, core, event, left) }
}

/// # Safety
/// `OwnedLink::typed` made the link for these types, and it is not running.
unsafe fn call_typed_for_run<W, E: Event, F: FnMut(&mut Context<'_, W>, &E)>(
    link: &Link<W>,
    world: &mut W,
    core: &mut Core<W>,
    run: &mut Run<'_>,
) {
    // SAFETY: the link's state is an `F` that is not running.
    let listener = unsafe { link.state.cast::<F>().as_mut() };
    run.take_while(
        FETCH_AHEAD,
        #[inline(always)]
        |event: &E, later_target| {
            if let Some(target) = later_target {
                core.objects.fetch(target);
            }
            match is_gone(core, event) {
                true => core.count_skipped(E::NAME, 1),
                false => listener(&mut Context::new(world, core), event),
            }
            !core.attention
        },
    );
}
