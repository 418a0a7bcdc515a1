//! Adding types, and bringing the arrays of listeners up to date.

use super::Dispatcher;
use super::subscriptions::{ListenerEdit, Seat, Topic};
use super::types::NewType;
use crate::base::error::Error;
use crate::base::fault::Culprit;
use crate::erased::Kind;
use crate::event::Event;
use crate::event::catalogue::{Declaration, EventSet, Visitor};
use crate::event::raw::{RawEventConfig, RawEventType};
use crate::tick::context::Context;
use crate::tick::core::Core;
use crate::tick::events::{ObjectCreated, ObjectDestroyed};
use crate::tick::hooks::Hooks;

impl<W: 'static> Visitor for Dispatcher<W> {
    fn visit<E: Event>(&mut self) -> Result<(), Error> {
        self.id_of(&NewType::of::<E>());
        Ok(())
    }
}

impl<W: 'static> Dispatcher<W> {
    pub(crate) fn register<S: EventSet>(&mut self, core: &mut Core<W>) -> Result<(), Error> {
        core.catalogue.add::<S>()?;
        S::each(self)
    }

    /// Registers a type for a listener's sake. If another has its name, that is a fault, and both work.
    fn register_anyway(&mut self, core: &mut Core<W>, new: &NewType<W>) -> usize {
        if self.types.find(new.kind).is_none()
            && let Err(error) = core.catalogue.insert(new.declaration())
        {
            core.report(Culprit::event(new.kind.name()), error.to_string());
        }
        self.id_of(new)
    }

    #[inline(never)]
    fn id_of(&mut self, new: &NewType<W>) -> usize {
        self.types.find(new.kind).unwrap_or_else(|| {
            let id = self.types.add(new);
            self.show_to_watchers(id);
            id
        })
    }

    pub(crate) fn register_raw(
        &mut self,
        core: &mut Core<W>,
        config: &RawEventConfig,
    ) -> Result<RawEventType, Error> {
        let event_type = self
            .types
            .add_raw(&mut core.catalogue, config, core.brand)?;
        let id = event_type.index as usize;
        (core.raw_types).insert(event_type.index, self.types.declarations[id].clone());
        self.show_to_watchers(id);
        Ok(event_type)
    }

    /// Makes bridged types take the path that forwards them.
    pub(crate) fn expect_bridges(&mut self) {
        self.types.expect_bridges();
    }

    pub(crate) fn is_heard<E: Event>(&self) -> bool {
        self.is_kind_heard(Kind::of::<E>())
    }

    pub(crate) fn is_kind_heard(&self, kind: &Kind) -> bool {
        (self.types.find(kind)).is_some_and(|id| self.types.all[id].is_heard())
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
                match edit {
                    ListenerEdit::AddTyped(new, member, link) => {
                        let id = self.register_anyway(core, &new);
                        self.types.add_listener(id, seat, member, link);
                    }
                    ListenerEdit::AddRaw(id, link) => {
                        self.types.add_listener(id as usize, seat, None, link)
                    }
                    ListenerEdit::AddWatcher(watcher) => self.add_watcher(seat, watcher),
                    ListenerEdit::Remove(topic) => self.remove(core, topic, seat),
                }
            }
            core.announces_objects =
                self.is_heard::<ObjectCreated>() || self.is_heard::<ObjectDestroyed>();
            core.after_listeners_changed(self);
        }
        core.event_stopped = false;
        core.attention = core.halted || core.scopes.has_doomed() || core.timers.has_cleanups_due();
    }

    fn remove(&mut self, core: &mut Core<W>, topic: Topic<W>, seat: Seat) {
        let id = match topic {
            Topic::Typed(kind) => self.types.find(kind),
            Topic::Raw(id) => Some(id as usize),
            Topic::Watcher(closure) => {
                let removed = self.watchers.remove(&seat.number).into_iter();
                for (id, tier) in removed.flat_map(|(_, watcher)| watcher.types) {
                    // A watcher's links own nothing of the host's.
                    let _ = self.types.remove_listener(id, Seat { tier, ..seat });
                }
                return core.drop_watcher(closure);
            }
        };
        if let Some(id) = id
            && let Err(message) = self.types.remove_listener(id, seat)
        {
            core.fault(Culprit::event(&self.types.all[id].name), message);
        }
    }
}
