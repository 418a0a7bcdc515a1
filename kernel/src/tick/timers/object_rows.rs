//! For each object, a linked row of the timers that had it when they were last listed.
//!
//! Nothing tells the rows that a timer has ended. Its links stay until its row is taken, or until the next timer in
//! its entry of the store is listed. So there are never more than the store has room for.

use std::collections::HashMap;
use std::mem;

use foldhash::fast::FixedState;

use super::TimerId;
use crate::base::object_id::ObjectId;

/// No link has this index, so looking it up finds nothing.
const NONE: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct RowLink {
    timer: TimerId,
    /// Null once it has left its row.
    object: ObjectId,
    before: u32,
    after: u32,
    /// The same timer's link for its next object, or the next free link.
    sibling: u32,
}

pub(super) struct ObjectRows {
    first_of_object: HashMap<ObjectId, u32, FixedState>,
    /// By the timer's index in the store.
    first_of_timer: Vec<u32>,
    links: Vec<RowLink>,
    first_free: u32,
}

impl Default for ObjectRows {
    fn default() -> Self {
        Self {
            first_of_object: HashMap::default(),
            first_of_timer: Vec::new(),
            links: Vec::new(),
            first_free: NONE,
        }
    }
}

impl ObjectRows {
    /// The most links that it has had at once.
    pub(super) fn peak_links(&self) -> usize {
        self.links.len()
    }

    /// Forgets all about this timer, and about those that had its entry before.
    pub(super) fn unlist(&mut self, timer: TimerId) {
        let first = self.first_of_timer.get_mut(timer.0.index() as usize);
        let mut place = first.map_or(NONE, |first| mem::replace(first, NONE));
        while let Some(&link) = self.links.get(place as usize) {
            if link.object != ObjectId::NULL {
                self.close_gap(link);
            }
            self.links[place as usize].sibling = mem::replace(&mut self.first_free, place);
            place = link.sibling;
        }
    }

    fn close_gap(&mut self, link: RowLink) {
        if let Some(after) = self.links.get_mut(link.after as usize) {
            after.before = link.before;
        }
        match self.links.get_mut(link.before as usize) {
            Some(before) => before.after = link.after,
            None if link.after == NONE => _ = self.first_of_object.remove(&link.object),
            None => _ = self.first_of_object.insert(link.object, link.after),
        }
    }

    /// The object must not be null.
    pub(super) fn list(&mut self, timer: TimerId, object: ObjectId) {
        let entry = timer.0.index() as usize;
        if entry >= self.first_of_timer.len() {
            self.first_of_timer.resize(entry + 1, NONE);
        }
        let place = match self.first_free {
            NONE => u32::try_from(self.links.len()).expect("the links fit in memory"),
            free => free,
        };
        let link = RowLink {
            timer,
            object,
            before: NONE,
            after: self.first_of_object.insert(object, place).unwrap_or(NONE),
            sibling: mem::replace(&mut self.first_of_timer[entry], place),
        };
        match self.links.get_mut(place as usize) {
            Some(free) => self.first_free = mem::replace(free, link).sibling,
            None => self.links.push(link),
        }
        if let Some(after) = self.links.get_mut(link.after as usize) {
            after.before = place;
        }
    }

    /// Empties an object's row, and shows `visit` each timer that was in it.
    pub(super) fn take_row(&mut self, object: ObjectId, mut visit: impl FnMut(TimerId)) {
        let mut place = self.first_of_object.remove(&object).unwrap_or(NONE);
        while let Some(link) = self.links.get_mut(place as usize) {
            link.object = ObjectId::NULL;
            place = link.after;
            visit(link.timer);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::rng::Rng;
    use crate::erased::Key;

    #[test]
    fn the_rows_behave_like_a_list_of_pairs_and_reuse_their_links() {
        let (mut rows, mut pairs, mut rng) = (ObjectRows::default(), Vec::new(), Rng::new(1));
        for generation in 0..20_000 {
            let timer = TimerId(Key::new(rng.below(16), generation));
            rows.unlist(timer);
            pairs.retain(|&(_, TimerId(key))| key.index() != timer.0.index());
            for _ in 0..rng.below(4) {
                let object = ObjectId::new(rng.below(8), 1);
                rows.list(timer, object);
                pairs.push((object, timer));
            }
            let (wanted, mut taken) = (ObjectId::new(rng.below(32), 1), Vec::new());
            rows.take_row(wanted, |timer| taken.insert(0, (wanted, timer)));
            let due = pairs.extract_if(.., |&mut (object, _)| object == wanted);
            assert_eq!(taken, Vec::from_iter(due));
        }
        assert!(rows.peak_links() <= 16 * 3);
    }
}
