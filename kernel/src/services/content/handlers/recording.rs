//! What is noted and told after an execution.

use super::Interest;
use crate::base::fault::Culprit;
use crate::base::ids::TagId;
use crate::base::outcome::Outcome;
use crate::services::content::events::{
    CacheChanged, ConfigFlushRequested, HandlerExecuted, HandlerNotFound,
};
use crate::services::events::SaveRequested;
use crate::tick::core::Core;
use crate::tick::dispatch::Dispatcher;

impl<W: 'static> Core<W> {
    #[inline(always)]
    pub(super) fn record_execution(
        &mut self,
        tag: TagId,
        kind: Option<u16>,
        started: u64,
        is_plain: bool,
    ) {
        let book = &mut self.services.handlers.unwatched().book;
        let (cycles, tick) = (book.clock.now().saturating_sub(started), self.tick);
        let is_failure = !is_plain && book.outcome.status().is_failure();
        book.seats[tag.index()].tally.add(tick, cycles, is_failure);
        if let Some(record) = book.blackbox.next_place() {
            record.started = started;
            record.cycles = cycles;
            record.tick = tick;
            record.tag = tag;
            record.kind = kind;
            record.is_plain = is_plain;
            record.depth = book.depth as u8 + 1;
            if !is_plain {
                record.outcome.clone_from(&book.outcome);
            }
        }
        if book.interest.executed | book.settings.log_executions | !is_plain {
            self.tell_of_execution(tag, kind, is_plain);
        }
    }

    #[inline(never)]
    fn tell_of_execution(&mut self, tag: TagId, kind: Option<u16>, is_plain: bool) {
        let book = &mut self.services.handlers.book;
        if !(book.interest.executed || book.settings.log_executions || book.panic.is_some()) {
            return;
        }
        let outcome = if is_plain {
            &Outcome::SUCCESS
        } else {
            &book.outcome.clone()
        };
        let (name, depth, panic) = (
            book.tags.name(tag).clone(),
            book.depth as u32 + 1,
            book.panic.take(),
        );
        let handler = kind.map(|kind| book.kinds[usize::from(kind)].name.clone());
        let (server, is_heard) = (book.seats[tag.index()].server, book.interest.executed);
        if book.settings.log_executions {
            let (status, reason) = (outcome.status(), outcome.reason());
            tracing::info!(tick = self.tick.0, tag = &*name, handler = handler.as_deref(), depth, %status, reason, "executed");
        }
        if let Some(handler) = handler.filter(|_| is_heard) {
            self.announce(HandlerExecuted {
                tag: name,
                handler,
                depth,
                status: outcome.status(),
            });
        }
        if let Some(message) = panic {
            self.handler_failed(server, message);
        }
    }

    #[cold]
    pub(super) fn handler_failed(&mut self, server: TagId, message: String) {
        let (tag, faults) = (
            self.services.handlers.book.tags.name(server).clone(),
            self.faults.len(),
        );
        let disables = self.fault(Culprit::Handler { tag }, message);
        let book = &mut self.services.handlers.book;
        if let Some(fault) = self.faults.get_mut(faults) {
            fault.blackbox = book.blackbox();
        }
        if disables && book.stacks[server.index()].top().is_some() {
            book.stacks[server.index()].is_faulty = true;
            book.serving_rows.take();
            book.seats[server.index()].plan.is_enabled = false;
        }
    }
}

impl Interest {
    pub(crate) fn of<W: 'static>(dispatcher: &Dispatcher<W>) -> Self {
        Self {
            executed: dispatcher.is_heard::<HandlerExecuted>(),
            not_found: dispatcher.is_heard::<HandlerNotFound>(),
            cache_changed: dispatcher.is_heard::<CacheChanged>(),
            save_requested: dispatcher.is_heard::<SaveRequested>(),
            flush_requested: dispatcher.is_heard::<ConfigFlushRequested>(),
        }
    }
}
