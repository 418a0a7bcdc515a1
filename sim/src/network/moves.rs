//! What a client sends.

use glam::Vec2;
use serde::{Deserialize, Serialize};
use tickwright::Event;
use tickwright_net::{Pack, Ranged, Varint};

use crate::audiences::ModuleScope;
use crate::body::Heading;
use crate::physics::movement::Intent;

/// Each move is sent this often, so a lost datagram seldom loses one.
const MOVES_PER_DATAGRAM: usize = 8;

const LEFT: u8 = 1;
const RIGHT: u8 = 1 << 1;
const JUMP: u8 = 1 << 2;
const FIRE: u8 = 1 << 3;

/// What a player does in one step. Any bytes are a valid one.
#[derive(Pack, Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Input {
    #[pack(with = Ranged::new(0, 15))]
    buttons: u8,
    aim: [i8; 2],
}

impl Input {
    pub fn new(heading: Heading, jumps: bool, aim: Option<Vec2>) -> Self {
        let pressed = [
            (heading == Heading::Left, LEFT),
            (heading == Heading::Right, RIGHT),
            (jumps, JUMP),
            (aim.is_some(), FIRE),
        ];
        let aim = aim.unwrap_or_default().normalize_or_zero() * 127.0;
        Self {
            buttons: pressed
                .into_iter()
                .map(|(is_down, button)| u8::from(is_down) * button)
                .sum(),
            aim: [aim.x as i8, aim.y as i8],
        }
    }

    pub fn intent(self) -> Intent {
        let heading = Heading::of(f32::from(self.holds(RIGHT)) - f32::from(self.holds(LEFT)));
        Intent {
            heading,
            jumps: self.holds(JUMP),
        }
    }

    pub fn aim(self) -> Option<Vec2> {
        self.holds(FIRE)
            .then(|| Vec2::from(self.aim.map(f32::from)))
    }

    fn holds(self, button: u8) -> bool {
        self.buttons & button != 0
    }
}

/// A client's latest moves.
#[derive(Event, Pack, Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[event(name = "player.moves", audiences(ModuleScope), codec, opcode = 1)]
pub struct Moves {
    /// The number of the last. The first ever is 1.
    #[pack(with = Varint)]
    pub newest: u32,
    /// Oldest first.
    inputs: [Input; MOVES_PER_DATAGRAM],
}

impl Moves {
    pub fn add(&mut self, input: Input) {
        self.inputs.rotate_left(1);
        self.inputs[MOVES_PER_DATAGRAM - 1] = input;
        self.newest = self.newest.saturating_add(1);
    }

    /// Those with a number above `seen`.
    pub fn after(&self, seen: u32) -> &[Input] {
        let fresh = self.newest.saturating_sub(seen) as usize;
        &self.inputs[MOVES_PER_DATAGRAM.saturating_sub(fresh)..]
    }
}
