//! From an object to its timers.
//!
//! An index that scheduling kept exact would slow every timer with objects, for a search that most hosts never make.
//! So frequent searches build one and bring it up to date, and scheduling just notes a handle. A rare search, a load or a
//! reset frees it. It changes no result, and so is no part of the state.

use std::mem;

use super::object_rows::ObjectRows;
use super::{TimerId, Timers};
use crate::base::object_id::ObjectId;
use crate::erased::Key;

/// Building the index costs about as much as this many scans, so they come first.
const SCANS_BEFORE_INDEX: u32 = 8;
/// Among a million, taking in one timer costs about as much as scanning this many.
const SCANNED_PER_NOTE: usize = 16;
/// So few are quickly taken in, however few timers there are.
const MIN_NOTES: usize = 1024;

#[derive(Default)]
pub(super) struct ByObject {
    /// Once they are built, these and `notes` together have every timer's objects.
    rows: Option<Box<ObjectRows>>,
    /// The timers that are new or may have changed since the last search.
    notes: Vec<TimerId>,
    /// How many more notes may be taken. When none may, searches count as rare again.
    room: usize,
    /// Frequent searches in a row.
    streak: u32,
    /// How many timers the last scan looked at. Timers may have no objects, so `rows` does not tell that.
    scanned: usize,
    /// The objects of the repeating timers in the slice that a callback holds. Their payloads are out of reach.
    pub(super) in_slice: Vec<(ObjectId, TimerId)>,
}

impl ByObject {
    pub(super) fn takes_notes(&self) -> bool {
        self.room > 0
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

    /// An object's timers, in no order that may matter, and perhaps some twice. The caller must end them.
    pub(crate) fn take_all_for(&mut self, object: ObjectId) -> Vec<TimerId> {
        // These are taken out, so that a panic in the host's code drops the index and leaves none half made.
        let is_frequent = mem::take(&mut self.by_object.room) > 0;
        let mut rows = self.by_object.rows.take().filter(|_| is_frequent);
        let streak = if is_frequent {
            self.by_object.streak
        } else {
            0
        };
        match &mut rows {
            Some(rows) => self.list_in(rows, self.by_object.notes.iter().copied()),
            None if streak < SCANS_BEFORE_INDEX => {}
            None => self.list_in(rows.insert(Box::default()), self.with_objects()),
        }
        let (mut found, mut scanned) = (Vec::new(), 0);
        let mut try_timer = |timer| {
            scanned += 1;
            if self.holds(timer, object) {
                found.push(timer);
            }
        };
        match &mut rows {
            Some(rows) => rows.take(object, try_timer),
            None => {
                self.with_objects().for_each(&mut try_timer);
                self.by_object.scanned = scanned;
            }
        }
        let in_slice = (self.by_object.in_slice.iter())
            .filter(|&&(held, timer)| held == object && self.is_pending(timer));
        found.extend(in_slice.map(|&(_, timer)| timer));

        let index = &mut self.by_object;
        let listed = rows.as_ref().map_or(0, |rows| rows.peak_links());
        index.rows = rows;
        index.streak = streak.saturating_add(1);
        index.room = MIN_NOTES + index.scanned.max(listed) / SCANNED_PER_NOTE;
        index.notes.clear();
        index.notes.reserve(index.room);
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

    fn holds(&self, timer: TimerId, object: ObjectId) -> bool {
        let mut holds = false;
        self.each_object(timer, &mut |held| holds |= held == object);
        holds
    }

    fn list_in(&self, rows: &mut ObjectRows, timers: impl Iterator<Item = TimerId>) {
        // One that has ended must not unlist the timer that has its entry now.
        for timer in timers.filter(|&timer| self.is_pending(timer)) {
            rows.unlist(timer);
            self.each_object(timer, &mut |object| rows.list(timer, object));
        }
    }
}
