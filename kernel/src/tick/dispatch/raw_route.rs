//! The route of a type that was registered at run time, and the loop over such events.

use std::alloc::Layout;

use super::Dispatcher;
use super::listeners::{AnyClosure, Listeners};
use super::route::Route;
use super::route::is_target_gone;
use super::seating::Seat;
use super::thunks::{ThunkLoop, Thunks};
use super::watchers::Watch;
use crate::base::ids::{ListenerId, ScopeId};
use crate::erased::{Reader, WORD_BYTES};
use crate::event::catalogue::{AnyEvent, Declaration, Member};
use crate::event::raw::{RawEventConfig, target_in};
use crate::tick::context::Context;
use crate::tick::core::Core;

/// What became of one event.
pub(super) enum Fate {
    Heard,
    Unheard,
    Skipped,
}

pub(super) struct RawRoute<W> {
    listeners: Listeners<W, [u8]>,
    layout: Layout,
    target_offset: Option<usize>,
    /// Room for one event at any alignment, since records are aligned only to a word.
    scratch: Box<[u8]>,
}

impl<W: 'static> RawRoute<W> {
    pub(super) fn new(config: &RawEventConfig) -> Self {
        Self {
            listeners: Listeners::new(),
            layout: config.layout,
            target_offset: config.target_offset,
            scratch: vec![0; config.layout.size() + config.layout.align()].into(),
        }
    }
}

impl<W: 'static> Route<W> for RawRoute<W> {
    fn add(&mut self, _: Option<Member>, seat: Seat, closure: AnyClosure) {
        self.listeners.insert(seat, closure.into_closure());
    }

    fn watch(&mut self, seat: Seat, declaration: &Declaration, _: Watch) {
        let declaration = declaration.clone();
        let call = move |cx: &mut Context<'_, W>, bytes: &[u8]| {
            cx.call_watcher(seat.id, AnyEvent::raw(&declaration, bytes));
        };
        self.listeners.insert(seat, Box::new(call));
    }

    fn remove(&mut self, id: ListenerId) {
        self.listeners.remove(id);
    }

    fn is_heard(&self) -> bool {
        !self.listeners.is_empty()
    }

    fn describe_thunks(&self, thunks: &mut Thunks) {
        let all = self
            .listeners
            .thunks()
            .filter(|_| self.layout.align() <= WORD_BYTES);
        thunks.set(
            all.unwrap_or_default(),
            self.layout.size(),
            self.target_offset,
        );
    }

    fn deliver_raw(
        &mut self,
        cx: &mut Context<'_, W>,
        bytes: &[u8],
        scope: Option<ScopeId>,
    ) -> Fate {
        if bytes.len() != self.layout.size() || !self.is_heard() {
            return Fate::Unheard;
        }
        let mask = self.layout.align() - 1;
        let bytes = if bytes.as_ptr().addr() & mask == 0 {
            bytes
        } else {
            let start = self.scratch.as_ptr().addr().wrapping_neg() & mask;
            let aligned = &mut self.scratch[start..start + bytes.len()];
            aligned.copy_from_slice(bytes);
            aligned
        };
        let target = target_in(bytes, self.target_offset);
        let is_gone = |core: &Core<W>, _: &[u8]| is_target_gone(core, target, core.origin);
        if is_gone(cx.core, bytes) {
            return Fate::Skipped;
        }
        if scope.is_none() && !cx.core.meters.sampler.is_on {
            self.listeners.notify(cx, bytes, is_gone);
        } else if !self.listeners.notify_in(scope, cx, bytes, is_gone) {
            return Fate::Unheard;
        }
        Fate::Heard
    }
}

impl<W: 'static> Dispatcher<W> {
    /// Delivers the reader's leading events of any run-time types, `limit` at most, and returns how
    /// many. It stops early when the core needs attention.
    #[inline(never)]
    pub(super) fn deliver_raw_run(
        &mut self,
        cx: &mut Context<'_, W>,
        reader: &mut Reader<'_>,
        limit: u64,
    ) -> u64 {
        let mut taken = 0;
        loop {
            if let Some(ThunkLoop { run, .. }) = self.thunk_loop
                && !cx.core.meters.sampler.is_on
            {
                taken += run(self, cx, reader, limit - taken);
                if cx.core.attention || taken == limit {
                    break;
                }
            }
            let Some(raw) = reader.take_raw() else { break };
            let scope = raw.scope.map(ScopeId);
            match scope.is_none_or(|scope| cx.core.scopes.get(scope).is_some()) {
                true => self.deliver_raw(cx, raw.type_index, raw.bytes(), scope),
                false => self.skip_raw(cx.core, raw.type_index),
            }
            taken += 1;
            if cx.core.attention || taken == limit {
                break;
            }
        }
        taken
    }

    #[inline(always)]
    pub(super) fn deliver_raw(
        &mut self,
        cx: &mut Context<'_, W>,
        id: u32,
        bytes: &[u8],
        scope: Option<ScopeId>,
    ) {
        let Some(event_type) = self.types.all.get_mut(id as usize) else {
            cx.core.counts.events_unheard += 1;
            return;
        };
        let queued = cx.core.queued;
        event_type.events += 1;
        match event_type.route.deliver_raw(cx, bytes, scope) {
            Fate::Heard => {}
            Fate::Unheard => cx.core.count_unheard(&event_type.name, 1),
            Fate::Skipped => cx.core.count_skipped(&event_type.name, 1),
        }
        if cx.core.queued != queued {
            self.last_raiser = Some(id as usize);
        }
    }

    #[cold]
    pub(super) fn skip_raw(&mut self, core: &mut Core<W>, id: u32) {
        match self.types.all.get_mut(id as usize) {
            Some(event_type) => {
                event_type.events += 1;
                core.count_skipped(&event_type.name, 1);
            }
            None => core.counts.events_skipped += 1,
        }
    }
}
