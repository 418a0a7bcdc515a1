//! From the keyboard and the mouse to one input for each step, with no press lost between two steps.

use glam::Vec2;
use serde::Deserialize;
use tickwright::{Error, Event, Kernel};

use super::Scene;
use super::screen::Screen;
use crate::world::avatar::Input;
use crate::world::body::Heading;

const MAX_WAITING_JUMPS: u8 = 2;

/// The page's keys and mouse, whenever they change.
#[derive(Event, Clone, Copy, Debug, Default, Deserialize)]
#[event(name = "page.controls")]
pub struct Controls {
    /// Counts the page's messages. Each frame names the last one that it reflects.
    serial: u64,
    left: bool,
    right: bool,
    /// The key has just gone down.
    jump: bool,
    fire: bool,
    aim: Vec2,
}

#[derive(Default)]
pub(super) struct InputState {
    held: Controls,
    /// All that has been held at some time since the last move.
    tapped: Controls,
    jumps: u8,
    pub(super) serial_applied: u64,
}

impl InputState {
    fn note(&mut self, controls: Controls) {
        self.held = controls;
        self.jumps = (self.jumps + u8::from(controls.jump)).min(MAX_WAITING_JUMPS);
        self.tapped.left |= controls.left;
        self.tapped.right |= controls.right;
        self.tapped.fire |= controls.fire;
    }

    fn take(&mut self) -> Input {
        let held = self.held;
        let tapped = std::mem::take(&mut self.tapped);
        let run = if held.left || held.right {
            held
        } else {
            tapped
        };
        let jumps = self.jumps > 0;
        self.jumps = self.jumps.saturating_sub(1);
        self.serial_applied = held.serial;
        Input::new(
            Heading::of(f32::from(run.right) - f32::from(run.left)),
            jumps,
            (held.fire || tapped.fire).then_some(held.aim),
        )
    }
}

pub fn install(kernel: &mut Kernel<Scene>, _: &Screen) -> Result<(), Error> {
    kernel.on(|cx, controls: &Controls| cx.world.input_state.note(*controls));
    kernel.add_module("input", |cx| {
        cx.world.input = Some(cx.world.input_state.take())
    })
}

#[test]
fn a_press_and_its_release_within_one_step_count_once() {
    let (mut input_state, aim) = (InputState::default(), Vec2::X);
    for _ in 0..2 {
        input_state.note(Controls {
            left: true,
            jump: true,
            fire: true,
            aim,
            ..Controls::default()
        });
        input_state.note(Controls {
            aim,
            ..Controls::default()
        });
    }
    let expected = [
        Input::new(Heading::Left, true, Some(aim)),
        Input::new(Heading::Still, true, None),
        Input::default(),
    ];
    assert_eq!([(); 3].map(|()| input_state.take()), expected);
}
