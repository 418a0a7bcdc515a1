//! Console variables in TOML.

use std::collections::HashMap;
use std::{fmt, io};

use toml_edit::{Document, Item, Key, Table, TableLike, Value};

use super::{CvarInfo, CvarValue, Cvars};
use crate::base::error::Error;
use crate::base::files::text;
use crate::base::names::quotable;
use crate::base::sorting::sort_by;

pub(crate) const MAX_FILE_BYTES: usize = 1 << 20;
/// Each costs a search for the nearest name, and a file with more is no settings file.
const MAX_REFUSALS: usize = 100;

/// A line of a settings file that changed nothing; see [`Kernel::load_cvars`](crate::Kernel::load_cvars).
#[derive(Debug)]
#[non_exhaustive]
pub struct RefusedSetting {
    /// Its number, from 1.
    pub line: usize,
    /// Why: [`Error::UnknownName`], with the nearest, or [`Error::BadValue`].
    pub error: Error,
}

impl fmt::Display for RefusedSetting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}: {}", self.line, self.error)
    }
}

impl std::error::Error for RefusedSetting {}

fn parse(text: &str) -> io::Result<Document<&str>> {
    text::check_size(text.len(), MAX_FILE_BYTES)?;
    Document::parse(text).map_err(|error| {
        let before = &text[..text.floor_char_boundary(error.span().map_or(0, |span| span.start))];
        let line = before.matches('\n').count() + 1;
        let column = before
            .rsplit('\n')
            .next()
            .map_or(0, |start| start.chars().count())
            + 1;
        let cause = quotable(error.message());
        text::invalid(format!(
            "line {line}, column {column}: it is not TOML: {cause}"
        ))
    })
}

/// A variable's name and what it is to be.
type Setting = Result<(String, CvarValue), Error>;

/// Each setting with its line, in the order of the file.
pub(crate) fn read(cvars: &Cvars, text: &str) -> io::Result<Vec<(usize, Setting)>> {
    let (document, mut leaves) = (parse(text)?, Vec::new());
    find_leaves(document.as_table(), "", &mut leaves);
    sort_by(&mut leaves, |a, b| a.0.cmp(&b.0));
    let line_starts = Vec::from_iter(text.match_indices('\n').map(|(offset, _)| offset + 1));
    let (mut settings, mut first_lines, mut unknown) = (Vec::new(), HashMap::new(), 0);
    for (offset, name, item) in leaves {
        let line = line_starts.partition_point(|&start| start <= offset) + 1;
        let written = item.span().map_or("that", |span| &text[span]);
        let info = cvars.typed_as(&name).inspect_err(|_| unknown += 1);
        let setting = info.and_then(|info| match first_lines.insert(info.name(), line) {
            Some(first) => {
                Err(info.refusal(&written, format_args!("line {first} has set it already")))
            }
            None => Ok((info.name().to_owned(), value_of(info, item, written)?)),
        });
        if unknown > MAX_REFUSALS {
            return Err(text::invalid(format!(
                "over {MAX_REFUSALS} of its keys are no variables"
            )));
        }
        settings.push((line, setting));
    }
    Ok(settings)
}

/// The parser limits how deep tables go.
pub(crate) fn find_leaves<'a>(
    table: &'a dyn TableLike,
    above: &str,
    leaves: &mut Vec<(usize, String, &'a Item)>,
) {
    for (key, item) in table.iter() {
        let name = joined(above, key);
        match item.as_table_like() {
            Some(inner) => find_leaves(inner, &name, leaves),
            None => {
                let span = table.key(key).and_then(Key::span);
                leaves.push((span.map_or(0, |span| span.start), name, item));
            }
        }
    }
}

/// Cut short, so that a long table name is not copied whole for each of its keys.
fn joined(above: &str, key: &str) -> String {
    let name = format!("{above}.{}", key.trim().to_ascii_lowercase());
    name.trim_start_matches('.').chars().take(1024).collect()
}

pub(crate) fn value_of(info: &CvarInfo, item: &Item, written: &str) -> Result<CvarValue, Error> {
    match item.as_value() {
        Some(Value::String(text)) => info.parse(text.value()),
        Some(Value::Boolean(value)) => Ok(CvarValue::Bool(*value.value())),
        Some(Value::Integer(value)) => Ok(CvarValue::Integer(*value.value())),
        Some(Value::Float(value)) => Ok(CvarValue::Float(*value.value())),
        _ => Err(info.wrong_sort(&written)),
    }
}

fn to_toml(value: &CvarValue) -> Value {
    match *value {
        CvarValue::Bool(value) => value.into(),
        CvarValue::Integer(value) => value.into(),
        CvarValue::Float(value) => value.into(),
        CvarValue::Text(ref value) => (**value).into(),
    }
}

pub(crate) fn rewrite(cvars: &Cvars, old: &str) -> io::Result<String> {
    read(cvars, old)?;
    let mut document = parse(old)?.into_mut();
    let mut missing = HashMap::from_iter(cvars.iter().map(|info| (info.name(), info)));
    update(document.as_table_mut(), "", &mut missing);
    for info in cvars
        .iter()
        .filter(|info| missing.contains_key(info.name()))
    {
        add(document.as_table_mut(), info).ok_or_else(|| {
            text::invalid(format!("something else has the place of {}", info.name()))
        })?;
    }
    Ok(document.to_string())
}

/// Gives the keys that are there their values, and takes them off the list.
fn update(table: &mut dyn TableLike, above: &str, missing: &mut HashMap<&str, &CvarInfo>) {
    for (key, item) in table.iter_mut() {
        let name = joined(above, key.get());
        if let Some(inner) = item.as_table_like_mut() {
            update(inner, &name, missing);
        } else if let Some(info) = missing.remove(&*name) {
            let as_is = value_of(info, item, "").ok();
            if as_is
                .and_then(|value| info.value.convert_alike(&value))
                .as_ref()
                != Some(&info.value)
            {
                let mut value = to_toml(&info.value);
                *value.decor_mut() =
                    (item.as_value().map(|old| old.decor().clone())).unwrap_or_default();
                *item = Item::Value(value);
            }
        }
    }
}

/// `None` if the variable's key, or that of one of its tables, is taken.
pub(crate) fn add(root: &mut Table, info: &CvarInfo) -> Option<()> {
    let mut words = info.name().split('.');
    let (mut key, mut is_inline) = (Key::new(words.next_back()?), false);
    let table = words.try_fold(root as &mut dyn TableLike, |table, word| {
        if !table.contains_key(word) {
            let mut inner = Table::new();
            inner.set_implicit(true);
            table.insert(word, Item::Table(inner));
        }
        let item = table.get_mut(word)?;
        is_inline |= item.is_inline_table();
        item.as_table_like_mut()
    })?;
    if table.contains_key(&key) {
        return None;
    }
    if !is_inline {
        key.leaf_decor_mut().set_prefix(comment(info));
    }
    table
        .entry_format(&key)
        .or_insert(Item::Value(to_toml(&info.value)));
    Some(())
}

fn comment(info: &CvarInfo) -> String {
    let range = info
        .range()
        .map(|range| format!(", from {} to {}", range.start(), range.end()));
    let facts = format!("Default {}{}.", info.default, range.unwrap_or_default());
    let text = format!("{} {facts}", info.description.trim());
    let lines = text
        .trim()
        .lines()
        .map(|line| crate::base::names::inert(line.chars()));
    lines.map(|line| format!("# {line}\n")).collect()
}
