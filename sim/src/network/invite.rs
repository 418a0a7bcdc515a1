//! All that a client needs to find a server and to trust it.

use std::net::SocketAddr;
use std::str::FromStr;
use std::{fmt, io};

use tickwright_net::{DualClient, Fingerprint, SocketConfig};

#[derive(Clone, Copy, Debug)]
pub struct Invite {
    pub address: SocketAddr,
    pub fingerprint: Fingerprint,
    /// On a server with many. Without it, the server picks one.
    pub r#match: Option<u32>,
}

impl Invite {
    /// A server that listens on every interface is looked for on this machine.
    pub fn reachable_address(self) -> SocketAddr {
        let (mut server, is_v4) = (self.address, self.address.is_ipv4());
        if server.ip().is_unspecified() {
            server.set_ip(if is_v4 {
                [127, 0, 0, 1].into()
            } else {
                std::net::Ipv6Addr::LOCALHOST.into()
            });
        }
        server
    }

    pub fn connect(self, config: SocketConfig) -> io::Result<DualClient> {
        DualClient::connect(self.reachable_address(), self.fingerprint, config)
    }
}

impl fmt::Display for Invite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "arena://{}/{}", self.address, self.fingerprint)?;
        self.r#match.map_or(Ok(()), |number| write!(f, "/{number}"))
    }
}

impl FromStr for Invite {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parts = text
            .trim()
            .trim_end_matches('/')
            .split_once("arena://")
            .and_then(|(_, rest)| rest.split_once('/'));
        let (address, fingerprint) =
            parts.ok_or("expected arena://ADDRESS:PORT/FINGERPRINT, as `arena serve` prints it")?;
        let (fingerprint, number) = fingerprint
            .split_once('/')
            .map_or((fingerprint, None), |(fingerprint, number)| {
                (fingerprint, Some(number))
            });
        Ok(Self {
            r#match: number
                .map(str::parse)
                .transpose()
                .map_err(|_| "after its fingerprint can only come the number of a match")?,
            address: address
                .parse()
                .map_err(|_| "its address must be an IP address and a port")?,
            fingerprint: fingerprint.parse().map_err(|error| format!("{error}"))?,
        })
    }
}
