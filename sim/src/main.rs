//! The arena: a side-view shooter that shows how to host the kernel, and is its real load.
//!
//! The folders, from the bottom up. Each imports only from those before it.
//!
//! | folder | holds |
//! |---|---|
//! | `world` | The state of a match, and what it is made of |
//! | `workers` | Physics, AI and navigation, which read views and answer with events |
//! | `game` | The rules that run on the tick thread |
//! | `network` | The schema, the ghosts and the ports |
//! | `client` | A player's kernel |
//! | `host` | A process that serves matches |
//! | `commands` | The command line, and the page around a client |

// These panic where nobody can read.
#![deny(clippy::print_stdout, clippy::print_stderr)]

mod client;
mod commands;
mod game;
mod host;
mod network;
mod workers;
mod world;

use std::io;
use std::process::ExitCode;

use clap::Parser;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

use commands::cli;
use host::failure::Failure;
use host::{stopping, terminal};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let command = cli::Cli::parse().into_command();
    let logs_json = matches!(&command, cli::Command::Serve(serve) if serve.service.logs_json());
    start_logging(logs_json);
    let finish = |outcome| finish(outcome, logs_json);
    if let Err(error) = stopping::survive_file_size_limit() {
        return finish(Err(Failure::Signals(error)));
    }
    finish(commands::execute(command))
}

fn start_logging(as_json: bool) {
    let ours = Targets::new()
        .with_targets(["tickwright", "arena"].map(|target| (target, LevelFilter::INFO)));
    let lines = tracing_subscriber::fmt::layer()
        .with_ansi(false)
        .log_internal_errors(false)
        .with_writer(io::stderr);
    let lines = match as_json {
        true => lines.json().flatten_event(true).boxed(),
        false => lines.boxed(),
    };
    tracing_subscriber::registry().with(lines).with(ours).init();
    if as_json {
        std::panic::set_hook(Box::new(|panic| tracing::error!("{panic}")));
    }
}

fn finish(outcome: Result<(), Failure>, logs_json: bool) -> ExitCode {
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) if logs_json => {
            tracing::error!("{failure}");
            ExitCode::FAILURE
        }
        Err(failure) => {
            failure
                .to_string()
                .lines()
                .for_each(|line| terminal::say(format_args!("arena: {line}")));
            ExitCode::FAILURE
        }
    }
}
