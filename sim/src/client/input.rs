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
    /// A frame tells the last that it shows the effect of.
    serial: u64,
    left: bool,
    right: bool,
    /// The key has just gone down.
    jump: bool,
    fire: bool,
    aim: Vec2,
}

#[derive(Default)]
pub(super) struct Hands {
    held: Controls,
    /// All that has been held at some time since the last move.
    tapped: Controls,
    jumps: u8,
    pub(super) serial_applied: u64,
}

impl Hands {
    fn feel(&mut self, controls: Controls) {
        self.held = controls;
        self.jumps = (self.jumps + u8::from(controls.jump)).min(MAX_WAITING_JUMPS);
        self.tapped.left |= controls.left;
        self.tapped.right |= controls.right;
        self.tapped.fire |= controls.fire;
    }

    fn take(&mut self) -> Input {
        let (held, tapped) = (self.held, std::mem::take(&mut self.tapped));
        let run = if held.left || held.right {
            held
        } else {
            tapped
        };
        let jumps = self.jumps > 0;
        (self.jumps, self.serial_applied) = (self.jumps.saturating_sub(1), held.serial);
        Input::new(
            Heading::of(f32::from(run.right) - f32::from(run.left)),
            jumps,
            (held.fire || tapped.fire).then_some(held.aim),
        )
    }
}

pub fn install(kernel: &mut Kernel<Scene>, _: &Screen) -> Result<(), Error> {
    kernel.on(|cx, controls: &Controls| cx.world.hands.feel(*controls));
    kernel.add_module("input", |cx| cx.world.input = Some(cx.world.hands.take()))
}

#[test]
fn a_press_and_its_release_within_one_step_count_once() {
    let (mut hands, aim) = (Hands::default(), Vec2::X);
    for _ in 0..2 {
        hands.feel(Controls {
            left: true,
            jump: true,
            fire: true,
            aim,
            ..Controls::default()
        });
        hands.feel(Controls {
            aim,
            ..Controls::default()
        });
    }
    let expected = [
        Input::new(Heading::Left, true, Some(aim)),
        Input::new(Heading::Still, true, None),
        Input::default(),
    ];
    assert_eq!([(); 3].map(|()| hands.take()), expected);
}
