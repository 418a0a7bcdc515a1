//! A client that falls back to TCP.

use std::collections::VecDeque;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::task::Waker;
use std::time::{Duration, Instant};

use super::destination::{PinnedServer, resolve};
use crate::protocol::transport::{
    CloseReason, Destination, LinkConditions, PeerId, SendError, Transport, TransportEvent,
    TransportStats, check_size,
};
use crate::transports::{Fingerprint, QuicTransport, SocketConfig, TcpTransport};

/// The server, to a QUIC transport, of which each connection has its own.
const QUIC_PEER: PeerId = PeerId(0);

/// What carries a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Protocol {
    /// QUIC, over UDP.
    Quic,
    /// TLS over TCP.
    Tcp,
}

/// One connection at a time, the first of which is peer 0: over QUIC, or over TCP where UDP is blocked.
///
/// If QUIC has had no answer after the [fallback delay](SocketConfig::fallback_delay), it tries TCP too,
/// on the same port number and with the same pin, and keeps whichever connects first. A server that
/// answers over QUIC with a refusal or the wrong certificate is not asked again. If QUIC gets no
/// answer at all and TCP fails too, the reason is TCP's, once QUIC has timed out.
///
/// ```
/// # use tickwright::Kernel;
/// # use tickwright_net::{DualClient, DualServer, Endpoint, Established, Identity, Schema, SocketConfig};
/// # let identity = Identity::generate()?;
/// # let server = DualServer::listen("127.0.0.1:0".parse()?, &identity, SocketConfig::default())?;
/// # let (address, fingerprint) = (server.local_address()?, identity.fingerprint());
/// // The server's operator tells the address, and the fingerprint of its `Identity`.
/// let link = DualClient::connect(address, fingerprint, SocketConfig::default())?;
///
/// let mut kernel = Kernel::<()>::builder().build()?;
/// kernel.on(|_, joined: &Established| println!("we are {:?}", joined.client));
/// let network = Endpoint::builder(Schema::new()).client(&mut kernel)?.spawn(link)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct DualClient {
    /// `None` once it has failed or lost.
    quic: Option<QuicTransport>,
    /// Does the waiting for both.
    tcp: TcpTransport,
    /// What that calls the server, once it has been asked to connect.
    tcp_peer: Option<PeerId>,
    server: PinnedServer,
    /// What the host calls it.
    peer: PeerId,
    config: SocketConfig,
    conditions: Option<(LinkConditions, u64)>,
    fallback: Fallback,
    winner: Option<Protocol>,
    has_told_end: bool,
    /// What races have decided, and the ends of connections that were given up, until they are received.
    outcomes: VecDeque<TransportEvent>,
    stats: TransportStats,
}

#[derive(Debug, PartialEq)]
enum Fallback {
    Due(Option<Instant>),
    Trying,
    Failed(CloseReason),
    /// The race is over.
    Done,
}

impl DualClient {
    /// Starts connecting. The outcome arrives as an event.
    ///
    /// # Errors
    /// The system has no descriptors left.
    pub fn connect(server: SocketAddr, pin: Fingerprint, config: SocketConfig) -> io::Result<Self> {
        let mut client = Self {
            quic: None,
            tcp: TcpTransport::new(config.clone())?,
            tcp_peer: None,
            server: (server, pin),
            peer: PeerId(0),
            config,
            conditions: None,
            fallback: Fallback::Done,
            winner: None,
            has_told_end: false,
            outcomes: VecDeque::new(),
            stats: TransportStats::default(),
        };
        client.start_race();
        Ok(client)
    }

    /// Each race has a new UDP socket, since the old one's network may be gone.
    fn start_race(&mut self) {
        let ((server, pin), config) = (self.server, self.config.clone());
        self.fallback = Fallback::Due(Instant::now().checked_add(config.fallback_delay));
        let own: IpAddr = match server.ip() {
            ip if ip.is_loopback() => ip,
            IpAddr::V4(_) => Ipv4Addr::UNSPECIFIED.into(),
            IpAddr::V6(_) => Ipv6Addr::UNSPECIFIED.into(),
        };
        // A system may forbid UDP sockets altogether.
        let (address, poller) = (SocketAddr::new(own, 0), Some(&self.tcp.poller));
        let quic = QuicTransport::open(address, None, config, poller);
        self.quic = (quic.and_then(|mut quic| quic.connect(server, pin).map(|_| quic))).ok();
        if let Some((conditions, seed)) = self.conditions {
            self.condition_packets(conditions, seed);
        }
    }

    /// What carries the connection, once there is one.
    pub fn protocol(&self) -> Option<Protocol> {
        self.winner
    }

    fn race(&mut self) {
        use TransportEvent::{Closed, Connected};
        match self
            .quic
            .as_mut()
            .and_then(|quic| quic.receive(&mut Vec::new()))
        {
            Some(Connected(_)) => return self.decide(Ok(Protocol::Quic)),
            Some(Closed(_, reason @ (CloseReason::Refused | CloseReason::WrongCertificate))) => {
                return self.decide(Err(reason));
            }
            Some(_) => self.quic = None,
            None => {}
        }
        if let Fallback::Due(due) = self.fallback
            && (self.quic.is_none() || due.is_some_and(|due| due <= Instant::now()))
        {
            self.fallback = match self.tcp.connect(self.server.0, self.server.1) {
                Ok(peer) => {
                    self.tcp_peer = Some(peer);
                    Fallback::Trying
                }
                Err(error) => Fallback::Failed(CloseReason::Failed(error.to_string())),
            };
        }
        match self.tcp.receive(&mut Vec::new()) {
            Some(Connected(_)) => return self.decide(Ok(Protocol::Tcp)),
            Some(Closed(_, reason)) => self.fallback = Fallback::Failed(reason),
            _ => {}
        }
        if let (None, Fallback::Failed(reason)) = (&self.quic, &self.fallback) {
            self.decide(Err(reason.clone()));
        }
    }

    /// Keeps the winner, if there is one, and drops the rest.
    fn decide(&mut self, outcome: Result<Protocol, CloseReason>) {
        self.winner = outcome.as_ref().ok().copied();
        self.outcomes.push_back(match outcome {
            Ok(_) => TransportEvent::Connected(self.peer),
            Err(reason) => TransportEvent::Closed(self.peer, reason),
        });
        self.fallback = Fallback::Done;
        if self.winner != Some(Protocol::Quic) {
            self.stats = self.stats();
            self.quic = None;
        }
        if self.winner != Some(Protocol::Tcp) {
            (self.tcp_peer.take().into_iter()).for_each(|peer| self.tcp.close(peer, ""));
            while self.tcp.receive(&mut Vec::new()).is_some() {}
        }
    }

    /// With what it calls the server.
    fn carrier(&mut self, peer: PeerId) -> Result<(&mut dyn Transport, PeerId), SendError> {
        match (self.winner, &mut self.quic, self.tcp_peer) {
            _ if peer != self.peer => Err(SendError::NotConnected),
            (Some(Protocol::Quic), Some(quic), _) => Ok((quic, QUIC_PEER)),
            (Some(Protocol::Tcp), _, Some(server)) => Ok((&mut self.tcp, server)),
            _ => Err(SendError::NotConnected),
        }
    }
}

impl Transport for DualClient {
    fn update(&mut self, now: Duration) -> io::Result<()> {
        self.tcp.update(now)?;
        match self.quic.as_mut().map(|quic| quic.update(now)) {
            Some(Err(_)) if self.winner.is_none() => self.quic = None,
            updated => updated.unwrap_or(Ok(()))?,
        }
        if self.fallback != Fallback::Done {
            self.race();
        }
        Ok(())
    }

    fn flush(&mut self, now: Duration) -> io::Result<()> {
        self.tcp.flush(now)?;
        self.quic.iter_mut().try_for_each(|quic| quic.flush(now))
    }

    fn receive(&mut self, buffer: &mut Vec<u8>) -> Option<TransportEvent> {
        buffer.clear();
        let peer = self.peer;
        let event = self.outcomes.pop_front().or_else(|| {
            let event = self.carrier(peer).ok()?.0.receive(buffer)?;
            Some(event.renumbered(|_| peer.0))
        })?;
        self.stats.datagrams_received += u64::from(matches!(event, TransportEvent::Datagram(_)));
        self.has_told_end |= matches!(event, TransportEvent::Closed(ended, _) if ended == peer);
        Some(event)
    }

    fn has_room(&mut self, peer: PeerId) -> bool {
        (self.carrier(peer)).is_ok_and(|(carrier, server)| carrier.has_room(server))
    }

    fn send_datagram(&mut self, peer: PeerId, datagram: &[u8]) -> Result<(), SendError> {
        let result = check_size(datagram).and_then(|()| {
            let (carrier, server) = self.carrier(peer)?;
            carrier.send_datagram(server, datagram)
        });
        self.stats.count_send(result)
    }

    fn send_stream(&mut self, peer: PeerId, bytes: &[u8]) -> Result<usize, SendError> {
        let (carrier, server) = self.carrier(peer)?;
        carrier.send_stream(server, bytes)
    }

    fn close(&mut self, peer: PeerId, reason: &str) {
        if let Ok((carrier, server)) = self.carrier(peer) {
            carrier.close(server, reason);
        } else if peer == self.peer && self.fallback != Fallback::Done {
            self.decide(Err(CloseReason::Local));
        }
    }

    /// It closes the present connection.
    fn dial(&mut self, destination: Destination<'_>) -> io::Result<PeerId> {
        self.server = resolve(destination, Some(self.server))?;
        let has_ended = self.fallback == Fallback::Done && self.winner.is_none();
        if !has_ended {
            self.decide(Err(CloseReason::Local));
            self.outcomes.pop_back_if(|_| self.has_told_end);
        }
        self.has_told_end = false;
        self.peer.0 += 1;
        self.start_race();
        Ok(self.peer)
    }

    fn wait(&mut self, timeout: Duration) -> io::Result<()> {
        let timeout = match self.fallback {
            _ if !self.outcomes.is_empty() => Duration::ZERO,
            Fallback::Due(_) if self.quic.is_none() => Duration::ZERO,
            Fallback::Due(Some(due)) => timeout.min(due.saturating_duration_since(Instant::now())),
            _ => timeout,
        };
        self.tcp.wait(
            self.quic
                .as_ref()
                .map_or(timeout, |quic| quic.patience(timeout)),
        )
    }

    fn waker(&self) -> Waker {
        self.tcp.waker()
    }

    fn stats(&self) -> TransportStats {
        let dropped = self.quic.as_ref().map_or(0, |quic| quic.stats().dropped);
        TransportStats {
            dropped: self.stats.dropped + dropped,
            ..self.stats
        }
    }

    fn condition_packets(&mut self, conditions: LinkConditions, seed: u64) {
        self.conditions = Some((conditions, seed));
        (self.quic.iter_mut()).for_each(|quic| quic.condition_packets(conditions, seed));
    }

    fn conditions_packets_of(&self, _peer: PeerId) -> bool {
        self.winner == Some(Protocol::Quic)
    }
}
