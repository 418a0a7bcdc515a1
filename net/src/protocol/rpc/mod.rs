//! RPCs: kernel events that cross the network, each with a declared direction and guarantee.

mod calls;
mod declaration;
mod delivery;
mod incoming;
mod outgoing;
mod parcels;
mod queue;

pub(crate) use calls::OpenCalls;
pub use calls::{CallEnded, CallError, CallResponse, IncomingCall, RemoteCall, RemoteRequest};
pub use declaration::Rpc;
pub(crate) use declaration::{Codec, Guarantee, RpcKind};
pub(crate) use delivery::{Delivery, Standing};
pub(crate) use incoming::{Label, RpcReceiver};
pub(crate) use outgoing::{GhostHolds, Outbound, Payload, RpcSender};
pub(crate) use parcels::{ParcelId, PartOf};

/// How much of a large RPC or part counts as one of a client's messages.
pub(crate) const LARGE_BYTES_PER_MESSAGE: usize = 8 << 10;

/// The most reliable RPCs, and words of them, from the oldest that is not known to have arrived to the
/// newest that was sent. It bounds what the receiver holds back for an earlier one.
const WINDOW: usize = 4096;
const WINDOW_WORDS: usize = (256 << 10) / 8;
