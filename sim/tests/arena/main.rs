//! The `arena` binary, as a user runs it.

mod console;
mod failing;
mod inspecting;
mod keeping;
mod matches;
#[cfg(unix)]
mod recovering;
mod replicating;
mod running;
mod service;
mod serving;
#[cfg(unix)]
mod stopping;
mod storing;
mod support;
#[cfg(unix)]
mod surviving;
mod tables;
