//! The transports for real networks. Quinn and rustls do the handshakes and all cryptography.

mod config;
mod dual_client;
mod dual_server;
mod identity;
mod identity_file;
mod poller;
mod quic;
mod tcp;

pub use config::SocketConfig;
pub use dual_client::{DualClient, Protocol};
pub use dual_server::DualServer;
pub use identity::{Fingerprint, Identity, InvalidFingerprint};
pub use quic::QuicTransport;
pub use tcp::TcpTransport;
