//! A QUIC transport's table of connections.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use quinn_proto::{Connection, ConnectionEvent, ConnectionHandle, Endpoint};
use rayon::ThreadPool;
use rayon::prelude::*;

use super::outbox::Outbox;
use super::peer::{QuicPeer, Work};
use super::socket::Socket;
use crate::protocol::transport::{PeerId, SendError, TransportEvent};
use crate::transports::sockets::config::MIN_PARALLEL_PEERS;

/// More than one share for each thread, so that a late one holds up little.
const SHARES_PER_THREAD: usize = 2;

/// A peer's place in the table is its *slot*.
#[derive(Default)]
pub(super) struct QuicPeers {
    peers: Vec<Option<Box<QuicPeer>>>,
    /// By slot, apart from the peers, so that finding those that are due loads none.
    timeouts: Vec<Option<Instant>>,
    free_slots: Vec<usize>,
    /// The two maps are never iterated, so their order does not matter.
    slots: HashMap<PeerId, usize>,
    /// Quinn reuses its handles, and a newer connection then takes over the entry.
    slots_by_handle: HashMap<ConnectionHandle, usize>,
    /// Peers that may have events. They take turns, so that none can starve the others.
    queue: VecDeque<usize>,
    /// Peers that may need driving, or be finished. The others wait for `earliest_timeout`.
    stirred: Vec<usize>,
    /// No peer's is sooner.
    earliest_timeout: Option<Instant>,
    pool: Option<(Arc<ThreadPool>, Vec<Outbox>)>,
    next_id: u64,
    overflowed_by_finished: u64,
}

fn enqueue(queue: &mut VecDeque<usize>, slot: usize, peer: &mut QuicPeer) {
    if !std::mem::replace(&mut peer.is_queued, true) {
        queue.push_back(slot);
    }
}

fn stir(stirred: &mut Vec<usize>, slot: usize, peer: &mut QuicPeer) {
    if !std::mem::replace(&mut peer.is_stirred, true) {
        stirred.push(slot);
    }
}

impl QuicPeers {
    pub(super) fn new(pool: Option<Arc<ThreadPool>>) -> Self {
        let pool = pool.map(|pool| {
            let shares = 0..SHARES_PER_THREAD * pool.current_num_threads();
            (pool, shares.map(|_| Outbox::default()).collect())
        });
        Self {
            pool,
            ..Self::default()
        }
    }

    pub(super) fn add(&mut self, handle: ConnectionHandle, connection: Connection) -> PeerId {
        let id = PeerId(self.next_id);
        self.next_id += 1;
        let slot = self.free_slots.pop().unwrap_or_else(|| {
            self.peers.push(None);
            self.timeouts.push(None);
            self.peers.len() - 1
        });
        let peer = self.peers[slot].insert(QuicPeer::new(id, handle, connection).into());
        stir(&mut self.stirred, slot, peer);
        self.slots.insert(id, slot);
        self.slots_by_handle.insert(handle, slot);
        id
    }

    fn stirring(&mut self, id: PeerId) -> Option<(usize, &mut QuicPeer)> {
        let slot = *self.slots.get(&id)?;
        let peer = self.peers[slot].as_mut()?;
        stir(&mut self.stirred, slot, peer);
        Some((slot, peer))
    }

    pub(super) fn open(&mut self, id: PeerId) -> Result<&mut QuicPeer, SendError> {
        let peer = self.stirring(id).map(|(_, peer)| peer);
        (peer.filter(|peer| peer.is_open())).ok_or(SendError::NotConnected)
    }

    /// With a pool, the packet waits for `drive` to decrypt it.
    pub(super) fn hand_over(&mut self, handle: ConnectionHandle, event: ConnectionEvent) {
        if let Some(&slot) = self.slots_by_handle.get(&handle)
            && let Some(peer) = &mut self.peers[slot]
        {
            match self.pool {
                Some(_) => peer.arrivals.push(event),
                None => peer.connection.handle_event(event),
            }
            peer.needs_driving = true;
            stir(&mut self.stirred, slot, peer);
            enqueue(&mut self.queue, slot, peer);
        }
    }

    pub(super) fn drive(
        &mut self,
        work: Work,
        endpoint: &mut Endpoint,
        socket: &Socket,
        outbox: &mut Outbox,
    ) {
        let now = socket.clock.now();
        if work == Work::All && self.earliest_timeout.is_some_and(|due| due <= now) {
            self.stir_those_due(now);
        }
        let is_much = self.stirred.len() >= MIN_PARALLEL_PEERS && !socket.is_conditioned();
        match self.pool.as_mut().filter(|_| is_much) {
            Some((pool, outboxes)) => {
                let share = self.peers.len().div_ceil(outboxes.len());
                let shares = self.peers.par_chunks_mut(share).zip(&mut *outboxes);
                pool.install(|| {
                    shares.for_each(|(peers, outbox)| {
                        for peer in peers.iter_mut().flatten().filter(|peer| peer.is_stirred) {
                            peer.drive(work, now, socket, outbox);
                        }
                        socket.send(outbox);
                    })
                });
                let dropped = outboxes
                    .iter_mut()
                    .map(|it| std::mem::take(&mut it.dropped));
                outbox.dropped += dropped.sum::<u64>();
            }
            None => {
                for &slot in &self.stirred {
                    (self.peers[slot].iter_mut())
                        .for_each(|it| it.drive(work, now, socket, outbox));
                }
            }
        }
        socket.send(outbox);
        let mut stirred = std::mem::take(&mut self.stirred);
        stirred.retain(|&slot| self.follow_up(slot, endpoint));
        self.stirred = stirred;
    }

    fn stir_those_due(&mut self, now: Instant) {
        self.earliest_timeout = None;
        for (slot, (timeout, peer)) in self.timeouts.iter().zip(&mut self.peers).enumerate() {
            match (*timeout, peer) {
                (Some(due), Some(peer)) if due <= now => {
                    peer.needs_driving = true;
                    stir(&mut self.stirred, slot, peer);
                }
                _ => self.earliest_timeout = sooner(self.earliest_timeout, *timeout),
            }
        }
    }

    /// Does what only this thread can for a peer that has been driven. Returns whether it stays stirred.
    fn follow_up(&mut self, slot: usize, endpoint: &mut Endpoint) -> bool {
        let Some(peer) = &mut self.peers[slot] else {
            return false;
        };
        if peer.take_news(endpoint) {
            enqueue(&mut self.queue, slot, peer);
        }
        self.timeouts[slot] = peer.timeout;
        self.earliest_timeout = sooner(self.earliest_timeout, peer.timeout);
        peer.is_stirred = peer.needs_driving;
        if !peer.is_finished() {
            return peer.is_stirred;
        }
        self.overflowed_by_finished += peer.overflowed_datagrams();
        self.slots.remove(&peer.id);
        if self.slots_by_handle.get(&peer.handle) == Some(&slot) {
            self.slots_by_handle.remove(&peer.handle);
        }
        self.queue.retain(|&queued| queued != slot);
        self.peers[slot] = None;
        self.timeouts[slot] = None;
        self.free_slots.push(slot);
        false
    }

    pub(super) fn next_event(&mut self, buffer: &mut Vec<u8>) -> Option<TransportEvent> {
        loop {
            let slot = self.queue.pop_front()?;
            let Some(peer) = &mut self.peers[slot] else {
                continue;
            };
            peer.is_queued = false;
            stir(&mut self.stirred, slot, peer);
            if let Some(event) = peer.next_event(buffer) {
                enqueue(&mut self.queue, slot, peer);
                return Some(event);
            }
        }
    }

    pub(super) fn close(&mut self, id: PeerId, reason: &str, socket: &Socket, outbox: &mut Outbox) {
        let now = socket.clock.now();
        if let Some((slot, peer)) = self.stirring(id) {
            // Gives what is queued one chance to leave first.
            peer.drive(Work::All, now, socket, outbox);
            socket.send(outbox);
            peer.close(now, reason);
            if !std::mem::replace(&mut peer.is_queued, true) {
                self.queue.push_back(slot);
            }
        }
    }

    pub(super) fn close_all(&mut self, now: Instant) {
        for (slot, peer) in self.peers.iter_mut().enumerate() {
            if let Some(peer) = peer {
                peer.close(now, "");
                stir(&mut self.stirred, slot, peer);
            }
        }
    }

    /// How long, up to `timeout`, nothing needs doing.
    pub(super) fn patience(&self, now: Instant, timeout: Duration) -> Duration {
        let needs_driving = |&slot: &usize| self.peers[slot].iter().any(|peer| peer.needs_driving);
        if !self.queue.is_empty() || self.stirred.iter().any(needs_driving) {
            return Duration::ZERO;
        }
        (self.earliest_timeout).map_or(timeout, |due| {
            timeout.min(due.saturating_duration_since(now))
        })
    }

    pub(super) fn overflowed_datagrams(&self) -> u64 {
        let peers = self.peers.iter().flatten();
        self.overflowed_by_finished + peers.map(|peer| peer.overflowed_datagrams()).sum::<u64>()
    }
}

fn sooner(one: Option<Instant>, other: Option<Instant>) -> Option<Instant> {
    one.into_iter().chain(other).min()
}
