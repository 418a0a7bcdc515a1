//! Units wander as their timers expire, and grow old and die. The players push them about and make more.

use std::net::SocketAddr;

use serde::{Deserialize, Serialize};
use tickwright::ggrs::{Config, PredictRepeatLast};
use tickwright::{
    Checkpoint, Context, Error, Expiry, Kernel, ObjectId, PlayerInput, Sections, Tick, Ticks,
    TimerKind, Tracked,
};

pub const FRAMES: usize = 240;
const MAX_REST_STEPS: u32 = 200;

pub struct Rules;

impl Config for Rules {
    /// A direction.
    type Input = u8;
    type InputPredictor = PredictRepeatLast;
    type State = Checkpoint;
    type Address = SocketAddr;
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Unit {
    place: [i32; 2],
    moves_left: u32,
}

#[derive(Sections, Default)]
pub struct World {
    pub units: Tracked<Unit>,
    wind: [i32; 2],
    pub deaths: u32,
    #[section(skip)]
    pub sounds_played: u32,
}

fn spawn(cx: &mut Context<'_, World>, wander: TimerKind<ObjectId>) {
    let object = cx.create_object().expect("the limit is far off");
    let unit = Unit {
        place: [(); 2].map(|()| cx.rng().below(10_000) as i32),
        moves_left: cx.rng().below(4),
    };
    cx.world.units.insert(object, unit);
    rest(cx, wander, object);
}

fn rest(cx: &mut Context<'_, World>, wander: TimerKind<ObjectId>, object: ObjectId) {
    let steps = Ticks((1 + cx.rng().below(MAX_REST_STEPS)).into());
    cx.schedule(wander, steps, object)
        .expect("the limit is far off");
}

fn wander(cx: &mut Context<'_, World>, timer: Expiry<'_, ObjectId>) {
    let (object, wind) = (*timer.payload, cx.world.wind);
    let unit = &mut cx.world.units[object];
    unit.place = [0, 1].map(|axis| unit.place[axis] + wind[axis]);
    if let Some(fewer) = unit.moves_left.checked_sub(1) {
        unit.moves_left = fewer;
        return rest(cx, timer.kind, object);
    }
    cx.destroy_object(object);
    cx.world.deaths += 1;
    if !cx.is_repeat() {
        cx.world.sounds_played += 1;
    }
    spawn(cx, timer.kind);
}

/// With a `desync`, one unit moves in that frame as it does on no other peer.
pub fn start(objects: u32, desync: Option<Tick>) -> Result<(Kernel<World>, World), Error> {
    let builder = Kernel::builder().timer_cap(objects);
    // So that any frame can be compared at the end.
    let mut kernel = builder
        .max_history_steps(Ticks(2 * FRAMES as u64))
        .build()?;
    kernel.add_sections()?;
    let wander = kernel.add_timer_kind("wander", wander)?;
    kernel.on(
        move |cx, &PlayerInput { player, input, .. }: &PlayerInput<u8>| match input {
            Some(0) => spawn(cx, wander),
            Some(push) => cx.world.wind[player] = i32::from(push) - 2,
            None => {}
        },
    );
    kernel.add_module("first_frame", move |cx| {
        if cx.tick() == Tick(1) {
            (0..objects).for_each(|_| spawn(cx, wander));
        }
    })?;
    kernel.add_module("bug", move |cx| {
        if desync == Some(cx.tick()) {
            (cx.world.units.iter_mut().take(1)).for_each(|(_, unit)| unit.place[0] += 1);
        }
    })?;
    Ok((kernel, World::default()))
}
