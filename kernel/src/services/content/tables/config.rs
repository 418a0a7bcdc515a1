//! The config file: the handlers' settings and tables under `[handlers]`, and console variables.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use toml_edit::{Item, Value};

use super::cells::PlaceFinder;
use super::reading::FileReader;
use super::{Table, toml};
use crate::base::files::text;
use crate::base::files::text::DecodedText;
use crate::base::names;
use crate::base::problem::Problem;
use crate::base::sorting::sort_by;
use crate::services::content::cvars::CvarValue;
use crate::services::content::cvars::file::{MAX_FILE_BYTES, find_leaves, value_of};
use crate::services::content::handlers::HandlerSettings;

const KEYS: [&str; 8] = [
    "handlers.tables",
    "handlers.cache_size",
    "handlers.budgets",
    "handlers.max_depth",
    "handlers.blackbox_size",
    "handlers.log_executions",
    "handlers.log_cache_misses",
    "handlers.report_at_shutdown",
];
const MAX_TABLES: usize = 256;

/// A file that has been read and checked.
#[derive(Default)]
pub(crate) struct Config {
    pub(crate) source: String,
    pub(crate) settings: HandlerSettings,
    pub(crate) tables: Vec<Table>,
    pub(crate) cvars: BTreeMap<String, CvarValue>,
    pub(crate) warnings: Vec<Problem>,
}

impl FileReader<'_> {
    pub(crate) fn config(&mut self, path: &Path) -> io::Result<Config> {
        let bytes = self.bytes(path)?;
        let DecodedText { text, guess } =
            text::check_size(bytes.len(), MAX_FILE_BYTES).and_then(|()| text::decode(&bytes))?;
        let (source, ruler) = (
            Arc::<str>::from(path.to_string_lossy()),
            &mut PlaceFinder::new(&text),
        );
        let mut config = Config {
            source: source.to_string(),
            settings: self.vocabulary.settings.clone(),
            warnings: Vec::from_iter(guess.map(|guess| Problem::of(&source, guess))),
            ..Config::default()
        };
        let document = match toml::parse(&text, ruler) {
            Ok(document) => document,
            Err((place, cause)) => {
                self.problems.add(|| Problem::at(&source, place, cause));
                return Ok(config);
            }
        };
        let (mut leaves, mut first_lines, mut tables) = (Vec::new(), HashMap::new(), Vec::new());
        find_leaves(document.as_table(), "", &mut leaves);
        sort_by(&mut leaves, |a, b| a.0.cmp(&b.0));
        let (cvars, folder) = (
            &self.vocabulary.cvars,
            path.parent().unwrap_or(Path::new("")),
        );
        for (offset, name, item) in &leaves {
            let (place, written) = (
                ruler.place_of(*offset),
                item.span().map_or("that", |span| &text[span]),
            );
            let cause = if let Some(first) = first_lines.insert(name, place.0) {
                format!("line {first} has set {} already", names::quotable(name))
            } else if let Some(info) = cvars.get(name) {
                match value_of(info, item, written).and_then(|value| info.check(&value)) {
                    Ok(value) => {
                        config.cvars.insert(name.clone(), value);
                        continue;
                    }
                    Err(error) => error.to_string(),
                }
            } else if KEYS.contains(&&**name) || names::below(name, "handlers.budgets").is_some() {
                let mut settings = config.settings.clone();
                let outcome = set(&mut settings, &mut tables, folder, name, item)
                    .map_err(|wanted| format!("it must be {wanted}"));
                match outcome.and_then(|()| settings.check().map_err(|error| error.to_string())) {
                    Ok(()) => {
                        config.settings = settings;
                        continue;
                    }
                    Err(cause) => format!(
                        "{} cannot be {}: {cause}",
                        names::quotable(name),
                        names::quotable(written)
                    ),
                }
            } else {
                let known = KEYS.into_iter().chain(cvars.iter().map(|info| info.name()));
                self.problems
                    .add(|| Problem::at(&source, place, names::unknown("setting", name, known)));
                continue;
            };
            self.problems.add(|| Problem::at(&source, place, cause));
        }
        for path in tables {
            let read = self.table(&path);
            config
                .tables
                .extend(self.or_problem(&path, read).map(|(table, _)| table));
        }
        Ok(config)
    }
}

/// The error says what the value should have been.
fn set(
    settings: &mut HandlerSettings,
    tables: &mut Vec<PathBuf>,
    folder: &Path,
    name: &str,
    item: &Item,
) -> Result<(), &'static str> {
    let size = || {
        let number = item
            .as_integer()
            .or_else(|| item.as_str()?.trim().parse().ok());
        number
            .and_then(|number| usize::try_from(number).ok())
            .ok_or("a whole number, from 0")
    };
    let flag = || match item
        .as_str()
        .and_then(|text| CvarValue::Bool(false).parse_alike(text))
    {
        Some(CvarValue::Bool(flag)) => Ok(flag),
        _ => item.as_bool().ok_or("true or false"),
    };
    match name.trim_start_matches("handlers.") {
        "cache_size" => settings.cache_size = size()?,
        "max_depth" => settings.max_depth = size()?,
        "blackbox_size" => settings.blackbox_size = size()?,
        "log_executions" => settings.log_executions = flag()?,
        "log_cache_misses" => settings.log_cache_misses = flag()?,
        "report_at_shutdown" => {
            settings.report_at_shutdown = match (item.as_bool(), item.as_str()) {
                (Some(false), _) | (_, Some("")) => None,
                (Some(true), _) => Some(folder.join("handlers.md")),
                (_, file) => Some(folder.join(file.ok_or("a file's name, true or false")?)),
            }
        }
        "tables" => {
            let listed = item
                .as_array()
                .map(|paths| paths.iter().map(Value::as_str).collect::<Option<Vec<_>>>());
            let listed = listed
                .unwrap_or_else(|| Some(vec![item.as_str()?]))
                .ok_or("a list of files' names")?;
            if listed.len() > MAX_TABLES
                || (1..listed.len()).any(|place| listed[..place].contains(&listed[place]))
            {
                return Err("a list of up to 256 files, each once");
            }
            *tables = listed.into_iter().map(|path| folder.join(path)).collect();
        }
        key => {
            let category =
                names::below(key, "budgets").ok_or("a table of categories with their sizes")?;
            settings.budgets.insert(category.to_owned(), size()?);
        }
    }
    Ok(())
}
