//! Tickwright beside its peers, in one process, on the same seeded input.
//!
//! `cases/` holds each workload with our contender, and `peers/` and `frameworks/` the others.
// A build of some groups leaves the code of the others unused, which keeps it out of the program.
#![cfg_attr(not(feature = "peers"), allow(dead_code))]

mod cases;
mod contest;
#[cfg(feature = "peers")]
mod frameworks;
mod peers;

use std::process::ExitCode;

use clap::Parser;
use clap::builder::PossibleValuesParser;

use cases::CASES;
use contest::{Outcome, Scale};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Runs benchmarks side by side with their peers. Bevy, tokio, NeXosim and EnTT need `--features peers`.
#[derive(Parser)]
struct Arguments {
    /// The cases to run; all by default
    #[arg(value_parser = PossibleValuesParser::new(CASES.iter().map(|case| case.name)))]
    cases: Vec<String>,
    /// Print one JSON object per case
    #[arg(long)]
    json: bool,
    /// Run a small workload once, only to compare the checksums
    #[arg(long)]
    tiny: bool,
    /// Passed by `cargo bench`; without it, as under `cargo test`, the run is tiny
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let scale = match arguments.tiny || !arguments.bench {
        true => Scale::Tiny,
        false => Scale::Full,
    };
    let is_wanted = |name| arguments.cases.is_empty() || arguments.cases.iter().any(|c| c == name);
    if !arguments.json {
        println!(
            "{:<21} {:<21} {:>13} {:>8}",
            "case", "contender", "value", "ratio"
        );
    }
    for case in CASES.iter().filter(|case| is_wanted(case.name)) {
        let contenders = (case.contenders)(scale);
        if contenders.is_empty() {
            let needs = "EnTT's headers under /usr, /usr/local or ENTT_PREFIX";
            eprintln!("{}: skipped, since it needs {needs}", case.name);
            continue;
        }
        match contest::run(contenders, case.summary, scale) {
            Ok(outcome) if arguments.json => print_json(case.name, case.unit, &outcome),
            Ok(outcome) => print_rows(case.name, case.unit, &outcome),
            Err(mismatch) => {
                eprintln!("{}: {mismatch}", case.name);
                return ExitCode::FAILURE;
            }
        }
    }
    ExitCode::SUCCESS
}

fn print_json(case: &str, unit: &str, outcome: &Outcome) {
    let rounded = |value: f64| serde_json::json!((value * 100.0).round() / 100.0);
    let peers = outcome.peers.iter();
    let peers: serde_json::Map<_, _> = peers.map(|&(name, v)| (name.into(), rounded(v))).collect();
    let ours = rounded(outcome.ours);
    println!(
        "{}",
        serde_json::json!({"case": case, "unit": unit, "ours": ours, "peers": peers})
    );
}

fn print_rows(case: &str, unit: &str, outcome: &Outcome) {
    println!(
        "{case:<21} {:<21} {:>10.1} {unit}",
        "tickwright", outcome.ours
    );
    for (name, value) in &outcome.peers {
        let ratio = value / outcome.ours;
        println!("{:<21} {name:<21} {value:>10.1} {unit} {ratio:>7.2}×", "");
    }
}
