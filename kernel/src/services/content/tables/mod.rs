//! Tables of handlers: their rows, what can be wrong with them, and the files that hold them.

#[cfg(feature = "tables")]
mod cells;
mod checking;
#[cfg(feature = "tables")]
pub(crate) mod config;
#[cfg(feature = "tables")]
mod csv;
#[cfg(feature = "tables")]
mod formulas;
#[cfg(feature = "tables")]
mod json;
#[cfg(feature = "tables")]
mod loading;
mod problem;
#[cfg(feature = "tables")]
pub(crate) mod reading;
mod row;
#[cfg(feature = "watch")]
mod settling;
#[cfg(feature = "tables")]
mod toml;
#[cfg(feature = "tables")]
mod unreal;
#[cfg(feature = "watch")]
pub(crate) mod watcher;
#[cfg(feature = "watch")]
pub(crate) mod watching;

use std::sync::Arc;

pub(crate) use checking::Checker;
#[cfg(feature = "tables")]
pub(crate) use loading::{Adopted, ContentFiles};
pub(crate) use problem::Problems;
pub(crate) use row::TableColumn;
pub use row::{Lifecycle, Row};

use crate::base::problem::{Problem, TextPlace};

/// Named rows, from code or from a file; see [`Kernel::add_table`](crate::Kernel::add_table).
///
/// ```
/// # use tickwright::{Kernel, Outcome, Row, Table};
/// let (mut kernel, mut gold) = (Kernel::<u32>::builder().build()?, 0);
/// kernel.add_handler_fn("reward", |cx, _| {
///     *cx.world += 10;
///     Outcome::SUCCESS
/// })?;
/// kernel.add_table(&Table::new("quests", [Row::new("quest.done", "reward")]))?;
///
/// let done = kernel.tag("quest.done")?;
/// assert!(kernel.execute(&mut gold, done).is_success() && gold == 10);
/// # Ok::<(), tickwright::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Table {
    pub(crate) name: Arc<str>,
    /// What its problems call it.
    source: Arc<str>,
    pub(crate) rows: Vec<Arc<Row>>,
    /// By row and column, where in its file. Empty for a table from code.
    places: Vec<[TextPlace; TableColumn::ALL.len()]>,
    pub(crate) warnings: Vec<Problem>,
}

impl Table {
    /// The name of the table of a row that is registered by itself.
    pub(crate) const CODE: &str = "code";

    /// Trims the rows' text, and puts their names in lower case. They are checked when it is added.
    pub fn new(name: impl Into<String>, rows: impl IntoIterator<Item = Row>) -> Self {
        let (name, rows) = (
            Arc::<str>::from(name.into()),
            rows.into_iter().map(|row| Arc::new(row.tidied())),
        );
        Self {
            source: name.clone(),
            name,
            rows: rows.collect(),
            places: Vec::new(),
            warnings: Vec::new(),
        }
    }

    /// Its name. That of a file's table is the path.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its rows, in their order.
    pub fn rows(&self) -> impl ExactSizeIterator<Item = &Row> {
        self.rows.iter().map(|row| &**row)
    }

    /// What was odd about its file, but no reason to refuse that.
    pub fn warnings(&self) -> &[Problem] {
        &self.warnings
    }

    pub(crate) fn single(row: Row) -> Self {
        Self::new(Self::CODE, [row])
    }

    pub(crate) fn renamed(&self, name: &str) -> Self {
        Self {
            name: name.into(),
            ..self.clone()
        }
    }

    pub(crate) fn problem(&self, row: usize, column: TableColumn, cause: String) -> Problem {
        match self.places.get(row) {
            Some(places) => Problem::at(
                &self.source,
                places[column as usize],
                format!("{}: {cause}", column.name()),
            ),
            None => Problem::of(
                &self.source,
                format!("row {}, {}: {cause}", row + 1, column.name()),
            ),
        }
    }
}

/// The words of a cell that lists several.
pub(crate) fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| c.is_whitespace() || c == ',' || c == ';')
        .filter(|word| !word.is_empty())
}
