//! Bodies coming, moving and going, and the timers that bring them back or take them away.

use glam::{IVec2, Vec2};
use tickwright::{
    ClockId, Error, Expiry, Kernel, ObjectId, Receiver, Ticks, TimerConfig, TimerKind,
};

use super::announcements::{Fell, announce};
use super::{Cx, bots, on_the_map, players, routes};
use crate::workers::physics::{Dropped, Moved};
use crate::world::Timers;
use crate::world::World;
use crate::world::body::{Body, Kind, Life, MIND, Motion, Who};
use crate::world::mind::Mind;
use crate::world::rules::Loot;
use crate::world::terrain::centre_of;

pub(super) fn declare_timers(kernel: &mut Kernel<World>) -> Result<Timers, Error> {
    let mut kind = |name: &str, act: fn(&mut Cx<'_>, ObjectId)| {
        let config = TimerConfig::new(name)
            .clock(ClockId::GAME)
            .persistent()
            .objects(|&id| [id]);
        kernel.add_timer_kind(config, move |cx, timer: Expiry<'_, ObjectId>| {
            on_the_map(cx, |cx| act(cx, *timer.payload))
        })
    };
    Ok(Timers {
        respawn: kind("respawn", respawn)?,
        loot_expiry: kind("loot_expiry", remove)?,
        projectile_lifetime: kind("projectile_lifetime", remove)?,
        reinforcement: kind("reinforcement", |cx, _| reinforce(cx))?,
    })
}

#[inline]
pub(super) fn land_movement(cx: &mut Cx<'_>, moved: &Moved) {
    let Moved {
        id,
        life,
        motion,
        touched_wall,
        progress,
    } = *moved;
    let (Some(view_tick), Some(body)) = (
        cx.world.physics.and_then(|physics| cx.view_tick(physics)),
        cx.world.current_mut(Who { id, life }),
    ) else {
        return;
    };
    body.motion = motion;
    body.note_moved_to(view_tick);
    let is_bot = body.kind == Kind::Bot;
    if touched_wall {
        let world = &mut *cx.world;
        bots::touch_wall(world.minds.get_mut(id), &world.rules);
        cx.mark_dirty(id, MIND);
    }
    if is_bot {
        routes::note_progress(cx, id, progress);
    }
    if motion.is_lost {
        lose(cx, id);
    }
}

pub(super) fn land_drops(cx: &mut Cx<'_>, drops: &[Dropped]) {
    let Some(view_tick) = cx.world.physics.and_then(|physics| cx.view_tick(physics)) else {
        return;
    };
    let rules = cx.world.rules;
    for dropped in drops {
        if let Some(body) = cx.world.current_mut(dropped.pickup) {
            body.prefetch_ahead();
            body.motion.drop_to(dropped.height, dropped.speed, &rules);
            body.note_moved_to(view_tick);
        }
    }
}

/// Makes an object for `body`. `None` at the kernel's limit, which counts the refusal.
pub(super) fn add(cx: &mut Cx<'_>, body: Body) -> Option<ObjectId> {
    let id = cx.create_object().ok()?;
    let moved_to = cx.tick();
    cx.world.bodies.insert(
        id,
        Body {
            id,
            moved_to,
            ..body
        },
    );
    Some(id)
}

/// Adds a player, a bot or a prop.
pub(super) fn spawn(cx: &mut Cx<'_>, kind: Kind) -> Option<ObjectId> {
    add(
        cx,
        Body {
            kind,
            ..Body::default()
        },
    )
    .inspect(|&id| respawn(cx, id))
}

/// Starts the body's timer. A body whose timer cannot be started would stay for ever, so it goes.
pub(super) fn start_timer(
    cx: &mut Cx<'_>,
    id: ObjectId,
    kind: TimerKind<ObjectId>,
    sixtieths: u32,
) {
    match cx.schedule(kind, cx.world.ticks(sixtieths), id) {
        Ok(timer) => cx.world.bodies[id].timer = timer,
        Err(_) => remove(cx, id),
    }
}

pub(super) fn remove(cx: &mut Cx<'_>, id: ObjectId) {
    if let Some(&body) = cx.world.bodies.get(id) {
        cx.destroy_object(id);
        routes::forget(cx, id);
        cx.world.tally.bots_present -= u32::from(body.kind == Kind::Bot && body.is_present);
        if body.kind == Kind::Bot {
            *cx.world.minds.get_mut(id) = Mind::default();
        }
        cx.cancel(body.timer);
    }
}

/// Takes a body out of play, to come back later if its kind does.
pub(super) fn knock_out(cx: &mut Cx<'_>, id: ObjectId) {
    routes::forget(cx, id);
    let world = &mut *cx.world;
    let body = &mut world.bodies[id];
    match body.kind {
        Kind::Bot if world.setup.fixed_bots.is_some() => world.tally.bots_present -= 1,
        Kind::Player | Kind::Prop => {}
        _ => return remove(cx, id),
    }
    body.is_present = false;
    start_timer(
        cx,
        id,
        cx.world.timers.respawn,
        cx.world.rules.respawn_delay,
    );
}

/// Leaving the map kills.
pub(super) fn lose(cx: &mut Cx<'_>, id: ObjectId) {
    cx.world.tally.falls += u64::from(cx.world.bodies[id].is_fighter());
    if let Some(person) = players::person_of(cx.world, id) {
        announce(cx, Receiver::Everyone, Fell(person));
    }
    knock_out(cx, id);
}

/// Starts a new life, whatever the body was doing.
pub(super) fn respawn(cx: &mut Cx<'_>, id: ObjectId) {
    let (old, now, rules) = (cx.world.bodies[id], cx.tick(), cx.world.rules);
    cx.cancel(old.timer);
    routes::forget(cx, id);
    let position = match old.kind {
        Kind::Prop => anywhere_in_the_air(cx),
        _ => spawn_point(cx),
    };
    if old.kind == Kind::Bot {
        // Slots are dense, so this spreads the bots' thoughts evenly over the steps.
        let stagger = Ticks(id.index() as u64 % cx.world.ticks(rules.thought_period).0);
        *cx.world.minds.get_mut(id) = Mind {
            next_thought: now + stagger,
            ..Mind::default()
        };
    }
    cx.world.bodies[id] = Body {
        id,
        life: Life(old.life.0.wrapping_add(1)),
        kind: old.kind,
        is_present: true,
        loot: Loot::roll(&rules, cx.rng()),
        moved_to: now,
        motion: Motion {
            position,
            ..Motion::default()
        },
        health: old.full_health(&rules),
        ..Body::default()
    };
    cx.world.tally.bots_present += u32::from(old.kind == Kind::Bot && !old.is_present);
}

fn reinforce(cx: &mut Cx<'_>) {
    if cx.world.tally.bots_present as usize <= cx.world.players.len() {
        spawn(cx, Kind::Bot);
    }
}

fn spawn_point(cx: &mut Cx<'_>) -> Vec2 {
    let count = cx.world.map.spawns.len() as u32;
    let pick = cx.rng().below(count);
    centre_of(cx.world.map.spawns[pick as usize])
}

/// On a map that is nearly all rock, it settles for a spawn point.
fn anywhere_in_the_air(cx: &mut Cx<'_>) -> Vec2 {
    let size = cx.world.terrain.solids.size().as_uvec2();
    for _ in 0..32 {
        let block = IVec2::new(cx.rng().below(size.x) as i32, cx.rng().below(size.y) as i32);
        if !cx.world.terrain.solids.is_solid(block) {
            return centre_of(block);
        }
    }
    spawn_point(cx)
}
