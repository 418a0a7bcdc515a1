//! Watching those files, and adopting them when they change.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::base::error::Error;
use crate::base::problem::Problem;
use crate::kernel::Kernel;
use crate::services::content::events::ReloadFailed;
use crate::services::content::handlers::LayerName;
use crate::services::content::tables::reading::Seen;
use crate::services::content::tables::watcher::{Content, FileRole, FileWatcher};
use crate::services::content::tables::watching::FileWatches;

/// These need the feature `watch`. The first starts a thread, which dropping the kernel joins.
impl<W: 'static> Kernel<W> {
    /// Does [`load_table`](Self::load_table), and again whenever the file changes, until the table is
    /// removed.
    ///
    /// The thread waits until the file has been written to its end, and reads and checks it. The next
    /// step adopts it before anything else, and raises [`TableChanged`](crate::events::TableChanged).
    /// A file that is bad or missing raises [`ReloadFailed`], and the old table serves on.
    ///
    /// # Errors
    /// Those of `load_table`, or [`Error::Spawn`].
    pub fn watch_table(&mut self, path: impl AsRef<Path>) -> Result<Vec<Problem>, Error> {
        let path = path.as_ref();
        let ((table, _), seen) = self.read_file(path, |reader, path| reader.table(path))?;
        let warnings = self.add_table(&table)?;
        self.watch(FileRole::Table, path, seen).map(|()| warnings)
    }

    /// The same for [`load_config`](Self::load_config), and the tables that it lists. They change
    /// together or not at all. A step that adopts new values of variables first waits for lockstep
    /// jobs, as it would anyway.
    ///
    /// # Errors
    /// Those of `load_config`, or [`Error::Spawn`].
    pub fn watch_config(&mut self, path: impl AsRef<Path>) -> Result<Vec<Problem>, Error> {
        let path = path.as_ref();
        let (config, seen) = self.read_file(path, |reader, path| reader.config(path))?;
        let warnings = self.adopt_config(Arc::new(config), false)?;
        self.watch(FileRole::Config, path, seen).map(|()| warnings)
    }

    fn watch(&mut self, role: FileRole, path: &Path, seen: Vec<Seen>) -> Result<(), Error> {
        let (vocabulary, known) = (Arc::new(self.vocabulary()), self.known());
        let watch = match &mut self.sources.watch {
            Some(watch) => watch,
            none => none.insert(FileWatches {
                watcher: FileWatcher::start(vocabulary.clone()).map_err(Error::Spawn)?,
                current: BTreeMap::new(),
                started: 0,
                known,
            }),
        };
        watch.watcher.shared.vocabulary.store(vocabulary);
        watch.started += 1;
        watch.current.insert(
            (role == FileRole::Table).then(|| path.to_string_lossy().into()),
            watch.started,
        );
        watch.watcher.add(role, watch.started, path, seen);
        Ok(())
    }

    fn known(&self) -> [usize; 3] {
        [
            self.handlers().kinds.len(),
            self.catalogue().len(),
            self.core.services.cvars.len(),
        ]
    }

    /// Returns how long it took, if there was anything.
    #[inline]
    pub(crate) fn adopt_reloads(&mut self) -> Duration {
        let Some(watch) = self.sources.watch.as_ref().filter(|_| !self.core.halted) else {
            return Duration::ZERO;
        };
        let newest = watch
            .watcher
            .shared
            .readings
            .load()
            .last()
            .map_or(0, |reading| reading.number);
        match newest <= self.sources.adopted.reading && watch.known == self.known() {
            true => Duration::ZERO,
            false => self.catch_up_with_files(),
        }
    }

    #[cold]
    fn catch_up_with_files(&mut self) -> Duration {
        crate::base::zones::zone!(self.core.zones, Phase, self.core.tick, "reloads");
        let (start, known) = (Instant::now(), self.known());
        let Some(mut watch) = self.sources.watch.take() else {
            return Duration::ZERO;
        };
        if std::mem::replace(&mut watch.known, known) != known {
            watch
                .watcher
                .shared
                .vocabulary
                .store(Arc::new(self.vocabulary()));
        }
        let readings = watch.watcher.shared.readings.load_full();
        for reading in &readings
            [readings.partition_point(|reading| reading.number <= self.sources.adopted.reading)..]
        {
            self.sources.adopted.reading = reading.number;
            if !watch
                .current
                .values()
                .any(|&number| number == reading.watch)
                || reading.role == FileRole::Table
                    && self
                        .handlers()
                        .rank_of(&LayerName::Table(reading.name.clone()))
                        .is_none()
            {
                continue;
            }
            let adopted = match &reading.content {
                Ok(Content::Table(table)) => self.add_table(table),
                Ok(Content::Config(config)) => self.adopt_config(config.clone(), true),
                Err(problems) => Err(Error::BadContent {
                    problems: problems.clone(),
                }),
            };
            if let Err(error) = adopted {
                let problems = error.to_string().lines().map(str::to_owned).collect();
                self.core.announce(ReloadFailed {
                    name: reading.name.clone(),
                    problems,
                });
            }
        }
        self.sources.watch = Some(watch);
        start.elapsed()
    }
}
