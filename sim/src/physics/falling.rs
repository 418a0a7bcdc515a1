//! Pickups that drop straight down or bounce straight up, many at a time.
//!
//! One body's steps are a chain of divisions, each waiting for the last. Here heights and speeds lie in arrays of their own,
//! so the loops vectorise, and the blocks are tested once for the whole drop. Each body goes through the operations of
//! [`advance`](super::movement::advance) in the same order, so the results are the same to the bit.

use glam::Vec2;

use super::movement::is_shaft_clear;
use crate::body::Motion;
use crate::rules::Rules;
use crate::terrain::Solids;

pub(super) const LANES: usize = 16;
/// In blocks a step. Up to this, `advance` moves in one piece or two.
const MAX_TRAVEL: f32 = 1.0;

#[inline]
pub(super) fn is_vertical(motion: &Motion) -> bool {
    !motion.is_on_floor && motion.velocity.x == 0.0
}

/// By lane. A height of NaN stands for a body that is too fast.
#[derive(Default)]
pub(super) struct Drops {
    heights: [f32; LANES],
    speeds: [f32; LANES],
    /// The highest that each has been.
    tops: [f32; LANES],
}

impl Drops {
    #[inline]
    pub(super) fn set(&mut self, lane: usize, motion: &Motion) {
        (self.heights[lane], self.speeds[lane]) = (motion.position.y, motion.velocity.y);
        self.tops[lane] = motion.position.y;
    }

    /// One step of each lane, as if there were no blocks.
    #[inline]
    pub(super) fn advance(&mut self, rules: &Rules, seconds: f32) {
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

    /// What has become of the `motion` that [was vertical](is_vertical) in a lane, after one step or more. `None` if it may
    /// have met something.
    #[inline]
    pub(super) fn outcome(
        &self,
        lane: usize,
        motion: &Motion,
        solids: &Solids,
        rules: &Rules,
    ) -> Option<Motion> {
        let (from, height) = (motion.position, self.heights[lane]);
        let bottom = if height < from.y { from.y } else { height };
        let top = (motion.velocity.y < 0.0).then_some(self.tops[lane]);
        is_shaft_clear(from, top, bottom, solids).then(|| Motion {
            position: from.with_y(height),
            velocity: Vec2::new(motion.velocity.x, self.speeds[lane]),
            jumps_left: motion.jumps_left.min(rules.jumps - 1),
            ..Motion::default()
        })
    }
}

#[test]
fn a_drop_ends_where_its_single_steps_do() {
    use super::movement::{Intent, advance};
    use crate::variables::DEFAULT_RULES;

    let solids = Solids::of(&crate::map::Map::built_in().unwrap());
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
            position: Vec2::new(rng.between(-1.0..size.x), rng.between(-1.0..size.y)),
            velocity: Vec2::Y * (rng.between(-40.0..100.0) * rng.below(4).min(1) as f32),
            jumps_left: rng.below(3) as u8,
            ..Motion::default()
        });
        let mut drops = Drops::default();
        (0..LANES).for_each(|lane| drops.set(lane, &motions[lane]));
        (0..steps).for_each(|_| drops.advance(&rules, seconds));
        for (lane, mut motion) in motions.into_iter().enumerate() {
            if let Some(outcome) = drops.outcome(lane, &motion, &solids, &rules) {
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
