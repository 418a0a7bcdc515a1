//! What carries an endpoint's bytes.

mod conditioner;
mod contract;
mod doorbell;
mod local;
mod memory;
#[cfg(feature = "quic")]
mod quic;
mod thread;

pub use conditioner::{Conditioned, LinkConditions};
pub use contract::{
    CloseReason, MAX_DATAGRAM_BYTES, PeerId, SendError, Transport, TransportEvent, TransportStats,
};
pub use local::WithLocal;
pub use memory::{MemoryAddress, MemoryTransport};
#[cfg(feature = "quic")]
pub use quic::{Fingerprint, Identity, InvalidFingerprint, QuicConfig, QuicTransport};
pub use thread::NetworkThread;
