//! What can be set about handlers, and putting that into effect.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::cache::CacheUse;
use super::{CacheChange, Handlers};
use crate::base::error::Error;
use crate::base::ids::TagId;
use crate::base::names;
use crate::tick::core::Core;

/// The settings of a kernel's handlers; see [`Kernel::set_handler_settings`](crate::Kernel::set_handler_settings).
/// A config file has the same names, in its table `[handlers]`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct HandlerSettings {
    /// The most instances of cached rows, up to 65,536. The default is 128.
    pub cache_size: usize,
    /// The most of those for a category, for up to 1,024 categories.
    pub budgets: BTreeMap<String, usize>,
    /// The most executions inside one another, from 1 to 64. The default is 8.
    pub max_depth: usize,
    /// The executions that the blackbox keeps, up to 65,536. The default is 256.
    pub blackbox_size: usize,
    /// Whether each execution is logged through `tracing`, on the tick thread.
    pub log_executions: bool,
    /// The same for each miss of the cache.
    pub log_cache_misses: bool,
    /// Where [`Kernel::shutdown`](crate::Kernel::shutdown) writes the [report](Handlers::report). It replaces
    /// only an earlier report.
    pub report_at_shutdown: Option<PathBuf>,
}

impl Default for HandlerSettings {
    fn default() -> Self {
        Self {
            cache_size: 128,
            budgets: BTreeMap::new(),
            max_depth: 8,
            blackbox_size: 256,
            log_executions: false,
            log_cache_misses: false,
            report_at_shutdown: None,
        }
    }
}

impl HandlerSettings {
    pub(crate) fn check(&self) -> Result<(), Error> {
        Error::check("cache_size", self.cache_size, 0, 1 << 16)?;
        Error::check("the number of budgets", self.budgets.len(), 0, 1024)?;
        Error::check("max_depth", self.max_depth, 1, super::MAX_DEPTH as u64)?;
        Error::check("blackbox_size", self.blackbox_size, 0, 1 << 16).map(drop)
    }
}

impl Handlers {
    /// For a tag that is not cached.
    pub(super) fn assign_budget(&mut self, tag: TagId) {
        let category = self.stacks[tag.index()]
            .top()
            .map(|entry| &entry.row.category);
        let place = self
            .settings
            .budgets
            .keys()
            .position(|name| Some(name) == category);
        self.cache.set_budget(tag, place.map(|place| place as u16));
    }

    /// Empties the cache, with the limits of the settings.
    pub(super) fn restart_cache(&mut self) {
        let budgets = self.settings.budgets.values().copied().collect();
        self.cache
            .restart(self.settings.cache_size, budgets, self.seats.len());
        self.tags.all().for_each(|tag| self.assign_budget(tag));
    }
}

impl<W: 'static> Core<W> {
    /// The settings have been checked.
    pub(crate) fn apply_handler_settings(&mut self, mut settings: HandlerSettings) {
        let budgets = settings
            .budgets
            .iter()
            .map(|(name, &size)| (names::lower(name.trim()).into_owned(), size));
        settings.budgets = budgets.collect();
        let book = &mut self.services.handlers.book;
        let old = std::mem::replace(&mut book.settings, settings);
        if old.blackbox_size != book.settings.blackbox_size {
            book.blackbox.resize(book.settings.blackbox_size);
        }
        if (old.cache_size, &old.budgets) == (book.settings.cache_size, &book.settings.budgets) {
            return;
        }
        let cached = book.cache.oldest_first();
        book.restart_cache();
        for tag in cached {
            let cache = &mut self.services.handlers.book.cache;
            match cache.admit(tag) {
                CacheUse::Added(Some(victim)) => {
                    self.after_leaving_cache(victim, CacheChange::Evicted)
                }
                CacheUse::Passed => {
                    cache.evictions += 1;
                    self.after_leaving_cache(tag, CacheChange::Evicted);
                }
                CacheUse::Hit | CacheUse::Added(None) => {}
            }
        }
    }
}
