//! The start of the match, the score, and the rebuilt world.

use tickwright::{Error, Kernel, ObjectId, Tick};

use super::{Cx, World, lifecycle};
use crate::body::{Body, Kind};
use crate::rules::KILLS_TO_WIN;

pub(super) fn install(kernel: &mut Kernel<World>) -> Result<(), Error> {
    kernel.add_module("round", |cx| {
        if cx.tick() == Tick(1) {
            populate(cx);
        }
        if cx
            .world
            .players
            .values()
            .any(|player| player.kills >= KILLS_TO_WIN)
        {
            cx.world.tally.wins += 1;
            rebuild(cx);
        }
    })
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
}

/// Credits a kill to its shooter, if that is a player who is still here.
pub(super) fn score(cx: &mut Cx<'_>, shooter: ObjectId) {
    if let Some(player) = cx
        .world
        .players
        .values_mut()
        .find(|player| player.body == shooter)
    {
        player.kills += 1;
    }
}

/// Mends the terrain, clears the air and the scores, and starts everybody's next life. Bots that
/// were added over time start again from none.
pub(super) fn rebuild(cx: &mut Cx<'_>) {
    let world = &mut *cx.world;
    world.terrain.rebuild(&world.map);
    world.shots.clear();
    world
        .players
        .values_mut()
        .for_each(|player| player.kills = 0);
    for slot in 0..cx.world.bodies.len() {
        let Body { id, kind, .. } = cx.world.bodies[slot];
        match kind {
            Kind::Bot if cx.world.setup.fixed_bots.is_none() => lifecycle::remove(cx, id),
            Kind::Player | Kind::Bot | Kind::Prop => lifecycle::respawn(cx, id),
            Kind::Projectile | Kind::Loot => lifecycle::remove(cx, id),
            Kind::Free => {}
        }
    }
}
