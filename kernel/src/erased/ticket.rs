//! The record that numbers a run of pushes, where several rings are merged.

use crate::event::Event;

/// It travels in a ring of its own, beside the ring that holds the run.
#[derive(Event, Clone, Copy)]
#[event(name = "tickwright.ticket")]
pub(crate) struct Ticket {
    pub(crate) number: u64,
    /// The position of the run's first record.
    pub(crate) start: u64,
}
