//! Real endpoints and kernels, joined in memory under virtual time.

mod allocation;
mod bad_peers;
mod calls;
mod connections;
mod edges;
mod encodings;
mod game;
mod ghosts;
mod interpolation;
mod jumps;
mod loads;
mod order;
mod prediction;
mod rig;
mod rpcs;
mod scope;
mod serving;
mod sessions;
mod sight;
mod simulation;
#[cfg(feature = "sockets")]
mod switchboard;
mod threads;
mod turns;
mod unheard_errors;
mod wire;
