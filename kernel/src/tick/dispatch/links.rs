//! One type's listeners as a flat array of *links*, each of which calls the next.
//!
//! Mispredicted calls are the whole cost of ordered delivery. The call to a type's first listener cannot be predicted.
//! A link's code is compiled for its own closure, so its call to the next link has only one target, and is predicted.
//!
//! A link takes its event as a bare pointer. That is sound since an array holds only links for one [`Subject`], and is
//! called only with events of that subject. A closure is borrowed mutably through a shared array, which is sound since
//! listeners never get the dispatcher, and so no call can begin inside another.
#![allow(unsafe_code)]

use std::any::TypeId;
use std::ptr::NonNull;

use super::seating::Reorder;
use super::targets::{FETCH_AHEAD, is_gone};
use crate::erased::{Content, Held, Kind, RawShape, Run, Sighting, lend_aligned};
use crate::event::Event;
use crate::event::raw::RawEventType;
use crate::tick::context::Context;
use crate::tick::core::Core;

/// The most links in one chain. A call to the next is nearly always a jump, and this bounds the stack where it is not.
const MAX_CHAIN: usize = 16;

/// Calls a link and those after it, `count` at most, and returns how many of them it did not call. It stops after
/// a call if the core needs attention, and before one if the event's target is gone.
///
/// # Safety
/// So many links of one array lie there, and the pointer is to a living event of their subject, as a [`Held`] has it.
type Call<W> = unsafe fn(*const Link<W>, &mut W, &mut Core<W>, *mut u8, usize) -> usize;

/// Serves a type's only listener, which so inlines into the loop. It stops when the core needs attention.
type CallForRun<W> = unsafe fn(&Link<W>, &mut W, &mut Core<W>, &mut Run<'_>);

/// The events that a link can be called with.
#[derive(Clone, Copy)]
pub(super) struct Subject {
    type_id: TypeId,
    raw_shape: Option<RawShape>,
    pub(super) kind: &'static Kind,
}

impl Subject {
    #[inline(always)]
    pub(super) fn typed(kind: &'static Kind) -> Self {
        Self {
            type_id: kind.type_id(),
            raw_shape: None,
            kind,
        }
    }

    pub(super) fn raw(event_type: RawEventType) -> Self {
        Self {
            raw_shape: Some(event_type.shape()),
            ..Self::typed(Kind::RAW)
        }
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

/// One listener. Its closure never unwinds.
pub(super) struct Link<W> {
    call: Call<W>,
    /// A leaked box, of the type that `call` and `call_for_run` were compiled for.
    state: NonNull<dyn Send>,
    call_for_run: Option<CallForRun<W>>,
}

// SAFETY: a link owns its state, which is `Send`.
unsafe impl<W> Send for Link<W> {}

impl<W> Drop for Link<W> {
    fn drop(&mut self) {
        // SAFETY: it was leaked as the link was made.
        drop(unsafe { Box::from_raw(self.state.as_ptr()) });
    }
}

/// A link on its way to its array.
pub(super) struct NewLink<W>(Link<W>, Subject);

impl<W> NewLink<W> {
    /// # Safety
    /// `call` is a [`Call`] for a link with this state and subject.
    #[inline(never)]
    unsafe fn new(subject: Subject, state: Box<dyn Send>, call: Call<W>) -> Self {
        let link = Link {
            call,
            state: NonNull::from(Box::leak(state)),
            call_for_run: None,
        };
        Self(link, subject)
    }

    #[inline(always)]
    pub(super) fn typed<E: Event, F>(listener: F) -> Self
    where
        F: FnMut(&mut Context<'_, W>, &E) + Send + 'static,
    {
        let subject = Subject::typed(Kind::of::<E>());
        // SAFETY: the call is compiled for this state and subject.
        let mut new = unsafe { Self::new(subject, Box::new(listener), call_typed::<W, E, F>) };
        if const { !std::mem::needs_drop::<E>() } {
            new.0.call_for_run = Some(call_typed_for_run::<W, E, F>);
        }
        new
    }

    pub(super) fn subject(&self) -> Subject {
        self.1
    }

    /// For a listener that does not know the type. It returns false if the event's target is gone.
    pub(super) fn untyped<F>(subject: Subject, listener: F) -> Self
    where
        F: FnMut(&mut Context<'_, W>, Content<'_>) -> bool + Send + 'static,
    {
        // SAFETY: the call is compiled for this state, and finds the subject in it.
        unsafe { Self::new(subject, Box::new((subject, listener)), call_untyped::<W, F>) }
    }
}

/// # Safety
/// That of [`Call`], for links that `NewLink::typed` made.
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
/// That of [`Call`], for links that `NewLink::untyped` made.
unsafe fn call_untyped<W, F: FnMut(&mut Context<'_, W>, Content<'_>) -> bool>(
    link: *const Link<W>,
    world: &mut W,
    core: &mut Core<W>,
    event: *mut u8,
    count: usize,
) -> usize {
    // SAFETY: the link's state is such a pair, which is not in use, and the event is of that subject.
    unsafe {
        let (subject, listener) = (*link).state.cast::<(Subject, F)>().as_mut();
        let is_called = Content::lend(
            subject.kind,
            subject.raw_shape,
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
    if !is_called || left.is_multiple_of(MAX_CHAIN) || core.attention {
        return left;
    }
    // SAFETY: `left` is not zero, so that many links follow.
    unsafe { ((*link.add(1)).call)(link.add(1), world, core, event, left) }
}

/// # Safety
/// `NewLink::typed` made the link for these types, and it is not running.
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

/// What the loop reads comes first.
#[repr(C)]
pub(super) struct Links<W> {
    /// The subject's type while the array is a plain chain, and otherwise that of no event.
    plain_type: TypeId,
    /// A copy of the first link's.
    first_call: Option<Call<W>>,
    all: Vec<Link<W>>,
    subject: Subject,
}

impl<W> Links<W> {
    pub(super) fn new(subject: Subject) -> Self {
        Self {
            plain_type: TypeId::of::<()>(),
            first_call: None,
            all: Vec::new(),
            subject,
        }
    }

    /// Has `plain_chain_for` give all the links, until they next change. That needs a Rust type that owns nothing.
    pub(super) fn offer_plain_chain(&mut self, is_offered: bool) {
        let Subject {
            type_id,
            raw_shape,
            kind,
        } = self.subject;
        let is_plain = is_offered && raw_shape.is_none() && !kind.owns_data();
        self.first_call = self.all.first().map(|link| link.call).filter(|_| is_plain);
        self.plain_type = self.first_call.map_or(TypeId::of::<()>(), |_| type_id);
    }

    /// All the links, if they are offered and the event is of their type.
    #[inline(always)]
    pub(super) fn plain_chain_for(&self, kind: &Kind) -> Option<Chain<'_, W>> {
        (self.plain_type == kind.type_id()).then(|| Chain {
            // SAFETY: `()` is no event, so there is a first call.
            call: unsafe { self.first_call.unwrap_unchecked() },
            links: self,
        })
    }

    #[inline(always)]
    pub(super) fn subject(&self) -> &Subject {
        &self.subject
    }

    #[inline(always)]
    pub(super) fn len(&self) -> usize {
        self.all.len()
    }

    pub(super) fn insert(&mut self, index: usize, NewLink(link, subject): NewLink<W>) {
        let is_alike = self.subject.type_id == subject.type_id;
        assert!(
            is_alike && self.subject.raw_shape == subject.raw_shape,
            "a listener is made for its own type"
        );
        self.offer_plain_chain(false);
        self.all.insert(index, link);
    }

    pub(super) fn remove(&mut self, index: usize) -> Link<W> {
        self.offer_plain_chain(false);
        self.all.remove(index)
    }

    /// Makes a [`Call`] of so many links from `first` on. It calls none for an event of another subject.
    #[inline(always)]
    pub(super) fn call(
        &self,
        first: usize,
        count: usize,
        cx: &mut Context<'_, W>,
        event: &mut Held<'_>,
    ) -> usize {
        let links = &self.all[first..][..count];
        let is_covered = self.subject.covers(event.kind(), event.raw_shape());
        match (links.first(), event.address()) {
            // SAFETY: the links are of one array, and the event is alive and of their subject.
            (Some(link), Some(event)) if is_covered => unsafe {
                (link.call)(links.as_ptr(), cx.world, cx.core, event, count)
            },
            _ => count,
        }
    }

    /// All the links, if there are any and the record is of their subject.
    #[inline(always)]
    pub(super) fn chain_for(&self, record: Sighting<'_>) -> Option<Chain<'_, W>> {
        let is_covered = self.subject.covers(record.kind(), record.raw_shape());
        let call = self.all.first().filter(|_| is_covered)?.call;
        Some(Chain { call, links: self })
    }

    /// Whether there is one link, and it can take a run in a loop of its own.
    #[inline(always)]
    pub(super) fn takes_runs(&self) -> bool {
        matches!(&self.all[..], [only] if only.call_for_run.is_some())
    }

    /// Does nothing unless it `takes_runs`, and the run is of its subject.
    #[inline]
    pub(super) fn call_for_run(&self, cx: &mut Context<'_, W>, run: &mut Run<'_>) {
        if let [only] = &self.all[..]
            && let Some(call) = only.call_for_run
        {
            // SAFETY: the call was made with the link, and no link is running.
            unsafe { call(only, cx.world, cx.core, run) };
        }
    }
}

impl<W> Reorder for Links<W> {
    fn exchange(&mut self, a: usize, b: usize) {
        self.offer_plain_chain(false);
        self.all.swap(a, b);
    }
}

/// All of an array's links, with the address of the first one's code already loaded.
pub(super) struct Chain<'a, W> {
    call: Call<W>,
    links: &'a Links<W>,
}

impl<W> Chain<'_, W> {
    /// Returns how many links it did not call.
    ///
    /// # Safety
    /// The event is of the links' subject.
    #[inline(always)]
    pub(super) unsafe fn call(self, cx: &mut Context<'_, W>, event: &mut Held<'_>) -> usize {
        let (first, count) = (self.links.all.as_ptr(), self.links.len());
        event.address().map_or(count, |event| {
            // SAFETY: the links are of one array, and the event is alive and of their subject.
            unsafe { (self.call)(first, cx.world, cx.core, event, count) }
        })
    }
}
