//! The route of a family, which has an array of listeners for each member that has any.

use std::any::Any;
use std::collections::BTreeMap;

use super::listeners::{Listener, Listeners, Seat, Tier, timed};
use super::member_prefixes::MemberPrefixes;
use super::route::{Route, is_gone};
use super::watchers::Watch;
use crate::base::ids::ListenerId;
use crate::erased::Column;
use crate::event::Event;
use crate::event::catalogue::{AnyEvent, Declaration, Member};
use crate::event::envelope::{Envelope, Held, Role};
use crate::tick::context::Context;

pub(super) struct FamilyRoute<W, E> {
    members: BTreeMap<Member, Listeners<W, E>>,
    /// Where each listener of members is.
    members_of: BTreeMap<ListenerId, Vec<Member>>,
    whole: Listeners<W, E>,
    prefixes: MemberPrefixes,
}

impl<W: 'static, E> FamilyRoute<W, E> {
    pub(super) fn new() -> Self {
        Self {
            members: BTreeMap::new(),
            members_of: BTreeMap::new(),
            whole: Listeners::new(),
            prefixes: MemberPrefixes::default(),
        }
    }

    fn array(&mut self, member: Option<Member>, id: ListenerId) -> &mut Listeners<W, E> {
        let Some(member) = member else {
            return &mut self.whole;
        };
        self.members_of.entry(id).or_default().push(member.clone());
        (self.members.entry(member)).or_insert_with(Listeners::new)
    }
}

impl<W: 'static, E: Event> Route<W> for FamilyRoute<W, E> {
    fn listeners(&mut self, member: Option<Member>, id: ListenerId) -> &mut dyn Any {
        self.array(member, id)
    }

    fn watch(&mut self, seat: Seat, _: &Declaration, watch: Watch) {
        let call = move |cx: &mut Context<'_, W>, event: &E| {
            cx.call_watcher(seat.id, AnyEvent::of(event));
        };
        match (watch, seat.tier) {
            (Watch::Whole, Tier::Exact) => self.whole.insert(Listener::new(seat, Box::new(call))),
            (Watch::Whole, Tier::Prefix) => self.prefixes.insert(seat, vec![String::new()]),
            (Watch::Members { names, prefixes }, _) => {
                for member in names {
                    (self.array(Some(member), seat.id)).insert(Listener::new(seat, Box::new(call)));
                }
                if !prefixes.is_empty() {
                    self.prefixes.insert(seat, prefixes);
                }
            }
        }
    }

    fn remove(&mut self, id: ListenerId) {
        for member in self.members_of.remove(&id).into_iter().flatten() {
            if let Some(listeners) = self.members.get_mut(&member) {
                listeners.remove(id);
                if listeners.is_empty() {
                    self.members.remove(&member);
                }
            }
        }
        self.prefixes.remove(id);
        self.whole.remove(id);
    }

    fn is_heard(&self) -> bool {
        !(self.whole.is_empty() && self.members.is_empty() && self.prefixes.is_empty())
    }

    fn deliver_held(
        &mut self,
        cx: &mut Context<'_, W>,
        held: &mut dyn Held,
        envelope: &Envelope,
        _: Option<&mut Column>,
    ) -> bool {
        let Some((event, member)) = held.view().and_then(|any| any.get::<E>().zip(any.member()))
        else {
            return false;
        };
        let arrays = self
            .members
            .get_mut(member)
            .into_iter()
            .chain([&mut self.whole]);
        let mut is_heard = arrays.fold(false, |heard, listeners| {
            heard | listeners.notify_in(envelope.scope, cx, event, &|core| is_gone(core, event))
        });
        if self.prefixes.is_empty() {
            return is_heard;
        }
        for id in self.prefixes.hearers(member.as_str(), envelope.scope) {
            is_heard = true;
            if cx.core.event_stopped || is_gone(cx.core, event) {
                break;
            }
            if cx.core.role != Role::Relays(id.index) && cx.core.may_call(id) {
                timed(cx, id, |cx| cx.call_watcher(id, AnyEvent::of(event)));
            }
        }
        is_heard
    }
}
