//! The datagram that carries a client's moves.
//!
//! ```text
//! | "AR" | version: 1 | the newest move's number: u32, little-endian | 1 to 8 moves, oldest first |
//! move   | buttons | aim x: i8 | aim y: i8 |
//! ```
//!
//! Each move is sent eight times, so a lost datagram seldom loses one.

use bytemuck::{Pod, Zeroable};
use glam::Vec2;

use crate::body::Heading;
use crate::physics::movement::Intent;

const MAGIC_AND_VERSION: &[u8] = b"AR\x01";
pub const MOVES_PER_DATAGRAM: usize = 8;

const LEFT: u8 = 1;
const RIGHT: u8 = 1 << 1;
const JUMP: u8 = 1 << 2;
const FIRE: u8 = 1 << 3;

/// What a player does in one step. Any bytes are a valid one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Input {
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

/// The latest moves of one client, which numbers them from 1.
#[derive(Debug, PartialEq)]
pub struct Moves<'a> {
    pub newest: u32,
    pub inputs: &'a [Input],
}

impl<'a> Moves<'a> {
    pub fn write(&self, datagram: &mut Vec<u8>) {
        datagram.clear();
        datagram.extend(MAGIC_AND_VERSION);
        datagram.extend(self.newest.to_le_bytes());
        datagram.extend(bytemuck::cast_slice(self.inputs));
    }

    pub fn read(datagram: &'a [u8]) -> Option<Self> {
        let (newest, inputs) = datagram
            .strip_prefix(MAGIC_AND_VERSION)?
            .split_first_chunk()?;
        let (newest, inputs) = (
            u32::from_le_bytes(*newest),
            bytemuck::try_cast_slice(inputs).ok()?,
        );
        (1..=MOVES_PER_DATAGRAM)
            .contains(&inputs.len())
            .then_some(Self { newest, inputs })
    }

    /// Those with a number above `seen`.
    pub fn after(&self, seen: u32) -> &'a [Input] {
        let fresh = self.newest.saturating_sub(seen) as usize;
        &self.inputs[self.inputs.len().saturating_sub(fresh)..]
    }
}
