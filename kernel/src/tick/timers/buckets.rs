//! The wheel's buckets: first-in, first-out lists of spots, in flat chunks from one pool.
//!
//! A `Vec` per bucket would keep allocating for hours, as time reaches buckets never used before. The pool grows by
//! blocks that never move, since copying a large one would stall a step for milliseconds.

mod history;

pub(super) use history::BucketsThen;

use crate::base::platform::prefetch;
use crate::base::undo::UndoLog;
use crate::erased::Spot;

pub(super) const CHUNK_SPOTS: usize = 64;
const BLOCK_CHUNKS: usize = 16;
/// A small pool doubles, so that it soon stops growing.
const MAX_NEW_BLOCKS: usize = 16;
const SPOTS_PER_CACHE_LINE: usize = 8;
const NONE: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Bucket {
    first_chunk: u32,
    chunks: u32,
    /// The newest spot's place in the pool. In an empty bucket it is `NONE`, which looks like the end of
    /// a chunk, so one test finds both cases that need another.
    last: u32,
}

const EMPTY: Bucket = Bucket {
    first_chunk: NONE,
    chunks: 0,
    last: NONE,
};

#[repr(align(64))]
struct Block([Chunk; BLOCK_CHUNKS]);

#[derive(Clone, Copy)]
pub(super) struct Chunk {
    pub(super) spots: [Spot; CHUNK_SPOTS],
    /// The lowest byte of each timer's granule. It tells a timer's bucket on level 0, so that moving it there loads no timer.
    pub(super) granules: [u8; CHUNK_SPOTS],
}

const BLANK: Chunk = Chunk {
    spots: [Spot::NULL; _],
    granules: [0; _],
};

#[derive(Default)]
pub(super) struct Buckets {
    buckets: Box<[Bucket]>,
    /// A bit for each bucket that is not empty.
    occupied: Box<[u64]>,
    pool: Vec<Box<Block>>,
    /// By chunk, the next one in its bucket or on the free list.
    next_chunk: Vec<u32>,
    free_chunk: u32,
    /// The chunks that are not the last of their buckets.
    full_chunks: usize,
    /// There while the wheel has checkpoints.
    log: Option<Box<UndoLog<history::FormerChunk>>>,
}

impl Buckets {
    pub(super) fn new(count: usize) -> Self {
        Self {
            buckets: vec![EMPTY; count].into(),
            occupied: vec![0; count.div_ceil(64)].into(),
            free_chunk: NONE,
            ..Self::default()
        }
    }

    pub(super) fn count(&self) -> usize {
        self.buckets.len()
    }

    pub(super) fn full_chunks(&self) -> usize {
        self.full_chunks
    }

    #[inline(always)]
    pub(super) fn chunks_in(&self, bucket: usize) -> usize {
        self.buckets[bucket].chunks as usize
    }

    /// How many buckets from this one on are empty, counted no further than the next multiple of 64.
    #[inline(always)]
    pub(super) fn empty_from(&self, bucket: usize) -> usize {
        let later = self.occupied[bucket / 64] >> (bucket % 64);
        (later.trailing_zeros() as usize).min(64 - bucket % 64)
    }

    /// False if the bucket needs a new chunk for it. A bucket on level 0 can do without the granule.
    #[inline(always)]
    pub(super) fn try_push(&mut self, bucket: usize, spot: Spot, granule: Option<u64>) -> bool {
        let last = &mut self.buckets[bucket].last;
        let position = last.wrapping_add(1) as usize;
        if position.is_multiple_of(CHUNK_SPOTS) {
            return false;
        }
        *last = position as u32;
        self.put(position, spot, granule);
        true
    }

    #[inline(always)]
    fn put(&mut self, position: usize, spot: Spot, granule: Option<u64>) {
        let chunk = self.chunk_mut(position / CHUNK_SPOTS);
        chunk.spots[position % CHUNK_SPOTS] = spot;
        if let Some(granule) = granule {
            chunk.granules[position % CHUNK_SPOTS] = granule as u8;
        }
    }

    #[inline(always)]
    fn chunk(&self, chunk: usize) -> &Chunk {
        &self.pool[chunk / BLOCK_CHUNKS].0[chunk % BLOCK_CHUNKS]
    }

    #[inline(always)]
    fn chunk_mut(&mut self, chunk: usize) -> &mut Chunk {
        &mut self.pool[chunk / BLOCK_CHUNKS].0[chunk % BLOCK_CHUNKS]
    }

    pub(super) fn push_in_new_chunk(&mut self, bucket: usize, spot: Spot, granule: u64) {
        if self.free_chunk == NONE {
            self.free_chunk = self.next_chunk.len() as u32;
            if self.next_chunk.len() == self.pool.len() * BLOCK_CHUNKS {
                let blocks = self.pool.len() + self.pool.len().clamp(1, MAX_NEW_BLOCKS);
                (self.pool).resize_with(blocks, || Box::new(Block([BLANK; _])));
            }
            self.next_chunk.push(NONE);
        }
        if self.log.is_some() {
            self.keep_chunk(self.free_chunk);
        }
        self.occupied[bucket / 64] |= 1 << (bucket % 64);
        let (chunk, bucket) = (self.free_chunk, &mut self.buckets[bucket]);
        self.free_chunk = self.next_chunk[chunk as usize];
        if bucket.chunks == 0 {
            bucket.first_chunk = chunk;
        } else {
            self.next_chunk[bucket.last as usize / CHUNK_SPOTS] = chunk;
            self.full_chunks += 1;
        }
        bucket.chunks += 1;
        bucket.last = chunk * CHUNK_SPOTS as u32;
        self.put(chunk as usize * CHUNK_SPOTS, spot, Some(granule));
    }

    /// The bucket's spots, oldest first, a chunk at a time. Each chunk is fetched when the one before it is given.
    #[inline]
    pub(super) fn chunks(&self, bucket: usize) -> impl Iterator<Item = &[Spot]> {
        let bucket = self.buckets[bucket];
        let mut chunk = bucket.first_chunk as usize;
        (0..bucket.chunks).rev().map(move |chunks_after| {
            let spots = &self.chunk(chunk).spots[..];
            if chunks_after == 0 {
                return &spots[..=bucket.last as usize % CHUNK_SPOTS];
            }
            chunk = self.next_chunk[chunk] as usize;
            prefetch(self.next_chunk.as_ptr().wrapping_add(chunk));
            for line in self.chunk(chunk).spots.chunks(SPOTS_PER_CACHE_LINE) {
                prefetch(line.as_ptr());
            }
            prefetch(self.chunk(chunk).granules.as_ptr());
            spots
        })
    }

    /// A copy of the oldest chunk of a bucket that is not empty, and how many spots that has. It fetches the next.
    #[inline(always)]
    pub(super) fn first_chunk(&self, bucket: usize) -> (Chunk, usize) {
        let len = self.chunks(bucket).next().map_or(0, <[Spot]>::len);
        (*self.chunk(self.buckets[bucket].first_chunk as usize), len)
    }

    /// Removes the oldest chunk of a bucket that is not empty.
    #[inline]
    pub(super) fn pop_chunk(&mut self, number: usize) {
        let bucket = &mut self.buckets[number];
        let chunk = bucket.first_chunk;
        bucket.first_chunk =
            std::mem::replace(&mut self.next_chunk[chunk as usize], self.free_chunk);
        self.free_chunk = chunk;
        bucket.chunks -= 1;
        if bucket.chunks == 0 {
            *bucket = EMPTY;
            self.occupied[number / 64] &= !(1 << (number % 64));
        } else {
            self.full_chunks -= 1;
        }
    }

    /// Panics unless each bucket ends at its newest spot, and each chunk is in a bucket or free.
    pub(super) fn check_invariants(&self) {
        let list = |first: u32| {
            std::iter::successors(Some(first), |&chunk| {
                self.next_chunk.get(chunk as usize).copied()
            })
        };
        let (mut chunks, mut full_chunks) = (0, 0);
        for (number, bucket) in (self.buckets.iter().enumerate()).filter(|(_, it)| it.chunks > 0) {
            assert_eq!(
                list(bucket.first_chunk).nth(bucket.chunks as usize - 1),
                Some(bucket.last / CHUNK_SPOTS as u32),
                "timer bucket {number} does not end at its newest spot"
            );
            assert_eq!(
                self.empty_from(number),
                0,
                "timer bucket {number} would be passed over"
            );
            chunks += bucket.chunks as usize;
            full_chunks += bucket.chunks as usize - 1;
        }
        // One more than there are, in case the list runs in a circle.
        chunks += list(self.free_chunk)
            .take_while(|&chunk| chunk != NONE)
            .take(self.next_chunk.len() + 1)
            .count();
        assert_eq!(
            (chunks, full_chunks),
            (self.next_chunk.len(), self.full_chunks),
            "a chunk of timers is lost or used twice"
        );
    }
}
