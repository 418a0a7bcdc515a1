//! The object that each client controls, and what it fires.

use serde::{Deserialize, Serialize};
use tickwright_net::{Controlled, Ghost, Move, Pack, Quantised};

/// Of the pellets of one shot, in the order in which both sides make them.
pub const AIMS: [i8; 3] = [-1, 0, 1];

#[derive(Pack, Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Runner {
    pub x: f32,
    /// Makes an idle move show.
    pub moves: u32,
}

#[derive(Pack, Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Stick {
    #[pack(with = Quantised::new(-1.0, 1.0, 0.01))]
    pub tilt: f32,
    pub fires: bool,
}

impl Controlled for Runner {
    const NAME: &str = "runner";
    type Input = Stick;
}

/// Returns whether it fires.
pub fn run(runner: &mut Runner, next: &Move<Stick>) -> bool {
    runner.x = runner.x * 0.99 + next.input.tilt;
    runner.moves += 1;
    next.input.fires
}

#[derive(Ghost, Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[ghost(name = "pellet")]
pub struct Pellet {
    /// The number of the move.
    pub cause: u64,
    /// Among that move's.
    pub nth: u8,
    pub aim: i8,
}
