//! Which slots of a view hold what, in arrays of their own.
//!
//! A body takes three cache lines, and most of a large world is pickups at rest. Through these, a job reads only the
//! bodies that it has work for.

use std::iter::successors;
use std::num::NonZero;

use glam::{IVec2, Vec2};

use crate::body::{Body, Kind};
use crate::physics::movement::floor_under;
use crate::terrain::{Solids, block_of};

const WORD_BITS: usize = u64::BITS as usize;
/// Blocks share these bits, so a pickup may be looked at in vain.
const NEAR_WORDS: usize = 1024;

#[derive(Default)]
pub struct Index {
    /// These three have a bit for each slot.
    fighters: Vec<u64>,
    /// What physics has to move.
    movers: Vec<u64>,
    /// Pickups that stand still on a floor.
    resting: Vec<u64>,
    /// By slot, the numbers of the two blocks under one that rests.
    floors: Vec<[[u32; 2]; WORD_BITS]>,
}

impl Index {
    pub fn set(&mut self, slot: usize, body: &Body, solids: &Solids) {
        let (word, bit) = (slot / WORD_BITS, slot % WORD_BITS);
        if word >= self.floors.len() {
            self.floors.resize(word + 1, [[0; 2]; WORD_BITS]);
            for bits in [&mut self.fighters, &mut self.movers, &mut self.resting] {
                bits.resize(word + 1, 0);
            }
        }
        let is_still = matches!(body.kind, Kind::Loot | Kind::Prop)
            && body.motion.is_on_floor
            && body.motion.velocity == Vec2::ZERO;
        let floor = is_still
            .then(|| floor_under(body.position()).map(|block| solids.index(block)))
            .and_then(|[left, right]| Some([left? as u32, right? as u32]));
        let is_physical = body.is_present && !matches!(body.kind, Kind::Free | Kind::Player);
        for (bits, is_set) in [
            (&mut self.fighters, body.is_fighter()),
            (&mut self.movers, is_physical && floor.is_none()),
            (&mut self.resting, is_physical && floor.is_some()),
        ] {
            bits[word] = bits[word] & !(1 << bit) | u64::from(is_set) << bit;
        }
        self.floors[word][bit] = floor.unwrap_or_default();
    }

    pub fn fighters(&self) -> impl Iterator<Item = usize> {
        slots(self.fighters.iter().copied())
    }

    /// The movers, and at least those at rest whose floor is gone or that a player touches.
    pub fn restless(
        &self,
        solids: &Solids,
        players: impl Iterator<Item = Vec2>,
    ) -> impl Iterator<Item = usize> {
        let mut near = [0_u64; NEAR_WORDS];
        for player in players.map(block_of) {
            let floors = (-1..=2)
                .flat_map(|y| (-2..=1).map(move |x| player.saturating_add(IVec2::new(x, y))));
            for block in floors.filter_map(|block| solids.index(block)) {
                near[block / WORD_BITS % NEAR_WORDS] |= 1 << (block % WORD_BITS);
            }
        }
        // With no branch, since the answers are as good as random.
        let is_disturbed = move |[left, right]: [u32; 2]| {
            let (left, right) = (left as usize, right as usize);
            let is_near = near[left / WORD_BITS % NEAR_WORDS] >> (left % WORD_BITS) & 1 == 1;
            is_near | !(solids.is_solid_at(left) | solids.is_solid_at(right))
        };
        let words = self.movers.iter().zip(&self.resting).zip(&self.floors);
        slots(words.map(move |((&movers, &resting), floors)| {
            match resting {
                0 => movers,
                _ => {
                    movers
                        | resting
                            & floors
                                .iter()
                                .rfold(0, |bits, &floor| bits << 1 | u64::from(is_disturbed(floor)))
                }
            }
        }))
    }
}

/// The bits that are set, rising.
fn slots(words: impl Iterator<Item = u64>) -> impl Iterator<Item = usize> {
    words.enumerate().flat_map(|(word, bits)| {
        let rests = successors(NonZero::new(bits), |rest| {
            NonZero::new(rest.get() & (rest.get() - 1))
        });
        rests.map(move |rest| word * WORD_BITS + rest.trailing_zeros() as usize)
    })
}

#[test]
fn no_pickup_that_falls_or_is_touched_is_passed_over_and_most_others_are() {
    use crate::body::Motion;
    use crate::physics::movement::is_at_rest;
    use crate::rules::HALF_SIZE;

    let (mut rng, solids) = (
        tickwright::Rng::new(1),
        Solids::of(&crate::map::Map::built_in().unwrap()),
    );
    let size = solids.size().as_vec2();
    let mut point = || {
        Vec2::new(
            rng.between(-1.0..size.x + 1.0),
            rng.between(-1.0..size.y + 1.0),
        )
    };
    let (players, mut index) = ([(); 30].map(|()| point()), Index::default());
    let motions = Vec::from_iter((0..50_000).map(|_| Motion {
        position: point(),
        is_on_floor: true,
        ..Motion::default()
    }));
    for (slot, &motion) in motions.iter().enumerate() {
        index.set(
            slot,
            &Body {
                kind: Kind::Prop,
                is_present: true,
                motion,
                ..Body::default()
            },
            &solids,
        );
    }
    let is_touched = |motion: &Motion| {
        players.iter().any(|&player| {
            (player - motion.position)
                .abs()
                .cmplt(2.0 * HALF_SIZE)
                .all()
        })
    };
    let (calm, due): (Vec<_>, Vec<_>) = (0..motions.len())
        .partition(|&slot| is_at_rest(&motions[slot], &solids) && !is_touched(&motions[slot]));
    let found = Vec::from_iter(index.restless(&solids, players.into_iter()));
    assert!(due.iter().all(|slot| found.binary_search(slot).is_ok()));
    assert!(found.len() - due.len() < calm.len() / 4);
}
