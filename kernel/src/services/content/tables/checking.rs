//! Checking rows against the handlers and the events that a kernel has.

use std::collections::HashMap;
use std::sync::Arc;

use super::{Problems, Table, TableColumn};
use crate::base::error::Error;
use crate::base::fault::contain;
use crate::base::ids::TagId;
use crate::base::names;
use crate::base::outcome::Outcome;
use crate::event::catalogue::Catalogue;
use crate::services::content::handlers::{Args, CheckedRow, HandlerKind, normal_tag};

pub(super) const MAX_ROWS: usize = 1 << 16;
const MAX_TEXT_BYTES: usize = 16 << 10;
const MAX_CONDITIONS: usize = 64;

type Intern<'a> = &'a mut dyn FnMut(&str) -> Result<TagId, Error>;

#[derive(Clone, Copy)]
pub(crate) struct Checker<'a> {
    pub(crate) kinds: &'a [Arc<HandlerKind>],
    pub(crate) catalogue: &'a Catalogue,
}

impl Checker<'_> {
    /// The good rows. `known` has some by their tags, which need no checking if they are the same.
    pub(crate) fn entries(
        self,
        table: &Table,
        known: &HashMap<&str, &Arc<CheckedRow>>,
        intern: Intern<'_>,
        problems: &mut Problems,
    ) -> Vec<Arc<CheckedRow>> {
        if table.rows.len() > MAX_ROWS {
            problems.add(|| {
                super::Problem::of(&table.source, format_args!("it has over {MAX_ROWS} rows"))
            });
            return Vec::new();
        }
        let (mut first_rows, mut entries) = (HashMap::new(), Vec::new());
        for (index, row) in table.rows.iter().enumerate() {
            let first = *first_rows.entry(&*row.tag).or_insert(index);
            if first != index && !row.tag.is_empty() {
                let places = table.places.get(first).zip(table.places.get(index));
                let both = places.map_or_else(
                    || format!("rows {} and {}", first + 1, index + 1),
                    |(first, second)| format!("lines {} and {}", first[0].0, second[0].0),
                );
                problems.add(|| {
                    table.problem(
                        index,
                        TableColumn::Tag,
                        format!("{:?} is on {both}; keep one", names::quotable(&row.tag)),
                    )
                });
            }
            entries.extend(
                match known.get(&*row.tag).filter(|entry| entry.row == *row) {
                    Some(&entry) => Some(entry.clone()),
                    None => self.entry(table, index, intern, problems).map(Arc::new),
                },
            );
        }
        entries
    }

    fn entry(
        self,
        table: &Table,
        index: usize,
        intern: Intern<'_>,
        problems: &mut Problems,
    ) -> Option<CheckedRow> {
        let (row, mut mentions) = (&table.rows[index], Vec::new());
        let mut refuse = |column, cause: &dyn Fn() -> String| {
            problems.add(|| table.problem(index, column, cause()))
        };
        for (column, text) in [
            (TableColumn::Category, &row.category),
            (TableColumn::Args, &row.args),
            (TableColumn::Description, &row.description),
        ] {
            if text.len() > MAX_TEXT_BYTES {
                refuse(column, &|| format!("it is over {MAX_TEXT_BYTES} bytes"));
                return None;
            }
        }

        let tag = normal_tag(&row.tag, true).and_then(|tag| intern(&tag));
        let tag = tag.map_err(|error| {
            refuse(TableColumn::Tag, &|| {
                if row.tag.is_empty() {
                    "it is missing".to_owned()
                } else {
                    error.to_string()
                }
            })
        });

        let mut conditions = Vec::new();
        if row.conditions.len() > MAX_CONDITIONS {
            refuse(TableColumn::Conditions, &|| {
                format!("there are over {MAX_CONDITIONS}")
            });
        }
        for name in row.conditions.iter().take(MAX_CONDITIONS) {
            match normal_tag(name, false).and_then(|name| intern(&name)) {
                Ok(tag) => conditions.push((
                    tag,
                    Outcome::skipped(format!("the condition {name} does not hold")),
                )),
                Err(error) => refuse(TableColumn::Conditions, &|| error.to_string()),
            }
            mentions.push((TableColumn::Conditions, name.clone()));
        }

        let payload = self
            .catalogue
            .lookup(&row.payload)
            .map(|(declaration, _)| declaration.clone());
        if payload.is_none() && !row.payload.is_empty() {
            refuse(TableColumn::Payload, &|| {
                names::unknown(
                    "event",
                    &row.payload,
                    self.catalogue.iter().map(|event| event.name()),
                )
                .to_string()
            });
        }

        let Some(kind) = self.kinds.iter().position(|kind| *kind.name == row.handler) else {
            refuse(TableColumn::Handler, &|| match row.handler.is_empty() {
                true => "it is missing".to_owned(),
                false => names::unknown(
                    "handler",
                    &row.handler,
                    self.kinds.iter().map(|kind| &*kind.name),
                )
                .to_string(),
            });
            return None;
        };
        let intern = &mut |name: &str| {
            mentions.push((TableColumn::Args, name.to_owned()));
            intern(name)
        };
        let parsed = contain(|| {
            (self.kinds[kind].parse)(&mut Args {
                text: &row.args,
                intern,
            })
        })
        .flatten();
        let parsed = parsed.map_err(|cause| {
            refuse(TableColumn::Args, &|| {
                format!("{}: {}", row.handler, names::quotable(&cause))
            })
        });
        Some(CheckedRow {
            row: row.clone(),
            table: table.name.clone(),
            tag: tag.ok()?,
            kind: kind as u16,
            parsed: parsed.ok()?,
            conditions,
            payload,
            mentions,
        })
    }
}
