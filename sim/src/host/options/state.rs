//! The flags of a match that outlives its process.

use std::path::PathBuf;

use clap::{Args, value_parser};

#[derive(Args, Clone, Debug, Default)]
pub struct StateOptions {
    /// Keep the match in this folder as it runs, and go on from there at the next start, also after a crash
    #[arg(long, value_name = "DIR", conflicts_with = "record")]
    pub state: Option<PathBuf>,
    /// How much of its past to keep there, for `arena replay`
    #[arg(long, value_name = "N", requires = "state", default_value_t = 600, value_parser = value_parser!(u64).range(1..))]
    pub keep_seconds: u64,
    /// The most room that this may take, for each match
    #[arg(long, value_name = "N", requires = "state")]
    pub keep_bytes: Option<u64>,
    /// How much of it a power cut can lose
    #[arg(long, value_name = "MS", requires = "state", default_value_t = 1000)]
    pub sync_every: u64,
    /// If this build does not repeat the last steps before a crash, give those up instead of refusing to start
    #[arg(long, requires = "state")]
    pub go_back: bool,
}
