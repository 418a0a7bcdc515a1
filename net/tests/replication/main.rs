//! Real endpoints and kernels, joined in memory under virtual time.

mod allocation;
mod bad_peers;
mod calls;
mod connections;
mod deltas;
mod edges;
mod encodings;
mod evolution;
mod game;
mod ghosts;
mod interpolation;
mod jumps;
mod large;
mod loads;
mod order;
mod prediction;
mod releases;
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
mod visibility;
mod wire;
