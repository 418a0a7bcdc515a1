//! The arena's modes, each a list of modules. A module adds its listeners, steps and workers to a kernel.
//!
//! Single player is `SERVER` and `CLIENT`, on two kernels that a local connection joins.

use std::path::PathBuf;
use std::sync::Arc;

use rayon::ThreadPool;
use tickwright::{Error, Kernel, Views, WorkerConfig};

use crate::ai::Ai;
use crate::client::{self, Scene};
use crate::game::World;
use crate::navigation::{self, Navigation};
use crate::network::{self, Door, Links, Sockets};
use crate::physics::Physics;
use crate::play::Screen;
use crate::run::Failure;
use crate::service::Stopping;
use crate::variables::Variables;
use crate::view::View;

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

/// The workers that read the world.
pub const VIEW_READERS: usize = 3;

/// What a server's modules are made from.
pub struct ServerParts {
    pub variables: Variables,
    pub views: Views<View>,
    pub pool: Arc<ThreadPool>,
    pub lane_bytes: usize,
    /// The folder for the bots' graphs.
    pub cache: Option<PathBuf>,
    pub door: Door,
    pub sockets: Sockets,
    pub stopping: Stopping,
    pub setup: network::Setup,
    /// The network's module leaves them here.
    pub links: Option<Links>,
}

impl ServerParts {
    fn worker(&self, name: &str) -> WorkerConfig {
        WorkerConfig::new(name)
            .lockstep(matches!(self.door, Door::Lockstep))
            .pool(self.pool.clone())
            .lane_capacity_bytes(self.lane_bytes)
    }
}

fn network(kernel: &mut Kernel<World>, parts: &mut ServerParts) -> Result<(), Failure> {
    let endpoint = parts
        .setup
        .endpoint(kernel, parts.pool.clone(), parts.stopping.clone())?;
    parts.links = Some(Links::open(
        parts.door,
        std::mem::take(&mut parts.sockets),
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
    kernel.spawn_worker(parts.worker("ai"), &parts.views, move |job, view| {
        ai.run(job, view)
    })?;
    kernel.spawn_worker(
        parts.worker(navigation::WORKER),
        &parts.views,
        move |job, view| navigation.run(job, view),
    )?;
    Ok(())
}

pub fn physics(kernel: &mut Kernel<World>, parts: &mut ServerParts) -> Result<(), Failure> {
    let mut physics = Physics::new(parts.setup.rate, parts.variables.clone());
    kernel.spawn_worker(parts.worker("physics"), &parts.views, move |job, view| {
        physics.run(job, view)
    })?;
    Ok(())
}
