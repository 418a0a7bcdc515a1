//! The server as a list of modules. A module adds its listeners, steps and workers to a kernel.
//!
//! Single player is `SERVER` and the client's `CLIENT`, on two kernels that a local connection joins.

use tickwright::Kernel;

use super::failure::Failure;
use super::links::{LinkKind, Links};
use super::stopping::Stopping;
use crate::network;
use crate::workers::WorkerFactory;
use crate::world::World;

pub type ServerModule = fn(&mut Kernel<World>, &mut ServerParts) -> Result<(), Failure>;

pub const SERVER: &[ServerModule] = &[network, ai, physics];

/// What a server's modules are made from.
pub struct ServerParts {
    pub workers: WorkerFactory,
    /// The network's module takes it.
    pub link_kind: Option<LinkKind>,
    pub stopping: Stopping,
    pub setup: network::NetworkSetup,
    /// The network's module leaves them here.
    pub links: Option<Links>,
}

fn network(kernel: &mut Kernel<World>, parts: &mut ServerParts) -> Result<(), Failure> {
    let stopping = parts.stopping.clone();
    let admit = move || stopping.refusal();
    let endpoint = (parts.setup).endpoint(kernel, parts.workers.pool.clone(), admit)?;
    let link_kind = parts.link_kind.take().expect("a server has one network");
    parts.links = Some(Links::open(link_kind, kernel, endpoint, parts.setup)?);
    Ok(())
}

fn ai(kernel: &mut Kernel<World>, parts: &mut ServerParts) -> Result<(), Failure> {
    Ok(parts.workers.add_ai(kernel)?)
}

fn physics(kernel: &mut Kernel<World>, parts: &mut ServerParts) -> Result<(), Failure> {
    Ok(parts.workers.add_physics(kernel)?)
}
