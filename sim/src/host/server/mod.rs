//! One match's server, from the map to the report.

mod host;
mod inputs;
mod match_run;
mod outputs;
#[cfg(test)]
mod tests;
mod warm_up;

use std::ops::ControlFlow;
use std::sync::Arc;

use tickwright::{Kernel, Pacer, WorkerTask};
use tickwright_inspect::Inspector;

pub use host::Host;
pub use inputs::check_files;
use match_run::Steward;
use outputs::Outputs;
use warm_up::warm_up_heap;

use super::failure::Failure;
use super::fleet::Membership;
use super::links::{Door, Links};
use super::modes::ServerParts;
use super::options::Options;
use super::report::Report;
use super::{inspection, listeners, modes, service};
use crate::game;
use crate::workers::WorkerFactory;
use crate::world::{Setup, World};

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
    _inspector: Option<Inspector>,
}

/// A server that is set up, and has changed no file of the user's yet.
pub struct Prepared(Server);

impl Prepared {
    pub fn start(self) -> Result<Server, Failure> {
        let Self(mut server) = self;
        let Steward {
            outputs, options, ..
        } = &mut server.steward;
        outputs.open(&mut server.kernel, &server.world, options)?;
        Ok(server)
    }
}

impl Server {
    /// It takes connections from now on.
    pub fn prepare(options: Options, door: Door, host: &Host) -> Result<Prepared, Failure> {
        let (map, game, printer) = (
            Arc::new(inputs::load_map(&options)?),
            &options.game,
            host.output.printer.of_match(options.number),
        );
        let mut outputs = Outputs::claim(&options, printer.clone())?;
        let mut kernel = Kernel::builder()
            .tick_rate(game.rate().hertz)
            .seed(game.seed)
            .max_queue_bytes(256 << 20)
            .build()?;
        let variables = game::declare(&mut kernel)?;
        outputs.services().offer(&mut kernel);
        listeners::listen(&mut kernel, &printer);
        if options.service.is_some() {
            service::log_connections(&mut kernel, &printer);
        }
        if options.load.is_none() {
            inputs::configure(&mut kernel, &options)?;
        }
        let setup = Setup {
            rate: game.rate(),
            fixed_bots: options.fixed_bots(),
            props: game.props,
            free_for_all: game.free_for_all,
        };
        let fighters = (setup.fixed_bots.unwrap_or(0) + 2 * options.clients()) as usize;
        // A save brings its own map, and a fleet's start would wait once for each match.
        let prepares = options.load.is_none() && !matches!(door, Door::Lockstep | Door::Line(..));
        let workers = WorkerFactory {
            rate: setup.rate,
            variables,
            pool: host.pool.clone(),
            lane_bytes: ((fighters * BODIES_PER_FIGHTER + setup.props as usize)
                * LANE_BYTES_PER_BODY)
                .max(64 << 10),
            cache: game.cache(),
            map_to_prepare: prepares.then(|| map.clone()),
            is_lockstep: matches!(door, Door::Lockstep),
            tasks: matches!(door, Door::Line(..)).then(Vec::new),
        };
        let mut parts = ServerParts {
            workers,
            door: Some(door),
            stopping: host.stopping.clone(),
            setup: options.network(),
            links: None,
        };
        modes::SERVER
            .iter()
            .try_for_each(|module| module(&mut kernel, &mut parts))?;
        let mut world = game::install(&mut kernel, map, setup, parts.workers.variables)?;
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
        inputs::load_save(&mut kernel, &mut world, &options)?;
        let links = links.start().map_err(Failure::Network)?;
        outputs.prepare(&mut kernel, &world, &options)?;
        Ok(Prepared(Self {
            steward: Steward::new(options, outputs, host.stopping.clone(), printer, membership),
            kernel,
            world,
            links,
            tasks: parts.workers.tasks.unwrap_or_default(),
            _inspector: inspector,
        }))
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
                    .after_step(beat.kernel, beat.world, beat.report)?;
                match self.links.turn() {
                    true => ControlFlow::Continue(()),
                    false => ControlFlow::Break(()),
                }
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
            ..
        } = self;
        let report = steward.report(&mut kernel, &world).and_then(|report| {
            steward.outputs.close(&mut kernel, &mut world)?;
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
                &steward.printer,
            );
        }
        // The goodbye needed the lanes. What has come through them since the save is after the match's end.
        let mut faults = kernel.close_lanes(&mut world).faults;
        faults.extend(kernel.shutdown(&mut world).faults);
        let last_failures = (faults.into_iter().map(Failure::Fault))
            .chain(links.stop().err().map(Failure::Network));
        match report {
            Ok(report) => Failure::of_all(last_failures).map(|()| report),
            Err(first) => Err(Failure::Several(
                std::iter::once(first).chain(last_failures).collect(),
            )),
        }
    }
}
