//! Making instances, keeping them in the cache, and dropping them.

use std::any::Any;

use super::cache::CacheUse;
use super::handler::{HandlerRunner, State};
use super::{CacheChange, HandlerRuntime};
use crate::base::fault::contain;
use crate::base::ids::TagId;
use crate::services::content::events::CacheChanged;
use crate::tick::core::Core;

impl<W> HandlerRuntime<W> {
    #[inline(always)]
    pub(super) fn take_runner(&mut self, tag: TagId) -> Box<dyn HandlerRunner<W>> {
        match self.runners.get_mut(tag.index()).and_then(Option::take) {
            Some(runner) => runner,
            None => self.make_runner(tag),
        }
    }

    #[cold]
    fn make_runner(&mut self, tag: TagId) -> Box<dyn HandlerRunner<W>> {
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
    pub(super) fn use_cache(&mut self, tag: TagId) {
        let book = &mut self.services.handlers.unwatched().book;
        let used = book.cache.touch(tag);
        if let CacheUse::Hit = used {
            return;
        }
        let (is_logged, is_heard) = (book.settings.log_cache_misses, book.interest.cache_changed);
        if let CacheUse::Added(Some(victim)) = used {
            self.after_leaving_cache(victim, CacheChange::Evicted);
        }
        if is_logged | is_heard {
            self.tell_of_miss(tag, matches!(used, CacheUse::Added(_)));
        }
    }

    #[inline(never)]
    fn tell_of_miss(&mut self, tag: TagId, is_added: bool) {
        let book = &self.services.handlers.book;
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
        let tag = self.services.handlers.book.tags.name(tag).clone();
        self.announce(CacheChanged { tag, change });
    }

    /// Returns whether it was there.
    pub(super) fn remove_from_cache(&mut self, tag: TagId, change: CacheChange) -> bool {
        let was_cached = self.services.handlers.book.cache.contains(tag);
        if was_cached {
            self.services.handlers.book.cache.remove(tag);
            self.after_leaving_cache(tag, change);
        }
        was_cached
    }

    #[inline(always)]
    pub(super) fn after_leaving_cache(&mut self, tag: TagId, change: CacheChange) {
        if self.services.handlers.book.seats[tag.index()]
            .plan
            .has_state
        {
            self.forget_state(tag);
        }
        if self.services.handlers.book.interest.cache_changed {
            self.tell_of_cache(tag, change);
        }
    }

    /// One that is running has its state dropped when it returns.
    #[inline(never)]
    pub(super) fn forget_state(&mut self, tag: TagId) {
        if let Some(Some(runner)) = self.services.handlers.runners.get_mut(tag.index())
            && let Err(message) = contain(|| runner.forget())
        {
            self.handler_failed(tag, message);
        }
    }

    /// For a second instance of a row that ran inside itself, or one whose row was replaced as it ran.
    #[cold]
    pub(super) fn retire_runner(
        &mut self,
        tag: TagId,
        keeps_state: bool,
        mut runner: Box<dyn HandlerRunner<W>>,
    ) {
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
}
