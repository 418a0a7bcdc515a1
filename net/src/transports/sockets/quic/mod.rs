//! QUIC, the transport to prefer.

mod bad_network;
mod clock;
mod config;
mod congestion;
mod outbox;
mod peer;
mod peers;
#[cfg(target_os = "linux")]
mod sendmmsg;
mod slabs;
mod socket;

use std::net::SocketAddr;
use std::sync::Arc;
use std::task::Waker;
use std::time::{Duration, Instant};
use std::{fmt, io};

use quinn_proto::crypto::rustls::{QuicClientConfig, QuicServerConfig};
use quinn_proto::{
    ClientConfig, DatagramEvent, EcnCodepoint, Endpoint, Incoming, ServerConfig, Transmit,
};

use super::destination::{PinnedServer, resolve};
use super::identity;
use super::poller::Poller;
use crate::protocol::transport::{
    Destination, LinkConditions, PeerId, SendError, Transport, TransportEvent, TransportStats,
    check_size,
};
use crate::transports::{Fingerprint, Identity, SocketConfig};
use outbox::Outbox;
use peer::Work;
use peers::QuicPeers;
use slabs::Slabs;
use socket::{Packet, Socket};

/// The most packets that wait for a pool to decrypt them.
const MAX_WAITING_PACKETS: usize = 1024;

/// QUIC on one UDP socket: datagrams for packets, a stream for bulk, and TLS 1.3 for both.
///
/// There is no certificate authority. A client trusts exactly the certificate whose
/// [`Fingerprint`] it was given. For each peer it takes 16 KiB of datagrams between two flushes, and none
/// while one waits for the link. 256 KiB may wait to be received, and 1 MiB of the stream each way. Dropping it closes its connections.
///
/// ```
/// # use tickwright_net::{Identity, QuicTransport, SocketConfig};
/// let (identity, any_port) = (Identity::generate()?, "127.0.0.1:0".parse()?);
/// let server = QuicTransport::listen(any_port, &identity, SocketConfig::default())?;
///
/// let mut client = QuicTransport::bind(any_port, SocketConfig::default())?;
/// let peer = client.connect(server.local_address()?, identity.fingerprint())?;
/// // Each side receives `TransportEvent::Connected` once both have been driven for a while.
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct QuicTransport {
    socket: Socket,
    /// `None` beside a TCP transport, which then does the waiting, for `patience` at most.
    poller: Option<Poller>,
    waker: Waker,
    last_server: Option<PinnedServer>,
    incoming: Vec<u8>,
    state: QuicState,
    /// The host has flushed since it last updated, so it is likely to again.
    has_flushed: bool,
    stats: TransportStats,
}

/// Everything but the socket.
struct QuicState {
    endpoint: Endpoint,
    peers: QuicPeers,
    config: SocketConfig,
    outbox: Outbox,
    slabs: Slabs,
}

impl QuicTransport {
    /// Binds a socket that accepts connections. Port 0 picks a free one.
    ///
    /// # Errors
    /// The address cannot be bound.
    pub fn listen(
        address: SocketAddr,
        identity: &Identity,
        config: SocketConfig,
    ) -> io::Result<Self> {
        Self::open(address, Some(identity), config, None)
    }

    /// Binds a socket that only makes connections.
    ///
    /// # Errors
    /// The address cannot be bound.
    pub fn bind(address: SocketAddr, config: SocketConfig) -> io::Result<Self> {
        Self::open(address, None, config, None)
    }

    /// With an identity it accepts connections. Mio lets a socket join only one poll in its life, so a
    /// `shared` one is given here.
    pub(super) fn open(
        address: SocketAddr,
        identity: Option<&Identity>,
        config: SocketConfig,
        shared: Option<&Poller>,
    ) -> io::Result<Self> {
        let server = (identity.map(|identity| server_config(identity, &config))).transpose()?;
        let mut own = None;
        let poller = match shared {
            Some(shared) => shared,
            None => own.insert(Poller::new()?),
        };
        let (socket, waker) = (Socket::bind(address, poller.registry())?, poller.waker());
        let state = QuicState {
            endpoint: Endpoint::new(Arc::default(), server, !socket.may_fragment(), None),
            peers: QuicPeers::new(config.pool.clone()),
            config,
            outbox: Outbox::default(),
            slabs: Slabs::new(),
        };
        Ok(Self {
            socket,
            poller: own,
            waker,
            last_server: None,
            incoming: Socket::new_buffer(identity.is_some()),
            state,
            has_flushed: false,
            stats: TransportStats::default(),
        })
    }

    /// Starts connecting to a server. The outcome arrives as an event.
    ///
    /// # Errors
    /// The address is not one that can be connected to.
    pub fn connect(&mut self, server: SocketAddr, pin: Fingerprint) -> io::Result<PeerId> {
        self.last_server = Some((server, pin));
        let server = match (self.local_address()?, server) {
            // Replies will come from the mapped address, and quinn must recognise them.
            (SocketAddr::V6(_), SocketAddr::V4(v4)) => (v4.ip().to_ipv6_mapped(), v4.port()).into(),
            (SocketAddr::V4(_), SocketAddr::V6(_)) => {
                let message = format!("an IPv4 socket cannot reach {server}");
                return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
            }
            _ => server,
        };
        let crypto =
            QuicClientConfig::try_from(identity::client_tls(pin)?).map_err(io::Error::other)?;
        let mut client = ClientConfig::new(Arc::new(crypto));
        client.transport_config(self.state.config.transport());
        let now = self.socket.clock.now();
        let started = (self.state.endpoint).connect(now, client, server, identity::SERVER_NAME);
        let (handle, connection) =
            started.map_err(|error| io::Error::new(io::ErrorKind::InvalidInput, error))?;
        Ok(self.state.peers.add(handle, connection))
    }

    /// The address that the socket is bound to.
    ///
    /// # Errors
    /// The system will not say.
    pub fn local_address(&self) -> io::Result<SocketAddr> {
        self.socket.local_address()
    }

    /// Has it go by the time that [`update`](Transport::update) is given, from zero, and not by the system's. One
    /// thread can then drive both ends over loopback through minutes of a [bad link](crate::Conditioned) in
    /// seconds, however busy the machine is. Call it before connecting.
    pub fn simulate_time(&mut self) {
        self.socket.clock.simulate();
    }

    fn drive(&mut self, work: Work) {
        self.state.drive(work, &self.socket);
        self.state.outbox.dropped += self.socket.release(|clock| clock.elapsed());
    }

    /// How long, up to `timeout`, nothing needs doing.
    pub(super) fn patience(&self, timeout: Duration) -> Duration {
        (self.state.peers).patience(self.socket.clock.now(), self.socket.patience(timeout))
    }
}

fn server_config(identity: &Identity, config: &SocketConfig) -> io::Result<Arc<ServerConfig>> {
    let crypto = QuicServerConfig::try_from(identity.server_tls()?).map_err(io::Error::other)?;
    let mut server = ServerConfig::with_crypto(Arc::new(crypto));
    server.transport_config(config.transport());
    Ok(Arc::new(server))
}

impl QuicState {
    fn take_in(&mut self, now: Instant, socket: &Socket, Packet { meta, bytes }: Packet<'_>) {
        let ecn = meta.ecn.and_then(|ecn| EcnCodepoint::from_bits(ecn as u8));
        let event = (self.endpoint).handle(
            now,
            meta.addr,
            meta.dst_ip.filter(|_| socket.has_many_addresses),
            ecn,
            self.slabs.copy(bytes),
            &mut self.outbox.next,
        );
        let answer = match event {
            Some(DatagramEvent::ConnectionEvent(handle, event)) => {
                return self.peers.hand_over(handle, event);
            }
            Some(DatagramEvent::NewConnection(incoming)) => self.greet(now, incoming),
            Some(DatagramEvent::Response(transmit)) => Some(transmit),
            None => None,
        };
        if answer.is_some_and(|transmit| self.outbox.add(transmit)) {
            socket.send(&mut self.outbox);
        }
        self.outbox.next.clear();
    }

    fn greet(&mut self, now: Instant, incoming: Incoming) -> Option<Transmit> {
        let (open, max_peers) = (self.endpoint.open_connections(), self.config.max_peers);
        if open >= max_peers {
            return Some(self.endpoint.refuse(incoming, &mut self.outbox.next));
        }
        // Half full, a newcomer must prove its address first, so forged ones cannot take all places.
        if open >= max_peers / 2 && !incoming.remote_address_validated() {
            return self.endpoint.retry(incoming, &mut self.outbox.next).ok();
        }
        match self
            .endpoint
            .accept(incoming, now, &mut self.outbox.next, None)
        {
            Ok((handle, connection)) => {
                self.peers.add(handle, connection);
                None
            }
            Err(error) => error.response,
        }
    }

    fn drive(&mut self, work: Work, socket: &Socket) {
        (self.peers).drive(work, &mut self.endpoint, socket, &mut self.outbox);
    }
}

impl Transport for QuicTransport {
    fn update(&mut self, now: Duration) -> io::Result<()> {
        self.socket.clock.follow(now);
        let (arrival, mut packets) = (self.socket.clock.now(), 0);
        self.socket.has_more = self.socket.receive(&mut self.incoming, |packet| {
            self.state.take_in(arrival, &self.socket, packet);
            packets += 1;
            if packets % MAX_WAITING_PACKETS == 0 {
                self.state.drive(Work::Reading, &self.socket);
            }
        })?;
        match std::mem::take(&mut self.has_flushed) {
            true => self.drive(Work::Reading),
            false => self.drive(Work::All),
        }
        Ok(())
    }

    fn flush(&mut self, now: Duration) -> io::Result<()> {
        self.socket.clock.follow(now);
        self.has_flushed = true;
        self.drive(Work::All);
        Ok(())
    }

    fn receive(&mut self, buffer: &mut Vec<u8>) -> Option<TransportEvent> {
        buffer.clear();
        let event = self.state.peers.next_event(buffer)?;
        self.stats.datagrams_received += u64::from(matches!(event, TransportEvent::Datagram(_)));
        Some(event)
    }

    fn has_room(&mut self, peer: PeerId) -> bool {
        self.state
            .peers
            .open(peer)
            .is_ok_and(|peer| peer.has_room())
    }

    fn send_datagram(&mut self, peer: PeerId, datagram: &[u8]) -> Result<(), SendError> {
        let QuicState { peers, slabs, .. } = &mut self.state;
        let result =
            check_size(datagram).and_then(|()| peers.open(peer)?.send_datagram(datagram, slabs));
        self.stats.count_send(result)
    }

    fn send_stream(&mut self, peer: PeerId, bytes: &[u8]) -> Result<usize, SendError> {
        self.state.peers.open(peer)?.send_stream(bytes)
    }

    fn close(&mut self, peer: PeerId, reason: &str) {
        (self.state.peers).close(peer, reason, &self.socket, &mut self.state.outbox);
    }

    fn wait(&mut self, timeout: Duration) -> io::Result<()> {
        let timeout = self.patience(timeout);
        (self.poller.as_mut()).map_or(Ok(()), |poller| poller.wait(timeout, |_| {}))
    }

    fn dial(&mut self, destination: Destination<'_>) -> io::Result<PeerId> {
        let (server, pin) = resolve(destination, self.last_server)?;
        self.connect(server, pin)
    }

    fn waker(&self) -> Waker {
        self.waker.clone()
    }

    fn stats(&self) -> TransportStats {
        let dropped = self.state.outbox.dropped + self.state.peers.overflowed_datagrams();
        TransportStats {
            dropped,
            ..self.stats
        }
    }

    fn condition_packets(&mut self, conditions: LinkConditions, seed: u64) {
        self.socket.condition(conditions, seed);
    }

    fn conditions_packets_of(&self, _peer: PeerId) -> bool {
        true
    }
}

impl Drop for QuicTransport {
    fn drop(&mut self) {
        self.drive(Work::All);
        self.state.peers.close_all(self.socket.clock.now());
        self.drive(Work::All);
    }
}

impl fmt::Debug for QuicTransport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("QuicTransport")
            .field(&self.local_address())
            .finish()
    }
}
