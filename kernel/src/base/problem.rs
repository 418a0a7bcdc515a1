//! What is wrong with a table or a config file, and where.

use std::fmt;
use std::sync::Arc;

use crate::base::names::inert;

/// A line and a column, from 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct TextPlace(pub(crate) u32, pub(crate) u32);

/// An error or a warning about a table or a config file. It displays as one line.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Problem {
    /// The file's path, or the table's name.
    pub source: Arc<str>,
    /// From 1, if it is in one place in a file.
    pub line: Option<u32>,
    /// From 1: the cell in a spreadsheet's row, and otherwise the character.
    pub column: Option<u32>,
    /// What is wrong.
    pub cause: String,
}

impl Problem {
    pub(crate) fn of(source: &Arc<str>, cause: impl ToString) -> Self {
        Self {
            source: source.clone(),
            line: None,
            column: None,
            cause: inert(cause.to_string().chars()),
        }
    }

    pub(crate) fn at(
        source: &Arc<str>,
        TextPlace(line, column): TextPlace,
        cause: impl ToString,
    ) -> Self {
        Self {
            line: Some(line),
            column: Some(column),
            ..Self::of(source, cause)
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&inert(self.source.chars()))?;
        if let Some((line, column)) = self.line.zip(self.column) {
            write!(f, ", line {line}, column {column}")?;
        }
        write!(f, ": {}", self.cause)
    }
}
