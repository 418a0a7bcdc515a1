//! One ordered type's listeners, and which of them an event reaches.

use super::links::{Links, NewLink, Subject};
use super::rows::RowCursor;
use super::seating::{Seat, Seating};
use super::targets::is_any_gone;
use crate::base::ids::{ListenerId, ScopeId};
use crate::erased::Held;
use crate::event::envelope::Role;
use crate::tick::context::Context;
use crate::tick::core::Core;
use crate::tick::meters::Sample;

/// What became of one event. Of two fates, the greater is that of the whole.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fate {
    Unheard,
    /// Its target was gone.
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

    /// Links check an event's target. This does so for one that reached none.
    #[inline]
    pub(super) fn or_skipped<W>(self, core: &Core<W>, event: &mut Held<'_>) -> Self {
        match self {
            Self::Unheard if event.view(|event| is_any_gone(core, event)) == Some(true) => {
                Self::Skipped
            }
            fate => fate,
        }
    }
}

#[inline(always)]
pub(super) fn timed<W, R>(
    cx: &mut Context<'_, W>,
    id: ListenerId,
    call: impl FnOnce(&mut Context<'_, W>) -> R,
) -> R {
    cx.core.loops.listener = id.index;
    let sample = (cx.core.meters.sampler.is_on).then(|| begin_call(cx.core, id));
    let result = call(cx);
    if let Some(sample) = sample.flatten() {
        end_call(cx.core, id, sample);
    }
    result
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
#[repr(C)]
pub(super) struct Listeners<W> {
    /// In calling order, unless there is a crowd.
    pub(super) links: Links<W>,
    /// They are all in the scope with this slot, and no crowd.
    scope_slot: Option<u16>,
    seating: Seating,
}

impl<W> Listeners<W> {
    pub(super) fn new(subject: Subject) -> Self {
        Self {
            links: Links::new(subject),
            scope_slot: None,
            seating: Seating::default(),
        }
    }

    #[inline(always)]
    pub(super) fn is_empty(&self) -> bool {
        self.links.len() == 0
    }

    /// In calling order, unless there is a crowd.
    pub(super) fn ids(&self) -> impl Iterator<Item = ListenerId> {
        self.seating.ids()
    }

    pub(super) fn is_crowd(&self) -> bool {
        self.seating.crowd.is_some()
    }

    pub(super) fn insert(&mut self, seat: Seat, link: NewLink<W>) {
        self.links.insert(self.seating.insert(seat), link);
        self.scope_slot = self.seating.common_scope_slot();
    }

    pub(super) fn remove(&mut self, id: ListenerId) {
        if let Some(index) = self.seating.remove(id, &mut self.links) {
            self.scope_slot = self.seating.common_scope_slot();
            // It is dropped last, since that may panic.
            drop(self.links.remove(index));
        }
    }

    /// Whether an event for this living scope, or with `None` for all, reaches every listener.
    #[inline(always)]
    pub(super) fn all_hear(&self, scope: Option<ScopeId>) -> bool {
        scope.is_none_or(|scope| self.scope_slot == Some(scope.slot()))
    }

    /// Calls each listener in the scope, while the event's target lives and nobody stops it.
    #[inline]
    pub(super) fn notify(
        &self,
        cx: &mut Context<'_, W>,
        event: &mut Held<'_>,
        scope: Option<ScopeId>,
    ) -> Fate {
        let core = &*cx.core;
        let is_relayed = matches!(core.role, Role::Relays(_));
        if self.is_empty() {
            Fate::Unheard
        } else if core.attention || core.meters.sampler.is_on || is_relayed || !self.all_hear(scope)
        {
            self.notify_warily(RowCursor::START, cx, event, scope)
        } else if self.is_crowd() {
            self.notify_crowd(cx, event)
        } else {
            match self.links.call(0, self.links.len(), cx, event) {
                0 => Fate::Heard,
                left => self.carry_on(cx, event, left),
            }
        }
    }

    /// Goes on after a chain of all the links has left so many uncalled.
    #[inline(never)]
    pub(super) fn carry_on(
        &self,
        cx: &mut Context<'_, W>,
        event: &mut Held<'_>,
        mut left: usize,
    ) -> Fate {
        let len = self.links.len();
        if left == len {
            return Fate::Skipped;
        }
        while left > 0 && !cx.core.attention {
            let before = left;
            left = self.links.call(len - left, left, cx, event);
            if left == before {
                return Fate::Heard;
            }
        }
        self.notify_warily(RowCursor::at(len - left), cx, event, None);
        Fate::Heard
    }

    #[inline(never)]
    fn notify_crowd(&self, cx: &mut Context<'_, W>, event: &mut Held<'_>) -> Fate {
        let mut fate = Fate::Skipped;
        let interrupted = self.seating.crowd.as_ref().and_then(|crowd| {
            crowd.all.visit_until(|&index| {
                let is_gone = self.links.call(index, 1, cx, event) > 0;
                fate = if is_gone { fate } else { Fate::Heard };
                is_gone || cx.core.attention
            })
        });
        if let Some(cursor) = interrupted {
            self.notify_warily(cursor, cx, event, None);
        }
        fate
    }

    /// Checks everything before each call, as it must once something is stopped, removed or timed.
    #[inline(never)]
    fn notify_warily(
        &self,
        mut cursor: RowCursor,
        cx: &mut Context<'_, W>,
        event: &mut Held<'_>,
        scope: Option<ScopeId>,
    ) -> Fate {
        let mut fate = Fate::Unheard;
        while let Some((id, index)) = self.seating.next_in(scope, &mut cursor) {
            let core = &*cx.core;
            if core.event_stopped {
                return Fate::Heard;
            }
            if core.role != Role::Relays(id.index) && (!core.attention || core.may_call(id)) {
                // The link would find that out too, but its meter would have counted a call.
                let is_gone = core.meters.sampler.is_on
                    && event.view(|event| is_any_gone(core, event)) == Some(true);
                if is_gone || timed(cx, id, |cx| self.links.call(index, 1, cx, event)) > 0 {
                    return fate.max(Fate::Skipped);
                }
            }
            fate = Fate::Heard;
        }
        fate
    }
}
