//! TCP with TLS, for networks that block UDP.

mod frames;
mod peer;

use std::collections::BTreeMap;
use std::fmt;
use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::sync::Arc;
use std::task::Waker;
use std::time::{Duration, Instant};

use mio::net::{TcpListener, TcpStream};
use mio::{Interest, Token};
use rayon::prelude::*;
use rustls::{ClientConnection, Connection, ServerConfig, ServerConnection};

use super::config::MIN_PARALLEL_PEERS;
use super::destination::{PinnedServer, resolve};
use super::identity::{self, SERVER_NAME};
use super::poller::{LISTENER, Poller};
use crate::protocol::transport::{
    Destination, PeerId, SendError, Transport, TransportEvent, TransportStats, check_size,
};
use crate::transports::{Fingerprint, Identity, SocketConfig};
use peer::TcpPeer;

/// In one update, so that a flood cannot keep the thread from its peers.
const MAX_ACCEPTS: usize = 64;
/// Beyond this many unfinished handshakes the oldest goes, so that silent sockets lock nobody out.
const MAX_STRANGERS: usize = 2 * MAX_ACCEPTS;
/// After the system could not accept, as when it is out of descriptors.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// TCP with TLS 1.3, and the same trust as [`QuicTransport`](crate::QuicTransport), which is to be preferred:
/// here a lost packet holds up all that follow it.
///
/// Datagrams go ahead of the stream, and the limits are those of QUIC. Each peer takes a file descriptor. Dropping it
/// closes its connections.
pub struct TcpTransport {
    pub(super) poller: Poller,
    listener: Option<Listener>,
    last_server: Option<PinnedServer>,
    /// By id, which is also the token.
    peers: BTreeMap<usize, TcpPeer>,
    next_id: usize,
    /// No peer before this one has an event.
    receiving_from: usize,
    config: SocketConfig,
    stats: TransportStats,
}

struct Listener {
    socket: TcpListener,
    tls: Arc<ServerConfig>,
    /// When to try accepting, if there may be somebody.
    due: Option<Instant>,
}

impl TcpTransport {
    /// Binds a socket that accepts connections. Port 0 picks a free one.
    ///
    /// # Errors
    /// The address cannot be bound.
    pub fn listen(
        address: SocketAddr,
        identity: &Identity,
        config: SocketConfig,
    ) -> io::Result<Self> {
        let mut socket = TcpListener::bind(address)
            .map_err(|error| super::cannot_bind("TCP", address, error))?;
        let mut transport = Self::new(config)?;
        (transport.poller.registry()).register(&mut socket, LISTENER, Interest::READABLE)?;
        let mut tls = identity.server_tls()?;
        // No client resumes a session.
        tls.send_tls13_tickets = 0;
        transport.listener = Some(Listener {
            socket,
            tls: tls.into(),
            due: None,
        });
        Ok(transport)
    }

    /// One that only makes connections.
    ///
    /// # Errors
    /// The system has no descriptors left.
    pub fn new(config: SocketConfig) -> io::Result<Self> {
        Ok(Self {
            poller: Poller::new()?,
            listener: None,
            last_server: None,
            peers: BTreeMap::new(),
            next_id: 0,
            receiving_from: 0,
            config,
            stats: TransportStats::default(),
        })
    }

    /// Starts connecting to a server. The outcome arrives as an event.
    ///
    /// # Errors
    /// The address is not one that can be connected to.
    pub fn connect(&mut self, server: SocketAddr, pin: Fingerprint) -> io::Result<PeerId> {
        self.last_server = Some((server, pin));
        let name = SERVER_NAME.try_into().map_err(io::Error::other)?;
        let tls = ClientConnection::new(identity::client_tls(pin)?.into(), name)
            .map_err(io::Error::other)?;
        self.add(TcpStream::connect(server)?, tls.into())
    }

    /// The address that it listens on.
    ///
    /// # Errors
    /// It does not listen, or the system will not say.
    pub fn local_address(&self) -> io::Result<SocketAddr> {
        (self.listener.as_ref())
            .ok_or(ErrorKind::NotConnected)?
            .socket
            .local_addr()
    }

    fn add(&mut self, mut socket: TcpStream, tls: Connection) -> io::Result<PeerId> {
        let (token, id) = (Token(self.next_id), PeerId(self.next_id as u64));
        (self.poller.registry()).register(
            &mut socket,
            token,
            Interest::READABLE | Interest::WRITABLE,
        )?;
        self.peers.insert(
            token.0,
            TcpPeer::new(id, socket, tls, self.config.idle_timeout),
        );
        self.next_id += 1;
        Ok(id)
    }

    fn accept(&mut self, now: Instant) {
        for _ in 0..MAX_ACCEPTS {
            let Some(listener) = self
                .listener
                .as_mut()
                .filter(|it| it.due.is_some_and(|due| due <= now))
            else {
                return;
            };
            match listener.socket.accept() {
                // Dropping it is the refusal.
                Ok(_) if self.peers.len() >= self.config.max_peers => self.stats.dropped += 1,
                Ok((socket, _)) => {
                    let tls = ServerConnection::new(listener.tls.clone()).map_err(io::Error::other);
                    let added = tls.and_then(|tls| self.add(socket, tls.into()));
                    self.stats.dropped += u64::from(added.is_err());
                    self.evict_a_stranger();
                }
                Err(error) => match error.kind() {
                    ErrorKind::WouldBlock => listener.due = None,
                    ErrorKind::Interrupted | ErrorKind::ConnectionAborted => {}
                    _ => listener.due = Some(now + ACCEPT_PAUSE),
                },
            }
        }
    }

    fn evict_a_stranger(&mut self) {
        let mut newest_first = self
            .peers
            .iter()
            .rev()
            .filter(|(_, peer)| peer.is_stranger());
        if let Some((&id, _)) = newest_first.nth(MAX_STRANGERS) {
            self.peers.remove(&id);
            self.stats.dropped += 1;
        }
    }

    fn open(&mut self, peer: PeerId) -> Result<&mut TcpPeer, SendError> {
        let peer = usize::try_from(peer.0)
            .ok()
            .and_then(|id| self.peers.get_mut(&id));
        peer.filter(|peer| peer.is_open())
            .ok_or(SendError::NotConnected)
    }
}

fn note_ready<'a>(
    listener: &'a mut Option<Listener>,
    peers: &'a mut BTreeMap<usize, TcpPeer>,
) -> impl FnMut(Token) + 'a {
    move |token| match listener {
        Some(listener) if token == LISTENER => listener.due = listener.due.or(Some(Instant::now())),
        _ => (peers.get_mut(&token.0).into_iter()).for_each(|peer| peer.is_ready = true),
    }
}

impl Transport for TcpTransport {
    fn update(&mut self, now: Duration) -> io::Result<()> {
        self.poller
            .glance(note_ready(&mut self.listener, &mut self.peers))?;
        self.flush(now)
    }

    fn flush(&mut self, _now: Duration) -> io::Result<()> {
        let now = Instant::now();
        if let Some(pool) = &self.config.pool
            && self.peers.values().filter(|peer| peer.is_busy()).count() >= MIN_PARALLEL_PEERS
        {
            pool.install(|| (self.peers.par_iter_mut()).for_each(|(_, peer)| peer.drive(now)));
        }
        self.peers.retain(|_, peer| {
            peer.drive(now);
            !peer.is_finished()
        });
        self.accept(now);
        self.receiving_from = 0;
        Ok(())
    }

    fn receive(&mut self, buffer: &mut Vec<u8>) -> Option<TransportEvent> {
        buffer.clear();
        let mut rest = self.peers.range_mut(self.receiving_from..);
        let found = rest.find_map(|(&id, peer)| Some((id, peer.next_event(buffer)?)));
        self.receiving_from = found.as_ref().map_or(self.next_id, |&(id, _)| id);
        let (_, event) = found?;
        self.stats.datagrams_received += u64::from(matches!(event, TransportEvent::Datagram(_)));
        Some(event)
    }

    fn has_room(&mut self, peer: PeerId) -> bool {
        self.open(peer).is_ok_and(|peer| peer.has_room())
    }

    fn send_datagram(&mut self, peer: PeerId, datagram: &[u8]) -> Result<(), SendError> {
        let result = check_size(datagram).and_then(|()| self.open(peer)?.send_datagram(datagram));
        self.stats.count_send(result)
    }

    fn send_stream(&mut self, peer: PeerId, bytes: &[u8]) -> Result<usize, SendError> {
        Ok(self.open(peer)?.send_stream(bytes))
    }

    fn close(&mut self, peer: PeerId, reason: &str) {
        if let Some(peer) = usize::try_from(peer.0)
            .ok()
            .and_then(|id| self.peers.get_mut(&id))
        {
            peer.close(reason);
            self.receiving_from = 0;
        }
    }

    fn wait(&mut self, timeout: Duration) -> io::Result<()> {
        let now = Instant::now();
        let deadlines = (self.peers.values().map(|peer| peer.deadline(now)))
            .chain(self.listener.as_ref().and_then(|it| it.due));
        let timeout = deadlines.fold(timeout, |timeout, due| {
            timeout.min(due.saturating_duration_since(now))
        });
        self.poller
            .wait(timeout, note_ready(&mut self.listener, &mut self.peers))
    }

    fn dial(&mut self, destination: Destination<'_>) -> io::Result<PeerId> {
        let (server, pin) = resolve(destination, self.last_server)?;
        self.connect(server, pin)
    }

    fn waker(&self) -> Waker {
        self.poller.waker()
    }

    fn stats(&self) -> TransportStats {
        self.stats
    }
}

impl Drop for TcpTransport {
    fn drop(&mut self) {
        for peer in self.peers.values_mut() {
            peer.close("");
            // Reading too, since unread bytes would have the system reset the connection.
            peer.is_ready = true;
            peer.drive(Instant::now());
        }
    }
}

impl fmt::Debug for TcpTransport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("TcpTransport")
            .field(&self.local_address().ok())
            .finish()
    }
}
