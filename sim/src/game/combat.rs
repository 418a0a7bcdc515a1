//! Firing, damage, deaths and pickups.

use glam::Vec2;
use tickwright::{Error, Kernel, ObjectId};

use super::{Cx, World, lifecycle, round};
use crate::body::{Body, Kind, MIND, Motion, VITALS, Who};
use crate::physics::{Obstacle, Reached, Struck};
use crate::rules::{self, Gun, Loot, Sense};
use crate::view::Shot;

pub(super) fn install(kernel: &mut Kernel<World>) -> Result<(), Error> {
    kernel.on(strike);
    kernel.on(pick_up);
    kernel.add_module("echoes", |cx| {
        let (now, audible) = (cx.tick(), cx.world.setup.rate.ticks(rules::THOUGHT_PERIOD));
        while (cx.world.shots)
            .pop_front_if(|shot| shot.tick + audible <= now)
            .is_some()
        {}
    })
}

/// Fires if the gun is ready and `aim` is a direction.
pub(super) fn fire(cx: &mut Cx<'_>, shooter: ObjectId, aim: Vec2) {
    let (tick, rate) = (cx.tick(), cx.world.setup.rate);
    let body = &mut cx.world.bodies[shooter.index()];
    let Some(direction) = aim.try_normalize().filter(|_| body.gun_ready <= tick) else {
        return;
    };
    body.gun_ready = tick + rate.ticks(body.gun.cooldown());
    let (position, velocity) = (body.position(), direction * rules::PROJECTILE_SPEED);
    let projectile = Body {
        kind: Kind::Projectile,
        is_present: true,
        gun: body.gun,
        motion: Motion {
            position,
            velocity,
            ..Motion::default()
        },
        shooter,
        ..Body::default()
    };
    cx.mark_dirty(shooter, VITALS);
    if let Some(id) = lifecycle::add(cx, projectile) {
        lifecycle::start_timer(
            cx,
            id,
            cx.world.timers.projectile_lifetime,
            rules::PROJECTILE_LIFETIME,
        );
        cx.world.shots.push_back(Shot {
            tick,
            position,
            shooter,
        });
        cx.world.tally.shots += 1;
    }
}

fn strike(cx: &mut Cx<'_>, struck: &Struck) {
    let Body { gun, shooter, .. } = cx.world.bodies[struck.projectile.index()];
    lifecycle::remove(cx, struck.projectile);
    match struck.obstacle {
        Obstacle::Block(block) => cx.world.terrain.damage(block, gun.damage()),
        Obstacle::Fighter(victim) => hurt(cx, victim, gun.damage().into(), shooter),
    }
}

fn hurt(cx: &mut Cx<'_>, victim: Who, damage: u16, shooter: ObjectId) {
    let Some(body) = cx.world.current(victim) else {
        return;
    };
    let absorbed = damage.min(body.shield);
    body.shield -= absorbed;
    body.health = body.health.saturating_sub(damage - absorbed);
    let (kind, health, position) = (body.kind, body.health, body.position());
    if kind == Kind::Bot {
        body.mind.feel(Sense::Damage);
    }
    cx.mark_dirty(victim.id, VITALS | MIND);
    if health > 0 {
        return;
    }
    cx.world.tally.kills += 1;
    lifecycle::knock_out(cx, victim.id);
    if kind == Kind::Bot {
        drop_loot(cx, position);
    }
    round::score(cx, shooter);
}

fn drop_loot(cx: &mut Cx<'_>, position: Vec2) {
    let velocity = Vec2::new(cx.rng().between(-4.0..4.0), -8.0);
    let loot = Body {
        kind: Kind::Loot,
        is_present: true,
        loot: Loot::roll(cx.rng()),
        motion: Motion {
            position,
            velocity,
            ..Motion::default()
        },
        ..Body::default()
    };
    if let Some(id) = lifecycle::add(cx, loot) {
        lifecycle::start_timer(cx, id, cx.world.timers.loot_expiry, rules::LOOT_LIFETIME);
    }
}

fn pick_up(cx: &mut Cx<'_>, reached: &Reached) {
    let Some(loot) = cx.world.current(reached.pickup).map(|pickup| pickup.loot) else {
        return;
    };
    let Some(player) = cx.world.current(reached.player) else {
        return;
    };
    match loot {
        Loot::Health => {
            player.health = (player.health + rules::PICKUP_POINTS).min(player.full_health())
        }
        Loot::Shield => {
            player.shield = (player.shield + rules::PICKUP_POINTS).min(rules::MAX_SHIELD)
        }
        Loot::FastGun => player.gun = Gun::Fast,
        Loot::HeavyGun => player.gun = Gun::Heavy,
    }
    cx.mark_dirty(reached.player.id, VITALS);
    lifecycle::knock_out(cx, reached.pickup.id);
}
