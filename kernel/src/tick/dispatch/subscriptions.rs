//! Which listeners exist. Listeners change this table at once, and the chains follow between events.

use std::cell::OnceCell;
use std::cmp::Reverse;
use std::collections::VecDeque;
use std::panic::Location;
use std::sync::Arc;

use super::links::OwnedLink;
use super::reseating::ListenerOrder;
use super::thunks::ThunkLoop;
use super::types::NewType;
use super::watchers::Watcher;
use crate::base::ids::{ListenerId, ScopeId};
use crate::erased::Kind;
use crate::event::catalogue::{AnyEvent, Member};
use crate::tick::context::Context;
use crate::tick::meters::Meter;

pub(super) const MAX_LISTENERS: usize = 1 << 20;

/// A listener's rank: higher ones are called first, and equal ones in the order of subscription.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Priority(pub i32);

/// Listeners by prefix come after all the others.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Tier {
    Exact,
    Prefix,
}

/// A listener's place among those of a type. Lower ones are called first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Seat {
    pub(super) tier: Tier,
    pub(super) priority: Reverse<Priority>,
    /// It rises with each subscription. No two living listeners share one.
    pub(super) number: u64,
    pub(super) id: ListenerId,
    /// Enough to tell its scope, since the listener ends before the slot is reused.
    pub(super) scope_slot: u16,
}

pub(super) type WatcherClosure<W> = Box<dyn FnMut(&mut Context<'_, W>, &AnyEvent<'_>) + Send>;

/// What a listener waits for.
pub(super) enum Topic<W> {
    Typed(&'static Kind),
    Raw(u32),
    /// Any number of types, which share the closure. `None` while that runs.
    Watcher(Option<WatcherClosure<W>>),
}

pub(super) enum ListenerEdit<W> {
    AddTyped(NewType<W>, Option<Member>, OwnedLink<W>),
    /// To the run-time type with this id.
    AddRaw(u32, OwnedLink<W>),
    AddWatcher(Watcher),
    Remove(Topic<W>),
}

pub(super) struct ListenerSlot<W> {
    pub(super) seat: Seat,
    pub(super) location: &'static Location<'static>,
    pub(super) scope: ScopeId,
    pub(super) meter: Meter,
    /// `None` once the listener is removed.
    pub(super) topic: Option<Topic<W>>,
}

pub(crate) struct Subscriptions<W> {
    pub(super) slots: Vec<ListenerSlot<W>>,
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
    pub(super) fn add(
        &mut self,
        topic: Topic<W>,
        scope: ScopeId,
        priority: Priority,
    ) -> Option<ListenerId> {
        let (index, generation) = (self.slots.len() as u32, 1);
        let unused = (self.slots.len() < MAX_LISTENERS).then_some(ListenerId { index, generation });
        let id = self.free.pop().or(unused)?;
        self.added += 1;
        self.order.take();
        let slot = ListenerSlot {
            seat: Seat {
                tier: Tier::Exact,
                priority: Reverse(priority),
                number: self.added,
                id,
                scope_slot: scope.slot(),
            },
            location: Location::caller(),
            scope,
            meter: Meter::default(),
            topic: Some(topic),
        };
        match self.slots.get_mut(id.index as usize) {
            Some(vacant) => *vacant = slot,
            None => self.slots.push(slot),
        }
        Some(id)
    }

    #[inline]
    pub(super) fn get(&self, id: ListenerId) -> Option<&ListenerSlot<W>> {
        (self.slots.get(id.index as usize))
            .filter(|slot| slot.seat.id == id && slot.topic.is_some())
    }

    /// Also for a listener that is removed, until its slot is used again.
    #[inline]
    fn get_mut(&mut self, id: ListenerId) -> Option<&mut ListenerSlot<W>> {
        (self.slots.get_mut(id.index as usize)).filter(|slot| slot.seat.id == id)
    }

    #[inline]
    pub(super) fn watcher(&mut self, id: ListenerId) -> Option<&mut Option<WatcherClosure<W>>> {
        match &mut self.get_mut(id)?.topic {
            Some(Topic::Watcher(closure)) => Some(closure),
            _ => None,
        }
    }

    pub(super) fn meter(&mut self, id: ListenerId) -> Option<&mut Meter> {
        Some(&mut self.get_mut(id)?.meter)
    }

    pub(super) fn remove(&mut self, id: ListenerId) -> bool {
        let Some((seat, Some(topic))) = self.get_mut(id).map(|slot| (slot.seat, slot.topic.take()))
        else {
            return false;
        };
        self.order.take();
        let next = id.generation.checked_add(1);
        (self.free).extend(next.map(|generation| ListenerId { generation, ..id }));
        self.edits.push_back((seat, ListenerEdit::Remove(topic)));
        true
    }
}
