//! Which connections may care about an object that moves or appears, so that the others need not be asked.
//!
//! A viewer is listed in the up to four *blocks* that its reach overlaps. A block is a square of 2ⁿ cells a side, and
//! n, its *scale*, is the least at which four are enough.

use tickwright::{ObjectId, Side};

use super::scope::{Cell, Viewer};
use crate::protocol::bits::ones;
use crate::protocol::chains::Chains;

const CORNERS: u32 = 4;
/// At this scale, two blocks span all cells.
const MAX_SCALE: u32 = 31;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Block {
    scale: u32,
    corner: Cell,
}

impl Block {
    fn of(cell: Cell, scale: u32) -> Self {
        let corner = cell.map(|cells| cells >> scale);
        Self { scale, corner }
    }

    /// Each with a number below `CORNERS`.
    fn around(viewer: &Viewer, margin: i32) -> impl Iterator<Item = (u32, Self)> {
        viewer.bounds(margin).into_iter().flat_map(|[low, high]| {
            let span = (0..2)
                .map(|axis| high[axis].abs_diff(low[axis]))
                .fold(1, u32::max);
            let scale = span.ilog2() + 1;
            let [low, high] = [low, high].map(|cell| Self::of(cell, scale).corner);
            let corners =
                (low[1]..=high[1]).flat_map(move |y| (low[0]..=high[0]).map(move |x| [x, y]));
            (0..).zip(corners.map(move |corner| Self { scale, corner }))
        })
    }
}

#[derive(Default)]
pub(super) struct ViewerIndex {
    /// A node is a connection's number times `CORNERS`, plus a corner's.
    blocks: Chains<Block>,
    listings_by_scale: [u32; MAX_SCALE as usize + 1],
    /// A bit for each scale that has any.
    scales: u32,
    followers: Chains<ObjectId>,
    sides: Chains<Side>,
}

impl ViewerIndex {
    /// `old` is what the connection was last listed as, or else the default.
    pub(super) fn replace(&mut self, connection: usize, old: &Viewer, new: &Viewer, margin: i32) {
        let connection = connection as u32;
        let followed =
            |viewer: &Viewer| Some(viewer.follows).filter(|&object| object != ObjectId::NULL);
        self.followers
            .shift(followed(old), followed(new), connection);
        self.sides.shift(old.side, new.side, connection);
        if Block::around(old, margin).eq(Block::around(new, margin)) {
            return;
        }
        for (corner, block) in Block::around(old, margin) {
            self.blocks.remove(block, connection * CORNERS + corner);
            self.listings_by_scale[block.scale as usize] -= 1;
        }
        for (corner, block) in Block::around(new, margin) {
            self.blocks.insert(block, connection * CORNERS + corner);
            self.listings_by_scale[block.scale as usize] += 1;
        }
        self.scales = (self.listings_by_scale.iter().rev())
            .fold(0, |scales, &listings| scales << 1 | u32::from(listings > 0));
    }

    /// Adds all that have either cell within their reach and margin, and some others. Some may come twice.
    pub(super) fn add_near(&self, from: Option<Cell>, to: Cell, connections: &mut Vec<u32>) {
        for scale in ones(self.scales).map(|scale| scale as u32) {
            let to = Block::of(to, scale);
            let from = from
                .map(|cell| Block::of(cell, scale))
                .filter(|&from| from != to);
            for block in from.into_iter().chain([to]) {
                connections.extend(self.blocks.nodes(&block).map(|node| node / CORNERS));
            }
        }
    }

    pub(super) fn followers_of(&self, object: ObjectId) -> impl Iterator<Item = u32> {
        self.followers.nodes(&object)
    }

    pub(super) fn connection_to(&self, side: Side) -> Option<u32> {
        self.sides.nodes(&side).next()
    }
}
