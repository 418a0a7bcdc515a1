//! The order of one type's listeners. It knows each closure only by its index, so it is compiled once for all types.

use std::cmp::Reverse;

use super::Priority;
use super::crowd::ListenerCrowd;
use super::rows::RowCursor;
use crate::base::ids::{ListenerId, ScopeId};

/// The most listeners in a plain array. More make a [`ListenerCrowd`], which lasts until half this many are left.
const MAX_FEW: usize = 128;

/// Listeners by prefix come after all the others.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Tier {
    Exact,
    Prefix,
}

/// Lower ones are called first.
pub(super) type ListenerRank = (Tier, Reverse<Priority>);

pub(super) const FIRST_RANK: ListenerRank = (Tier::Exact, Reverse(Priority(i32::MAX)));

/// Who a listener is, and where it sits in an array.
#[derive(Clone, Copy)]
pub(super) struct Seat {
    pub(super) id: ListenerId,
    pub(super) priority: Priority,
    /// Enough to tell its scope, since the listener ends before the slot is reused.
    pub(super) scope_slot: u16,
    pub(super) tier: Tier,
}

impl Seat {
    pub(super) fn rank(&self) -> ListenerRank {
        (self.tier, Reverse(self.priority))
    }

    /// Whether it hears an event that is for one living scope, or with `None` for all.
    #[inline(always)]
    fn is_in(&self, scope: Option<ScopeId>) -> bool {
        scope.is_none_or(|scope| scope.slot() == self.scope_slot)
    }
}

/// The closures that go with the seats.
pub(super) trait Reorder {
    fn exchange(&mut self, a: usize, b: usize);
}

impl<T> Reorder for Vec<T> {
    fn exchange(&mut self, a: usize, b: usize) {
        self.swap(a, b);
    }
}

#[derive(Default)]
pub(super) struct Seating {
    /// Each has the index of its closure. They are in calling order unless there is a crowd.
    seats: Vec<Seat>,
    pub(super) crowd: Option<Box<ListenerCrowd>>,
}

impl Seating {
    /// Returns the index at which to insert the closure.
    pub(super) fn insert(&mut self, seat: Seat) -> usize {
        if self.crowd.is_none() && self.seats.len() == MAX_FEW {
            let crowd = self.crowd.insert(Box::new(ListenerCrowd::new()));
            for (index, &other) in self.seats.iter().enumerate() {
                crowd.insert(other, index);
            }
        }
        let index = match &mut self.crowd {
            Some(crowd) => {
                crowd.insert(seat, self.seats.len());
                self.seats.len()
            }
            None => self
                .seats
                .partition_point(|other| other.rank() <= seat.rank()),
        };
        self.seats.insert(index, seat);
        index
    }

    /// Returns the index of the closure to remove. It first moves any closures that have to move.
    pub(super) fn remove(&mut self, id: ListenerId, closures: &mut dyn Reorder) -> Option<usize> {
        let Some(crowd) = &mut self.crowd else {
            let index = self.seats.iter().position(|seat| seat.id == id)?;
            self.seats.remove(index);
            return Some(index);
        };
        // The last one fills the gap.
        let index = crowd.remove(id)?;
        self.seats.swap_remove(index);
        closures.exchange(index, self.seats.len());
        if let Some(moved) = self.seats.get(index) {
            crowd.set_index(moved.id, index);
        }
        if self.seats.len() <= MAX_FEW / 2 {
            self.disperse(closures);
        }
        Some(self.seats.len())
    }

    /// Ends the crowd, and puts the seats back in calling order.
    fn disperse(&mut self, closures: &mut dyn Reorder) {
        let indexes = self
            .crowd
            .take()
            .into_iter()
            .flat_map(|crowd| crowd.all.into_values());
        let in_order = Vec::from_iter(indexes.map(|index| self.seats[index].id));
        for (to, id) in in_order.into_iter().enumerate() {
            let from = (self.seats.iter().position(|seat| seat.id == id))
                .expect("each in a crowd has a seat");
            self.seats.swap(from, to);
            closures.exchange(from, to);
        }
    }

    pub(super) fn ids(&self) -> impl Iterator<Item = ListenerId> {
        self.seats.iter().map(|seat| seat.id)
    }

    /// The slot of the scope that they are all in, unless they are a crowd.
    pub(super) fn common_scope_slot(&self) -> Option<u16> {
        let slot = self.seats.first()?.scope_slot;
        (self.crowd.is_none() && self.seats.iter().all(|seat| seat.scope_slot == slot))
            .then_some(slot)
    }

    /// The first listener from `cursor` on that hears an event for `scope`, with its index. Moves `cursor` past it.
    #[inline]
    pub(super) fn next_in(
        &self,
        scope: Option<ScopeId>,
        cursor: &mut RowCursor,
    ) -> Option<(ListenerId, usize)> {
        let index = match &self.crowd {
            Some(crowd) => crowd.next_in(scope, cursor)?,
            None => {
                let rest = self.seats.get(cursor.index..)?;
                cursor.index += rest.iter().position(|seat| seat.is_in(scope))? + 1;
                cursor.index - 1
            }
        };
        Some((self.seats[index].id, index))
    }
}
