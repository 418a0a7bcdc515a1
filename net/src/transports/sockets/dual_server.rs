//! A server for both protocols.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::task::Waker;
use std::time::Duration;

use crate::protocol::transport::Transport;
use crate::transports::pair::route_by_parity;
use crate::transports::{Identity, QuicTransport, SocketConfig, TcpTransport};

/// How often to try for a port that is free for both UDP and TCP.
const PORT_ATTEMPTS: u32 = 32;

/// QUIC and TCP on one port number, with one identity and on one thread, for [`DualClient`](crate::DualClient)s
/// or for either by itself. Peers over QUIC get the even ids, and those over TCP the odd.
///
/// ```
/// # use tickwright::Kernel;
/// # use tickwright_net::{DualServer, Endpoint, Identity, Schema, SocketConfig};
/// let identity = Identity::generate()?;
/// let port = DualServer::listen("127.0.0.1:0".parse()?, &identity, SocketConfig::default())?;
/// println!("join at {} with {}", port.local_address()?, identity.fingerprint());
///
/// let mut kernel = Kernel::<()>::builder().build()?;
/// let no_ghosts = Endpoint::builder(Schema::new()).server(&mut kernel, |_, _, _| {})?;
/// let network = no_ghosts.spawn(port)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct DualServer {
    quic: QuicTransport,
    tcp: TcpTransport,
}

impl DualServer {
    /// Binds both sockets. Port 0 picks a free one.
    ///
    /// # Errors
    /// The address cannot be bound for one of them.
    pub fn listen(
        address: SocketAddr,
        identity: &Identity,
        config: SocketConfig,
    ) -> io::Result<Self> {
        let mut attempts_left = if address.port() == 0 {
            PORT_ATTEMPTS
        } else {
            0
        };
        loop {
            let tcp = TcpTransport::listen(address, identity, config.clone())?;
            let (address, poller) = (tcp.local_address()?, Some(&tcp.poller));
            match QuicTransport::open(address, Some(identity), config.clone(), poller) {
                Ok(quic) => return Ok(Self { quic, tcp }),
                Err(error) if error.kind() == ErrorKind::AddrInUse && attempts_left > 0 => {
                    attempts_left -= 1
                }
                Err(error) => return Err(error),
            }
        }
    }

    /// The address that both are bound to.
    ///
    /// # Errors
    /// The system will not say.
    pub fn local_address(&self) -> io::Result<SocketAddr> {
        self.tcp.local_address()
    }
}

impl Transport for DualServer {
    /// TCP first, since it takes the news of both sockets.
    fn update(&mut self, now: Duration) -> io::Result<()> {
        self.tcp.update(now)?;
        self.quic.update(now)
    }

    fn flush(&mut self, now: Duration) -> io::Result<()> {
        self.tcp.flush(now)?;
        self.quic.flush(now)
    }

    route_by_parity!(quic, tcp);

    fn wait(&mut self, timeout: Duration) -> io::Result<()> {
        self.tcp.wait(self.quic.patience(timeout))
    }

    fn waker(&self) -> Waker {
        self.tcp.waker()
    }
}
