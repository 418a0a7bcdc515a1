//! The journal: everything that reaches a kernel from outside, from which a run can be repeated.

mod format;
mod reading;
mod recording;
mod replay;
mod tape;
mod writer;

pub(crate) use format::{Call, Entry};
pub use recording::{JournalConfig, JournalSummary};
pub use replay::{Divergence, Replay, ReplayReport};
pub(crate) use tape::{Tape, Writing};
