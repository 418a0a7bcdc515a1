//! The arena's modes, each a list of modules. A module adds its listeners, steps and workers to a kernel.
//!
//! Single player is `SERVER` and `CLIENT`, on two kernels that a local connection joins.

use std::path::PathBuf;
use std::sync::Arc;

use rayon::ThreadPool;
use tickwright::{Error, Job, Kernel, Views, WorkerConfig, WorkerTask};

use crate::ai::Ai;
use crate::client::{self, Scene};
use crate::failure::Failure;
use crate::game::World;
use crate::map::Map;
use crate::navigation::{self, Navigation};
use crate::network::{self, Door, Links};
use crate::physics::Physics;
use crate::play::Screen;
use crate::stopping::Stopping;
use crate::variables::Variables;
use crate::view::{self, View};

pub type ServerModule = fn(&mut Kernel<World>, &mut ServerParts) -> Result<(), Failure>;
pub type ClientModule = fn(&mut Kernel<Scene>, &Screen) -> Result<(), Error>;

pub const SERVER: &[ServerModule] = &[network, ai, physics];
pub const CLIENT: &[ClientModule] = &[
    client::network,
    client::input,
    client::physics,
    client::graphics,
];
/// Dice take the place of the player, and nobody looks.
pub const SCRIPTED_CLIENT: &[ClientModule] = &[client::network, client::script, client::physics];

/// What a server's modules are made from.
pub struct ServerParts {
    pub variables: Variables,
    pub pool: Arc<ThreadPool>,
    pub lane_bytes: usize,
    /// The folder for the bots' graphs.
    pub cache: Option<PathBuf>,
    /// The map, if its graph is to be built before the match starts.
    pub map_to_prepare: Option<Arc<Map>>,
    pub is_lockstep: bool,
    /// The workers are left here, for whoever steps the match. With `None` each gets a thread.
    pub tasks: Option<Vec<WorkerTask>>,
    /// The network's module takes it.
    pub door: Option<Door>,
    pub stopping: Stopping,
    pub setup: network::Setup,
    /// The network's module leaves them here.
    pub links: Option<Links>,
}

impl ServerParts {
    fn add_worker(
        &mut self,
        kernel: &mut Kernel<World>,
        name: &str,
        views: &Views<View>,
        work: impl FnMut(&mut Job, &View) + Send + 'static,
    ) -> Result<(), Failure> {
        let config = WorkerConfig::new(name)
            .lockstep(self.is_lockstep)
            .pool(self.pool.clone())
            .lane_capacity_bytes(self.lane_bytes);
        match &mut self.tasks {
            Some(tasks) => tasks.push(kernel.add_worker(config, views, work)?),
            None => _ = kernel.spawn_worker(config, views, work)?,
        }
        Ok(())
    }
}

fn network(kernel: &mut Kernel<World>, parts: &mut ServerParts) -> Result<(), Failure> {
    let endpoint = parts
        .setup
        .endpoint(kernel, parts.pool.clone(), parts.stopping.clone())?;
    parts.links = Some(Links::open(
        parts.door.take().expect("a server has one network"),
        kernel,
        endpoint,
        parts.setup,
    )?);
    Ok(())
}

pub fn ai(kernel: &mut Kernel<World>, parts: &mut ServerParts) -> Result<(), Failure> {
    let mut ai = Ai::new(parts.variables.clone());
    let mut navigation = Navigation::new(
        parts.setup.rate,
        parts.variables.clone(),
        parts.cache.clone(),
    );
    if let Some(map) = &parts.map_to_prepare {
        navigation.prepare(map, navigation::MAX_PREPARATION);
    }
    let views = view::for_bots(kernel)?;
    parts.add_worker(kernel, "ai", &views, move |job, view| ai.run(job, view))?;
    parts.add_worker(kernel, navigation::WORKER, &views, move |job, view| {
        navigation.run(job, view)
    })
}

pub fn physics(kernel: &mut Kernel<World>, parts: &mut ServerParts) -> Result<(), Failure> {
    // Beside a running tick and network, two threads add no core, and each hand-over to one waits for the scheduler.
    let fans_out = parts.is_lockstep || parts.pool.current_num_threads() > 2;
    let mut physics = Physics::new(parts.setup.rate, parts.variables.clone(), fans_out);
    let views = view::for_physics(kernel)?;
    parts.add_worker(kernel, "physics", &views, move |job, view| {
        physics.run(job, view)
    })
}
