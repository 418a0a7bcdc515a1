//! From the cells of any format to rows: the names of columns, and how people spell values.

use std::sync::Arc;

use super::checking::MAX_ROWS;
use super::{Lifecycle, Problems, Row, Table, TableColumn, unreal, words};
use crate::base::names::quotable;
use crate::base::problem::{Problem, TextPlace};

/// Other names for the columns, with all but their letters left out.
const OTHER_NAMES: [(&str, TableColumn); 17] = [
    ("eventtag", TableColumn::Tag),
    ("handlerclass", TableColumn::Handler),
    ("handlername", TableColumn::Handler),
    ("categorytag", TableColumn::Category),
    ("isenabled", TableColumn::Enabled),
    ("active", TableColumn::Enabled),
    ("benabled", TableColumn::Enabled),
    ("bisenabled", TableColumn::Enabled),
    ("bactive", TableColumn::Enabled),
    ("condition", TableColumn::Conditions),
    ("conditiontags", TableColumn::Conditions),
    ("arguments", TableColumn::Args),
    ("parameters", TableColumn::Args),
    ("payloadtype", TableColumn::Payload),
    ("expectedpayload", TableColumn::Payload),
    ("expectedpayloadtype", TableColumn::Payload),
    ("desc", TableColumn::Description),
];
const OPPOSITES_OF_ENABLED: [&str; 4] = ["disabled", "isdisabled", "bdisabled", "bisdisabled"];
/// A spreadsheet writes these in its user's language.
const TRUE: &str = "true yes y t on 1 1.0 wahr vrai verdadero vero verdadeiro waar sant sand sann \
    tosi prawda pravda igaz doğru истина істина αληθες";
const FALSE: &str = "false no n f off 0 0.0 falsch faux falso onwaar falskt falsk usann \
    epätosi fałsz nepravda hamis yanliş yanlış ложь хибність ψευδες";

fn letters(name: &str) -> String {
    name.chars()
        .filter(|c| c.is_alphanumeric())
        .take(64)
        .flat_map(char::to_lowercase)
        .collect()
}

fn all_names() -> impl Iterator<Item = (&'static str, TableColumn)> {
    TableColumn::ALL
        .into_iter()
        .map(|column| (column.name(), column))
        .chain(OTHER_NAMES)
}

pub(super) fn column_named(name: &str) -> Option<TableColumn> {
    let name = letters(name);
    all_names().find_map(|(known, column)| (known == name).then_some(column))
}

/// Without spaces, visible or not, at its ends.
pub(super) fn trimmed(text: &str) -> &str {
    text.trim_matches(|c: char| {
        c.is_whitespace() || matches!(c, '\u{200b}' | '\u{2060}' | '\u{feff}')
    })
}

/// A table that is being read.
pub(super) struct Sheet<'a> {
    pub(super) table: Table,
    problems: &'a mut Problems,
    warnings: Problems,
    /// The names that have been refused or warned of.
    strangers: Vec<String>,
}

impl<'a> Sheet<'a> {
    pub(super) fn new(name: &str, problems: &'a mut Problems) -> Self {
        Self {
            table: Table::new(name, []),
            problems,
            warnings: Problems::default(),
            strangers: Vec::new(),
        }
    }

    pub(super) fn refuse(&mut self, place: TextPlace, cause: impl ToString) {
        self.problems
            .add(|| Problem::at(&self.table.source, place, cause));
    }

    pub(super) fn refuse_all(&mut self, cause: impl ToString) {
        self.problems.add(|| Problem::of(&self.table.source, cause));
    }

    pub(super) fn warn(&mut self, place: TextPlace, cause: impl ToString) {
        self.warnings
            .add(|| Problem::at(&self.table.source, place, cause));
    }

    pub(super) fn warn_of_all(&mut self, cause: impl ToString) {
        self.warnings.add(|| Problem::of(&self.table.source, cause));
    }

    /// A name that is nearly a column's is refused, since a default would take the place of what was
    /// meant. Any other is somebody's own notes.
    pub(super) fn column(&mut self, name: &str, place: TextPlace) -> Option<TableColumn> {
        let (found, spelt) = (column_named(name), letters(name));
        if found.is_none() && name != unreal::ROW_NAMES && !self.strangers.contains(&spelt) {
            let is_near = |known: &str| {
                strsim::osa_distance(&spelt, known) <= if known.len() > 4 { 2 } else { 1 }
            };
            let near = all_names()
                .find(|(known, _)| is_near(known))
                .map(|(_, column)| column.name());
            match (near, quotable(name)) {
                (_, name) if OPPOSITES_OF_ENABLED.contains(&&*spelt) => self.refuse(
                    place,
                    format_args!("there is no column {name:?}; use \"enabled\""),
                ),
                (Some(near), name) => self.refuse(
                    place,
                    format_args!("there is no column {name:?}; did you mean {near:?}?"),
                ),
                (None, name) => self.warn(place, format_args!("the column {name:?} is not read")),
            }
            self.strangers
                .extend((self.strangers.len() < 256).then_some(spelt));
        }
        found
    }

    pub(super) fn is_overfull(&self) -> bool {
        self.table.rows.len() > MAX_ROWS
    }

    /// `start` is the place of any cell that the row lacks.
    pub(super) fn add_row(
        &mut self,
        start: TextPlace,
        cells: impl IntoIterator<Item = (TableColumn, TextPlace, String)>,
    ) {
        let (mut row, mut places) = (Row::new("", ""), [None; TableColumn::ALL.len()]);
        for (column, place, text) in cells {
            if places[column as usize].replace(place).is_some() {
                self.refuse(
                    place,
                    format_args!("{}: the row has it twice", column.name()),
                );
            } else if let Err(wanted) = fill(&mut row, column, trimmed(&text)) {
                self.refuse(
                    place,
                    format_args!(
                        "{}: {:?} is not {wanted}",
                        column.name(),
                        quotable(trimmed(&text))
                    ),
                );
            }
        }
        self.table.rows.push(Arc::new(row.tidied()));
        self.table
            .places
            .push(places.map(|place| place.unwrap_or(start)));
    }

    pub(super) fn finish(mut self) -> Table {
        self.table.warnings = self.warnings.sorted();
        self.table
    }
}

/// The error says what the text should have been.
fn fill(row: &mut Row, column: TableColumn, text: &str) -> Result<(), &'static str> {
    let text = &*unreal::plain(column, text);
    let is_one_of = |words: &str| {
        let text = text.to_lowercase();
        words.split(' ').any(|word| word == text)
    };
    match column {
        _ if text.is_empty() => {}
        TableColumn::Tag => row.tag = text.to_owned(),
        TableColumn::Handler => row.handler = text.to_owned(),
        TableColumn::Category => row.category = text.to_owned(),
        TableColumn::Args => row.args = text.to_owned(),
        TableColumn::Payload => row.payload = text.to_owned(),
        TableColumn::Description => row.description = text.to_owned(),
        TableColumn::Conditions => row.conditions = words(text).map(str::to_owned).collect(),
        TableColumn::Enabled if is_one_of(TRUE) || is_one_of(FALSE) => {
            row.enabled = is_one_of(TRUE)
        }
        TableColumn::Enabled => return Err("true or false"),
        TableColumn::Lifecycle => {
            let mut all = [
                Lifecycle::Singleton,
                Lifecycle::Cached,
                Lifecycle::Ephemeral,
            ]
            .into_iter();
            row.lifecycle = all
                .find(|known| is_one_of(&known.to_string()))
                .ok_or("singleton, cached or ephemeral")?;
        }
    }
    Ok(())
}

/// Finds the line and the character of places in a text, in time that is linear if they come in order.
pub(super) struct PlaceFinder<'a> {
    text: &'a str,
    offset: usize,
    place: TextPlace,
}

impl<'a> PlaceFinder<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        Self {
            text,
            offset: 0,
            place: TextPlace(1, 1),
        }
    }

    pub(super) fn place_of(&mut self, offset: usize) -> TextPlace {
        let offset = self.text.floor_char_boundary(offset);
        if offset < self.offset {
            *self = Self::new(self.text);
        }
        let next = |TextPlace(line, column), c| {
            if c == '\n' {
                TextPlace(line + 1, 1)
            } else {
                TextPlace(line, column + 1)
            }
        };
        self.place = self.text[self.offset..offset]
            .chars()
            .fold(self.place, next);
        self.offset = offset;
        self.place
    }
}
