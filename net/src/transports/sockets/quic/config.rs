//! Quinn's settings.

use std::sync::Arc;
use std::time::Duration;

use quinn_proto::{TransportConfig, VarInt};

use crate::transports::SocketConfig;

/// What may be sent between two flushes. Quinn's default of 1 MiB is many seconds of stale state on a slow link.
const DATAGRAM_SEND_BYTES: usize = 16 << 10;
const DATAGRAM_RECEIVE_BYTES: usize = 256 << 10;
const STREAM_WINDOW_BYTES: u32 = 1 << 20;
/// With quinn's guess of 333 ms, each packet that a handshake loses costs a second or more.
const FIRST_ROUND_TRIP: Duration = Duration::from_millis(100);
/// A round's packets leave together, so a little jitter lets many overtake one. Its age tells if it is lost.
const MAX_OVERTAKING_PACKETS: u32 = 32;

impl SocketConfig {
    pub(super) fn transport(&self) -> Arc<TransportConfig> {
        let mut transport = TransportConfig::default();
        transport
            .max_idle_timeout(Some(
                VarInt::from_u32(self.idle_timeout.as_millis() as u32).into(),
            ))
            .keep_alive_interval(Some(self.idle_timeout / 4))
            .initial_rtt(FIRST_ROUND_TRIP)
            .packet_threshold(MAX_OVERTAKING_PACKETS)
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
