//! The `arena` binary, as a user runs it.

mod inspecting;
mod matches;
mod replicating;
mod running;
mod service;
mod serving;
mod storing;
mod support;
mod tables;
