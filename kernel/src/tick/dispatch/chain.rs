//! Taking one event along one chain.
#![allow(unsafe_code)]

use super::links::{Call, Link};
use super::subscriptions::Stage;
use crate::base::ids::ListenerId;
use crate::erased::Held;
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

/// At least one link, with the address of the first one's code already loaded.
pub(super) struct Chain<'a, W> {
    pub(super) first_call: Call<W>,
    /// Not a slice, which would take one more register.
    pub(super) links: &'a Vec<Link<W>>,
}

/// Whether each listener must be checked before its call, since one may be removed, timed, or the event's relayer.
#[inline(always)]
fn is_wary<W>(core: &Core<W>) -> bool {
    core.attention || core.meters.sampler.is_on || matches!(core.role, Role::Relays(_))
}

impl<W> Core<W> {
    /// Whether the listener has been removed since its chain was made, or the kernel has halted.
    #[inline(always)]
    pub(super) fn is_silenced(&self, id: ListenerId) -> bool {
        self.attention && (self.halted || self.subscriptions.stage(id) != Stage::Living)
    }
}

impl<W> Chain<'_, W> {
    /// Calls each listener, while the event's target lives and nobody stops it.
    ///
    /// # Safety
    /// The links are of the event's subject, their owners are borrowed, and `first_call` is the first one's.
    #[inline(always)]
    pub(super) unsafe fn call<const PLAIN: bool>(
        chain: Option<Self>,
        cx: &mut Context<'_, W>,
        event: &mut Held<'_>,
    ) -> Fate {
        let Some((Self { first_call, links }, event)) = chain.zip(event.address()) else {
            return Fate::Unheard;
        };
        // SAFETY: the caller vouches for the links, and the event is held.
        unsafe {
            if !PLAIN && is_wary(cx.core) {
                return carry_on(links, cx.world, cx.core, event, 0);
            }
            let left = first_call(links.as_ptr(), cx.world, cx.core, event, links.len());
            if left == 0 {
                return Fate::Heard;
            }
            std::hint::cold_path();
            match links.len() - left {
                0 => Fate::Skipped,
                called => carry_on(links, cx.world, cx.core, event, called),
            }
        }
    }
}

/// Like [`Chain::call`], from the `next` listener on.
///
/// # Safety
/// The links and the event are as a [`Call`] needs them.
#[inline(never)]
pub(super) unsafe fn carry_on<W>(
    links: &[Link<W>],
    world: &mut W,
    core: &mut Core<W>,
    event: *mut u8,
    mut next: usize,
) -> Fate {
    while let rest @ [link, ..] = &links[next..]
        && !core.event_stopped
    {
        // SAFETY: the caller vouches for the links and the event.
        let passed = unsafe {
            match is_wary(core) {
                true => link.call_warily(world, core, event).into(),
                false => rest.len() - (link.call)(rest.as_ptr(), world, core, event, rest.len()),
            }
        };
        match (passed, next) {
            (0, 0) => return Fate::Skipped,
            (0, _) => break,
            _ => next += passed,
        }
    }
    Fate::Heard
}

impl<W> Link<W> {
    /// Calls and perhaps times this listener alone, unless it is removed or has relayed the event. Returns false only if
    /// the event's target is gone.
    ///
    /// # Safety
    /// The link and the event are as a [`Call`] needs them.
    #[inline(always)]
    pub(super) unsafe fn call_warily(
        &self,
        world: &mut W,
        core: &mut Core<W>,
        event: *mut u8,
    ) -> bool {
        let id = self.id;
        if core.role == Role::Relays(id.index) || core.is_silenced(id) {
            return true;
        }
        core.loops.listener = id.index;
        let sampler = &core.meters.sampler;
        let meter = (sampler.is_on).then(|| core.subscriptions.meter(id));
        let timing = meter.flatten().map(|meter| (*meter, sampler.begin(meter)));
        // SAFETY: the caller vouches for the link and the event.
        let is_called = unsafe { (self.call)(self, world, core, event, 1) } == 0;
        if let Some((before, sample)) = timing
            && let Some(meter) = core.subscriptions.meter(id)
        {
            match sample {
                _ if !is_called => *meter = before,
                Some(sample) => core.meters.sampler.end(meter, sample),
                None => {}
            }
        }
        is_called
    }
}
