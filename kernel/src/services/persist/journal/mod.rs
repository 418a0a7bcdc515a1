//! The journal: everything that reaches a kernel from outside, from which a run can be repeated.

mod config;
pub(crate) mod format;
mod hosts_writes;
mod packing;
mod plain_sections;
pub(crate) mod reading;
mod recording;
mod rollbacks;
mod series;
mod series_sink;
mod sink;
mod spares;
mod step_hash;
mod tape;
mod taping;
mod tasks;
mod writer;

pub use config::{JournalConfig, JournalSummary};
pub(crate) use format::JournalEntry;
pub use series::JournalSeries;
pub(crate) use step_hash::{ReplayMirror, StepDifferences, StepHash};
pub(crate) use tape::{Tape, WriterThread};
