//! The ghosts that a peer has sent.

mod mirror;
mod peers_class;
mod references;
mod store;

pub(crate) use mirror::Mirror;
pub(crate) use peers_class::PeersClass;
pub(crate) use store::Reception;
pub(super) use store::{Store, Typed};
