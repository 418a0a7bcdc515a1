//! One step of one box against the block grid. Players, bots and pickups all move by this.

use glam::{IVec2, Vec2};

use super::body::{Heading, Motion};
use super::rules::HALF_SIZE;
use super::terrain::{Solids, floor};
use super::variables::Rules;

/// The gap kept between a box and a block. It is well above the precision of a coordinate on the
/// largest map, so that rounding cannot put one inside the other.
pub const SKIN: f32 = 1.0 / 256.0;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Intent {
    pub heading: Heading,
    pub jumps: bool,
}

pub fn advance(
    motion: &mut Motion,
    intent: Intent,
    elasticity: f32,
    solids: &Solids,
    rules: &Rules,
    seconds: f32,
) {
    let mut velocity = motion.velocity;
    if intent.jumps && motion.jumps_left > 0 {
        motion.jumps_left -= 1;
        velocity.y = -rules.jump_speed;
    }
    velocity.x = steer(
        velocity.x,
        intent.heading,
        motion.is_on_floor,
        rules,
        seconds,
    );
    velocity /= 1.0 + rules.air_drag * seconds;
    // Gravity's share of the distance is exact, so a jump is as high at any tick rate.
    let travel = (velocity + Vec2::Y * (rules.gravity * seconds / 2.0)) * seconds;
    let is_stopped = slide(&mut motion.position, travel, solids);

    let bounce = |speed: f32| match -speed * elasticity * rules.terrain_elasticity {
        rebound if rebound.abs() < rules.rest_speed => 0.0,
        rebound => rebound,
    };
    motion.velocity = Vec2::new(
        if is_stopped[0] {
            bounce(velocity.x)
        } else {
            velocity.x
        },
        if is_stopped[1] {
            bounce(velocity.y)
        } else {
            velocity.y + rules.gravity * seconds
        },
    );
    motion.is_blocked = is_stopped[0] && intent.heading == Heading::of(travel.x);
    motion.is_on_floor = is_stopped[1] && travel.y > 0.0;
    motion.jumps_left = if motion.is_on_floor {
        rules.jumps
    } else {
        motion.jumps_left.min(rules.jumps - 1)
    };
    motion.is_lost = !solids.contains(motion.position);
}

/// Whether `advance` would change nothing without an intent.
#[inline]
pub fn is_at_rest(motion: &Motion, solids: &Solids) -> bool {
    motion.is_still() && has_floor(motion.position, solids)
}

pub fn has_floor(position: Vec2, solids: &Solids) -> bool {
    (floor_under(position).into_iter()).any(|block| solids.is_solid(block))
}

/// How far apart two boxes that [`overlap`] can be, with a margin for rounding.
pub const OVERLAP_REACH: Vec2 = Vec2::new(2.01 * HALF_SIZE.x, 2.01 * HALF_SIZE.y);

/// Whether the boxes at two places overlap.
#[inline]
pub fn overlap(one: Vec2, other: Vec2) -> bool {
    (one - other).abs().cmplt(2.0 * HALF_SIZE).all()
}

/// The blocks under a box's two lower corners.
pub fn floor_under(position: Vec2) -> [IVec2; 2] {
    let row = floor(position.y + HALF_SIZE.y + 2.0 * SKIN);
    [-HALF_SIZE.x, HALF_SIZE.x].map(|side| IVec2::new(floor(position.x + side), row))
}

fn steer(speed: f32, heading: Heading, is_on_floor: bool, rules: &Rules, seconds: f32) -> f32 {
    if heading != Heading::Still {
        let most = rules.walk_acceleration * seconds;
        return speed + (heading.sign() * rules.walk_speed - speed).clamp(-most, most);
    }
    match speed / (1.0 + rules.floor_friction * seconds) {
        _ if !is_on_floor => speed,
        slowed if slowed.abs() < rules.rest_speed / 10.0 => 0.0,
        slowed => slowed,
    }
}

/// Moves half a block at a time, so that nothing tunnels. Returns, by axis, whether it was stopped.
#[inline]
fn slide(position: &mut Vec2, travel: Vec2, solids: &Solids) -> [bool; 2] {
    let (piece, pieces) = match travel.abs().max_element() {
        ..0.5 => (travel, 1),
        furthest => {
            // Further than this is out of any map.
            let travel = travel / (furthest / 16_384.0).max(1.0);
            let pieces = (travel.abs().max_element() * 2.0) as u32 + 1;
            (travel / pieces as f32, pieces)
        }
    };
    let mut is_stopped = [false; 2];
    for _ in 0..pieces {
        for axis in 0..2 {
            if !is_stopped[axis] && piece[axis] != 0.0 {
                is_stopped[axis] = slide_along(position, axis, piece[axis], solids);
            }
        }
        if !solids.contains(*position) {
            break;
        }
    }
    is_stopped
}

#[inline]
fn slide_along(position: &mut Vec2, axis: usize, distance: f32, solids: &Solids) -> bool {
    let reach = (HALF_SIZE[axis] + SKIN).copysign(distance);
    let line = floor(position[axis] + distance + reach);
    let is_stopped = blocks_line(*position, axis, line, solids);
    position[axis] = match is_stopped {
        true => (line + i32::from(distance < 0.0)) as f32 - reach,
        false => position[axis] + distance,
    };
    is_stopped
}

/// Whether a box at `position` would meet a block in the given column (axis 0) or row (axis 1).
#[inline]
fn blocks_line(position: Vec2, axis: usize, line: i32, solids: &Solids) -> bool {
    let across = 1 - axis;
    [-HALF_SIZE[across], HALF_SIZE[across]]
        .into_iter()
        .any(|side| {
            let mut block = IVec2::splat(line);
            block[across] = floor(position[across] + side);
            solids.is_solid(block)
        })
}

#[cfg(test)]
mod tests {
    use tickwright::Rng;

    use super::*;
    use crate::world::terrain::{Terrain, block_of};
    use crate::world::variables::DEFAULT_RULES as RULES;

    const IDLE: Intent = Intent {
        heading: Heading::Still,
        jumps: false,
    };
    const RIGHT: Intent = Intent {
        heading: Heading::Right,
        jumps: false,
    };
    const JUMP: Intent = Intent {
        heading: Heading::Still,
        jumps: true,
    };

    /// A closed room whose floor is at y = 15.
    fn room() -> Solids {
        let rows = [&["##########"; 1][..], &["#S.......#"; 14], &["##########"]].concat();
        Terrain::drawn(&rows).solids
    }

    fn at(x: f32, y: f32, velocity: Vec2) -> Motion {
        Motion {
            position: Vec2::new(x, y),
            velocity,
            ..Motion::default()
        }
    }

    fn run(motion: &mut Motion, intent: Intent, solids: &Solids, steps: u32) {
        (0..steps).for_each(|_| {
            advance(
                motion,
                intent,
                RULES.bot_elasticity,
                solids,
                &RULES,
                1.0 / 60.0,
            )
        });
    }

    #[test]
    fn a_thrown_body_bounces_by_the_product_of_the_elasticities_and_comes_to_rest() {
        let (solids, mut motion) = (room(), at(2.5, 14.4, Vec2::new(3.0, 40.0)));
        run(&mut motion, IDLE, &solids, 1);
        assert!(
            (motion.velocity.y + 40.0 * 0.25 * 0.6).abs() < 0.05,
            "{motion:?}"
        );
        run(&mut motion, IDLE, &solids, 120);
        let resting = motion;
        run(&mut motion, IDLE, &solids, 1);
        assert!(is_at_rest(&motion, &solids) && motion == resting);
        assert!((motion.position.y + HALF_SIZE.y - 15.0).abs() < 0.01);
    }

    #[test]
    fn a_body_slides_down_a_wall_that_it_pushes_against() {
        let (solids, mut motion) = (room(), at(8.5, 2.0, Vec2::ZERO));
        run(&mut motion, RIGHT, &solids, 20);
        assert!(motion.is_blocked && motion.position.x < 8.6 && motion.position.y > 5.0);
    }

    #[test]
    fn a_double_jump_clears_eight_blocks_at_any_rate_and_there_is_no_third() {
        for hertz in [20.0, 60.0, 128.0, 1000.0] {
            let (solids, mut motion) = (room(), at(4.5, 14.5, Vec2::ZERO));
            run(&mut motion, IDLE, &solids, 30);
            let (floor, mut top) = (motion.position.y, f32::MAX);
            for _ in 0..(1.5 * hertz) as u32 {
                let intent = if motion.velocity.y >= 0.0 { JUMP } else { IDLE };
                advance(
                    &mut motion,
                    intent,
                    RULES.player_elasticity,
                    &solids,
                    &RULES,
                    1.0 / hertz,
                );
                top = top.min(motion.position.y);
            }
            assert!(
                (8.2..9.2).contains(&(floor - top)),
                "{} at {hertz} Hz",
                floor - top
            );
        }
    }

    #[test]
    fn nothing_tunnels_at_any_speed() {
        let (solids, mut rng) = (room(), Rng::new(1));
        for _ in 0..2000 {
            let speed = 10_f32.powi(rng.below(30) as i32);
            let direction = Vec2::new(rng.between(-1.0..1.0), rng.between(-1.0..1.0));
            let mut motion = at(4.5, 7.5, direction * speed);
            for _ in 0..3 {
                run(&mut motion, IDLE, &solids, 1);
                let corners =
                    [-HALF_SIZE, HALF_SIZE].map(|corner| block_of(motion.position + corner));
                assert!(
                    !motion.is_lost && !corners.into_iter().any(|corner| solids.is_solid(corner))
                );
            }
        }
    }

    #[test]
    fn a_body_fits_a_gap_of_one_block_and_is_lost_beyond_the_map() {
        let solids = Terrain::drawn(&["####.", "S....", "####."]).solids;
        let mut motion = at(0.5, 1.5, Vec2::ZERO);
        run(&mut motion, RIGHT, &solids, 20);
        assert!(!motion.is_lost && motion.position.x > 2.0);
        run(&mut motion, RIGHT, &solids, 40);
        assert!(motion.is_lost);
    }
}
