//! Replication for Tickwright: ghosts, RPCs and interest management, driven by the dirty list.
//!
//! A [`Schema`] names the [`Ghost`]s and the events that cross the network. Each side attaches an
//! [`Endpoint`] to its kernel. From then on, marking an object is all that game code does.
//!
//! ```
//! use std::time::Duration;
//! use tickwright::Kernel;
//! use tickwright_net::{Direction, Endpoint, Ghost, GhostCreated, GhostUpdated, MemoryTransport, Schema};
//!
//! #[derive(Ghost, Clone, Default)]
//! #[ghost(name = "crate")]
//! struct Crate { health: u8 }
//!
//! let schema = Schema::new().ghost::<Crate>(Direction::ToClients);
//!
//! let mut server = Kernel::<Vec<Crate>>::builder().build()?;
//! let mut server_end = Endpoint::builder(schema.clone()).server(&mut server, |crates, object, description| {
//!     description.ghost(&crates[object.index()]);
//! })?;
//!
//! let mut client = Kernel::<Vec<u8>>::builder().build()?;
//! let mut client_end = Endpoint::builder(schema).client(&mut client)?;
//! client.on(|cx, ghost: &GhostCreated<Crate>| cx.world.push(ghost.state.health));
//! client.on(|cx, ghost: &GhostUpdated<Crate>| cx.world.push(ghost.state.health));
//!
//! let (mut listener, mut link) = (MemoryTransport::new(), MemoryTransport::new());
//! link.connect(&listener.address());
//!
//! let (object, mut crates, mut seen) = (server.create_object()?, vec![Crate { health: 100 }], Vec::new());
//! for tick in 0..10 {
//!     if tick == 5 {
//!         crates[0].health = 90;
//!         server.mark_dirty(object, Crate::HEALTH_MASK);
//!     }
//!     server.step(&mut crates, server.period());
//!     // `Endpoint::spawn` does this on a thread of its own.
//!     server_end.update(&mut listener, Duration::from_millis(16 * tick))?;
//!     client_end.update(&mut link, Duration::from_millis(16 * tick))?;
//!     client.step(&mut seen, client.period());
//! }
//! assert_eq!(seen, [100, 90]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # The contract
//!
//! - **The tick only encodes.** It writes each marked part once, and hands that over without a lock.
//!   Packets, sockets and encryption are another thread's.
//! - **The newest state arrives.** Nothing is sent again but what was lost and has not been superseded.
//! - **All that arrives is a kernel event,** so it is recorded and replayed like any input.
//! - **A bad peer costs one connection,** with an [`Ending`] that says why, in bounded memory.
//! - **No allocation** once warm, but for bulk, large parts and RPCs, new texts, and what the host's own types allocate.
//!
//! # Prediction
//!
//! A client applies its own moves at once, and the server has the last word. With [`Schema::controlled`], the two
//! messages below are RPCs.
//!
//! ```
//! use serde::{Deserialize, Serialize};
//! use tickwright::{Tick, Ticks};
//! use tickwright_net::{Authority, Controlled, Moment, Move, Pack, Predictor};
//!
//! #[derive(Pack, Clone, Serialize, Deserialize)]
//! struct Runner { x: i32 }
//!
//! impl Controlled for Runner {
//!     const NAME: &str = "runner";
//!     type Input = i8;
//! }
//!
//! fn step(runner: &mut Runner, next: &Move<i8>) {
//!     runner.x += i32::from(next.input).clamp(-2, 2);
//! }
//!
//! let (mut truth, mut authority) = (Runner { x: 0 }, Authority::new(Ticks(30)));
//! let mut predictor = Predictor::new();
//! for tick in 1..=10 {
//!     // The server's step. A gust of wind is nothing that the client could predict.
//!     truth.x += if tick == 5 { 100 } else { 0 };
//!     assert_eq!(authority.run(&mut truth, step), None);
//!     let confirmation = authority.confirmation(Tick(tick), &truth);
//!
//!     // The client's.
//!     predictor.confirm(&confirmation, step);
//!     predictor.apply(1, Moment::default(), step);
//!     predictor.moves().for_each(|moves| authority.receive(&moves));
//! }
//! assert_eq!((predictor.state().unwrap().x, predictor.corrections()), (110, 1));
//! ```
//!
//! # Where to look
//!
//! | to | use |
//! |---|---|
//! | say what is replicated | [`Ghost`], [`Pack`], [`Encoding`], [`Description`] |
//! | say who sees it | [`Placement`], [`Focus`], [`Group`], [`EndpointBuilder::scope_rule`] |
//! | hear of it | [`GhostCreated`], [`GhostUpdated`], [`GhostRemoved`], [`ReferenceResolved`] |
//! | send events and requests | [`Schema::rpc`], [`Rpc`], [`RemoteCall`] |
//! | manage connections | [`Established`], [`Closed`], [`Measured`], [`Disconnect`], [`SendRate`], [`Monitor`] |
//! | let clients in, back in, and on | [`Admission`], [`EndpointBuilder::grace`], [`Redirect`] |
//! | hide the latency | [`Predictor`], [`serve_moves`], [`ServerClock`], [`Track`], [`History`] |
//! | carry the bytes | `DualServer` and `DualClient` (the default feature `sockets`), [`MemoryTransport`], [`WithLocal`], [`Conditioned`] |
//! | serve many matches on one port | [`Switchboard`] |
//! | reach other machines' kernels | `Broker` (the feature `nats`) |

// Lets the derives work inside this crate.
extern crate self as tickwright_net;

// The layers, from the bottom. Each imports only those before it.
//   protocol      ghosts, RPCs and packets, with no I/O
//   transports    what carries the protocol's bytes
//   prediction    plain values for a game's world, and their two RPCs
//   endpoint      one side's connections, between a kernel and a transport
//   switchboard   many endpoints behind one transport
//   broker        events through NATS; of the others it uses only the transports' TLS provider
#[cfg(feature = "nats")]
mod broker;
mod endpoint;
mod prediction;
mod protocol;
mod switchboard;
mod transports;

#[cfg(feature = "nats")]
pub use broker::{Broker, BrokerConfig, BrokerError, BrokerLink, BrokerStats};
pub use endpoint::{
    Admission, Endpoint, EndpointBuilder, JoinRequest, Monitor, Overview, PeerOverview, Ticket,
    Totals,
};
pub use prediction::{
    Authority, Blend, Confirmation, Controlled, Desync, DueMoves, HasAuthority, History, Moment,
    Move, MoveNumber, Moves, Predictor, ServerClock, Smoothing, Spawn, Spawns, Track, serve_moves,
};
pub use protocol::bits::{
    BitReader, BitWriter, Each, Encoding, Interned, MAX_LARGE_BYTES, Malformed, Pack, Quantised,
    Ranged, Varint,
};
pub use protocol::connection::{
    Closed, ConnectionStats, Disconnect, Ending, Established, Interrupted, Measured, Redirect,
    Resumed, SendRate,
};
pub use protocol::direction::Direction;
pub use protocol::error::{NetError, SetupError};
pub use protocol::ghosts::{
    Description, Focus, FocusSlot, Ghost, GhostCreated, GhostRemoved, GhostUpdated, Group,
    GroupKind, JoinGroup, LeaveGroup, Part, Placement, ReferenceResolved, Rescope, Sighting,
    Traffic,
};
pub use protocol::packet::MAX_RECORD_BYTES;
pub use protocol::rpc::{
    CallEnded, CallError, CallResponse, IncomingCall, RemoteCall, RemoteRequest, Rpc,
};
pub use protocol::schema::Schema;
pub use protocol::transport::{
    CloseReason, Destination, LineId, LinkConditions, MAX_DATAGRAM_BYTES, PeerId, SendError,
    Transport, TransportEvent, TransportStats,
};
pub use switchboard::{Line, LineLoad, Switchboard};
pub use tickwright_derive::{Ghost, Pack};
pub use transports::{Conditioned, MemoryAddress, MemoryTransport, NetworkThread, WithLocal};
#[cfg(feature = "sockets")]
pub use transports::{
    DualClient, DualServer, Fingerprint, Identity, InvalidFingerprint, Protocol, QuicTransport,
    SocketConfig, TcpTransport,
};
