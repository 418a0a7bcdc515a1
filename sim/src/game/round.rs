//! One match after another, each in a scope of its own, and the score.

use tickwright::events::ScopeEnded;
use tickwright::{Call, Error, Kernel, ObjectId, Receiver, Scope, ScopeConfig, Tick};

use super::announcements::{Killed, Scored, Started, announce};
use super::{Cx, bots, combat, lifecycle, on_the_map, players, roles, routes};
use crate::world::World;
use crate::world::body::{Kind, VITALS};
use crate::world::scopes::{MapScope, ModuleScope};

/// Opens the map's scope, from a kernel or from a context, and gives it its listeners.
macro_rules! open_map {
    ($engine:expr, $module:expr) => {
        ($engine.open_scope(ScopeConfig::new("map").parent($module))).and_then(|scope| {
            let mut map = $engine.within(scope)?;
            map.on(lifecycle::land_movement);
            map.on_batch(lifecycle::land_drops);
            map.on(bots::act);
            map.on(combat::strike);
            map.on(combat::pick_up);
            map.on(routes::adopt);
            map.on(judge);
            map.on_end(clear)?;
            Ok(scope)
        })
    };
}

pub(super) fn install(
    kernel: &mut Kernel<World>,
    module: Scope<ModuleScope>,
) -> Result<Scope<MapScope>, Error> {
    // The last module, so that nothing runs between the end of one match and the next one's start.
    kernel.add_module("round", |cx| {
        if cx.tick() == Tick(1) {
            on_the_map(cx, populate);
        }
        if std::mem::take(&mut cx.world.is_over) {
            cx.end_scope(cx.world.map_scope);
        }
    })?;
    kernel.on(move |cx, ended: &ScopeEnded| {
        if &*ended.path == "arena/map" && cx.is_open(module) {
            cx.world.map_scope = open_map!(cx, module).expect("the last has made room");
            on_the_map(cx, rebuild);
        }
    });
    open_map!(kernel, module)
}

fn populate(cx: &mut Cx<'_>) {
    let setup = cx.world.setup;
    for (kind, count) in [
        (Kind::Bot, setup.fixed_bots.unwrap_or(0)),
        (Kind::Prop, setup.props),
    ] {
        for _ in 0..count {
            lifecycle::spawn(cx, kind);
        }
    }
    start(cx);
}

/// Mends the terrain, and starts everybody's next life.
fn rebuild(cx: &mut Cx<'_>) {
    let world = &mut *cx.world;
    world.terrain.rebuild(&world.map, world.rules.block_health);
    players::excuse(world, None);
    for id in cx.world.bodies_where(|_| true) {
        lifecycle::respawn(cx, id);
    }
    start(cx);
}

fn start(cx: &mut Cx<'_>) {
    if cx.world.setup.fixed_bots.is_none() {
        let period = cx.world.ticks(cx.world.rules.reinforcement_period);
        // The kernel counts a refusal, and a match can be played without bots.
        let _ = cx.schedule_repeating(
            cx.world.timers.reinforcement,
            period,
            period,
            ObjectId::NULL,
        );
    }
    announce(cx, Receiver::Everyone, Started);
}

/// Takes away what belongs to one match: the scores, the damage, all that is in the air or was dropped, and bots
/// that were added over time. The scope ends the timers.
fn clear(cx: &mut Cx<'_>) {
    cx.world.shots.clear();
    roles::remove_patches(cx);
    for score in Vec::from_iter(cx.world.players.values_mut().map(|player| {
        player.kills = 0;
        player.score
    })) {
        cx.mark_dirty(score, VITALS);
    }
    let adds_bots = cx.world.setup.fixed_bots.is_none();
    for id in cx.world.bodies_where(|body| match body.kind {
        Kind::Bot => adds_bots,
        Kind::Projectile | Kind::Loot => true,
        Kind::Player | Kind::Prop => false,
    }) {
        lifecycle::remove(cx, id);
    }
}

/// Credits a kill to its shooter, if that is a player who is still here.
pub(super) fn credit(cx: &mut Cx<'_>, kill: Call<'_>) {
    let [killer, victim] =
        [kill.instigator, kill.target].map(|body| players::person_of(cx.world, body));
    let is_by_a_player = killer.is_some();
    if is_by_a_player || victim.is_some() {
        announce(cx, Receiver::Everyone, Killed { killer, victim });
    }
    if is_by_a_player {
        cx.execute(kill.to(cx.world.tags.made_kill));
    }
}

fn judge(cx: &mut Cx<'_>, scored: &Scored) {
    let scorer = cx
        .world
        .players
        .get(&scored.scorer)
        .map(|player| player.body);
    cx.execute(
        Call::new(cx.world.tags.scored)
            .by(scorer.unwrap_or_default())
            .with(scored),
    );
}
