//! From a file to a table, on any thread.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_64;

use super::cells::Sheet;
use super::{Checker, Problems, Table, csv, json, toml};
use crate::base::error::Error;
use crate::base::files;
use crate::base::files::text;
use crate::base::files::text::DecodedText;
use crate::base::ids::TagId;
use crate::base::problem::Problem;
use crate::event::catalogue::Catalogue;
use crate::services::content::cvars::Cvars;
use crate::services::content::handlers::{HandlerKind, HandlerSettings};

pub(super) const MAX_FILE_BYTES: usize = 4 << 20;

/// These need the feature `tables`.
impl Table {
    /// Reads a CSV, TOML or JSON file of up to 4 MiB, on any thread. **Blocks** on the disk.
    ///
    /// It cannot know a kernel's handlers. [`Kernel::check_table`](crate::Kernel::check_table) does,
    /// and reports what is wrong with those together with the rest.
    ///
    /// # Errors
    /// [`Error::File`], or [`Error::BadContent`] with every problem.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let bytes = text::read_bytes(path, MAX_FILE_BYTES).map_err(files::failure(path))?;
        Self::parse(&path.to_string_lossy(), &bytes)
    }

    /// The same from a file's bytes. The format is told by the content.
    ///
    /// # Errors
    /// [`Error::BadContent`].
    pub fn parse(name: &str, bytes: &[u8]) -> Result<Self, Error> {
        let mut problems = Problems::default();
        let table = parse(name, bytes, &mut problems);
        problems.into_result().map(|()| table)
    }
}

/// Returns the rows as far as they could be made out.
fn parse(name: &str, bytes: &[u8], problems: &mut Problems) -> Table {
    let mut sheet = Sheet::new(name, problems);
    let is_workbook = bytes.starts_with(b"PK\x03\x04") || bytes.starts_with(b"\xd0\xcf\x11\xe0");
    match text::check_size(bytes.len(), MAX_FILE_BYTES).and_then(|()| text::decode(bytes)) {
        _ if is_workbook => sheet.refuse_all("it is a spreadsheet's own format; save it as CSV"),
        Err(error) => sheet.refuse_all(error),
        Ok(DecodedText { text, .. }) if text.trim().is_empty() => sheet.refuse_all("it is empty"),
        Ok(DecodedText { text, guess }) => {
            guess.into_iter().for_each(|guess| sheet.warn_of_all(guess));
            reader_of(name, &text)(&text, &mut sheet)
        }
    }
    sheet.finish()
}

fn reader_of(name: &str, text: &str) -> fn(&str, &mut Sheet<'_>) {
    let has_ending = |ending: &str| {
        Path::new(name)
            .extension()
            .is_some_and(|own| own.eq_ignore_ascii_case(ending))
    };
    let first_line = text
        .lines()
        .map(str::trim)
        .find(|line| !line.is_empty() && !line.starts_with('#'))
        .unwrap_or_default();
    let start = String::from_iter(text.chars().filter(|c| !c.is_whitespace()).take(2));
    if first_line.starts_with("[[") && !has_ending("json") {
        toml::read
    } else if matches!(&*start, "[{" | "[]" | "{\"" | "{}") || has_ending("json") {
        json::read
    } else if has_ending("toml") {
        toml::read
    } else {
        csv::read
    }
}

/// What files are checked against: a copy of what a kernel knew at one time.
pub(crate) struct Vocabulary {
    pub(crate) kinds: Vec<Arc<HandlerKind>>,
    pub(crate) catalogue: Catalogue,
    pub(crate) cvars: Cvars,
    /// The settings that a config file's settings are laid over.
    pub(crate) settings: HandlerSettings,
}

/// Enough of a file's contents to tell whether they have changed, or lost their end.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Outline {
    hash: u64,
    len_bytes: usize,
    line_ends: usize,
    is_last_line_ended: bool,
}

impl Outline {
    pub(super) fn of(bytes: &[u8]) -> Self {
        let count = |end| bytes.iter().filter(|&&byte| byte == end).count();
        // UTF-16 has a zero beside each line end.
        let last = bytes.iter().rfind(|&&byte| byte != 0);
        Self {
            hash: xxh3_64(bytes),
            len_bytes: bytes.len(),
            line_ends: count(b'\n').max(count(b'\r')),
            is_last_line_ended: matches!(last, Some(b'\n' | b'\r')),
        }
    }

    #[cfg(feature = "watch")]
    pub(super) fn may_be_cut_from(self, old: Option<Self>) -> bool {
        old.is_some_and(|old| {
            let had_more = old.is_last_line_ended || old.len_bytes > self.len_bytes;
            self.line_ends < old.line_ends || !self.is_last_line_ended && had_more
        })
    }
}

/// A file with the outline of its contents, if it could be read.
pub(crate) type Seen = (PathBuf, Option<Outline>);

/// Reads and checks files, and remembers what it saw.
pub(crate) struct FileReader<'a> {
    pub(super) vocabulary: &'a Vocabulary,
    /// What relative paths start from.
    pub(super) folder: &'a Path,
    pub(crate) seen: Vec<Seen>,
    pub(crate) problems: Problems,
}

impl<'a> FileReader<'a> {
    pub(crate) fn new(vocabulary: &'a Vocabulary, folder: &'a Path) -> Self {
        Self {
            vocabulary,
            folder,
            seen: Vec::new(),
            problems: Problems::default(),
        }
    }

    pub(super) fn bytes(&mut self, path: &Path) -> io::Result<Vec<u8>> {
        let path = self.folder.join(path);
        let bytes = text::read_bytes(&path, MAX_FILE_BYTES);
        // A pipe cannot be read twice.
        if path.is_file() || bytes.is_err() {
            self.seen
                .push((path, bytes.as_deref().ok().map(Outline::of)));
        }
        bytes
    }

    /// Returns the table with the tags that it mentions, each with its row and column.
    pub(crate) fn table(
        &mut self,
        path: &Path,
    ) -> io::Result<(
        Table,
        Vec<Arc<crate::services::content::handlers::CheckedRow>>,
    )> {
        let table = parse(
            &path.to_string_lossy(),
            &self.bytes(path)?,
            &mut self.problems,
        );
        let checker = Checker {
            kinds: &self.vocabulary.kinds,
            catalogue: &self.vocabulary.catalogue,
        };
        let entries = checker.entries(
            &table,
            &HashMap::new(),
            &mut |_| Ok(TagId::default()),
            &mut self.problems,
        );
        Ok((table, entries))
    }

    /// For a file whose absence is one problem among others.
    pub(super) fn or_problem<T>(&mut self, path: &Path, read: io::Result<T>) -> Option<T> {
        read.map_err(|error| {
            self.problems
                .add(|| Problem::of(&path.to_string_lossy().into(), error))
        })
        .ok()
    }
}
