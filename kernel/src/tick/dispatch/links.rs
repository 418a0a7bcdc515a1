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

use super::targets::{FETCH_AHEAD, is_any_gone, is_gone, skip_the_gone};
use super::thunks::Thunk;
use crate::base::ids::ListenerId;
use crate::erased::{Column, Content, Kind, RawShape, Run, lend_aligned};
use crate::event::Event;
use crate::event::catalogue::{AnyEvent, Declaration};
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
pub(super) type CallForRun<W> = unsafe fn(&Link<W>, &mut W, &mut Core<W>, &mut Run<'_>);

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
    pub(super) state: NonNull<()>,
    pub(super) call_for_run: Option<CallForRun<W>>,
    pub(super) id: ListenerId,
}

// SAFETY: the state is `Send`, and a link is used only together with its owner.
unsafe impl<W> Send for Link<W> {}

/// A listener with what it has captured.
pub(crate) struct OwnedLink<W> {
    /// It and its copies may be called for as long as `self` lives.
    pub(super) link: Link<W>,
    /// A leaked box.
    state: NonNull<dyn Send>,
    pub(super) subject: Subject,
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

/// What a link's state does. It is given an event as a [`Call`] is, and returns false if the event's target is gone.
trait Hear<W>: FnMut(&mut Context<'_, W>, *mut u8) -> bool + Send + 'static {}

impl<W, F: FnMut(&mut Context<'_, W>, *mut u8) -> bool + Send + 'static> Hear<W> for F {}

impl<W> OwnedLink<W> {
    /// Unless an `E` needs dropping, it is the subject, and the link gets a loop for its runs.
    #[inline(always)]
    fn new<E: Event, F: Hear<W>>(subject: Subject, hear: F) -> Self {
        let state = NonNull::from(Box::leak(Box::new(hear)));
        let link = Link {
            call: call::<W, F>,
            state: state.cast(),
            call_for_run: const {
                match std::mem::needs_drop::<E>() {
                    true => None,
                    false => Some(call_for_run::<W, E, F> as CallForRun<W>),
                }
            },
            id: ListenerId::SPENT,
        };
        Self {
            link,
            state,
            subject,
            thunk: None,
        }
    }

    #[inline(always)]
    pub(super) fn typed<E: Event>(
        mut listener: impl FnMut(&mut Context<'_, W>, &E) + Send + 'static,
    ) -> Self {
        Self::new::<E, _>(
            Subject::new(Kind::of::<E>(), None),
            #[inline(always)]
            // SAFETY: a link is called only with a living event of its subject.
            move |cx: &mut Context<'_, W>, event| unsafe {
                lend_aligned(
                    event,
                    #[inline(always)]
                    |event: &E| {
                        let is_due = !is_gone(cx.core, event);
                        if is_due {
                            listener(cx, event);
                        }
                        is_due
                    },
                )
            },
        )
    }

    /// For a batched type. `has_gone` says whether any event's target is gone, and compiles to nothing for a type without targets.
    #[inline(always)]
    pub(super) fn for_slices(
        has_gone: impl Fn(&Core<W>, &Column) -> bool + Send + 'static,
        mut listener: impl FnMut(&mut Context<'_, W>, &Column) + Send + 'static,
    ) -> Self {
        let subject = Subject::new(Kind::of::<Column>(), None);
        Self::new::<Column, _>(subject, move |cx: &mut Context<'_, W>, events| {
            // SAFETY: only `deliver_slice` has events of this subject, and it lends its column exclusively.
            let events = unsafe { &mut *events.cast::<Column>() };
            if has_gone(cx.core, events) {
                skip_the_gone(cx.core, events);
            }
            let is_due = events.len() > 0;
            if is_due {
                listener(cx, events);
            }
            is_due
        })
    }

    /// For a listener that does not know the type. With a run-time type, the kind is the raw one.
    pub(super) fn untyped(
        kind: &'static Kind,
        declaration: Declaration,
        mut listener: impl FnMut(&mut Context<'_, W>, AnyEvent<'_>) + Send + 'static,
    ) -> Self {
        let subject = Subject::new(kind, declaration.raw_type());
        // A column needs dropping, so no loop for runs is compiled.
        Self::new::<Column, _>(subject, move |cx: &mut Context<'_, W>, event| {
            // SAFETY: a link is called only with a living event of its subject.
            unsafe {
                Content::lend(
                    kind,
                    subject.raw_shape,
                    event,
                    #[inline(always)]
                    |content| {
                        let event = AnyEvent::declared(&declaration, content);
                        let is_due = !is_any_gone(cx.core, event);
                        if is_due {
                            listener(cx, event);
                        }
                        is_due
                    },
                )
            }
        })
    }
}

/// # Safety
/// That of [`Call`], and the first link's state is an `F`.
unsafe fn call<W, F: Hear<W>>(
    link: *const Link<W>,
    world: &mut W,
    core: &mut Core<W>,
    event: *mut u8,
    count: usize,
) -> usize {
    // SAFETY: the link's state is an `F` that is not running.
    let hear = unsafe { (*link).state.cast::<F>().as_mut() };
    let is_called = hear(&mut Context::new(world, core), event);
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
/// The link's state is an `F` for events of type `E`, and is not running.
unsafe fn call_for_run<W, E: Event, F: Hear<W>>(
    link: &Link<W>,
    world: &mut W,
    core: &mut Core<W>,
    run: &mut Run<'_>,
) {
    // SAFETY: the caller vouches for the state.
    let hear = unsafe { link.state.cast::<F>().as_mut() };
    run.take_while::<E>(
        FETCH_AHEAD,
        #[inline(always)]
        |event, later_target| {
            if let Some(target) = later_target {
                core.objects.fetch(target);
            }
            if !hear(&mut Context::new(world, core), event) {
                core.count_skipped(E::NAME, 1);
            }
            !core.attention
        },
    );
}
