//! The records that say how to read another ring. Each travels in a ring of its own, beside that one.

use super::Kind;
use crate::event::Event;

/// Numbers the pushes from one position on, where several rings are merged.
#[derive(Event, Clone, Copy)]
#[event(name = "tickwright.ticket")]
pub(crate) struct Ticket {
    pub(crate) number: u64,
    /// The position of the first record.
    pub(crate) start: u64,
}

/// From this position on lie headless events of this kind or, with `None`, records.
#[derive(Event, Clone, Copy)]
#[event(name = "tickwright.bound")]
pub(crate) struct Bound {
    pub(crate) position: u64,
    pub(crate) kind: Option<&'static Kind>,
}
