//! The bad link between QUIC and its socket.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::time::Duration;

use quinn_proto::Transmit;
use tickwright::Rng;

use crate::protocol::transport::LinkConditions;
use crate::transports::bad_path::BadPath;

pub(super) struct BadNetwork {
    pub(super) conditions: LinkConditions,
    rng: Rng,
    /// Only addresses with a packet on the way, so that strangers leave nothing behind.
    paths: BTreeMap<SocketAddr, BadPath<(Transmit, Vec<u8>)>>,
}

impl BadNetwork {
    pub(super) fn new(conditions: LinkConditions, seed: u64) -> Self {
        Self {
            conditions,
            rng: Rng::new(seed),
            paths: BTreeMap::new(),
        }
    }

    /// Returns false if the packet is lost.
    pub(super) fn carry(&mut self, now: Duration, transmit: &Transmit, bytes: &[u8]) -> bool {
        let path = (self.paths.entry(transmit.destination))
            .or_insert_with(|| BadPath::new(Rng::new(self.rng.next_u64())));
        let copy = || (Transmit { ..*transmit }, bytes.to_vec());
        path.carry(self.conditions, now, bytes.len(), || false, copy)
    }

    pub(super) fn release(&mut self, now: Duration, mut send: impl FnMut(&Transmit, &[u8])) {
        self.paths.retain(|_, path| {
            path.release(now, |(transmit, bytes)| {
                send(transmit, bytes);
                true
            });
            !path.is_empty()
        });
    }

    pub(super) fn next_arrival(&self) -> Option<Duration> {
        self.paths.values().filter_map(BadPath::next_arrival).min()
    }
}
