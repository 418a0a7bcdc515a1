//! Which slots of a view hold what, in arrays of their own.
//!
//! Most of a large world is pickups at rest. Through these, a job reads only the bodies that it has work for, and a
//! pickup costs nothing until a player touches it or its floor goes.

use std::iter::successors;
use std::mem;
use std::num::NonZero;

use glam::{IVec2, Vec2};

use super::resting::Resting;
use crate::world::body::{Body, Kind};
use crate::world::by_slot::grown_to;
use crate::world::movement::{OVERLAP_REACH, floor_under, has_floor, is_at_rest, overlap};
use crate::world::terrain::Solids;

const WORD_BITS: usize = u64::BITS as usize;

/// What is present in a slot.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Occupant {
    #[default]
    Nothing,
    Player,
    Bot,
    Projectile,
    LoosePickup,
    RestingPickup,
}

#[derive(Default)]
pub struct Index {
    occupants: Vec<Occupant>,
    /// These two have a bit for each slot.
    fighters: Vec<u64>,
    /// What physics has to move.
    moving: Vec<u64>,
    resting: Resting,
}

#[inline]
fn set_bit(words: &mut Vec<u64>, slot: usize, is_set: bool) {
    let (word, bit) = (grown_to(words, slot / WORD_BITS), slot % WORD_BITS);
    *word = *word & !(1 << bit) | u64::from(is_set) << bit;
}

impl Index {
    #[inline(always)]
    pub fn set(&mut self, slot: usize, body: &Body, solids: &Solids) {
        let occupant = match body.kind {
            _ if !body.is_present => Occupant::Nothing,
            Kind::Player => Occupant::Player,
            Kind::Bot => Occupant::Bot,
            Kind::Projectile => Occupant::Projectile,
            Kind::Loot | Kind::Prop if is_at_rest(&body.motion, solids) => Occupant::RestingPickup,
            Kind::Loot | Kind::Prop => Occupant::LoosePickup,
        };
        // One at rest may have come to lie elsewhere.
        if self.occupants.get(slot) != Some(&occupant) || occupant == Occupant::RestingPickup {
            self.replace(slot, occupant, body.position());
        }
    }

    /// Whether the slot held a loose pickup and still does. Most changes in a large world are such, and need no `set`.
    #[inline(always)]
    pub fn stays_in_the_air(&self, slot: usize, body: &Body) -> bool {
        self.occupants.get(slot) == Some(&Occupant::LoosePickup)
            && body.is_pickup() & body.is_present & !body.motion.is_on_floor
    }

    fn replace(&mut self, slot: usize, new: Occupant, position: Vec2) {
        use Occupant::*;
        if mem::replace(grown_to(&mut self.occupants, slot), new) == RestingPickup {
            self.resting.remove(slot);
        }
        if new == RestingPickup {
            self.resting.insert(slot, position);
        }
        set_bit(&mut self.fighters, slot, matches!(new, Player | Bot));
        set_bit(
            &mut self.moving,
            slot,
            matches!(new, Bot | Projectile | LoosePickup),
        );
    }

    #[inline]
    pub fn vacate(&mut self, slot: usize) {
        if self
            .occupants
            .get(slot)
            .is_some_and(|&occupant| occupant != Occupant::Nothing)
        {
            self.replace(slot, Occupant::Nothing, Vec2::ZERO);
        }
    }

    #[inline]
    pub fn occupant(&self, slot: usize) -> Occupant {
        self.occupants[slot]
    }

    /// Wakes the pickups that lost their floor when `block` was destroyed. With `None` it checks every pickup.
    pub fn undermine(&mut self, block: Option<IVec2>, solids: &Solids) {
        let falls = |&&(_, position): &&(u32, Vec2)| !has_floor(position, solids);
        let falling = match block {
            Some(block) => Vec::from_iter(
                self.resting
                    .over(block - IVec2::X, block)
                    .filter(falls)
                    .copied(),
            ),
            None => Vec::from_iter(self.resting.all().filter(falls).copied()),
        };
        for (slot, position) in falling {
            self.replace(slot as usize, Occupant::LoosePickup, position);
        }
    }

    pub fn fighters(&self) -> impl Iterator<Item = usize> {
        slots(&self.fighters)
    }

    /// Replaces `due` with a bit for each body that moves, and for each pickup at rest that a player touches.
    pub fn find_restless(&self, players: impl Iterator<Item = Vec2>, due: &mut Vec<u64>) {
        due.clone_from(&self.moving);
        for player in players {
            let [first, last] =
                [-OVERLAP_REACH, OVERLAP_REACH].map(|corner| floor_under(player + corner)[0]);
            (self.resting.over(first, last))
                .filter(|&&(_, position)| overlap(player, position))
                .for_each(|&(slot, _)| set_bit(due, slot as usize, true));
        }
    }
}

/// The bits that are set, rising.
pub fn slots(words: &[u64]) -> impl Iterator<Item = usize> {
    words.iter().enumerate().flat_map(|(word, &bits)| {
        let rests = successors(NonZero::new(bits), |rest| {
            NonZero::new(rest.get() & (rest.get() - 1))
        });
        rests.map(move |rest| word * WORD_BITS + rest.trailing_zeros() as usize)
    })
}

#[test]
fn exactly_the_pickups_that_fall_or_are_touched_are_restless() {
    use crate::world::body::Motion;
    use crate::world::terrain::{Terrain, block_of};

    let map = crate::world::map::Map::built_in().unwrap();
    let (mut rng, size) = (tickwright::Rng::new(1), map.size.as_vec2());
    let mut point = || {
        Vec2::new(
            rng.between(-1.0..size.x + 1.0),
            rng.between(-1.0..size.y + 1.0),
        )
    };
    let (mut terrain, mut view) = (Terrain::default(), super::View::default());
    terrain.rebuild(&map, 1);
    for round in 0..6 {
        for _ in 0..1000 {
            terrain.damage(block_of(point()), 1);
        }
        if round == 3 {
            terrain.follow_health(&map);
        }
        view.follow(&terrain);
        for slot in (0..20_000).step_by(round + 1) {
            let motion = Motion {
                position: point(),
                is_on_floor: true,
                ..Motion::default()
            };
            let prop = Body {
                kind: Kind::Prop,
                is_present: true,
                motion,
                ..Body::default()
            };
            view.set(slot, &prop);
        }
        let (players, mut due) = ([(); 100].map(|()| point()), Vec::new());
        let is_restless = |&slot: &usize| {
            let motion = &view.pickups[slot].motion;
            !is_at_rest(motion, &terrain.solids)
                || (players.iter()).any(|&player| overlap(player, motion.position))
        };
        view.index.find_restless(players.into_iter(), &mut due);
        assert!(slots(&due).eq((0..20_000).filter(is_restless)), "{round}");
        assert!(view.index.resting.all().count() > 1000);
    }
}
