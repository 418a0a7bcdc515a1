//! A bad link, made from a seed.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::task::Waker;
use std::time::Duration;

use tickwright::Rng;

use crate::transports::contract::check_size;
use crate::{PeerId, SendError, Transport, TransportEvent, TransportStats};

/// What may be on the way to one peer.
const MAX_DELAYED_DATAGRAMS: usize = 4096;
const MAX_DELAYED_STREAM_BYTES: usize = 1 << 20;

/// How bad a link is, in one direction. The default is perfect.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[must_use]
pub struct LinkConditions {
    loss: f32,
    duplication: f32,
    latency: Duration,
    jitter: Duration,
}

impl LinkConditions {
    /// The probability, from 0 to 1, that a datagram is lost.
    pub fn loss(mut self, probability: f32) -> Self {
        self.loss = probability;
        self
    }

    /// The probability, from 0 to 1, that a datagram arrives twice.
    pub fn duplication(mut self, probability: f32) -> Self {
        self.duplication = probability;
        self
    }

    /// The least delay of datagrams and of the stream.
    pub fn latency(mut self, delay: Duration) -> Self {
        self.latency = delay;
        self
    }

    /// The most that a datagram is delayed beyond the latency, evenly at random. This reorders them.
    pub fn jitter(mut self, delay: Duration) -> Self {
        self.jitter = delay;
        self
    }
}

/// What is on the way to one peer.
struct Link {
    /// Its own stream, so that one peer's traffic does not change another's luck.
    rng: Rng,
    /// By time of arrival, and then of sending.
    datagrams: BTreeMap<(Duration, u64), Vec<u8>>,
    stream: BTreeMap<(Duration, u64), Vec<u8>>,
    stream_bytes: usize,
}

/// A transport whose *outgoing* traffic goes over a bad link. Wrap both ends to spoil both ways.
///
/// It sits above the inner transport, so that sees no loss: QUIC's handshake and congestion control
/// are unaffected. The stream is delayed, but stays whole and in order. Delays count from the time
/// given to the last [`update`](Transport::update). With the same seed, calls and times, the results
/// are the same.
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
    seed: Rng,
    links: BTreeMap<PeerId, Link>,
    /// At least those with something on the way.
    busy: BTreeSet<PeerId>,
    now: Duration,
    sent: u64,
    stats: TransportStats,
}

impl<T: Transport> Conditioned<T> {
    /// Wraps a transport none of whose events has been received yet.
    pub fn new(inner: T, conditions: LinkConditions, seed: u64) -> Self {
        Self {
            inner,
            conditions,
            seed: Rng::new(seed),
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
        let conditions = self.conditions;
        if link.rng.chance(conditions.loss) {
            self.stats.dropped += 1;
            return Ok(());
        }
        for _ in 0..=u8::from(link.rng.chance(conditions.duplication)) {
            let jitter = (conditions.jitter / (1 << 16)).saturating_mul(link.rng.below(1 << 16));
            let due = (self.now.saturating_add(conditions.latency)).saturating_add(jitter);
            let is_next = due <= self.now && link.datagrams.is_empty();
            if !is_next || self.inner.send_datagram(peer, datagram).is_err() {
                self.sent += 1;
                link.datagrams.insert((due, self.sent), datagram.to_vec());
                self.busy.insert(peer);
            }
        }
        // At once, so that the inner transport's lack of room shows in `has_room`.
        link.release(&mut self.inner, peer, self.now);
        Ok(())
    }
}

impl Link {
    /// Passes on what is due, as far as `inner` has room for it.
    fn release(&mut self, inner: &mut impl Transport, peer: PeerId, now: Duration) {
        while let Some(first) = self.datagrams.first_entry().filter(|e| e.key().0 <= now)
            && inner.send_datagram(peer, first.get()).is_ok()
        {
            first.remove();
        }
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
                let (datagrams, stream, stream_bytes) = Default::default();
                let rng = self.seed.fork(peer.0);
                self.links.insert(
                    peer,
                    Link {
                        rng,
                        datagrams,
                        stream,
                        stream_bytes,
                    },
                );
            }
            TransportEvent::Closed(peer, _) => self.forget(peer),
            TransportEvent::Datagram(_) | TransportEvent::Stream(_) => {}
        }
        Some(event)
    }

    fn has_room(&mut self, peer: PeerId) -> bool {
        let link = self.links.get(&peer);
        link.is_some_and(|link| link.datagrams.len() < MAX_DELAYED_DATAGRAMS)
            && self.inner.has_room(peer)
    }

    fn send_datagram(&mut self, peer: PeerId, datagram: &[u8]) -> Result<(), SendError> {
        let result = self.delay_datagram(peer, datagram);
        self.stats.count_send(result)
    }

    fn send_stream(&mut self, peer: PeerId, bytes: &[u8]) -> Result<usize, SendError> {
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
        let queues = (self.busy.iter().filter_map(|peer| self.links.get(peer)))
            .flat_map(|link| [&link.datagrams, &link.stream]);
        let dues = queues.filter_map(|queue| queue.first_key_value()?.0.0.checked_sub(self.now));
        self.inner.wait(
            dues.filter(|wait| !wait.is_zero())
                .fold(timeout, Duration::min),
        )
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
