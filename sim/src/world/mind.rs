//! What the bots have in mind. It lies apart from the bodies, since most of those have none and are copied often.

use glam::Vec2;
use serde::{Deserialize, Serialize};
use tickwright::{ObjectId, Tick};

use super::body::Heading;
use super::by_slot::grown_to;
use super::pilot::Travel;
use super::rules::{Mood, Sense};
use super::variables::Rules;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Mind {
    pub next_thought: Tick,
    /// The step in which physics is to make it jump.
    pub jump_at: Tick,
    /// The last sighting or nearby shot, if `has_goal`.
    pub goal: Vec2,
    pub adrenaline: u32,
    pub has_goal: bool,
    pub heading: Heading,
    /// It has touched a wall since its last thought, which counts once.
    pub has_touched: bool,
    /// While the bot follows a path, this steers it in place of `heading` and `jump_at`.
    pub travel: Travel,
    /// When it may next ask for a path.
    pub next_ask: Tick,
    pub gun_ready: Tick,
}

impl Mind {
    pub fn mood(&self, rules: &Rules) -> Mood {
        Mood::at(self.adrenaline, rules)
    }

    pub fn feel(&mut self, sense: Sense, rules: &Rules) {
        self.adrenaline = self
            .adrenaline
            .saturating_add(self.mood(rules).gain(sense, rules));
    }
}

/// By slot, as far as the last bot.
#[derive(Default, Serialize, Deserialize)]
pub struct Minds(Vec<Mind>);

impl Minds {
    #[inline]
    pub fn get(&self, bot: ObjectId) -> Mind {
        self.0.get(bot.index()).copied().unwrap_or_default()
    }

    #[inline]
    pub fn get_mut(&mut self, bot: ObjectId) -> &mut Mind {
        self.slot_mut(bot.index())
    }

    #[inline]
    pub fn slot_mut(&mut self, slot: usize) -> &mut Mind {
        grown_to(&mut self.0, slot)
    }
}
