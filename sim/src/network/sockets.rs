//! The port on which a server takes clients.

use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::Arc;

use rayon::ThreadPool;

use tickwright_net::{DualServer, Identity, QuicTransport, SocketConfig, TcpTransport, Transport};

use super::{Invite, NetworkSetup};

/// Where and as whom a server listens.
pub struct Sockets {
    pub address: SocketAddr,
    pub has_udp: bool,
    pub max_peers: usize,
    pub pool: Option<Arc<ThreadPool>>,
    /// `None` for one that lasts as long as the server.
    pub identity: Option<Identity>,
}

impl Default for Sockets {
    fn default() -> Self {
        let address = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 0);
        Self {
            address,
            has_udp: true,
            max_peers: super::MIN_PEERS,
            pool: None,
            identity: None,
        }
    }
}

/// How to reach a port that is open.
#[derive(Clone)]
pub struct OpenPort {
    pub invite: Invite,
    has_udp: bool,
    config: SocketConfig,
}

impl Sockets {
    pub fn listen(self, setup: NetworkSetup) -> io::Result<(Box<dyn Transport>, OpenPort)> {
        let identity = self.identity.map_or_else(Identity::generate, Ok)?;
        let config = SocketConfig::default()
            .idle_timeout(setup.timeout())
            .max_peers(self.max_peers);
        let own = (self.pool.into_iter()).fold(config.clone(), SocketConfig::pool);
        let (address, transport): (_, Box<dyn Transport>) = if self.has_udp {
            let both = DualServer::listen(self.address, &identity, own)?;
            (both.local_address()?, Box::new(both))
        } else {
            let tcp = TcpTransport::listen(self.address, &identity, own)?;
            (tcp.local_address()?, Box::new(tcp))
        };
        let invite = Invite {
            address,
            fingerprint: identity.fingerprint(),
            r#match: None,
        };
        Ok((
            transport,
            OpenPort {
                invite,
                has_udp: self.has_udp,
                config,
            },
        ))
    }
}

impl OpenPort {
    pub fn of_match(&self, number: u32) -> Self {
        Self {
            invite: Invite {
                r#match: Some(number),
                ..self.invite
            },
            ..self.clone()
        }
    }

    /// By one protocol, since a client that can fall back takes twice the descriptors.
    pub fn connect(&self) -> io::Result<Box<dyn Transport>> {
        let (server, pin) = (self.invite.reachable_address(), self.invite.fingerprint);
        Ok(if self.has_udp {
            let mut quic =
                QuicTransport::bind(SocketAddr::new(server.ip(), 0), self.config.clone())?;
            quic.connect(server, pin).map(|_| Box::new(quic))?
        } else {
            let mut tcp = TcpTransport::new(self.config.clone())?;
            tcp.connect(server, pin).map(|_| Box::new(tcp))?
        })
    }
}
