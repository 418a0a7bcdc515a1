//! The server and its scripted clients on real sockets, the clients over loopback.

use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use tickwright::Kernel;
use tickwright_net::{
    Conditioned, DualServer, Endpoint, Identity, MemoryAddress, NetworkThread, QuicTransport,
    SocketConfig, TcpTransport, Transport, WithLocal,
};

use super::ScriptedClient;
use super::{Invite, Setup, Verdict, settle};
use crate::game::World;

const ANY_PORT: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 0);

type Client = ScriptedClient<Conditioned<Box<dyn Transport>>>;

/// Where and as whom a server listens.
pub struct Sockets {
    pub address: SocketAddr,
    pub has_udp: bool,
    pub max_peers: usize,
    /// `None` for one that lasts as long as the server.
    pub identity: Option<Identity>,
}

impl Default for Sockets {
    fn default() -> Self {
        Self {
            address: ANY_PORT,
            has_udp: true,
            max_peers: super::MAX_PEERS,
            identity: None,
        }
    }
}

pub struct Loopback {
    pub invite: Invite,
    /// For a player in this process.
    pub local: Option<MemoryAddress>,
    server: NetworkThread,
    /// Dropping the sender stops the clients, and the thread gives back those that are still connected.
    playing: Option<(mpsc::Sender<()>, JoinHandle<Vec<Client>>)>,
    /// They stay connected until the server has shut down.
    resting: Vec<Client>,
    start: Instant,
    setup: Setup,
}

impl Loopback {
    /// Returns once every client, each with a socket of its own, has been admitted.
    pub fn start(
        endpoint: Endpoint,
        setup: Setup,
        sockets: Sockets,
        has_local: bool,
    ) -> io::Result<Self> {
        let (identity, config) = (
            sockets.identity.map_or_else(Identity::generate, Ok)?,
            SocketConfig::default()
                .idle_timeout(setup.timeout())
                .max_peers(sockets.max_peers),
        );
        let (address, transport): (_, Box<dyn Transport>) = if sockets.has_udp {
            let both = DualServer::listen(sockets.address, &identity, config.clone())?;
            (both.local_address()?, Box::new(both))
        } else {
            let tcp = TcpTransport::listen(sockets.address, &identity, config.clone())?;
            (tcp.local_address()?, Box::new(tcp))
        };
        let invite = Invite {
            address,
            fingerprint: identity.fingerprint(),
        };
        let (local, server) = if has_local {
            let transport = WithLocal::new(transport);
            (
                Some(transport.local_address()),
                endpoint.spawn(setup.server(transport))?,
            )
        } else {
            (None, endpoint.spawn(setup.server(transport))?)
        };
        let start = Instant::now();
        let connect = |number| {
            // One protocol each, since a client that can fall back takes twice the descriptors.
            let (server, pin) = (invite.reachable_address(), invite.fingerprint);
            let link: Box<dyn Transport> = if sockets.has_udp {
                let mut quic =
                    QuicTransport::bind(SocketAddr::new(server.ip(), 0), config.clone())?;
                quic.connect(server, pin).map(|_| Box::new(quic))?
            } else {
                let mut tcp = TcpTransport::new(config.clone())?;
                tcp.connect(server, pin).map(|_| Box::new(tcp))?
            };
            setup.client(number, link).map_err(io::Error::other)
        };
        let mut clients = (0..setup.clients)
            .map(connect)
            .collect::<io::Result<Vec<_>>>()?;
        // The handshake's timeout ends this if the server does not answer.
        while clients.iter().any(|client| client.stats().is_none()) {
            clients
                .iter_mut()
                .try_for_each(|client| client.play(start.elapsed()))?;
            thread::sleep(Duration::from_millis(1));
        }
        let (keep_playing, playing) = mpsc::channel();
        let thread = thread::Builder::new()
            .name("clients".into())
            .spawn(move || play(clients, start, setup.rate.period(), &playing))?;
        Ok(Self {
            invite,
            local,
            server,
            playing: Some((keep_playing, thread)),
            resting: Vec::new(),
            start,
            setup,
        })
    }

    pub fn audit(&mut self, kernel: &mut Kernel<World>, world: &World) -> io::Result<Verdict> {
        self.stop_playing()?;
        Ok(settle(&mut self.resting, world, self.setup, || {
            kernel.flush_tap(world);
            thread::sleep(Duration::from_millis(5));
            self.start.elapsed()
        }))
    }

    fn stop_playing(&mut self) -> io::Result<()> {
        if let Some((keep_playing, thread)) = self.playing.take() {
            drop(keep_playing);
            self.resting = thread
                .join()
                .map_err(|_| io::Error::other("the clients' thread panicked"))?;
        }
        Ok(())
    }

    pub fn stop(mut self) -> io::Result<()> {
        let played = self.stop_playing();
        self.server.stop().and(played)
    }
}

fn play(
    mut clients: Vec<Client>,
    start: Instant,
    period: Duration,
    playing: &mpsc::Receiver<()>,
) -> Vec<Client> {
    let mut due = start.elapsed();
    while playing.recv_timeout(due.saturating_sub(start.elapsed()))
        == Err(RecvTimeoutError::Timeout)
    {
        // The report shows how many are left.
        clients.retain_mut(|client| client.play(start.elapsed()).is_ok());
        due = (due + period).max(start.elapsed().saturating_sub(period));
    }
    clients
}
