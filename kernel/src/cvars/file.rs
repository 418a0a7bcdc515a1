//! Console variables in TOML.

use std::collections::BTreeMap;
use std::path::Path;
use std::{fmt, io};

use toml_edit::{Document, DocumentMut, Item, Key, Table, TableLike, Value};

use super::{CvarInfo, CvarValue, Cvars};
use crate::events::ConfigLoaded;
use crate::names::quotable;
use crate::{Error, Kernel, files, text_files};

pub(crate) const MAX_FILE_BYTES: usize = 1 << 20;
/// Each costs a search for the nearest name, and a file with more is no settings file.
const MAX_REFUSALS: usize = 100;

/// A line of a settings file that changed nothing; see [`Kernel::load_cvars`].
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

/// These need the feature `toml`.
impl<W: 'static> Kernel<W> {
    /// Sets the variables that a TOML file names, and raises [`ConfigLoaded`]. Returns the settings
    /// that were refused, whose variables keep their values. **Blocks** on the disk, and as
    /// [`set_cvar`](Self::set_cvar) does.
    ///
    /// `bot.health` may be a dotted key, or `health` in a table `[bot]`, in any letter case. The file
    /// may be Unicode or in a national encoding, with any line endings, and up to 1 MiB.
    ///
    /// # Errors
    /// [`Error::File`] if it cannot be read, is not TOML, or has over 100 unknown names.
    pub fn load_cvars(&mut self, path: impl AsRef<Path>) -> Result<Vec<RefusedSetting>, Error> {
        let path = path.as_ref();
        let text = text_files::read_text(path, MAX_FILE_BYTES).map_err(files::failure(path))?;
        self.load_cvars_text(&path.to_string_lossy(), &text)
    }

    /// Like [`load_cvars`](Self::load_cvars), for text that came from `source`.
    ///
    /// # Errors
    /// As there.
    pub fn load_cvars_text(
        &mut self,
        source: &str,
        text: &str,
    ) -> Result<Vec<RefusedSetting>, Error> {
        let settings = read(&self.core.cvars, text).map_err(files::failure(source.as_ref()))?;
        self.workers.wait_for_lockstep();
        let mut refused = Vec::new();
        for (line, setting) in settings {
            let outcome = setting.and_then(|(name, value)| self.core.change_cvar(&name, &value));
            refused.extend(outcome.err().map(|error| RefusedSetting { line, error }));
        }
        self.core.announce(ConfigLoaded::new(source));
        Ok(refused)
    }

    /// All variables as TOML, each under a comment with its description, default and range.
    pub fn cvars_to_toml(&self) -> String {
        let mut document = DocumentMut::new();
        self.cvars()
            .for_each(|info| _ = add(document.as_table_mut(), info));
        document.to_string().trim_start().to_owned()
    }

    /// Writes all variables to a TOML file. One that exists keeps its comments, its order and the
    /// keys that are no variable's, and is replaced whole or not at all. **Blocks** on the disk.
    ///
    /// # Errors
    /// [`Error::File`] if it cannot be written, or exists and could not be loaded.
    pub fn save_cvars(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        let path = path.as_ref();
        let text = match text_files::read_text(path, MAX_FILE_BYTES) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(self.cvars_to_toml()),
            old => old.and_then(|old| rewrite(&self.core.cvars, &old)),
        };
        (text.and_then(|text| files::replace(path, text.as_bytes()))).map_err(files::failure(path))
    }
}

fn parse(text: &str) -> io::Result<Document<&str>> {
    text_files::check_size(text.len(), MAX_FILE_BYTES)?;
    Document::parse(text).map_err(|error| {
        let before = &text[..text.floor_char_boundary(error.span().map_or(0, |span| span.start))];
        let line = before.matches('\n').count() + 1;
        let column = before
            .rsplit('\n')
            .next()
            .map_or(0, |start| start.chars().count())
            + 1;
        let cause = quotable(error.message());
        text_files::invalid(format!(
            "line {line}, column {column}: it is not TOML: {cause}"
        ))
    })
}

/// A variable's name and what it is to be.
type Setting = Result<(String, CvarValue), Error>;

/// Each setting with its line, in the order of the file.
fn read(cvars: &Cvars, text: &str) -> io::Result<Vec<(usize, Setting)>> {
    let (document, mut leaves) = (parse(text)?, Vec::new());
    find_leaves(document.as_table(), "", &mut leaves);
    leaves.sort_by_key(|&(offset, ..)| offset);
    let line_starts = Vec::from_iter(text.match_indices('\n').map(|(offset, _)| offset + 1));
    let (mut settings, mut first_lines, mut unknown) = (Vec::new(), BTreeMap::new(), 0);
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
            return Err(text_files::invalid(format!(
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

fn rewrite(cvars: &Cvars, old: &str) -> io::Result<String> {
    read(cvars, old)?;
    let mut document = parse(old)?.into_mut();
    let mut missing = BTreeMap::from_iter(cvars.iter().map(|info| (info.name(), info)));
    update(document.as_table_mut(), "", &mut missing);
    for info in missing.into_values() {
        add(document.as_table_mut(), info).ok_or_else(|| {
            text_files::invalid(format!("something else has the place of {}", info.name()))
        })?;
    }
    Ok(document.to_string())
}

/// Gives the keys that are there their values, and takes them off the list.
fn update(table: &mut dyn TableLike, above: &str, missing: &mut BTreeMap<&str, &CvarInfo>) {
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
fn add(root: &mut Table, info: &CvarInfo) -> Option<()> {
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
        .map(|line| crate::names::inert(line.chars()));
    lines.map(|line| format!("# {line}\n")).collect()
}
