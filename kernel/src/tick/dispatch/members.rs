//! The listeners that want only some of a family's members. Those of the whole family are its type's own.
#![allow(unsafe_code)]

use std::cell::RefCell;

use super::Map;
use super::chain::{Chain, Fate};
use super::links::{Link, OwnedLink};
use super::listeners::Listeners;
use super::subscriptions::Seat;
use crate::base::ids::ScopeId;
use crate::erased::Held;
use crate::event::catalogue::Member;
use crate::tick::context::Context;

/// Some of a family's members.
#[derive(Clone)]
pub(crate) enum Part {
    Member(Member),
    /// Those that start with these words. The empty prefix covers all.
    Prefix(String),
}

/// Only parts that have listeners are here.
pub(super) struct Members<W> {
    by_member: Map<Member, Listeners<W>>,
    by_prefix: Map<String, Listeners<W>>,
    /// A bit for each length that a prefix has had, which spares most look-ups.
    lengths: u64,
    /// How many links `by_prefix` has in all.
    prefix_links: usize,
    /// The chain of the listeners by prefix, made anew for each event. It has room for all, so delivery does not allocate.
    merged: RefCell<Vec<Link<W>>>,
}

impl<W> Default for Members<W> {
    fn default() -> Self {
        Self {
            by_member: Map::default(),
            by_prefix: Map::default(),
            lengths: 0,
            prefix_links: 0,
            merged: RefCell::default(),
        }
    }
}

impl<W> Members<W> {
    pub(super) fn is_empty(&self) -> bool {
        self.by_member.is_empty() && self.by_prefix.is_empty()
    }

    pub(super) fn insert(&mut self, part: Part, seat: Seat, link: OwnedLink<W>) {
        let listeners = match part {
            Part::Member(member) => self.by_member.entry(member).or_default(),
            Part::Prefix(prefix) => {
                self.lengths |= 1_u64.rotate_left(prefix.len() as u32);
                self.prefix_links += 1;
                self.merged.get_mut().reserve(self.prefix_links);
                self.by_prefix.entry(prefix).or_default()
            }
        };
        listeners.insert(seat, link);
    }

    pub(super) fn remove(&mut self, part: &Part, seat: Seat) -> Option<OwnedLink<W>> {
        let listeners = match part {
            Part::Member(member) => self.by_member.get_mut(member)?,
            Part::Prefix(prefix) => {
                self.prefix_links -= 1;
                self.by_prefix.get_mut(prefix)?
            }
        };
        let link = listeners.remove(seat);
        match part {
            _ if !listeners.is_empty() => {}
            Part::Member(member) => drop(self.by_member.remove(member)),
            Part::Prefix(prefix) => drop(self.by_prefix.remove(prefix)),
        }
        link
    }

    /// The listeners of the event's own member, which come first.
    #[inline(always)]
    pub(super) fn chain(
        &self,
        event: &mut Held<'_>,
        scope: Option<ScopeId>,
    ) -> Option<Chain<'_, W>> {
        let listeners = event.view(
            #[inline(always)]
            |event| self.by_member.get(event.member()?),
        );
        listeners??.chain(scope)
    }

    /// Calls the listeners by prefix, which come last.
    ///
    /// # Safety
    /// The event is of this family.
    #[inline(always)]
    pub(super) unsafe fn call_by_prefix(
        &self,
        cx: &mut Context<'_, W>,
        event: &mut Held<'_>,
        scope: Option<ScopeId>,
    ) -> Fate {
        if self.by_prefix.is_empty() {
            return Fate::Unheard;
        }
        let merged = &mut *self.merged.borrow_mut();
        merged.clear();
        event.view(|event| {
            self.find_by_prefix(event.member().map_or("", Member::as_str), scope, merged)
        });
        merged
            .sort_unstable_by_key(|link| cx.core.subscriptions.slots[link.id.index as usize].seat);
        merged.dedup_by_key(|link| link.id);
        let (first_call, links) = (merged.first().map(|link| link.call), &*merged);
        let chain = first_call.map(|first_call| Chain { first_call, links });
        // SAFETY: the links are of the event's family, and their owners are borrowed with `self`.
        unsafe { Chain::call::<false>(chain, cx, event) }
    }

    /// Members are not declared, so each event looks up the starts of its own name.
    #[inline(never)]
    fn find_by_prefix(&self, member: &str, scope: Option<ScopeId>, found: &mut Vec<Link<W>>) {
        // As in `is_within`, a dot ends a word only if something follows it.
        let is_word_end =
            |&end: &usize| end == 0 || matches!(member.as_bytes()[end..], [] | [b'.', _, ..]);
        let may_be_known = |&end: &usize| self.lengths.rotate_right(end as u32) & 1 != 0;
        for end in (0..=member.len()).filter(may_be_known).filter(is_word_end) {
            if let Some(listeners) = self.by_prefix.get(&member[..end]) {
                found.extend(listeners.links(scope).iter().map(|link| Link { ..*link }));
            }
        }
    }
}
