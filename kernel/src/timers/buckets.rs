//! The wheel's buckets: unordered lists of slot indexes, in flat chunks from one pool.
//!
//! A `Vec` per bucket would keep allocating for hours, as time reaches buckets never used before.
//!
//! ```text
//! chunk  | position of the previous chunk's last entry | entry | entry | ... |
//! ```

const CHUNK_WORDS: u32 = 64;
const NONE: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Bucket {
    /// The position of the newest entry. An empty bucket looks like a full chunk.
    last: u32,
    len: u32,
}

pub(super) struct Buckets {
    buckets: Box<[Bucket]>,
    pool: Vec<u32>,
    /// The head of the list of free chunks, which runs through their first words.
    free_chunk: u32,
}

impl Buckets {
    pub(super) fn new(count: usize) -> Self {
        Self {
            buckets: vec![Bucket { last: NONE, len: 0 }; count].into(),
            pool: Vec::new(),
            free_chunk: NONE,
        }
    }

    #[inline]
    pub(super) fn len(&self, bucket: usize) -> u32 {
        self.buckets[bucket].len
    }

    /// Adds an entry and returns its position.
    #[inline]
    pub(super) fn push(&mut self, bucket: usize, entry: u32) -> u32 {
        let Bucket { mut last, len } = self.buckets[bucket];
        if last % CHUNK_WORDS == CHUNK_WORDS - 1 {
            last = self.new_chunk(last);
        }
        last += 1;
        self.pool[last as usize] = entry;
        self.buckets[bucket] = Bucket { last, len: len + 1 };
        last
    }

    /// Removes the newest entry of a bucket that is not empty.
    #[inline]
    pub(super) fn pop(&mut self, bucket: usize) -> u32 {
        let bucket = &mut self.buckets[bucket];
        let entry = self.pool[bucket.last as usize];
        bucket.len -= 1;
        bucket.last -= 1;
        if bucket.last.is_multiple_of(CHUNK_WORDS) {
            let chunk = bucket.last;
            bucket.last = std::mem::replace(&mut self.pool[chunk as usize], self.free_chunk);
            self.free_chunk = chunk;
        }
        entry
    }

    /// Overwrites the entry at `position` with the newest one, which it returns.
    #[inline]
    pub(super) fn swap_remove(&mut self, bucket: usize, position: u32) -> u32 {
        let moved = self.pop(bucket);
        self.pool[position as usize] = moved;
        moved
    }

    /// The entries in the bucket's newest chunk, which `pop` returns next, last first.
    #[inline]
    pub(super) fn newest(&self, bucket: usize) -> &[u32] {
        match self.buckets[bucket].last {
            NONE => &[],
            last => &self.pool[(last - last % CHUNK_WORDS + 1) as usize..=last as usize],
        }
    }

    fn new_chunk(&mut self, previous: u32) -> u32 {
        let mut chunk = self.free_chunk;
        if chunk == NONE {
            chunk = self.pool.len() as u32;
            self.pool.extend([NONE; CHUNK_WORDS as usize]);
        }
        self.free_chunk = std::mem::replace(&mut self.pool[chunk as usize], previous);
        chunk
    }
}
