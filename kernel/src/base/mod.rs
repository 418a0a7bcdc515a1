//! What all layers need: errors, faults, handles, time, random streams, names, files and the codec.

pub(crate) mod brand;
pub(crate) mod check_pace;
pub(crate) mod codec;
pub(crate) mod divergence;
pub(crate) mod error;
pub(crate) mod execution;
pub(crate) mod fault;
pub(crate) mod files;
pub(crate) mod headroom;
pub(crate) mod ids;
pub(crate) mod name_key;
pub(crate) mod names;
pub(crate) mod object_id;
pub(crate) mod outcome;
pub(crate) mod platform;
pub(crate) mod problem;
pub(crate) mod rng;
pub(crate) mod settings;
pub(crate) mod shim;
pub(crate) mod sorting;
pub(crate) mod stats;
pub(crate) mod stopwatch;
pub(crate) mod time;
pub(crate) mod undo;
pub(crate) mod watched;
pub(crate) mod zones;
