//! `arena run` and `arena serve`: a server, from the map to the report.

use std::io;
use std::net::SocketAddr;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;
use std::time::Instant;

use indicatif::{ProgressBar, ProgressStyle};
use rayon::{ThreadPoolBuildError, ThreadPoolBuilder};
use tickwright::events::QuitRequested;
use tickwright::{Fault, FaultPolicy, JournalConfig, Kernel, Pacer, Save, StepReport};
use tickwright_inspect::Inspector;

use crate::chores;
use crate::cli::Options;
use crate::game::{self, World};
use crate::inspection;
use crate::map::{Map, MapError};
use crate::modes::{self, ServerParts};
use crate::network::{self, Door, Links, Sockets};
use crate::report::{Meter, Report};
use crate::service::{self, Stopping};
use crate::terminal::{self, Output, Printer};
use crate::view;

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
    #[error(
        "cannot write the trace to {0:?}: the run uses that file, or a numbered one beside it, for something else"
    )]
    TraceOverAnother(PathBuf),
    #[error(transparent)]
    Inspector(#[from] tickwright_inspect::Error),
    #[error("cannot use the server's identity: {0}")]
    Identity(io::Error),
    #[error("cannot watch for signals: {0}")]
    Signals(io::Error),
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
    #[error("cannot serve the page on port {0}: {1}")]
    Page(u16, io::Error),
    #[error("cannot start a thread: {0}")]
    Thread(io::Error),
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
    let (stored, record) = ([load?, save?], record?);
    if let Some(journal) = record.clone().filter(|_| stored.contains(&record)) {
        return Err(Failure::SameFile(journal));
    }
    let game = &options.game;
    let inputs = game
        .table
        .iter()
        .chain(&game.map)
        .chain(&game.config)
        .chain(&options.save_config);
    let mut others = (inputs.map(|path| place_of(path).ok()))
        .chain(stored)
        .chain([record])
        .flatten();
    match game.inspection.trace.as_deref().map(place_of).transpose()? {
        Some(trace) if others.any(|other| inspection::is_taken_by_trace(&other, &trace)) => {
            Err(Failure::TraceOverAnother(trace))
        }
        _ => Ok(()),
    }
}

pub fn play(options: &Options) -> Result<Report, Failure> {
    let door = if options.fast {
        Door::Lockstep
    } else {
        Door::Sockets
    };
    let server = Server::start(options, door)?;
    if let Some(invite) = server.links.invite().filter(|_| options.service.is_some()) {
        server.output.printer.answer(format!("invite {invite}"));
        terminal::read_commands(server.kernel.lane("console")?).map_err(Failure::Terminal)?;
    }
    server.play(options)
}

/// Finds what is wrong with a game's files, without starting it.
pub fn check_files(options: &Options) -> Result<(), Failure> {
    let mut kernel = Kernel::builder().build()?;
    game::declare(&mut kernel)?;
    load_map(options).and_then(|_| configure(&mut kernel, options))
}

fn load_map(options: &Options) -> Result<Map, Failure> {
    match &options.game.map {
        Some(path) => Map::load(path).map_err(|error| Failure::Map(path.clone(), error)),
        None => Map::built_in().map_err(|error| Failure::Map("built-in".into(), error)),
    }
}

pub struct Server {
    pub kernel: Kernel<World>,
    world: World,
    pub links: Links,
    inspector: Option<Inspector>,
    stopping: Stopping,
    output: Output,
}

impl Server {
    /// It takes connections from now on, and steps once it is told to `play`.
    pub fn start(options: &Options, door: Door) -> Result<Self, Failure> {
        let (service, stopping) = (options.service.as_ref(), Stopping::default());
        if service.is_some() {
            stopping.watch_signals().map_err(Failure::Signals)?;
        }
        check_paths(options)?;
        let (map, game) = (load_map(options)?, &options.game);
        let mut kernel = Kernel::builder()
            .tick_rate(game.rate().hertz)
            .seed(game.seed)
            .fault_policy(FaultPolicy::Halt)
            .max_queue_bytes(256 << 20)
            .build()?;
        let (variables, output) = (
            game::declare(&mut kernel)?,
            Output::start(options.json, service.is_some_and(|it| it.logs_json()))
                .map_err(Failure::Terminal)?,
        );
        chores::listen(&mut kernel, &output.printer);
        if service.is_some() {
            service::log_connections(&mut kernel, &output.printer);
        }
        if options.load.is_none() {
            configure(&mut kernel, options)?;
        }
        let setup = game::Setup {
            rate: game.rate(),
            fixed_bots: options.fixed_bots(),
            props: game.props,
            free_for_all: game.free_for_all,
        };
        let fighters = (setup.fixed_bots.unwrap_or(0) + 2 * options.clients()) as usize;
        let pool = ThreadPoolBuilder::new()
            .num_threads(game.threads.unwrap_or(0).into())
            .thread_name(|number| format!("pool-{number}"));
        let mut parts = ServerParts {
            variables,
            views: kernel.views(modes::VIEW_READERS, view::fill)?,
            pool: Arc::new(pool.build()?),
            lane_bytes: ((fighters * BODIES_PER_FIGHTER + setup.props as usize)
                * LANE_BYTES_PER_BODY)
                .max(64 << 10),
            cache: game.cache(),
            door,
            sockets: match service {
                Some(service) => Sockets {
                    address: service.listen,
                    has_udp: !service.no_udp,
                    max_peers: service::claim_descriptors(options.clients()),
                    identity: Some(service::identity(service, &output.printer)?),
                },
                None => Sockets::default(),
            },
            stopping: stopping.clone(),
            setup: network::Setup {
                clients: options.clients(),
                link: game.link(),
                delay: game.delay(),
                rate: game.rate(),
                seed: game.seed,
            },
            links: None,
        };
        modes::SERVER
            .iter()
            .try_for_each(|module| module(&mut kernel, &mut parts))?;
        let world = game::install(&mut kernel, map, setup, parts.variables)?;
        Ok(Self {
            inspector: inspection::attach(
                &mut kernel,
                &game.inspection,
                stopping.clone(),
                &output.printer,
            )?,
            kernel,
            world,
            links: parts.links.expect("a server has the network's module"),
            stopping,
            output,
        })
    }

    pub fn play(self, options: &Options) -> Result<Report, Failure> {
        let Self {
            mut kernel,
            mut world,
            mut links,
            inspector: _inspector,
            stopping,
            output,
        } = self;
        let report = play_and_store(&mut kernel, &mut world, options, &stopping, &output.printer)
            .and_then(|report| {
                world
                    .players
                    .values_mut()
                    .for_each(|player| player.kills += u32::from(options.plant_fault));
                Ok(
                    report
                        .with_verdict(links.audit(&mut kernel, &world).map_err(Failure::Network)?),
                )
            });
        if options.service.is_some() {
            service::say_goodbye(&mut kernel, &mut world, options.clients() as usize);
        }
        let faults = kernel.shutdown(&mut world).faults;
        faults.iter().for_each(|fault| output.printer.warn(fault));
        links.stop().map_err(Failure::Network)?;
        report
    }
}

fn play_and_store(
    kernel: &mut Kernel<World>,
    world: &mut World,
    options: &Options,
    stopping: &Stopping,
    printer: &Printer,
) -> Result<Report, Failure> {
    if let Some(path) = &options.load {
        // Only a fast run has this worker.
        kernel.add_obsolete(network::WORKER);
        (Save::read(path).and_then(|save| kernel.load(world, &save)))
            .map_err(Failure::about(path))?;
        if world.setup.rate.hertz != options.game.rate().hertz {
            return Err(Failure::OtherRate(path.clone(), world.setup.rate.hertz));
        }
        // It may have been saved in a pause.
        kernel.resume();
        configure(kernel, options)?;
    }
    if let Some(path) = &options.record {
        let config = JournalConfig::default().note(crate::replay::NOTE);
        kernel
            .record(world, path, config)
            .map_err(Failure::about(path))?;
    }
    let trace = inspection::start_trace(kernel, &options.game.inspection)?;
    let report = run_steps(kernel, world, options, stopping, printer)?;
    if let Some(path) = &options.save {
        (kernel
            .save_to(world, path)
            .and_then(|pending| pending.wait()))
        .map_err(Failure::about(path))?;
    }
    if let Some(path) = &options.record {
        kernel.stop_recording(world).map_err(Failure::about(path))?;
    }
    trace.map_or(Ok(()), |trace| inspection::finish_trace(trace, printer))?;
    Ok(report)
}

/// A bad file stops the run, since a match by other rules than those asked for is no use. The warnings
/// come as events.
fn configure(kernel: &mut Kernel<World>, options: &Options) -> Result<(), Failure> {
    if let Some(path) = &options.game.config {
        kernel.watch_config(path)?;
    }
    for path in &options.game.table {
        kernel.watch_table(path)?;
    }
    if let Some(path) = &options.save_config {
        kernel.save_cvars(path)?;
    }
    Ok(())
}

fn run_steps(
    kernel: &mut Kernel<World>,
    world: &mut World,
    options: &Options,
    stopping: &Stopping,
    printer: &Printer,
) -> Result<Report, Failure> {
    let (ticks, mut meter, mut fault) = (options.ticks().0, Meter::new(), None);
    let progress = if options.shows_progress() {
        progress_bar(ticks)
    } else {
        ProgressBar::hidden()
    };
    let mut has_asked_to_quit = false;
    let mut after_step = |kernel: &mut Kernel<World>, world: &mut World, mut report: StepReport| {
        chores::run(kernel, world, &mut report, options, printer);
        // As an event, so that a recording has it.
        if stopping.has_begun() && !std::mem::replace(&mut has_asked_to_quit, true) {
            let tick = report.tick.0;
            printer.log(move || tracing::info!(tick, "stopping"));
            has_asked_to_quit = kernel.publish(QuitRequested).is_ok();
        }
        profiling::finish_frame!();
        if !report.paused {
            meter.record(world, &report);
            progress.inc(1);
        } else if options.fast {
            thread::sleep(kernel.period());
        }
        fault = report.faults.into_iter().next().filter(|_| report.halted);
        // What changed in a pause reaches the clients only with a full step.
        if world.chores.quit && report.paused {
            kernel.resume();
            return ControlFlow::Continue(());
        }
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
