//! The arena: a side-view shooter that shows how to host the kernel, and is its real load.
//!
//! | thread | code | reads | sends |
//! |---|---|---|---|
//! | tick | `game` | the `World` | views |
//! | physics | `physics` | a view | movements, hits, pickups |
//! | AI | `ai` | a view | bots' thoughts |
//! | network | `network` | sockets, the outbox | joins, moves, departures |

mod ai;
mod audiences;
mod body;
mod cli;
mod game;
mod grid;
mod map;
mod network;
mod physics;
mod report;
mod rules;
mod run;
mod terrain;
mod variables;
mod view;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::Parser;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let options = cli::Cli::parse().into_options();
    let printed = run::play(&options).and_then(|report| {
        let text = match options.json {
            true => report.to_json(),
            false => report.to_string(),
        };
        writeln!(io::stdout(), "{text}").map_err(run::Failure::Output)
    });
    match printed {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => {
            eprintln!("arena: {failure}");
            ExitCode::FAILURE
        }
    }
}
