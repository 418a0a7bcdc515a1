//! The journal: everything that reaches a kernel from outside, from which a run can be repeated.

mod config;
pub(crate) mod format;
mod packing;
pub(crate) mod reading;
mod recording;
mod series;
mod series_sink;
mod sink;
mod tape;
mod writer;

pub use config::{JournalConfig, JournalSummary};
pub(crate) use format::JournalEntry;
pub use series::JournalSeries;
pub(crate) use tape::{Tape, WriterThread};
