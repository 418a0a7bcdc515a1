//! Tables as spreadsheets save them.
//!
//! The cells are split here and not by the `csv` crate, which takes a quote after a space for text,
//! and reads an unclosed quote as a cell that swallows the rest of the file.

use super::cells::{Sheet, column_named, trimmed};
use super::{TableColumn, formulas, unreal};
use crate::base::names::quotable;
use crate::base::problem::TextPlace;
use crate::services::content::handlers::normal_tag;

const SEPARATORS: [char; 4] = [',', ';', '\t', '|'];
/// The most lines of titles and notes above the header.
const MAX_LINES_ABOVE: usize = 100;
const MAX_CELLS: usize = 1 << 14;

struct CsvCell {
    place: TextPlace,
    text: String,
}

/// The rows of a text.
#[derive(Clone)]
struct Records<'a> {
    rest: &'a str,
    line: u32,
    separator: char,
}

impl Records<'_> {
    fn skip_line(&mut self) {
        self.rest = self.rest.split_once('\n').map_or("", |(_, rest)| rest);
        self.line += 1;
    }

    /// A comment is one line, unless it is a whole row that has been switched off.
    fn next_record(
        &mut self,
        columns: &[Option<TableColumn>],
    ) -> Option<Result<Vec<CsvCell>, (TextPlace, &'static str)>> {
        loop {
            let (start, record) = (self.clone(), self.next_cells()?);
            match &record {
                Ok(cells) if !is_comment(cells, columns) => return Some(record),
                Ok(cells) if cells.len() == columns.len() => {}
                Err(_) if !start.rest.trim_start_matches(' ').starts_with('#') => {
                    return Some(record);
                }
                _ => {
                    *self = start;
                    self.skip_line();
                }
            }
        }
    }

    /// After an error it goes on with the row's second line.
    fn next_cells(&mut self) -> Option<Result<Vec<CsvCell>, (TextPlace, &'static str)>> {
        let (start, mut cells) = (
            Some(self.clone()).filter(|start| !start.rest.is_empty())?,
            Vec::new(),
        );
        loop {
            let place = TextPlace(self.line, cells.len() as u32 + 1);
            match self.cell().and_then(|text| {
                if cells.len() < MAX_CELLS {
                    Ok(text)
                } else {
                    Err("the row has too many cells")
                }
            }) {
                Ok(text) => cells.push(CsvCell { place, text }),
                Err(cause) => {
                    *self = start;
                    self.skip_line();
                    return Some(Err((place, cause)));
                }
            }
            match self.rest.strip_prefix(self.separator) {
                Some(rest) => self.rest = rest,
                None => break,
            }
        }
        self.skip_line();
        Some(Ok(cells))
    }

    /// Reads up to the next separator or the end of the line.
    fn cell(&mut self) -> Result<String, &'static str> {
        let ends = [self.separator, '\n'];
        let is_padding = |c: char| c.is_whitespace() && !ends.contains(&c);
        let Some(mut rest) = self.rest.trim_start_matches(is_padding).strip_prefix('"') else {
            let (text, rest) = self
                .rest
                .split_at(self.rest.find(ends).unwrap_or(self.rest.len()));
            self.rest = rest;
            return Ok(trimmed(text).to_owned());
        };
        let mut text = String::new();
        loop {
            let (piece, after) = rest.split_once('"').ok_or("its quote is never closed")?;
            text += piece;
            match after.strip_prefix('"') {
                Some(after) => (rest, text) = (after, text + "\""),
                None => break self.rest = after.trim_start_matches(is_padding),
            }
        }
        self.line += text.matches('\n').count() as u32;
        match self.rest.is_empty() || self.rest.starts_with(ends) {
            true => Ok(trimmed(&text).to_owned()),
            false => Err(
                "text follows its closing quote; close the quote, and double each one inside it",
            ),
        }
    }
}

fn text_under<'a>(
    cells: &'a [CsvCell],
    columns: &[Option<TableColumn>],
    wanted: TableColumn,
) -> &'a str {
    let place = columns.iter().position(|&column| column == Some(wanted));
    place
        .and_then(|place| cells.get(place))
        .map_or("", |cell| &cell.text)
}

fn looks_like_a_row(cells: &[CsvCell], columns: &[Option<TableColumn>]) -> bool {
    [TableColumn::Tag, TableColumn::Handler]
        .iter()
        .map(|&column| unreal::plain(column, text_under(cells, columns, column)))
        .all(|text| normal_tag(&text, true).is_ok() || formulas::may_be_broken(&text))
}

/// Free text may start with `#`, and so does a broken formula. The rest of the row then decides.
fn is_comment(cells: &[CsvCell], columns: &[Option<TableColumn>]) -> bool {
    let is_free_text = matches!(
        columns[0],
        None | Some(TableColumn::Args | TableColumn::Description)
    );
    let starts_a_comment = |text: &str, is_free_text: bool| {
        let may_be_a_cell = is_free_text || formulas::may_be_broken(text);
        let is_a_cell = may_be_a_cell && looks_like_a_row(cells, columns)
            || formulas::is_broken(text)
                && cells.iter().filter(|it| !it.text.is_empty()).count() > 1;
        text.starts_with('#') && !is_a_cell
    };
    starts_a_comment(text_under(cells, columns, TableColumn::Tag), false)
        || starts_a_comment(&cells[0].text, is_free_text)
}

/// A description is only for people, who will see what it is.
fn is_broken_formula(text: &str, column: TableColumn) -> bool {
    match column {
        TableColumn::Description => false,
        TableColumn::Args | TableColumn::Category => formulas::is_broken(text),
        _ => formulas::may_be_broken(text),
    }
}

fn names(cells: &[CsvCell], wanted: TableColumn) -> bool {
    cells
        .iter()
        .any(|cell| column_named(&cell.text) == Some(wanted))
}

fn is_header(cells: &[CsvCell]) -> bool {
    names(cells, TableColumn::Tag) && names(cells, TableColumn::Handler)
}

/// The first row that passes a test under any separator, with the rows after it.
fn find_row(text: &str, test: impl Fn(&[CsvCell]) -> bool) -> Option<(Vec<CsvCell>, Records<'_>)> {
    let under = |separator| {
        let mut records = Records {
            rest: text,
            line: 1,
            separator,
        };
        let mut first = std::iter::from_fn(|| records.next_cells())
            .take(MAX_LINES_ABOVE)
            .flatten();
        let found = first.find(|cells| test(cells))?;
        drop(first);
        Some((found, records))
    };
    SEPARATORS
        .into_iter()
        .filter_map(under)
        .min_by_key(|(cells, _)| (cells[0].place.0, usize::MAX - cells.len()))
}

/// A title or a comment may name the columns too, but then the real header follows at once.
fn find_header(text: &str) -> Option<(Vec<CsvCell>, Records<'_>)> {
    let (header, records) = find_row(text, is_header)?;
    let later = find_row(records.rest, is_header).map(|(cells, _)| cells[0].place.0);
    let follows_at_once = |line: &u32| {
        let mut between = records.rest.lines().take(*line as usize - 1);
        between.all(|line| {
            line.trim_matches(|c: char| c.is_whitespace() || SEPARATORS.contains(&c))
                .is_empty()
        })
    };
    match later.filter(follows_at_once) {
        Some(_) => find_row(text, |cells| {
            cells[0].place.0 >= records.line && is_header(cells)
        }),
        None => Some((header, records)),
    }
}

/// Refuses rows above the header, which sorting a sheet together with its header leaves there.
fn refuse_rows_above(
    text: &str,
    header: &[CsvCell],
    columns: &[Option<TableColumn>],
    separator: char,
    sheet: &mut Sheet<'_>,
) {
    let mut records = Records {
        rest: text,
        line: 1,
        separator,
    };
    let above =
        std::iter::from_fn(|| (records.line < header[0].place.0).then(|| records.next_cells())?);
    for cells in above
        .flatten()
        .filter(|cells| looks_like_a_row(cells, columns))
    {
        // A title may be two plain words, but hardly a dotted one.
        if text_under(&cells, columns, TableColumn::Tag).contains('.')
            && !is_comment(&cells, columns)
        {
            sheet.refuse(
                cells[0].place,
                format_args!(
                    "this row is above the header, which is in line {}",
                    header[0].place.0
                ),
            );
        }
    }
}

/// Returns whether there were any.
fn refuse_broken_formulas(
    cells: &[CsvCell],
    columns: &[Option<TableColumn>],
    sheet: &mut Sheet<'_>,
) -> bool {
    let mut has_any = false;
    for (cell, column) in cells.iter().zip(columns) {
        if let Some(column) = column.filter(|&column| is_broken_formula(&cell.text, column)) {
            let (name, text) = (column.name(), quotable(&cell.text));
            let advice = match column {
                TableColumn::Tag => "; to switch a row off, put a space after the #",
                _ => "",
            };
            sheet.refuse(
                cell.place,
                format_args!("{name}: {text:?} is what a broken formula leaves{advice}"),
            );
            has_any = true;
        }
    }
    has_any
}

pub(super) fn read(text: &str, sheet: &mut Sheet<'_>) {
    let Some((header, mut records)) = find_header(text) else {
        return explain_no_header(text, sheet);
    };
    let mut columns = Vec::new();
    for cell in &header {
        let column = (!cell.text.is_empty())
            .then(|| sheet.column(&cell.text, cell.place))
            .flatten();
        let is_repeated = column.is_some() && columns.contains(&column);
        if let Some(column) = column.filter(|_| is_repeated) {
            sheet.refuse(
                cell.place,
                format_args!("there are two columns {:?}", column.name()),
            );
        }
        columns.push(column.filter(|_| !is_repeated));
    }
    refuse_rows_above(text, &header, &columns, records.separator, sheet);
    let named = header
        .iter()
        .rposition(|cell| !cell.text.is_empty())
        .map_or(0, |last| last + 1);
    let mut unnamed = Vec::from_iter(header.iter().map(|cell| cell.text.is_empty()));
    while let Some(record) = records
        .next_record(&columns)
        .filter(|_| !sheet.is_overfull())
    {
        let cells = match record {
            Ok(cells) if cells.iter().all(|cell| cell.text.is_empty()) => continue,
            Ok(cells)
                if cells
                    .iter()
                    .zip(&header)
                    .all(|(cell, name)| cell.text == name.text)
                    && is_header(&cells) =>
            {
                continue;
            }
            Ok(cells) => cells,
            Err((place, cause)) => {
                sheet.refuse(place, cause);
                continue;
            }
        };
        for (index, cell) in cells
            .iter()
            .enumerate()
            .filter(|(_, cell)| !cell.text.is_empty())
        {
            if index >= named {
                let (text, separator) = (quotable(&cell.text), records.separator);
                sheet.refuse(cell.place, format_args!("{text:?} is beyond the last column; a cell with {separator:?} in it needs quotes"));
            } else if std::mem::take(&mut unnamed[index]) {
                sheet.warn(cell.place, "this column has no name, and is not read");
            }
        }
        if refuse_broken_formulas(&cells, &columns, sheet) {
            continue;
        }
        let start = cells[0].place;
        if cells[0].text.starts_with('#') {
            sheet.warn(
                start,
                "this row is read; to switch it off, put the # before its tag",
            );
        }
        sheet.add_row(
            start,
            cells
                .into_iter()
                .zip(&columns)
                .filter_map(|(cell, column)| Some(((*column)?, cell.place, cell.text))),
        );
    }
}

fn explain_no_header(text: &str, sheet: &mut Sheet<'_>) {
    let known = |cells: &[CsvCell]| {
        cells
            .iter()
            .filter(|cell| column_named(&cell.text).is_some())
            .count()
    };
    let Some((header, _)) = find_row(text, |cells| cells.len() > 1 && known(cells) > 0) else {
        return sheet.refuse_all("it has no header: a row must name the columns \"tag\" and \"handler\", between commas, semicolons or tabs");
    };
    for cell in header.iter().filter(|cell| !cell.text.is_empty()) {
        sheet.column(&cell.text, cell.place);
    }
    for missing in [TableColumn::Tag, TableColumn::Handler]
        .into_iter()
        .filter(|&column| !names(&header, column))
    {
        sheet.refuse(
            header[0].place,
            format_args!("the header has no column {:?}", missing.name()),
        );
    }
}
