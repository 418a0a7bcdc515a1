//! `arena run` and `arena serve`: one headless match, from the map to the report.

use std::io;
use std::net::SocketAddr;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use indicatif::{ProgressBar, ProgressStyle};
use rayon::{ThreadPool, ThreadPoolBuildError, ThreadPoolBuilder};
use tickwright::{
    Fault, FaultPolicy, JournalConfig, Kernel, Pacer, Save, StepReport, WorkerConfig,
};

use crate::chores;
use crate::cli::Options;
use crate::game::{self, World};
use crate::map::{Map, MapError};
use crate::network::{self, InMemory, Loopback};
use crate::report::{Meter, Report};
use crate::rules::Rate;
use crate::terminal::{self, Output, Printer};
use crate::variables::Variables;

/// Room in a worker's lane for each body that it may report on, and for the projectiles and loot
/// that come with each fighter.
const LANE_BYTES_PER_BODY: usize = 64;
const BODIES_PER_FIGHTER: usize = 4;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("cannot use the map {0:?}: {1}")]
    Map(PathBuf, MapError),
    #[error("cannot use {0:?}: {1}")]
    Unusable(PathBuf, tickwright::Error),
    #[error("cannot use {0:?}: it was saved at {1} steps a second, so it needs --rate {1}")]
    OtherRate(PathBuf, u32),
    #[error("cannot use {0:?}: it is the journal of another program")]
    OtherProgram(PathBuf),
    #[error("cannot use {0:?}: {1}")]
    NoFolder(PathBuf, io::Error),
    #[error("cannot record to {0:?}: it is the save too")]
    SameFile(PathBuf),
    #[error("the network failed: {0}")]
    Network(io::Error),
    #[error("cannot play at {0}: {1}")]
    Join(SocketAddr, io::Error),
    #[error(transparent)]
    Endpoint(#[from] tickwright_net::SetupError),
    #[error("cannot start the thread pool: {0}")]
    Pool(#[from] ThreadPoolBuildError),
    #[error(transparent)]
    Kernel(#[from] tickwright::Error),
    #[error("{}{}", .0, String::from_iter(.0.blackbox.iter().map(|execution| format!("\n{execution}"))))]
    Fault(Fault),
    #[error("cannot start a thread for the terminal: {0}")]
    Terminal(io::Error),
    #[error("cannot write the report: {0}")]
    Output(io::Error),
}

impl Failure {
    /// Names the file in an error that does not.
    pub fn about(path: &Path) -> impl Fn(tickwright::Error) -> Self {
        move |error| match error {
            tickwright::Error::File { .. } | tickwright::Error::BadFile { .. } => {
                Self::Kernel(error)
            }
            _ => Self::Unusable(path.to_owned(), error),
        }
    }
}

/// Finds out now what would lose a file, or the match at its end.
fn check_paths(options: &Options) -> Result<(), Failure> {
    let place_of = |path: &Path| {
        let folder = || {
            Ok(path
                .with_file_name(".")
                .canonicalize()?
                .join(path.file_name().unwrap_or_default()))
        };
        (path.canonicalize().or_else(|_| folder()))
            .map_err(|error| Failure::NoFolder(path.to_owned(), error))
    };
    let [load, save, record] = [&options.load, &options.save, &options.record]
        .map(|path| path.as_deref().map(place_of).transpose());
    let stored = [load?, save?];
    match record? {
        Some(journal) if stored.iter().flatten().any(|save| *save == journal) => {
            Err(Failure::SameFile(journal))
        }
        _ => Ok(()),
    }
}

pub fn play(options: &Options) -> Result<Report, Failure> {
    check_paths(options)?;
    let map = match &options.map {
        Some(path) => Map::load(path).map_err(|error| Failure::Map(path.clone(), error))?,
        None => Map::built_in().map_err(|error| Failure::Map("built-in".into(), error))?,
    };
    let mut kernel = Kernel::builder()
        .tick_rate(options.rate)
        .seed(options.seed)
        .fault_policy(FaultPolicy::Halt)
        .max_queue_bytes(256 << 20)
        .build()?;
    let (variables, output) = (
        game::declare(&mut kernel)?,
        Output::start(options.json).map_err(Failure::Terminal)?,
    );
    chores::listen(&mut kernel, &output.printer);
    if options.load.is_none() {
        configure(&mut kernel, options)?;
    }
    let pool = ThreadPoolBuilder::new()
        .num_threads(options.threads.unwrap_or(0).into())
        .thread_name(|number| format!("pool-{number}"));
    let pool = Arc::new(pool.build()?);
    let mut links = start_network(&mut kernel, options, pool.clone())?;
    let mut world = start_game(&mut kernel, map, variables, options, &pool)?;
    if let (Links::Loopback(server), Some(_)) = (&links, options.listen) {
        output.printer.answer(format!("invite {}", server.invite));
        terminal::read_commands(kernel.lane("console")?).map_err(Failure::Terminal)?;
    }
    let report =
        play_and_store(&mut kernel, &mut world, options, &output.printer).and_then(|report| {
            world
                .players
                .values_mut()
                .for_each(|player| player.kills += u32::from(options.plant_fault));
            Ok(report.with_verdict(match &mut links {
                Links::InMemory(links) => links.audit(&world),
                Links::Loopback(links) => {
                    links.audit(&mut kernel, &world).map_err(Failure::Network)?
                }
            }))
        });
    let faults = kernel.shutdown(&mut world).faults;
    faults.iter().for_each(|fault| output.printer.notice(fault));
    if let Links::Loopback(links) = links {
        links.stop().map_err(Failure::Network)?;
    }
    report
}

fn play_and_store(
    kernel: &mut Kernel<World>,
    world: &mut World,
    options: &Options,
    printer: &Printer,
) -> Result<Report, Failure> {
    if let Some(path) = &options.load {
        // Only a fast run has this worker.
        kernel.add_obsolete(network::WORKER);
        (Save::read(path).and_then(|save| kernel.load(world, &save)))
            .map_err(Failure::about(path))?;
        if world.setup.rate.hertz != options.rate {
            return Err(Failure::OtherRate(path.clone(), world.setup.rate.hertz));
        }
        configure(kernel, options)?;
    }
    if let Some(path) = &options.record {
        let config = JournalConfig::default().note(crate::replay::NOTE);
        kernel
            .record(world, path, config)
            .map_err(Failure::about(path))?;
    }
    let report = run_steps(kernel, world, options, printer)?;
    if let Some(path) = &options.save {
        (kernel
            .save_to(world, path)
            .and_then(|pending| pending.wait()))
        .map_err(Failure::about(path))?;
    }
    if let Some(path) = &options.record {
        kernel.stop_recording(world).map_err(Failure::about(path))?;
    }
    Ok(report)
}

/// A bad file stops the run, since a match by other rules than those asked for is no use. The warnings
/// come as events.
fn configure(kernel: &mut Kernel<World>, options: &Options) -> Result<(), Failure> {
    if let Some(path) = &options.config {
        kernel.watch_config(path)?;
    }
    for path in &options.table {
        kernel.watch_table(path)?;
    }
    if let Some(path) = &options.save_config {
        kernel.save_cvars(path)?;
    }
    Ok(())
}

enum Links {
    InMemory(InMemory),
    Loopback(Box<Loopback>),
}

fn start_network(
    kernel: &mut Kernel<World>,
    options: &Options,
    pool: Arc<ThreadPool>,
) -> Result<Links, Failure> {
    let setup = network::Setup {
        clients: options.clients(),
        link: options.link(),
        delay: options.delay(),
        rate: Rate {
            hertz: options.rate,
        },
        seed: options.seed,
    };
    let endpoint = setup.endpoint(kernel, pool)?;
    Ok(match options.fast {
        true => Links::InMemory(InMemory::start(kernel, endpoint, setup)?),
        false => Links::Loopback(
            Loopback::start(endpoint, setup, options.listen)
                .map_err(Failure::Network)?
                .into(),
        ),
    })
}

fn start_game(
    kernel: &mut Kernel<World>,
    map: Map,
    variables: Variables,
    options: &Options,
    pool: &Arc<ThreadPool>,
) -> Result<World, Failure> {
    let setup = game::Setup {
        rate: Rate {
            hertz: options.rate,
        },
        fixed_bots: options.fixed_bots(),
        props: options.props,
        free_for_all: options.free_for_all,
    };
    let fighters = (setup.fixed_bots.unwrap_or(0) + 2 * options.clients()) as usize;
    let lane_bytes = (fighters * BODIES_PER_FIGHTER + setup.props as usize) * LANE_BYTES_PER_BODY;
    let worker = |name: &str| {
        (WorkerConfig::new(name)
            .lockstep(options.fast)
            .pool(pool.clone()))
        .lane_capacity_bytes(lane_bytes.max(64 << 10))
    };
    game::add_workers(kernel, setup.rate, &variables, worker)?;
    Ok(game::install(kernel, map, setup, variables)?)
}

fn run_steps(
    kernel: &mut Kernel<World>,
    world: &mut World,
    options: &Options,
    printer: &Printer,
) -> Result<Report, Failure> {
    let (ticks, mut meter, mut fault) = (options.ticks().0, Meter::new(), None);
    let progress = if options.json || options.listen.is_some() {
        ProgressBar::hidden()
    } else {
        progress_bar(ticks)
    };
    let mut after_step = |kernel: &mut Kernel<World>, world: &mut World, mut report: StepReport| {
        chores::run(kernel, world, &mut report, options, printer);
        meter.record(world, &report);
        progress.inc(1);
        fault = report.faults.into_iter().next().filter(|_| report.halted);
        match meter.steps < ticks && !report.halted && !world.chores.quit {
            true => ControlFlow::Continue(()),
            false => ControlFlow::Break(()),
        }
    };
    let start = Instant::now();
    let late_ticks = if options.fast {
        while {
            let report = kernel.step(world, kernel.period());
            after_step(kernel, world, report).is_continue()
        } {}
        0
    } else {
        (Pacer::new().run(kernel, world, |beat| {
            after_step(beat.kernel, beat.world, beat.report)
        }))
        .late_steps
    };
    progress.finish_and_clear();
    if let Some(fault) = fault {
        return Err(Failure::Fault(fault));
    }
    let (wall, hash) = (start.elapsed(), kernel.state_hash(world)?);
    Ok(Report::new(kernel, hash, world, &meter, late_ticks, wall))
}

/// Drawn on standard error, and only if that is a terminal.
fn progress_bar(ticks: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("playing {bar:40} tick {pos} of {len}");
    ProgressBar::new(ticks).with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
}
