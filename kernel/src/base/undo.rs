//! What each part of the state keeps its past in.
//!
//! A part has a stack of [`Checkpoints`] for what is small, and an [`UndoLog`] for what is large. All parts take and
//! drop their checkpoints together, so a rollback names its own by how many are newer.

use std::collections::VecDeque;
use std::mem::needs_drop;

use crate::base::fault::contain;
use crate::base::platform::prefetch;

/// How many records before its turn a rollback fetches what one is about.
const UNDONE_AHEAD: usize = 32;
/// The same for a running hash. What it reads has left only the fastest cache.
pub(crate) const DIGESTED_AHEAD: usize = 8;
const CACHE_LINE_BYTES: usize = 64;
const MIN_ROOM_BYTES: usize = 128;
const MAX_ROOM_BYTES: usize = 4096;

/// What changed things were before, oldest first. A record's *place* counts all that were ever before it.
pub(crate) struct UndoLog<R> {
    records: VecDeque<R>,
    first_place: u64,
}

impl<R> Default for UndoLog<R> {
    fn default() -> Self {
        Self {
            records: VecDeque::new(),
            first_place: 0,
        }
    }
}

impl<R> UndoLog<R> {
    /// The place of the next record.
    #[inline]
    pub(crate) fn end(&self) -> u64 {
        self.first_place + self.records.len() as u64
    }

    #[inline(always)]
    pub(crate) fn push(&mut self, record: R) {
        self.records.push_back(record);
    }

    /// The newest record, unless it is before `place`.
    #[inline(always)]
    pub(crate) fn pop_from(&mut self, place: u64) -> Option<R> {
        (self.end() > place).then(|| self.records.pop_back())?
    }

    #[inline]
    pub(crate) fn extend(&mut self, records: impl Iterator<Item = R>) {
        self.records.extend(records);
    }

    /// Starts to load where so many more records will go, unless the log wraps first.
    #[inline]
    pub(crate) fn prefetch_room(&self, records: usize) {
        if let Some(newest) = self.records.back() {
            let room = std::ptr::from_ref(newest).wrapping_add(1);
            let bytes = (records * size_of::<R>()).clamp(MIN_ROOM_BYTES, MAX_ROOM_BYTES);
            let lines = bytes / CACHE_LINE_BYTES;
            (1..=lines).for_each(|line| prefetch(room.wrapping_byte_add(line * CACHE_LINE_BYTES)));
        }
    }

    /// Moves them all at once.
    pub(crate) fn append(&mut self, records: &mut Vec<R>) {
        let mut moved = VecDeque::from(std::mem::take(records));
        self.records.append(&mut moved);
        *records = moved.into();
    }

    /// The records from `place` on, in two runs.
    #[inline]
    pub(crate) fn runs_since(&self, place: u64) -> [&[R]; 2] {
        let (skipped, (older, newer)) = (self.count_before(place), self.records.as_slices());
        let in_older = skipped.min(older.len());
        [&older[in_older..], &newer[skipped - in_older..]]
    }

    #[inline]
    pub(crate) fn since(&self, place: u64) -> impl Iterator<Item = &R> {
        self.runs_since(place).into_iter().flatten()
    }

    /// Takes back the records from `place` on, newest first. `undo` may exchange what one owns, and is shown the record that
    /// comes some turns later, to fetch for.
    #[inline(always)]
    pub(crate) fn undo_from(&mut self, place: u64, mut undo: impl FnMut(&mut R, Option<&R>)) {
        let (skipped, (older, newer)) = (self.count_before(place), self.records.as_mut_slices());
        let in_older = skipped.min(older.len());
        for mut run in [&mut newer[skipped - in_older..], &mut older[in_older..]] {
            while let Some((record, rest)) = run.split_last_mut() {
                prefetch(std::ptr::from_ref(record).wrapping_sub(3 * UNDONE_AHEAD));
                undo(record, rest.get(rest.len().wrapping_sub(UNDONE_AHEAD)));
                run = rest;
            }
        }
        drop_copies(self.records.drain(skipped..));
    }

    pub(crate) fn forget_before(&mut self, place: u64) {
        let count = self.count_before(place);
        self.first_place += count as u64;
        drop_copies(self.records.drain(..count));
    }

    /// Without what the records own.
    pub(crate) fn bytes(&self) -> usize {
        self.records.len() * size_of::<R>()
    }

    fn count_before(&self, place: u64) -> usize {
        (place.saturating_sub(self.first_place) as usize).min(self.records.len())
    }
}

/// Adds an index to the words of a `FixedBitSet`, and returns whether it is new. Unlike the set's own `put`, it lets a
/// loop keep their address in a register.
#[inline(always)]
pub(crate) fn insert_bit(words: &mut [usize], index: usize) -> bool {
    let word = &mut words[index / usize::BITS as usize];
    let before = std::mem::replace(word, *word | 1 << (index % usize::BITS as usize));
    before != *word
}

/// Drops a value of the host's that is no part of the present state. A panic has been printed, and harms nothing.
#[inline(always)]
pub(crate) fn drop_copy<T>(value: T) {
    if needs_drop::<T>() {
        let _ = contain(|| drop(value));
    }
}

fn drop_copies<T>(values: impl Iterator<Item = T>) {
    if needs_drop::<T>() {
        values.for_each(drop_copy);
    }
}

/// What a part was at each checkpoint, oldest first. The buffers of those that are dropped are used again.
pub(crate) struct Checkpoints<S> {
    kept: VecDeque<S>,
    spare: Vec<S>,
}

impl<S> Default for Checkpoints<S> {
    fn default() -> Self {
        Self {
            kept: VecDeque::new(),
            spare: Vec::new(),
        }
    }
}

impl<S> Checkpoints<S> {
    /// The caller overwrites all of it.
    pub(crate) fn add(&mut self) -> &mut S
    where
        S: Default,
    {
        let place = self.kept.len();
        self.kept.push_back(self.spare.pop().unwrap_or_default());
        &mut self.kept[place]
    }

    /// The one that has so many newer ones.
    pub(crate) fn before(&self, newer: usize) -> Option<&S> {
        self.kept.iter().nth_back(newer)
    }

    /// Drops the newest few, and returns the one before those.
    pub(crate) fn back_to(&mut self, newer: usize) -> Option<&mut S> {
        let len = self.kept.len().saturating_sub(newer);
        // In reverse, so that each comes back in the place that it had, where its buffers fit.
        self.spare.extend(self.kept.drain(len..).rev());
        self.kept.back_mut()
    }

    /// Returns the oldest that is left.
    pub(crate) fn keep_newest(&mut self, count: usize) -> Option<&S> {
        let older = self.kept.len().saturating_sub(count);
        self.spare.extend(self.kept.drain(..older));
        self.kept.front()
    }

    pub(crate) fn len(&self) -> usize {
        self.kept.len()
    }

    pub(crate) fn iter(&self) -> impl DoubleEndedIterator<Item = &S> {
        self.kept.iter()
    }

    pub(crate) fn iter_mut(&mut self) -> impl Iterator<Item = &mut S> {
        self.kept.iter_mut()
    }
}
