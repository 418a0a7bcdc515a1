//! The command line.

use std::net::SocketAddr;
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, value_parser};

use crate::host::options::PasswordOption;
use crate::host::options::service::{ANY_PORT, BrokerOptions, ServiceOptions, address};
use crate::host::options::{GameOptions, MatchOptions};
use crate::network::Invite;

/// Tickwright's reference game. Without a command, it does `run`.
#[derive(Parser)]
#[command(name = "arena", version, args_conflicts_with_subcommands = true)]
pub struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    run: MatchOptions,
}

#[derive(Subcommand)]
pub enum Command {
    /// Play a headless match of bots and scripted clients, then report on it
    Run(Box<MatchOptions>),
    /// Play in a browser: alone, as a host, or on a server
    Play(Box<PlayOptions>),
    /// Run a recording again, and check that it comes out the same
    Replay(ReplayOptions),
    /// Run a dedicated server until it is told to quit, with a console on standard input
    Serve(Box<ServeOptions>),
    /// Join a server, in a browser or as a scripted player
    Join(Box<JoinOptions>),
    /// Validate a table of handlers, without starting a game
    Check(CheckOptions),
}

#[derive(Args, Debug)]
pub struct ReplayOptions {
    /// A journal from `--record`, or one of those in the folder of `--state`
    pub file: PathBuf,
    /// Report the state's hash after this tick too; may be repeated
    #[arg(long, value_name = "TICK")]
    pub hash_at: Vec<u64>,
    /// Print the report as one JSON object
    #[arg(long)]
    pub json: bool,
}

#[derive(Args, Debug)]
pub struct PageOptions {
    /// The page's port, on loopback; 0 picks a free one
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub port: u16,
    /// Only print the page's address
    #[arg(long)]
    pub no_open: bool,
    /// What other players see, up to 16 characters
    #[arg(
        long,
        value_name = "TEXT",
        default_value = "",
        hide_default_value = true
    )]
    pub name: String,
}

#[derive(Args, Debug)]
pub struct PlayOptions {
    #[command(flatten)]
    pub page: PageOptions,
    /// Where a hosted game takes connections: HOST:PORT, or a PORT of loopback; port 0 picks a free one
    #[arg(long, value_name = "ADDR", default_value = ANY_PORT, value_parser = address)]
    pub listen: SocketAddr,
    #[command(flatten)]
    pub broker: BrokerOptions,
    #[command(flatten)]
    pub game: GameOptions,
}

impl PlayOptions {
    /// The defaults, for the games after the one that was joined.
    pub fn around(page: PageOptions, password: PasswordOption) -> Self {
        match Cli::parse_from(["arena", "play"]).into_command() {
            Command::Play(mut options) => {
                options.game.password = password;
                Self { page, ..*options }
            }
            _ => unreachable!("that is the command"),
        }
    }
}

#[derive(Args, Debug)]
pub struct JoinOptions {
    /// What `arena serve` printed
    pub invite: Invite,
    #[command(flatten)]
    pub password: PasswordOption,
    #[command(flatten)]
    pub page: PageOptions,
    /// Play by a script, with no picture, and then report
    #[arg(long, conflicts_with_all = ["port", "no_open"])]
    pub headless: bool,
    /// Steps to play, at the server's rate
    #[arg(long, value_name = "N", requires = "headless", default_value_t = 600, value_parser = value_parser!(u64).range(1..))]
    pub ticks: u64,
    /// The seed of its dice
    #[arg(long, requires = "headless", value_name = "N", default_value_t = 1)]
    pub seed: u64,
    /// Print the report as one JSON object
    #[arg(long, requires = "headless")]
    pub json: bool,
}

#[derive(Args, Debug)]
pub struct CheckOptions {
    /// A table in CSV, TOML or JSON
    pub file: PathBuf,
    /// Print its rows as a JSON array
    #[arg(long)]
    pub json: bool,
}

#[derive(Args, Debug)]
#[command(
    mut_arg("fast", |fast| fast.hide(true).value_parser(refuse_fast)),
    mut_arg("churn", |churn| churn.hide(true))
)]
pub struct ServeOptions {
    #[command(flatten)]
    pub service: ServiceOptions,
    #[command(flatten)]
    options: MatchOptions,
}

fn refuse_fast(is_given: &str) -> Result<bool, &'static str> {
    match is_given {
        "false" => Ok(false),
        _ => Err("a server keeps real time; use `arena run`"),
    }
}

impl ServeOptions {
    pub fn into_options(self) -> MatchOptions {
        self.options.serving(self.service)
    }
}

impl Cli {
    pub fn into_command(self) -> Command {
        self.command.unwrap_or(Command::Run(Box::new(self.run)))
    }
}

#[test]
fn a_server_refuses_to_be_fast() {
    let parse = |flags: &[&str]| Cli::try_parse_from([&["arena", "serve"], flags].concat());
    assert!(parse(&[]).is_ok() && parse(&["--churn", "3"]).is_err());
    assert!(parse(&["--fast"]).is_err_and(|error| error.to_string().contains("real time")));
}
