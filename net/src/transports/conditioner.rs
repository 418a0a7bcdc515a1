//! A transport behind a bad link, made from a seed.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::task::Waker;
use std::time::Duration;

use tickwright::Rng;

use super::bad_path::BadPath;
use crate::protocol::transport::{
    Destination, LineId, LinkConditions, PeerId, SendError, Transport, TransportEvent,
    TransportStats, check_size,
};

const MAX_DELAYED_STREAM_BYTES: usize = 1 << 20;

/// What is on the way to one peer, above the inner transport.
struct DelayedPeer {
    datagrams: BadPath<Vec<u8>>,
    /// By time of arrival, and then of sending.
    stream: BTreeMap<(Duration, u64), Vec<u8>>,
    stream_bytes: usize,
}

/// A transport whose *outgoing* traffic goes over a bad link. Wrap both ends to spoil both ways.
///
/// With QUIC the bad link lies below the protocol. It spoils UDP packets, so the handshake, the stream and
/// congestion control all meet it, as on a real network.
///
/// With any other transport it lies above. It spoils datagrams, while the stream is only delayed. Delays
/// then count from the time given to the last [`update`](Transport::update), and the same seed, calls and
/// times give the same results.
///
/// ```
/// # use std::time::Duration;
/// # use tickwright_net::{Conditioned, LinkConditions, MemoryTransport};
/// let bad = LinkConditions::default().latency(Duration::from_millis(75)).loss(0.05);
/// let [mut server, mut client] = [1, 2].map(|seed| Conditioned::new(MemoryTransport::new(), bad, seed));
/// client.inner_mut().connect(&server.inner_mut().address());
/// ```
pub struct Conditioned<T> {
    inner: T,
    conditions: LinkConditions,
    seed: u64,
    links: BTreeMap<PeerId, DelayedPeer>,
    /// Every peer with something on the way, and perhaps others.
    busy: BTreeSet<PeerId>,
    now: Duration,
    sent: u64,
    stats: TransportStats,
}

impl<T: Transport> Conditioned<T> {
    /// Wraps a transport none of whose events has been received yet.
    pub fn new(mut inner: T, conditions: LinkConditions, seed: u64) -> Self {
        inner.condition_packets(conditions, seed);
        Self {
            inner,
            conditions,
            seed,
            links: BTreeMap::new(),
            busy: BTreeSet::new(),
            now: Duration::ZERO,
            sent: 0,
            stats: TransportStats::default(),
        }
    }

    /// Changes the link for what is sent from now on.
    pub fn set_conditions(&mut self, conditions: LinkConditions) {
        self.conditions = conditions;
        self.inner.condition_packets(conditions, self.seed);
    }

    /// The transport underneath, for example to connect it.
    pub fn inner_mut(&mut self) -> &mut T {
        &mut self.inner
    }

    fn forget(&mut self, peer: PeerId) {
        let link = self.links.remove(&peer);
        self.stats.dropped += link.map_or(0, |link| link.datagrams.len() as u64);
    }

    fn delay_datagram(&mut self, peer: PeerId, datagram: &[u8]) -> Result<(), SendError> {
        check_size(datagram)?;
        let has_room = self.has_room(peer);
        let link = self.links.get_mut(&peer).ok_or(SendError::NotConnected)?;
        if !has_room {
            return Err(SendError::Congested);
        }
        let is_on_its_way = link.datagrams.carry(
            self.conditions,
            self.now,
            datagram.len(),
            || self.inner.send_datagram(peer, datagram).is_ok(),
            || datagram.to_vec(),
        );
        if !is_on_its_way {
            self.stats.dropped += 1;
            return Ok(());
        }
        if !link.datagrams.is_empty() {
            self.busy.insert(peer);
        }
        // At once, so that the inner transport's lack of room shows in `has_room`.
        link.release(&mut self.inner, peer, self.now);
        Ok(())
    }
}

impl DelayedPeer {
    /// Passes on what is due, as far as `inner` has room for it.
    fn release(&mut self, inner: &mut impl Transport, peer: PeerId, now: Duration) {
        (self.datagrams).release(now, |datagram| inner.send_datagram(peer, datagram).is_ok());
        while let Some(mut first) = self.stream.first_entry().filter(|e| e.key().0 <= now) {
            let taken = inner.send_stream(peer, first.get()).unwrap_or(0);
            self.stream_bytes -= taken;
            first.get_mut().drain(..taken);
            if !first.get().is_empty() {
                break;
            }
            first.remove();
        }
    }
}

impl<T: Transport> Conditioned<T> {
    /// Passes on what is due.
    fn release(&mut self, now: Duration) {
        self.now = self.now.max(now);
        self.busy.retain(|&peer| {
            self.links.get_mut(&peer).is_some_and(|link| {
                link.release(&mut self.inner, peer, self.now);
                !link.datagrams.is_empty() || !link.stream.is_empty()
            })
        });
    }
}

impl<T: Transport> Transport for Conditioned<T> {
    fn update(&mut self, now: Duration) -> io::Result<()> {
        self.release(now);
        self.inner.update(now)
    }

    fn flush(&mut self, now: Duration) -> io::Result<()> {
        self.release(now);
        self.inner.flush(now)
    }

    fn receive(&mut self, buffer: &mut Vec<u8>) -> Option<TransportEvent> {
        let event = self.inner.receive(buffer)?;
        match event {
            TransportEvent::Connected(peer) => {
                let link = DelayedPeer {
                    datagrams: BadPath::new(Rng::new(self.seed).fork(peer.0)),
                    stream: BTreeMap::new(),
                    stream_bytes: 0,
                };
                self.links.insert(peer, link);
            }
            TransportEvent::Closed(peer, _) => self.forget(peer),
            TransportEvent::Datagram(_) | TransportEvent::Stream(_) => {}
        }
        Some(event)
    }

    fn has_room(&mut self, peer: PeerId) -> bool {
        (self.links.get(&peer)).is_some_and(|link| link.datagrams.has_room())
            && self.inner.has_room(peer)
    }

    fn send_datagram(&mut self, peer: PeerId, datagram: &[u8]) -> Result<(), SendError> {
        let result = match self.inner.conditions_packets_of(peer) {
            true => self.inner.send_datagram(peer, datagram),
            false => self.delay_datagram(peer, datagram),
        };
        self.stats.count_send(result)
    }

    fn send_stream(&mut self, peer: PeerId, bytes: &[u8]) -> Result<usize, SendError> {
        if self.inner.conditions_packets_of(peer) {
            return self.inner.send_stream(peer, bytes);
        }
        let link = self.links.get_mut(&peer).ok_or(SendError::NotConnected)?;
        let len = bytes
            .len()
            .min(MAX_DELAYED_STREAM_BYTES - link.stream_bytes);
        if len > 0 {
            // Never ahead of earlier bytes, even if the latency has fallen.
            let earliest = link
                .stream
                .last_key_value()
                .map_or(self.now, |(key, _)| key.0);
            let due = self
                .now
                .saturating_add(self.conditions.latency)
                .max(earliest);
            self.sent += 1;
            link.stream.insert((due, self.sent), bytes[..len].to_vec());
            link.stream_bytes += len;
            self.busy.insert(peer);
            link.release(&mut self.inner, peer, self.now);
        }
        Ok(len)
    }

    fn close(&mut self, peer: PeerId, reason: &str) {
        if let Some(link) = self.links.get_mut(&peer) {
            link.release(&mut self.inner, peer, self.now);
        }
        self.forget(peer);
        self.inner.close(peer, reason);
    }

    fn wait(&mut self, timeout: Duration) -> io::Result<()> {
        // What is due and still here waits for room, which the inner transport notices.
        let arrivals =
            (self.busy.iter().filter_map(|peer| self.links.get(peer))).flat_map(|link| {
                let stream = link.stream.first_key_value().map(|(&(due, _), _)| due);
                [link.datagrams.next_arrival(), stream]
            });
        let dues = arrivals.filter_map(|due| due?.checked_sub(self.now));
        self.inner.wait(
            dues.filter(|wait| !wait.is_zero())
                .fold(timeout, Duration::min),
        )
    }

    fn dial(&mut self, destination: Destination<'_>) -> io::Result<PeerId> {
        self.inner.dial(destination)
    }

    fn line_id(&self) -> Option<LineId> {
        self.inner.line_id()
    }

    fn waker(&self) -> Waker {
        self.inner.waker()
    }

    fn stats(&self) -> TransportStats {
        let inner = self.inner.stats();
        TransportStats {
            datagrams_received: inner.datagrams_received,
            dropped: self.stats.dropped + inner.dropped,
            ..self.stats
        }
    }
}

impl<T> std::fmt::Debug for Conditioned<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Conditioned")
            .field(&self.conditions)
            .finish()
    }
}
