//! Calling the cleanups of timers that have ended.

use std::sync::Arc;

use super::config::TimerCleanup;
use super::payloads::{self, SHELVES_PER_KIND};
use super::{EndReason, EndedTimer, TimerId};
use crate::base::fault::{Culprit, contain};
use crate::tick::context::Context;
use crate::tick::dispatch::Dispatcher;

/// Frees an ended timer, and calls the host with its payload.
type CleanupCall<W> = Box<dyn FnMut(&mut Context<'_, W>, TimerId, EndReason) + Send>;

/// By kind.
pub(crate) struct Cleanups<W>(Vec<Option<CleanupCall<W>>>);

impl<W: 'static> Cleanups<W> {
    pub(crate) fn new() -> Self {
        Self(Vec::new())
    }

    pub(super) fn add<P: Send + 'static>(
        &mut self,
        name: Arc<str>,
        cleanup: Option<TimerCleanup<W, P>>,
    ) {
        let wrap = |mut cleanup: TimerCleanup<W, P>| -> CleanupCall<W> {
            Box::new(move |cx, id, reason| {
                let scope = cx.core.timers.owners.scope_of(id.0.index());
                let Some(payload) = payloads::take(&mut cx.core.timers.store, id.0) else {
                    return;
                };
                let ended = EndedTimer {
                    id,
                    reason,
                    payload,
                };
                // No policy disables a cleanup, since each timer is owed its call.
                if let Err(message) = contain(|| cleanup(&mut cx.enter(scope), ended)) {
                    cx.core
                        .fault(Culprit::Timer { name: name.clone() }, message);
                }
            })
        };
        self.0.push(cleanup.map(wrap));
    }
}

impl<W: 'static> Dispatcher<W> {
    /// Runs the cleanups that are due. Those that other cleanups cause are limited, since that could go on
    /// for ever.
    pub(crate) fn run_timer_cleanups(&mut self, cx: &mut Context<'_, W>) {
        let mut owed = cx.core.timers.ended.len();
        while (owed > 0 || self.endings_left > 0)
            && !cx.core.halted
            && let Some((id, reason)) = cx.core.timers.ended.pop_front()
        {
            self.endings_left -= u32::from(owed == 0);
            owed = owed.saturating_sub(1);
            if let Some(shelf) = cx.core.timers.store.shelf_of(id.0.index())
                && let Some(call) = &mut self.timer_cleanups.0[(shelf / SHELVES_PER_KIND) as usize]
            {
                call(cx, id, reason);
            }
            self.apply_edits(cx.core);
        }
    }
}

impl super::Timers {
    pub(crate) fn has_cleanups_due(&self) -> bool {
        !self.ended.is_empty()
    }
}
