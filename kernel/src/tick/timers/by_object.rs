//! From an object to its timers.
//!
//! An index that scheduling kept exact would slow every timer with objects, for a search that most hosts never make.
//! So frequent searches build one and bring it up to date, and scheduling just notes a handle. A rare search, a load or a
//! reset frees it. It changes no result, and so is no part of the state.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::mem;
use std::ops::Bound::{Excluded, Included, Unbounded};

use bytemuck::cast;

use super::{TimerId, Timers};
use crate::base::object_id::ObjectId;
use crate::erased::Key;

/// Building the index costs about as much as this many scans, so they come first.
const SCANS_BEFORE_INDEX: u32 = 8;
/// Among a million, taking in one timer costs about as much as scanning this many.
const SCANNED_PER_NOTE: usize = 64;
const MIN_NOTES: usize = 16;

/// An object and the bits of a timer's handle.
type Pair = (ObjectId, u64);

#[derive(Default)]
pub(super) struct ByObject {
    /// Once it is built, this and `notes` together have every timer's objects. Some pairs are stale.
    pairs: BTreeSet<Pair>,
    /// Where the next sweep for stale pairs goes on.
    swept: Pair,
    /// The timers that are new or may have changed since the last search.
    notes: Vec<TimerId>,
    /// How many more notes may be taken. When none may, searches count as rare again.
    room: usize,
    /// Frequent searches in a row.
    streak: u32,
    /// How many timers the last scan looked at. Timers may have no objects, so `pairs` does not tell that.
    scanned: usize,
    /// The objects of the repeating timers in the slice that a callback holds. Their payloads are out of reach.
    pub(super) in_slice: Vec<(ObjectId, TimerId)>,
}

impl ByObject {
    /// Checks the next `count` pairs in turn, or those up to the last.
    fn sweep(&mut self, count: usize, holds: impl Fn(Pair) -> bool) {
        let next = self.pairs.range(self.swept..).nth(count).copied();
        let start = Included(mem::replace(&mut self.swept, next.unwrap_or_default()));
        let range = (start, next.map_or(Unbounded, Excluded));
        (self.pairs.extract_if(range, |&pair| !holds(pair))).for_each(drop);
    }
}

impl Timers {
    /// Tells the index, if there is one, of a timer that is new or whose payload may have changed.
    #[inline(always)]
    pub(super) fn note_objects(&mut self, key: Key) {
        if self.by_object.room > 0 {
            self.take_note(key);
        }
    }

    #[cold]
    fn take_note(&mut self, key: Key) {
        if self.kind_of(key).is_some_and(|kind| kind.has_objects) {
            self.by_object.room -= 1;
            self.by_object.notes.push(TimerId(key));
        }
    }
    /// An object's timers, in no order that may matter. The caller must end them.
    pub(crate) fn take_all_for(&mut self, object: ObjectId) -> Vec<TimerId> {
        // The index is taken out, so that a panic in the host's code drops it and leaves none half made.
        let mut index = mem::take(&mut self.by_object);
        if index.room == 0 {
            index.pairs = Default::default();
            index.streak = 0;
        }
        match index.streak.cmp(&SCANS_BEFORE_INDEX) {
            Ordering::Less => {
                index.scanned = 0;
                let all = self.with_objects().inspect(|_| index.scanned += 1);
                index.pairs = all
                    .map(|id| (object, cast(id)))
                    .filter(|&pair| self.holds(pair))
                    .collect();
            }
            Ordering::Equal => {
                index.pairs = self.pairs_of(self.with_objects()).into_iter().collect()
            }
            Ordering::Greater => {
                let fresh = self.pairs_of(index.notes.iter().copied());
                // Three are checked for each that is added, so that at most about half of the pairs are
                // stale.
                index.sweep(3 * fresh.len(), |pair| self.holds(pair));
                index.pairs.extend(fresh);
            }
        }
        index.streak = index.streak.saturating_add(1);
        index.room = MIN_NOTES + index.scanned.max(index.pairs.len()) / SCANNED_PER_NOTE;
        index.notes.clear();
        index.notes.reserve(index.room);
        let found = (index.pairs).extract_if((object, 0)..=(object, u64::MAX), |_| true);
        let found = found.filter(|&pair| self.holds(pair));
        let mut found: Vec<TimerId> = found.map(|(_, bits)| cast(bits)).collect();
        let in_slice = (index.in_slice.iter())
            .filter(|&&(held, timer)| held == object && self.is_pending(timer));
        found.extend(in_slice.map(|&(_, timer)| timer));
        self.by_object = index;
        found
    }

    fn with_objects(&self) -> impl Iterator<Item = TimerId> {
        (self.of_kinds(|index| self.kinds[index].has_objects)).map(|(id, _)| id)
    }

    fn each_object(&self, timer: TimerId, visit: &mut dyn FnMut(ObjectId)) {
        if let Some(kind) = self.kind_of(timer.0).filter(|_| self.is_pending(timer)) {
            kind.payloads.each_object(&self.store, timer.0, visit);
        }
    }

    fn holds(&self, (object, bits): Pair) -> bool {
        let mut holds = false;
        self.each_object(cast(bits), &mut |held| holds |= held == object);
        holds
    }

    fn pairs_of(&self, timers: impl Iterator<Item = TimerId>) -> Vec<Pair> {
        let mut pairs = Vec::new();
        for timer in timers {
            self.each_object(timer, &mut |object| pairs.push((object, cast(timer))));
        }
        pairs
    }
}
