//! The report on many matches.

use std::fmt;

use indicatif::HumanBytes;
use serde::Serialize;
use serde_json::{Map, Value};

use crate::host::failure::Failure;
use crate::host::report::MatchReport;
use crate::host::usage::Usage;

#[derive(Serialize)]
pub struct Summary {
    /// The keys of one match's report, for all that have not failed.
    #[serde(flatten)]
    totals: Map<String, Value>,
    threads: usize,
    failed: usize,
    /// From the processor time of everything but the scripted clients.
    matches_per_core: Option<f64>,
    /// Includes the memory of the match's scripted clients.
    bytes_per_match: Option<u64>,
    matches: Vec<MatchOutcome>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum MatchOutcome {
    Played(Box<MatchReport>),
    Failed { error: String },
}

impl Summary {
    pub(super) fn new(
        outcomes: impl Iterator<Item = Result<MatchReport, Failure>>,
        threads: usize,
        usage: Usage,
    ) -> Self {
        let matches = Vec::from_iter(outcomes.map(|outcome| match outcome {
            Ok(report) => MatchOutcome::Played(report.into()),
            Err(failure) => MatchOutcome::Failed {
                error: failure.to_string(),
            },
        }));
        let played = Vec::from_iter(matches.iter().filter_map(|outcome| match outcome {
            MatchOutcome::Played(report) => Some(report),
            MatchOutcome::Failed { .. } => None,
        }));
        let trees = played
            .iter()
            .map(|report| serde_json::to_value(report).expect("numbers and strings only"));
        let totals = trees.reduce(|total, next| merge("", total, next));
        let (failed, game_seconds) = (
            matches.len() - played.len(),
            played.iter().map(|report| report.game_s).sum::<f64>(),
        );
        let scripts_time = played.iter().map(|report| report.scripts_time()).sum();
        let server_time = usage
            .processor_time
            .and_then(|time| time.checked_sub(scripts_time))
            .filter(|_| failed == 0);
        Self {
            totals: totals
                .and_then(|totals| serde_json::from_value(totals).ok())
                .unwrap_or_default(),
            threads,
            failed,
            matches_per_core: server_time
                .map(|time| (game_seconds / time.as_secs_f64() * 10.0).round() / 10.0),
            bytes_per_match: usage.memory_bytes.map(|bytes| bytes / matches.len() as u64),
            matches,
        }
    }

    pub fn verdict(&self) -> Result<(), Failure> {
        let of_clients = (1..)
            .zip(&self.matches)
            .filter_map(|(number, outcome)| match outcome {
                MatchOutcome::Played(report) => {
                    report.verdict().err().map(Failure::in_match(number))
                }
                MatchOutcome::Failed { .. } => None,
            });
        let of_matches =
            (self.failed > 0).then_some(Failure::Matches(self.failed, self.matches.len()));
        Failure::of_all(of_clients.chain(of_matches))
    }
}

/// Counts are added up, and of a measure the worst is kept.
fn merge(key: &str, total: Value, next: Value) -> Value {
    let is_worst_of = |words: &[&str]| words.iter().any(|word| key.contains(word));
    match (total, next) {
        (total, _) if key == ".map" => total,
        (Value::Null, other) | (other, Value::Null) => other,
        (Value::Object(mut totals), Value::Object(fields)) => {
            for (name, next) in fields {
                totals[&name] = merge(&format!("{key}.{name}"), totals[&name].take(), next);
            }
            Value::Object(totals)
        }
        (Value::String(hash), Value::String(next)) => format!(
            "{:016x}",
            xxhash_rust::xxh3::xxh3_64((hash + &next).as_bytes())
        )
        .into(),
        (Value::Bool(total), Value::Bool(next)) => (total && next).into(),
        (total, next) if key == ".ticks" || is_worst_of(&["fewest"]) => {
            if next.as_f64() < total.as_f64() {
                next
            } else {
                total
            }
        }
        (total, next) if is_worst_of(&["max", "most", "p99", "step_us", "wall_s"]) => {
            if next.as_f64() > total.as_f64() {
                next
            } else {
                total
            }
        }
        (total, next) => total
            .as_u64()
            .zip(next.as_u64())
            .map(|(total, next)| total + next)
            .into(),
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (number, outcome) in (1..).zip(&self.matches) {
            match outcome {
                MatchOutcome::Played(report) => {
                    writeln!(f, "match {number:<4} {}", report.in_one_line())?
                }
                MatchOutcome::Failed { error } => writeln!(f, "match {number:<4} failed: {error}")?,
            }
        }
        write!(
            f,
            "in all     {} matches on {} threads, {} failed",
            self.matches.len(),
            self.threads,
            self.failed
        )?;
        if let Some(matches) = self.matches_per_core {
            write!(
                f,
                "\nprocessor  {matches} such matches would fill a core, without their scripted clients"
            )?;
        }
        self.bytes_per_match.map_or(Ok(()), |bytes| {
            write!(
                f,
                "\nmemory     {} a match, with any scripted clients",
                HumanBytes(bytes)
            )
        })
    }
}
