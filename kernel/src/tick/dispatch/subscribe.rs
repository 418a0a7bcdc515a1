//! Turning the host's closures into listeners.

use std::any::TypeId;
use std::panic::Location;
use std::sync::Arc;

use super::batch_route::each_living;
use super::links::{NewLink, Subject};
use super::seating::{Seat, Tier};
use super::subscriptions::{ListenerEdit, ListenerFacts, MAX_LISTENERS, Topic, WatcherClosure};
use super::targets::{is_gone, is_target_gone};
use super::thunks::{Caller, Thunk, ThunkLoop};
use super::types::{NewListener, NewType};
use super::watchers::Watcher;
use super::{Priority, Topics};
use crate::base::error::Error;
use crate::base::fault::{Culprit, contain};
use crate::base::ids::{ListenerId, ScopeId};
use crate::erased::{Column, Kind, WORD_BYTES};
use crate::event::catalogue::{AnyEvent, Declaration, Member};
use crate::event::raw::{RawEventType, target_in};
use crate::event::{Event, is_batched};
use crate::tick::context::Context;
use crate::tick::core::Core;
use crate::tick::events::{ObjectCreated, ObjectDestroyed};
use crate::tick::meters::Meter;

/// What names a listener in a fault, and the scope that it runs in.
#[derive(Clone, Copy)]
struct ListenerIdentity {
    id: ListenerId,
    location: &'static Location<'static>,
    scope: ScopeId,
}

impl ListenerIdentity {
    fn seat(self, priority: Priority) -> Seat {
        Seat {
            id: self.id,
            priority,
            scope_slot: self.scope.slot(),
            tier: Tier::Exact,
        }
    }

    /// Wraps `listener` so that it runs in its scope and never unwinds.
    #[inline(always)]
    fn guard<W: 'static, A, T: ?Sized>(
        self,
        event: impl AsRef<str> + Send + 'static,
        mut listener: impl FnMut(&mut Context<'_, W, A>, &T) + Send + 'static,
    ) -> impl FnMut(&mut Context<'_, W>, &T) + Send + 'static {
        #[inline(always)]
        move |cx, payload| {
            if let Err(message) = contain(|| listener(&mut cx.enter(self.scope), payload)) {
                cx.core.listener_failed(self, event.as_ref(), message);
            }
        }
    }
}

/// Stands for an event type's name, and has no size.
struct NameOf<E>(std::marker::PhantomData<fn(E)>);

impl<E: Event> AsRef<str> for NameOf<E> {
    fn as_ref(&self) -> &str {
        E::NAME
    }
}

/// A link that gives `listener` the bytes of a run-time type, aligned as that asks.
fn raw_link<W>(
    declaration: &Declaration,
    event_type: RawEventType,
    mut listener: impl FnMut(&mut Context<'_, W>, &[u8]) + Send + 'static,
) -> NewLink<W> {
    let (align, target_offset) = (declaration.align_bytes, declaration.target_offset);
    // Records are aligned only to a word. This has room for one event at any greater alignment.
    let mut scratch = vec![
        0;
        if align > WORD_BYTES {
            event_type.size_bytes() + align
        } else {
            0
        }
    ];
    NewLink::untyped(Subject::raw(event_type), move |cx, event| {
        let Some(event) = event.raw() else {
            return false;
        };
        let mut bytes = event.bytes();
        if is_target_gone(cx.core, target_in(bytes, target_offset)) {
            return false;
        }
        if bytes.as_ptr().addr() & (align - 1) != 0 {
            let start = scratch.as_ptr().addr().wrapping_neg() & (align - 1);
            let aligned = &mut scratch[start..][..bytes.len()];
            aligned.copy_from_slice(bytes);
            bytes = aligned;
        }
        listener(cx, bytes);
        true
    })
}

impl<W> Core<W> {
    pub(super) fn may_call(&self, id: ListenerId) -> bool {
        !self.halted && self.subscriptions.contains(id)
    }
}

impl<W: 'static> Core<W> {
    #[track_caller]
    pub(crate) fn on<A: 'static, E: Event>(
        &mut self,
        scope: ScopeId,
        priority: Priority,
        member: Option<Member>,
        listener: impl FnMut(&mut Context<'_, W, A>, &E) + Send + 'static,
    ) -> ListenerId {
        let who = self.identify_typed(scope, priority, Kind::of::<E>());
        let mut guarded = who.guard(NameOf::<E>(Default::default()), listener);
        let listener = if const { is_batched::<E>() } {
            NewListener::Batch(Box::new(move |cx, column: &mut Column| {
                let events = &*column.as_mut_slice::<E>();
                each_living(cx, (who.id, E::NAME), events, is_gone, &mut guarded);
            }))
        } else {
            let link = NewLink::typed(
                #[inline(always)]
                move |cx: &mut Context<'_, W>, event: &E| {
                    // Only an event with a codec can be relayed, which needs to know by whom.
                    if const { E::DETAILS.codec.is_some() } {
                        cx.core.loops.listener = who.id.index;
                    }
                    guarded(cx, event);
                },
            );
            NewListener::Link(member, link)
        };
        self.install(NewType::of::<E>(), who.seat(priority), listener)
    }

    #[track_caller]
    pub(crate) fn on_batch<A: 'static, E: Event>(
        &mut self,
        scope: ScopeId,
        priority: Priority,
        listener: impl FnMut(&mut Context<'_, W, A>, &[E]) + Send + 'static,
    ) -> ListenerId {
        let who = self.identify_typed(scope, priority, Kind::of::<E>());
        let mut guarded = who.guard(NameOf::<E>(Default::default()), listener);
        let listener = NewListener::Batch(Box::new(move |cx, column: &mut Column| {
            guarded(cx, column.as_mut_slice::<E>());
        }));
        self.install(NewType::of::<E>(), who.seat(priority), listener)
    }

    #[track_caller]
    pub(crate) fn on_raw<A: 'static>(
        &mut self,
        scope: ScopeId,
        event_type: RawEventType,
        priority: Priority,
        listener: impl FnMut(&mut Context<'_, W, A>, &[u8]) + Send + 'static,
    ) -> Result<ListenerId, Error> {
        let declaration = self.vet_raw_listener(scope, event_type)?;
        let name = Arc::<str>::from(declaration.name());
        let who = self.identify(scope, priority, Topic::Raw(event_type.index), &name);
        let link = raw_link(&declaration, event_type, who.guard(name, listener));
        Ok(self.add(
            who.id,
            ListenerEdit::AddRaw(event_type.index, who.seat(priority), link),
        ))
    }

    /// `owned` is dropped with the listener, and until then `C` may be given `host` and `words`.
    #[track_caller]
    pub(crate) fn on_thunk<C: Caller<W>>(
        &mut self,
        scope: ScopeId,
        event_type: RawEventType,
        priority: Priority,
        (host, words, owned): (usize, [usize; 2], impl Send + 'static),
    ) -> Result<ListenerId, Error> {
        let declaration = self.vet_raw_listener(scope, event_type)?;
        let who = self.identify(
            scope,
            priority,
            Topic::Raw(event_type.index),
            declaration.name(),
        );
        let (id, name) = (who.id, Arc::<str>::from(declaration.name()));
        let thunk = Thunk { words, scope, id };
        let link = raw_link(&declaration, event_type, move |cx, bytes| {
            let _kept = &owned;
            C::open(host, cx, |mut caller| {
                thunk.call(&mut caller, bytes);
                thunk.report_any_fault(caller, &name);
            });
        });
        self.add(id, ListenerEdit::AddThunk(thunk, ThunkLoop::of::<C>(host)));
        Ok(self.add(
            who.id,
            ListenerEdit::AddRaw(event_type.index, who.seat(priority), link),
        ))
    }

    fn vet_raw_listener(
        &self,
        scope: ScopeId,
        event_type: RawEventType,
    ) -> Result<Declaration, Error> {
        let declaration = (self.raw_types.get(&event_type.index))
            .filter(|declaration| {
                self.brand.admits(event_type.brand) && declaration.raw_type() == Some(event_type)
            })
            .ok_or(Error::Foreign { what: "event type" })?;
        let audience = self.scopes.get(scope).and_then(|entry| entry.audience);
        if !declaration.is_granted_to(audience) {
            let (name, audience) = (declaration.name().to_owned(), audience.unwrap_or_default());
            return Err(Error::NotGranted { name, audience });
        }
        Error::check_room("listeners", self.subscriptions.len(), MAX_LISTENERS)?;
        Ok(declaration.clone())
    }

    #[track_caller]
    pub(crate) fn on_topics<A>(
        &mut self,
        scope: ScopeId,
        topics: Topics,
        mut listener: impl FnMut(&mut Context<'_, W, A>, AnyEvent<'_>) + Send + 'static,
    ) -> Result<ListenerId, Error> {
        let audience = self.scopes.get(scope).and_then(|entry| entry.audience);
        topics.check(&self.catalogue, audience)?;
        Error::check_room("listeners", self.subscriptions.len(), MAX_LISTENERS)?;
        let who = self.identify(scope, topics.priority, Topic::Watcher(None), "");
        let guarded = move |cx: &mut Context<'_, W>, event: &AnyEvent<'_>| {
            if let Err(message) = contain(|| listener(&mut cx.enter(scope), *event)) {
                cx.core
                    .listener_failed(who, event.declaration().name(), message);
            }
        };
        if let Some(place) = self.subscriptions.watcher(who.id) {
            *place = Some(Box::new(guarded));
        }
        self.announces_objects = true;
        let watcher = Watcher {
            seat: who.seat(topics.priority),
            topics,
            audience,
            types: Vec::new(),
        };
        Ok(self.add(who.id, ListenerEdit::AddWatcher(watcher)))
    }

    pub(crate) fn off(&mut self, subscription: ListenerId) -> bool {
        self.attention = true;
        self.subscriptions.remove(subscription)
    }

    /// What a watcher captured may panic as it is dropped.
    pub(super) fn drop_watcher(&mut self, closure: Option<WatcherClosure<W>>) {
        if let Err(message) = contain(|| drop(closure)) {
            self.fault(Culprit::event("by name or prefix"), message);
        }
    }

    /// The compiler has checked the grant, except in a timer's callback, which knows no audience.
    #[track_caller]
    #[inline(never)]
    fn identify_typed(
        &mut self,
        scope: ScopeId,
        priority: Priority,
        kind: &'static Kind,
    ) -> ListenerIdentity {
        let audience = self.scopes.get(scope).and_then(|entry| entry.audience);
        if kind
            .declaration()
            .is_none_or(|event| event.is_granted_to(audience))
        {
            return self.identify(scope, priority, Topic::Typed(kind), kind.name());
        }
        let (id, location) = (ListenerId::SPENT, Location::caller());
        let (name, audience) = (kind.name().to_owned(), audience.unwrap_or_default());
        let who = ListenerIdentity {
            id,
            location,
            scope,
        };
        self.listener_failed(
            who,
            kind.name(),
            Error::NotGranted { name, audience }.to_string(),
        );
        who
    }

    #[track_caller]
    #[inline(never)]
    fn identify(
        &mut self,
        scope: ScopeId,
        priority: Priority,
        topic: Topic<W>,
        event: &str,
    ) -> ListenerIdentity {
        let (location, meter) = (Location::caller(), Meter::default());
        let facts = ListenerFacts {
            location,
            scope,
            priority,
            meter,
        };
        let id = self
            .subscriptions
            .add(topic, facts)
            .unwrap_or(ListenerId::SPENT);
        let who = ListenerIdentity {
            id,
            location,
            scope,
        };
        if id == ListenerId::SPENT {
            let (what, limit) = ("listeners", MAX_LISTENERS as u64);
            self.listener_failed(who, event, Error::LimitReached { what, limit }.to_string());
        } else if let Some(owner) = scope.unless_root().and_then(|id| self.scopes.get_mut(id)) {
            (owner.listeners).add(id, |other| self.subscriptions.contains(other));
        }
        who
    }

    #[inline(never)]
    fn install(&mut self, new: NewType<W>, seat: Seat, listener: NewListener<W>) -> ListenerId {
        // This cannot wait for the edit, since the running callback may go on to make objects.
        let about_objects = [
            TypeId::of::<ObjectCreated>(),
            TypeId::of::<ObjectDestroyed>(),
        ];
        self.announces_objects |= about_objects.contains(&new.kind.type_id());
        self.add(seat.id, ListenerEdit::AddTyped(new, seat, listener))
    }

    fn add(&mut self, id: ListenerId, edit: ListenerEdit<W>) -> ListenerId {
        if id != ListenerId::SPENT {
            self.subscriptions.edits.push_back(edit);
            self.attention = true;
        }
        id
    }

    #[inline(always)]
    fn listener_failed(&mut self, who: ListenerIdentity, event: &str, message: String) {
        self.report_listener(who.id, Some(who.location), event, message);
    }

    #[cold]
    #[inline(never)]
    pub(super) fn report_listener(
        &mut self,
        subscription: ListenerId,
        location: Option<&'static Location<'static>>,
        event: &str,
        message: String,
    ) {
        let event = event.into();
        if self.fault(
            Culprit::Listener {
                event,
                subscription: crate::base::ids::Subscription(subscription, self.brand),
                location,
            },
            message,
        ) {
            self.off(subscription);
        }
    }
}

impl<W: 'static> Context<'_, W> {
    /// The closure is stored in the core and also borrows it, so it is taken out for the call.
    #[inline(never)]
    pub(super) fn call_watcher(&mut self, id: ListenerId, event: &AnyEvent<'_>) {
        let Some(mut closure) = self.core.subscriptions.watcher(id).and_then(Option::take) else {
            return;
        };
        self.core.loops.listener = id.index;
        closure(self, event);
        match self.core.subscriptions.watcher(id) {
            Some(place) => *place = Some(closure),
            None => self.core.drop_watcher(Some(closure)),
        }
    }
}
