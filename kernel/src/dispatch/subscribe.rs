//! Turning the host's closures into listeners.

use std::panic::Location;
use std::sync::Arc;

use super::listeners::Listener;
use super::route::{OrderedCall, is_gone};
use super::subscriptions::{Edit, Install, MAX_LISTENERS, Topic};
use super::{Priority, Subscription};
use crate::core_state::Core;
use crate::erased::Kind;
use crate::event::is_batched;
use crate::fault::contain;
use crate::{Context, Culprit, Error, Event, RawEventType};

/// What names a listener in a fault.
#[derive(Clone, Copy)]
struct Identity {
    id: Subscription,
    location: &'static Location<'static>,
}

impl<W: 'static> Core<W> {
    #[track_caller]
    pub(crate) fn on<E: Event>(
        &mut self,
        priority: Priority,
        mut listener: impl FnMut(&mut Context<'_, W>, &E) + Send + 'static,
    ) -> Subscription {
        let who = self.identify(Topic::Typed(Kind::of::<E>()), E::NAME);
        let mut guarded = move |cx: &mut Context<'_, W>, event: &E| {
            if let Err(message) = contain(|| listener(cx, event)) {
                cx.core.listener_failed(who, E::NAME, message);
            }
        };
        if const { !is_batched::<E>() } {
            return self.install::<E, E>(Listener::new(
                who.id,
                priority,
                Box::new(OrderedCall(guarded)),
            ));
        }
        // The loop is inside the boxed call, where the listener inlines into it.
        let each = move |cx: &mut Context<'_, W>, events: &[E]| {
            for event in events {
                if is_gone(cx.core, event) {
                    cx.core.counts.events_skipped += 1;
                    continue;
                }
                guarded(cx, event);
                if cx.core.attention && !cx.core.may_call(who.id) {
                    break;
                }
            }
        };
        self.install::<E, [E]>(Listener::new(who.id, priority, Box::new(each)))
    }

    #[track_caller]
    pub(crate) fn on_batch<E: Event>(
        &mut self,
        priority: Priority,
        mut listener: impl FnMut(&mut Context<'_, W>, &[E]) + Send + 'static,
    ) -> Subscription {
        let who = self.identify(Topic::Typed(Kind::of::<E>()), E::NAME);
        let guarded = move |cx: &mut Context<'_, W>, events: &[E]| {
            if let Err(message) = contain(|| listener(cx, events)) {
                cx.core.listener_failed(who, E::NAME, message);
            }
        };
        self.install::<E, [E]>(Listener::new(who.id, priority, Box::new(guarded)))
    }

    #[track_caller]
    pub(crate) fn on_raw(
        &mut self,
        event_type: RawEventType,
        name: Arc<str>,
        priority: Priority,
        mut listener: impl FnMut(&mut Context<'_, W>, &[u8]) + Send + 'static,
    ) -> Subscription {
        let who = self.identify(Topic::Raw(event_type.index), &name);
        let guarded = move |cx: &mut Context<'_, W>, bytes: &[u8]| {
            if let Err(message) = contain(|| listener(cx, bytes)) {
                cx.core.listener_failed(who, &name, message);
            }
        };
        let listener = Listener::new(who.id, priority, Box::new(guarded));
        self.add(
            who.id,
            Box::new(move |dispatcher| {
                (dispatcher.types).add_listener(event_type.index as usize, listener);
                Ok(())
            }),
        );
        who.id
    }

    pub(crate) fn off(&mut self, subscription: Subscription) -> bool {
        self.attention = true;
        self.subscriptions.remove(subscription)
    }

    pub(super) fn may_call(&self, id: Subscription) -> bool {
        !self.halted && self.subscriptions.contains(id)
    }

    #[track_caller]
    #[inline(never)]
    fn identify(&mut self, topic: Topic, event: &str) -> Identity {
        let id = self.subscriptions.add(topic).unwrap_or(Subscription::SPENT);
        let who = Identity {
            id,
            location: Location::caller(),
        };
        if id == Subscription::SPENT {
            let (what, limit) = ("listeners", MAX_LISTENERS as u64);
            self.listener_failed(who, event, Error::LimitReached { what, limit }.to_string());
        }
        who
    }

    #[inline(never)]
    fn install<E: Event, T: ?Sized + 'static>(&mut self, listener: Listener<W, T>) -> Subscription {
        let id = listener.id;
        self.add(
            id,
            Box::new(|dispatcher| {
                let (index, name_is_free) = dispatcher.types.register::<E>();
                dispatcher.types.add_listener(index, listener);
                name_is_free.map_err(|error| (E::NAME, error))
            }),
        );
        id
    }

    fn add(&mut self, id: Subscription, install: Install<W>) {
        if id != Subscription::SPENT {
            self.subscriptions.edits.push_back(Edit::Add(install));
            self.attention = true;
        }
    }

    #[cold]
    #[inline(never)]
    fn listener_failed(&mut self, who: Identity, event: &str, message: String) {
        let culprit = Culprit::Listener {
            event: event.into(),
            subscription: who.id,
            location: Some(who.location),
        };
        if self.fault(culprit, message) {
            self.off(who.id);
        }
    }
}
