//! The paths that bots are following.

use std::collections::{BTreeMap, VecDeque};

use glam::Vec2;
use serde::{Deserialize, Serialize};
use tickwright::{ObjectId, Tick};

use super::pilot::Leg;

#[derive(Serialize, Deserialize)]
pub struct Route {
    pub goal: Vec2,
    /// The legs after the present one.
    pub legs: VecDeque<Leg>,
    /// When the bot gives up on the present leg.
    pub deadline: Tick,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Routes {
    /// Exactly the bots whose travel is not free.
    pub by_bot: BTreeMap<ObjectId, Route>,
    /// The last step in which a bot asked for a path, and how many asked in it.
    pub asks: (Tick, u32),
}
