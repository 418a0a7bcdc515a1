//! A hash table from objects to the timers that had them when they were last listed. Each of its rows is a linked list.
//!
//! Nothing tells it that a timer has ended. Its links stay until its object is taken, or until the next timer in
//! its entry of the store is listed. So it grows only with the store.
//!
//! A general map from each object to its list takes twice the cache misses.

use std::mem;

use super::TimerId;
use crate::base::object_id::ObjectId;

/// No link has this index, so looking it up finds nothing.
const NONE: u32 = u32::MAX;
const MIN_ROWS: usize = 64;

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
    /// A power of two of them, and no fewer than links.
    first_of_row: Vec<u32>,
    /// By the timer's index in the store.
    first_of_timer: Vec<u32>,
    links: Vec<RowLink>,
    first_free: u32,
}

impl Default for ObjectRows {
    fn default() -> Self {
        Self {
            first_of_row: vec![NONE; MIN_ROWS],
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
            self.leave_row(place);
            self.links[place as usize].sibling = mem::replace(&mut self.first_free, place);
            place = link.sibling;
        }
    }

    /// Objects are dense, so their indexes need no mixing. The generation parts those that have had one slot.
    fn row_of(&self, object: ObjectId) -> usize {
        let offset = (object.generation() / 2).wrapping_mul(0x9E37_79B9);
        object.index().wrapping_add(offset as usize) & (self.first_of_row.len() - 1)
    }

    fn join_row(&mut self, place: u32) {
        let row = self.row_of(self.links[place as usize].object);
        let after = mem::replace(&mut self.first_of_row[row], place);
        let link = &mut self.links[place as usize];
        link.before = NONE;
        link.after = after;
        if let Some(after) = self.links.get_mut(after as usize) {
            after.before = place;
        }
    }

    fn leave_row(&mut self, place: u32) {
        let link = self.links[place as usize];
        if link.object == ObjectId::NULL {
            return;
        }
        self.links[place as usize].object = ObjectId::NULL;
        if let Some(after) = self.links.get_mut(link.after as usize) {
            after.before = link.before;
        }
        let row = self.row_of(link.object);
        match self.links.get_mut(link.before as usize) {
            Some(before) => before.after = link.after,
            None => self.first_of_row[row] = link.after,
        }
    }

    #[cold]
    fn double_rows(&mut self) {
        self.first_of_row = vec![NONE; 2 * self.first_of_row.len()];
        for place in 0..self.links.len() {
            if self.links[place].object != ObjectId::NULL {
                self.join_row(place as u32);
            }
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
            after: NONE,
            sibling: mem::replace(&mut self.first_of_timer[entry], place),
        };
        match self.links.get_mut(place as usize) {
            Some(free) => self.first_free = mem::replace(free, link).sibling,
            None => self.links.push(link),
        }
        if self.links.len() > self.first_of_row.len() {
            self.double_rows();
        } else {
            self.join_row(place);
        }
    }

    /// Forgets an object, and shows `visit` each timer that was listed with it.
    pub(super) fn take(&mut self, object: ObjectId, mut visit: impl FnMut(TimerId)) {
        let mut place = self.first_of_row[self.row_of(object)];
        while let Some(&link) = self.links.get(place as usize) {
            if link.object == object {
                self.leave_row(place);
                visit(link.timer);
            }
            place = link.after;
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
        let some_object = |rng: &mut Rng| ObjectId::new(rng.below(150), 1 + 2 * rng.below(2));
        for generation in 0..20_000 {
            let timer = TimerId(Key::new(rng.below(200), generation));
            rows.unlist(timer);
            pairs.retain(|&(_, TimerId(key))| key.index() != timer.0.index());
            for _ in 0..rng.below(4) {
                let object = some_object(&mut rng);
                rows.list(timer, object);
                pairs.push((object, timer));
            }
            let (wanted, mut taken) = (some_object(&mut rng), Vec::new());
            rows.take(wanted, |timer| taken.push((wanted, timer)));
            taken.sort_unstable_by_key(|(_, timer)| timer.0.generation());
            let due = pairs.extract_if(.., |&mut (object, _)| object == wanted);
            assert_eq!(taken, Vec::from_iter(due));
        }
        assert!((2 * MIN_ROWS..=200 * 3).contains(&rows.peak_links()));
    }
}
