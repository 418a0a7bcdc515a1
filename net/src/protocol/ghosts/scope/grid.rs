//! Cubic cells, each with the replicas in it. Only those that have any take memory.

use std::array::from_fn;

use crate::protocol::chains::Chains;

/// Keeps sums of two or three within an `i32`.
const MAX_CELLS: i32 = 1 << 29;
/// Reaches from any cell to any other, but not to `NOWHERE`.
pub(super) const ENDLESS: i32 = MAX_CELLS + 2;
/// The cell of positions that are not finite, beyond the reach and the margin of any focus.
pub(super) const NOWHERE: Cell = [2 * MAX_CELLS + 1024; 3];

pub(crate) type Cell = [i32; 3];

/// A cell and any number, which hash as one.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Key(u64, u64);

impl Key {
    #[inline(always)]
    pub(super) fn of(cell: Cell, number: u32) -> Self {
        let [x, y, z] = cell.map(|cells| u64::from(cells as u32));
        Self(x << 32 | y, z << 32 | u64::from(number))
    }
}

/// A box of cells, with both ends.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Span {
    pub(super) low: Cell,
    pub(super) high: Cell,
}

impl Span {
    pub(super) const EMPTY: Self = Self {
        low: [i32::MAX; 3],
        high: [i32::MIN; 3],
    };

    #[inline(always)]
    pub(super) fn contains(&self, cell: Cell) -> bool {
        (0..3).fold(true, |is_in, axis| {
            is_in & (self.low[axis] <= cell[axis]) & (cell[axis] <= self.high[axis])
        })
    }

    fn overlap(self, other: Self) -> Self {
        Self {
            low: from_fn(|axis| self.low[axis].max(other.low[axis])),
            high: from_fn(|axis| self.high[axis].min(other.high[axis])),
        }
    }

    fn len(self) -> u64 {
        let sides = (0..3).map(|axis| i64::from(self.high[axis]) - i64::from(self.low[axis]) + 1);
        sides.fold(1, |len, side| len.saturating_mul(side.max(0) as u64))
    }

    /// Up to six boxes that have the cells which `other` lacks.
    fn without(mut self, other: Self) -> [Self; 6] {
        let (mut slabs, common) = ([Self::EMPTY; 6], self.overlap(other));
        if common.len() == 0 {
            slabs[0] = self;
            return slabs;
        }
        for (axis, [below, above]) in slabs.as_chunks_mut().0.iter_mut().enumerate() {
            [*below, *above] = [self; 2];
            below.high[axis] = common.low[axis] - 1;
            above.low[axis] = common.high[axis] + 1;
            self.low[axis] = common.low[axis];
            self.high[axis] = common.high[axis];
        }
        slabs
    }

    pub(super) fn for_each(self, mut act: impl FnMut(Cell)) {
        for z in self.low[2]..self.high[2].saturating_add(1) {
            for y in self.low[1]..self.high[1] + 1 {
                (self.low[0]..self.high[0] + 1).for_each(|x| act([x, y, z]));
            }
        }
    }
}

pub(crate) struct Grid {
    cells_per_unit: f32,
    /// How many cells beyond its reach a viewer keeps what it has.
    pub(super) hysteresis: i32,
    members: Chains<Key>,
    /// Has all the cells that ever had a member, so that a flat world is searched as one.
    used: Span,
}

impl Grid {
    pub(crate) fn new(cell_size: f32, hysteresis_cells: u8) -> Self {
        Self {
            cells_per_unit: cell_size.recip(),
            hysteresis: hysteresis_cells.into(),
            members: Chains::default(),
            used: Span::EMPTY,
        }
    }

    #[inline]
    pub(crate) fn cell_of(&self, position: [f32; 3]) -> Cell {
        if !position.iter().all(|units| units.is_finite()) {
            return NOWHERE;
        }
        position.map(|units| {
            // Rounds down, without the call that `floor` is on a baseline x86-64.
            let cells = units * self.cells_per_unit;
            let truncated = (cells as i32).clamp(-MAX_CELLS, MAX_CELLS);
            truncated - i32::from(truncated as f32 > cells)
        })
    }

    pub(super) fn cells_to_cover(&self, units: f32) -> i32 {
        ((units * self.cells_per_unit).ceil() as i32).clamp(0, ENDLESS)
    }

    /// Cheaper than `cell_of`, but it may be wrongly false from 2²⁴ cells out.
    #[inline(always)]
    pub(crate) fn is_in(&self, cell: Cell, position: [f32; 3]) -> bool {
        let is_in = |axis: usize| {
            let (low, cells) = (cell[axis] as f32, position[axis] * self.cells_per_unit);
            (low <= cells) & (cells < low + 1.0)
        };
        is_in(0) & is_in(1) & is_in(2)
    }

    pub(crate) fn shift(&mut self, from: Option<Cell>, to: Option<Cell>, replica: u32) {
        let key = |cell| Key::of(cell, 0);
        self.members.shift(from.map(key), to.map(key), replica);
        if let Some(cell) = to.filter(|&cell| cell != NOWHERE) {
            self.used.low = from_fn(|axis| self.used.low[axis].min(cell[axis]));
            self.used.high = from_fn(|axis| self.used.high[axis].max(cell[axis]));
        }
    }

    /// Adds the replicas that are in `span` and not in `except`. Returns false, and adds none, if that is more than
    /// `max_cells`.
    pub(super) fn add_members(
        &self,
        (span, except): (Span, Span),
        max_cells: u64,
        replicas: &mut Vec<u32>,
    ) -> bool {
        let slabs = span.overlap(self.used).without(except);
        let is_few = slabs
            .iter()
            .fold(0, |sum, slab| slab.len().saturating_add(sum))
            <= max_cells;
        for slab in slabs.into_iter().filter(|slab| is_few && slab.len() > 0) {
            slab.for_each(|cell| replicas.extend(self.members.nodes(&Key::of(cell, 0))));
        }
        is_few
    }
}

#[test]
fn a_position_is_in_no_cell_but_its_own() {
    let grid = Grid::new(8.0, 1);
    let edges = [-1e12, -16.0, -8.0, 0.0, 8.0, 1e6, 3e8, f32::MAX, f32::NAN];
    let units = edges.map(|edge| [edge.next_down(), edge, edge.next_up()]);
    for &x in units.as_flattened() {
        let (position, own) = ([x, 3.0, 0.0], grid.cell_of([x, 3.0, 0.0]));
        assert!(
            grid.is_in(own, position) || x.abs() > 1e8 || x.is_nan(),
            "{x}"
        );
        for &other in units.as_flattened() {
            let cell = grid.cell_of([other, 3.0, 0.0]);
            assert!(cell == own || !grid.is_in(cell, position), "{x} {other}");
        }
    }
}
