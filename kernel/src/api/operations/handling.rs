//! Tags, tables of handlers, and the data registry.

macro_rules! handling {
    () => {
        /// The id of a tag, whether or not a row serves it yet. A tag is words of `a-z`, `0-9` and `_`,
        /// joined by dots, in any letter case, and up to 200 bytes. Allocates for a new one.
        ///
        /// # Errors
        /// [`Error::InvalidName`], [`Error::OutOfRange`], or [`Error::LimitReached`] at 262,144 tags.
        pub fn tag(&mut self, name: &str) -> Result<TagId, Error> {
            let brand = self.core().brand;
            let tag = self
                .core_unwatched()
                .tag(name)
                .map(|tag| TagId(tag.0, brand));
            self.edited(tag)
        }

        /// The rows, the cache, the telemetry and the blackbox.
        pub fn handlers(&self) -> &Handlers {
            &self.core().services.handlers.book
        }

        /// The data registry. Clone it for another thread.
        pub fn registry(&self) -> &Registry {
            &self.core().services.data.registry
        }
    };
}
pub(super) use handling;

/// For the engine alone. They all allocate.
macro_rules! editing_content {
    () => {
        /// Lays a table over the earlier ones, or puts it in the place of the one with its name.
        /// Returns the warnings: each row that overrides another, and each tag that is named and not
        /// served.
        ///
        /// A singleton keeps its state if its tag, handler and args stay the same.
        ///
        /// # Errors
        /// [`Error::BadContent`], with every problem. Nothing has then changed.
        pub fn add_table(&mut self, table: &Table) -> Result<Vec<Problem>, Error> {
            let added = self.core_mut().add_table(table);
            self.edited(added)
        }

        /// Removes a table, so that the rows which it hid serve again. Returns whether it was there.
        pub fn remove_table(&mut self, name: &str) -> bool {
            self.core_mut().remove_layer(LayerName::Table(name.into()))
        }

        /// Lays one row over all that is there, in place of any that was so added for its tag.
        ///
        /// # Errors
        /// As for [`add_table`](Self::add_table).
        pub fn add_row(&mut self, row: Row) -> Result<Vec<Problem>, Error> {
            let added = self.core_mut().add_row(row);
            self.edited(added)
        }

        /// Removes the row that was added by itself for a tag. Returns whether there was one.
        pub fn remove_row(&mut self, tag: &str) -> bool {
            self.core_mut().remove_layer(LayerName::Single(
                crate::base::names::lower(tag.trim()).into(),
            ))
        }

        /// Enables or disables the row that has this very tag, until its table is next loaded. Its
        /// instance stays. Enabling it also undoes what a fault has disabled.
        ///
        /// # Errors
        /// [`Error::UnknownName`], with the nearest.
        pub fn set_row_enabled(&mut self, tag: &str, enabled: bool) -> Result<(), Error> {
            self.core_mut().set_row_enabled(tag, enabled)
        }

        /// Changes the settings. A smaller cache evicts at once.
        ///
        /// # Errors
        /// [`Error::OutOfRange`].
        pub fn set_handler_settings(&mut self, settings: HandlerSettings) -> Result<(), Error> {
            let core = self.core_mut();
            let started = settings.check().and_then(|()| core.start_handlers());
            let applied = started.map(|()| core.apply_handler_settings(settings));
            self.edited(applied)
        }

        /// Drops the cached instance that serves a tag. Returns whether there was one.
        pub fn evict_handler(&mut self, tag: &str) -> bool {
            self.core_mut().evict(tag)
        }

        /// Drops all cached instances, and returns how many. Singletons stay.
        pub fn clear_handler_cache(&mut self) -> usize {
            self.core_mut().clear_cache()
        }

        /// Sets the telemetry and the cache's counts to zero. The blackbox stays.
        pub fn reset_telemetry(&mut self) {
            self.core_unwatched()
                .services
                .handlers
                .unwatched()
                .book
                .reset_telemetry();
        }

        /// Puts a value into the [`Registry`], and raises [`DataChanged`](crate::events::DataChanged).
        /// A [`Table`] is also added to the handlers, under the name `data:` and its tag.
        ///
        /// Between steps this **blocks** as [`set_cvar`](Self::set_cvar) does.
        ///
        /// # Errors
        /// [`Error::NameTaken`] if the tag has a value, which stays; those of [`tag`](Self::tag) and
        /// of [`add_table`](Self::add_table); [`Error::LimitReached`] at 1,048,576 values.
        pub fn add_data<T: Send + Sync + 'static>(
            &mut self,
            tag: &str,
            category: &str,
            value: T,
        ) -> Result<(), Error> {
            if self.registry().contains(tag) {
                return Err(Error::name_taken(tag, "a value in the registry"));
            }
            self.set_data(tag, category, value).map(drop)
        }

        /// Like [`add_data`](Self::add_data), but replaces a value of any type. Returns that, for the
        /// host to drop where it likes.
        ///
        /// # Errors
        /// As there.
        pub fn set_data<T: Send + Sync + 'static>(
            &mut self,
            tag: &str,
            category: &str,
            value: T,
        ) -> Result<Option<Data>, Error> {
            self.before_setting_cvars();
            let replaced = self
                .core_mut()
                .change_data(tag, Some((category, std::sync::Arc::new(value))));
            self.edited(replaced)
        }

        /// Takes a value out of the registry, and a table out of the handlers with it.
        pub fn remove_data(&mut self, tag: &str) -> Option<Data> {
            self.before_setting_cvars();
            self.core_mut().change_data(tag, None).ok().flatten()
        }
    };
}
pub(super) use editing_content;
