//! What carries an endpoint's bytes.

mod bad_path;
mod conditioner;
#[cfg(any(feature = "sockets", feature = "nats"))]
pub(crate) mod crypto;
mod event_queue;
mod local;
mod memory;
mod pair;
#[cfg(feature = "sockets")]
mod sockets;
mod thread;

pub use conditioner::Conditioned;
pub(crate) use event_queue::EventQueue;
pub use local::WithLocal;
pub use memory::{MemoryAddress, MemoryTransport};
#[cfg(feature = "sockets")]
pub use sockets::*;
pub use thread::NetworkThread;
