//! Predicting the player's own movement and shots.

use std::time::Duration;

use glam::Vec2;
use tickwright::{Context, Error, Kernel, Receiver, Ticks};
use tickwright_net::{
    Confirmation, GhostCreated, GhostRemoved, Move, Moves, Predictor, Smoothing, Spawns,
};

use super::screen::Screen;
use super::{Scene, Seat};
use crate::game::announcements::Welcomed;
use crate::network::ghosts::Projectile;
use crate::world::avatar::{Avatar, Input};
use crate::world::rules::{Gun, Sixtieths};

const SMOOTHING_HALF_LIFE: Duration = Duration::from_millis(60);
/// A larger correction is shown at once.
const TELEPORT_DISTANCE: f32 = 4.0;
/// How much later than its move's confirmation a projectile's ghost may come, after losses.
const GHOST_PATIENCE: Sixtieths = Sixtieths(60);

/// One of the player's own projectiles, which is ahead of its ghost by a round trip and is shown in its place.
pub(super) struct PredictedShot {
    pub(super) position: Vec2,
    pub(super) velocity: Vec2,
    /// What it has flown in this step.
    pub(super) travel: Vec2,
    pub(super) gun: Gun,
    /// Zero once it has hit something.
    pub(super) steps_left: u64,
}

pub struct Prediction {
    pub predictor: Predictor<Avatar>,
    pub(super) smoothing: Smoothing<2>,
    pub(super) shots: Spawns<PredictedShot>,
    pub shots_matched: u64,
    /// Shots that the server did not fire, or that hit before it had sent them.
    pub shots_unmatched: u64,
}

impl Default for Prediction {
    fn default() -> Self {
        Self {
            predictor: Predictor::new(),
            smoothing: Smoothing::new(SMOOTHING_HALF_LIFE, TELEPORT_DISTANCE),
            shots: Spawns::new(Ticks(0)),
            shots_matched: 0,
            shots_unmatched: 0,
        }
    }
}

pub fn install(kernel: &mut Kernel<Scene>, _: &Screen) -> Result<(), Error> {
    kernel.on(|cx, _: &Welcomed| {
        if let Some(seat) = &cx.world.seat {
            cx.world.prediction.shots = Spawns::new(seat.rate.ticks(GHOST_PATIENCE));
        }
    });
    kernel.on(confirm);
    kernel.on(|cx, ghost: &GhostCreated<Projectile>| {
        let Scene {
            seat, prediction, ..
        } = &mut *cx.world;
        if seat
            .as_ref()
            .is_some_and(|seat| seat.body == ghost.state.shooter)
        {
            prediction.shots_matched += u64::from(
                prediction
                    .shots
                    .match_ghost(ghost.state.cause, ghost.object)
                    .is_some(),
            );
        }
    });
    kernel.on(|cx, ghost: &GhostRemoved<Projectile>| {
        _ = cx.world.prediction.shots.remove(ghost.object)
    });
    let mut messages = Vec::<Moves<Avatar>>::new();
    kernel.add_module("physics", move |cx| {
        predict(cx.world);
        // A server that stands still to be audited confirms nothing, and the repeats would fill its lane.
        if !cx.world.script.is_resting {
            messages.extend(cx.world.prediction.predictor.moves());
        }
        // The next step repeats any moves that are refused.
        messages
            .drain(..)
            .for_each(|moves| _ = cx.send(Receiver::Server, moves));
    })
}

/// Nothing can be predicted without the rules and the map, and until a move comes the server repeats its state.
fn confirm(cx: &mut Context<'_, Scene>, confirmation: &Confirmation<Avatar>) {
    let Scene {
        seat: Some(Seat { rules, rate, .. }),
        map: Some(_),
        surroundings,
        prediction,
        ..
    } = &mut *cx.world
    else {
        return;
    };
    let step = |avatar: &mut Avatar, next: &Move<Input>| {
        avatar.step(next.input, &surroundings.solids, rules, *rate)
    };
    if let Some((wrong, right)) = prediction
        .predictor
        .confirm(confirmation, step)
        .zip(prediction.predictor.state())
    {
        prediction
            .smoothing
            .absorb(wrong.motion.position, right.motion.position);
    }
    prediction.shots_unmatched += prediction
        .shots
        .expire(prediction.predictor.confirmed())
        .count() as u64;
}

fn predict(scene: &mut Scene) {
    let Scene {
        seat: Some(Seat { rules, rate, .. }),
        surroundings,
        prediction,
        input,
        view,
        ..
    } = scene
    else {
        return;
    };
    let solids = &surroundings.solids;
    prediction.smoothing.advance(rate.period());
    for shot in prediction
        .shots
        .states_mut()
        .filter(|shot| shot.steps_left > 0)
    {
        let travel = shot.velocity * rate.step_seconds();
        let wall = solids.first_hit(shot.position, travel);
        shot.travel = travel * wall.map_or(1.0, |(_, share)| share);
        shot.position += shot.travel;
        shot.steps_left = wall.map_or(shot.steps_left - 1, |_| 0);
    }
    let step = |avatar: &mut Avatar, next: &Move<Input>| {
        avatar
            .step(next.input, solids, rules, *rate)
            .map(|direction| PredictedShot {
                position: avatar.motion.position,
                velocity: direction * rules.projectile_speed,
                travel: Vec2::ZERO,
                gun: avatar.gun,
                steps_left: rate.ticks(Sixtieths(rules.projectile_lifetime)).0,
            })
    };
    if let Some((number, Some(shot))) = input
        .take()
        .and_then(|input| prediction.predictor.apply(input, *view, step))
    {
        prediction.shots.predict(number, shot);
    }
}
