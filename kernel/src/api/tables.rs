//! Loading tables of handlers and the config file.

use std::path::Path;
use std::sync::Arc;

use crate::base::error::Error;
use crate::base::problem::Problem;
use crate::base::{files, names};
use crate::kernel::Kernel;
use crate::services::content::events::ConfigLoaded;
use crate::services::content::handlers::{LayerName, LayerRank, wildcard_of};
use crate::services::content::tables::config::Config;
use crate::services::content::tables::reading::{FileReader, Seen, Vocabulary};
use crate::services::content::tables::{Problems, Table};

/// These need the feature `tables`, and **block** on the disk.
impl<W: 'static> Kernel<W> {
    /// Reads a table's file and checks it against this kernel's handlers and events, without adding
    /// it. Its [warnings](Table::warnings) name the tags that neither it nor the kernel has a row for.
    ///
    /// # Errors
    /// [`Error::File`], or [`Error::BadContent`] with every problem.
    pub fn check_table(&mut self, path: impl AsRef<Path>) -> Result<Table, Error> {
        let ((mut table, entries), _) =
            self.read_file(path.as_ref(), |reader, path| reader.table(path))?;
        let mut own = Vec::from_iter(table.rows().map(|row| &*row.tag));
        own.sort_unstable();
        let wildcards = Vec::from_iter(own.iter().filter_map(|tag| wildcard_of(tag)));
        let is_served = |tag: &str| {
            own.binary_search(&tag).is_ok()
                || self.handlers().is_served(tag)
                || wildcards
                    .iter()
                    .any(|above| names::below(tag, above).is_some())
        };
        let mut warnings = Problems::from(table.warnings.clone());
        for (index, entry) in entries.iter().enumerate() {
            for (column, tag) in entry.mentions.iter().filter(|(_, tag)| !is_served(tag)) {
                warnings.add(|| {
                    table.problem(
                        index,
                        *column,
                        self.handlers()
                            .unserved(tag, own.iter().copied().chain(self.handlers().served())),
                    )
                });
            }
        }
        table.warnings = warnings.sorted();
        Ok(table)
    }

    /// Reads a table's file and [adds](Self::add_table) it, named by its path. Returns the warnings.
    ///
    /// # Errors
    /// As for [`check_table`](Self::check_table).
    pub fn load_table(&mut self, path: impl AsRef<Path>) -> Result<Vec<Problem>, Error> {
        let ((table, _), _) = self.read_file(path.as_ref(), |reader, path| reader.table(path))?;
        self.add_table(&table)
    }

    /// Reads a TOML file of console variables, with the [`HandlerSettings`](crate::HandlerSettings) and a list of `tables`
    /// under `[handlers]`. Paths in it start from its folder. Returns the warnings, and raises
    /// [`ConfigLoaded`].
    ///
    /// It takes the place of any earlier config, watched or not: what that set and this does not goes back to its
    /// default, and a variable that both set alike is left as it is.
    ///
    /// # Errors
    /// [`Error::File`], or [`Error::BadContent`] with every problem, its tables' too. Nothing has then
    /// changed.
    pub fn load_config(&mut self, path: impl AsRef<Path>) -> Result<Vec<Problem>, Error> {
        let (config, _) = self.read_file(path.as_ref(), |reader, path| reader.config(path))?;
        let warnings = self.adopt_config(Arc::new(config), false)?;
        #[cfg(feature = "watch")]
        self.sources
            .watch
            .iter_mut()
            .for_each(crate::services::content::tables::watching::FileWatches::forget_config);
        Ok(warnings)
    }

    pub(super) fn vocabulary(&self) -> Vocabulary {
        let book = self.handlers();
        Vocabulary {
            kinds: book.kinds.clone(),
            catalogue: self.catalogue().clone(),
            cvars: self.core.services.cvars.clone(),
            settings: self
                .sources
                .adopted
                .config
                .as_ref()
                .map_or(&book.settings, |(.., before)| before)
                .clone(),
        }
    }

    pub(super) fn read_file<T>(
        &mut self,
        path: &Path,
        read: impl FnOnce(&mut FileReader<'_>, &Path) -> std::io::Result<T>,
    ) -> Result<(T, Vec<Seen>), Error> {
        self.start_handlers()?;
        let (vocabulary, folder) = (
            self.vocabulary(),
            std::env::current_dir().unwrap_or_default(),
        );
        let mut reader = FileReader::new(&vocabulary, &folder);
        let content = read(&mut reader, path).map_err(files::failure(path))?;
        reader
            .problems
            .into_result()
            .map(|()| (content, reader.seen))
    }

    /// A reload applies only what differs, so it does not undo what the host has changed since.
    pub(super) fn adopt_config(
        &mut self,
        config: Arc<Config>,
        is_reload: bool,
    ) -> Result<Vec<Problem>, Error> {
        let book = &mut self.core.services.handlers.book;
        let (old, rank, before) = self
            .sources
            .adopted
            .config
            .clone()
            .unwrap_or_else(|| (Arc::default(), book.next_rank(), book.settings.clone()));
        let name_of = |table: &Table| LayerName::Table(table.name.clone());
        let gone = old
            .tables
            .iter()
            .filter(|old| config.tables.iter().all(|new| new.name != old.name));
        let listed = (0..)
            .zip(&config.tables)
            .filter(|&(place, table)| {
                let is_same = |old: &Table| old.name == table.name && old.rows == table.rows;
                !(is_reload && old.tables.get(place as usize).is_some_and(is_same))
            })
            .map(|(place, table)| (name_of(table), Some((LayerRank(rank.0, place), table))));
        let warnings = self.core.edit_layers(&Vec::from_iter(
            gone.map(|table| (name_of(table), None)).chain(listed),
        ))?;
        if !is_reload || config.settings != old.settings {
            self.core.apply_handler_settings(config.settings.clone());
        }

        let dropped = old
            .cvars
            .keys()
            .filter(|name| !config.cvars.contains_key(*name));
        let defaults = dropped
            .filter_map(|name| Some((name, self.core.services.cvars.get(name)?.default().clone())));
        let changed = config
            .cvars
            .iter()
            .filter(|&(name, value)| old.cvars.get(name) != Some(value));
        let changes =
            Vec::from_iter(defaults.chain(changed.map(|(name, value)| (name, value.clone()))));
        if !changes.is_empty() {
            self.workers.wait_for_lockstep();
        }
        let refused = changes
            .iter()
            .filter_map(|(name, value)| self.core.change_cvar(name, value).err());
        let refused =
            Vec::from_iter(refused.map(|error| Problem::of(&config.source.as_str().into(), error)));
        if is_reload {
            // No call returns them, and only the tables' warnings go with `TableChanged`.
            for warning in config.warnings.iter().chain(&refused) {
                self.core.warnings.add_alert(warning.to_string());
            }
        }
        self.core.announce(ConfigLoaded::new(&config.source));
        self.sources.adopted.config = Some((config.clone(), rank, before));
        Ok([config.warnings.clone(), warnings, refused].concat())
    }
}
