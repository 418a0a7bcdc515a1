//! The flags of a match.

pub mod service;
pub mod state;

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{Args, value_parser};
use tickwright::Ticks;
use tickwright_net::LinkConditions;

use crate::network;
use crate::network::{Invite, Password};
use crate::world::rules::{MAX_HERTZ, Rate};
use service::ServiceOptions;
use state::StateOptions;

pub const MAX_BOTS: u32 = 100_000;
const DEFAULT_SECONDS: u64 = 10;
/// Churn ends this long before the run, so that the last to come can be audited.
const JOIN_SECONDS: u64 = 5;
const DEFAULT_CLIENTS: u32 = 8;
const DEFAULT_PLACES: u32 = 256;
/// The bots of a run that names neither its clients nor its bots.
const SHOWCASE_BOTS: u32 = 200;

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
    /// The size of the pool that physics and AI share, and of the one that steps --matches [default: the number of cores]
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
    pub password: PasswordOption,
    /// How long a player whose link has failed is kept, to come back as the same player
    #[arg(long, value_name = "SECONDS", default_value_t = 0, value_parser = value_parser!(u64).range(0..=3600))]
    grace: u64,
    #[command(flatten)]
    pub inspection: InspectOptions,
}

#[derive(Args, Clone, Copy, Debug, Default)]
pub struct PasswordOption {
    /// What a player must give to join, of up to 128 bytes
    #[arg(
        long,
        value_name = "TEXT",
        env = "ARENA_PASSWORD",
        hide_env_values = true
    )]
    password: Option<Password>,
}

impl PasswordOption {
    pub fn get(self) -> Password {
        self.password.unwrap_or_default()
    }

    /// What a player has typed goes before the flag.
    pub fn overridden_by(self, typed: Password) -> Self {
        let password = Some(typed).filter(|typed| !typed.is_empty());
        Self {
            password: password.or(self.password),
        }
    }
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

#[derive(Args, Clone, Debug, Default)]
#[command(allow_negative_numbers = true)]
pub struct MatchOptions {
    /// `None` unless this is a dedicated server.
    #[arg(skip)]
    pub service: Option<ServiceOptions>,
    /// The number of this match among `--matches`, from 1.
    #[arg(skip)]
    pub number: Option<u32>,
    #[command(flatten)]
    pub game: GameOptions,
    /// Steps to run, from where the run starts [default: ten seconds' worth; for a server, no end]
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    ticks: Option<u64>,
    /// Scripted players [default: 8; for a server, 0]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(0..=4096))]
    clients: Option<u32>,
    /// The most players in a match [default: 256]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=4096))]
    places: Option<u32>,
    /// Independent matches on one port and one set of threads; each has the next seed, and its number in its files' names
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=1024))]
    pub matches: Option<u32>,
    /// Make this match panic, to show that the others go on
    #[arg(long, value_name = "MATCH", requires = "matches")]
    pub plant_panic: Option<u32>,
    /// Make each step of this match take five periods, to show that the others keep time
    #[arg(long, value_name = "MATCH", requires = "matches")]
    pub plant_overrun: Option<u32>,
    /// Lockstep, unpaced, with in-memory links: the same hash at any --threads
    #[arg(long)]
    pub fast: bool,
    /// Replace the oldest scripted client this often; every fourth leaves without a word
    #[arg(long, value_name = "TICKS", requires = "fast", value_parser = value_parser!(u64).range(1..))]
    churn: Option<u64>,
    /// Change a score at the end without marking it, to show that `mismatched` can count
    #[arg(long)]
    pub plant_fault: bool,
    /// Write all the rules, each with its meaning and range, to a TOML file before playing
    #[arg(long, value_name = "FILE")]
    pub save_config: Option<PathBuf>,
    /// Save the match at the end; another match's save there is kept as NAME.1.save, and so on
    #[arg(long, value_name = "FILE")]
    pub save: Option<PathBuf>,
    /// Go on from a save, which brings its own map, seed, bots, props and rules; with --state, only at the first start
    #[arg(long, value_name = "FILE")]
    pub load: Option<PathBuf>,
    /// Write a journal, for `arena replay`; an earlier one there is kept as NAME.1.journal, and so on
    #[arg(long, value_name = "FILE")]
    pub record: Option<PathBuf>,
    #[command(flatten)]
    pub state: StateOptions,
    /// Print the report as one JSON object
    #[arg(long)]
    pub json: bool,
}

fn percentage(text: &str) -> Result<f32, &'static str> {
    let number = text.trim_end_matches('%').parse().ok();
    (number.filter(|number| (0.0..=100.0).contains(number)))
        .ok_or("expected a number from 0 to 100")
}

/// `match.save` becomes `match.3.save`.
pub fn numbered(path: &Path, number: u32) -> PathBuf {
    labelled(path, &number.to_string())
}

/// Puts the label before the extension.
pub fn labelled(path: &Path, label: &str) -> PathBuf {
    path.with_extension(label)
        .with_added_extension(path.extension().unwrap_or_default())
}

/// Adds `later` to the port. Port 0 is left as it is. So is a malformed address, which the inspector then refuses.
fn port_after(address: &str, later: u32) -> String {
    let (host, port) = address.split_at(address.rfind(':').map_or(0, |colon| colon + 1));
    match port.parse::<u16>() {
        Ok(port @ 1..) => format!("{host}{}", u32::from(port) + later),
        _ => address.to_owned(),
    }
}

impl MatchOptions {
    /// For the server behind `arena play`, which runs until it is told to quit.
    pub fn hosting(game: GameOptions) -> Self {
        Self {
            game,
            clients: Some(0),
            ticks: Some(u64::MAX),
            ..Self::default()
        }
    }

    /// A server has no scripted players and no end, unless it is given them.
    pub fn serving(self, service: ServiceOptions) -> Self {
        Self {
            service: Some(service),
            clients: self.clients.or(Some(0)),
            ticks: self.ticks.or(Some(u64::MAX)),
            ..self
        }
    }

    pub fn of_match(&self, number: u32) -> Self {
        let mut own = Self {
            number: Some(number),
            ..self.clone()
        };
        own.game.seed = own.game.seed.wrapping_add((number - 1).into());
        own.save_config.take_if(|_| number > 1);
        for path in [
            &mut own.save,
            &mut own.load,
            &mut own.record,
            &mut own.game.inspection.trace,
        ]
        .into_iter()
        .flatten()
        {
            *path = numbered(path, number);
        }
        own.game
            .inspection
            .inspect
            .iter_mut()
            .for_each(|address| *address = port_after(address, number - 1));
        own
    }

    /// By default at least two, so that one match cannot hold up all.
    pub fn threads_for_matches(&self) -> usize {
        let cores = || std::thread::available_parallelism().map_or(2, |cores| cores.get().max(2));
        self.game.threads.map_or_else(cores, usize::from)
    }

    pub fn places(&self) -> u32 {
        self.places.unwrap_or(DEFAULT_PLACES)
    }

    pub fn advertised(&self, invite: Invite) -> Invite {
        let address = self
            .service
            .as_ref()
            .and_then(|service| service.advertise)
            .unwrap_or(invite.address);
        let port = if address.port() == 0 {
            invite.address.port()
        } else {
            address.port()
        };
        Invite {
            address: SocketAddr::new(address.ip(), port),
            ..invite
        }
    }

    pub fn network(&self) -> network::NetworkSetup {
        let game = &self.game;
        network::NetworkSetup {
            clients: self.clients(),
            places: self.places(),
            password: game.password.get(),
            grace: Duration::from_secs(game.grace),
            churn: self.churn.map(|period| {
                (
                    Ticks(period),
                    Ticks(
                        self.ticks()
                            .0
                            .saturating_sub(JOIN_SECONDS * u64::from(game.rate)),
                    ),
                )
            }),
            link: game.link(),
            loss_allowance: match self.fast {
                true => Duration::ZERO,
                false => game.loss_allowance(),
            },
            delay: game.delay(),
            rate: game.rate(),
            seed: game.seed,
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
        !self.json
            && self.number.is_none_or(|number| number == 1)
            && self.service.is_none()
            && self.ticks != Some(u64::MAX)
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

    /// The link's longest delay, one way.
    pub fn delay(&self) -> Duration {
        Duration::from_millis(self.latency + self.jitter)
    }

    /// What a timeout must allow for loss on sockets. QUIC doubles its wait each time that a handshake loses a packet,
    /// so at 20% one in a hundred takes over eight seconds.
    pub fn loss_allowance(&self) -> Duration {
        Duration::from_secs_f32(6.0 * self.loss.min(20.0))
    }

    pub fn link(&self) -> LinkConditions {
        LinkConditions::default()
            .loss(self.loss / 100.0)
            .latency(Duration::from_millis(self.latency))
            .jitter(Duration::from_millis(self.jitter))
    }
}
