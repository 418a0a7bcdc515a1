//! A spatial grid that is rebuilt for each job.
//!
//! Cells are folded into a table sized by the number of items, so the cost does not depend on the
//! map's size. Items in a cell keep the order in which they were given.

use std::ops::ControlFlow;

use glam::{IVec2, Vec2};

use crate::world::terrain::block_of;

#[derive(Clone, Copy)]
pub struct Placed<T> {
    pub position: Vec2,
    pub item: T,
    cell: IVec2,
}

pub struct Grid<T> {
    cells_per_block: f32,
    /// By place in the table, where its items start; one more entry ends the last.
    starts: Vec<u32>,
    sorted: Vec<Placed<T>>,
    unsorted: Vec<Placed<T>>,
}

impl<T: Copy> Grid<T> {
    pub fn new(cell_size: f32) -> Self {
        Self {
            cells_per_block: cell_size.recip(),
            starts: vec![0; 2],
            sorted: Vec::new(),
            unsorted: Vec::new(),
        }
    }

    /// A counting sort.
    pub fn rebuild(&mut self, items: impl Iterator<Item = (Vec2, T)>) {
        let cells_per_block = self.cells_per_block;
        let place = |(position, item)| Placed {
            position,
            item,
            cell: block_of(position * cells_per_block),
        };
        self.unsorted.clear();
        self.unsorted.extend(items.map(place));
        self.sorted.clone_from(&self.unsorted);
        self.starts.clear();
        self.starts
            .resize((2 * self.sorted.len()).next_power_of_two() + 1, 0);
        for placed in &self.unsorted {
            let place = self.place_of(placed.cell);
            self.starts[place] += 1;
        }
        for place in 1..self.starts.len() {
            self.starts[place] += self.starts[place - 1];
        }
        for placed in self.unsorted.iter().rev() {
            let place = self.place_of(placed.cell);
            self.starts[place] -= 1;
            self.sorted[self.starts[place] as usize] = *placed;
        }
    }

    pub fn positions(&self) -> impl Iterator<Item = Vec2> {
        self.unsorted.iter().map(|placed| placed.position)
    }

    /// Visits every item in the rectangle, and some just outside it, until `visit` breaks. `turn`
    /// picks where in each cell to start, so that searches do not all end at the same item.
    #[inline]
    pub fn search(
        &self,
        min: Vec2,
        max: Vec2,
        turn: usize,
        mut visit: impl FnMut(&Placed<T>) -> ControlFlow<()>,
    ) {
        let (first, last) = (self.cell_of(min), self.cell_of(max));
        for y in first.y..=last.y {
            for x in first.x..=last.x {
                if self
                    .in_cell(IVec2::new(x, y), turn)
                    .try_for_each(&mut visit)
                    .is_break()
                {
                    return;
                }
            }
        }
    }

    /// The items within `range`, ring of cells by ring of cells, so roughly the nearest first. Taking
    /// only the first few keeps a query's cost the same in any crowd.
    pub fn outward(&self, centre: Vec2, range: f32) -> impl Iterator<Item = &Placed<T>> {
        let middle = self.cell_of(centre);
        let rings = if self.sorted.is_empty() {
            -1
        } else {
            (range * self.cells_per_block) as i32 + 1
        };
        let ring = |radius: i32| {
            (-radius..=radius).flat_map(move |y| {
                let gap = if y.abs() == radius {
                    1
                } else {
                    2 * radius as usize
                };
                (-radius..=radius)
                    .step_by(gap)
                    .map(move |x| IVec2::new(x, y))
            })
        };
        ((0..=rings).flat_map(ring))
            .flat_map(move |offset| self.in_cell(middle + offset, 0))
            .filter(move |placed| placed.position.distance_squared(centre) <= range * range)
    }

    #[inline]
    fn cell_of(&self, position: Vec2) -> IVec2 {
        block_of(position * self.cells_per_block)
    }

    #[inline]
    fn place_of(&self, cell: IVec2) -> usize {
        let row_offset = (cell.y as u32).wrapping_mul(0x9e37_79b1) >> 8;
        row_offset.wrapping_add(cell.x as u32) as usize & (self.starts.len() - 2)
    }

    #[inline]
    fn in_cell(&self, cell: IVec2, turn: usize) -> impl Iterator<Item = &Placed<T>> {
        let place = self.place_of(cell);
        let items = &self.sorted[self.starts[place] as usize..self.starts[place + 1] as usize];
        let (before, after) = items.split_at(if items.len() > 1 {
            (turn as u32 % items.len() as u32) as usize
        } else {
            0
        });
        after
            .iter()
            .chain(before)
            .filter(move |placed| placed.cell == cell)
    }
}

#[cfg(test)]
mod tests {
    use tickwright::Rng;

    use super::*;

    #[test]
    fn queries_find_what_a_full_search_does() {
        let (mut rng, mut grid) = (Rng::new(1), Grid::new(7.0));
        let mut point = || Vec2::new(rng.between(-20.0..120.0), rng.between(-20.0..60.0));
        for count in [0, 1, 2, 30, 500] {
            let points = Vec::from_iter((0..count).map(|_| point()));
            grid.rebuild(points.iter().copied().zip(0..));
            for centre in (0..100).map(|_| point()) {
                let is_near = |&index: &usize| points[index].distance_squared(centre) <= 400.0;
                let mut outward =
                    Vec::from_iter(grid.outward(centre, 20.0).map(|placed| placed.item));
                let mut boxed = Vec::new();
                grid.search(centre - 20.0, centre + 20.0, 5, |placed| {
                    boxed.push(placed.item);
                    ControlFlow::Continue(())
                });
                boxed.retain(is_near);
                outward.sort_unstable();
                boxed.sort_unstable();
                let expected = Vec::from_iter((0..count).filter(is_near));
                assert_eq!((&outward, &boxed), (&expected, &expected));
            }
        }
    }
}
