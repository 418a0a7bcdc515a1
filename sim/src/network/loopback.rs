//! The server and its scripted clients on real sockets: QUIC over loopback.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use tickwright::{Lane, Outbox};
use tickwright_net::{Conditioned, Identity, NetworkThread, QuicConfig, QuicTransport};

use super::client::ScriptedClient;
use super::gateway::Gateway;
use super::{NAME, Setup};

const ANY_PORT: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 0);

type Client = ScriptedClient<Conditioned<QuicTransport>>;

pub struct Loopback {
    /// The server's address and its certificate's fingerprint.
    pub invite: String,
    server: NetworkThread,
    clients: JoinHandle<()>,
    /// Dropping this stops the clients.
    keep_playing: mpsc::Sender<()>,
}

impl Loopback {
    /// Returns once every client, each with a socket of its own, has connected.
    pub fn start(
        mut lane: Lane,
        outbox: Outbox,
        setup: Setup,
        listen: Option<SocketAddr>,
    ) -> io::Result<Self> {
        let identity = Identity::generate()?;
        let transport =
            QuicTransport::listen(listen.unwrap_or(ANY_PORT), &identity, QuicConfig::default())?;
        let (address, mut gateway) = (
            transport.local_address()?,
            Gateway::new(outbox).map_err(io::Error::other)?,
        );
        let server = NetworkThread::spawn(NAME, setup.server(transport), move |transport, _| {
            gateway.pump(transport, &mut lane);
            match gateway.has_mail(transport) {
                true => Duration::ZERO,
                false => Duration::MAX,
            }
        })?;
        let invite = format!("arena://{address}/{}", identity.fingerprint());
        let host = match address.ip() {
            IpAddr::V4(Ipv4Addr::UNSPECIFIED) => Ipv4Addr::LOCALHOST.into(),
            IpAddr::V6(Ipv6Addr::UNSPECIFIED) => Ipv6Addr::LOCALHOST.into(),
            host => host,
        };
        let connect = |number| {
            let mut transport =
                QuicTransport::bind(SocketAddr::new(host, 0), QuicConfig::default())?;
            transport.connect(
                SocketAddr::new(host, address.port()),
                identity.fingerprint(),
            )?;
            setup.client(number, transport).map_err(io::Error::other)
        };
        let mut clients = (0..setup.clients)
            .map(connect)
            .collect::<io::Result<Vec<_>>>()?;
        wait_until_connected(&mut clients)?;
        let (keep_playing, playing) = mpsc::channel();
        let period = Duration::from_secs(1) / setup.rate.hertz;
        let clients = thread::Builder::new()
            .name("clients".into())
            .spawn(move || play(clients, period, &playing))?;
        Ok(Self {
            invite,
            server,
            clients,
            keep_playing,
        })
    }

    /// Call it once the lane is closed, so that the server cannot be waiting for room in it.
    pub fn stop(self) -> io::Result<()> {
        drop(self.keep_playing);
        let played =
            (self.clients.join()).map_err(|_| io::Error::other("the clients' thread panicked"));
        self.server.stop().and(played)
    }
}

/// QUIC's idle timeout ends the wait if the server does not answer.
fn wait_until_connected(clients: &mut [Client]) -> io::Result<()> {
    loop {
        let connected =
            |all: bool, client: &mut Client| io::Result::Ok(client.listen(Duration::ZERO)? && all);
        if clients.iter_mut().try_fold(true, connected)? {
            return Ok(());
        }
        thread::sleep(Duration::from_millis(1));
    }
}

fn play(mut clients: Vec<Client>, period: Duration, playing: &mpsc::Receiver<()>) {
    let (start, mut due) = (Instant::now(), Duration::ZERO);
    while playing.recv_timeout(due.saturating_sub(start.elapsed()))
        == Err(RecvTimeoutError::Timeout)
    {
        // The report shows how many are left.
        clients.retain_mut(|client| client.play(start.elapsed()).is_ok());
        // After a stall the moves that were missed are not made up.
        due = (due + period).max(start.elapsed().saturating_sub(period));
    }
}
