//! Services that reach other threads: workers, views, requests, bridges, the outbox and the tap.

pub(crate) mod alerts;
pub(crate) mod backpressure;
pub(crate) mod bridges;
pub(crate) mod client_ids;
pub(crate) mod events;
pub(crate) mod in_transit;
pub(crate) mod notice;
pub(crate) mod outbox;
pub(crate) mod picking;
pub(crate) mod requests;
pub(crate) mod tap;
pub(crate) mod views;
pub(crate) mod workers;
