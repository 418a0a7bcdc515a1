//! The physics worker: it moves everything but the players, and finds what touches what.

mod falling;
mod takers;
mod targets;

use glam::IVec2;
use prefetch_index::prefetch_index;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use tickwright::{Event, Job, JobOutput, ObjectId, Tick};

use super::view;
use super::view::{Occupant, View};
use crate::world::body::{Body, Life, Motion, Mover, Who};
use crate::world::by_slot::SLOTS_AHEAD;
use crate::world::mind::Mind;
use crate::world::movement::{self, Intent};
use crate::world::pilot::Stage;
use crate::world::rules::Rate;
use crate::world::scopes::MapScope;
use crate::world::terrain::Solids;
use crate::world::variables::{Rules, Variables};
use falling::{Drops, LANES, is_vertical};
use takers::Takers;
use targets::Targets;
pub use targets::entry_share;

/// About 100 µs of work. It is a multiple of `LANES`, so the result is the same as from one part.
const BODIES_PER_PART: usize = 2048;

/// Where a body is after all steps up to the view's, unless `physics.dropped` tells that.
#[derive(Event, Clone, Copy, Serialize, Deserialize)]
#[event(name = "physics.moved", audiences(MapScope), batched, codec, internal)]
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
    fn freely(Who { id, life }: Who, motion: Motion) -> Self {
        Self {
            id,
            life,
            motion,
            touched_wall: false,
            progress: Default::default(),
        }
    }
}

/// Where a pickup is that has gone straight down or up in all steps up to the view's, and touched nothing.
#[derive(Event, Clone, Copy, Serialize, Deserialize)]
#[event(
    name = "physics.dropped",
    audiences(MapScope),
    batched,
    codec,
    internal
)]
pub struct Dropped {
    pub pickup: Who,
    pub height: f32,
    pub speed: f32,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Obstacle {
    Fighter(Who),
    Block(IVec2),
}

/// A projectile has hit something.
#[derive(Event, Clone, Copy, Serialize, Deserialize)]
#[event(name = "physics.struck", audiences(MapScope), codec, internal)]
pub struct Struck {
    #[event(target)]
    pub projectile: ObjectId,
    pub obstacle: Obstacle,
}

/// A player touches a pickup.
#[derive(Event, Clone, Copy, Serialize, Deserialize)]
#[event(name = "physics.reached", audiences(MapScope), codec, internal)]
pub struct Reached {
    pub pickup: Who,
    pub player: Who,
}

pub struct Physics {
    rate: Rate,
    variables: Variables,
    /// The rules as they were when the job began.
    rules: Rules,
    targets: Targets,
    takers: Takers,
    bodies_per_part: usize,
    /// The slots that this job looks at, as bits and as a list.
    due: Vec<u64>,
    slots: Vec<u32>,
}

impl Physics {
    /// Unless it `fans_out`, all is done on the worker's own thread.
    pub fn new(rate: Rate, variables: Variables, fans_out: bool) -> Self {
        Self {
            rate,
            rules: variables.read(),
            variables,
            targets: Targets::new(rate),
            takers: Takers::new(),
            bodies_per_part: if fans_out {
                BODIES_PER_PART
            } else {
                usize::MAX
            },
            due: Vec::new(),
            slots: Vec::new(),
        }
    }

    pub fn run(&mut self, job: &mut Job, view: &View) {
        self.rules = self.variables.read();
        let now = job.view_tick();
        self.takers.follow(view);
        self.targets.follow(view, now);
        (view.index).find_restless(self.takers.players.positions(), &mut self.due);
        self.slots.clear();
        view::slots(&self.due).for_each(|slot| self.slots.push(slot as u32));
        let parts = self.slots.par_chunks(self.bodies_per_part);
        job.fan_out(parts, |slots, out| {
            (slots.chunks(LANES)).for_each(|slots| self.move_some(slots, now, view, out));
        });
    }

    /// `LANES` at most.
    fn move_some(&self, slots: &[u32], now: Tick, view: &View, out: &mut JobOutput) {
        let solids = &view.terrain.solids;
        // A pickup drops with the batch only if it has as many steps to make up as the first.
        let (mut drops, mut dropping, mut since) = (Drops::default(), [None; LANES], now);
        for (lane, &slot) in (0..LANES).zip(slots) {
            if view.index.occupant(slot as usize) == Occupant::LoosePickup {
                let pickup = &view.pickups[slot as usize];
                prefetch_index(&view.pickups, slot as usize + SLOTS_AHEAD);
                since = if since < now { since } else { pickup.moved_to };
                drops.set(lane, &pickup.motion);
                let drops =
                    is_vertical(&pickup.motion) & (pickup.moved_to == since) & (since < now);
                dropping[lane] = drops.then_some(pickup);
            }
        }
        let (steps, seconds) = (now.since(since).0, self.rate.step_seconds());
        let shafts = drops.fall(steps, solids, &self.rules, seconds);
        for (lane, &slot) in (0..LANES).zip(slots) {
            match dropping[lane].filter(|_| shafts.is_clear(lane, solids)) {
                Some(pickup) => {
                    out.emit(Dropped {
                        pickup: pickup.who,
                        height: drops.heights[lane],
                        speed: drops.speeds[lane],
                    });
                    self.offer(pickup, out);
                }
                None => self.move_one(slot as usize, now, view, out),
            }
        }
    }

    #[inline(never)]
    fn move_one(&self, slot: usize, now: Tick, view: &View, out: &mut JobOutput) {
        let solids = &view.terrain.solids;
        match view.index.occupant(slot) {
            Occupant::Bot => {
                let (bot, elasticity) = (&view.bodies[slot], self.rules.bot_elasticity);
                let mind = &view.minds.get(bot.id);
                out.emit(self.fall_and_walk(bot.into(), mind, elasticity, now, solids));
            }
            Occupant::Projectile => self.fly(&view.bodies[slot], now, solids, out),
            Occupant::LoosePickup => {
                self.tumble(view.pickups[slot], now, solids, out);
                self.offer(&view.pickups[slot], out);
            }
            Occupant::RestingPickup => self.offer(&view.pickups[slot], out),
            Occupant::Nothing | Occupant::Player => {}
        }
    }

    fn tumble(&self, mut pickup: Mover, now: Tick, solids: &Solids, out: &mut JobOutput) {
        if movement::is_at_rest(&pickup.motion, solids) {
            return;
        }
        // One whose floor has just gone did not move in the steps that were skipped for it.
        if pickup.motion.is_still() {
            pickup.moved_to = Tick(now.0 - 1);
        }
        let elasticity = self.rules.pickup_elasticity;
        out.emit(self.fall_and_walk(pickup, &Mind::default(), elasticity, now, solids));
    }

    fn fall_and_walk(
        &self,
        mover: Mover,
        mind: &Mind,
        elasticity: f32,
        now: Tick,
        solids: &Solids,
    ) -> Moved {
        let (mut motion, mut travel, mut touched_wall) = (mover.motion, mind.travel, false);
        for tick in mover.moved_to.0 + 1..now.0 + 1 {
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
                elasticity,
                solids,
                &self.rules,
                self.rate.step_seconds(),
            );
            touched_wall |= motion.is_blocked;
            if motion.is_lost {
                break;
            }
        }
        Moved {
            touched_wall,
            progress: (travel.serial, travel.stage),
            ..Moved::freely(mover.who, motion)
        }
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
        out.emit(Moved::freely(body.into(), motion));
    }

    #[inline(always)]
    fn offer(&self, pickup: &Mover, out: &mut JobOutput) {
        if let Some(player) = self.takers.of(pickup.who, pickup.motion.position) {
            out.emit(Reached {
                pickup: pickup.who,
                player,
            });
        }
    }
}
