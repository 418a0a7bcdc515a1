//! Which listeners exist. Listeners change this table at once, and the chains follow between events.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::panic::Location;
use std::sync::Arc;

use super::links::OwnedLink;
use super::members::Part;
use super::thunks::ThunkLoop;
use super::watchers::Watcher;
use crate::base::ids::{ListenerId, ScopeId};
use crate::erased::Kind;
use crate::tick::meters::Meter;

pub(super) const MAX_LISTENERS: usize = 1 << 20;

/// A listener's rank: higher ones are called first, and equal ones in the order of subscription.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Priority(pub i32);

/// Orders the listeners of equal priority. It rises with each subscription.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct SeatNumber {
    /// The count of changes to the listeners, with this one's addition.
    pub(crate) changes: u64,
    /// Above zero for those that a load has put behind that listener.
    pub(crate) behind: u32,
    pub(crate) is_by_a_step: bool,
}

/// A listener's place among those of a type. Lower ones are called first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Seat {
    /// Those by prefix come after all the others.
    pub(super) is_by_prefix: bool,
    pub(super) priority: Reverse<Priority>,
    pub(crate) number: SeatNumber,
    pub(crate) id: ListenerId,
    pub(crate) scope: ScopeId,
}

pub(crate) enum ListenerEdit<W> {
    AddTyped(&'static Kind, Option<Part>, OwnedLink<W>),
    /// To a type that is registered already.
    AddById(usize, Option<Part>, OwnedLink<W>),
    AddWatcher(Watcher<W>),
    Remove,
    /// With the count of changes.
    Shelve(u64),
}

/// A listener that a rollback may bring back.
pub(crate) struct Shelved<W> {
    pub(crate) id: ListenerId,
    /// The count of changes, with its removal.
    pub(crate) changes: u64,
    /// An event's name, or a watcher's topics.
    pub(crate) hears: Arc<str>,
    /// What would add it again. `None` once the host has ended its scope between two steps.
    pub(crate) addition: Option<ListenerEdit<W>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stage {
    Living,
    /// A rollback may bring it back.
    Shelved,
    Removed,
}

pub(crate) struct ListenerSlot {
    pub(crate) seat: Seat,
    pub(super) location: &'static Location<'static>,
    pub(super) meter: Meter,
    stage: Stage,
}

pub(crate) struct Subscriptions<W> {
    pub(crate) slots: Vec<ListenerSlot>,
    /// The ids that vacant slots give out next.
    free: Vec<ListenerId>,
    /// The living ones.
    pub(crate) len: usize,
    /// It rises with each change to the listeners or their order.
    pub(crate) changes: u64,
    pub(crate) has_checkpoints: bool,
    pub(super) thunk_loop: Option<ThunkLoop<W>>,
    pub(crate) edits: VecDeque<(Seat, ListenerEdit<W>)>,
}

impl<W> Subscriptions<W> {
    pub(crate) fn new() -> Self {
        Self {
            slots: Vec::new(),
            free: Vec::new(),
            len: 0,
            changes: 0,
            has_checkpoints: false,
            thunk_loop: None,
            edits: VecDeque::new(),
        }
    }

    /// `None` at the limit.
    #[track_caller]
    pub(super) fn add(
        &mut self,
        scope: ScopeId,
        priority: Priority,
        is_by_a_step: bool,
    ) -> Option<ListenerId> {
        let (index, generation) = (self.slots.len() as u32, 1);
        let unused = (self.slots.len() < MAX_LISTENERS).then_some(ListenerId { index, generation });
        let id = self.free.pop().or(unused)?;
        self.changes += 1;
        self.len += 1;
        let slot = ListenerSlot {
            seat: Seat {
                is_by_prefix: false,
                priority: Reverse(priority),
                number: SeatNumber {
                    changes: self.changes,
                    behind: 0,
                    is_by_a_step,
                },
                id,
                scope,
            },
            location: Location::caller(),
            meter: Meter::default(),
            stage: Stage::Living,
        };
        match self.slots.get_mut(id.index as usize) {
            Some(vacant) => *vacant = slot,
            None => self.slots.push(slot),
        }
        Some(id)
    }

    /// The listener has its slot.
    pub(crate) fn seat(&self, id: ListenerId) -> Seat {
        self.slots[id.index as usize].seat
    }

    #[inline]
    pub(crate) fn stage(&self, id: ListenerId) -> Stage {
        let slot = (self.slots.get(id.index as usize)).filter(|slot| slot.seat.id == id);
        slot.map_or(Stage::Removed, |slot| slot.stage)
    }

    pub(crate) fn living(&self) -> impl Iterator<Item = &ListenerSlot> {
        self.slots.iter().filter(|slot| slot.stage == Stage::Living)
    }

    /// Also for a listener that is removed, until its slot is used again.
    pub(super) fn meter(&mut self, id: ListenerId) -> Option<&mut Meter> {
        let slot = self.slots.get_mut(id.index as usize)?;
        (slot.seat.id == id).then_some(&mut slot.meter)
    }

    /// Moves a listener that is in the one stage to the other, and returns its seat.
    pub(crate) fn pass(&mut self, id: ListenerId, from: Stage, to: Stage) -> Option<Seat> {
        let is_there = self.stage(id) == from;
        let slot = self.slots.get_mut(id.index as usize).filter(|_| is_there)?;
        slot.stage = to;
        self.len += usize::from(to == Stage::Living);
        self.len -= usize::from(from == Stage::Living);
        self.changes += 1;
        Some(slot.seat)
    }

    /// Lets another listener have the slot of one that is removed.
    pub(crate) fn vacate(&mut self, id: ListenerId) {
        let next = id.generation.checked_add(1);
        (self.free).extend(next.map(|generation| ListenerId { generation, ..id }));
    }
}
