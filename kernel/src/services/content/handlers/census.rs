//! A copy of all that there is to read about the handlers.

use std::sync::Arc;

use super::{CacheStats, Handlers, Telemetry};
use crate::base::execution::Execution;
use crate::services::content::tables::Row;

/// What [`Handlers`] showed at one moment. It can go to another thread, and make its report there.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct HandlerCensus {
    /// Each row that is not hidden, in no particular order. Censuses share them until one changes.
    pub rows: Arc<[ServingRow]>,
    /// The names of the tables, the earliest first.
    pub tables: Vec<String>,
    /// Each tag that has been executed, in no particular order.
    pub telemetry: Vec<Telemetry>,
    /// See [`Handlers::cache`].
    pub cache: CacheStats,
    /// See [`Handlers::blackbox`].
    pub blackbox: Vec<Execution>,
}

/// One row of a [`HandlerCensus`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ServingRow {
    /// The row, with its names in lower case.
    pub row: Arc<Row>,
    /// The name of its table, or `code` if it was added by itself.
    pub table: Arc<str>,
    /// Whether a fault has disabled it.
    pub faulty: bool,
}

impl Handlers {
    pub(crate) fn census(&self) -> HandlerCensus {
        let rows = self.stacks.iter().filter_map(|stack| {
            stack.top().map(|entry| ServingRow {
                row: entry.row.clone(),
                table: entry.table.clone(),
                faulty: stack.is_faulty,
            })
        });
        HandlerCensus {
            rows: self.serving_rows.get_or_init(|| rows.collect()).clone(),
            tables: self.tables().into_iter().map(str::to_owned).collect(),
            telemetry: self.unsorted_telemetry(),
            cache: self.cache(),
            blackbox: self.blackbox(),
        }
    }
}
