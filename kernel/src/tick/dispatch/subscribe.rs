//! Turning the host's closures into listeners.

use std::cell::RefCell;
use std::panic::Location;
use std::rc::Rc;

use super::batches::each_living;
use super::links::OwnedLink;
use super::members::Part;
use super::registration::kind_of;
use super::subscriptions::{ListenerEdit, MAX_LISTENERS, Stage};
use super::targets::{has_gone, is_gone};
use super::thunks::{Caller, Thunk, ThunkLoop};
use super::watchers::{Shared, Watcher, not_granted};
use super::{Priority, Topics};
use crate::base::error::Error;
use crate::base::fault::{Culprit, contain};
use crate::base::ids::{ListenerId, ScopeId, Subscription};
use crate::erased::{Kind, WORD_BYTES};
use crate::event::catalogue::{AnyEvent, Declaration, Member};
use crate::event::raw::RawEventType;
use crate::event::{Event, is_batched};
use crate::tick::context::Context;
use crate::tick::core::Core;
use crate::tick::events::{ObjectCreated, ObjectDestroyed};

/// What names a listener in a fault, and the scope that it runs in.
#[derive(Clone, Copy)]
struct Identity {
    id: ListenerId,
    location: &'static Location<'static>,
    scope: ScopeId,
}

impl Identity {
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

impl<W: 'static> Core<W> {
    #[track_caller]
    pub(crate) fn on<A: 'static, E: Event>(
        &mut self,
        scope: ScopeId,
        priority: Priority,
        member: Option<Member>,
        mut listener: impl FnMut(&mut Context<'_, W, A>, &E) + Send + 'static,
    ) -> ListenerId {
        let Some(who) = self.identify_typed(scope, priority, Kind::of::<E>()) else {
            return ListenerId::SPENT;
        };
        let link = if const { is_batched::<E>() } {
            OwnedLink::for_slices(has_gone::<W, E>, move |cx, column| {
                let call =
                    |cx: &mut Context<'_, W>, event| who.run(cx, E::NAME, |cx| listener(cx, event));
                each_living(cx, (who.id, E::NAME), column.as_slice::<E>(), is_gone, call);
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
        self.install(who.id, kind_of::<E>(), member, link)
    }

    #[track_caller]
    pub(crate) fn on_batch<A: 'static, E: Event>(
        &mut self,
        scope: ScopeId,
        priority: Priority,
        mut listener: impl FnMut(&mut Context<'_, W, A>, &[E]) + Send + 'static,
    ) -> ListenerId {
        let Some(who) = self.identify_typed(scope, priority, Kind::of::<E>()) else {
            return ListenerId::SPENT;
        };
        let link = OwnedLink::for_slices(has_gone::<W, E>, move |cx, column| {
            who.run(cx, E::NAME, |cx| listener(cx, column.as_slice()));
        });
        self.install(who.id, kind_of::<E>(), None, link)
    }

    #[track_caller]
    pub(crate) fn on_raw<A: 'static>(
        &mut self,
        scope: ScopeId,
        event_type: RawEventType,
        priority: Priority,
        mut listener: impl FnMut(&mut Context<'_, W, A>, &[u8]) + Send + 'static,
    ) -> Result<ListenerId, Error> {
        let hear = move |cx: &mut Context<'_, W>, who: &Identity, name: &str, bytes: &[u8]| {
            who.run(cx, name, |cx| listener(cx, bytes));
        };
        self.on_bytes(scope, event_type, priority, None, hear)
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
        let thunk = Thunk { words, scope };
        let served =
            ThunkLoop::serves::<C>(&mut self.subscriptions.thunk_loop, host).then_some(thunk);
        let hear = move |cx: &mut Context<'_, W>, who: &Identity, name: &str, bytes: &[u8]| {
            let _kept = &owned;
            let fault = C::open(host, cx, |mut caller| {
                thunk.call(&mut caller, bytes);
                caller.take_fault()
            });
            if let Some(message) = fault {
                cx.core.report_listener(who.id, None, name, message);
            }
        };
        self.on_bytes(scope, event_type, priority, served, hear)
    }

    /// Gives `listener` the name and the bytes of a run-time type, aligned as that asks.
    #[track_caller]
    fn on_bytes(
        &mut self,
        scope: ScopeId,
        event_type: RawEventType,
        priority: Priority,
        thunk: Option<Thunk>,
        mut listener: impl FnMut(&mut Context<'_, W>, &Identity, &str, &[u8]) + Send + 'static,
    ) -> Result<ListenerId, Error> {
        let declaration = (self.raw_types.get(&event_type.index).cloned())
            .filter(|it| self.brand.admits(event_type.brand) && it.raw_type() == Some(event_type))
            .ok_or(Error::Foreign { what: "event type" })?;
        let who = self.identify(scope, priority, Some(&declaration))?;
        // Records are aligned only to a word. This has room for one event at any greater alignment.
        let align = declaration.align_bytes;
        let mut scratch =
            vec![0; usize::from(align > WORD_BYTES) * (event_type.size_bytes() + align)];
        let mut link = OwnedLink::untyped(
            Kind::RAW,
            declaration,
            #[inline(always)]
            move |cx, event| {
                let mut bytes = event.raw_bytes().unwrap_or_default();
                if bytes.as_ptr().addr() & (align - 1) != 0 {
                    let start = scratch.as_ptr().addr().wrapping_neg() & (align - 1);
                    let aligned = &mut scratch[start..][..bytes.len()];
                    aligned.copy_from_slice(bytes);
                    bytes = aligned;
                }
                listener(cx, &who, event.declaration().name(), bytes);
            },
        );
        link.thunk = thunk;
        let addition = ListenerEdit::AddById(event_type.index as usize, None, link);
        Ok(self.edit(who.id, addition))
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
        let who = self.identify(scope, topics.priority, None)?;
        let listener = move |cx: &mut Context<'_, W>, event: AnyEvent<'_>| {
            cx.core.loops.listener = who.id.index;
            who.run(cx, event.declaration().name(), |cx| listener(cx, event));
        };
        self.announces_objects = true;
        let watcher = Watcher {
            topics,
            audience,
            listener: Shared(Rc::new(RefCell::new(listener))),
        };
        Ok(self.edit(who.id, ListenerEdit::AddWatcher(watcher)))
    }

    /// One that is shelved will not come back.
    pub(crate) fn off(&mut self, id: ListenerId) -> bool {
        self.attention = true;
        if (self.subscriptions.pass(id, Stage::Shelved, Stage::Removed)).is_some() {
            self.edit(id, ListenerEdit::Remove);
        }
        let was_living = (self.subscriptions.pass(id, Stage::Living, Stage::Removed)).is_some();
        if was_living {
            self.edit(id, ListenerEdit::Remove);
            self.subscriptions.vacate(id);
        }
        was_living
    }

    /// Removes a listener so that a rollback can bring it back.
    pub(crate) fn shelve(&mut self, id: ListenerId) -> bool {
        let was_living = (self.subscriptions.pass(id, Stage::Living, Stage::Shelved)).is_some();
        if was_living {
            self.edit(id, ListenerEdit::Shelve(self.subscriptions.changes));
        }
        was_living
    }

    /// Has the listener end with the scope.
    pub(crate) fn give_listener(&mut self, id: ListenerId, scope: ScopeId) {
        if let Some(owner) = scope.unless_root().and_then(|id| self.scopes.get_mut(id)) {
            let is_live = |other| self.subscriptions.stage(other) != Stage::Removed;
            owner.listeners.add(id, is_live);
        }
    }

    fn audience_of(&self, scope: ScopeId) -> Option<&'static str> {
        self.scopes.get(scope).and_then(|entry| entry.audience)
    }

    /// A refusal is a fault. The compiler has checked the grant, except in a timer's callback, which knows no audience.
    #[track_caller]
    #[inline(never)]
    fn identify_typed(
        &mut self,
        scope: ScopeId,
        priority: Priority,
        kind: &'static Kind,
    ) -> Option<Identity> {
        let (id, location) = (ListenerId::SPENT, Some(Location::caller()));
        self.identify(scope, priority, kind.declaration())
            .map_err(|error| self.report_listener(id, location, kind.name(), error.to_string()))
            .ok()
    }

    /// The event, if it is given, must be granted to the scope.
    #[track_caller]
    #[inline(never)]
    fn identify(
        &mut self,
        scope: ScopeId,
        priority: Priority,
        event: Option<&Declaration>,
    ) -> Result<Identity, Error> {
        let audience = self.audience_of(scope);
        if let Some(event) = event.filter(|event| !event.is_granted_to(audience)) {
            return Err(not_granted(event.name(), audience));
        }
        let (what, limit, location) = ("listeners", MAX_LISTENERS as u64, Location::caller());
        let id = self.subscriptions.add(scope, priority, self.is_stepping);
        let id = id.ok_or(Error::LimitReached { what, limit })?;
        self.give_listener(id, scope);
        Ok(Identity {
            id,
            location,
            scope,
        })
    }

    #[inline(never)]
    fn install(
        &mut self,
        id: ListenerId,
        kind: &'static Kind,
        member: Option<Member>,
        link: OwnedLink<W>,
    ) -> ListenerId {
        // This cannot wait for the edit, since the running callback may go on to make objects.
        self.announces_objects |= kind.is::<ObjectCreated>() || kind.is::<ObjectDestroyed>();
        let part = member.map(Part::Member);
        self.edit(id, ListenerEdit::AddTyped(kind, part, link))
    }

    /// The listener has its slot.
    pub(crate) fn edit(&mut self, id: ListenerId, edit: ListenerEdit<W>) -> ListenerId {
        let seat = self.subscriptions.seat(id);
        self.subscriptions.edits.push_back((seat, edit));
        self.attention = true;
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
