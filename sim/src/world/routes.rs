//! The paths that bots are following.

use std::collections::{BTreeMap, VecDeque};

use glam::Vec2;
use serde::{Deserialize, Serialize};
use tickwright::{ObjectId, Tick};

use super::pilot::Leg;

#[derive(Serialize, Deserialize)]
pub struct Route {
    pub goal: Vec2,
    /// Those after the present one.
    pub legs: VecDeque<Leg>,
    /// For the present one.
    pub deadline: Tick,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Routes {
    /// Exactly the bots whose travel is not free.
    pub by_bot: BTreeMap<ObjectId, Route>,
    /// The last step with any, and how many it had.
    pub asks: (Tick, u32),
}
