//! Tables in TOML: a `[[row]]` for each.

use toml_edit::{Document, Item, Key, TableLike, Value};

use super::TableColumn;
use super::cells::{PlaceFinder, Sheet};
use crate::base::names::quotable;
use crate::base::problem::TextPlace;
use crate::base::sorting::sort_by;

pub(super) fn parse<'a>(
    text: &'a str,
    ruler: &mut PlaceFinder<'_>,
) -> Result<Document<&'a str>, (TextPlace, String)> {
    Document::parse(text).map_err(|error| {
        let place = ruler.place_of(error.span().map_or(0, |span| span.start));
        (
            place,
            format!("it is not TOML: {}", quotable(error.message())),
        )
    })
}

fn offset_of(table: &dyn TableLike, key: &str) -> usize {
    table
        .key(key)
        .and_then(Key::span)
        .map_or(0, |span| span.start)
}

pub(super) fn read(text: &str, sheet: &mut Sheet<'_>) {
    let ruler = &mut PlaceFinder::new(text);
    let document = match parse(text, ruler) {
        Ok(document) => document,
        Err((place, cause)) => return sheet.refuse(place, cause),
    };
    let mut rows: Vec<(Option<_>, &dyn TableLike)> = Vec::new();
    for (key, item) in document.iter() {
        let is_rows = ["row", "rows"]
            .iter()
            .any(|name| key.eq_ignore_ascii_case(name));
        match item {
            Item::ArrayOfTables(tables) if is_rows => {
                rows.extend(tables.iter().map(|table| (table.span(), table as _)))
            }
            Item::Value(Value::Array(values))
                if is_rows && values.iter().all(Value::is_inline_table) =>
            {
                rows.extend(
                    values
                        .iter()
                        .filter_map(|value| Some((value.span(), value.as_inline_table()? as _))),
                );
            }
            _ => {
                let place = ruler.place_of(offset_of(document.as_table(), key));
                sheet.refuse(
                    place,
                    format_args!("{:?} is no row: start each with [[row]]", quotable(key)),
                );
            }
        }
    }
    if document.is_empty() {
        sheet.refuse_all("it has no [[row]]; a table with no rows is written \"row = []\"");
    }
    let start = |span: &Option<std::ops::Range<usize>>| span.as_ref().map(|span| span.start);
    sort_by(&mut rows, |a, b| start(&a.0).cmp(&start(&b.0)));
    for (span, row) in rows {
        let (start, mut cells) = (
            ruler.place_of(span.map_or(0, |span| span.start)),
            Vec::new(),
        );
        for (key, item) in row.iter() {
            let place = ruler.place_of(offset_of(row, key));
            let Some(column) = sheet.column(key, place) else {
                continue;
            };
            match item.as_value().and_then(|value| {
                text_of(
                    text,
                    value,
                    matches!(column, TableColumn::Conditions | TableColumn::Args),
                )
            }) {
                Some(text) => cells.push((column, place, text)),
                None => sheet.refuse(place, format_args!("{}: it must be text", column.name())),
            }
        }
        sheet.add_row(start, cells);
    }
}

/// A number is taken as it is written.
fn text_of(source: &str, value: &Value, may_be_list: bool) -> Option<String> {
    match value {
        Value::String(text) => Some(text.value().clone()),
        Value::Array(items) if may_be_list => Some(
            items
                .iter()
                .map(|item| text_of(source, item, false))
                .collect::<Option<Vec<_>>>()?
                .join(" "),
        ),
        Value::Array(_) | Value::InlineTable(_) => None,
        _ => source.get(value.span()?).map(str::to_owned),
    }
}
