//! The route of a family, which has an array of listeners for each member that has any.

use super::listeners::{AnyClosure, Listeners, timed};
use super::member_arrays::MemberArrays;
use super::member_prefixes::MemberPrefixes;
use super::route::{Route, is_gone};
use super::seating::{Seat, Tier};
use super::watchers::Watch;
use crate::base::ids::ListenerId;
use crate::erased::Column;
use crate::event::Event;
use crate::event::catalogue::{AnyEvent, Declaration, Member};
use crate::event::envelope::{Envelope, Held, Role};
use crate::tick::context::Context;

pub(super) struct FamilyRoute<W, E> {
    members: MemberArrays,
    arrays: Vec<Listeners<W, E>>,
    whole: Listeners<W, E>,
    prefixes: MemberPrefixes,
}

impl<W: 'static, E> FamilyRoute<W, E> {
    pub(super) fn new() -> Self {
        Self {
            members: MemberArrays::default(),
            arrays: Vec::new(),
            whole: Listeners::new(),
            prefixes: MemberPrefixes::default(),
        }
    }

    fn array(&mut self, member: Option<Member>, id: ListenerId) -> &mut Listeners<W, E> {
        let Some(member) = member else {
            return &mut self.whole;
        };
        let index = self.members.join(member, id);
        if index == self.arrays.len() {
            self.arrays.push(Listeners::new());
        }
        &mut self.arrays[index]
    }
}

impl<W: 'static, E: Event> Route<W> for FamilyRoute<W, E> {
    fn add(&mut self, member: Option<Member>, seat: Seat, closure: AnyClosure) {
        self.array(member, seat.id)
            .insert(seat, closure.into_closure());
    }

    fn watch(&mut self, seat: Seat, _: &Declaration, watch: Watch) {
        let call = move |cx: &mut Context<'_, W>, event: &E| {
            cx.call_watcher(seat.id, AnyEvent::of(event));
        };
        match (watch, seat.tier) {
            (Watch::Whole, Tier::Exact) => self.whole.insert(seat, Box::new(call)),
            (Watch::Whole, Tier::Prefix) => self.prefixes.insert(seat, vec![String::new()]),
            (Watch::Members { names, prefixes }, _) => {
                for member in names {
                    (self.array(Some(member), seat.id)).insert(seat, Box::new(call));
                }
                if !prefixes.is_empty() {
                    self.prefixes.insert(seat, prefixes);
                }
            }
        }
    }

    fn remove(&mut self, id: ListenerId) {
        self.members.leave(id, &mut |index| {
            self.arrays[index].remove(id);
            self.arrays[index].is_empty()
        });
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
        let mut is_heard = (self.members.find(member))
            .is_some_and(|index| self.arrays[index].notify_in(envelope.scope, cx, event, is_gone));
        is_heard |= self.whole.notify_in(envelope.scope, cx, event, is_gone);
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
