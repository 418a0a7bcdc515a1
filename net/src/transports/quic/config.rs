//! A QUIC transport's settings.

use std::sync::Arc;
use std::time::Duration;

use quinn_proto::{TransportConfig, VarInt};

/// Quinn's default is 1 MiB, which on a slow link is many seconds of stale game state.
const DATAGRAM_SEND_BYTES: usize = 16 << 10;
const DATAGRAM_RECEIVE_BYTES: usize = 256 << 10;
const STREAM_WINDOW_BYTES: u32 = 1 << 20;

/// The settings of a [`QuicTransport`](crate::QuicTransport).
#[derive(Clone, Debug)]
#[must_use]
pub struct QuicConfig {
    pub(super) max_peers: usize,
    idle_timeout: Duration,
}

impl Default for QuicConfig {
    fn default() -> Self {
        Self {
            max_peers: 1024,
            idle_timeout: Duration::from_secs(10),
        }
    }
}

impl QuicConfig {
    /// The number of connections at which a server refuses more. The default is 1,024.
    pub fn max_peers(mut self, peers: usize) -> Self {
        self.max_peers = peers;
        self
    }

    /// The silence that ends a connection or an attempt at one; the shorter of the two sides' holds.
    /// The default is 10 s, and it is kept from 10 ms to a day. An idle connection is kept alive.
    pub fn idle_timeout(mut self, timeout: Duration) -> Self {
        self.idle_timeout = timeout.clamp(Duration::from_millis(10), Duration::from_secs(86_400));
        self
    }

    pub(super) fn transport(&self) -> Arc<TransportConfig> {
        let mut transport = TransportConfig::default();
        transport
            .max_idle_timeout(Some(
                VarInt::from_u32(self.idle_timeout.as_millis() as u32).into(),
            ))
            .keep_alive_interval(Some(self.idle_timeout / 4))
            .datagram_send_buffer_size(DATAGRAM_SEND_BYTES)
            .datagram_receive_buffer_size(Some(DATAGRAM_RECEIVE_BYTES))
            .congestion_controller_factory(Arc::new(super::congestion::Factory))
            .max_concurrent_bidi_streams(0_u8.into())
            .max_concurrent_uni_streams(1_u8.into())
            .stream_receive_window(STREAM_WINDOW_BYTES.into())
            .receive_window(STREAM_WINDOW_BYTES.into())
            .send_window(STREAM_WINDOW_BYTES.into());
        Arc::new(transport)
    }
}
