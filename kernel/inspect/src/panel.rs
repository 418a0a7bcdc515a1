//! The tables that a host adds to the page.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use serde_json::Value;

const MAX_ROWS: usize = 4096;

pub(crate) type Source<W> = Box<dyn FnMut(&W) -> Filled + Send>;

pub(crate) struct Filled {
    pub(crate) title: Arc<str>,
    pub(crate) columns: Arc<[String]>,
    /// Row after row.
    pub(crate) cells: Vec<Value>,
    pub(crate) rows_omitted: usize,
    pub(crate) has_panicked: bool,
}

/// The rows of a [panel](crate::InspectorConfig::panel).
#[derive(Debug)]
pub struct Panel<const COLUMNS: usize> {
    cells: Vec<Value>,
    rows: usize,
}

impl<const COLUMNS: usize> Panel<COLUMNS> {
    /// Adds a row. Those after the first 4,096 are only counted.
    pub fn row(&mut self, cells: [Cell; COLUMNS]) {
        if self.rows < MAX_ROWS {
            self.cells.extend(cells.map(|cell| cell.0));
        }
        self.rows += 1;
    }

    pub(crate) fn source<W>(
        title: &str,
        columns: [&str; COLUMNS],
        mut fill: impl FnMut(&W, &mut Self) + Send + 'static,
    ) -> Source<W> {
        let (title, columns) = (
            Arc::<str>::from(title),
            Arc::<[_]>::from(columns.map(str::to_owned)),
        );
        let mut has_panicked = false;
        Box::new(move |world| {
            let mut panel = Self {
                cells: Vec::new(),
                rows: 0,
            };
            // One bad panel is not called again, and does not take the rest of the page with it.
            has_panicked =
                has_panicked || catch_unwind(AssertUnwindSafe(|| fill(world, &mut panel))).is_err();
            Filled {
                title: title.clone(),
                columns: columns.clone(),
                cells: panel.cells,
                rows_omitted: panel.rows.saturating_sub(MAX_ROWS),
                has_panicked,
            }
        })
    }
}

/// Text, which the page shows as it is, or a number, which it sorts as one. `None` is an empty cell.
#[derive(Clone, Debug, PartialEq)]
pub struct Cell(Value);

macro_rules! cell_from {
    ($($ty:ty),*) => {$(
        impl From<$ty> for Cell {
            fn from(value: $ty) -> Self {
                Self(value.into())
            }
        }
    )*};
}

cell_from!(
    &str, String, bool, u8, u16, u32, u64, usize, i8, i16, i32, i64, isize, f32, f64
);

impl<T: Into<Cell>> From<Option<T>> for Cell {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self(Value::Null), Into::into)
    }
}
