//! Which connections may care about an object that moves or appears, so that the others need not be asked.
//!
//! An eye is listed in the *blocks* that its reach overlaps. A block is a cube of 2ⁿ cells a side, and n, its
//! *scale*, is the least at which five along each axis are enough. For a flat eye it is a column of any height.

use foldhash::HashMap;
use tickwright::{ObjectId, Side};

use super::grid::{Cell, Key, Span};
use super::viewer::Eye;
use crate::protocol::bits::ones;
use crate::protocol::chains::Chains;

const SCALES: u32 = 32;

/// A scale, and `SCALES` more for a column.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Shape(u32);

impl Shape {
    fn corner_of(self, [x, y, z]: Cell) -> Cell {
        let z = if self.0 < SCALES { z } else { 0 };
        [x, y, z].map(|cells| cells >> (self.0 % SCALES))
    }

    /// With the corners of the eye's blocks.
    fn of(eye: &Eye, margin: i32) -> Option<(Self, Span)> {
        let Span { low, high } = eye.centre.map(|_| eye.span(margin))?;
        let sides = (0..3 - usize::from(eye.is_flat())).map(|axis| high[axis].abs_diff(low[axis]));
        let scale = sides.fold(2, u32::max).ilog2() - 1;
        let shape = Self(scale + SCALES * u32::from(eye.is_flat()));
        let [low, high] = [low, high].map(|cell| shape.corner_of(cell));
        Some((shape, Span { low, high }))
    }
}

pub(crate) struct ViewerIndex {
    /// The connection of each eye in a block. It is never iterated, so its order does not matter.
    blocks: HashMap<Key, Vec<u32>>,
    spare_lists: Vec<Vec<u32>>,
    eyes_by_shape: [u32; 2 * SCALES as usize],
    /// A bit for each shape that has any.
    shapes: u64,
    /// A node is a listing.
    followers: Chains<ObjectId>,
    /// By listing.
    connections: Vec<u32>,
    free_listings: Vec<u32>,
    pub(super) sides: Chains<Side>,
}

impl ViewerIndex {
    pub(crate) fn new() -> Self {
        Self {
            blocks: HashMap::default(),
            spare_lists: Vec::new(),
            eyes_by_shape: [0; _],
            shapes: 0,
            followers: Chains::default(),
            connections: Vec::new(),
            free_listings: Vec::new(),
            sides: Chains::default(),
        }
    }

    /// One that sees nothing yet.
    pub(super) fn new_eye(&mut self, connection: usize) -> Eye {
        let listing = (self.free_listings.pop()).unwrap_or(self.connections.len() as u32);
        (self.connections).resize(self.connections.len().max(listing as usize + 1), 0);
        self.connections[listing as usize] = connection as u32;
        Eye {
            listing,
            ..Eye::default()
        }
    }

    pub(super) fn remove(&mut self, eye: &Eye, margin: i32) {
        self.replace(eye, &Eye::default(), margin);
        self.free_listings.push(eye.listing);
    }

    /// `old` is what the eye was last listed as.
    pub(super) fn replace(&mut self, old: &Eye, new: &Eye, margin: i32) {
        let followed = |eye: &Eye| Some(eye.follows).filter(|&object| object != ObjectId::NULL);
        (self.followers).shift(followed(old), followed(new), old.listing);
        let [before, after] = [old, new].map(|eye| Shape::of(eye, margin));
        if before == after {
            return;
        }
        let connection = self.connections[old.listing as usize];
        let has = |listed: Option<(Shape, Span)>, shape, corner| {
            listed.is_some_and(|(other, corners)| other == shape && corners.contains(corner))
        };
        if let Some((shape, corners)) = before {
            corners.for_each(|corner| {
                if !has(after, shape, corner) {
                    self.leave(Key::of(corner, shape.0), connection);
                }
            });
            self.eyes_by_shape[shape.0 as usize] -= 1;
        }
        if let Some((shape, corners)) = after {
            corners.for_each(|corner| {
                if !has(before, shape, corner) {
                    let list = self.blocks.entry(Key::of(corner, shape.0));
                    (list.or_insert_with(|| self.spare_lists.pop().unwrap_or_default()))
                        .push(connection);
                }
            });
            self.eyes_by_shape[shape.0 as usize] += 1;
        }
        self.shapes =
            (self.eyes_by_shape.iter()).rfold(0, |shapes, &eyes| shapes << 1 | u64::from(eyes > 0));
    }

    fn leave(&mut self, block: Key, connection: u32) {
        let list =
            (self.blocks.get_mut(&block)).expect("an eye leaves only the blocks that list it");
        (list.iter().position(|&other| other == connection))
            .inspect(|&place| _ = list.swap_remove(place));
        if list.is_empty() {
            self.spare_lists.extend(self.blocks.remove(&block));
        }
    }

    /// Adds all that have either cell within their reach and margin, and some others. Some may come twice.
    pub(super) fn add_near(&self, from: Option<Cell>, to: Cell, connections: &mut Vec<u32>) {
        for shape in ones(self.shapes).map(|shape| Shape(shape as u32)) {
            let to = shape.corner_of(to);
            let from = (from.map(|cell| shape.corner_of(cell))).filter(|&from| from != to);
            for corner in from.into_iter().chain([to]) {
                connections.extend(
                    self.blocks
                        .get(&Key::of(corner, shape.0))
                        .map_or(&[][..], Vec::as_slice),
                );
            }
        }
    }

    pub(super) fn followers_of(&self, object: ObjectId) -> impl Iterator<Item = u32> {
        (self.followers.nodes(&object)).map(|listing| self.connections[listing as usize])
    }

    pub(super) fn connection_to(&self, side: Side) -> Option<u32> {
        self.sides.nodes(&side).next()
    }
}
