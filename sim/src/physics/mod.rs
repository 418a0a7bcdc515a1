//! The physics worker: it moves everything but the players, and finds what touches what.

pub mod movement;

use std::ops::ControlFlow;

use glam::{IVec2, Vec2};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use tickwright::{Event, Job, JobOutput, ObjectId, Tick};

use crate::audiences::MapScope;
use crate::body::{Body, Kind, Life, Motion, Who};
use crate::grid::Grid;
use crate::rules::{HALF_SIZE, Rate, Rules};
use crate::terrain::Solids;
use crate::variables::Variables;
use crate::view::{BODIES_PER_PART, View};
use movement::Intent;

const CELL_SIZE: f32 = 2.0;

/// Where a body is after all steps up to the view's.
#[derive(Event, Clone, Copy, Serialize, Deserialize)]
#[event(name = "physics.moved", audiences(MapScope), batched, codec)]
pub struct Moved {
    #[event(target)]
    pub id: ObjectId,
    pub life: Life,
    pub motion: Motion,
    /// It walked into a wall in any of those steps.
    pub touched_wall: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Obstacle {
    Fighter(Who),
    Block(IVec2),
}

/// A projectile has hit something.
#[derive(Event, Clone, Copy, Serialize, Deserialize)]
#[event(name = "physics.struck", audiences(MapScope), codec)]
pub struct Struck {
    #[event(target)]
    pub projectile: ObjectId,
    pub obstacle: Obstacle,
}

/// A player touches a pickup.
#[derive(Event, Clone, Copy, Serialize, Deserialize)]
#[event(name = "physics.reached", audiences(MapScope), codec)]
pub struct Reached {
    pub pickup: Who,
    pub player: Who,
}

pub struct Physics {
    rate: Rate,
    variables: Variables,
    /// As they were when the job began.
    rules: Rules,
    fighters: Grid<Who>,
    players: Grid<Who>,
}

impl Physics {
    pub fn new(rate: Rate, variables: Variables) -> Self {
        let (fighters, players) = (Grid::new(CELL_SIZE), Grid::new(CELL_SIZE));
        Self {
            rate,
            rules: variables.read(),
            variables,
            fighters,
            players,
        }
    }

    pub fn run(&mut self, job: &mut Job, view: &View) {
        self.rules = self.variables.read();
        let fighters = view.bodies.iter().filter(|body| body.is_fighter());
        let placed = |body: &Body| (body.position(), Who::from(body));
        self.fighters.rebuild(fighters.clone().map(placed));
        (self.players).rebuild(
            fighters
                .filter(|body| body.kind == Kind::Player)
                .map(placed),
        );
        let (now, solids) = (job.view_tick(), &view.terrain.solids);
        job.fan_out(view.bodies.par_chunks(BODIES_PER_PART), |bodies, out| {
            for body in bodies.iter().filter(|body| body.is_present) {
                match body.kind {
                    Kind::Bot => self.fall_and_walk(body, now, solids, out),
                    Kind::Projectile => self.fly(body, now, solids, out),
                    Kind::Loot | Kind::Prop => {
                        self.fall_and_walk(body, now, solids, out);
                        self.offer(body, out);
                    }
                    Kind::Free | Kind::Player => {}
                }
            }
        });
    }

    fn fall_and_walk(&self, body: &Body, now: Tick, solids: &Solids, out: &mut JobOutput) {
        let (mut motion, mut touched_wall) = (body.motion, false);
        let is_pickup = body.kind != Kind::Bot;
        if is_pickup && movement::is_at_rest(&motion, solids) {
            return;
        }
        // A pickup whose floor has just gone did not move in the steps that were skipped for it.
        let was_resting = is_pickup && motion.is_on_floor && motion.velocity == Vec2::ZERO;
        let first = if was_resting {
            now.0
        } else {
            body.moved_to.0 + 1
        };
        for tick in first..=now.0 {
            let (heading, jumps) = (body.mind.heading, body.mind.jump_at == Tick(tick));
            movement::advance(
                &mut motion,
                Intent { heading, jumps },
                body.elasticity(&self.rules),
                solids,
                &self.rules,
                self.rate.step_seconds(),
            );
            touched_wall |= motion.is_blocked;
            if motion.is_lost {
                break;
            }
        }
        out.emit(Moved {
            id: body.id,
            life: body.life,
            motion,
            touched_wall,
        });
    }

    fn fly(&self, body: &Body, now: Tick, solids: &Solids, out: &mut JobOutput) {
        let seconds = now.since(body.moved_to).0 as f32 * self.rate.step_seconds();
        let (start, travel) = (body.position(), body.motion.velocity * seconds);
        let wall = solids.first_hit(start, travel);
        let (mut obstacle, mut nearest) = wall.map_or((None, 1.0), |(block, share)| {
            (Some(Obstacle::Block(block)), share)
        });
        let end = start + travel * nearest;
        let (min, max) = (start.min(end) - HALF_SIZE, start.max(end) + HALF_SIZE);
        self.fighters.search(min, max, body.id.index(), |fighter| {
            if let Some(share) = entry_share(start - fighter.position, travel)
                && share < nearest
                && fighter.item.id != body.shooter
            {
                (obstacle, nearest) = (Some(Obstacle::Fighter(fighter.item)), share);
            }
            // Nothing is nearer than a box that it starts in, which in a crowd is soon found.
            match nearest > 0.0 {
                true => ControlFlow::Continue(()),
                false => ControlFlow::Break(()),
            }
        });
        if let Some(obstacle) = obstacle {
            return out.emit(Struck {
                projectile: body.id,
                obstacle,
            });
        }
        let motion = Motion {
            position: end,
            is_lost: !solids.contains(end),
            ..body.motion
        };
        out.emit(Moved {
            id: body.id,
            life: body.life,
            motion,
            touched_wall: false,
        });
    }

    fn offer(&self, pickup: &Body, out: &mut JobOutput) {
        let (centre, reach) = (pickup.position(), 2.0 * HALF_SIZE);
        self.players.search(
            centre - reach,
            centre + reach,
            pickup.id.index(),
            |player| {
                if !(player.position - centre).abs().cmplt(reach).all() {
                    return ControlFlow::Continue(());
                }
                out.emit(Reached {
                    pickup: pickup.into(),
                    player: player.item,
                });
                ControlFlow::Break(())
            },
        );
    }
}

/// The share of `travel` after which a point at `offset` from a box's centre is inside that box.
#[inline]
fn entry_share(offset: Vec2, travel: Vec2) -> Option<f32> {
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
