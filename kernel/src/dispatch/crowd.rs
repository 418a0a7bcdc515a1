//! Listeners that are too many to search or shift. Each stays where it was put, and chains give the calling order.

use std::collections::BTreeMap;

use super::Subscription;
use super::chain::{Chain, Place};
use super::listeners::{FIRST_RANK, Listener, Rank, Seat};
use crate::ScopeId;

pub(super) struct Crowd<W, T: ?Sized> {
    by_place: Vec<Option<Listener<W, T>>>,
    seating: Seating,
}

impl<W, T: ?Sized> Crowd<W, T> {
    pub(super) fn new() -> Self {
        let (by_place, seating) = (vec![None], Seating::new());
        Self { by_place, seating }
    }

    pub(super) fn len(&self) -> usize {
        self.seating.places.len()
    }

    pub(super) fn insert(&mut self, listener: Listener<W, T>) {
        let place = self.seating.insert(listener.seat);
        match self.by_place.get_mut(place.index()) {
            Some(vacant) => *vacant = Some(listener),
            None => self.by_place.push(Some(listener)),
        }
    }

    pub(super) fn remove(&mut self, id: Subscription) -> Option<Listener<W, T>> {
        self.by_place[self.seating.remove(id)?.index()].take()
    }

    /// Moves `place` on to the next listener that hears an event for `scope`.
    #[inline(always)]
    pub(super) fn next_in(
        &mut self,
        scope: Option<ScopeId>,
        place: &mut Place,
    ) -> Option<&mut Listener<W, T>> {
        *place = match scope {
            None => self.seating.by_rank.after(*place),
            Some(scope) => self.seating.after_in(scope.slot(), *place),
        };
        (self.by_place[place.index()].as_mut()).filter(|listener| listener.seat.is_in(scope))
    }

    /// In calling order.
    pub(super) fn into_array(mut self) -> Vec<Listener<W, T>> {
        let (mut array, mut place) = (Vec::new(), self.seating.by_rank.after(Place::RIM));
        while let Some(listener) = self.by_place[place.index()].take() {
            array.push(listener);
            place = self.seating.by_rank.after(place);
        }
        array
    }
}

/// All that does not depend on the event's type, and so is compiled once.
struct Seating {
    places: BTreeMap<Subscription, Place>,
    vacant: Vec<Place>,
    by_rank: Chain<Rank>,
    by_scope: Chain<(u16, Rank)>,
}

impl Seating {
    fn new() -> Self {
        Self {
            places: BTreeMap::new(),
            vacant: Vec::new(),
            by_rank: Chain::new(),
            by_scope: Chain::new(),
        }
    }

    /// Returns a vacant place, or else the one after all that there are.
    fn insert(&mut self, seat: Seat) -> Place {
        let place = (self.vacant.pop()).unwrap_or(Place(self.places.len() as u32 + 1));
        self.places.insert(seat.id, place);
        self.by_rank.insert(place, seat.rank());
        self.by_scope.insert(place, (seat.scope_slot, seat.rank()));
        place
    }

    fn remove(&mut self, id: Subscription) -> Option<Place> {
        let place = self.places.remove(&id)?;
        self.by_rank.remove(place);
        self.by_scope.remove(place);
        self.vacant.push(place);
        Some(place)
    }

    /// After the scope's last listener, this is another scope's or the rim.
    fn after_in(&self, scope_slot: u16, place: Place) -> Place {
        match place {
            Place::RIM => self.by_scope.first_from((scope_slot, FIRST_RANK)),
            _ => self.by_scope.after(place),
        }
    }
}
