//! What carries an endpoint's bytes.

mod bad_path;
mod conditioner;
mod contract;
mod local;
mod mail;
mod memory;
mod pair;
#[cfg(feature = "sockets")]
mod sockets;
mod thread;

pub use bad_path::LinkConditions;
pub use conditioner::Conditioned;
pub(crate) use contract::check_size;
pub use contract::{
    CloseReason, MAX_DATAGRAM_BYTES, PeerId, SendError, Transport, TransportEvent, TransportStats,
};
pub use local::WithLocal;
pub(crate) use mail::Mail;
pub use memory::{MemoryAddress, MemoryTransport};
#[cfg(feature = "sockets")]
pub use sockets::*;
pub use thread::NetworkThread;
