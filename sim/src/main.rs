//! The arena: a side-view shooter that shows how to host the kernel, and is its real load.
//!
//! | thread | code | reads | sends |
//! |---|---|---|---|
//! | tick | `game` | the `World` | views |
//! | physics | `physics` | a view | movements, hits, pickups |
//! | AI | `ai` | a view | bots' thoughts |
//! | navigation | `navigation` | a view, requests | paths |
//! | network | `network` | sockets, the steps' changes | joins, moves, departures |
//!
//! That is the server. `client` is a player's kernel, `play` the page around it, and `modes` what each is made of.

// These panic where nobody can read.
#![deny(clippy::print_stdout, clippy::print_stderr)]

mod ai;
mod audiences;
mod avatar;
mod blocks;
mod body;
mod by_slot;
mod check;
mod chores;
mod cli;
mod client;
mod failure;
mod fleet;
mod game;
mod grid;
mod inspection;
mod join;
mod map;
mod matches;
mod mind;
mod modes;
mod navigation;
mod network;
mod physics;
mod play;
mod replay;
mod report;
mod rules;
mod run;
mod server;
mod service;
mod stopping;
mod terminal;
mod terrain;
mod variables;
mod view;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::Parser;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

use failure::Failure;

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
    let text = match command {
        cli::Command::Run(options) => return finish(host(*options)),
        cli::Command::Serve(serve) => return finish(host(serve.into_options())),
        cli::Command::Play(options) => return finish(play::run(&options, None)),
        cli::Command::Join(options) if !options.headless => {
            return finish(play::run(
                &cli::PlayOptions::around(options.page),
                Some(options.invite),
            ));
        }
        cli::Command::Join(options) => {
            join::play(&options).map(|report| text(report, options.json))
        }
        cli::Command::Check(options) => {
            check::validate(&options.file).map(|report| text(report, options.json))
        }
        cli::Command::Replay(options) => {
            replay::verify(&options.file).map(|report| text(report, options.json))
        }
    };
    finish(text.and_then(print))
}

fn host(options: cli::Options) -> Result<(), Failure> {
    let as_json = options.json;
    let Some(count) = options.matches else {
        let report = run::play(options)?;
        return print(text(&report, as_json)).and(report.verdict());
    };
    let summary = matches::play(&options, count)?;
    print(text(&summary, as_json)).and(summary.verdict())
}

fn text(report: impl serde::Serialize + std::fmt::Display, as_json: bool) -> String {
    match as_json {
        true => serde_json::to_string(&report).expect("numbers and strings only"),
        false => report.to_string(),
    }
}

fn print(text: String) -> Result<(), Failure> {
    writeln!(io::stdout(), "{text}").map_err(Failure::Output)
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
