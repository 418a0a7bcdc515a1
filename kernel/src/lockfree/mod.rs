//! The lock-free structures.
//!
//! Each file opens with its own argument for safety, and takes its atomics and cells from
//! `crate::shim` alone. The loom models compile these very files.
#![allow(unsafe_code)]

pub(crate) mod baton;
pub(crate) mod dirty;
pub(crate) mod exchange;
pub(crate) mod pool;
pub(crate) mod ring;
