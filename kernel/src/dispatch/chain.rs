//! A sorted list that is as quick to walk as an array, and in which nothing ever moves.

use std::collections::BTreeMap;

/// Where an item is kept, in an array that is the caller's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Place(pub(super) u32);

impl Place {
    /// Comes before the first item and after the last, and holds none.
    pub(super) const RIM: Self = Self(0);

    #[inline(always)]
    pub(super) fn index(self) -> usize {
        self.0 as usize
    }
}

/// Places, linked in the order of their keys, and those with equal keys in the order of insertion.
/// A change searches the distinct keys, which are usually few.
pub(super) struct Chain<K> {
    /// By place. It is apart from the rest, since a walk reads nothing else.
    next: Vec<Place>,
    /// By place: the one before it, and its own key.
    links: Vec<(Place, Option<K>)>,
    last_with: BTreeMap<K, Place>,
}

impl<K: Copy + Ord> Chain<K> {
    pub(super) fn new() -> Self {
        Self {
            next: vec![Place::RIM],
            links: vec![(Place::RIM, None)],
            last_with: BTreeMap::new(),
        }
    }

    #[inline(always)]
    pub(super) fn after(&self, place: Place) -> Place {
        self.next[place.index()]
    }

    /// The first place whose key is `key` or higher.
    pub(super) fn first_from(&self, key: K) -> Place {
        let lower = self.last_with.range(..key).next_back();
        self.after(lower.map_or(Place::RIM, |(_, &last)| last))
    }

    /// `place` is not in the chain.
    pub(super) fn insert(&mut self, place: Place, key: K) {
        if place.index() >= self.next.len() {
            self.next.resize(place.index() + 1, Place::RIM);
            self.links.resize(place.index() + 1, (Place::RIM, None));
        }
        let before = (self.last_with.insert(key, place))
            .unwrap_or_else(|| self.links[self.first_from(key).index()].0);
        let after = self.after(before);
        self.links[place.index()].1 = Some(key);
        self.join(before, place);
        self.join(place, after);
    }

    /// `place` is in the chain.
    pub(super) fn remove(&mut self, place: Place) {
        let ((before, key), after) = (self.links[place.index()], self.after(place));
        self.join(before, after);
        let key_at = |place: Place| self.links[place.index()].1;
        if let Some(last) = key.filter(|_| key_at(after) != key) {
            match key_at(before) == key {
                true => self.last_with.insert(last, before),
                false => self.last_with.remove(&last),
            };
        }
    }

    fn join(&mut self, first: Place, second: Place) {
        self.next[first.index()] = second;
        self.links[second.index()].0 = first;
    }
}
