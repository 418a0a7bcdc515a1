//! Packets on their way to the system, gathered so that one call takes many.

use std::ops::Range;

use quinn_proto::Transmit;

/// What one call takes.
pub(super) const MAX_MESSAGES: usize = 64;
/// Little enough to be still in the cache when the system copies it.
const MAX_BYTES: usize = 64 << 10;

/// One packet, or several for one address that the system cuts apart.
pub(super) type Message<'a> = (&'a Transmit, &'a [u8]);

/// Each thread that drives connections has its own.
#[derive(Default)]
pub(super) struct Outbox {
    /// Where quinn builds the next message.
    pub(super) next: Vec<u8>,
    bytes: Vec<u8>,
    messages: Vec<(Transmit, Range<usize>)>,
    /// Packets that the system or a bad link has refused. To QUIC they are like any other that was lost.
    pub(super) dropped: u64,
}

impl Outbox {
    /// Takes what is in `next`. Returns whether it is full.
    pub(super) fn add(&mut self, transmit: Transmit) -> bool {
        let start = self.bytes.len();
        self.bytes.extend_from_slice(&self.next[..transmit.size]);
        self.next.clear();
        self.messages.push((transmit, start..self.bytes.len()));
        self.messages.len() >= MAX_MESSAGES || self.bytes.len() >= MAX_BYTES
    }

    pub(super) fn len(&self) -> usize {
        self.messages.len()
    }

    /// From that place on.
    pub(super) fn messages(&self, first: usize) -> impl Iterator<Item = Message<'_>> {
        let messages = self.messages[first..].iter();
        messages.map(|(transmit, range)| (transmit, &self.bytes[range.clone()]))
    }

    pub(super) fn clear(&mut self) {
        self.bytes.clear();
        self.messages.clear();
    }
}

pub(super) fn packets_in(transmit: &Transmit) -> u64 {
    (transmit.segment_size).map_or(1, |size| transmit.size.div_ceil(size) as u64)
}
