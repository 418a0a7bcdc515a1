//! The physics worker: it moves everything but the players, and finds what touches what.

mod falling;
pub mod movement;
mod targets;

use std::ops::ControlFlow;

use glam::IVec2;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use tickwright::{Event, Job, JobOutput, ObjectId, Tick};

use crate::audiences::MapScope;
use crate::body::{Body, Kind, Life, Motion, Who};
use crate::grid::Grid;
use crate::mind::Mind;
use crate::navigation::Stage;
use crate::rules::{HALF_SIZE, Rate, Rules};
use crate::terrain::Solids;
use crate::variables::Variables;
use crate::view::{self, View};
use falling::{Drops, LANES, is_dropping};
use movement::Intent;
pub use targets::entry_share;
use targets::{CELL_SIZE, Targets};

/// About 200 µs of work. It is fixed, so that nothing depends on the number of threads.
const BODIES_PER_PART: usize = 2048;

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
    /// The serial of a bot's leg, and how far it has come on that.
    pub progress: (u8, Stage),
}

impl Moved {
    /// For one that neither walks nor follows a path.
    fn freely(body: &Body, motion: Motion) -> Self {
        Self {
            id: body.id,
            life: body.life,
            motion,
            touched_wall: false,
            progress: Default::default(),
        }
    }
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
    targets: Targets,
    players: Grid<Who>,
    /// The slots that this job looks at, as bits and as a list.
    due: Vec<u64>,
    slots: Vec<usize>,
}

impl Physics {
    pub fn new(rate: Rate, variables: Variables) -> Self {
        Self {
            rate,
            rules: variables.read(),
            variables,
            targets: Targets::new(rate),
            players: Grid::new(CELL_SIZE),
            due: Vec::new(),
            slots: Vec::new(),
        }
    }

    pub fn run(&mut self, job: &mut Job, view: &View) {
        self.rules = self.variables.read();
        let now = job.view_tick();
        self.players.rebuild(
            view.players()
                .map(|body| (body.position(), Who::from(body))),
        );
        self.targets.follow(view, now);
        (view.index).find_restless(self.players.positions(), &mut self.due);
        self.slots.clear();
        view::slots(&self.due).for_each(|slot| self.slots.push(slot));
        job.fan_out(self.slots.par_chunks(BODIES_PER_PART), |slots, out| {
            for slots in slots.chunks(LANES) {
                let bodies = slots.iter().map(|&slot| &view.bodies[slot]);
                self.move_some(bodies, now, view, out);
            }
        });
    }

    /// `LANES` at most.
    fn move_some<'a>(
        &self,
        bodies: impl Iterator<Item = &'a Body> + Clone,
        now: Tick,
        view: &View,
        out: &mut JobOutput,
    ) {
        let solids = &view.terrain.solids;
        // Those that drop together have as many steps to make up as the first of them.
        let (mut drops, mut is_in_lane, mut since) = (Drops::default(), [false; LANES], None);
        for (lane, body) in bodies.clone().enumerate() {
            drops.set(lane, &body.motion);
            is_in_lane[lane] = body.is_pickup()
                && is_dropping(&body.motion)
                && body.moved_to < now
                && body.moved_to == *since.get_or_insert(body.moved_to);
        }
        for _ in since.unwrap_or(now).0..now.0 {
            drops.advance(&self.rules, self.rate.step_seconds());
        }
        for (lane, body) in bodies.enumerate() {
            match body.kind {
                Kind::Bot => self.fall_and_walk(body, &view.minds.get(body.id), now, solids, out),
                Kind::Projectile => self.fly(body, now, solids, out),
                Kind::Loot | Kind::Prop => {
                    if is_in_lane[lane]
                        && let Some(motion) = drops.outcome(lane, &body.motion, solids, &self.rules)
                    {
                        out.emit(Moved::freely(body, motion));
                    } else {
                        self.fall_and_walk(body, &Mind::default(), now, solids, out);
                    }
                    self.offer(body, out);
                }
                Kind::Free | Kind::Player => {}
            }
        }
    }

    fn fall_and_walk(
        &self,
        body: &Body,
        mind: &Mind,
        now: Tick,
        solids: &Solids,
        out: &mut JobOutput,
    ) {
        let (mut motion, mut travel, mut touched_wall) = (body.motion, mind.travel, false);
        let is_pickup = body.is_pickup();
        if is_pickup && movement::is_at_rest(&motion, solids) {
            return;
        }
        // A pickup whose floor has just gone did not move in the steps that were skipped for it.
        let was_resting = is_pickup && motion.is_still();
        let first = if was_resting {
            now.0
        } else {
            body.moved_to.0 + 1
        };
        for tick in first..=now.0 {
            let intent = match travel.stage {
                Stage::Free => Intent {
                    heading: mind.heading,
                    jumps: mind.jump_at == Tick(tick),
                },
                _ => travel.steer(&motion, &self.rules, self.rate.step_seconds()),
            };
            movement::advance(
                &mut motion,
                intent,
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
            progress: (travel.serial, travel.stage),
        });
    }

    fn fly(&self, body: &Body, now: Tick, solids: &Solids, out: &mut JobOutput) {
        let seconds = now.since(body.moved_to).0 as f32 * self.rate.step_seconds();
        let (start, travel) = (body.position(), body.motion.velocity * seconds);
        let wall = solids.first_hit(start, travel);
        let fighter = self
            .targets
            .first_hit(body, travel, wall.map_or(1.0, |(_, share)| share));
        let (obstacle, end) = (
            fighter
                .map(Obstacle::Fighter)
                .or(wall.map(|(block, _)| Obstacle::Block(block))),
            start + travel,
        );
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
        out.emit(Moved::freely(body, motion));
    }

    fn offer(&self, pickup: &Body, out: &mut JobOutput) {
        let (centre, reach) = (pickup.position(), 2.0 * HALF_SIZE);
        self.players.search(
            centre - reach,
            centre + reach,
            pickup.id.index(),
            |player| {
                if !movement::overlap(player.position, centre) {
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
