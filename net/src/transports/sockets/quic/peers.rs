//! A QUIC transport's table of connections.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use quinn_proto::{Connection, ConnectionEvent, ConnectionHandle, Endpoint};

use super::peer::Peer;
use super::socket::Socket;
use crate::{PeerId, SendError, TransportEvent};

#[derive(Default)]
pub(super) struct Peers {
    by_id: BTreeMap<PeerId, Peer>,
    /// Quinn reuses its handles, and a newer connection then takes over the entry.
    ids: BTreeMap<ConnectionHandle, PeerId>,
    /// Peers that may have events. They take turns, so that none can starve the others.
    queue: VecDeque<PeerId>,
    next_id: u64,
    overflowed_by_finished: u64,
}

fn enqueue(queue: &mut VecDeque<PeerId>, id: PeerId, peer: &mut Peer) {
    if !std::mem::replace(&mut peer.is_queued, true) {
        queue.push_back(id);
    }
}

impl Peers {
    pub(super) fn add(&mut self, handle: ConnectionHandle, connection: Connection) -> PeerId {
        let id = PeerId(self.next_id);
        self.next_id += 1;
        self.by_id.insert(id, Peer::new(handle, connection));
        self.ids.insert(handle, id);
        id
    }

    pub(super) fn open(&mut self, id: PeerId) -> Result<&mut Peer, SendError> {
        (self.by_id.get_mut(&id).filter(|peer| peer.is_open())).ok_or(SendError::NotConnected)
    }

    pub(super) fn hand_over(&mut self, handle: ConnectionHandle, event: ConnectionEvent) {
        if let Some(&id) = self.ids.get(&handle)
            && let Some(peer) = self.by_id.get_mut(&id)
        {
            peer.connection.handle_event(event);
            peer.needs_driving = true;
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
        self.by_id.retain(|&id, peer| {
            if peer.drive(now, endpoint, socket, buffer) {
                enqueue(&mut self.queue, id, peer);
            }
            let is_finished = peer.is_finished();
            if is_finished {
                self.overflowed_by_finished += peer.overflowed_datagrams();
            }
            !is_finished
        });
    }

    pub(super) fn next_event(&mut self, buffer: &mut Vec<u8>) -> Option<TransportEvent> {
        loop {
            let id = self.queue.pop_front()?;
            let Some(peer) = self.by_id.get_mut(&id) else {
                continue;
            };
            peer.is_queued = false;
            if let Some(event) = peer.next_event(id, buffer) {
                enqueue(&mut self.queue, id, peer);
                return Some(event);
            }
        }
    }

    pub(super) fn close(&mut self, id: PeerId, reason: &str) {
        if let Some(peer) = self.by_id.get_mut(&id) {
            peer.close(reason);
            enqueue(&mut self.queue, id, peer);
        }
    }

    pub(super) fn close_all(&mut self) {
        self.by_id.values_mut().for_each(|peer| peer.close(""));
    }

    /// How long, up to `timeout`, nothing needs doing.
    pub(super) fn patience(&self, now: Instant, timeout: Duration) -> Duration {
        let waits =
            self.by_id
                .values()
                .filter_map(|peer| match peer.is_queued || peer.needs_driving {
                    true => Some(Duration::ZERO),
                    false => Some(peer.timeout?.saturating_duration_since(now)),
                });
        waits.fold(timeout, Duration::min)
    }

    pub(super) fn overflowed_datagrams(&self) -> u64 {
        self.overflowed_by_finished
            + self
                .by_id
                .values()
                .map(Peer::overflowed_datagrams)
                .sum::<u64>()
    }
}
