//! The rows, the telemetry, the cache and the blackbox as text, for the report and the console.

use std::collections::HashSet;
use std::time::Duration;

use super::{HandlerCensus, Handlers};
use crate::base::error::Error;
use crate::base::files;
use crate::base::names::inert;
use crate::base::sorting::sort_by;

const HEADING: &str = "# Handlers\n\n";

/// How a table of text is laid out.
#[derive(Clone, Copy)]
pub(crate) enum Style {
    Markdown,
    Columns,
}

impl Style {
    pub(crate) fn table<const N: usize>(
        self,
        header: [&str; N],
        rows: impl IntoIterator<Item = [String; N]>,
    ) -> String {
        self.lay_out(&header, &mut rows.into_iter().map(Vec::from))
    }

    fn lay_out(self, header: &[&str], rows: &mut dyn Iterator<Item = Vec<String>>) -> String {
        let clean = |cell: &String| match self {
            Self::Markdown => escaped(cell),
            Self::Columns => inert(cell.chars()),
        };
        let mut all = vec![Vec::from_iter(header.iter().map(|&title| title.to_owned()))];
        all.extend(rows.map(|row| row.iter().map(clean).collect()));
        if all.len() == 1 {
            return "None.".to_owned();
        }
        let lines = match self {
            Self::Markdown => {
                let mut lines =
                    Vec::from_iter(all.iter().map(|cells| format!("| {} |", cells.join(" | "))));
                lines.insert(1, format!("{}|", "|---".repeat(header.len())));
                lines
            }
            Self::Columns => {
                let width_of = |column: usize| {
                    all.iter()
                        .map(|row| row[column].chars().count().min(48))
                        .max()
                        .unwrap_or(0)
                };
                let widths = Vec::from_iter((0..header.len()).map(width_of));
                let line = |row: &Vec<String>| {
                    String::from_iter(
                        row.iter()
                            .zip(&widths)
                            .map(|(cell, &width)| format!("{cell:width$}  ")),
                    )
                };
                all.iter()
                    .map(|row| line(row).trim_end().to_owned())
                    .collect()
            }
        };
        lines.join("\n")
    }
}

/// Nothing in the text can end its cell, or become markup, HTML or a link.
fn escaped(text: &str) -> String {
    let (chars, mut escaped) = (Vec::from_iter(inert(text.chars()).chars()), String::new());
    for (place, &c) in chars.iter().enumerate() {
        let (before, after) = (&chars[..place], chars.get(place + 1));
        let is_in_a_word = before
            .last()
            .zip(after)
            .is_some_and(|(a, b)| a.is_alphanumeric() && b.is_alphanumeric());
        let is_special = match c {
            '_' => !is_in_a_word,
            ':' => after.is_some_and(|after| !after.is_whitespace()),
            '.' => before
                .last_chunk::<3>()
                .is_some_and(|word| word.iter().all(|c| c.eq_ignore_ascii_case(&'w'))),
            _ => "\\|<>[]&*`~!#$@".contains(c),
        };
        escaped.extend(is_special.then_some('\\').into_iter().chain([c]));
    }
    escaped
}

fn time(duration: Duration) -> String {
    format!("{duration:.1?}")
}

impl Handlers {
    /// The rows, the telemetry, the cache and the blackbox, in Markdown.
    pub fn report(&self) -> String {
        self.census().report()
    }

    /// Writes it where the settings say, if anywhere. It replaces only an earlier report.
    pub(crate) fn write_report(&self) -> Result<(), Error> {
        self.settings
            .report_at_shutdown
            .iter()
            .try_for_each(|path| {
                files::check_sort_at(path, HEADING.as_bytes(), "report of handlers")
                    .and_then(|()| files::replace(path, self.report().as_bytes()))
                    .map_err(files::failure(path))
            })
    }
}

impl HandlerCensus {
    /// The same as [`Handlers::report`].
    pub fn report(&self) -> String {
        let style = Style::Markdown;
        format!(
            "{HEADING}{}\n\n## Rows\n\n{}\n\n## Telemetry\n\n{}\n\n## Cache\n\n{}\n\n## Blackbox\n\n{}\n",
            self.status_text(style),
            self.rows_text(style, ""),
            self.telemetry_text(style),
            self.cache_text(style),
            self.blackbox_text(style, usize::MAX),
        )
    }

    pub(crate) fn status_text(&self, style: Style) -> String {
        let (rows, telemetry) = (&self.rows, &self.telemetry);
        let categories = rows
            .iter()
            .map(|info| &info.row.category)
            .filter(|category| !category.is_empty());
        let (executions, failures) = telemetry.iter().fold((0, 0), |(all, failed), tag| {
            (all + tag.executions, failed + tag.failures)
        });
        format!(
            "{} rows, {} disabled, in {} categories; {executions} executions, {failures} failures.\n\n{}",
            rows.len(),
            rows.iter().filter(|info| !info.row.enabled).count(),
            HashSet::<_>::from_iter(categories).len(),
            style.table(
                ["table, the earliest first"],
                self.tables.iter().map(|name| [name.clone()])
            ),
        )
    }

    /// Those in a category or below a tag, or all if that is empty.
    pub(crate) fn rows_text(&self, style: Style, filter: &str) -> String {
        let header = [
            "tag",
            "handler",
            "lifecycle",
            "category",
            "enabled",
            "conditions",
            "args",
            "payload",
            "table",
            "description",
        ];
        let mut rows = Vec::from_iter(self.rows.iter().filter(|info| {
            info.row.category == filter || crate::base::names::is_within(&info.row.tag, filter)
        }));
        sort_by(&mut rows, |a, b| a.row.tag.cmp(&b.row.tag));
        style.table(
            header,
            rows.into_iter().map(|info| {
                let row = crate::services::content::tables::Row::clone(&info.row);
                let (lifecycle, enabled) = (row.lifecycle.to_string(), row.enabled.to_string());
                [
                    row.tag,
                    row.handler,
                    lifecycle,
                    row.category,
                    enabled,
                    row.conditions.join(" "),
                    row.args,
                    row.payload,
                    info.table.to_string(),
                    row.description,
                ]
            }),
        )
    }

    pub(crate) fn telemetry_text(&self, style: Style) -> String {
        let header = [
            "tag",
            "executions",
            "total",
            "mean",
            "worst",
            "last tick",
            "failures",
            "condition failures",
        ];
        let mut tags = Vec::from_iter(&self.telemetry);
        sort_by(&mut tags, |a, b| a.tag.cmp(&b.tag));
        style.table(
            header,
            tags.into_iter().map(|tag| {
                [
                    tag.tag.to_string(),
                    tag.executions.to_string(),
                    time(tag.total),
                    time(tag.mean),
                    time(tag.worst),
                    tag.last_run.to_string(),
                    tag.failures.to_string(),
                    tag.condition_failures.to_string(),
                ]
            }),
        )
    }

    pub(crate) fn cache_text(&self, style: Style) -> String {
        let cache = &self.cache;
        format!(
            "{} of {} places used; {} hits, {} misses, a hit rate of {:.1}%; {} evictions.\n\n{}",
            cache.size(),
            cache.capacity,
            cache.hits,
            cache.misses,
            100.0 * cache.hit_rate(),
            cache.evictions,
            style.table(
                ["tag", "hits"],
                cache
                    .entries
                    .iter()
                    .map(|(tag, hits)| [tag.to_string(), hits.to_string()])
            ),
        )
    }

    pub(crate) fn blackbox_text(&self, style: Style, newest: usize) -> String {
        let (header, all) = (
            [
                "time", "tick", "tag", "handler", "depth", "duration", "outcome", "error",
            ],
            &self.blackbox,
        );
        style.table(
            header,
            all[all.len().saturating_sub(newest)..].iter().map(|run| {
                [
                    format!("{:.3}s", run.time.as_secs_f64()),
                    run.tick.to_string(),
                    run.tag.to_string(),
                    run.handler.as_deref().unwrap_or_default().to_owned(),
                    run.depth.to_string(),
                    time(run.duration),
                    run.outcome.status().to_string(),
                    run.outcome.reason().to_owned(),
                ]
            }),
        )
    }
}
