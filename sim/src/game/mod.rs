//! The rules that run on the tick thread, as listeners, timers and modules of the kernel.
//!
//! The module's scope lasts as long as the server, and keeps the players. The map's scope inside it
//! lasts one match, and owns every timer and every listener that touches a body.

pub mod announcements;
mod bots;
mod combat;
mod hash;
mod lifecycle;
mod players;
mod round;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, VecDeque};

use tickwright::events::CvarChanged;
use tickwright::{ClientId, Error, Kernel, Scope, WorkerConfig};

pub use hash::hash;

use crate::ai::Ai;
use crate::audiences::{MapScope, ModuleScope};
use crate::body::{Body, Who};
use crate::map::Map;
use crate::physics::Physics;
use crate::rules::{Frames, Rate, Rules};
use crate::terrain::Terrain;
use crate::variables::Variables;
use crate::view::{self, Shot};

type Cx<'a> = tickwright::Context<'a, World, MapScope>;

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
    pub rules: Rules,
    pub map: Map,
    pub terrain: Terrain,
    /// By object slot.
    pub bodies: Vec<Body>,
    pub players: BTreeMap<ClientId, players::Player>,
    /// Oldest first.
    pub shots: VecDeque<Shot>,
    pub tally: Tally,
    timers: lifecycle::Timers,
    map_scope: Scope<MapScope>,
    /// The match is to start again at the end of this step.
    is_over: bool,
}

impl World {
    fn ticks(&self, frames: u32) -> tickwright::Ticks {
        self.setup.rate.ticks(Frames(frames))
    }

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
    variables: Variables,
    worker: impl Fn(&str) -> WorkerConfig,
) -> Result<World, Error> {
    let views = kernel.views(2, view::fill)?;
    let (mut ai, mut physics) = (
        Ai::new(setup.free_for_all, variables.clone()),
        Physics::new(setup.rate, variables.clone()),
    );
    kernel.spawn_worker(worker("ai"), &views, move |job, view| ai.run(job, view))?;
    let physics = kernel.spawn_worker(worker("physics"), &views, move |job, view| {
        physics.run(job, view)
    })?;

    let (rules, module) = (variables.read(), kernel.open_scope::<ModuleScope>("arena")?);
    (kernel.within(module)?).on(move |cx, _: &CvarChanged| cx.world.rules = variables.read());
    let timers = lifecycle::declare_timers(kernel)?;
    combat::install(kernel)?;
    players::install(kernel, module)?;
    let map_scope = round::install(kernel, module, physics)?;
    let mut terrain = Terrain::default();
    terrain.rebuild(&map, rules.block_health);
    let (bodies, players, shots, tally) = Default::default();
    Ok(World {
        setup,
        rules,
        map,
        terrain,
        bodies,
        players,
        shots,
        tally,
        timers,
        map_scope,
        is_over: false,
    })
}

/// Runs the engine's callback within the map's scope. That is open in all but the moment between two
/// matches, when nothing else runs.
fn on_the_map<A>(cx: &mut tickwright::Context<'_, World, A>, act: impl FnOnce(&mut Cx<'_>))
where
    A: 'static,
{
    if let Ok(mut cx) = cx.within(cx.world.map_scope) {
        act(&mut cx);
    }
}
