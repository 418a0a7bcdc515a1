//! One family's listeners by prefix. Members are not declared, so each event looks up the starts of its own name.

use std::cell::{RefCell, RefMut};
use std::collections::{BTreeMap, HashMap};

use foldhash::fast::FixedState;

use super::subscriptions::{Seat, Tier};
use crate::base::ids::{ListenerId, ScopeId};

#[derive(Default)]
pub(super) struct MemberPrefixes {
    /// Each prefix's listeners, by their scopes' slots and their numbers. No inner map is empty. The empty prefix covers
    /// all members.
    by_prefix: HashMap<String, BTreeMap<(u16, u64), Seat>, FixedState>,
    by_id: HashMap<ListenerId, Vec<String>>,
    /// A bit for each length that a prefix has had, which spares most look-ups.
    lengths: u64,
    /// How many entries the inner maps have in all.
    listings: usize,
    /// The listeners of the event that is being delivered. It has room for all, so delivery does not allocate.
    hearers: RefCell<Vec<Seat>>,
}

impl MemberPrefixes {
    pub(super) fn is_empty(&self) -> bool {
        self.by_id.is_empty()
    }

    pub(super) fn insert(&mut self, seat: Seat, prefixes: Vec<String>) {
        let tier = Tier::Prefix;
        for prefix in &prefixes {
            self.lengths |= 1_u64.rotate_left(prefix.len() as u32);
            let seats = self.by_prefix.entry(prefix.clone()).or_default();
            seats.insert((seat.scope_slot, seat.number), Seat { tier, ..seat });
        }
        self.listings += prefixes.len();
        self.hearers.get_mut().reserve(self.listings);
        self.by_id.insert(seat.id, prefixes);
    }

    pub(super) fn remove(&mut self, seat: Seat) {
        for prefix in self.by_id.remove(&seat.id).into_iter().flatten() {
            self.listings -= 1;
            if let Some(seats) = self.by_prefix.get_mut(&prefix) {
                seats.remove(&(seat.scope_slot, seat.number));
                if seats.is_empty() {
                    self.by_prefix.remove(&prefix);
                }
            }
        }
    }

    pub(super) fn move_seats(&mut self, moved: &dyn Fn(Seat) -> Seat) {
        for seats in self.by_prefix.values_mut() {
            let new = seats.values().map(|&seat| moved(seat));
            *seats = new
                .map(|seat| ((seat.scope_slot, seat.number), seat))
                .collect();
        }
    }

    /// The listeners of a member in one scope, or with `None` in all scopes, in calling order.
    pub(super) fn hearers(&self, member: &str, scope: Option<ScopeId>) -> RefMut<'_, Vec<Seat>> {
        let mut hearers = self.hearers.borrow_mut();
        hearers.clear();
        // As in `is_within`, a dot ends a word only if something follows it.
        let is_word_end =
            |&end: &usize| end == 0 || matches!(member.as_bytes()[end..], [] | [b'.', _, ..]);
        let may_be_known = |&end: &usize| self.lengths.rotate_right(end as u32) & 1 != 0;
        for end in (0..=member.len()).filter(may_be_known).filter(is_word_end) {
            match (self.by_prefix.get(&member[..end]), scope.map(ScopeId::slot)) {
                (None, _) => {}
                (Some(seats), None) => hearers.extend(seats.values()),
                (Some(seats), Some(slot)) => {
                    hearers.extend(seats.range((slot, 0)..=(slot, u64::MAX)).map(|it| it.1))
                }
            }
        }
        hearers.sort_unstable();
        hearers.dedup();
        hearers
    }
}
