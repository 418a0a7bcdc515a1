//! A server's address and pin as text, which a redirect carries.

use std::io;
use std::net::SocketAddr;

use super::Fingerprint;
use crate::protocol::connection::Redirect;
use crate::protocol::transport::Destination;

pub(super) type PinnedServer = (SocketAddr, Fingerprint);

impl Redirect {
    /// To the server that the client finds at `address`, and knows by `pin`.
    pub fn to(address: SocketAddr, pin: Fingerprint) -> Self {
        Self::to_address(format!("{address}/{pin}"))
    }
}

pub(super) fn resolve(
    destination: Destination<'_>,
    last: Option<PinnedServer>,
) -> io::Result<PinnedServer> {
    let server = match destination {
        Destination::Last => last,
        Destination::Address(text) => (text.split_once('/'))
            .and_then(|(address, pin)| address.parse().ok().zip(pin.parse().ok())),
    };
    server.ok_or_else(|| destination.unsupported())
}
