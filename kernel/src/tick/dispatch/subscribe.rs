//! Turning the host's closures into listeners.

use std::any::TypeId;
use std::panic::Location;
use std::sync::Arc;

use super::batch_route::each_living;
use super::links::OwnedLink;
use super::subscriptions::{ListenerEdit, MAX_LISTENERS, Topic, WatcherClosure};
use super::targets::{is_gone, is_target_gone};
use super::thunks::{Caller, Thunk, ThunkLoop};
use super::types::NewType;
use super::watchers::Watcher;
use super::{Priority, Topics};
use crate::base::error::Error;
use crate::base::fault::{Culprit, contain};
use crate::base::ids::{ListenerId, ScopeId, Subscription};
use crate::erased::{Column, Kind, WORD_BYTES};
use crate::event::catalogue::{AnyEvent, Declaration, Member};
use crate::event::raw::{RawEventType, target_in};
use crate::event::{Event, is_batched};
use crate::tick::context::Context;
use crate::tick::core::Core;
use crate::tick::events::{ObjectCreated, ObjectDestroyed};

/// What names a listener in a fault, and the scope that it runs in.
#[derive(Clone, Copy)]
struct ListenerIdentity {
    id: ListenerId,
    location: &'static Location<'static>,
    scope: ScopeId,
}

impl ListenerIdentity {
    /// Runs the listener in its scope, and never unwinds.
    #[inline(always)]
    fn run<W: 'static, A>(
        &self,
        cx: &mut Context<'_, W>,
        event: &str,
        listener: impl FnOnce(&mut Context<'_, W, A>),
    ) {
        if let Err(message) = contain(|| listener(&mut cx.enter(self.scope))) {
            (cx.core).report_listener(self.id, Some(self.location), event, message);
        }
    }
}

/// A link that gives `listener` the bytes of a run-time type, aligned as that asks.
fn raw_link<W>(
    (declaration, event_type): (&Declaration, RawEventType),
    mut listener: impl FnMut(&mut Context<'_, W>, &str, &[u8]) + Send + 'static,
) -> OwnedLink<W> {
    let (align, target_offset) = (declaration.align_bytes, declaration.target_offset);
    // Records are aligned only to a word. This has room for one event at any greater alignment.
    let scratch_bytes = usize::from(align > WORD_BYTES) * (event_type.size_bytes() + align);
    let (mut scratch, name) = (vec![0; scratch_bytes], Arc::<str>::from(declaration.name()));
    OwnedLink::untyped(Kind::RAW, Some(event_type), move |cx, event| {
        let mut bytes = event.raw().map_or(&[][..], |event| event.bytes());
        if is_target_gone(cx.core, target_in(bytes, target_offset)) {
            return false;
        }
        if bytes.as_ptr().addr() & (align - 1) != 0 {
            let start = scratch.as_ptr().addr().wrapping_neg() & (align - 1);
            let aligned = &mut scratch[start..][..bytes.len()];
            aligned.copy_from_slice(bytes);
            bytes = aligned;
        }
        listener(cx, &name, bytes);
        true
    })
}

impl<W> Core<W> {
    pub(super) fn may_call(&self, id: ListenerId) -> bool {
        !self.halted && self.subscriptions.get(id).is_some()
    }
}

impl<W: 'static> Core<W> {
    #[track_caller]
    pub(crate) fn on<A: 'static, E: Event>(
        &mut self,
        scope: ScopeId,
        priority: Priority,
        member: Option<Member>,
        mut listener: impl FnMut(&mut Context<'_, W, A>, &E) + Send + 'static,
    ) -> ListenerId {
        let who = self.identify_typed(scope, priority, Kind::of::<E>());
        let link = if const { is_batched::<E>() } {
            OwnedLink::typed(move |cx: &mut Context<'_, W>, column: &Column| {
                each_living(
                    cx,
                    (who.id, E::NAME),
                    column.as_slice::<E>(),
                    is_gone,
                    |cx, event| {
                        who.run(cx, E::NAME, |cx| listener(cx, event));
                    },
                );
            })
        } else {
            OwnedLink::typed(
                #[inline(always)]
                move |cx: &mut Context<'_, W>, event: &E| {
                    // Only an event with a codec can be relayed, which needs to know by whom.
                    if const { E::DETAILS.codec.is_some() } {
                        cx.core.loops.listener = who.id.index;
                    }
                    who.run(cx, E::NAME, |cx| listener(cx, event));
                },
            )
        };
        self.install(who.id, NewType::of::<E>(), member, link)
    }

    #[track_caller]
    pub(crate) fn on_batch<A: 'static, E: Event>(
        &mut self,
        scope: ScopeId,
        priority: Priority,
        mut listener: impl FnMut(&mut Context<'_, W, A>, &[E]) + Send + 'static,
    ) -> ListenerId {
        let who = self.identify_typed(scope, priority, Kind::of::<E>());
        let link = OwnedLink::typed(move |cx: &mut Context<'_, W>, column: &Column| {
            who.run(cx, E::NAME, |cx| listener(cx, column.as_slice()));
        });
        self.install(who.id, NewType::of::<E>(), None, link)
    }

    #[track_caller]
    pub(crate) fn on_raw<A: 'static>(
        &mut self,
        scope: ScopeId,
        event_type: RawEventType,
        priority: Priority,
        mut listener: impl FnMut(&mut Context<'_, W, A>, &[u8]) + Send + 'static,
    ) -> Result<ListenerId, Error> {
        let (who, declaration) = self.identify_raw(scope, priority, event_type)?;
        let link = raw_link((&declaration, event_type), move |cx, name, bytes| {
            who.run(cx, name, |cx| listener(cx, bytes));
        });
        Ok(self.add(who.id, ListenerEdit::AddRaw(event_type.index, link)))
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
        let (who, declaration) = self.identify_raw(scope, priority, event_type)?;
        let thunk = Thunk { words, scope };
        let mut link = raw_link((&declaration, event_type), move |cx, name, bytes| {
            let _kept = &owned;
            let fault = C::open(host, cx, |mut caller| {
                thunk.call(&mut caller, bytes);
                caller.take_fault()
            });
            if let Some(message) = fault {
                cx.core.report_listener(who.id, None, name, message);
            }
        });
        link.thunk =
            ThunkLoop::serves::<C>(&mut self.subscriptions.thunk_loop, host).then_some(thunk);
        Ok(self.add(who.id, ListenerEdit::AddRaw(event_type.index, link)))
    }

    #[track_caller]
    pub(crate) fn on_topics<A>(
        &mut self,
        scope: ScopeId,
        topics: Topics,
        mut listener: impl FnMut(&mut Context<'_, W, A>, AnyEvent<'_>) + Send + 'static,
    ) -> Result<ListenerId, Error> {
        let audience = self.audience_of(scope);
        topics.check(&self.catalogue, audience)?;
        let who = self.identify(scope, topics.priority, Topic::Watcher(None))?;
        if let Some(place) = self.subscriptions.watcher(who.id) {
            *place = Some(Box::new(move |cx, &event| {
                who.run(cx, event.declaration().name(), |cx| listener(cx, event));
            }));
        }
        self.announces_objects = true;
        let watcher = Watcher::new(topics, audience);
        Ok(self.add(who.id, ListenerEdit::AddWatcher(watcher)))
    }

    pub(crate) fn off(&mut self, subscription: ListenerId) -> bool {
        self.attention = true;
        self.subscriptions.remove(subscription)
    }

    /// What a watcher captured may panic as it is dropped.
    pub(super) fn drop_watcher(&mut self, closure: Option<WatcherClosure<W>>) {
        self.discard(|| Culprit::event("by name or prefix"), closure);
    }

    fn audience_of(&self, scope: ScopeId) -> Option<&'static str> {
        self.scopes.get(scope).and_then(|entry| entry.audience)
    }

    fn check_grant(&self, scope: ScopeId, event: &Declaration) -> Result<(), Error> {
        let audience = self.audience_of(scope);
        match event.is_granted_to(audience) {
            true => Ok(()),
            false => Err(Error::NotGranted {
                name: event.name().to_owned(),
                audience: audience.unwrap_or_default(),
            }),
        }
    }

    /// A refusal is a fault. The compiler has checked the grant, except in a timer's callback, which knows no audience.
    #[track_caller]
    #[inline(never)]
    fn identify_typed(
        &mut self,
        scope: ScopeId,
        priority: Priority,
        kind: &'static Kind,
    ) -> ListenerIdentity {
        let identified = match kind
            .declaration()
            .map(|event| self.check_grant(scope, event))
        {
            Some(Err(error)) => Err(error),
            _ => self.identify(scope, priority, Topic::Typed(kind)),
        };
        let (id, location) = (ListenerId::SPENT, Location::caller());
        identified.unwrap_or_else(|error| {
            self.report_listener(id, Some(location), kind.name(), error.to_string());
            ListenerIdentity {
                id,
                location,
                scope,
            }
        })
    }

    #[track_caller]
    fn identify_raw(
        &mut self,
        scope: ScopeId,
        priority: Priority,
        event_type: RawEventType,
    ) -> Result<(ListenerIdentity, Declaration), Error> {
        let declaration = (self.raw_types.get(&event_type.index).cloned())
            .filter(|it| self.brand.admits(event_type.brand) && it.raw_type() == Some(event_type))
            .ok_or(Error::Foreign { what: "event type" })?;
        self.check_grant(scope, &declaration)?;
        let who = self.identify(scope, priority, Topic::Raw(event_type.index))?;
        Ok((who, declaration))
    }

    #[track_caller]
    #[inline(never)]
    fn identify(
        &mut self,
        scope: ScopeId,
        priority: Priority,
        topic: Topic<W>,
    ) -> Result<ListenerIdentity, Error> {
        let (what, limit, location) = ("listeners", MAX_LISTENERS as u64, Location::caller());
        let id = self.subscriptions.add(topic, scope, priority);
        let id = id.ok_or(Error::LimitReached { what, limit })?;
        if let Some(owner) = scope.unless_root().and_then(|id| self.scopes.get_mut(id)) {
            (owner.listeners).add(id, |other| self.subscriptions.get(other).is_some());
        }
        Ok(ListenerIdentity {
            id,
            location,
            scope,
        })
    }

    #[inline(never)]
    fn install(
        &mut self,
        id: ListenerId,
        new: NewType<W>,
        member: Option<Member>,
        link: OwnedLink<W>,
    ) -> ListenerId {
        // This cannot wait for the edit, since the running callback may go on to make objects.
        let about_objects = [
            TypeId::of::<ObjectCreated>(),
            TypeId::of::<ObjectDestroyed>(),
        ];
        self.announces_objects |= about_objects.contains(&new.kind.type_id());
        self.add(id, ListenerEdit::AddTyped(new, member, link))
    }

    fn add(&mut self, id: ListenerId, edit: ListenerEdit<W>) -> ListenerId {
        if let Some(seat) = self.subscriptions.get(id).map(|slot| slot.seat) {
            self.subscriptions.edits.push_back((seat, edit));
            self.attention = true;
        }
        id
    }

    #[cold]
    #[inline(never)]
    pub(super) fn report_listener(
        &mut self,
        id: ListenerId,
        location: Option<&'static Location<'static>>,
        event: &str,
        message: String,
    ) {
        let culprit = Culprit::Listener {
            event: event.into(),
            subscription: Subscription(id, self.brand),
            location,
        };
        if self.fault(culprit, message) {
            self.off(id);
        }
    }
}
