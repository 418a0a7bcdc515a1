//! One family's listeners by prefix. Members are not declared, so each event looks up the starts of its own name.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use foldhash::fast::FixedState;

use super::Priority;
use super::seating::Seat;
use crate::base::ids::{ListenerId, ScopeId};

/// A scope's slot, and a number that rises with each listener added.
type ListingKey = (u16, u64);

#[derive(Default)]
pub(super) struct MemberPrefixes {
    /// No inner map is empty. The empty prefix covers all members.
    by_prefix: HashMap<String, BTreeMap<ListingKey, Seat>, FixedState>,
    by_id: HashMap<ListenerId, (ListingKey, Vec<String>)>,
    added: u64,
    /// How many entries the inner maps have in all.
    listings: usize,
    /// The listeners of the event that is being delivered. It has room for all, so delivery does not
    /// allocate.
    hearers: Vec<(Reverse<Priority>, u64, ListenerId)>,
}

impl MemberPrefixes {
    pub(super) fn is_empty(&self) -> bool {
        self.by_id.is_empty()
    }

    pub(super) fn insert(&mut self, seat: Seat, prefixes: Vec<String>) {
        let key = (seat.scope_slot, self.added);
        self.added += 1;
        self.listings += prefixes.len();
        for prefix in &prefixes {
            (self.by_prefix.entry(prefix.clone()).or_default()).insert(key, seat);
        }
        self.by_id.insert(seat.id, (key, prefixes));
        self.hearers.reserve(self.listings);
    }

    pub(super) fn remove(&mut self, id: ListenerId) {
        let Some((key, prefixes)) = self.by_id.remove(&id) else {
            return;
        };
        self.listings -= prefixes.len();
        for prefix in prefixes {
            if let Some(seats) = self.by_prefix.get_mut(&prefix) {
                seats.remove(&key);
                if seats.is_empty() {
                    self.by_prefix.remove(&prefix);
                }
            }
        }
    }

    /// The listeners of a member in one scope, or with `None` in all scopes, in calling order.
    pub(super) fn hearers(
        &mut self,
        member: &str,
        scope: Option<ScopeId>,
    ) -> impl Iterator<Item = ListenerId> {
        self.hearers.clear();
        self.add_hearers("", scope);
        // As in `is_within`, a dot ends a word only if something follows it.
        for end in 1..=member.len() {
            if matches!(member.as_bytes()[end..], [] | [b'.', _, ..]) {
                self.add_hearers(&member[..end], scope);
            }
        }
        if self.hearers.len() > 1 {
            self.hearers.sort_unstable();
            self.hearers.dedup();
        }
        self.hearers.iter().map(|&(.., id)| id)
    }

    #[inline]
    fn add_hearers(&mut self, prefix: &str, scope: Option<ScopeId>) {
        let Some(seats) = self.by_prefix.get(prefix) else {
            return;
        };
        let add = |(&(_, number), seat): (_, &Seat)| {
            self.hearers.push((Reverse(seat.priority), number, seat.id))
        };
        match scope.map(ScopeId::slot) {
            None => seats.iter().for_each(add),
            Some(slot) => seats.range((slot, 0)..=(slot, u64::MAX)).for_each(add),
        }
    }
}
