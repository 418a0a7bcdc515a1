//! The listeners of a family's members. Those of the whole family are its type's own.

use std::collections::HashMap;

use foldhash::fast::FixedState;

use super::hearing::Fate;
use super::links::OwnedLink;
use super::listeners::Listeners;
use super::member_prefixes::MemberPrefixes;
use super::subscriptions::Seat;
use super::targets::is_any_gone;
use crate::base::ids::{ListenerId, ScopeId};
use crate::erased::Held;
use crate::event::catalogue::{AnyEvent, Member};
use crate::tick::context::Context;

pub(super) struct FamilyRoute<W> {
    /// Only members that have listeners. The order of neither map is ever used.
    by_member: HashMap<Member, Listeners<W>, FixedState>,
    members_of: HashMap<ListenerId, Vec<Member>, FixedState>,
    pub(super) prefixes: MemberPrefixes,
}

impl<W: 'static> FamilyRoute<W> {
    pub(super) fn new() -> Self {
        Self {
            by_member: HashMap::default(),
            members_of: HashMap::default(),
            prefixes: MemberPrefixes::default(),
        }
    }

    pub(super) fn insert(&mut self, member: Member, seat: Seat, link: OwnedLink<W>) {
        (self.members_of.entry(seat.id).or_default()).push(member.clone());
        let listeners = self.by_member.entry(member);
        (listeners.or_insert_with(|| Listeners::new(link.subject()))).insert(seat, link);
    }

    pub(super) fn remove(&mut self, seat: Seat) {
        self.prefixes.remove(seat);
        for member in self.members_of.remove(&seat.id).into_iter().flatten() {
            if let Some(listeners) = self.by_member.get_mut(&member) {
                listeners.remove(seat);
                if listeners.is_empty() {
                    self.by_member.remove(&member);
                }
            }
        }
    }

    pub(super) fn move_seats(&mut self, moved: &dyn Fn(Seat) -> Seat) {
        self.prefixes.move_seats(moved);
        (self.by_member.values_mut()).for_each(|listeners| listeners.move_seats(moved));
    }

    pub(super) fn is_heard(&self) -> bool {
        !(self.by_member.is_empty() && self.prefixes.is_empty())
    }

    /// Calls the listeners of the event's member, then those of the `whole` family, then those by prefix.
    #[inline(never)]
    pub(super) fn notify(
        &self,
        whole: &Listeners<W>,
        cx: &mut Context<'_, W>,
        event: &mut Held<'_>,
        scope: Option<ScopeId>,
    ) -> Fate {
        let own = event.view(
            #[inline(always)]
            |event| self.by_member.get(event.member()?),
        );
        let mut fate = (own.flatten()).map_or(Fate::Unheard, |own| own.notify(cx, event, scope));
        fate = fate.max(whole.notify(cx, event, scope));
        if !self.prefixes.is_empty() {
            event.view(
                #[inline(always)]
                |event| fate = fate.max(self.notify_by_prefix(cx, event, scope)),
            );
        }
        fate
    }

    #[inline(always)]
    fn notify_by_prefix(
        &self,
        cx: &mut Context<'_, W>,
        event: AnyEvent<'_>,
        scope: Option<ScopeId>,
    ) -> Fate {
        let mut fate = Fate::Unheard;
        let member = event.member().map_or("", Member::as_str);
        for &Seat { id, .. } in self.prefixes.hearers(member, scope).iter() {
            if cx.core.event_stopped || is_any_gone(cx.core, event) {
                break;
            }
            fate = Fate::Heard;
            cx.call_timed(id, |cx| cx.call_watcher(id, &event));
        }
        fate
    }
}
