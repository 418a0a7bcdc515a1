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

use tickwright::{Kernel, Pacer, Save, WorkerTask};
use tickwright_inspect::Inspector;

pub use host::Host;
pub use inputs::check_files;
use match_run::MatchRun;
use outputs::Outputs;
use warm_up::warm_up_heap;

use super::failure::Failure;
use super::fleet::Membership;
use super::links::{LinkKind, Links};
use super::modes::ServerParts;
use super::options::MatchOptions;
use super::report::MatchReport;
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
    pub run: MatchRun,
    _inspector: Option<Inspector>,
}

/// A server that is set up, and has changed no file of the user's yet.
pub struct Prepared {
    server: Server,
    /// Why this match, one of many, starts anew instead of going on from its save.
    pub save_error: Option<tickwright::Error>,
}

impl Prepared {
    pub fn start(self) -> Result<Server, Failure> {
        let mut server = self.server;
        let MatchRun {
            outputs, options, ..
        } = &mut server.run;
        outputs.open(&mut server.kernel, &server.world, options)?;
        Ok(server)
    }
}

impl Server {
    /// It takes connections from now on.
    pub fn prepare(
        mut options: MatchOptions,
        link_kind: LinkKind,
        host: &Host,
    ) -> Result<Prepared, Failure> {
        let map = Arc::new(inputs::load_map(&options)?);
        let printer = host.output.printer.of_match(options.number);
        let mut outputs = Outputs::claim(&options, printer.clone())?;
        let recovers = outputs.can_recover();
        options.load.take_if(|_| recovers);
        let (save, save_error) = match options.load.as_ref().map(|path| (path, Save::read(path))) {
            None => (None, None),
            Some((_, Ok(save))) => (Some(save), None),
            Some((path, Err(error))) if options.number.is_none() => {
                return Err(Failure::about(path)(error));
            }
            Some((_, Err(error))) => (None, Some(error)),
        };
        if save.is_none() {
            options.load = None;
        }
        let game = &options.game;
        let mut kernel = Kernel::builder()
            .tick_rate(game.rate().hertz)
            .seed(game.seed)
            .max_queue_bytes(256 << 20)
            .build()?;
        let variables = game::declare(&mut kernel)?;
        outputs.file_support().offer(&mut kernel);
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
        let prepares = options.load.is_none()
            && !recovers
            && !matches!(link_kind, LinkKind::Lockstep | LinkKind::Line(..));
        let workers = WorkerFactory {
            rate: setup.rate,
            variables,
            pool: host.pool.clone(),
            lane_bytes: ((fighters * BODIES_PER_FIGHTER + setup.props as usize)
                * LANE_BYTES_PER_BODY)
                .max(64 << 10),
            cache: game.cache(),
            map_to_prepare: prepares.then(|| map.clone()),
            is_lockstep: matches!(link_kind, LinkKind::Lockstep),
            tasks: matches!(link_kind, LinkKind::Line(..)).then(Vec::new),
        };
        let mut parts = ServerParts {
            workers,
            link_kind: Some(link_kind),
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
        if let Some(membership) = &membership {
            world.host.name = membership.name.clone();
        }
        let link = membership
            .as_ref()
            .map(|membership| membership.link.clone());
        let inspector = inspection::attach(
            &mut kernel,
            &game.inspection,
            host.stopping.clone(),
            links.monitor.clone(),
            link,
            &printer,
        )?;
        // Before the host listens, so that it does not act on the repeated steps again.
        outputs.recover(&mut kernel, &mut world)?;
        listeners::listen(&mut kernel, &printer);
        if options.service.is_some() {
            service::log_connections(&mut kernel, &printer);
        }
        inputs::load_save(&mut kernel, &mut world, save, &options)?;
        let links = links.start().map_err(Failure::Network)?;
        outputs.prepare(&mut kernel, &world, &options)?;
        let server = Self {
            run: MatchRun::new(options, outputs, host.stopping.clone(), printer, membership),
            kernel,
            world,
            links,
            tasks: parts.workers.tasks.unwrap_or_default(),
            _inspector: inspector,
        };
        Ok(Prepared { server, save_error })
    }

    /// Plays the whole match on this thread.
    pub fn play(mut self) -> Result<MatchReport, Failure> {
        if self.run.options.fast {
            while self.step().is_continue() {}
        } else {
            warm_up_heap(&self.world.setup, self.run.options.clients());
            Pacer::new().run(&mut self.kernel, &mut self.world, |beat| {
                self.run.note_lateness(beat.lateness);
                self.run.after_step(beat.kernel, beat.world, beat.report)?;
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
        self.run
            .after_step(&mut self.kernel, &mut self.world, report)
    }

    /// Stores the match, and sees the clients off.
    pub fn finish(self) -> Result<MatchReport, Failure> {
        let Self {
            mut kernel,
            mut world,
            mut links,
            mut run,
            ..
        } = self;
        let report = run.report(&mut kernel, &world).and_then(|report| {
            run.outputs.close(&mut kernel, &mut world)?;
            if run.options.plant_fault {
                world
                    .players
                    .values_mut()
                    .for_each(|player| player.kills += 1);
            }
            Ok(report
                .with_client_results(links.audit(&mut kernel, &world).map_err(Failure::Network)?))
        });
        run.membership
            .iter_mut()
            .for_each(|membership| membership.withdraw(&mut kernel));
        if run.options.service.is_some() {
            service::say_goodbye(
                &mut kernel,
                &mut world,
                &mut links,
                run.options.clients() as usize,
                &run.printer,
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
