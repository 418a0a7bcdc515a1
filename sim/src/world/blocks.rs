//! A map's blocks, kept as runs of like ones.

use std::iter::once;
use std::ops::Range;

use serde::ser::SerializeSeq;
use serde::{Deserialize, Serialize, Serializer};

/// The colour of a block of terrain, or `None` for air.
pub type Block = Option<[u8; 3]>;

/// Row by row. Most of a map is long runs, so a joining client costs neither side a pass over each block. A picture of
/// noise pays for that, with 8 bytes a block.
#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(from = "Vec<Block>")]
pub struct Blocks {
    /// Each with the index after its last block. None is empty, or like the one before.
    runs: Vec<(u32, Block)>,
}

impl Blocks {
    pub fn len(&self) -> usize {
        self.runs.last().map_or(0, |&(end, _)| end as usize)
    }

    /// Appends `count` like blocks. There must be fewer than 2³² in all.
    pub fn push(&mut self, count: u32, block: Block) {
        let end = self.len() as u32 + count;
        match self.runs.last_mut() {
            Some(last) if last.1 == block => last.0 = end,
            _ if count > 0 => self.runs.push((end, block)),
            _ => {}
        }
    }

    /// Air past the end.
    pub fn get(&self, index: usize) -> Block {
        let run = self.runs.partition_point(|&(end, _)| end as usize <= index);
        self.runs.get(run)?.1
    }

    /// Each with its length.
    pub fn runs(&self) -> impl Iterator<Item = (u32, Block)> {
        self.spans().map(|(span, block)| (span.len() as u32, block))
    }

    /// The indices of the blocks that are not air.
    pub fn solid_spans(&self) -> impl Iterator<Item = Range<usize>> {
        self.spans()
            .filter_map(|(span, block)| block.and(Some(span)))
    }

    fn spans(&self) -> impl Iterator<Item = (Range<usize>, Block)> {
        let starts = once(0).chain(self.runs.iter().map(|&(end, _)| end as usize));
        (starts.zip(&self.runs)).map(|(start, &(end, block))| (start..end as usize, block))
    }
}

impl From<Vec<Block>> for Blocks {
    fn from(blocks: Vec<Block>) -> Self {
        let mut runs = Self::default();
        blocks.into_iter().for_each(|block| runs.push(1, block));
        runs
    }
}

/// A save lists each block.
impl Serialize for Blocks {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut list = serializer.serialize_seq(Some(self.len()))?;
        for (len, block) in self.runs() {
            (0..len).try_for_each(|_| list.serialize_element(&block))?;
        }
        list.end()
    }
}

#[test]
fn runs_read_and_save_like_the_list_of_their_blocks() {
    let mut rng = tickwright::Rng::new(1);
    for run_count in 0..50 {
        let (mut blocks, mut list) = (Blocks::default(), Vec::new());
        for _ in 0..run_count {
            let block = [None, Some([1; 3]), Some([2; 3])][rng.below(3) as usize];
            let count = rng.below(4);
            blocks.push(count, block);
            list.resize(list.len() + count as usize, block);
        }
        let indices = 0..list.len() + 2;
        let listed = |index: usize| list.get(index).copied().flatten();
        assert!(
            indices
                .clone()
                .all(|index| blocks.get(index) == listed(index))
        );
        let solids = indices.filter(|&index| listed(index).is_some());
        assert!(blocks.solid_spans().flatten().eq(solids));
        let saved = postcard::to_stdvec(&list).unwrap();
        assert_eq!(postcard::to_stdvec(&blocks).unwrap(), saved);
        assert_eq!(postcard::from_bytes::<Blocks>(&saved).unwrap(), blocks);
    }
}
