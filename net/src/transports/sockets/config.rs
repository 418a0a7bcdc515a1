//! The settings of the transports that have sockets.

use std::sync::Arc;
use std::time::Duration;

use rayon::ThreadPool;

/// With fewer peers to serve at once, waking a pool takes longer than serving them.
pub(super) const MIN_PARALLEL_PEERS: usize = 32;

/// The settings of a QUIC or a TCP transport.
#[derive(Clone, Debug)]
#[must_use]
pub struct SocketConfig {
    pub(super) max_peers: usize,
    pub(super) idle_timeout: Duration,
    pub(super) fallback_delay: Duration,
    pub(super) pool: Option<Arc<ThreadPool>>,
}

impl Default for SocketConfig {
    fn default() -> Self {
        Self {
            max_peers: 1024,
            idle_timeout: Duration::from_secs(10),
            fallback_delay: Duration::from_secs(1),
            pool: None,
        }
    }
}

impl SocketConfig {
    /// The number of connections at which a server refuses more, for each protocol. The default is 1,024.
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

    /// Spreads the peers' encryption and sending over this pool, whenever 32 or more have something to do. It may be
    /// the [endpoint's](crate::EndpointBuilder::pool).
    pub fn pool(mut self, pool: Arc<ThreadPool>) -> Self {
        self.pool = Some(pool);
        self
    }

    /// How long a [`DualClient`](crate::DualClient) waits for QUIC before it tries TCP too. The default is 1 s.
    pub fn fallback_delay(mut self, delay: Duration) -> Self {
        self.fallback_delay = delay;
        self
    }
}
