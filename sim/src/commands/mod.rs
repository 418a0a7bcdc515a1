//! The command line, and what each command does.

mod check;
pub mod cli;
mod join;
mod play;
mod replay;
mod run;

use std::io::{self, Write};

use crate::host::failure::Failure;
use crate::host::matches;
use crate::host::options::MatchOptions;
use cli::{Command, PlayOptions};

pub fn execute(command: Command) -> Result<(), Failure> {
    match command {
        Command::Run(options) => host(*options),
        Command::Serve(serve) => host(serve.into_options()),
        Command::Play(options) => play::run(&options, None),
        Command::Join(options) if options.headless => print(join::play(&options)?, options.json),
        Command::Join(options) => play::run(
            &PlayOptions::around(options.page, options.password),
            Some(options.invite),
        ),
        Command::Check(options) => print(check::validate(&options.file)?, options.json),
        Command::Replay(options) => print(
            replay::verify(&options.file, &options.hash_at)?,
            options.json,
        ),
    }
}

fn host(options: MatchOptions) -> Result<(), Failure> {
    let as_json = options.json;
    let Some(count) = options.matches else {
        let report = run::play(options)?;
        return print(&report, as_json).and(report.verdict());
    };
    let summary = matches::play(&options, count)?;
    print(&summary, as_json).and(summary.verdict())
}

fn print(report: impl serde::Serialize + std::fmt::Display, as_json: bool) -> Result<(), Failure> {
    let text = match as_json {
        true => serde_json::to_string(&report).expect("numbers and strings only"),
        false => report.to_string(),
    };
    writeln!(io::stdout(), "{text}").map_err(Failure::Output)
}
