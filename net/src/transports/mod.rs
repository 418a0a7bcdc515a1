//! What carries an endpoint's bytes.

mod conditioner;
mod contract;
mod doorbell;
mod local;
mod memory;
mod pair;
#[cfg(feature = "sockets")]
mod sockets;
mod thread;

pub use conditioner::{Conditioned, LinkConditions};
pub use contract::{
    CloseReason, MAX_DATAGRAM_BYTES, PeerId, SendError, Transport, TransportEvent, TransportStats,
};
pub use local::WithLocal;
pub use memory::{MemoryAddress, MemoryTransport};
#[cfg(feature = "sockets")]
pub use sockets::*;
pub use thread::NetworkThread;
