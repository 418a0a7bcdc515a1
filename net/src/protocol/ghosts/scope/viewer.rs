//! From where one peer looks at the grid.

use std::array::from_fn;
use std::sync::Arc;
use std::time::Duration;

use smallvec::SmallVec;
use tickwright::{ObjectId, Side};

use super::FocusSlot;
use super::grid::{Cell, ENDLESS, Span};

/// How much faster a ghost at the centre grows urgent than one at the edge.
const NEAREST_WEIGHT: f32 = 4.0;

/// A focus, in cells.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Eye {
    pub(super) slot: FocusSlot,
    /// Its number in the `ViewerIndex`.
    pub(super) listing: u32,
    pub(super) follows: ObjectId,
    pub(super) centre: Option<Cell>,
    pub(super) reach: Cell,
    /// How far changes go at once, and how long they gather beyond that.
    pub(super) slower_beyond: Option<(i32, Duration)>,
}

impl Eye {
    pub(super) fn is_flat(&self) -> bool {
        self.reach[2] == ENDLESS
    }

    #[inline(always)]
    pub(super) fn span(&self, margin: i32) -> Span {
        self.centre.map_or(Span::EMPTY, |centre| Span {
            low: from_fn(|axis| centre[axis] - self.reach[axis] - margin),
            high: from_fn(|axis| centre[axis] + self.reach[axis] + margin),
        })
    }

    /// Whether a move takes an object into or out of its reach, or of that and the margin.
    #[inline(always)]
    pub(super) fn is_crossed_by(&self, cells: [Cell; 2], margin: i32) -> bool {
        self.centre.is_some_and(|centre| {
            let beyond =
                |cell: Cell, axis: usize| (cell[axis] - centre[axis]).abs() - self.reach[axis];
            let [from, to] =
                cells.map(|cell| beyond(cell, 0).max(beyond(cell, 1)).max(beyond(cell, 2)));
            ((from <= 0) != (to <= 0)) | ((from <= margin) != (to <= margin))
        })
    }

    #[inline(always)]
    fn distances(&self, cell: Cell) -> Option<Cell> {
        let mut distances: Cell = self
            .centre
            .map(|centre| from_fn(|axis| (cell[axis] - centre[axis]).abs()))?;
        distances[2] *= i32::from(!self.is_flat());
        Some(distances)
    }
}

#[derive(Default)]
pub(crate) struct Viewer {
    /// `None` while no connection is open here.
    pub(super) side: Option<Side>,
    pub(super) eyes: SmallVec<[Eye; 1]>,
    pub(super) label: u64,
    /// Something is in its scope that it had no id for.
    pub(crate) is_overflowing: bool,
    /// By class, the parts that its build has, unless that lacks the class.
    pub(super) known_parts: Arc<[Option<u32>]>,
}

impl Viewer {
    #[inline(always)]
    pub(super) fn sees(&self, cell: Cell, margin: i32) -> bool {
        self.eyes.iter().any(|eye| eye.span(margin).contains(cell))
    }

    #[inline]
    pub(crate) fn weight_of(&self, cell: Option<Cell>) -> f32 {
        let shares = self.eyes.iter().filter_map(|eye| {
            let distances = eye.distances(cell?)?;
            let share = |axis: usize| distances[axis] as f32 / (eye.reach[axis] + 1) as f32;
            Some(share(0).max(share(1)).max(share(2)))
        });
        (NEAREST_WEIGHT * (1.0 - shares.reduce(f32::min).unwrap_or(0.0))).max(1.0)
    }

    #[inline]
    pub(crate) fn slows_any(&self) -> bool {
        self.eyes.iter().any(|eye| eye.slower_beyond.is_some())
    }

    /// How long the changes of an object in that cell gather: the least of the eyes that have a say.
    pub(crate) fn patience_for(&self, cell: Cell) -> Duration {
        let periods = self.eyes.iter().filter_map(|eye| {
            let distance = eye.distances(cell)?.into_iter().fold(0, i32::max);
            match eye.slower_beyond {
                Some((near, period)) if distance > near => Some(period),
                _ => (eye.slower_beyond.is_some() || eye.span(0).contains(cell))
                    .then_some(Duration::ZERO),
            }
        });
        periods.min().unwrap_or_default()
    }
}
