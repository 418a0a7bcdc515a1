//! The open requests, in the order of their ids.

use std::ops::Range;

use super::Open;
use crate::base::ids::RequestId;

/// Ids are given in turn and answers mostly come in turn, so one sorted array is read from front to back.
#[derive(Default)]
pub(crate) struct OpenRequests {
    /// By rising id. A request that has ended leaves a gap, until an insertion needs the room.
    entries: Vec<(RequestId, Option<Open>)>,
    len: usize,
}

impl OpenRequests {
    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// The place of the first entry from `id` on.
    #[inline]
    fn place_of(&self, id: RequestId) -> usize {
        let Some(&(last, _)) = self.entries.last().filter(|last| id <= last.0) else {
            return self.entries.len();
        };
        // It is right unless a gap behind this id has been closed.
        let behind = usize::try_from(last.0 - id.0).ok();
        let guess = behind.and_then(|behind| (self.entries.len() - 1).checked_sub(behind));
        (guess.filter(|&place| self.entries[place].0 == id))
            .unwrap_or_else(|| self.entries.partition_point(|entry| entry.0 < id))
    }

    #[inline]
    pub(super) fn get(&self, id: RequestId) -> Option<&Open> {
        let (found, open) = self.entries.get(self.place_of(id))?;
        open.as_ref().filter(|_| *found == id)
    }

    /// The open requests from `ids.start` up to `ids.end`.
    pub(super) fn range(&self, ids: Range<RequestId>) -> impl Iterator<Item = (RequestId, &Open)> {
        (self.entries[self.place_of(ids.start)..].iter())
            .take_while(move |entry| entry.0 < ids.end)
            .filter_map(|(id, open)| Some((*id, open.as_ref()?)))
    }

    pub(super) fn get_mut(&mut self, id: RequestId) -> Option<&mut Open> {
        let place = self.place_of(id);
        let entry = self.entries.get_mut(place).filter(|entry| entry.0 == id)?;
        entry.1.as_mut()
    }

    /// `id` is higher than that of any open request.
    #[inline]
    pub(super) fn push(&mut self, id: RequestId, open: Open) {
        if self.entries.len() == self.entries.capacity() && self.len <= self.entries.len() / 2 {
            self.entries.retain(|entry| entry.1.is_some());
        }
        self.entries.push((id, Some(open)));
        self.len += 1;
    }

    #[inline]
    pub(super) fn remove(&mut self, id: RequestId) -> Option<Open> {
        let place = self.place_of(id);
        let entry = self.entries.get_mut(place).filter(|entry| entry.0 == id)?;
        let open = entry.1.take()?;
        self.len -= 1;
        if self.len == 0 {
            // After a rollback, ids start again from a lower one.
            self.entries.clear();
        }
        Some(open)
    }
}
