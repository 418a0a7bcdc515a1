//! How a scope ends.

use std::mem;
use std::sync::Arc;

use super::table::{ScopeCleanup, ScopeStage};
use crate::base::fault::{Culprit, contain};
use crate::base::ids::ScopeId;
use crate::tick::calls::HostCall;
use crate::tick::context::Context;
use crate::tick::dispatch::Dispatcher;
use crate::tick::dispatch::subscriptions::Stage;
use crate::tick::events::{ScopeEnded, ScopeEnding};
use crate::tick::hooks::Hooks;
use crate::tick::timers::EndReason;

impl<W: 'static> Context<'_, W> {
    /// For a rollback: runs those that steps have added to a scope since it had so many. Returns whether there were any.
    pub(crate) fn run_undone_cleanups(&mut self, scope: ScopeId, had: usize) -> bool {
        let Some(entry) = (self.core.scopes.get_mut(scope)).filter(|it| it.cleanups.len() > had)
        else {
            return false;
        };
        let undone = Vec::from_iter(entry.cleanups.extract_if(had.., |it| it.is_by_a_step));
        let (path, has_any) = (entry.path.clone(), !undone.is_empty());
        self.run_cleanups(&path, undone);
        has_any
    }

    fn run_cleanups(&mut self, path: &Arc<str>, cleanups: Vec<ScopeCleanup<W>>) {
        for cleanup in cleanups.into_iter().rev() {
            if let Err(message) = contain(|| (!self.core.halted).then(|| (cleanup.run)(self))) {
                self.core
                    .fault(Culprit::Scope { path: path.clone() }, message);
            }
        }
    }
}

impl<W: 'static> Dispatcher<W> {
    /// Ends the doomed scopes. No listener is running, so their arrays may change.
    pub(crate) fn end_doomed_scopes(&mut self, cx: &mut Context<'_, W>) {
        // Counted, since a scope that ends may open and doom another.
        while self.endings_left > 0
            && !cx.core.halted
            && let Some(scope) = cx.core.scopes.doomed.pop_front()
        {
            self.endings_left -= 1;
            self.end_scope(cx, scope);
        }
    }

    fn end_scope(&mut self, cx: &mut Context<'_, W>, scope: ScopeId) {
        let Some(path) = cx.core.scopes.get(scope).map(|entry| entry.path.clone()) else {
            return;
        };
        let culprit = || Culprit::Scope { path: path.clone() };
        self.deliver_if_heard(cx, Some(scope), || ScopeEnding {
            scope,
            path: path.clone(),
        });

        let cleanups = cx.core.scopes.get_mut(scope).map(|entry| {
            entry.stage = ScopeStage::CleaningUp;
            mem::take(&mut entry.cleanups)
        });
        cx.run_cleanups(&path, cleanups.unwrap_or_default());

        let timers = cx.core.timers.all_in(scope);
        cx.core.end_timers(timers, EndReason::ScopeEnded);
        self.run_timer_cleanups(cx);

        let core = &mut *cx.core;
        core.timers.unwatched().owners.forget(scope);
        let Some(entry) = core.scopes.remove(scope) else {
            return;
        };
        // A request is dropped by the host's code.
        for request in entry.requests.into_handles() {
            if let Err(message) = contain(|| core.end_request(request)) {
                core.fault(culprit(), message);
            }
        }
        let mut on_the_shelf = 0;
        for listener in entry.listeners.into_handles() {
            match core.subscriptions.has_checkpoints {
                true => core.shelve(listener),
                false => core.off(listener),
            };
            on_the_shelf += usize::from(core.subscriptions.stage(listener) == Stage::Shelved);
        }
        self.apply_edits(core);
        // Between steps, the host may be about to unload the closures' code.
        let mut left = if core.is_stepping { 0 } else { on_the_shelf };
        let mut newest_first = self.shelf.iter_mut().rev();
        while left > 0
            && let Some(shelved) = newest_first.next()
        {
            if core.subscriptions.seat(shelved.id).scope == scope {
                left -= usize::from(core.subscriptions.stage(shelved.id) == Stage::Shelved);
                core.discard(culprit, shelved.addition.take());
            }
        }
        core.as_call(|_| (), |_, ()| Ok(Some(HostCall::EndScope(path.clone()))));
        self.announce(core, || ScopeEnded { path });
    }
}
