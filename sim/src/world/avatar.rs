//! What a player controls, and the one function by which both the server and a predicting client move it.

use glam::Vec2;
use serde::{Deserialize, Serialize};
use tickwright_net::{Controlled, Pack, Ranged, Varint};

use super::body::{Body, Heading, Motion};
use super::movement;
use super::movement::Intent;
use super::rules::{Gun, Rate};
use super::terrain::Solids;
use super::variables::Rules;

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
        let aim = (aim.unwrap_or_default().normalize_or_zero() * 127.0).round();
        Self {
            buttons: pressed
                .into_iter()
                .map(|(is_down, button)| u8::from(is_down) * button)
                .sum(),
            aim: [aim.x as i8, aim.y as i8],
        }
    }

    /// Where it fires, or else where it runs.
    pub fn facing(self) -> Heading {
        self.aim()
            .map_or(self.intent().heading, |aim| Heading::of(aim.x))
    }

    fn intent(self) -> Intent {
        let heading = Heading::of(f32::from(self.holds(RIGHT)) - f32::from(self.holds(LEFT)));
        Intent {
            heading,
            jumps: self.holds(JUMP),
        }
    }

    fn aim(self) -> Option<Vec2> {
        Vec2::from(self.aim.map(f32::from))
            .try_normalize()
            .filter(|_| self.holds(FIRE))
    }

    fn holds(self, button: u8) -> bool {
        self.buttons & button != 0
    }
}

/// The part of a player's body that moves read and change.
#[derive(Pack, Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Avatar {
    pub motion: Motion,
    pub is_present: bool,
    pub gun: Gun,
    /// In moves and not by the server's tick, so that a client knows which of its moves fire.
    #[pack(with = Varint)]
    pub reload_moves: u32,
}

impl Controlled for Avatar {
    const NAME: &str = "player";
    type Input = Input;
}

impl Avatar {
    pub fn of(body: &Body) -> Self {
        let Body {
            motion,
            is_present,
            gun,
            reload_moves,
            ..
        } = *body;
        Self {
            motion,
            is_present,
            gun,
            reload_moves,
        }
    }

    /// Returns the direction of its shot, if it fires.
    pub fn step(
        &mut self,
        input: Input,
        solids: &Solids,
        rules: &Rules,
        rate: Rate,
    ) -> Option<Vec2> {
        if !self.is_present || self.motion.is_lost {
            return None;
        }
        movement::advance(
            &mut self.motion,
            input.intent(),
            rules.player_elasticity,
            solids,
            rules,
            rate.step_seconds(),
        );
        self.reload_moves = self.reload_moves.saturating_sub(1);
        let direction = input
            .aim()
            .filter(|_| self.reload_moves == 0 && !self.motion.is_lost)?;
        self.reload_moves = rate.ticks(self.gun.cooldown(rules)).0 as u32;
        Some(direction)
    }
}
