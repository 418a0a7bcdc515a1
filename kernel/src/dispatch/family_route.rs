//! The route of a family, which has an array of listeners for each member that has any.

use std::any::Any;
use std::collections::BTreeMap;

use super::listeners::{Listener, Listeners, Seat, Tier};
use super::route::{Route, is_gone};
use super::watchers::Watch;
use crate::envelope::{Envelope, Held};
use crate::erased::Column;
use crate::names::is_within;
use crate::{AnyEvent, Context, Declaration, Event, Member, Subscription};

pub(super) struct FamilyRoute<W, E> {
    members: BTreeMap<Member, Listeners<W, E>>,
    /// Where each listener of members is.
    members_of: BTreeMap<Subscription, Vec<Member>>,
    whole: Listeners<W, E>,
}

impl<W: 'static, E> FamilyRoute<W, E> {
    pub(super) fn new() -> Self {
        Self {
            members: BTreeMap::new(),
            members_of: BTreeMap::new(),
            whole: Listeners::new(),
        }
    }

    fn array(&mut self, member: Option<Member>, id: Subscription) -> &mut Listeners<W, E> {
        let Some(member) = member else {
            return &mut self.whole;
        };
        self.members_of.entry(id).or_default().push(member.clone());
        (self.members.entry(member)).or_insert_with(Listeners::new)
    }
}

impl<W: 'static, E: Event> Route<W> for FamilyRoute<W, E> {
    fn listeners(&mut self, member: Option<Member>, id: Subscription) -> &mut dyn Any {
        self.array(member, id)
    }

    fn watch(&mut self, seat: Seat, _: &Declaration, watch: Watch) {
        let call = move |cx: &mut Context<'_, W>, event: &E| {
            cx.call_watcher(seat.id, AnyEvent::of(event));
        };
        let Watch::Members { names, prefixes } = watch else {
            return self.whole.insert(Listener::new(seat, Box::new(call)));
        };
        for member in names {
            (self.array(Some(member), seat.id)).insert(Listener::new(seat, Box::new(call)));
        }
        if prefixes.is_empty() {
            return;
        }
        // Members are not declared, so which lie below a prefix is known only as they come.
        let call_if_within = move |cx: &mut Context<'_, W>, event: &E| {
            let member = AnyEvent::of(event).member().map_or("", Member::as_str);
            if prefixes.iter().any(|prefix| is_within(member, prefix)) {
                call(cx, event);
            }
        };
        let tier = Tier::Prefix;
        (self.whole).insert(Listener::new(
            Seat { tier, ..seat },
            Box::new(call_if_within),
        ));
    }

    fn remove(&mut self, id: Subscription) {
        for member in self.members_of.remove(&id).into_iter().flatten() {
            if let Some(listeners) = self.members.get_mut(&member) {
                listeners.remove(id);
                if listeners.is_empty() {
                    self.members.remove(&member);
                }
            }
        }
        self.whole.remove(id);
    }

    fn is_heard(&self) -> bool {
        !(self.whole.is_empty() && self.members.is_empty())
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
        arrays.fold(false, |heard, listeners| {
            heard | listeners.notify_in(envelope.scope, cx, event, &|core| is_gone(core, event))
        })
    }
}
