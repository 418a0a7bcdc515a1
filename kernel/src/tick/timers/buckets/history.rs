//! The buckets' past. A chunk only grows until it is used again, so only then is it copied.

use super::{Bucket, Buckets, Chunk, EMPTY};

/// A chunk, and what it held before it was used again.
pub(super) type FormerChunk = (u32, Chunk);

#[derive(Default)]
pub(in crate::tick::timers) struct BucketsThen {
    occupied: Vec<u64>,
    /// Those that were occupied.
    buckets: Vec<Bucket>,
    next_chunk: Vec<u32>,
    free_chunk: u32,
    full_chunks: usize,
    place: u64,
}

impl BucketsThen {
    pub(in crate::tick::timers) fn bytes(&self) -> usize {
        size_of_val(&*self.buckets) + size_of_val(&*self.next_chunk)
    }
}

/// The places of the bits that are set.
fn ones(words: &[u64]) -> impl Iterator<Item = usize> {
    words.iter().enumerate().flat_map(|(number, &word)| {
        let rests = std::iter::successors(Some(word), |rest| Some(rest & rest.wrapping_sub(1)));
        (rests.take_while(|&rest| rest != 0))
            .map(move |rest| number * 64 + rest.trailing_zeros() as usize)
    })
}

impl Buckets {
    #[cold]
    pub(super) fn keep_chunk(&mut self, chunk: u32) {
        if let Some(mut log) = self.log.take() {
            log.extend(
                [self.chunk(chunk as usize)]
                    .into_iter()
                    .map(|former| (chunk, *former)),
            );
            self.log = Some(log);
        }
    }

    pub(in crate::tick::timers) fn checkpoint(&mut self, then: &mut BucketsThen) {
        self.occupied[..].clone_into(&mut then.occupied);
        then.buckets.clear();
        ones(&self.occupied).for_each(|number| then.buckets.push(self.buckets[number]));
        then.next_chunk.clone_from(&self.next_chunk);
        then.free_chunk = self.free_chunk;
        then.full_chunks = self.full_chunks;
        then.place = self.log.get_or_insert_default().end();
    }

    pub(in crate::tick::timers) fn roll_back(&mut self, then: &BucketsThen) {
        ones(&self.occupied).for_each(|number| self.buckets[number] = EMPTY);
        self.occupied.copy_from_slice(&then.occupied);
        for (number, &bucket) in ones(&then.occupied).zip(&then.buckets) {
            self.buckets[number] = bucket;
        }
        self.next_chunk.clone_from(&then.next_chunk);
        self.free_chunk = then.free_chunk;
        self.full_chunks = then.full_chunks;
        while let Some((chunk, former)) = self.log.as_mut().and_then(|log| log.pop_from(then.place))
        {
            *self.chunk_mut(chunk as usize) = former;
        }
    }

    /// Keeps what a rollback to `oldest` needs.
    pub(in crate::tick::timers) fn keep_from(&mut self, oldest: Option<&BucketsThen>) {
        match oldest.zip(self.log.as_mut()) {
            Some((oldest, log)) => log.forget_before(oldest.place),
            None => self.log = None,
        }
    }

    pub(in crate::tick::timers) fn history_bytes(&self) -> usize {
        self.log.as_ref().map_or(0, |log| log.bytes())
    }
}
