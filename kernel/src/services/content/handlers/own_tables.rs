//! The tables that a run has loaded, kept aside while it repeats an earlier run with that run's.

use super::{HandlerSettings, Handlers, LayerName};
use crate::base::error::Error;
use crate::services::content::tables::{Row, Table};
use crate::tick::core::Core;

pub(crate) struct OwnTables {
    /// From the lowest on.
    tables: Vec<Table>,
    settings: HandlerSettings,
    is_loading: bool,
    saves_under_way: u32,
}

impl Handlers {
    pub(crate) fn own_tables(&self) -> OwnTables {
        let table =
            |name: &str| Table::new(name, self.rows_of(name).into_iter().flatten().cloned());
        OwnTables {
            tables: self.tables().into_iter().map(table).collect(),
            settings: self.settings.clone(),
            is_loading: self.is_loading,
            saves_under_way: self.saves_under_way,
        }
    }

    fn rows_of(&self, table: &str) -> Option<impl Iterator<Item = &Row>> {
        let layer = self.layers.get(&LayerName::Table(table.into()))?;
        Some(layer.entries.iter().map(|entry| &*entry.row))
    }
}

impl<W: 'static> Core<W> {
    /// Tables of other names stay, since the game may have added them as it ran.
    pub(crate) fn put_own_tables_back(&mut self, own: OwnTables) -> Result<(), Error> {
        for table in &own.tables {
            let recorded = self.services.handlers.book.rows_of(table.name());
            if !recorded.is_some_and(|rows| rows.eq(table.rows())) {
                self.add_table(table)?;
            }
        }
        if self.services.handlers.book.settings != own.settings {
            self.apply_handler_settings(own.settings);
        }
        // The earlier run's saves and loads will never finish.
        let book = &mut self.services.handlers.book;
        book.is_loading = own.is_loading;
        book.saves_under_way = own.saves_under_way;
        Ok(())
    }
}
