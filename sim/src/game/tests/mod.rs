//! The game, on a real kernel with lockstep workers.

mod hunting;
mod players;
mod rig;
mod rules;

use glam::{IVec2, Vec2};
use tickwright::{DirtyMask, Received, Rng, Ticks};

use super::*;
use crate::avatar::{Avatar, Input};
use crate::body::{Heading, Kind, Life};
use crate::physics::{Dropped, Moved};
use crate::rules::{Gun, Loot};
use crate::variables::DEFAULT_RULES;
use rig::*;
