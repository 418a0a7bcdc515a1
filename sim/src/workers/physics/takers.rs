//! Which player, if any, touches a pickup.

use std::ops::ControlFlow;

use glam::{UVec2, Vec2};

use super::targets::CELL_SIZE;
use crate::workers::grid::Grid;
use crate::workers::view::View;
use crate::world::body::Who;
use crate::world::movement::{OVERLAP_REACH, overlap};
use crate::world::rules::HALF_SIZE;

/// The map is folded onto a square of this many cells, each two blocks wide.
const SIDE: usize = 256;

pub(super) struct Takers {
    pub(super) players: Grid<Who>,
    /// A bit for each cell in which a pickup may touch a player. Nearly all that fall get no further than this.
    near: Box<[u64; SIDE * SIDE / 64]>,
}

#[inline]
fn cell_of(position: Vec2) -> UVec2 {
    /// Floats around this one are even, so a sum with it has half the addend, rounded, in its low bits.
    const ROUNDER: f32 = (3 << 23) as f32;
    let sum = position + ROUNDER;
    UVec2::new(sum.x.to_bits(), sum.y.to_bits())
}

/// Its word, and its bit there.
#[inline]
fn bit_of(cell: UVec2) -> (usize, u64) {
    let index = cell.y as usize % SIDE * SIDE + cell.x as usize % SIDE;
    (index / 64, 1 << (index % 64))
}

impl Takers {
    pub(super) fn new() -> Self {
        Self {
            players: Grid::new(CELL_SIZE),
            near: Box::new([0; _]),
        }
    }

    pub(super) fn follow(&mut self, view: &View) {
        (self.players).rebuild(view.players().map(|body| (body.position(), body.into())));
        self.near.fill(0);
        // It spans two cells at most.
        let reach = OVERLAP_REACH;
        for player in self.players.positions() {
            for corner in [
                reach,
                -reach,
                reach.with_x(-reach.x),
                reach.with_y(-reach.y),
            ] {
                let (word, bit) = bit_of(cell_of(player + corner));
                self.near[word] |= bit;
            }
        }
    }

    #[inline]
    pub(super) fn of(&self, pickup: Who, centre: Vec2) -> Option<Who> {
        let (word, bit) = bit_of(cell_of(centre));
        (self.near[word] & bit != 0).then(|| self.search(pickup, centre))?
    }

    fn search(&self, pickup: Who, centre: Vec2) -> Option<Who> {
        let (reach, mut taker) = (2.0 * HALF_SIZE, None);
        (self.players).search(
            centre - reach,
            centre + reach,
            pickup.id.index(),
            |player| {
                taker = overlap(player.position, centre).then_some(player.item);
                taker.map_or(ControlFlow::Continue(()), |_| ControlFlow::Break(()))
            },
        );
        taker
    }
}

#[test]
fn a_pickup_has_a_taker_exactly_when_a_player_overlaps_it() {
    use crate::world::body::{Body, Kind};

    const { assert!(OVERLAP_REACH.x < 1.0 && OVERLAP_REACH.y < 1.0) };
    let (mut rng, mut view, mut takers) = (tickwright::Rng::new(1), View::default(), Takers::new());
    let mut within = |size: f32| Vec2::new(rng.between(-size..size), rng.between(-size..size));
    let mut taken = 0;
    for size in [4.0, 600.0, 8000.0].repeat(100) {
        let mut player = Body {
            kind: Kind::Player,
            is_present: true,
            ..Body::default()
        };
        player.motion.position = within(size);
        view.set(0, &player);
        takers.follow(&view);
        for _ in 0..100 {
            let centre = player.position() + within(1.2);
            let is_taken = takers.of(Who::default(), centre).is_some();
            assert_eq!(is_taken, overlap(player.position(), centre), "{centre}");
            taken += usize::from(is_taken);
        }
    }
    assert!(taken > 10_000, "{taken}");
}
