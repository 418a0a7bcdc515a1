//! The transports through their public interface. Real sockets use loopback only.

mod conditioner;
mod contract;
mod fallback;
mod identity;
mod sockets;
mod support;
