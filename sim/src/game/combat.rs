//! Firing, damage, deaths and pickups.

use glam::Vec2;
use tickwright::{Call, Error, Kernel, ObjectId};
use tickwright_net::{Moment, MoveNumber};

use super::handlers::Death;
use super::{Cx, lifecycle, roles, round};
use crate::workers::physics::{Obstacle, Reached, Struck};
use crate::world::body::{Body, Kind, MIND, Motion, Who};
use crate::world::rules::{Gun, Loot, Sense};
use crate::world::{Shot, World};

pub(super) fn install(kernel: &mut Kernel<World>) -> Result<(), Error> {
    kernel.add_module("echoes", |cx| {
        let (now, audible) = (cx.tick(), cx.world.ticks(cx.world.rules.thought_period));
        while (cx.world.shots)
            .pop_front_if(|shot| shot.tick + audible <= now)
            .is_some()
        {}
    })
}

/// A shot as it leaves its gun.
#[derive(Clone, Copy, Default)]
pub(super) struct Launch {
    pub(super) position: Vec2,
    pub(super) direction: Vec2,
    /// A player's move, and the moment at which they saw the others.
    pub(super) cause: MoveNumber,
    pub(super) seen: Moment,
}

/// Fires a bot's gun if that is ready and `aim` is a direction.
pub(super) fn fire(cx: &mut Cx<'_>, bot: ObjectId, aim: Vec2) {
    let (tick, rate, rules) = (cx.tick(), cx.world.setup.rate, &cx.world.rules);
    let (body, mind) = (&cx.world.bodies[bot], cx.world.minds.get_mut(bot));
    let Some(direction) = aim.try_normalize().filter(|_| mind.gun_ready <= tick) else {
        return;
    };
    mind.gun_ready = tick + rate.ticks(body.gun.cooldown(rules));
    let position = body.position();
    cx.mark_dirty(bot, MIND);
    launch(
        cx,
        bot,
        Launch {
            position,
            direction,
            ..Launch::default()
        },
    );
}

pub(super) fn launch(
    cx: &mut Cx<'_>,
    shooter: ObjectId,
    Launch {
        position,
        direction,
        cause,
        seen,
    }: Launch,
) {
    let (tick, velocity) = (cx.tick(), direction * cx.world.rules.projectile_speed);
    let projectile = Body {
        kind: Kind::Projectile,
        is_present: true,
        gun: cx.world.bodies[shooter].gun,
        motion: Motion {
            position,
            velocity,
            ..Motion::default()
        },
        shooter,
        cause,
        seen,
        ..Body::default()
    };
    if let Some(id) = lifecycle::add(cx, projectile) {
        lifecycle::start_timer(
            cx,
            id,
            cx.world.timers.projectile_lifetime,
            cx.world.rules.projectile_lifetime,
        );
        cx.world.shots.push_back(Shot {
            tick,
            position,
            shooter,
        });
        cx.world.tally.shots += 1;
    }
}

pub(super) fn strike(cx: &mut Cx<'_>, struck: &Struck) {
    let Body { gun, shooter, .. } = cx.world.bodies[struck.projectile];
    lifecycle::remove(cx, struck.projectile);
    let damage = gun.damage(&cx.world.rules);
    match struck.obstacle {
        Obstacle::Block(block) => roles::damage_terrain(cx, block, damage),
        Obstacle::Fighter(victim) => hurt(cx, victim, damage.into(), shooter),
    }
}

fn hurt(cx: &mut Cx<'_>, victim: Who, damage: u16, shooter: ObjectId) {
    let Some(body) = cx.world.current_mut(victim) else {
        return;
    };
    let absorbed = damage.min(body.shield);
    body.shield -= absorbed;
    body.health = body.health.saturating_sub(damage - absorbed);
    let (kind, health, position) = (body.kind, body.health, body.position());
    if kind == Kind::Bot {
        let world = &mut *cx.world;
        world
            .minds
            .get_mut(victim.id)
            .feel(Sense::Damage, &world.rules);
        cx.mark_dirty(victim.id, MIND);
    }
    if health > 0 {
        return;
    }
    cx.world.tally.kills += 1;
    lifecycle::knock_out(cx, victim.id);
    let death = Death { position };
    let call = Call::new(cx.world.tags.bot_died)
        .by(shooter)
        .at(victim.id)
        .with(&death);
    if kind == Kind::Bot {
        cx.execute(call);
    }
    round::credit(cx, call);
}

pub(super) fn drop_loot(cx: &mut Cx<'_>, loot: Loot, position: Vec2) {
    cx.world.tally.drops[loot as usize] += 1;
    let rules = cx.world.rules;
    let velocity = Vec2::new(cx.rng().between(-4.0..4.0), -8.0);
    let loot = Body {
        kind: Kind::Loot,
        is_present: true,
        loot,
        motion: Motion {
            position,
            velocity,
            ..Motion::default()
        },
        ..Body::default()
    };
    if let Some(id) = lifecycle::add(cx, loot) {
        lifecycle::start_timer(cx, id, cx.world.timers.loot_expiry, rules.loot_lifetime);
    }
}

pub(super) fn pick_up(cx: &mut Cx<'_>, reached: &Reached) {
    let Some(loot) = cx.world.current(reached.pickup).map(|pickup| pickup.loot) else {
        return;
    };
    if cx.world.current(reached.player).is_some() {
        give(cx, reached.player.id, loot);
        lifecycle::knock_out(cx, reached.pickup.id);
    }
}

pub(super) fn give(cx: &mut Cx<'_>, fighter: ObjectId, loot: Loot) {
    let (rules, player) = (cx.world.rules, &mut cx.world.bodies[fighter]);
    match loot {
        Loot::Health => {
            player.health = (player.health + rules.pickup_points).min(player.full_health(&rules))
        }
        Loot::Shield => player.shield = (player.shield + rules.pickup_points).min(rules.max_shield),
        Loot::FastGun => player.gun = Gun::Fast,
        Loot::HeavyGun => player.gun = Gun::Heavy,
    }
}
