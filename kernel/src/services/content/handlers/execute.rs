//! One execution, from top to bottom.

use std::mem;
use std::sync::Arc;

use super::{Call, CheckedRow, HandlerRuntime, Handlers, MAX_DEPTH};
use crate::base::execution::Status;
use crate::base::fault::{Culprit, contain};
use crate::base::ids::TagId;
use crate::base::names::quotable;
use crate::base::outcome::Outcome;
use crate::services::content::events::HandlerNotFound;
use crate::services::content::tables::Lifecycle;
use crate::tick::context::Context;
use crate::tick::core::Core;
use crate::tick::dispatch::loops::Actor;

/// The depth alone would not stop a sequence that names itself many times.
const MAX_NESTED_EXECUTIONS: u32 = 1 << 16;

impl<W> Core<W> {
    /// The tag whose row serves `tag`. No row serves another kernel's tag.
    #[inline(always)]
    fn server_of(&self, tag: TagId) -> TagId {
        let seat = self.services.handlers.book.seats.get(tag.index());
        (seat.filter(|_| self.brand.admits(tag.1)))
            .map_or(TagId::NONE, |seat| TagId::at(seat.server.0))
    }
}

impl<W: 'static> Context<'_, W> {
    #[inline(always)]
    pub(crate) fn execute_call(&mut self, call: &Call<'_>) -> Outcome {
        match self.resolve_and_run(call) {
            true => Outcome::SUCCESS,
            false => mem::take(&mut self.core.services.handlers.book.outcome),
        }
    }

    /// For a name that has come from outside.
    pub(crate) fn execute_named(&mut self, name: &str, call: Call<'_>) -> Outcome {
        if let Some(tag) = self.core.services.handlers.book.resolve(name) {
            return self.execute_call(&call.to(tag));
        }
        self.not_found(TagId::NONE, Some(name));
        mem::take(&mut self.core.services.handlers.book.outcome)
    }

    /// Returns whether the outcome is a plain success, as the functions below do; see `Handlers::keep`.
    #[inline(never)]
    fn resolve_and_run(&mut self, call: &Call<'_>) -> bool {
        let (book, server) = (
            &self.core.services.handlers.book,
            self.core.server_of(call.tag),
        );
        let seat = &book.seats[server.index()];
        match seat.plan.is_enabled
            & !seat.plan.is_picky
            & !seat.is_running
            & book.has_room()
            & !self.core.halted
            & !self.core.loops.is_watching()
        {
            true => self.run::<false>(server, call),
            false => self.run_unusual(server, call),
        }
    }

    #[inline(never)]
    fn run_unusual(&mut self, server: TagId, call: &Call<'_>) -> bool {
        let book = &mut self.core.services.handlers.book;
        if server == TagId::NONE {
            let is_known =
                call.tag.index() < book.seats.len() && self.core.brand.admits(call.tag.1);
            self.not_found(if is_known { call.tag } else { TagId::NONE }, None);
            return false;
        }
        let Some(refusal) = self.refusal(call.tag, server) else {
            let queued = self.core.queued;
            let is_plain = self.run::<true>(server, call);
            if self.core.queued != queued
                && self.core.services.handlers.book.depth == 0
                && self.core.note_raiser(Actor::Numbered(server.0))
            {
                let tag = self.core.services.handlers.book.tag_name(server).into();
                self.core
                    .warn_of_loop(Culprit::Handler { tag }, "its row is blocked");
            }
            return is_plain;
        };
        let book = &mut self.core.services.handlers.book;
        let started = book.clock.now();
        // Refusals count too, or each execution could be followed by hundreds of them.
        book.allowance = book.allowance.saturating_sub(1);
        let (kind, is_plain) = (book.seats[server.index()].plan.kind, book.keep(refusal));
        self.core
            .record_execution(call.tag, Some(kind), started, is_plain);
        is_plain
    }

    fn refusal(&self, tag: TagId, server: TagId) -> Option<Outcome> {
        match self.core.loops.has_stopped(Actor::Numbered(server.0)) {
            true => Some(Outcome::blocked(
                "it keeps leading back to itself through events",
            )),
            false => self
                .core
                .services
                .handlers
                .book
                .refusal(tag, server, self.core.halted),
        }
    }

    /// All that comes before running, and the handler's own condition.
    pub(crate) fn test_call(&mut self, call: &Call<'_>) -> Outcome {
        let server = self.core.server_of(call.tag);
        let book = &mut self.core.services.handlers.book;
        let Some(entry) = book.stacks[server.index()].top().cloned() else {
            return Outcome::new(Status::NotFound, "no row serves it");
        };
        if let Some(refusal) = self.refusal(call.tag, server) {
            return refusal;
        }
        self.core.services.handlers.book.enter(call.tag);
        let tested = self.test_row(&entry, call);
        let handlers = &mut *self.core.services.handlers;
        handlers.book.depth -= 1;
        if let Err((outcome, _)) = tested {
            return outcome;
        }
        let spare = handlers.makers[usize::from(entry.kind)](entry.clone());
        let runner = self
            .core
            .services
            .handlers
            .runners
            .get(server.index())
            .and_then(Option::as_ref)
            .unwrap_or(&spare);
        match contain(|| runner.check(self, call)) {
            Ok(checked) => checked.map_or_else(Outcome::skipped, |()| Outcome::SUCCESS),
            Err(message) => {
                self.core.handler_failed(server, message.clone());
                Outcome::failed(message)
            }
        }
    }

    /// Instantiates, tests the conditions, runs and records. The runner is out of its place meanwhile, so
    /// nothing that the handler does to the tables or the cache can touch it.
    #[inline(always)]
    fn run<const UNUSUAL: bool>(&mut self, server: TagId, call: &Call<'_>) -> bool {
        // No mark is needed: a call that executes between steps has the whole state recorded.
        let handlers = self.core.services.handlers.unwatched();
        let seat = &mut handlers.book.seats[server.index()];
        let (plan, epoch) = (seat.plan, seat.epoch);
        let is_nested = mem::replace(&mut seat.is_running, true) && UNUSUAL;
        let mut runner = handlers.take_runner(server);
        let picky =
            (UNUSUAL && plan.is_picky).then(|| handlers.book.stacks[server.index()].top().cloned());
        handlers.book.enter(call.tag);
        // The clock is read after the look-ups, so that their loads finish meanwhile.
        let started = handlers.book.clock.now();
        if plan.lifecycle == Lifecycle::Cached && !is_nested {
            self.core.use_cache(server);
        }

        let is_plain = match picky
            .flatten()
            .map_or(Ok(()), |entry| self.test_row(&entry, call))
        {
            Ok(()) => contain(|| runner.run(self, call))
                .unwrap_or_else(|message| self.core.services.handlers.book.keep_panic(message)),
            Err((outcome, is_unmet)) => {
                let book = &mut self.core.services.handlers.book;
                let outcome = if is_unmet {
                    book.count_unmet(call.tag, outcome)
                } else {
                    outcome
                };
                book.keep(outcome)
            }
        };

        let HandlerRuntime { book, runners, .. } = self.core.services.handlers.unwatched();
        let seat = &mut book.seats[server.index()];
        book.depth -= 1;
        if is_nested || seat.epoch != epoch {
            self.core.retire_runner(server, !is_nested, runner);
        } else {
            seat.is_running = false;
            runners[server.index()] = Some(runner);
            if plan.has_state
                && plan.lifecycle != Lifecycle::Singleton
                && !book.cache.contains(server)
            {
                self.core.forget_state(server);
            }
        }
        self.core
            .record_execution(call.tag, Some(plan.kind), started, is_plain);
        is_plain
    }

    /// Tests the payload and the row's conditions. A refusal says too whether a condition caused it.
    #[inline(never)]
    fn test_row(&mut self, entry: &CheckedRow, call: &Call<'_>) -> Result<(), (Outcome, bool)> {
        let given = call.payload.map(|payload| payload.declaration());
        if let Some(expected) = &entry.payload
            && given.is_none_or(|given| !given.is_same_type(expected))
        {
            self.core.services.handlers.book.errors += 1;
            let (expected, given) = (expected.name(), given.map_or("none", |given| given.name()));
            return Err((
                Outcome::failed(format!("the payload must be {expected}, and is {given}")),
                false,
            ));
        }
        for (condition, unmet) in &entry.conditions {
            let errors = self.core.services.handlers.book.errors;
            let outcome = self.execute_call(&call.to(*condition));
            let has_erred =
                self.core.services.handlers.book.errors != errors && !outcome.is_success();
            if has_erred || matches!(outcome.status(), Status::NotFound | Status::Blocked) {
                let name = self.core.services.handlers.book.tags.name(*condition);
                return Err((
                    Outcome::blocked(format!("the condition {name} is {outcome}")),
                    false,
                ));
            } else if !outcome.is_success() {
                return Err((unmet.clone(), true));
            }
        }
        Ok(())
    }

    #[cold]
    fn not_found(&mut self, tag: TagId, name: Option<&str>) {
        let (book, name) = (&self.core.services.handlers.book, name.map(quotable));
        let outcome = match &name {
            Some(name) => Outcome::new(Status::NotFound, format!("no row serves {name:?}")),
            None => Outcome::new(Status::NotFound, "no row serves it"),
        };
        let (started, interest) = (book.clock.now(), book.interest);
        if interest.not_found {
            let tag = name.map_or_else(|| book.tags.name(tag).clone(), Arc::from);
            self.core.announce(HandlerNotFound { tag });
        }
        let is_plain = self.core.services.handlers.book.keep(outcome);
        self.core.record_execution(tag, None, started, is_plain);
    }
}

impl Handlers {
    /// Returns whether the outcome is a plain success, as nearly all are, and stores any other. A flag
    /// travels in a register, while an outcome would be copied through memory at each return.
    #[inline(always)]
    pub(super) fn keep(&mut self, outcome: Outcome) -> bool {
        let is_plain = outcome.is_plain();
        if !is_plain {
            self.outcome = outcome;
        }
        is_plain
    }

    #[inline(always)]
    fn has_room(&self) -> bool {
        self.depth == 0 || self.allowance > 0 && self.depth < self.settings.max_depth
    }

    #[inline(always)]
    fn enter(&mut self, tag: TagId) {
        self.allowance = if self.depth == 0 {
            MAX_NESTED_EXECUTIONS
        } else {
            self.allowance - 1
        };
        self.chain[self.depth % MAX_DEPTH] = tag;
        self.depth += 1;
    }

    /// Why a row may not run now.
    fn refusal(&self, tag: TagId, server: TagId, halted: bool) -> Option<Outcome> {
        let (seat, depth) = (&self.seats[server.index()], self.settings.max_depth);
        let chain = || {
            Vec::from_iter(
                self.chain[..self.depth]
                    .iter()
                    .chain([&tag])
                    .map(|&tag| &**self.tags.name(tag)),
            )
            .join(" > ")
        };
        Some(if halted {
            Outcome::blocked("the kernel has halted")
        } else if self.stacks[server.index()].is_faulty {
            Outcome::blocked("a panic has disabled its handler")
        } else if !seat.plan.is_enabled {
            Outcome::skipped("its row is disabled")
        } else if self.allowance == 0 && !self.has_room() {
            Outcome::blocked("one execution has led to 65,536 others")
        } else if !self.has_room() {
            Outcome::blocked(format!("it is over {depth} deep: {}", chain()))
        } else if seat.is_running
            && seat.plan.has_state
            && seat.plan.lifecycle == Lifecycle::Singleton
        {
            Outcome::blocked(format!("a singleton cannot run inside itself: {}", chain()))
        } else {
            return None;
        })
    }

    #[cold]
    fn keep_panic(&mut self, message: String) -> bool {
        self.errors += 1;
        let outcome = Outcome::failed(format!("it panicked: {}", self.panic.insert(message)));
        self.keep(outcome)
    }
}
