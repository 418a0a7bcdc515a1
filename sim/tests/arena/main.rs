//! The `arena` binary, as a user runs it.

mod inspecting;
mod replicating;
mod running;
mod serving;
mod storing;
mod support;
mod tables;
