//! A QUIC transport's table of connections.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use quinn_proto::{Connection, ConnectionEvent, ConnectionHandle, Endpoint};

use super::peer::QuicPeer;
use super::socket::Socket;
use crate::protocol::transport::{PeerId, SendError, TransportEvent};

#[derive(Default)]
pub(super) struct QuicPeers {
    by_id: BTreeMap<PeerId, QuicPeer>,
    /// Quinn reuses its handles, and a newer connection then takes over the entry.
    ids: BTreeMap<ConnectionHandle, PeerId>,
    /// Peers that may have events. They take turns, so that none can starve the others.
    queue: VecDeque<PeerId>,
    /// Peers that may need driving, or be finished. The others wait for `earliest_timeout`.
    stirred: Vec<PeerId>,
    /// No peer's is sooner.
    earliest_timeout: Option<Instant>,
    next_id: u64,
    overflowed_by_finished: u64,
}

fn enqueue(queue: &mut VecDeque<PeerId>, id: PeerId, peer: &mut QuicPeer) {
    if !std::mem::replace(&mut peer.is_queued, true) {
        queue.push_back(id);
    }
}

fn stir(stirred: &mut Vec<PeerId>, id: PeerId, peer: &mut QuicPeer) {
    if !std::mem::replace(&mut peer.is_stirred, true) {
        stirred.push(id);
    }
}

impl QuicPeers {
    pub(super) fn add(&mut self, handle: ConnectionHandle, connection: Connection) -> PeerId {
        let id = PeerId(self.next_id);
        self.next_id += 1;
        let peer = self
            .by_id
            .entry(id)
            .or_insert(QuicPeer::new(handle, connection));
        stir(&mut self.stirred, id, peer);
        self.ids.insert(handle, id);
        id
    }

    pub(super) fn open(&mut self, id: PeerId) -> Result<&mut QuicPeer, SendError> {
        let peer = self.by_id.get_mut(&id).filter(|peer| peer.is_open());
        let peer = peer.ok_or(SendError::NotConnected)?;
        stir(&mut self.stirred, id, peer);
        Ok(peer)
    }

    pub(super) fn hand_over(&mut self, handle: ConnectionHandle, event: ConnectionEvent) {
        if let Some(&id) = self.ids.get(&handle)
            && let Some(peer) = self.by_id.get_mut(&id)
        {
            peer.connection.handle_event(event);
            peer.needs_driving = true;
            stir(&mut self.stirred, id, peer);
            enqueue(&mut self.queue, id, peer);
        }
    }

    pub(super) fn drive(
        &mut self,
        now: Instant,
        endpoint: &mut Endpoint,
        socket: &mut Socket,
        buffer: &mut Vec<u8>,
    ) {
        if self.earliest_timeout.is_some_and(|due| due <= now) {
            self.earliest_timeout = None;
            self.stir_all();
        }
        for id in self.stirred.drain(..) {
            let Some(peer) = self.by_id.get_mut(&id) else {
                continue;
            };
            peer.is_stirred = false;
            if peer.drive(now, endpoint, socket, buffer) {
                enqueue(&mut self.queue, id, peer);
            }
            self.earliest_timeout = self.earliest_timeout.into_iter().chain(peer.timeout).min();
            if peer.is_finished() {
                self.overflowed_by_finished += peer.overflowed_datagrams();
                self.by_id.remove(&id);
                self.queue.retain(|&queued| queued != id);
            }
        }
    }

    fn stir_all(&mut self) {
        (self.by_id.iter_mut()).for_each(|(&id, peer)| stir(&mut self.stirred, id, peer));
    }

    pub(super) fn next_event(&mut self, buffer: &mut Vec<u8>) -> Option<TransportEvent> {
        loop {
            let id = self.queue.pop_front()?;
            let Some(peer) = self.by_id.get_mut(&id) else {
                continue;
            };
            peer.is_queued = false;
            stir(&mut self.stirred, id, peer);
            if let Some(event) = peer.next_event(id, buffer) {
                enqueue(&mut self.queue, id, peer);
                return Some(event);
            }
        }
    }

    pub(super) fn close(&mut self, now: Instant, id: PeerId, reason: &str) {
        if let Some(peer) = self.by_id.get_mut(&id) {
            peer.close(now, reason);
            stir(&mut self.stirred, id, peer);
            enqueue(&mut self.queue, id, peer);
        }
    }

    pub(super) fn close_all(&mut self, now: Instant) {
        self.by_id.values_mut().for_each(|peer| peer.close(now, ""));
        self.stir_all();
    }

    /// How long, up to `timeout`, nothing needs doing.
    pub(super) fn patience(&self, now: Instant, timeout: Duration) -> Duration {
        let needs_driving = |id| self.by_id.get(id).is_some_and(|peer| peer.needs_driving);
        if !self.queue.is_empty() || self.stirred.iter().any(needs_driving) {
            return Duration::ZERO;
        }
        (self.earliest_timeout).map_or(timeout, |due| {
            timeout.min(due.saturating_duration_since(now))
        })
    }

    pub(super) fn overflowed_datagrams(&self) -> u64 {
        self.overflowed_by_finished
            + self
                .by_id
                .values()
                .map(QuicPeer::overflowed_datagrams)
                .sum::<u64>()
    }
}
