//! The AI worker: each bot whose turn it is senses, and decides by its mood.

mod senses;

use glam::Vec2;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use tickwright::{Event, Job, ObjectId, Rng};

use super::view::View;
use crate::world::body::{Body, Heading, Kind, Life};
use crate::world::mind::Mind;
use crate::world::rules::{Mood, Sense};
use crate::world::scopes::MapScope;
use crate::world::variables::{Rules, Variables};
use senses::Senses;

/// About 200 µs of work. It is fixed, so that the random streams do not depend on the number of threads.
const THOUGHTS_PER_PART: usize = 128;
/// A hunter this close to its goal has arrived.
const ARRIVAL_DISTANCE: f32 = 1.5;
/// A hunter comes no closer than this to an enemy that it can see.
const FIRING_DISTANCE: f32 = 6.0;

/// What a bot has sensed and decided.
#[derive(Event, Clone, Copy, Serialize, Deserialize)]
#[event(name = "ai.thought", audiences(MapScope), batched, codec, internal)]
pub struct Thought {
    #[event(target)]
    pub id: ObjectId,
    pub life: Life,
    /// Adrenaline from sight and hearing.
    pub gain: u32,
    pub decision: Decision,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Decision {
    /// `None` keeps the heading, which a wall may have turned since the view.
    pub heading: Option<Heading>,
    pub facing: Option<Heading>,
    pub jumps: bool,
    pub goal: Option<Vec2>,
    /// It wants a path to the goal. Until it has one it keeps the heading.
    pub travels: bool,
    /// The direction to fire in.
    pub aim: Option<Vec2>,
}

/// What a thought starts from.
struct Bot {
    id: ObjectId,
    life: Life,
    position: Vec2,
    mind: Mind,
}

impl Bot {
    fn of(body: &Body, view: &View) -> Self {
        Self {
            id: body.id,
            life: body.life,
            position: body.position(),
            mind: view.minds.get(body.id),
        }
    }
}

pub struct Ai {
    senses: Senses,
    /// The slots of the bots whose turn it is.
    due: Vec<usize>,
    variables: Variables,
}

impl Ai {
    pub fn new(variables: Variables) -> Self {
        let senses = Senses::new();
        Self {
            senses,
            due: Vec::new(),
            variables,
        }
    }

    pub fn run(&mut self, job: &mut Job, view: &View) {
        let (now, rules) = (job.view_tick(), &self.variables.read());
        let is_due =
            |body: &Body| body.kind == Kind::Bot && view.minds.get(body.id).next_thought <= now;
        self.due.clear();
        self.due.extend(
            view.index
                .fighters()
                .filter(|&slot| is_due(&view.bodies[slot])),
        );
        if self.due.is_empty() {
            return;
        }
        self.senses.rebuild(view);
        job.fan_out(self.due.par_chunks(THOUGHTS_PER_PART), |slots, out| {
            for &slot in slots {
                let bot = &Bot::of(&view.bodies[slot], view);
                let thought = think(
                    bot,
                    self.senses.see(bot, &view.terrain.solids, rules),
                    self.senses.hear(bot, rules),
                    rules,
                    out.rng(),
                );
                out.emit(thought);
            }
        });
    }
}

fn think(
    bot: &Bot,
    seen: Option<Vec2>,
    heard: Option<Vec2>,
    rules: &Rules,
    rng: &mut Rng,
) -> Thought {
    let mood = bot.mind.mood(rules);
    let hearing = heard.map(|shot| Sense::Hearing {
        distance: shot.distance(bot.position),
    });
    let senses = [seen.map(|_| Sense::Sight), hearing].into_iter().flatten();
    let goal = seen
        .or(heard)
        .or(bot.mind.has_goal.then_some(bot.mind.goal));
    let decision = match mood {
        Mood::Wander => Decision {
            goal,
            ..wander(bot, heard, rng)
        },
        Mood::Hunt => hunt(bot, seen, goal, rules, rng),
        Mood::Panic => panic(bot, seen, heard, rules, rng),
    };
    let gain = senses.map(|sense| mood.gain(sense, rules)).sum();
    Thought {
        id: bot.id,
        life: bot.life,
        gain,
        decision,
    }
}

fn toward(bot: &Bot, point: Vec2) -> Heading {
    Heading::of(point.x - bot.position.x)
}

fn either_way(rng: &mut Rng) -> Heading {
    Heading::of(rng.between(-1.0..1.0))
}

/// Paces, and looks toward shots.
fn wander(bot: &Bot, heard: Option<Vec2>, rng: &mut Rng) -> Decision {
    let turns = bot.mind.heading == Heading::Still || rng.chance(0.05);
    Decision {
        heading: turns.then(|| either_way(rng)),
        facing: heard.map(|shot| toward(bot, shot)),
        ..Decision::default()
    }
}

/// Makes for the last sighting or shot, and fires on sight.
fn hunt(
    bot: &Bot,
    seen: Option<Vec2>,
    goal: Option<Vec2>,
    rules: &Rules,
    rng: &mut Rng,
) -> Decision {
    let is_ahead = |goal: &Vec2| seen.is_some() || goal.distance(bot.position) > ARRIVAL_DISTANCE;
    let Some(goal) = goal.filter(is_ahead) else {
        return Decision {
            jumps: bot.mind.has_touched,
            ..wander(bot, None, rng)
        };
    };
    let offset = goal - bot.position;
    let holds_ground = seen.is_some() && offset.length() < FIRING_DISTANCE;
    Decision {
        heading: match () {
            () if holds_ground => Some(Heading::Still),
            // Right above or below the goal, it walks on in search of a gap.
            () if offset.x.abs() < ARRIVAL_DISTANCE => wander(bot, None, rng).heading,
            () => Some(toward(bot, goal)),
        },
        facing: Some(toward(bot, goal)),
        jumps: !holds_ground && bot.mind.has_touched,
        goal: Some(goal),
        travels: !holds_ground,
        aim: seen.and_then(|_| fire(offset, 0.05, rules, rng)),
    }
}

/// Runs from gunfire, and fires wildly.
fn panic(
    bot: &Bot,
    seen: Option<Vec2>,
    heard: Option<Vec2>,
    rules: &Rules,
    rng: &mut Rng,
) -> Decision {
    let away = heard.or(seen).map(|threat| toward(bot, threat).reversed());
    let aim = seen.map_or(Vec2::ZERO, |enemy| enemy - bot.position);
    Decision {
        heading: away.or_else(|| wander(bot, None, rng).heading),
        facing: None,
        jumps: bot.mind.has_touched || rng.chance(0.1),
        goal: None,
        travels: false,
        aim: fire(aim, 0.6, rules, rng),
    }
}

fn fire(offset: Vec2, spread: f32, rules: &Rules, rng: &mut Rng) -> Option<Vec2> {
    let error = Vec2::new(rng.between(-spread..spread), rng.between(-spread..spread));
    rng.chance(rules.trigger_chance)
        .then(|| offset.normalize_or_zero() + error)
}

#[cfg(test)]
mod tests;
