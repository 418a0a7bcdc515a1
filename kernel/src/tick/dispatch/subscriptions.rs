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

/// A listener's place among those of a type. Lower ones are called first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Seat {
    /// Those by prefix come after all the others.
    pub(super) is_by_prefix: bool,
    pub(super) priority: Reverse<Priority>,
    /// It rises with each subscription. No two living listeners share one.
    pub(super) number: u64,
    pub(super) id: ListenerId,
    pub(super) scope: ScopeId,
}

pub(super) enum ListenerEdit<W> {
    AddTyped(&'static Kind, Option<Part>, OwnedLink<W>),
    /// To the run-time type with this id.
    AddRaw(u32, OwnedLink<W>),
    AddWatcher(Watcher<W>),
    Remove,
}

pub(super) struct ListenerSlot {
    pub(super) seat: Seat,
    pub(super) location: &'static Location<'static>,
    pub(super) meter: Meter,
    is_removed: bool,
}

pub(crate) struct Subscriptions<W> {
    pub(super) slots: Vec<ListenerSlot>,
    /// The ids that vacant slots give out next.
    free: Vec<ListenerId>,
    added: u64,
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
            added: 0,
            order: OnceCell::new(),
            thunk_loop: None,
            edits: VecDeque::new(),
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.slots.len() - self.free.len()
    }

    /// `None` at the limit.
    #[track_caller]
    pub(super) fn add(&mut self, scope: ScopeId, priority: Priority) -> Option<ListenerId> {
        let (index, generation) = (self.slots.len() as u32, 1);
        let unused = (self.slots.len() < MAX_LISTENERS).then_some(ListenerId { index, generation });
        let id = self.free.pop().or(unused)?;
        self.added += 1;
        self.order.take();
        let slot = ListenerSlot {
            seat: Seat {
                is_by_prefix: false,
                priority: Reverse(priority),
                number: self.added,
                id,
                scope,
            },
            location: Location::caller(),
            meter: Meter::default(),
            is_removed: false,
        };
        match self.slots.get_mut(id.index as usize) {
            Some(vacant) => *vacant = slot,
            None => self.slots.push(slot),
        }
        Some(id)
    }

    #[inline]
    pub(super) fn get(&self, id: ListenerId) -> Option<&ListenerSlot> {
        (self.slots.get(id.index as usize)).filter(|slot| slot.seat.id == id && !slot.is_removed)
    }

    pub(super) fn living(&self) -> impl Iterator<Item = &ListenerSlot> {
        self.slots.iter().filter(|slot| !slot.is_removed)
    }

    /// Also for a listener that is removed, until its slot is used again.
    pub(super) fn meter(&mut self, id: ListenerId) -> Option<&mut Meter> {
        let slot = self.slots.get_mut(id.index as usize)?;
        (slot.seat.id == id).then_some(&mut slot.meter)
    }

    pub(super) fn remove(&mut self, id: ListenerId) -> bool {
        let Some(&ListenerSlot { seat, .. }) = self.get(id) else {
            return false;
        };
        self.slots[id.index as usize].is_removed = true;
        self.order.take();
        let next = id.generation.checked_add(1);
        (self.free).extend(next.map(|generation| ListenerId { generation, ..id }));
        self.edits.push_back((seat, ListenerEdit::Remove));
        true
    }
}
