//! A process that serves matches: its options, files, ports, terminal and signals.

pub mod failure;
pub mod fleet;
mod inspection;
pub mod links;
pub mod listeners;
pub mod matches;
mod modes;
pub mod options;
pub mod report;
pub mod server;
mod service;
pub mod stopping;
pub mod terminal;
mod usage;
