//! The record that numbers a push, where several rings are merged.

use crate::event::Event;

/// Heads each push into a pool of rings. No host can name the type, so none can forge one.
#[derive(Event, Clone, Copy)]
#[event(name = "tickwright.ticket")]
pub(crate) struct Ticket {
    pub(crate) number: u64,
    /// The length of the records that follow.
    pub(crate) words: usize,
}
