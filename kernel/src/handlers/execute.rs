//! One execution, from top to bottom.

use std::any::Any;
use std::mem;
use std::sync::Arc;

use super::cache::Use;
use super::handler::{Runner, State};
use super::{CacheChange, Entry, Handlers, Switchboard};
use crate::core_state::Core;
use crate::events::{CacheChanged, HandlerExecuted, HandlerNotFound};
use crate::fault::contain;
use crate::names::quotable;
use crate::{Call, Context, Culprit, Lifecycle, Outcome, Status, TagId};

/// The depth alone would not stop a sequence that names itself many times.
const MAX_NESTED_EXECUTIONS: u32 = 1 << 16;

impl<W: 'static> Context<'_, W> {
    /// Resolves, runs and records.
    #[inline(never)]
    pub(crate) fn execute_call(&mut self, call: &Call<'_>) -> Outcome {
        let book = &mut self.core.handlers.book;
        let started = book.clock.now();
        let (tag, server) = (book.seats.get(call.tag.index()))
            .map_or((TagId::NONE, TagId::NONE), |seat| (call.tag, seat.server));
        if server == TagId::NONE {
            return self.not_found(tag, None);
        }
        let kind = book.seats[server.index()].plan.kind;
        let outcome = match book.enter(tag, server, self.core.halted) {
            Ok(()) => {
                let outcome = self.run(server, call);
                self.core.handlers.book.chain.pop();
                outcome
            }
            Err(refusal) => refusal,
        };
        self.core
            .record_execution(tag, Some(kind), started, &outcome);
        outcome
    }

    /// For a name that has come from outside.
    pub(crate) fn execute_named(&mut self, name: &str, call: Call<'_>) -> Outcome {
        match self.core.handlers.book.resolve(name) {
            Some(tag) => self.execute_call(&call.to(tag)),
            None => self.not_found(TagId::NONE, Some(name)),
        }
    }

    /// All that comes before running, and the handler's own condition.
    pub(crate) fn test_call(&mut self, call: &Call<'_>) -> Outcome {
        let book = &mut self.core.handlers.book;
        let server = book
            .seats
            .get(call.tag.index())
            .map(|seat| seat.server)
            .unwrap_or_default();
        let Some(entry) = book.stacks[server.index()].top().cloned() else {
            return Outcome::new(Status::NotFound, "no row serves it");
        };
        if let Err(refusal) = book.enter(call.tag, server, self.core.halted) {
            return refusal;
        }
        let tested = self.test_row(&entry, call);
        let handlers = &mut self.core.handlers;
        handlers.book.chain.pop();
        if let Err((outcome, _)) = tested {
            return outcome;
        }
        let spare = handlers.makers[usize::from(entry.kind)](entry.clone());
        let runner = self
            .core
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

    /// Instantiates, tests the conditions, and runs. The runner is out of its place meanwhile, so
    /// nothing that the handler does to the tables or the cache can touch it.
    #[inline(always)]
    fn run(&mut self, server: TagId, call: &Call<'_>) -> Outcome {
        let handlers = &mut self.core.handlers;
        let seat = &mut handlers.book.seats[server.index()];
        let (plan, epoch, is_nested) = (
            seat.plan,
            seat.epoch,
            mem::replace(&mut seat.is_running, true),
        );
        let mut runner = handlers.take_runner(server);
        let picky = (plan.is_picky)
            .then(|| handlers.book.stacks[server.index()].top().cloned())
            .flatten();
        if plan.lifecycle == Lifecycle::Cached && !is_nested {
            self.core.use_cache(server);
        }

        let tested = picky.map_or(Ok(()), |entry| self.test_row(&entry, call));
        let outcome = match tested {
            Ok(()) => contain(|| runner.run(self, call))
                .unwrap_or_else(|message| self.core.handlers.book.note_panic(message)),
            Err((outcome, true)) => self.core.handlers.book.count_unmet(call.tag, outcome),
            Err((outcome, false)) => outcome,
        };

        let Switchboard { book, runners, .. } = &mut self.core.handlers;
        let seat = &mut book.seats[server.index()];
        if is_nested || seat.epoch != epoch {
            self.core.retire_runner(server, !is_nested, runner);
            return outcome;
        }
        seat.is_running = false;
        runners[server.index()] = Some(runner);
        if plan.has_state && plan.lifecycle != Lifecycle::Singleton && !book.cache.contains(server)
        {
            self.core.forget_state(server);
        }
        outcome
    }

    /// The payload and the row's conditions. With a refusal comes whether a condition said no.
    #[inline(never)]
    fn test_row(&mut self, entry: &Entry, call: &Call<'_>) -> Result<(), (Outcome, bool)> {
        let given = call.payload.map(|payload| payload.declaration());
        if let Some(expected) = &entry.payload
            && given.is_none_or(|given| !given.is_same_type(expected))
        {
            let (expected, given) = (expected.name(), given.map_or("none", |given| given.name()));
            return Err((
                Outcome::failed(format!("the payload must be {expected}, and is {given}")),
                false,
            ));
        }
        for (condition, unmet) in &entry.conditions {
            let outcome = self.execute_call(&call.to(*condition));
            if matches!(outcome.status(), Status::NotFound | Status::Blocked) {
                let name = self.core.handlers.book.tags.name(*condition);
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
    fn not_found(&mut self, tag: TagId, name: Option<&str>) -> Outcome {
        let (book, name) = (&self.core.handlers.book, name.map(quotable));
        let outcome = match &name {
            Some(name) => Outcome::new(Status::NotFound, format!("no row serves {name:?}")),
            None => Outcome::new(Status::NotFound, "no row serves it"),
        };
        let (started, interest) = (book.clock.now(), book.interest);
        if interest.not_found {
            let tag = name.map_or_else(|| book.tags.name(tag).clone(), Arc::from);
            self.core.announce(HandlerNotFound { tag });
        }
        self.core.record_execution(tag, None, started, &outcome);
        outcome
    }
}

impl Handlers {
    /// Adds a tag to the chain, unless its row may not run now.
    #[inline(always)]
    fn enter(&mut self, tag: TagId, server: TagId, halted: bool) -> Result<(), Outcome> {
        if self.chain.is_empty() {
            self.allowance = MAX_NESTED_EXECUTIONS;
        }
        let seat = &self.seats[server.index()];
        let is_plain = seat.plan.is_enabled
            & !seat.is_running
            & !halted
            & (self.allowance > 0)
            & (self.chain.len() < self.settings.max_depth);
        if !is_plain && let Some(refusal) = self.refusal(tag, server, halted) {
            return Err(refusal);
        }
        self.allowance -= 1;
        self.chain.push(tag);
        Ok(())
    }

    #[cold]
    fn refusal(&self, tag: TagId, server: TagId, halted: bool) -> Option<Outcome> {
        let (seat, depth) = (&self.seats[server.index()], self.settings.max_depth);
        let chain = || {
            Vec::from_iter(
                self.chain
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
        } else if self.allowance == 0 {
            Outcome::blocked("one execution has led to 65,536 others")
        } else if self.chain.len() >= depth {
            Outcome::blocked(format!("it is over {depth} deep: {}", chain()))
        } else if seat.plan.has_state && seat.plan.lifecycle == Lifecycle::Singleton {
            Outcome::blocked(format!("a singleton cannot run inside itself: {}", chain()))
        } else {
            return None;
        })
    }

    #[cold]
    fn note_panic(&mut self, message: String) -> Outcome {
        Outcome::failed(format!("it panicked: {}", self.panic.insert(message)))
    }
}

impl<W> Switchboard<W> {
    #[inline(always)]
    fn take_runner(&mut self, tag: TagId) -> Box<dyn Runner<W>> {
        match self.runners.get_mut(tag.index()).and_then(Option::take) {
            Some(runner) => runner,
            None => self.make_runner(tag),
        }
    }

    #[cold]
    fn make_runner(&mut self, tag: TagId) -> Box<dyn Runner<W>> {
        self.runners.resize_with(self.book.seats.len(), || None);
        let entry = self.book.stacks[tag.index()]
            .top()
            .expect("only a tag with a row serves");
        self.makers[usize::from(entry.kind)](entry.clone())
    }

    pub(super) fn state_of(&self, tag: TagId) -> Option<&dyn Any> {
        self.runners.get(tag.index())?.as_ref()?.state()
    }

    /// For a tag with a row, whose instance has no state and is not running.
    pub(super) fn set_state(&mut self, tag: TagId, state: State) {
        let mut runner = self.take_runner(tag);

        runner.set_state(state);
        self.runners[tag.index()] = Some(runner);
    }
}

impl<W: 'static> Core<W> {
    #[inline(always)]
    fn record_execution(&mut self, tag: TagId, kind: Option<u16>, started: u64, outcome: &Outcome) {
        let book = &mut self.handlers.book;
        let (cycles, tick) = (book.clock.now().saturating_sub(started), self.tick);
        book.seats[tag.index()]
            .tally
            .add(tick, cycles, outcome.status().is_failure());
        if let Some(record) = book.blackbox.next_place() {
            (record.started, record.cycles, record.tick) = (started, cycles, tick);
            (record.tag, record.kind, record.depth) = (tag, kind, book.chain.len() as u8 + 1);
            if !(outcome.is_success() & record.outcome.is_success()) {
                record.outcome.clone_from(outcome);
            }
        }
        if book.interest.executed | book.settings.log_executions | book.panic.is_some() {
            self.tell_of_execution(tag, kind, outcome);
        }
    }

    #[inline(never)]
    fn tell_of_execution(&mut self, tag: TagId, kind: Option<u16>, outcome: &Outcome) {
        let book = &mut self.handlers.book;
        let (name, depth, panic) = (
            book.tags.name(tag).clone(),
            book.chain.len() as u32 + 1,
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

    #[inline(always)]
    fn use_cache(&mut self, tag: TagId) {
        let book = &mut self.handlers.book;
        let used = book.cache.touch(tag);
        if let Use::Hit = used {
            return;
        }
        let (is_logged, is_heard) = (book.settings.log_cache_misses, book.interest.cache_changed);
        if let Use::Added(Some(victim)) = used {
            self.after_leaving_cache(victim, CacheChange::Evicted);
        }
        if is_logged | is_heard {
            self.tell_of_miss(tag, matches!(used, Use::Added(_)));
        }
    }

    #[inline(never)]
    fn tell_of_miss(&mut self, tag: TagId, is_added: bool) {
        let book = &self.handlers.book;
        if book.settings.log_cache_misses {
            tracing::info!(
                tick = self.tick.0,
                tag = &**book.tags.name(tag),
                "cache miss"
            );
        }
        if is_added && book.interest.cache_changed {
            self.tell_of_cache(tag, CacheChange::Added);
        }
    }

    #[inline(never)]
    fn tell_of_cache(&mut self, tag: TagId, change: CacheChange) {
        let tag = self.handlers.book.tags.name(tag).clone();
        self.announce(CacheChanged { tag, change });
    }

    /// Returns whether it was there.
    pub(super) fn remove_from_cache(&mut self, tag: TagId, change: CacheChange) -> bool {
        let was_cached = self.handlers.book.cache.contains(tag);
        if was_cached {
            self.handlers.book.cache.remove(tag);
            self.after_leaving_cache(tag, change);
        }
        was_cached
    }

    #[inline(always)]
    pub(super) fn after_leaving_cache(&mut self, tag: TagId, change: CacheChange) {
        if self.handlers.book.seats[tag.index()].plan.has_state {
            self.forget_state(tag);
        }
        if self.handlers.book.interest.cache_changed {
            self.tell_of_cache(tag, change);
        }
    }

    /// One that is running has its state dropped when it returns.
    #[inline(never)]
    pub(super) fn forget_state(&mut self, tag: TagId) {
        if let Some(Some(runner)) = self.handlers.runners.get_mut(tag.index())
            && let Err(message) = contain(|| runner.forget())
        {
            self.handler_failed(tag, message);
        }
    }

    /// For a second instance of a row that ran inside itself, or one whose row was replaced as it ran.
    #[cold]
    fn retire_runner(&mut self, tag: TagId, keeps_state: bool, mut runner: Box<dyn Runner<W>>) {
        if keeps_state {
            let (entry, state) = (runner.entry().clone(), runner.take_state());
            self.settle_dormant(tag, state.map(|state| (&*entry, state)));
        }
        self.drop_handlers(tag, runner);
    }

    /// Their destructors are the host's code.
    pub(super) fn drop_handlers<T>(&mut self, tag: TagId, handlers: T) {
        if let Err(message) = contain(|| drop(handlers)) {
            self.handler_failed(tag, message);
        }
    }

    #[cold]
    fn handler_failed(&mut self, server: TagId, message: String) {
        let (tag, faults) = (
            self.handlers.book.tags.name(server).clone(),
            self.faults.len(),
        );
        let disables = self.fault(Culprit::Handler { tag }, message);
        let book = &mut self.handlers.book;
        if let Some(fault) = self.faults.get_mut(faults) {
            fault.blackbox = book.blackbox();
        }
        if disables && book.stacks[server.index()].top().is_some() {
            book.stacks[server.index()].is_faulty = true;
            book.seats[server.index()].plan.is_enabled = false;
        }
    }
}
