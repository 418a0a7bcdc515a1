//! The command line.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand, ValueEnum, value_parser};
use tickwright::Ticks;
use tickwright_net::LinkConditions;

use crate::network::Invite;
use crate::rules::{MAX_HERTZ, Rate};

pub const MAX_BOTS: u32 = 100_000;
const ANY_PORT: &str = "127.0.0.1:0";
const DEFAULT_SECONDS: u64 = 10;
const DEFAULT_CLIENTS: u32 = 8;
/// The bots of a run that names neither its clients nor its bots.
const SHOWCASE_BOTS: u32 = 200;

/// Tickwright's reference game. Without a command, it does `run`.
#[derive(Parser)]
#[command(name = "arena", version, args_conflicts_with_subcommands = true)]
pub struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    run: Options,
}

#[derive(Subcommand)]
pub enum Command {
    /// Play a headless match of bots and scripted clients, then report on it
    Run(Box<Options>),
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
    /// A journal from `run --record`
    pub file: PathBuf,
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
    /// Where a hosted game takes connections; port 0 picks a free one
    #[arg(long, value_name = "ADDR", default_value = ANY_PORT)]
    pub listen: SocketAddr,
    #[command(flatten)]
    pub game: GameOptions,
}

impl PlayOptions {
    /// The defaults, for the games after the one that was joined.
    pub fn around(page: PageOptions) -> Self {
        match Cli::parse_from(["arena", "play"]).into_command() {
            Command::Play(options) => Self { page, ..*options },
            _ => unreachable!("that is the command"),
        }
    }
}

#[derive(Args, Debug)]
pub struct JoinOptions {
    /// What `arena serve` printed
    pub invite: Invite,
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
pub struct ServeOptions {
    #[command(flatten)]
    pub service: ServiceOptions,
    #[command(flatten)]
    options: Options,
}

#[derive(Args, Clone, Debug)]
pub struct ServiceOptions {
    /// Where to take connections, over UDP and TCP; port 0 picks a free one
    #[arg(long, value_name = "ADDR", default_value = ANY_PORT, conflicts_with = "fast")]
    pub listen: SocketAddr,
    /// Take connections over TCP only
    #[arg(long)]
    pub no_udp: bool,
    /// The certificate and its key, made if missing [default: tickwright-arena/identity.pem in the user's data folder]
    #[arg(long, value_name = "FILE", env = "ARENA_IDENTITY")]
    pub identity: Option<PathBuf>,
    /// How messages are written to standard error
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    pub log: LogFormat,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum LogFormat {
    Text,
    /// One object a line
    Json,
}

impl ServiceOptions {
    pub fn logs_json(&self) -> bool {
        self.log == LogFormat::Json
    }
}

impl ServeOptions {
    /// A server has no scripted players and no end, unless it is given them.
    pub fn into_options(self) -> Options {
        let Self { service, options } = self;
        Options {
            service: Some(service),
            clients: options.clients.or(Some(0)),
            ticks: options.ticks.or(Some(u64::MAX)),
            fast: false,
            ..options
        }
    }
}

impl Cli {
    pub fn into_command(self) -> Command {
        self.command.unwrap_or(Command::Run(Box::new(self.run)))
    }
}

/// What `run`, `serve` and `play` all take.
#[derive(Args, Clone, Debug, Default)]
#[command(allow_negative_numbers = true)]
pub struct GameOptions {
    /// A PNG or JPEG with a pixel for each block [default: the built-in foundry]
    #[arg(long, value_name = "FILE")]
    pub map: Option<PathBuf>,
    /// The seed of everything random
    #[arg(long, value_name = "N", default_value_t = 1)]
    pub seed: u64,
    /// Steps per second
    #[arg(long, value_name = "HZ", default_value_t = 60, value_parser = value_parser!(u32).range(1..=i64::from(MAX_HERTZ)))]
    rate: u32,
    /// The size of the pool that physics and AI share [default: the number of cores]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=256))]
    pub threads: Option<u16>,
    /// A fixed bot population [default: one more every 5 s until they outnumber the players; for a run
    /// without --clients, 200]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(0..=i64::from(MAX_BOTS)))]
    pub bots: Option<u32>,
    /// Pickups scattered over the map
    #[arg(long, value_name = "N", default_value_t = 0, value_parser = value_parser!(u32).range(0..=500_000))]
    pub props: u32,
    /// Bots treat each other as players
    #[arg(long)]
    pub free_for_all: bool,
    /// Datagrams lost, of all that the server and the clients in this process send
    #[arg(long, value_name = "PERCENT", default_value_t = 0.0, value_parser = percentage)]
    loss: f32,
    /// The delay of each of those
    #[arg(long, value_name = "MS", default_value_t = 0, value_parser = value_parser!(u64).range(0..=10_000))]
    latency: u64,
    /// The most extra delay of one
    #[arg(long, value_name = "MS", default_value_t = 0, value_parser = value_parser!(u64).range(0..=10_000))]
    jitter: u64,
    /// A table of handlers to lay over the built-in one, reloaded when it changes; may be repeated
    #[arg(long, value_name = "FILE")]
    pub table: Vec<PathBuf>,
    /// A TOML file of rules to change and of the handlers' settings, reloaded when it changes
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Where to keep the bots' graphs of maps [default: tickwright-arena in the user's cache folder]
    #[arg(long, value_name = "DIR", env = "ARENA_CACHE")]
    cache: Option<PathBuf>,
    #[command(flatten)]
    pub inspection: InspectOptions,
}

#[derive(Args, Clone, Debug, Default)]
pub struct InspectOptions {
    /// Serve the inspector's page and metrics on HOST:PORT, or on a PORT of loopback; port 0 picks a free one
    #[arg(long, value_name = "ADDR")]
    pub inspect: Option<String>,
    /// Let whoever has the token use the console, switch rows, pause and step
    #[arg(long, requires = "inspect")]
    pub inspect_control: bool,
    /// A token that every request must show [default: for control or beyond loopback, a random one, which is printed]
    #[arg(
        long,
        value_name = "TEXT",
        env = "ARENA_INSPECT_TOKEN",
        hide_env_values = true
    )]
    pub inspect_token: Option<String>,
    /// A host name for the inspector to answer to, beside localhost and addresses; may be repeated
    #[arg(long, value_name = "NAME", requires = "inspect")]
    pub inspect_host: Vec<String>,
    /// Write a timeline of the server's threads, for Perfetto or Chrome
    #[arg(long, value_name = "FILE")]
    pub trace: Option<PathBuf>,
    /// Keep only the timeline's last seconds, and write them when a step overruns
    #[arg(long, value_name = "SECONDS", requires = "trace", num_args = 0..=1, default_missing_value = "5", value_parser = value_parser!(u64).range(1..=600))]
    pub flight_recorder: Option<u64>,
}

#[derive(Args, Debug, Default)]
#[command(allow_negative_numbers = true)]
pub struct Options {
    /// Only a dedicated server has one.
    #[arg(skip)]
    pub service: Option<ServiceOptions>,
    #[command(flatten)]
    pub game: GameOptions,
    /// Steps to run, from where the run starts [default: ten seconds' worth; for a server, no end]
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    ticks: Option<u64>,
    /// Scripted players [default: 8; for a server, 0]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(0..=256))]
    clients: Option<u32>,
    /// Lockstep, unpaced, with in-memory links: the same hash at any --threads
    #[arg(long)]
    pub fast: bool,
    /// Change a score at the end without marking it, to show that `mismatched` can count
    #[arg(long)]
    pub plant_fault: bool,
    /// Write all the rules, each with its meaning and range, to a TOML file before playing
    #[arg(long, value_name = "FILE")]
    pub save_config: Option<PathBuf>,
    /// Save the match at the end
    #[arg(long, value_name = "FILE")]
    pub save: Option<PathBuf>,
    /// Go on from a save, which brings its own map, seed, bots, props and rules
    #[arg(long, value_name = "FILE")]
    pub load: Option<PathBuf>,
    /// Write a journal, for `arena replay`
    #[arg(long, value_name = "FILE")]
    pub record: Option<PathBuf>,
    /// Print the report as one JSON object
    #[arg(long)]
    pub json: bool,
}

fn percentage(text: &str) -> Result<f32, &'static str> {
    let number = text.trim_end_matches('%').parse().ok();
    (number.filter(|number| (0.0..=100.0).contains(number)))
        .ok_or("expected a number from 0 to 100")
}

impl Options {
    /// For the server behind `arena play`, which runs until it is told to quit.
    pub fn hosting(game: GameOptions) -> Self {
        Self {
            game,
            clients: Some(0),
            ticks: Some(u64::MAX),
            ..Self::default()
        }
    }

    pub fn ticks(&self) -> Ticks {
        Ticks(
            self.ticks
                .unwrap_or(DEFAULT_SECONDS * u64::from(self.game.rate)),
        )
    }

    pub fn clients(&self) -> u32 {
        self.clients.unwrap_or(DEFAULT_CLIENTS)
    }

    /// `None` if bots are to be added over time.
    pub fn fixed_bots(&self) -> Option<u32> {
        self.game
            .bots
            .or(self.clients.is_none().then_some(SHOWCASE_BOTS))
    }

    /// A server has no end to show.
    pub fn shows_progress(&self) -> bool {
        !self.json && self.service.is_none() && self.ticks != Some(u64::MAX)
    }
}

impl GameOptions {
    pub fn rate(&self) -> Rate {
        Rate { hertz: self.rate }
    }

    pub fn cache(&self) -> Option<PathBuf> {
        self.cache
            .clone()
            .or_else(|| Some(dirs::cache_dir()?.join("tickwright-arena")))
    }

    /// The longest, one way.
    pub fn delay(&self) -> Duration {
        Duration::from_millis(self.latency + self.jitter)
    }

    pub fn link(&self) -> LinkConditions {
        LinkConditions::default()
            .loss(self.loss / 100.0)
            .latency(Duration::from_millis(self.latency))
            .jitter(Duration::from_millis(self.jitter))
    }
}
