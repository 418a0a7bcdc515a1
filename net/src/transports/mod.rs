//! What carries an endpoint's bytes.

mod conditioner;
mod contract;
mod doorbell;
mod local;
mod mail;
mod memory;
mod pair;
#[cfg(feature = "sockets")]
mod sockets;
mod thread;

pub use conditioner::{Conditioned, LinkConditions};
pub(crate) use contract::check_size;
pub use contract::{
    CloseReason, MAX_DATAGRAM_BYTES, PeerId, SendError, Transport, TransportEvent, TransportStats,
};
pub(crate) use doorbell::{Alarm, Doorbell};
pub use local::WithLocal;
pub(crate) use mail::Mail;
pub use memory::{MemoryAddress, MemoryTransport};
#[cfg(feature = "sockets")]
pub use sockets::*;
pub use thread::NetworkThread;
