//! What crosses the wire: events by opcode, as the kernel's codecs write them.
//!
//! ```text
//! message | "AR" | version: 1 | opcode: u32 | payload |
//! stream  | length: u16 | message | length: u16 | message | ...
//! ```
//!
//! Numbers are little-endian. A client sends a message a datagram, and the server a stream of them.

use glam::Vec2;
use serde::{Deserialize, Serialize};
use tickwright::{AnyEvent, Catalogue, Decoded, Event, Opcode};

use crate::audiences::ModuleScope;
use crate::body::Heading;
use crate::physics::movement::Intent;

const MAGIC_AND_VERSION: &[u8] = b"AR\x01";
/// Each move is sent this often, so a lost datagram seldom loses one.
const MOVES_PER_DATAGRAM: usize = 8;

const LEFT: u8 = 1;
const RIGHT: u8 = 1 << 1;
const JUMP: u8 = 1 << 2;
const FIRE: u8 = 1 << 3;

/// What a player does in one step. Any bytes are a valid one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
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

/// A client's latest moves.
#[derive(Event, Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[event(name = "player.moves", audiences(ModuleScope), codec, opcode = 1)]
pub struct Moves {
    /// The number of the last. The first ever is 1.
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

/// Replaces the contents of `message`.
pub fn write(event: AnyEvent<'_>, message: &mut Vec<u8>) -> Result<(), tickwright::Error> {
    message.clear();
    message.extend(MAGIC_AND_VERSION);
    message.extend(
        event
            .declaration()
            .opcode()
            .iter()
            .flat_map(|opcode| opcode.0.to_le_bytes()),
    );
    event.encode(message)
}

/// `allowed` holds the events that the other side may send. The error is for it to read.
pub fn read(allowed: &Catalogue, message: &[u8]) -> Result<Decoded, String> {
    let parts = message
        .strip_prefix(MAGIC_AND_VERSION)
        .and_then(<[u8]>::split_first_chunk);
    let (opcode, payload) = parts.ok_or("that is no message of the arena in version 1")?;
    (allowed.decode_bytes(Opcode(u32::from_le_bytes(*opcode)), payload))
        .map_err(|error| error.to_string())
}

/// Takes the first message off a stream, if all of it has come.
pub fn next_message<'a>(stream: &mut &'a [u8]) -> Option<&'a [u8]> {
    let (length, rest) = stream.split_first_chunk()?;
    let (message, rest) = rest.split_at_checked(u16::from_le_bytes(*length).into())?;
    *stream = rest;
    Some(message)
}
