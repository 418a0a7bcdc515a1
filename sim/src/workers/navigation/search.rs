//! A* over the graph.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use foldhash::HashMap;
use glam::Vec2;

use super::graph::{BLOCK_COST, Graph};
use crate::world::pilot::{Leap, Leg, Spot};
use crate::world::terrain::block_of;

/// After this many spots it settles for the nearest so far. The bot asks again from there.
const MAX_SPOTS: usize = 3000;

#[derive(Clone, Copy)]
struct Visit {
    cost: u32,
    came_from: Spot,
    leap: Option<Leap>,
}

/// Kept for its buffers.
#[derive(Default)]
pub(super) struct Search {
    /// Never iterated, so its order does not matter.
    visits: HashMap<Spot, Visit>,
    /// By the guess for the whole way, then the cost so far.
    open: BinaryHeap<Reverse<(u32, u32, [i16; 2])>>,
}

impl Search {
    /// Empty if there is no floor below `from`.
    pub(super) fn find(&mut self, graph: &mut Graph, from: Vec2, to: Vec2) -> Vec<Leg> {
        let Some(start) = graph.spot_of(from) else {
            return Vec::new();
        };
        let goal = graph.spot_of(to).unwrap_or(block_of(to).as_i16vec2());
        let guess = |spot: Spot| {
            (u32::from(spot.x.abs_diff(goal.x)) + u32::from(spot.y.abs_diff(goal.y))) * BLOCK_COST
        };
        self.visits.clear();
        self.open.clear();
        self.visits.insert(
            start,
            Visit {
                cost: 0,
                came_from: start,
                leap: None,
            },
        );
        self.open.push(Reverse((0, 0, start.into())));
        let mut nearest = start;
        while let Some(Reverse((_, cost, spot))) = self
            .open
            .pop()
            .filter(|_| nearest != goal && self.visits.len() < MAX_SPOTS)
        {
            let spot = Spot::from(spot);
            if cost > self.visits[&spot].cost {
                continue;
            }
            nearest = std::cmp::min_by_key(nearest, spot, |&spot| guess(spot));
            for link in graph.links(spot) {
                let cost = cost.saturating_add(link.cost);
                if self
                    .visits
                    .get(&link.to)
                    .is_none_or(|visit| cost < visit.cost)
                {
                    self.visits.insert(
                        link.to,
                        Visit {
                            cost,
                            came_from: spot,
                            leap: link.leap,
                        },
                    );
                    self.open.push(Reverse((
                        cost.saturating_add(guess(link.to)),
                        cost,
                        link.to.into(),
                    )));
                }
            }
        }
        self.legs(start, nearest)
    }

    fn legs(&self, start: Spot, end: Spot) -> Vec<Leg> {
        let (mut legs, mut to) = (
            vec![Leg {
                from: end,
                to: end,
                leap: None,
            }],
            end,
        );
        while to != start {
            let Visit {
                came_from: from,
                leap,
                ..
            } = self.visits[&to];
            legs.extend(leap.map(|_| Leg { from, to, leap }));
            to = from;
        }
        legs.reverse();
        legs
    }
}
