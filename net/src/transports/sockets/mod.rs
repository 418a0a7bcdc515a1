//! The transports for real networks. Quinn and rustls do the handshakes and all cryptography.

mod config;
mod destination;
mod dual_client;
mod dual_server;
mod identity;
mod identity_file;
mod poller;
mod quic;
mod tcp;

use std::io;
use std::net::SocketAddr;

pub use config::SocketConfig;
pub use dual_client::{DualClient, Protocol};
pub use dual_server::DualServer;
pub use identity::{Fingerprint, Identity, InvalidFingerprint};
pub use quic::QuicTransport;
pub use tcp::TcpTransport;

/// The system's error names no address.
fn cannot_bind(protocol: &str, address: SocketAddr, error: io::Error) -> io::Error {
    io::Error::new(
        error.kind(),
        format!("cannot bind {address} for {protocol}: {error}"),
    )
}
