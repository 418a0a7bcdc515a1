//! The rules that run on the tick thread, as listeners, timers and modules of the kernel.

mod bots;
mod combat;
mod hash;
mod lifecycle;
mod players;
mod round;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, VecDeque};

use tickwright::{Error, Kernel, WorkerConfig};
use tickwright_net::PeerId;

pub use hash::hash;

use crate::ai::Ai;
use crate::body::{Body, Who};
use crate::map::Map;
use crate::physics::Physics;
use crate::rules::Rate;
use crate::terrain::Terrain;
use crate::view::{self, Shot};

type Cx<'a> = tickwright::Context<'a, World>;

#[derive(Clone, Copy)]
pub struct Setup {
    pub rate: Rate,
    /// `None` adds bots over time, and does not bring the dead ones back.
    pub fixed_bots: Option<u32>,
    pub props: u32,
    pub free_for_all: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    /// Fighters shot dead.
    pub kills: u64,
    /// Fighters that left the map.
    pub falls: u64,
    pub shots: u64,
    pub wins: u64,
    /// Moves that came faster than the clock.
    pub moves_dropped: u64,
    pub bots_present: u32,
}

pub struct World {
    pub setup: Setup,
    pub map: Map,
    pub terrain: Terrain,
    /// By object slot.
    pub bodies: Vec<Body>,
    pub players: BTreeMap<PeerId, players::Player>,
    /// Oldest first.
    pub shots: VecDeque<Shot>,
    pub tally: Tally,
    timers: lifecycle::Timers,
}

impl World {
    /// The body, unless it has died or respawned since a worker saw it.
    fn current(&mut self, who: Who) -> Option<&mut Body> {
        let body = self.bodies.get_mut(who.id.index())?;
        (Who::from(&*body) == who && body.is_present).then_some(body)
    }
}

/// Sets the game up on a kernel. The first step builds the world.
///
/// `worker` gives the manner of the named worker.
pub fn install(
    kernel: &mut Kernel<World>,
    map: Map,
    setup: Setup,
    worker: impl Fn(&str) -> WorkerConfig,
) -> Result<World, Error> {
    let views = kernel.views(2, view::fill)?;
    let (mut ai, mut physics) = (Ai::new(setup.free_for_all), Physics::new(setup.rate));
    kernel.spawn_worker(worker("ai"), &views, move |job, view| ai.run(job, view))?;
    let physics = kernel.spawn_worker(worker("physics"), &views, move |job, view| {
        physics.run(job, view)
    })?;

    let timers = lifecycle::install(kernel, physics)?;
    combat::install(kernel)?;
    bots::install(kernel);
    players::install(kernel)?;
    round::install(kernel)?;
    if setup.fixed_bots.is_none() {
        timers.start_reinforcements(kernel, setup.rate)?;
    }
    let mut terrain = Terrain::default();
    terrain.rebuild(&map);
    let (bodies, players, shots, tally) = Default::default();
    Ok(World {
        setup,
        map,
        terrain,
        bodies,
        players,
        shots,
        tally,
        timers,
    })
}
