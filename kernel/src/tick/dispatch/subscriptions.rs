//! Which listeners exist. Listeners change this table at once, and the arrays follow between events.

use std::collections::VecDeque;
use std::panic::Location;

use super::links::NewLink;
use super::seating::Seat;
use super::thunks::{Thunk, ThunkLoop};
use super::types::{NewListener, NewType};
use super::watchers::Watcher;
use crate::base::ids::{ListenerId, ScopeId};
use crate::erased::Kind;
use crate::event::catalogue::AnyEvent;
use crate::tick::context::Context;
use crate::tick::meters::Meter;

pub(super) const MAX_LISTENERS: usize = 1 << 20;

/// A listener's rank: higher ones are called first, and equal ones in the order of subscription.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Priority(pub i32);

pub(super) type WatcherClosure<W> = Box<dyn FnMut(&mut Context<'_, W>, &AnyEvent<'_>) + Send>;

/// What a listener waits for.
pub(super) enum Topic<W> {
    Typed(&'static Kind),
    Raw(u32),
    /// Any number of types, which share the closure. `None` while that runs.
    Watcher(Option<WatcherClosure<W>>),
}

pub(super) enum ListenerEdit<W> {
    AddTyped(NewType<W>, Seat, NewListener<W>),
    /// To the run-time type with this id.
    AddRaw(u32, Seat, NewLink<W>),
    /// It comes before the link of the same listener.
    AddThunk(Thunk, ThunkLoop<W>),
    AddWatcher(Watcher),
    Remove(Topic<W>, ListenerId),
}

/// What observers are told of a listener.
#[derive(Clone, Copy)]
pub(super) struct ListenerFacts {
    pub(super) location: &'static Location<'static>,
    pub(super) scope: ScopeId,
    pub(super) priority: Priority,
    pub(super) meter: Meter,
}

struct ListenerSlot<W> {
    generation: u32,
    facts: ListenerFacts,
    topic: Option<Topic<W>>,
}

pub(crate) struct Subscriptions<W> {
    slots: Vec<ListenerSlot<W>>,
    free: Vec<u32>,
    pub(super) edits: VecDeque<ListenerEdit<W>>,
}

impl<W> Subscriptions<W> {
    pub(crate) fn new() -> Self {
        Self {
            slots: Vec::new(),
            free: Vec::new(),
            edits: VecDeque::new(),
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.slots.len() - self.free.len()
    }

    pub(super) fn watcher(&mut self, id: ListenerId) -> Option<&mut Option<WatcherClosure<W>>> {
        let slot = self.slots.get_mut(id.index as usize)?;
        match &mut slot.topic {
            Some(Topic::Watcher(closure)) if slot.generation == id.generation => Some(closure),
            _ => None,
        }
    }

    /// `None` at the limit.
    pub(super) fn add(&mut self, topic: Topic<W>, facts: ListenerFacts) -> Option<ListenerId> {
        if self.free.is_empty() && self.slots.len() == MAX_LISTENERS {
            return None;
        }
        let index = self.free.pop().unwrap_or_else(|| {
            let (generation, topic) = (1, None);
            self.slots.push(ListenerSlot {
                generation,
                facts,
                topic,
            });
            self.slots.len() as u32 - 1
        });
        let slot = &mut self.slots[index as usize];
        slot.topic = Some(topic);
        slot.facts = facts;
        let generation = slot.generation;
        Some(ListenerId { index, generation })
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (ListenerId, &Topic<W>)> {
        (0..).zip(&self.slots).filter_map(|(index, slot)| {
            let generation = slot.generation;
            Some((ListenerId { index, generation }, slot.topic.as_ref()?))
        })
    }

    pub(super) fn facts(&self, id: ListenerId) -> Option<&ListenerFacts> {
        self.contains(id)
            .then(|| &self.slots[id.index as usize].facts)
    }

    pub(super) fn meter(&mut self, id: ListenerId) -> Option<&mut Meter> {
        self.contains(id)
            .then(|| &mut self.slots[id.index as usize].facts.meter)
    }

    pub(super) fn contains(&self, id: ListenerId) -> bool {
        (self.slots.get(id.index as usize))
            .is_some_and(|slot| slot.generation == id.generation && slot.topic.is_some())
    }

    pub(super) fn remove(&mut self, id: ListenerId) -> bool {
        let slot = self.slots.get_mut(id.index as usize);
        let Some(slot) = slot.filter(|slot| slot.generation == id.generation) else {
            return false;
        };
        let Some(topic) = slot.topic.take() else {
            return false;
        };
        if let Some(generation) = slot.generation.checked_add(1) {
            slot.generation = generation;
            self.free.push(id.index);
        }
        self.edits.push_back(ListenerEdit::Remove(topic, id));
        true
    }
}
