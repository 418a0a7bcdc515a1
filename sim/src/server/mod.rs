//! One match's server, from the map to the report.

mod files;
mod host;
mod steward;
mod warm_up;

use std::ops::ControlFlow;
use std::sync::Arc;

use tickwright::{FaultPolicy, Kernel, Pacer, Trace, WorkerTask};
use tickwright_inspect::Inspector;

pub use files::check_files;
pub use host::Host;
use steward::Steward;
use warm_up::warm_up_heap;

use crate::cli::Options;
use crate::failure::Failure;
use crate::fleet::Membership;
use crate::game::{self, World};
use crate::modes::{self, ServerParts};
use crate::network::{Door, Links};
use crate::report::Report;
use crate::{chores, inspection, service};

/// Room in a worker's lane for each body that it may report on, and for the projectiles and loot
/// that come with each fighter.
const LANE_BYTES_PER_BODY: usize = 64;
const BODIES_PER_FIGHTER: usize = 4;

pub struct Server {
    pub kernel: Kernel<World>,
    world: World,
    pub links: Links,
    /// The workers that have no thread of their own.
    tasks: Vec<WorkerTask>,
    pub steward: Steward,
    trace: Option<Trace>,
    _inspector: Option<Inspector>,
}

impl Server {
    /// It takes connections from now on.
    pub fn start(options: Options, door: Door, host: &Host) -> Result<Self, Failure> {
        files::check_paths(&options)?;
        let (map, game, printer) = (
            Arc::new(files::load_map(&options)?),
            &options.game,
            host.output.printer.of_match(options.number),
        );
        let mut kernel = Kernel::builder()
            .tick_rate(game.rate().hertz)
            .seed(game.seed)
            .fault_policy(FaultPolicy::Halt)
            .max_queue_bytes(256 << 20)
            .build()?;
        let variables = game::declare(&mut kernel)?;
        chores::listen(&mut kernel, &printer);
        if options.service.is_some() {
            service::log_connections(&mut kernel, &printer);
        }
        if options.load.is_none() {
            files::configure(&mut kernel, &options)?;
        }
        let setup = game::Setup {
            rate: game.rate(),
            fixed_bots: options.fixed_bots(),
            props: game.props,
            free_for_all: game.free_for_all,
        };
        let fighters = (setup.fixed_bots.unwrap_or(0) + 2 * options.clients()) as usize;
        // A save brings its own map, and a fleet's start would wait once for each match.
        let prepares = options.load.is_none() && !matches!(door, Door::Lockstep | Door::Line(..));
        let mut parts = ServerParts {
            variables,
            pool: host.pool.clone(),
            lane_bytes: ((fighters * BODIES_PER_FIGHTER + setup.props as usize)
                * LANE_BYTES_PER_BODY)
                .max(64 << 10),
            cache: game.cache(),
            map_to_prepare: prepares.then(|| map.clone()),
            is_lockstep: matches!(door, Door::Lockstep),
            tasks: matches!(door, Door::Line(..)).then(Vec::new),
            door: Some(door),
            stopping: host.stopping.clone(),
            setup: options.network(),
            links: None,
        };
        modes::SERVER
            .iter()
            .try_for_each(|module| module(&mut kernel, &mut parts))?;
        let mut world = game::install(&mut kernel, map, setup, parts.variables)?;
        let links = parts.links.expect("a server has the network's module");
        let membership = (host.broker.as_ref().zip(links.invite()))
            .map(|(broker, invite)| {
                Membership::join(broker, &mut kernel, invite, &options, &printer)
            })
            .transpose()?;
        membership
            .iter()
            .for_each(|membership| world.chores.name = membership.name.clone());
        let link = membership
            .as_ref()
            .map(|membership| membership.link.clone());
        let inspector = inspection::attach(
            &mut kernel,
            &game.inspection,
            host.stopping.clone(),
            link,
            &printer,
        )?;
        files::open(&mut kernel, &mut world, &options)?;
        Ok(Self {
            trace: inspection::start_trace(&kernel, &game.inspection)?,
            steward: Steward::new(options, host.stopping.clone(), printer, membership),
            kernel,
            world,
            links,
            tasks: parts.tasks.unwrap_or_default(),
            _inspector: inspector,
        })
    }

    /// Plays the whole match on this thread.
    pub fn play(mut self) -> Result<Report, Failure> {
        if self.steward.options.fast {
            while self.step().is_continue() {}
        } else {
            warm_up_heap(&self.world.setup, self.steward.options.clients());
            Pacer::new().run(&mut self.kernel, &mut self.world, |beat| {
                self.steward.note_lateness(beat.lateness);
                self.steward
                    .after_step(beat.kernel, beat.world, beat.report)
            });
        }
        self.finish()
    }

    /// One step, with all the work that has no thread of its own.
    pub fn step(&mut self) -> ControlFlow<()> {
        if !self.links.turn() {
            return ControlFlow::Break(());
        }
        if !self.links.has_everybody() {
            return ControlFlow::Continue(());
        }
        let report = self.kernel.step(&mut self.world, self.kernel.period());
        self.links.turn();
        self.tasks.iter_mut().for_each(WorkerTask::run_due);
        self.steward
            .after_step(&mut self.kernel, &mut self.world, report)
    }

    /// Stores the match, and sees the clients off.
    pub fn finish(self) -> Result<Report, Failure> {
        let Self {
            mut kernel,
            mut world,
            mut links,
            mut steward,
            trace,
            ..
        } = self;
        let report = steward.report(&mut kernel, &world).and_then(|report| {
            files::close(&mut kernel, &mut world, &steward.options)?;
            trace.map_or(Ok(()), |trace| {
                inspection::finish_trace(trace, &steward.printer)
            })?;
            world
                .players
                .values_mut()
                .for_each(|player| player.kills += u32::from(steward.options.plant_fault));
            Ok(report.with_verdict(links.audit(&mut kernel, &world).map_err(Failure::Network)?))
        });
        steward
            .membership
            .iter_mut()
            .for_each(|membership| membership.withdraw(&mut kernel));
        if steward.options.service.is_some() {
            service::say_goodbye(
                &mut kernel,
                &mut world,
                &mut links,
                steward.options.clients() as usize,
            );
        }
        let faults = kernel.shutdown(&mut world).faults;
        faults.iter().for_each(|fault| steward.printer.warn(fault));
        links.stop().map_err(Failure::Network)?;
        report
    }
}
