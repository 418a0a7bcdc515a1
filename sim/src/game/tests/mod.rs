//! The game, on a real kernel with lockstep workers.

mod hunting;
mod players;
mod rig;
mod rules;

use glam::{IVec2, Vec2};
use tickwright::{DirtyMask, Received, Rng, Ticks};

use super::players::{Joined, Left};
use super::*;
use crate::workers::physics::{Dropped, Moved};
use crate::world::avatar::{Avatar, Input};
use crate::world::body::{Body, Who};
use crate::world::body::{Heading, Kind, Life};
use crate::world::rules::Rate;
use crate::world::rules::{Gun, Loot};
use crate::world::variables::DEFAULT_RULES;
use rig::*;
use tickwright::{ClientId, ObjectId};
