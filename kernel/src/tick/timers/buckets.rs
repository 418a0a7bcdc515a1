//! The wheel's buckets: first-in, first-out lists of spots, in flat chunks from one pool.
//!
//! A `Vec` per bucket would keep allocating for hours, as time reaches buckets never used before.

use crate::base::platform::prefetch;
use crate::erased::Spot;

pub(super) const CHUNK_SPOTS: usize = 32;
const NONE: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Bucket {
    first_chunk: u32,
    /// The newest spot's place in the pool. In an empty bucket it is `NONE`, which looks like the end of
    /// a chunk, so one test finds both cases that need another.
    last: u32,
    len: u32,
}

const EMPTY: Bucket = Bucket {
    first_chunk: NONE,
    last: NONE,
    len: 0,
};

#[derive(Default)]
pub(super) struct Buckets {
    buckets: Box<[Bucket]>,
    pool: Vec<Spot>,
    /// By chunk, the next one in its bucket or on the free list.
    next_chunk: Vec<u32>,
    free_chunk: u32,
}

impl Buckets {
    pub(super) fn new(count: usize) -> Self {
        Self {
            buckets: vec![EMPTY; count].into(),
            pool: Vec::new(),
            next_chunk: Vec::new(),
            free_chunk: NONE,
        }
    }

    pub(super) fn count(&self) -> usize {
        self.buckets.len()
    }

    #[inline(always)]
    pub(super) fn len(&self, bucket: usize) -> usize {
        self.buckets[bucket].len as usize
    }

    #[inline(always)]
    pub(super) fn push(&mut self, bucket: usize, spot: Spot) {
        let mut position = self.buckets[bucket].last.wrapping_add(1);
        if (position as usize).is_multiple_of(CHUNK_SPOTS) {
            position = self.add_chunk(bucket);
        }
        let bucket = &mut self.buckets[bucket];
        bucket.last = position;
        bucket.len += 1;
        self.pool[position as usize] = spot;
        // The next line of the chunk, long before a store has to wait for it.
        prefetch(self.pool.as_ptr().wrapping_add(position as usize + 4));
    }

    /// The bucket's spots, oldest first, a chunk at a time.
    #[inline]
    pub(super) fn chunks(&self, bucket: usize) -> impl Iterator<Item = &[Spot]> {
        let (mut chunk, mut left) = (self.buckets[bucket].first_chunk as usize, self.len(bucket));
        std::iter::from_fn(move || {
            let len = Some(left.min(CHUNK_SPOTS)).filter(|&len| len > 0)?;
            let spots = &self.pool[chunk * CHUNK_SPOTS..][..len];
            chunk = self.next_chunk[chunk] as usize;
            left -= len;
            Some(spots)
        })
    }

    /// Removes the oldest chunk of a bucket that is not empty, and returns how many spots it had.
    #[inline]
    pub(super) fn pop_chunk(&mut self, bucket: usize) -> usize {
        let count = self.len(bucket).min(CHUNK_SPOTS);
        let bucket = &mut self.buckets[bucket];
        let chunk = bucket.first_chunk;
        bucket.first_chunk =
            std::mem::replace(&mut self.next_chunk[chunk as usize], self.free_chunk);
        self.free_chunk = chunk;
        bucket.len -= count as u32;
        if bucket.len == 0 {
            *bucket = EMPTY;
        }
        count
    }

    /// Panics unless each bucket ends at its newest spot, and each chunk is in a bucket or free.
    pub(super) fn check_invariants(&self) {
        let mut chunks = 0;
        for (number, bucket) in self
            .buckets
            .iter()
            .enumerate()
            .filter(|(_, it)| it.last != NONE)
        {
            let newest = self
                .chunks(number)
                .inspect(|_| chunks += 1)
                .last()
                .and_then(<[_]>::last);
            let is_last =
                newest.is_some_and(|spot| std::ptr::eq(spot, &self.pool[bucket.last as usize]));
            assert!(
                is_last,
                "timer bucket {number} does not end at its newest spot"
            );
        }
        let free = std::iter::successors(Some(self.free_chunk), |&chunk| {
            self.next_chunk.get(chunk as usize).copied()
        });
        // One more than there are, in case the list runs in a circle.
        chunks += free
            .take_while(|&chunk| chunk != NONE)
            .take(self.next_chunk.len() + 1)
            .count();
        assert_eq!(
            chunks,
            self.next_chunk.len(),
            "a chunk of timers is lost or used twice"
        );
    }

    /// Returns the position at which the new chunk starts.
    #[inline(never)]
    fn add_chunk(&mut self, bucket: usize) -> u32 {
        if self.free_chunk == NONE {
            self.free_chunk = self.next_chunk.len() as u32;
            self.next_chunk.push(NONE);
            self.pool.extend([Spot::NULL; CHUNK_SPOTS]);
        }
        let (chunk, bucket) = (self.free_chunk, &mut self.buckets[bucket]);
        self.free_chunk = self.next_chunk[chunk as usize];
        match bucket.last {
            NONE => bucket.first_chunk = chunk,
            last => self.next_chunk[last as usize / CHUNK_SPOTS] = chunk,
        }
        chunk * CHUNK_SPOTS as u32
    }
}
