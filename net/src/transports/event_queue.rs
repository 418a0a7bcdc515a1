//! A queue of a transport's events, with their bytes.

use std::collections::VecDeque;

use crate::protocol::transport::TransportEvent;

#[derive(Default)]
pub(crate) struct EventQueue {
    /// Each event, and how many of `bytes` are its own.
    pub(super) events: VecDeque<(TransportEvent, usize)>,
    bytes: VecDeque<u8>,
}

impl EventQueue {
    pub(crate) fn post(&mut self, event: TransportEvent, bytes: &[u8]) {
        self.events.push_back((event, bytes.len()));
        self.bytes.extend(bytes);
    }

    pub(crate) fn size_bytes(&self) -> usize {
        self.bytes.len() + self.events.len() * size_of::<(TransportEvent, usize)>()
    }

    /// The event's bytes replace those in `buffer`.
    pub(crate) fn take(&mut self, buffer: &mut Vec<u8>) -> Option<TransportEvent> {
        buffer.clear();
        let (event, len) = self.events.pop_front()?;
        let (front, back) = self.bytes.as_slices();
        buffer.extend(&front[..len.min(front.len())]);
        buffer.extend(&back[..len - buffer.len()]);
        self.bytes.drain(..len);
        Some(event)
    }
}
