//! The pickups that have come to rest, by where they lie.

use foldhash::HashMap;
use glam::{I16Vec2, IVec2, Vec2};

use crate::world::by_slot::grown_to;
use crate::world::movement::floor_under;

/// A cell is one row high, and this many blocks wide.
const CELL_WIDTH: i32 = 8;

/// A pickup's slot and position.
type SlotAndPosition = (u32, Vec2);

/// Each is in the cell of the block under its left corner. They come in no particular order.
#[derive(Default)]
pub(super) struct Resting {
    cells: HashMap<I16Vec2, Vec<SlotAndPosition>>,
    /// By slot: its cell, and its place there.
    places: Vec<Option<(I16Vec2, u32)>>,
}

fn cell_of(block: IVec2) -> I16Vec2 {
    IVec2::new(block.x.div_euclid(CELL_WIDTH), block.y).as_i16vec2()
}

impl Resting {
    /// The slot must not be here yet.
    pub(super) fn insert(&mut self, slot: usize, position: Vec2) {
        let cell = cell_of(floor_under(position)[0]);
        let pickups = self.cells.entry(cell).or_default();
        *grown_to(&mut self.places, slot) = Some((cell, pickups.len() as u32));
        pickups.push((slot as u32, position));
    }

    #[inline]
    pub(super) fn remove(&mut self, slot: usize) {
        if let Some((cell, place)) = self.places.get_mut(slot).and_then(Option::take)
            && let Some(pickups) = self.cells.get_mut(&cell)
        {
            pickups.swap_remove(place as usize);
            if let Some(&(moved, _)) = pickups.get(place as usize) {
                self.places[moved as usize] = Some((cell, place));
            }
        }
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &SlotAndPosition> {
        self.cells.values().flatten()
    }

    /// At least those whose left corners are over the blocks from `first` to `last`.
    pub(super) fn over(&self, first: IVec2, last: IVec2) -> impl Iterator<Item = &SlotAndPosition> {
        let [first, last] = [first, last].map(cell_of);
        (first.y..=last.y)
            .flat_map(move |y| (first.x..=last.x).map(move |x| I16Vec2::new(x, y)))
            .filter_map(|cell| self.cells.get(&cell))
            .flatten()
    }
}
