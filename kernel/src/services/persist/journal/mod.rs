//! The journal: everything that reaches a kernel from outside, from which a run can be repeated.

pub(crate) mod format;
pub(crate) mod reading;
pub(crate) mod recording;
mod tape;
mod writer;

pub(crate) use format::JournalEntry;
pub use recording::{JournalConfig, JournalSummary};
pub(crate) use tape::{Tape, WriterThread};
