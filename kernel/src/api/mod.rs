//! The public methods of [`Kernel`](crate::Kernel), by subject, and what drives a kernel from outside.

pub(crate) mod bridges;
#[cfg(feature = "json")]
pub(crate) mod broker;
pub(crate) mod console;
#[cfg(feature = "toml")]
pub(crate) mod cvar_files;
pub(crate) mod foreign;
pub(crate) mod handlers;
pub(crate) mod in_scope;
pub(crate) mod invariants;
pub(crate) mod observing;
pub(crate) mod offline;
pub(crate) mod operations;
pub(crate) mod outbox;
pub(crate) mod pacer;
pub mod private;
pub(crate) mod recording;
pub(crate) mod replay;
pub(crate) mod saving;
pub(crate) mod sections;
pub(crate) mod spawning;
pub(crate) mod stopping;
#[cfg(feature = "tables")]
pub(crate) mod tables;
#[cfg(feature = "watch")]
pub(crate) mod watching;
