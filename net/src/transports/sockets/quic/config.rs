//! Quinn's settings.

use std::sync::Arc;

use quinn_proto::{TransportConfig, VarInt};

use crate::SocketConfig;

/// Quinn's default is 1 MiB, which on a slow link is many seconds of stale game state.
const DATAGRAM_SEND_BYTES: usize = 16 << 10;
const DATAGRAM_RECEIVE_BYTES: usize = 256 << 10;
const STREAM_WINDOW_BYTES: u32 = 1 << 20;

impl SocketConfig {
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
