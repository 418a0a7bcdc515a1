//! Networking for Tickwright: one small [`Transport`] interface, and three things that implement it.
//!
//! | type | for |
//! |---|---|
//! | `QuicTransport` | Real networks: encrypted, with a pinned certificate. The default feature `quic` |
//! | [`MemoryTransport`] | A listen server's own client, and tests |
//! | [`Conditioned`] | Either of them behind a seeded bad link |
//!
//! Sockets and encryption do not belong on the tick thread. A [`NetworkThread`] drives a transport
//! and pushes what arrives into a lane:
//!
//! ```
//! use std::time::Duration;
//! use tickwright::{Event, Kernel};
//! use tickwright_net::{MemoryTransport, NetworkThread, Transport, TransportEvent};
//!
//! #[derive(Event)]
//! #[event(name = "input.key")]
//! struct Key(u8);
//!
//! let mut kernel = Kernel::<Vec<u8>>::builder().build()?;
//! kernel.on(|cx, key: &Key| cx.world.push(key.0));
//!
//! let server = MemoryTransport::new();
//! let mut client = MemoryTransport::new();
//! let peer = client.connect(&server.address());
//!
//! let (mut lane, mut bytes) = (kernel.lane("network")?, Vec::new());
//! let network = NetworkThread::spawn("network", server, move |server, _now| {
//!     while let Some(event) = server.receive(&mut bytes) {
//!         if let (TransportEvent::Datagram(_), [key]) = (event, &bytes[..]) {
//!             // A full lane counts its refusals, and input may be lost on the way as it is.
//!             let _ = lane.push(Key(*key));
//!         }
//!     }
//!     Duration::MAX
//! })?;
//!
//! client.send_datagram(peer, b"w")?;
//! network.stop()?;
//! let mut keys = Vec::new();
//! kernel.step(&mut keys, kernel.period());
//! assert_eq!(keys, b"w");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod conditioner;
mod doorbell;
mod memory;
#[cfg(feature = "quic")]
mod quic;
mod thread;
mod transport;

pub use conditioner::{Conditioned, LinkConditions};
pub use memory::{MemoryAddress, MemoryTransport};
#[cfg(feature = "quic")]
pub use quic::{Fingerprint, Identity, InvalidFingerprint, QuicConfig, QuicTransport};
pub use thread::NetworkThread;
pub use transport::{
    CloseReason, MAX_DATAGRAM_BYTES, PeerId, SendError, Transport, TransportEvent, TransportStats,
};
