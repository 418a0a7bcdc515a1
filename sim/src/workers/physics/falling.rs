//! Pickups that drop straight down or bounce straight up, many at a time.
//!
//! One body's steps are a chain of divisions, each waiting for the last. Here heights and speeds lie in arrays of their own,
//! so the loops vectorise, and the blocks are tested once for the whole drop. Each body goes through the operations of
//! [`advance`](crate::world::movement::advance) in the same order, so the results are the same to the bit.

use crate::world::body::Motion;
use crate::world::movement::SKIN;
use crate::world::rules::HALF_SIZE;
use crate::world::terrain::{Solids, floor};
use crate::world::variables::Rules;

pub(super) const LANES: usize = 16;
/// In blocks a step. Up to this, `advance` moves in one piece or two.
const MAX_TRAVEL: f32 = 1.0;

#[inline]
pub(super) fn is_vertical(motion: &Motion) -> bool {
    !motion.is_on_floor & (motion.velocity.x == 0.0)
}

/// By lane. A height of NaN stands for a body that is too fast.
#[derive(Default)]
pub(super) struct Drops {
    pub(super) heights: [f32; LANES],
    pub(super) speeds: [f32; LANES],
    /// The highest that each has been.
    tops: [f32; LANES],
    starts: Starts,
}

#[derive(Default)]
struct Starts {
    across: [f32; LANES],
    heights: [f32; LANES],
    speeds: [f32; LANES],
}

/// By lane, the blocks that a box has to pass: part of one column.
#[derive(Default)]
pub(super) struct Shafts {
    /// Indexes of blocks. The first is `NOWHERE` for a box that is in two columns, or not well inside the map.
    firsts: [u32; LANES],
    lasts: [u32; LANES],
}

const NOWHERE: u32 = u32::MAX;

impl Drops {
    /// For a `motion` that [is vertical](is_vertical).
    #[inline]
    pub(super) fn set(&mut self, lane: usize, motion: &Motion) {
        let starts = &mut self.starts;
        starts.across[lane] = motion.position.x;
        starts.heights[lane] = motion.position.y;
        starts.speeds[lane] = motion.velocity.y;
    }

    /// Moves each lane by one step or more, as if there were no blocks. That holds where its shaft is clear.
    #[inline]
    pub(super) fn fall(
        &mut self,
        steps: u64,
        solids: &Solids,
        rules: &Rules,
        seconds: f32,
    ) -> Shafts {
        let Starts {
            heights, speeds, ..
        } = self.starts;
        self.heights = heights;
        self.speeds = speeds;
        self.tops = heights;
        (0..steps).for_each(|_| self.advance(rules, seconds));
        self.shafts(solids)
    }

    #[inline]
    fn advance(&mut self, rules: &Rules, seconds: f32) {
        let (drag, gain) = (1.0 + rules.air_drag * seconds, rules.gravity * seconds);
        let lanes = self.heights.iter_mut().zip(&mut self.speeds);
        for ((height, speed), top) in lanes.zip(&mut self.tops) {
            let slowed = *speed / drag;
            let travel = (slowed + gain / 2.0) * seconds;
            let (in_one, in_two) = (*height + travel, *height + travel / 2.0 + travel / 2.0);
            let moved = if travel.abs() < 0.5 { in_one } else { in_two };
            *height = if travel.abs() < MAX_TRAVEL {
                moved
            } else {
                f32::NAN
            };
            *speed = slowed + gain;
            *top = if moved < *top { moved } else { *top };
        }
    }

    #[inline]
    fn shafts(&self, solids: &Solids) -> Shafts {
        let ([width, rows], reach) = (solids.size().as_uvec2().to_array(), HALF_SIZE.y + SKIN);
        let mut shafts = Shafts::default();
        for lane in 0..LANES {
            let (across, from) = (self.starts.across[lane], self.starts.heights[lane]);
            let (top, height) = (self.tops[lane], self.heights[lane]);
            let bottom = if height < from { from } else { height };
            let rises = self.starts.speeds[lane] < 0.0;
            let highest_edge = if rises { top - reach } else { from + reach };
            let [left, right, first, last] = [
                across - HALF_SIZE.x,
                across + HALF_SIZE.x,
                highest_edge,
                bottom + reach,
            ]
            .map(|edge| floor(edge) as u32);
            let is_inside = (left < width) & (top >= 0.0) & (first < rows) & (last < rows);
            let index_in = |row: u32| row.wrapping_mul(width).wrapping_add(left);
            shafts.firsts[lane] = if is_inside & (left == right) {
                index_in(first)
            } else {
                NOWHERE
            };
            shafts.lasts[lane] = index_in(last);
        }
        shafts
    }
}

impl Shafts {
    #[inline]
    pub(super) fn is_clear(&self, lane: usize, solids: &Solids) -> bool {
        let (first, last) = (self.firsts[lane] as usize, self.lasts[lane] as usize);
        // Most are one row or two, at random, which a loop over all would mispredict.
        if first == NOWHERE as usize || solids.is_solid_at(first) | solids.is_solid_at(last) {
            return false;
        }
        let width = solids.size().x as usize;
        let mut between = first + width;
        while between < last && !solids.is_solid_at(between) {
            between += width;
        }
        between >= last
    }
}

#[test]
fn a_drop_ends_where_its_single_steps_do() {
    use glam::Vec2;

    use crate::world::movement::{Intent, advance};
    use crate::world::variables::DEFAULT_RULES;

    let solids = Solids::of(&crate::world::map::Map::built_in().unwrap());
    let (mut rng, size, mut taken) = (tickwright::Rng::new(1), solids.size().as_vec2(), 0);
    for _ in 0..2000 {
        let (steps, seconds) = (1 + rng.below(12), 1000_f32.powf(rng.between(-1.0..0.0)));
        let mut up_to = |most: f32| most * rng.between(-0.1..1.0).max(0.0).powi(4);
        let rules = Rules {
            gravity: up_to(1000.0),
            air_drag: up_to(100.0),
            jumps: 1 + up_to(9.0) as u8,
            ..DEFAULT_RULES
        };
        let motions = [(); LANES].map(|()| Motion {
            position: Vec2::new(
                rng.between(-1.0..size.x + 1.0).floor() + rng.between(0.35..0.65),
                rng.between(-1.0..size.y + 1.0),
            ),
            velocity: Vec2::Y * (rng.between(-40.0..100.0) * rng.below(4).min(1) as f32),
            jumps_left: rng.below(3) as u8,
            ..Motion::default()
        });
        let mut drops = Drops::default();
        (0..LANES).for_each(|lane| drops.set(lane, &motions[lane]));
        let shafts = drops.fall(steps.into(), &solids, &rules, seconds);
        for (lane, mut motion) in motions.into_iter().enumerate() {
            if shafts.is_clear(lane, &solids) {
                let mut outcome = motion;
                outcome.drop_to(drops.heights[lane], drops.speeds[lane], &rules);
                for _ in 0..steps {
                    advance(
                        &mut motion,
                        Intent::default(),
                        0.5,
                        &solids,
                        &rules,
                        seconds,
                    );
                }
                assert_eq!(outcome, motion);
                taken += 1;
            }
        }
    }
    assert!(taken > 5000, "{taken}");
}
