//! What a bot sees and hears.

use glam::Vec2;
use tickwright::ObjectId;

use super::Bot;
use crate::workers::grid::{Grid, Placed};
use crate::workers::view::View;
use crate::world::body::Body;
use crate::world::rules::Mood;
use crate::world::terrain::Solids;
use crate::world::variables::Rules;

/// A bot attends to this many of the bots, and of the shots, around it. Without a limit, a
/// crowd would cost the square of its size.
const ATTENTION: usize = 6;

/// Sizes the grids, for about the default range of sight.
const CELL_SIZE: f32 = 24.0;

pub struct Senses {
    free_for_all: bool,
    players: Grid<ObjectId>,
    fighters: Grid<ObjectId>,
    /// By shooter.
    shots: Grid<ObjectId>,
}

impl Senses {
    pub fn new() -> Self {
        Self {
            free_for_all: false,
            players: Grid::new(CELL_SIZE),
            fighters: Grid::new(CELL_SIZE / 3.0),
            shots: Grid::new(CELL_SIZE / 2.0),
        }
    }

    pub fn rebuild(&mut self, view: &View) {
        self.free_for_all = view.free_for_all;
        let placed = |body: &Body| (body.position(), body.id);
        self.fighters.rebuild(view.fighters().map(placed));
        (self.players).rebuild(view.players().map(placed));
        (self.shots).rebuild(view.shots.iter().map(|shot| (shot.position, shot.shooter)));
    }

    /// The nearest enemy in plain sight. A bot in a panic takes anything alive for one.
    pub fn see(&self, bot: &Bot, solids: &Solids, rules: &Rules) -> Option<Vec2> {
        let sees_bots = self.free_for_all || bot.mind.mood(rules) == Mood::Panic;
        let is_visible = |enemy: Vec2| {
            solids
                .first_hit(bot.position, enemy - bot.position)
                .is_none()
        };
        // Players are looked for apart, so that no crowd of bots can hide one.
        let player = nearest(
            &self.players,
            bot,
            rules.sight_range,
            usize::MAX,
            is_visible,
        );
        let other = sees_bots.then(|| {
            nearest(
                &self.fighters,
                bot,
                rules.sight_range,
                ATTENTION,
                is_visible,
            )
        });
        let distance = |enemy: &Vec2| enemy.distance_squared(bot.position);
        (player.into_iter().chain(other.flatten()))
            .min_by(|a, b| distance(a).total_cmp(&distance(b)))
    }

    /// The nearest recent shot of another's, through walls too.
    pub fn hear(&self, bot: &Bot, rules: &Rules) -> Option<Vec2> {
        nearest(
            &self.shots,
            bot,
            bot.mind.mood(rules).hearing_range(rules),
            ATTENTION,
            |_| true,
        )
    }
}

fn nearest(
    grid: &Grid<ObjectId>,
    bot: &Bot,
    range: f32,
    attention: usize,
    counts: impl Fn(Vec2) -> bool,
) -> Option<Vec2> {
    let (mut found, mut least) = (None, f32::INFINITY);
    let others = grid
        .outward(bot.position, range)
        .filter(|other| other.item != bot.id);
    others.take(attention).for_each(|&Placed { position, .. }| {
        let distance_squared = position.distance_squared(bot.position);
        if distance_squared < least && counts(position) {
            found = Some(position);
            least = distance_squared;
        }
    });
    found
}
