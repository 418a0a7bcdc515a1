//! The faults that a transport can be asked to imitate.

use std::time::Duration;

/// How bad a link is, in one direction. The default is perfect.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[must_use]
pub struct LinkConditions {
    pub(crate) loss: f32,
    pub(crate) duplication: f32,
    pub(crate) latency: Duration,
    pub(crate) jitter: Duration,
    /// Bytes a second, and the longest wait in its queue.
    pub(crate) bottleneck: Option<(u32, Duration)>,
}

impl LinkConditions {
    /// The probability, from 0 to 1, that a datagram is lost.
    pub fn loss(mut self, probability: f32) -> Self {
        self.loss = probability;
        self
    }

    /// The probability, from 0 to 1, that a datagram arrives twice.
    pub fn duplication(mut self, probability: f32) -> Self {
        self.duplication = probability;
        self
    }

    /// The least delay of datagrams and of the stream.
    pub fn latency(mut self, delay: Duration) -> Self {
        self.latency = delay;
        self
    }

    /// The most that a datagram is delayed beyond the latency, evenly at random. This reorders them.
    pub fn jitter(mut self, delay: Duration) -> Self {
        self.jitter = delay;
        self
    }

    /// Datagrams queue for a line of this speed, and one that would wait longer than `max_wait` is lost.
    /// Zero bytes count as one.
    pub fn bottleneck(mut self, bytes_per_second: u32, max_wait: Duration) -> Self {
        self.bottleneck = Some((bytes_per_second.max(1), max_wait));
        self
    }
}
