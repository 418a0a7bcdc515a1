//! The promises of the docs, each held against the ledger. None of this looks inside an endpoint.

mod ghosts;
mod identities;
mod packets;
mod picture;
mod prediction;
mod rpcs;

use std::collections::BTreeMap;

pub use ghosts::Ghosts;
pub use identities::Identities;
pub use packets::check_packet;
pub use picture::Picture;
pub use prediction::Prediction;
pub use rpcs::Rpcs;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Check {
    /// A packet has no value that its receiver was not allowed to see.
    StatePrivacy,
    /// Nor an RPC that was refused, is another's, or is on an object that it was not allowed to see.
    RpcPrivacy,
    /// No id is given to two sessions.
    Identity,
    /// The server hears an RPC on an object only from its owner.
    OwnersRpc,
    /// A ghost's changes and RPCs come between its creation and its removal.
    Lifetime,
    /// Each part takes values that the server gave it, in that order.
    ChangeOrder,
    /// An RPC's listener sees all the changes to its ghost that came before.
    ChangeBeforeRpc,
    /// A removal has a cause, and the state that the object had until then.
    LastState,
    /// What arrives is what was sent, within its range and half a step.
    Encoding,
    RpcOrder,
    RpcOnce,
    /// A reliable RPC that `send` took arrives, and a call ends.
    RpcArrival,
    /// In the end both sides have the other's objects that are in scope, as they are, and no others.
    Agreement,
    StaysConnected,
    /// An error that nobody listens to is a fault of the step.
    ErrorIsTold,
    /// There is no other error, fault or panic.
    NoFault,
    NoDesync,
    /// On a good link, each move is confirmed and none is corrected.
    Prediction,
    /// A predicted spawn is paired with its own ghost.
    Spawns,
    /// A ghost at rest is drawn as it is, and one that is gone is not drawn.
    Picture,
    /// On a good link, the view is a little behind the server's tick.
    Clock,
}

#[derive(Default)]
pub struct Findings {
    pub first_of_each: BTreeMap<Check, String>,
}

impl Findings {
    pub fn add(&mut self, check: Check, cause: String) {
        self.first_of_each.entry(check).or_insert(cause);
    }
}
