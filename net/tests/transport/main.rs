//! The transports through their public interface. Real sockets use loopback only.

mod below_quic;
mod conditioner;
mod contract;
mod fallback;
mod freshness;
mod identity;
mod sockets;
mod support;
#[path = "../../examples/state_age/trial.rs"]
mod trial;
