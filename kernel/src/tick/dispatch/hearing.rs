//! Taking one event along one chain.
#![allow(unsafe_code)]

use super::links::{Call, Link};
use crate::base::ids::ListenerId;
use crate::event::envelope::Role;
use crate::tick::context::Context;
use crate::tick::core::Core;

/// What became of one event. Of two fates, the greater is that of the whole.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fate {
    Unheard,
    /// Its target was gone, or its scope.
    Skipped,
    Heard,
}

impl Fate {
    #[inline(always)]
    pub(super) fn count<W>(self, event: &str, core: &mut Core<W>) {
        match self {
            Self::Unheard => core.count_unheard(event, 1),
            Self::Skipped => core.count_skipped(event, 1),
            Self::Heard => {}
        }
    }
}

/// At least one link, with the address of the first one's code already loaded.
pub(super) struct Chain<'a, W> {
    first_call: Call<W>,
    /// Not a slice, which would take one more register.
    links: &'a Vec<Link<W>>,
}

impl<'a, W> Chain<'a, W> {
    /// # Safety
    /// The links are of one subject, and their owners live for `'a`.
    #[inline(always)]
    pub(super) unsafe fn new(links: &'a Vec<Link<W>>) -> Option<Self> {
        let first_call = links.first()?.call;
        Some(Self { first_call, links })
    }

    /// # Safety
    /// While the result is in use, the pointer is to an event of the links' subject, as a [`Call`] needs it.
    #[inline(always)]
    pub(super) unsafe fn with(self, event: *mut u8) -> Hearing<'a, W> {
        Hearing { chain: self, event }
    }
}

/// A chain with an event that it can be called with.
pub(super) struct Hearing<'a, W> {
    chain: Chain<'a, W>,
    event: *mut u8,
}

/// Whether each listener must be checked before its call, since one may be removed, timed, or the event's relayer.
#[inline(always)]
fn is_wary<W>(core: &Core<W>) -> bool {
    core.attention || core.meters.sampler.is_on || matches!(core.role, Role::Relays(_))
}

impl<W> Hearing<'_, W> {
    /// Calls each listener, while the event's target lives and nobody stops it.
    #[inline(always)]
    pub(super) fn call_all(self, cx: &mut Context<'_, W>) -> Fate {
        match is_wary(cx.core) {
            true => self.carry_on(cx.world, cx.core, 0),
            false => self.call_unwary(cx),
        }
    }

    /// The same, for a caller that knows that there is nothing to be wary of yet.
    #[inline(always)]
    pub(super) fn call_unwary(self, cx: &mut Context<'_, W>) -> Fate {
        let (Chain { first_call, links }, event) = (self.chain, self.event);
        // SAFETY: the links and the event are as `Chain::new` and `Chain::with` demand.
        let left = unsafe { first_call(links.as_ptr(), cx.world, cx.core, event, links.len()) };
        if left == 0 {
            return Fate::Heard;
        }
        Self::go_on(cx.world, cx.core, links, event, left)
    }

    /// It takes a hearing's parts, so that its caller need not store them in advance.
    #[cold]
    #[inline(never)]
    fn go_on(
        world: &mut W,
        core: &mut Core<W>,
        links: &Vec<Link<W>>,
        event: *mut u8,
        left: usize,
    ) -> Fate {
        let (first_call, called) = (links[0].call, links.len() - left);
        let chain = Chain { first_call, links };
        match called {
            0 => Fate::Skipped,
            _ => Hearing { chain, event }.carry_on(world, core, called),
        }
    }

    /// Like `call_all`, from the `next` listener on.
    #[inline(never)]
    pub(super) fn carry_on(self, world: &mut W, core: &mut Core<W>, mut next: usize) -> Fate {
        let (cx, len) = (&mut Context::new(world, core), self.chain.links.len());
        while let Some(link) = self.chain.links.get(next)
            && !cx.core.event_stopped
        {
            let passed = match is_wary(cx.core) {
                true => cx
                    .call_timed(link.id, |cx| self.call(cx, next, 1) == 1)
                    .into(),
                false => self.call(cx, next, len - next),
            };
            match (passed, next) {
                (0, 0) => return Fate::Skipped,
                (0, _) => break,
                _ => next += passed,
            }
        }
        Fate::Heard
    }

    pub(super) fn id(&self, nth: usize) -> Option<ListenerId> {
        self.chain.links.get(nth).map(|link| link.id)
    }

    /// Makes a [`Call`] of so many links from `first` on, and returns how many it called.
    #[inline(always)]
    fn call(&self, cx: &mut Context<'_, W>, first: usize, count: usize) -> usize {
        let links = &self.chain.links[first..][..count];
        // SAFETY: the links and the event are as `Chain::new` and `Chain::with` demand.
        count - unsafe { (links[0].call)(links.as_ptr(), cx.world, cx.core, self.event, count) }
    }
}

impl<W> Context<'_, W> {
    /// Runs a listener's `call`, which says whether the event's target lived, unless the listener is removed or has
    /// relayed the event. Returns false only if the target is gone.
    #[inline(always)]
    pub(super) fn call_timed(
        &mut self,
        id: ListenerId,
        call: impl FnOnce(&mut Self) -> bool,
    ) -> bool {
        let core = &mut *self.core;
        if core.role == Role::Relays(id.index) || core.attention && !core.may_call(id) {
            return true;
        }
        core.loops.listener = id.index;
        let sampler = &core.meters.sampler;
        let meter = sampler
            .is_on
            .then(|| core.subscriptions.meter(id))
            .flatten();
        let timing = meter.map(|meter| (*meter, sampler.begin(meter)));
        let is_called = call(self);
        if let Some((before, sample)) = timing
            && let Some(meter) = self.core.subscriptions.meter(id)
        {
            match sample {
                _ if !is_called => *meter = before,
                Some(sample) => self.core.meters.sampler.end(meter, sample),
                None => {}
            }
        }
        is_called
    }
}
