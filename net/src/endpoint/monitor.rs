//! An endpoint's figures, for other threads to read.

use std::sync::Arc;

use parking_lot::Mutex;
use tickwright::Side;

use super::Endpoint;
use crate::protocol::connection::ConnectionStats;
use crate::protocol::ghosts::Traffic;

/// Reads an endpoint's figures from any thread. The inspector's `InspectorConfig::network` takes one.
#[derive(Clone, Debug, Default)]
pub struct Monitor(Arc<Mutex<Arc<Overview>>>);

impl Monitor {
    /// The newest figures, which the endpoint renews once a second. It takes a lock that the endpoint holds for one swap.
    pub fn read(&self) -> Arc<Overview> {
        self.0.lock().clone()
    }
}

/// How all of an endpoint's connections are doing.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Overview {
    /// Those that are established.
    pub connections: Vec<PeerOverview>,
    /// The sum over those, and over all that have ended.
    pub totals: Totals,
    /// As [`Endpoint::traffic`].
    pub traffic: Vec<Traffic>,
    /// Clients that wait for their [tickets](crate::Ticket), or have left those unanswered.
    pub tickets: usize,
    /// As [`Endpoint::errors`].
    pub errors: u64,
}

/// One connection in an [`Overview`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct PeerOverview {
    /// The other side.
    pub peer: Side,
    /// Whether it is [without a link](crate::Interrupted).
    pub is_interrupted: bool,
    /// Its figures.
    pub stats: ConnectionStats,
}

/// Counts over many connections, each as in [`ConnectionStats`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Totals {
    /// The connections that have been established.
    pub connections: u64,
    /// Packets sent.
    pub packets_sent: u64,
    /// Those of them that were lost.
    pub packets_lost: u64,
    /// Packets received.
    pub packets_received: u64,
    /// Bytes sent.
    pub bytes_sent: u64,
    /// Bytes received.
    pub bytes_received: u64,
    /// RPCs dropped.
    pub rpcs_dropped: u64,
}

impl Totals {
    pub(super) fn add(&mut self, stats: &ConnectionStats) {
        self.connections += 1;
        self.packets_sent += stats.packets_sent;
        self.packets_lost += stats.packets_lost;
        self.packets_received += stats.packets_received;
        self.bytes_sent += stats.bytes_sent;
        self.bytes_received += stats.bytes_received;
        self.rpcs_dropped += stats.rpcs_dropped;
    }
}

impl Endpoint {
    /// A way to its figures that outlasts [`spawn`](Self::spawn). While there is one, the endpoint allocates once a second.
    pub fn monitor(&self) -> Monitor {
        self.monitor.clone()
    }

    pub(super) fn renew_overview(&self) {
        if Arc::strong_count(&self.monitor.0) == 1 {
            return;
        }
        let mut totals = self.ended_totals;
        let connections = self.peers().filter_map(|peer| {
            Some(PeerOverview {
                peer,
                is_interrupted: !self.connection(peer)?.is_linked(),
                stats: self.stats(peer).inspect(|stats| totals.add(stats))?,
            })
        });
        let overview = Arc::new(Overview {
            connections: connections.collect(),
            totals,
            traffic: self.traffic().collect(),
            tickets: self.shared.tickets.len(),
            errors: self.errors,
        });
        let _older = std::mem::replace(&mut *self.monitor.0.lock(), overview);
    }
}
