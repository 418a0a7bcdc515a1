//! Adding types, and bringing the arrays of listeners up to date.

use std::mem;
use std::sync::Arc;

use super::Dispatcher;
use super::subscriptions::{ListenerEdit, Seat, Shelved};
use crate::base::error::Error;
use crate::base::fault::Culprit;
use crate::base::ids::ListenerId;
use crate::erased::Kind;
use crate::event::Event;
use crate::event::catalogue::{Declaration, EventSet, Visitor};
use crate::event::envelope::is_wrapper;
use crate::event::raw::{RawEventConfig, RawEventType};
use crate::tick::context::Context;
use crate::tick::core::Core;
use crate::tick::events::{ObjectCreated, ObjectDestroyed};
use crate::tick::hooks::Hooks;

const MAX_RAW_TYPES: usize = 1 << 16;

/// The kind of a type that can be registered and heard.
#[inline(always)]
pub(super) fn kind_of<E: Event>() -> &'static Kind {
    const { assert!(!is_wrapper::<E>(), "name the event inside, not its wrapper") };
    Kind::of::<E>()
}

impl<W: 'static> Visitor for Dispatcher<W> {
    fn visit<E: Event>(&mut self) -> Result<(), Error> {
        if self.types.find(kind_of::<E>()).is_none() {
            self.add_type(Kind::of::<E>(), Declaration::of::<E>());
        }
        Ok(())
    }
}

impl<W: 'static> Dispatcher<W> {
    pub(crate) fn register<S: EventSet>(&mut self, core: &mut Core<W>) -> Result<(), Error> {
        core.catalogue.add::<S>()?;
        S::each(self)
    }

    /// Registers a type for a listener's sake. If another has its name, that is a fault, and both work.
    fn register_anyway(&mut self, core: &mut Core<W>, kind: &'static Kind) -> usize {
        self.types.find(kind).unwrap_or_else(|| {
            let declaration = kind.declaration().expect("a Rust type has one");
            if let Err(error) = core.catalogue.insert(declaration) {
                core.report(Culprit::event(kind.name()), error.to_string());
            }
            self.add_type(kind, declaration)
        })
    }

    pub(crate) fn register_raw(
        &mut self,
        core: &mut Core<W>,
        config: &RawEventConfig,
    ) -> Result<RawEventType, Error> {
        config.check()?;
        Error::check_room("run-time event types", core.raw_types.len(), MAX_RAW_TYPES)?;
        let event_type = RawEventType {
            index: self.types.all.len() as u32,
            size_bytes: config.layout.size() as u32,
            brand: core.brand,
        };
        (core.catalogue).insert(&Declaration::raw(config, event_type))?;
        let declaration = core.catalogue.get(&config.name)?;
        core.raw_types.insert(event_type.index, declaration.clone());
        self.add_type(Kind::RAW, declaration);
        Ok(event_type)
    }

    #[inline(never)]
    fn add_type(&mut self, kind: &'static Kind, declaration: &Declaration) -> usize {
        let id = self.types.add(kind, declaration.clone());
        (self.watchers.values()).for_each(|(seat, it)| it.meet(&mut self.types, id, *seat));
        id
    }

    /// Has bridged types take the whole turn, which forwards them.
    pub(crate) fn expect_bridges(&mut self) {
        if !mem::replace(&mut self.types.has_bridges, true) {
            self.types.choose_ways();
        }
    }

    /// Has ordered listeners called one by one, so that each can be timed, or chains them again.
    pub(crate) fn expect_timing(&mut self, is_timing: bool) {
        if mem::replace(&mut self.types.is_timing, is_timing) != is_timing {
            self.types.choose_ways();
        }
    }

    pub(crate) fn is_heard<E: Event>(&self) -> bool {
        self.is_kind_heard(Kind::of::<E>())
    }

    pub(crate) fn is_kind_heard(&self, kind: &Kind) -> bool {
        (self.types.find(kind)).is_some_and(|id| self.types.all[id].is_heard())
    }

    /// An event's name, or a watcher's topics.
    pub(crate) fn heard_by(&self, id: ListenerId) -> Option<Arc<str>> {
        let type_id = || Some(self.types.listings.get(&id)?.first()?.type_id);
        let topics = (self.watchers.get(&id)).map(|(_, it)| it.topics.in_words().into());
        topics.or_else(|| Some(self.types.all[type_id()?].name.clone()))
    }

    pub(crate) fn heard_types(&self) -> impl Iterator<Item = &Declaration> {
        let types = self.types.all.iter().zip(&self.types.declarations);
        types.filter_map(|(event_type, declaration)| event_type.is_heard().then_some(declaration))
    }

    /// Catches up with what a call into the host has changed. Returns whether the kernel halted.
    #[inline(always)]
    pub(crate) fn attend(&mut self, cx: &mut Context<'_, W>) -> bool {
        cx.core.attention && self.catch_up(cx)
    }

    #[cold]
    #[inline(never)]
    fn catch_up(&mut self, cx: &mut Context<'_, W>) -> bool {
        self.apply_edits(cx.core);
        self.run_timer_cleanups(cx);
        self.end_doomed_scopes(cx);
        self.run_timer_cleanups(cx);
        cx.core.halted
    }

    pub(crate) fn apply_edits(&mut self, core: &mut Core<W>) {
        if !core.subscriptions.edits.is_empty() {
            while let Some((seat, edit)) = core.subscriptions.edits.pop_front() {
                self.apply(core, seat, edit);
            }
            core.announces_objects =
                self.is_heard::<ObjectCreated>() || self.is_heard::<ObjectDestroyed>();
            core.after_listeners_changed(self);
        }
        core.event_stopped = false;
        core.attention = core.halted || core.scopes.has_doomed() || core.timers.has_cleanups_due();
    }

    pub(crate) fn apply(&mut self, core: &mut Core<W>, seat: Seat, edit: ListenerEdit<W>) {
        match edit {
            ListenerEdit::AddTyped(kind, part, link) => {
                let id = self.register_anyway(core, kind);
                self.types.add_listener(id, seat, part, link);
            }
            ListenerEdit::AddById(id, part, link) => self.types.add_listener(id, seat, part, link),
            ListenerEdit::AddWatcher(watcher) => {
                Core::route_own_events(self);
                (0..self.types.all.len()).for_each(|id| watcher.meet(&mut self.types, id, seat));
                self.watchers.insert(seat.id, (seat, watcher));
            }
            ListenerEdit::Shelve(changes) => {
                let shelved = Shelved {
                    id: seat.id,
                    changes,
                    hears: self.heard_by(seat.id).unwrap_or_default(),
                    addition: self.take_out(seat.id),
                };
                self.shelf.push_back(shelved);
            }
            ListenerEdit::Remove => {
                let addition = (self.take_out(seat.id)).or_else(|| {
                    self.shelf
                        .iter_mut()
                        .rfind(|it| it.id == seat.id)?
                        .addition
                        .take()
                });
                let name: &str = match addition {
                    Some(ListenerEdit::AddById(id, ..)) => &self.types.all[id].name,
                    _ => "by name or prefix",
                };
                // What a listener has captured may panic as it is dropped.
                core.discard(|| Culprit::event(name), addition);
            }
        }
    }

    /// Returns what would add the listener again. A watcher's links own nothing of the host's, and are made anew.
    pub(crate) fn take_out(&mut self, id: ListenerId) -> Option<ListenerEdit<W>> {
        let addition = self.types.take_links(id);
        let watcher = self.watchers.remove(&id);
        (watcher.map(|(_, it)| ListenerEdit::AddWatcher(it))).or(addition)
    }
}
