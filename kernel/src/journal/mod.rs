//! The journal: everything that reaches a kernel from outside, from which a run can be repeated.

mod calls;
mod checks;
mod format;
mod reading;
mod recording;
mod replay;
mod tape;
mod watched;
mod writer;

pub(crate) use calls::Call;
pub(crate) use format::Entry;
pub use recording::{JournalConfig, JournalSummary};
pub use replay::{Divergence, Replay, ReplayReport};
pub(crate) use tape::{Tape, Writing};
pub(crate) use watched::Watched;
