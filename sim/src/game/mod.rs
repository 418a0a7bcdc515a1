//! The rules that run on the tick thread, as listeners, timers and modules of the kernel.
//!
//! The module's scope lasts as long as the server, and keeps the players. The map's scope inside it
//! lasts one match, and owns every timer and every listener that touches a body.

pub mod announcements;
mod bots;
mod combat;
pub mod gossip;
mod handlers;
mod lifecycle;
mod players;
mod roles;
mod round;
mod routes;
pub mod talk;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tickwright::events::{CvarChanged, QuitRequested, Restored};
use tickwright::{ClientId, Error, Kernel, ObjectId, Receiver, Scope, Sections, WorkerId};

use crate::audiences::{ArenaEvents, MapScope, ModuleScope};
use crate::body::{Body, Who};
use crate::chores::Chores;
use crate::map::Map;
use crate::mind::Minds;
use crate::navigation;
use crate::rules::{Frames, Rate, Rules};
use crate::terrain::Terrain;
use crate::variables::Variables;
use crate::view::Shot;
use announcements::{RulesChanged, announce};

pub use handlers::{Death, SHIPPED};
pub use players::{Debugs, Joined, Left};
pub use roles::Role;

type Cx<'a> = tickwright::Context<'a, World, MapScope>;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Setup {
    pub rate: Rate,
    /// `None` adds bots over time, and does not bring the dead ones back.
    pub fixed_bots: Option<u32>,
    pub props: u32,
    pub free_for_all: bool,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Tally {
    /// Fighters shot dead.
    pub kills: u64,
    /// Fighters that left the map.
    pub falls: u64,
    pub shots: u64,
    pub wins: u64,
    /// By kind of loot.
    pub drops: [u64; 4],
    /// Players' moves that were run, and those that stood in for late ones.
    pub moves: u64,
    pub idle_moves: u64,
    pub desyncs: u64,
    /// Paths that bots set out on, legs of those that they finished, and times that they came down elsewhere.
    pub paths: u64,
    pub legs: u64,
    pub strayings: u64,
    pub bots_present: u32,
}

#[derive(Sections)]
pub struct World {
    pub setup: Setup,
    /// From the console variables.
    #[section(skip)]
    pub rules: Rules,
    /// Its colours differ between ways to save one picture, and change nothing in the match.
    #[section(unhashed)]
    pub map: Arc<Map>,
    /// The health of its blocks is a section, and the rest follows from that.
    #[section(skip)]
    pub terrain: Terrain,
    /// By object slot.
    pub bodies: Vec<Body>,
    pub minds: Minds,
    pub players: BTreeMap<ClientId, players::Player>,
    pub roles: BTreeMap<ObjectId, Role>,
    /// By their first blocks.
    patches: BTreeMap<[i32; 2], ObjectId>,
    routes: routes::Routes,
    /// Oldest first.
    pub shots: VecDeque<Shot>,
    pub tally: Tally,
    #[section(skip)]
    timers: lifecycle::Timers,
    #[section(skip)]
    tags: handlers::Tags,
    #[section(skip)]
    pub chores: Chores,
    #[section(skip)]
    physics: Option<WorkerId>,
    #[section(skip)]
    navigation: Option<WorkerId>,
    #[section(skip)]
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

/// Gives a kernel all that a table, a config file or a command may name.
pub fn declare(kernel: &mut Kernel<World>) -> Result<Variables, Error> {
    kernel.register::<ArenaEvents>()?;
    handlers::install(kernel)?;
    kernel.add_command("quit", "quit: ends the run, with its report", |cx, _| {
        cx.publish(QuitRequested)?;
        Ok(String::new())
    })?;
    gossip::add_command(kernel)?;
    Variables::add(kernel)
}

/// Sets the game up on a kernel, after its workers if it has any. The first step builds the world.
pub fn install(
    kernel: &mut Kernel<World>,
    map: Arc<Map>,
    setup: Setup,
    variables: Variables,
) -> Result<World, Error> {
    kernel.add_sections()?;
    kernel.add_section(
        "blocks",
        |world| &world.terrain.health,
        |world| &mut world.terrain.health,
    )?;
    let (rules, module) = (variables.read(), kernel.open_scope::<ModuleScope>("arena")?);
    let (mut scope, changed) = (kernel.within(module)?, variables.clone());
    scope.on(move |cx, _: &CvarChanged| {
        let old = std::mem::replace(&mut cx.world.rules, changed.read());
        on_the_map(cx, |cx| bots::show_new_moods(cx, &old));
        if !cx.world.players.is_empty() {
            players::excuse(cx.world, None);
            on_the_map(cx, |cx| {
                announce(cx, Receiver::Everyone, RulesChanged(cx.world.rules))
            });
        }
    });
    scope.on(move |cx, restored: &Restored| {
        (cx.world.rules, cx.world.physics) = (variables.read(), cx.find_worker("physics"));
        cx.world.navigation = cx.find_worker(navigation::WORKER);
        cx.world.terrain.follow_health(&cx.world.map);
        if restored.is_from_a_save {
            on_the_map(cx, players::dismiss_all);
        }
    });
    let timers = lifecycle::declare_timers(kernel)?;
    combat::install(kernel)?;
    players::install(kernel, module)?;
    routes::install(kernel)?;
    gossip::install(kernel);
    let map_scope = round::install(kernel, module)?;
    let mut terrain = Terrain::default();
    terrain.rebuild(&map, rules.block_health);
    let (bodies, players, roles, patches, shots, tally) = Default::default();
    Ok(World {
        setup,
        rules,
        map,
        terrain,
        bodies,
        minds: Minds::default(),
        players,
        roles,
        patches,
        routes: routes::Routes::default(),
        shots,
        tally,
        timers,
        tags: handlers::Tags::of(kernel)?,
        chores: Chores::default(),
        physics: kernel.find_worker("physics"),
        navigation: kernel.find_worker(navigation::WORKER),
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
