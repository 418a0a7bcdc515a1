//! Whom a projectile hits: for a bot's, whoever is there now, and for a player's, whoever was on their screen.

use std::ops::ControlFlow;

use glam::Vec2;
use tickwright::Tick;
use tickwright_net::{Blend, History, Moment, MoveNumber};

use crate::workers::grid::Grid;
use crate::workers::view::View;
use crate::world::body::{Body, Life, Who};
use crate::world::rules::{HALF_SIZE, Rate, Sixtieths};

pub(super) const CELL_SIZE: f32 = 2.0;
/// The furthest back that a shot is tested.
const MAX_REWIND: Sixtieths = Sixtieths(30);
/// In blocks a second. Targets are looked for near where they are now, so a faster one can be missed.
const MAX_TARGET_SPEED: f32 = 50.0;

#[derive(Clone)]
struct Whereabouts {
    position: [f32; 2],
    life: Life,
}

impl Blend for Whereabouts {
    fn blend(&self, later: &Self, share: f32) -> Self {
        Self {
            position: self.position.blend(
                &later.position,
                if self.life == later.life { share } else { 0.0 },
            ),
            ..*self
        }
    }
}

pub(super) struct Targets {
    rate: Rate,
    now: Tick,
    fighters: Grid<Who>,
    /// Without players, the history is not kept up.
    has_players: bool,
    history: History<Whereabouts>,
}

impl Targets {
    pub(super) fn new(rate: Rate) -> Self {
        Self {
            rate,
            now: Tick(0),
            has_players: false,
            fighters: Grid::new(CELL_SIZE),
            history: History::new(rate.ticks(MAX_REWIND)),
        }
    }

    pub(super) fn follow(&mut self, view: &View, now: Tick) {
        self.now = now;
        self.fighters.rebuild(
            view.fighters()
                .map(|body| (body.position(), Who::from(body))),
        );
        self.has_players = view.has_players;
        if self.has_players {
            self.history.record(
                now,
                view.fighters().map(|body| {
                    (
                        body.id,
                        Whereabouts {
                            position: body.position().into(),
                            life: body.life,
                        },
                    )
                }),
            );
        }
    }

    /// The first that a projectile meets before `limit`, a share of its `travel` up to now.
    pub(super) fn first_hit(&self, projectile: &Body, travel: Vec2, limit: f32) -> Option<Who> {
        let seen = (self.has_players && projectile.cause != MoveNumber::default()).then(|| {
            self.history
                .limit(projectile.seen + self.now.since(projectile.moved_to))
        });
        let age_ticks = seen.map_or(0.0, |seen| {
            Moment::from(self.now)
                .ticks_since(seen)
                .clamp(0.0, self.rate.ticks(MAX_REWIND).0 as f64)
        });
        let reach = HALF_SIZE + age_ticks as f32 * self.rate.step_seconds() * MAX_TARGET_SPEED;
        let (start, mut hit, mut nearest) = (projectile.position(), None, limit);
        let end = start + travel * limit;
        self.fighters.search(
            start.min(end) - reach,
            start.max(end) + reach,
            projectile.id.index(),
            |fighter| {
                let position = match seen {
                    None => Some(fighter.position),
                    Some(seen) => self
                        .history
                        .at(fighter.item.id, seen)
                        .filter(|then| then.life == fighter.item.life)
                        .map(|then| then.position.into()),
                };
                if let Some(share) =
                    position.and_then(|position| entry_share(start - position, travel))
                    && share < nearest
                    && fighter.item.id != projectile.shooter
                {
                    hit = Some(fighter.item);
                    nearest = share;
                }
                // Nothing is nearer than a box that it starts in, which in a crowd is soon found.
                match nearest > 0.0 {
                    true => ControlFlow::Continue(()),
                    false => ControlFlow::Break(()),
                }
            },
        );
        hit
    }
}

/// The share of `travel` after which a point at `offset` from a box's centre is inside that box.
#[inline]
pub fn entry_share(offset: Vec2, travel: Vec2) -> Option<f32> {
    // On an axis without travel these are infinite, with opposite signs if the point is level with
    // the box.
    let (to_one_side, to_the_other) = (
        (-HALF_SIZE - offset) / travel,
        (HALF_SIZE - offset) / travel,
    );
    let enters = to_one_side.min(to_the_other).max_element().max(0.0);
    let leaves = to_one_side.max(to_the_other).min_element().min(1.0);
    (enters <= leaves).then_some(enters)
}
