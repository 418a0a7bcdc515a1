//! A player that runs, jumps and fires by its dice.

use glam::Vec2;
use tickwright::{Context, Error, Kernel};

use super::Scene;
use super::screen::Screen;
use crate::world::avatar::Input;
use crate::world::body::Heading;

const TURNS_PER_SECOND: f32 = 0.7;
const JUMPS_PER_SECOND: f32 = 1.5;

#[derive(Default)]
pub struct Script {
    /// It makes no more moves.
    pub is_resting: bool,
    heading: Heading,
}

pub fn install(kernel: &mut Kernel<Scene>, _: &Screen) -> Result<(), Error> {
    kernel.add_module("script", |cx| cx.world.input = roll(cx))
}

fn roll(cx: &mut Context<'_, Scene>) -> Option<Input> {
    let seconds = cx
        .world
        .seat
        .as_ref()
        .filter(|_| !cx.world.script.is_resting)?
        .rate
        .step_seconds();
    if cx.world.script.heading == Heading::Still || cx.rng().chance(TURNS_PER_SECOND * seconds) {
        cx.world.script.heading = Heading::of(cx.rng().between(-1.0..1.0));
    }
    let (heading, jumps) = (
        cx.world.script.heading,
        cx.rng().chance(JUMPS_PER_SECOND * seconds),
    );
    Some(Input::new(
        heading,
        jumps,
        Some(Vec2::new(heading.sign(), cx.rng().between(-0.1..0.1))),
    ))
}
