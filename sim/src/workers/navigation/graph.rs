//! The spots where a bot can stand, and the walks and leaps between them.
//!
//! A spot's leaps depend only on the blocks in a window around it. When a block changes, the spots whose windows
//! hold it are forgotten, and each is worked out again when a search next comes to it.

use foldhash::HashMap;
use glam::{IVec2, Vec2};
use serde::{Deserialize, Serialize};

use crate::world::body::Motion;
use crate::world::movement;
use crate::world::pilot::{Leap, Leg, Spot, Stage, TAKE_OFF_DISTANCE, Travel};
use crate::world::rules::Rate;
use crate::world::terrain::{Solids, block_of, centre_of};
use crate::world::variables::Rules;

const MAX_JUMP: IVec2 = IVec2::new(10, 8);
const MAX_DROP: i32 = 20;
/// No leap takes a body's centre beyond these, from where it starts. It touches blocks up to `TOUCH` further.
const WINDOW: [IVec2; 2] = [
    IVec2::new(-MAX_JUMP.x - 1, -MAX_JUMP.y - 3),
    IVec2::new(MAX_JUMP.x + 1, MAX_DROP + 1),
];
const TOUCH: i32 = 2;
const MAX_LEAP_SECONDS: f32 = 3.0;
/// Shorter steps would only take longer to try.
const MIN_STEP_SECONDS: f32 = 1.0 / 120.0;
/// Keeps out the leaps that only just work.
const SPEED_MARGIN: f32 = 0.9;
/// What it takes to stop before a leap.
const TAKE_OFF_SECONDS: f32 = 0.3;
/// A map with more spots has each worked out only when a search comes to it.
const MAX_BUILT_SPOTS: usize = 1 << 18;
const SPOTS_PER_SLICE: usize = 128;
const BLOCKS_PER_SLICE: i32 = 1 << 18;
/// The cost of walking one block.
pub(super) const BLOCK_COST: u32 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Link {
    pub(super) to: Spot,
    /// `None` for a walk.
    pub(super) leap: Option<Leap>,
    pub(super) cost: u32,
}

/// How a bot moves.
#[derive(Clone, Copy)]
pub(super) struct Walker {
    rules: Rules,
    seconds: f32,
}

impl Walker {
    pub(super) fn new(rules: Rules, rate: Rate) -> Self {
        Self {
            rules,
            seconds: rate.step_seconds().max(MIN_STEP_SECONDS),
        }
    }

    /// All that its leaps depend on, but for its size.
    pub(super) fn manner(&self) -> [f32; 10] {
        let rules = &self.rules;
        [
            self.seconds,
            rules.gravity,
            rules.air_drag,
            rules.floor_friction,
            rules.walk_speed,
            rules.walk_acceleration,
            rules.jump_speed,
            rules.jumps.into(),
            rules.rest_speed,
            rules.bot_elasticity * rules.terrain_elasticity,
        ]
    }

    /// How long a leap takes, if it works from `offset` beside its spot's centre.
    fn rehearse(&self, leg: Leg, offset: f32, solids: &Solids) -> Option<f32> {
        let (start, mut travel) = (leg.from.as_ivec2(), Travel::default());
        let mut motion = Motion {
            position: centre_of(start) + Vec2::X * offset,
            ..Motion::default()
        };
        travel.begin(Some(leg));
        for step in 0..(MAX_LEAP_SECONDS / self.seconds) as u32 {
            let intent = travel.steer(&motion, &self.rules, self.seconds);
            if matches!(travel.stage, Stage::Arrived | Stage::Strayed) {
                return (travel.stage == Stage::Arrived).then_some(step as f32 * self.seconds);
            }
            movement::advance(
                &mut motion,
                intent,
                self.rules.bot_elasticity,
                solids,
                &self.rules,
                self.seconds,
            );
            let place = block_of(motion.position) - start;
            if motion.is_lost || place.cmplt(WINDOW[0]).any() || place.cmpgt(WINDOW[1]).any() {
                break;
            }
        }
        None
    }

    /// The first of these ways that works from the near side of the spot, and from the far side with less speed.
    fn link(&self, from: IVec2, to: IVec2, ways: &[Leap], solids: &Solids) -> Option<Link> {
        let slower = Self {
            rules: Rules {
                walk_speed: self.rules.walk_speed * SPEED_MARGIN,
                ..self.rules
            },
            ..*self
        };
        let nearer = TAKE_OFF_DISTANCE.copysign((to.x - from.x) as f32);
        ways.iter().find_map(|&leap| {
            let leg = Leg {
                from: from.as_i16vec2(),
                to: to.as_i16vec2(),
                leap: Some(leap),
            };
            let seconds = slower
                .rehearse(leg, -nearer, solids)
                .and_then(|_| self.rehearse(leg, nearer, solids))?;
            let blocks = (seconds + TAKE_OFF_SECONDS) * self.rules.walk_speed;
            Some(Link {
                to: leg.to,
                leap: leg.leap,
                cost: (blocks * BLOCK_COST as f32) as u32,
            })
        })
    }

    /// Tries only leaps that end on the edge of a floor, or right below one.
    fn leaps(&self, from: IVec2, solids: &Solids) -> Vec<Link> {
        let mut leaps = Vec::new();
        for side in [IVec2::NEG_X, IVec2::X] {
            let is_at_an_edge = !is_spot(from + side, solids);
            let below = spot_below(from + side, solids).filter(|_| is_at_an_edge);
            leaps.extend(below.and_then(|to| self.link(from, to, &[Leap::Drop], solids)));
            let (width, lowest) = if is_at_an_edge {
                (MAX_JUMP.x, MAX_JUMP.y)
            } else {
                (2, -1)
            };
            for across in 1..=width {
                for down in -MAX_JUMP.y..=lowest {
                    let to = from + side * across + IVec2::Y * down;
                    if is_spot(to, solids) && !is_spot(to - side, solids) && Some(to) != below {
                        let ways = if down < 0 {
                            [Leap::Climb, Leap::Hop]
                        } else {
                            [Leap::Drop, Leap::Hop]
                        };
                        leaps.extend(self.link(from, to, &ways, solids));
                    }
                }
            }
        }
        leaps
    }
}

fn is_spot(block: IVec2, solids: &Solids) -> bool {
    block.y >= 0 && solids.is_solid(block + IVec2::Y) && !solids.is_solid(block)
}

/// Where a body in this block would land.
fn spot_below(block: IVec2, solids: &Solids) -> Option<IVec2> {
    let column = (0..=MAX_DROP).map(|down| block + IVec2::Y * down);
    column
        .take_while(|&block| !solids.is_solid(block))
        .find(|&block| is_spot(block, solids))
}

/// Only ever iterated to be sorted, so its order does not matter.
pub(super) type Leaps = HashMap<Spot, Vec<Link>>;

pub(super) struct Graph {
    pub(super) walker: Walker,
    /// These two are of the map with no damage.
    pub(super) whole_solids: Solids,
    pub(super) whole_leaps: Leaps,
    /// The index of the first block that `whole_leaps` has yet to get to.
    unbuilt_from: Option<i32>,
    solids: Solids,
    /// The spots that `whole_leaps` lacks, or has wrong for damage nearby. `None` until a search comes to them.
    mended: HashMap<Spot, Option<Vec<Link>>>,
}

impl Graph {
    /// It can be searched at once, and is the same before it is built as after.
    pub(super) fn unbuilt(solids: Solids, walker: Walker) -> Self {
        Self {
            walker,
            whole_solids: solids.clone(),
            whole_leaps: Leaps::default(),
            unbuilt_from: Some(0),
            solids,
            mended: HashMap::default(),
        }
    }

    /// Takes the leaps of a graph that was built earlier.
    pub(super) fn fill(&mut self, leaps: Leaps) {
        self.whole_leaps = leaps;
        self.unbuilt_from = None;
    }

    pub(super) fn is_built(&self) -> bool {
        self.unbuilt_from.is_none()
    }

    /// Builds a few milliseconds' worth, so that no job is long. Returns whether that has completed it.
    pub(super) fn build_some(&mut self) -> bool {
        let Some(first) = self.unbuilt_from else {
            return false;
        };
        let (solids, leaps) = (&self.whole_solids, &mut self.whole_leaps);
        let (size, enough) = (solids.size(), leaps.len() + SPOTS_PER_SLICE);
        let (mut next, end) = (first, size.element_product());
        while next < end.min(first + BLOCKS_PER_SLICE) && leaps.len() < enough {
            let block = IVec2::new(next % size.x, next / size.x);
            leaps.extend(
                is_spot(block, solids)
                    .then(|| (block.as_i16vec2(), self.walker.leaps(block, solids))),
            );
            next += 1;
        }
        self.unbuilt_from = (next < end && leaps.len() < MAX_BUILT_SPOTS).then_some(next);
        self.is_built()
    }

    /// Catches up with the terrain.
    pub(super) fn follow(&mut self, solids: &Solids) {
        // Blocks come back only when the world is rebuilt.
        if self
            .solids
            .differences(solids)
            .any(|block| solids.is_solid(block))
        {
            self.solids.clone_from(&self.whole_solids);
            self.mended.clear();
        }
        for block in Vec::from_iter(self.solids.differences(solids)) {
            self.solids.set(block, solids.is_solid(block));
            let (first, last) = (block - WINDOW[1] - TOUCH, block - WINDOW[0] + TOUCH);
            let near =
                (first.y..=last.y).flat_map(|y| (first.x..=last.x).map(move |x| IVec2::new(x, y)));
            self.mended.extend(
                near.filter(|&block| is_spot(block, solids))
                    .map(|spot| (spot.as_i16vec2(), None)),
            );
        }
    }

    /// The spot that a body at this point stands on, or would land on.
    pub(super) fn spot_of(&self, point: Vec2) -> Option<Spot> {
        let half_width = Vec2::X * crate::world::rules::HALF_SIZE.x;
        let spots = [point, point - half_width, point + half_width]
            .map(|point| spot_below(block_of(point), &self.solids));
        spots
            .into_iter()
            .flatten()
            .min_by_key(|spot| spot.y)
            .map(|spot| spot.as_i16vec2())
    }

    pub(super) fn links(&mut self, spot: Spot) -> impl Iterator<Item = Link> {
        let (solids, block) = (&self.solids, spot.as_ivec2());
        let leaps = match self
            .whole_leaps
            .get(&spot)
            .filter(|_| !self.mended.contains_key(&spot))
        {
            Some(leaps) => leaps,
            None => self
                .mended
                .entry(spot)
                .or_default()
                .get_or_insert_with(|| self.walker.leaps(block, solids)),
        };
        let walks = [block - IVec2::X, block + IVec2::X]
            .into_iter()
            .filter(move |&to| is_spot(to, solids));
        (walks.map(|to| Link {
            to: to.as_i16vec2(),
            leap: None,
            cost: BLOCK_COST,
        }))
        .chain(leaps.iter().copied())
    }
}
