//! RPCs: kernel events that cross the network, each with a declared direction and guarantee.

mod calls;
mod declaration;
mod incoming;
mod outgoing;
pub(crate) mod pieces;

pub(crate) use calls::OpenCalls;
pub use calls::{CallEnded, CallError, CallResponse, IncomingCall, RemoteCall, RemoteRequest};
pub use declaration::Rpc;
pub(crate) use declaration::{Codec, Guarantee, RpcKind};
pub(crate) use incoming::{Delivery, RpcReceiver, Standing};
pub(crate) use outgoing::{GhostHolds, Outbound, RpcSender};

/// The most reliable RPCs, and words of them, from the oldest that is not known to have arrived to the
/// newest that was sent. It bounds what the receiver holds back for an earlier one.
const WINDOW: usize = 4096;
const WINDOW_WORDS: usize = (256 << 10) / 8;
