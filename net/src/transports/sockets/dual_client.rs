//! A client that falls back to TCP.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::task::Waker;
use std::time::{Duration, Instant};

use crate::protocol::transport::{
    CloseReason, LinkConditions, PeerId, SendError, Transport, TransportEvent, TransportStats,
    check_size,
};
use crate::transports::{Fingerprint, QuicTransport, SocketConfig, TcpTransport};

/// The server, to this transport and to each inside it.
const SERVER: PeerId = PeerId(0);

/// What carries a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Protocol {
    /// QUIC, over UDP.
    Quic,
    /// TLS over TCP.
    Tcp,
}

/// One connection to a server, which is peer 0: over QUIC, or over TCP where UDP is blocked.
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
    server: (SocketAddr, Fingerprint),
    fallback: Fallback,
    winner: Option<Protocol>,
    /// `Connected` or `Closed`, if the race has decided that and it is yet to be received.
    outcome: Option<TransportEvent>,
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
        let (tcp, delay) = (TcpTransport::new(config.clone())?, config.fallback_delay);
        let own: IpAddr = match server.ip() {
            ip if ip.is_loopback() => ip,
            IpAddr::V4(_) => Ipv4Addr::UNSPECIFIED.into(),
            IpAddr::V6(_) => Ipv6Addr::UNSPECIFIED.into(),
        };
        // A system may forbid UDP sockets altogether.
        let quic = QuicTransport::open(SocketAddr::new(own, 0), None, config, Some(&tcp.poller))
            .and_then(|mut quic| quic.connect(server, pin).map(|_| quic));
        Ok(Self {
            quic: quic.ok(),
            tcp,
            server: (server, pin),
            fallback: Fallback::Due(Instant::now().checked_add(delay)),
            winner: None,
            outcome: None,
            stats: TransportStats::default(),
        })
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
            Some(Connected(_)) => return self.decide(Some(Protocol::Quic), Connected(SERVER)),
            Some(answer @ Closed(_, CloseReason::Refused | CloseReason::WrongCertificate)) => {
                return self.decide(None, answer);
            }
            Some(_) => self.quic = None,
            None => {}
        }
        if let Fallback::Due(due) = self.fallback
            && (self.quic.is_none() || due.is_some_and(|due| due <= Instant::now()))
        {
            self.fallback = match self.tcp.connect(self.server.0, self.server.1) {
                Ok(_) => Fallback::Trying,
                Err(error) => Fallback::Failed(CloseReason::Failed(error.to_string())),
            };
        }
        match self.tcp.receive(&mut Vec::new()) {
            Some(Connected(_)) => return self.decide(Some(Protocol::Tcp), Connected(SERVER)),
            Some(Closed(_, reason)) => self.fallback = Fallback::Failed(reason),
            _ => {}
        }
        if let (None, Fallback::Failed(reason)) = (&self.quic, &self.fallback) {
            self.decide(None, Closed(SERVER, reason.clone()));
        }
    }

    fn decide(&mut self, winner: Option<Protocol>, outcome: TransportEvent) {
        self.winner = winner;
        self.outcome = Some(outcome);
        self.fallback = Fallback::Done;
        if winner != Some(Protocol::Quic) {
            self.quic = None;
        }
        if winner != Some(Protocol::Tcp) {
            self.tcp.close(SERVER, "");
            while self.tcp.receive(&mut Vec::new()).is_some() {}
        }
    }

    fn carrier(&mut self) -> Result<&mut dyn Transport, SendError> {
        match (self.winner, &mut self.quic) {
            (Some(Protocol::Quic), Some(quic)) => Ok(quic),
            (Some(Protocol::Tcp), _) => Ok(&mut self.tcp),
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

    fn receive(&mut self, buffer: &mut Vec<u8>) -> Option<TransportEvent> {
        buffer.clear();
        let event = self
            .outcome
            .take()
            .or_else(|| self.carrier().ok()?.receive(buffer))?;
        self.stats.datagrams_received += u64::from(matches!(event, TransportEvent::Datagram(_)));
        Some(event)
    }

    fn has_room(&mut self, peer: PeerId) -> bool {
        self.carrier().is_ok_and(|it| it.has_room(peer))
    }

    fn send_datagram(&mut self, peer: PeerId, datagram: &[u8]) -> Result<(), SendError> {
        let result =
            check_size(datagram).and_then(|()| self.carrier()?.send_datagram(peer, datagram));
        self.stats.count_send(result)
    }

    fn send_stream(&mut self, peer: PeerId, bytes: &[u8]) -> Result<usize, SendError> {
        self.carrier()?.send_stream(peer, bytes)
    }

    fn close(&mut self, peer: PeerId, reason: &str) {
        if let Ok(carrier) = self.carrier() {
            carrier.close(peer, reason);
        } else if peer == SERVER && self.fallback != Fallback::Done {
            self.decide(None, TransportEvent::Closed(SERVER, CloseReason::Local));
        }
    }

    fn wait(&mut self, timeout: Duration) -> io::Result<()> {
        let timeout = match self.fallback {
            _ if self.outcome.is_some() => Duration::ZERO,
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
            dropped,
            ..self.stats
        }
    }

    fn condition_packets(&mut self, conditions: LinkConditions, seed: u64) {
        (self.quic.iter_mut()).for_each(|quic| quic.condition_packets(conditions, seed));
    }

    fn conditions_packets_of(&self, _peer: PeerId) -> bool {
        self.winner == Some(Protocol::Quic)
    }
}
