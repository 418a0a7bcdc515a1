//! The lock-free structures, and every other handshake between threads.
//!
//! Each file opens with its own argument for safety, and takes its atomics and cells from
//! `crate::base::shim` alone. The loom models compile these very files.
#![allow(unsafe_code)]

pub(crate) mod baton;
pub(crate) mod dirty;
pub(crate) mod doorbell;
pub(crate) mod exchange;
pub(crate) mod flag;
pub(crate) mod mark_logs;
pub(crate) mod parker;
pub(crate) mod pool;
pub(crate) mod ring;
pub(crate) mod streaks;
pub(crate) mod waiting_room;
