//! The rules that run on the tick thread, as listeners, timers and modules of the kernel.
//!
//! The module's scope lasts as long as the server, and keeps the players. The map's scope inside it
//! lasts one match, and owns every timer and every listener that touches a body.

pub mod announcements;
mod bots;
mod combat;
mod events;
pub mod fleet_events;
mod handlers;
mod lifecycle;
pub mod map_transfer;
mod players;
mod roles;
mod round;
mod routes;
pub mod send_rate;
pub mod talk;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use tickwright::events::{CvarChanged, QuitRequested, Recovered, Restored};
use tickwright::{Error, Kernel, Receiver, Tracked};

use crate::workers::navigation;
use crate::world::host_data::HostData;
use crate::world::map::Map;
use crate::world::mind::Minds;
use crate::world::routes::Routes;
use crate::world::scopes::{MapScope, ModuleScope};
use crate::world::terrain::Terrain;
use crate::world::variables::Variables;
use crate::world::{Setup, Tags, Tally, World, former_body};
use announcements::{RulesChanged, announce};
use events::ArenaEvents;

pub use handlers::SHIPPED;
pub use players::Debugs;

type Cx<'a> = tickwright::Context<'a, World, MapScope>;

/// Gives a kernel all that a table, a config file or a command may name.
pub fn declare(kernel: &mut Kernel<World>) -> Result<Variables, Error> {
    kernel.register::<ArenaEvents>()?;
    handlers::install(kernel)?;
    kernel.add_command("quit", "quit: ends the run, with its report", |cx, _| {
        cx.publish(QuitRequested)?;
        Ok(String::new())
    })?;
    fleet_events::add_command(kernel)?;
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
    former_body::add_migration(kernel)?;
    kernel.add_section(
        "blocks",
        |world| &world.terrain.health,
        |world| &mut world.terrain.health,
    )?;
    let rules = variables.read();
    let module = kernel.open_scope::<ModuleScope>("arena")?;
    let mut scope = kernel.within(module)?;
    let changed = variables.clone();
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
        cx.world.rules = variables.read();
        find_workers(cx);
        cx.world.terrain.follow_health(&cx.world.map);
        if restored.is_from_a_save {
            on_the_map(cx, players::dismiss_all);
        }
    });
    scope.on(|cx, _: &Recovered| {
        find_workers(cx);
        on_the_map(cx, players::dismiss_all);
    });
    let timers = lifecycle::declare_timers(kernel)?;
    combat::install(kernel)?;
    players::install(kernel, module)?;
    routes::install(kernel)?;
    fleet_events::install(kernel);
    let map_scope = round::install(kernel, module)?;
    let mut terrain = Terrain::default();
    terrain.rebuild(&map, rules.block_health);
    Ok(World {
        setup,
        rules,
        map,
        terrain,
        bodies: Tracked::new(),
        minds: Minds::default(),
        players: BTreeMap::new(),
        roles: BTreeMap::new(),
        patches: BTreeMap::new(),
        routes: Routes::default(),
        shots: VecDeque::new(),
        tally: Tally::default(),
        timers,
        tags: Tags::of(kernel)?,
        host: HostData::default(),
        physics: kernel.find_worker("physics"),
        navigation: kernel.find_worker(navigation::WORKER),
        map_scope,
        is_over: false,
    })
}

fn find_workers(cx: &mut players::ModuleCx<'_>) {
    cx.world.physics = cx.find_worker("physics");
    cx.world.navigation = cx.find_worker(navigation::WORKER);
}

/// Runs `act` within the map's scope. That scope is closed only between two matches, when nothing else runs.
fn on_the_map<A>(cx: &mut tickwright::Context<'_, World, A>, act: impl FnOnce(&mut Cx<'_>))
where
    A: 'static,
{
    if let Ok(mut cx) = cx.within(cx.world.map_scope) {
        act(&mut cx);
    }
}
