//! Kernels on a real NATS server: `$NATS_SERVER`, or else `nats-server` on the path.
//!
//! ```sh
//! cargo test -p tickwright-net --features nats --test broker
//! ```

mod access;
mod events;
mod losses;
mod outages;
mod requests;
mod support;
mod tls;
