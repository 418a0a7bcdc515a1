//! Which listeners exist. Listeners change this table at once, and the chains follow between events.

use std::cell::OnceCell;
use std::cmp::Reverse;
use std::collections::VecDeque;
use std::panic::Location;
use std::sync::Arc;

use super::links::OwnedLink;
use super::members::Part;
use super::reseating::ListenerOrder;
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
pub(super) struct SeatNumber {
    /// The count of changes to the listeners, with this one's addition.
    changes: u64,
    /// Above zero for those that a load has put behind that listener.
    behind: u32,
    is_by_a_step: bool,
}

impl SeatNumber {
    pub(super) fn just_after(self) -> Self {
        let behind = self.behind + 1;
        Self { behind, ..self }
    }

    pub(super) fn is_by_a_step_since(self, changes: u64) -> bool {
        self.is_by_a_step && self.changes > changes
    }
}

/// A listener's place among those of a type. Lower ones are called first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Seat {
    /// Those by prefix come after all the others.
    pub(super) is_by_prefix: bool,
    pub(super) priority: Reverse<Priority>,
    pub(super) number: SeatNumber,
    pub(super) id: ListenerId,
    pub(super) scope: ScopeId,
}

pub(super) enum ListenerEdit<W> {
    AddTyped(&'static Kind, Option<Part>, OwnedLink<W>),
    /// To a type that is registered already.
    AddById(usize, Option<Part>, OwnedLink<W>),
    AddWatcher(Watcher<W>),
    Remove,
    /// With the count of changes; see [`undoing`](super::undoing).
    Shelve(u64),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum ListenerStage {
    Living,
    Shelved,
    Removed,
}

pub(super) struct ListenerSlot {
    pub(super) seat: Seat,
    pub(super) location: &'static Location<'static>,
    pub(super) meter: Meter,
    stage: ListenerStage,
}

pub(crate) struct Subscriptions<W> {
    pub(super) slots: Vec<ListenerSlot>,
    /// The ids that vacant slots give out next.
    free: Vec<ListenerId>,
    /// The slots that the dispatcher's shelf keeps from being used again.
    shelved: usize,
    /// How many listeners have been added or shelved.
    pub(super) changes: u64,
    pub(crate) has_checkpoints: bool,
    /// Each change unsets it.
    pub(super) order: OnceCell<Arc<ListenerOrder>>,
    pub(super) thunk_loop: Option<ThunkLoop<W>>,
    pub(super) edits: VecDeque<(Seat, ListenerEdit<W>)>,
}

impl<W> Subscriptions<W> {
    pub(crate) fn new() -> Self {
        Self {
            slots: Vec::new(),
            free: Vec::new(),
            shelved: 0,
            changes: 0,
            has_checkpoints: false,
            order: OnceCell::new(),
            thunk_loop: None,
            edits: VecDeque::new(),
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.slots.len() - self.free.len() - self.shelved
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
        self.order.take();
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
            stage: ListenerStage::Living,
        };
        match self.slots.get_mut(id.index as usize) {
            Some(vacant) => *vacant = slot,
            None => self.slots.push(slot),
        }
        Some(id)
    }

    #[inline]
    pub(super) fn get(&self, id: ListenerId) -> Option<&ListenerSlot> {
        self.in_stage(id, ListenerStage::Living)
    }

    #[inline]
    fn in_stage(&self, id: ListenerId, stage: ListenerStage) -> Option<&ListenerSlot> {
        (self.slots.get(id.index as usize)).filter(|slot| slot.seat.id == id && slot.stage == stage)
    }

    /// Whether it lives, or a rollback may bring it back.
    pub(super) fn holds(&self, id: ListenerId) -> bool {
        (self.get(id).or(self.in_stage(id, ListenerStage::Shelved))).is_some()
    }

    pub(super) fn living(&self) -> impl Iterator<Item = &ListenerSlot> {
        self.slots
            .iter()
            .filter(|slot| slot.stage == ListenerStage::Living)
    }

    /// Also for a listener that is removed, until its slot is used again.
    pub(super) fn meter(&mut self, id: ListenerId) -> Option<&mut Meter> {
        let slot = self.slots.get_mut(id.index as usize)?;
        (slot.seat.id == id).then_some(&mut slot.meter)
    }

    /// One that is shelved will not come back.
    pub(super) fn remove(&mut self, id: ListenerId) -> bool {
        self.pass(id, ListenerStage::Shelved, ListenerStage::Removed);
        let Some(seat) = self.pass(id, ListenerStage::Living, ListenerStage::Removed) else {
            return false;
        };
        self.vacate(id);
        self.edits.push_back((seat, ListenerEdit::Remove));
        true
    }

    pub(super) fn shelve(&mut self, id: ListenerId) -> bool {
        let Some(seat) = self.pass(id, ListenerStage::Living, ListenerStage::Shelved) else {
            return false;
        };
        self.shelved += 1;
        self.changes += 1;
        self.edits
            .push_back((seat, ListenerEdit::Shelve(self.changes)));
        true
    }

    /// `None` if it has been removed for good meanwhile.
    pub(super) fn take_from_shelf(&mut self, id: ListenerId) -> Option<Seat> {
        let seat = self.pass(id, ListenerStage::Shelved, ListenerStage::Living)?;
        self.shelved -= 1;
        Some(seat)
    }

    pub(super) fn forget_shelved(&mut self, id: ListenerId) {
        self.slots[id.index as usize].stage = ListenerStage::Removed;
        self.shelved -= 1;
        self.vacate(id);
    }

    /// Returns its seat, if it was in the one stage.
    fn pass(&mut self, id: ListenerId, from: ListenerStage, to: ListenerStage) -> Option<Seat> {
        let seat = self.in_stage(id, from)?.seat;
        self.slots[id.index as usize].stage = to;
        self.order.take();
        Some(seat)
    }

    fn vacate(&mut self, id: ListenerId) {
        let next = id.generation.checked_add(1);
        (self.free).extend(next.map(|generation| ListenerId { generation, ..id }));
    }
}
