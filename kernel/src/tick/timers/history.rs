//! The timers' past, for rolling back and for the running hash.
//!
//! The store, the owners and each wheel keep their own. A wheel goes back to just what it was, so a rollback places no
//! timer, and leaves no spot of the undone steps behind.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use super::clocks::Clock;
use super::digests::Summing;
use super::parking::ParkedTimers;
use super::table::Timers;
use super::{EndReason, TimerId};
use crate::base::codec::Digest;
use crate::base::codec::bytes::StateError;
use crate::base::ids::ScopeId;
use crate::base::name_key::name_key;
use crate::base::undo::Checkpoints;
use crate::erased::Key;

/// Gives the path of a scope that has not ended.
pub(crate) type PathOf<'a> = &'a dyn Fn(ScopeId) -> Arc<str>;

#[derive(Default)]
struct TimersThen {
    next_order: u64,
    sum: Option<u64>,
    clocks: Vec<Clock>,
    ended: VecDeque<(TimerId, EndReason)>,
    lots: BTreeMap<Box<str>, Arc<ParkedTimers>>,
}

#[derive(Default)]
pub(super) struct TimerHistory {
    checkpoints: Checkpoints<TimersThen>,
    /// Of the timers' digests, as the last pass ended. `None` until it is asked for.
    sum: Option<u64>,
    /// The scopes that owned timers as the last pass ended, by their slots, with the keys of their paths.
    scope_keys: Vec<(ScopeId, u64)>,
    /// During a rollback, the timers that the index by object must hear of.
    restored: Vec<Key>,
}

impl Timers {
    /// False also if a payload's `clone` has panicked since the history began.
    pub(crate) fn has_history(&self) -> bool {
        self.store.has_history()
    }

    pub(super) fn start_history(&mut self) {
        self.store.start_history();
        self.owners.start_history();
    }

    /// Brings the hash up to date. Call it between two steps, before the other methods here.
    pub(crate) fn end_pass(&mut self, path_of: PathOf<'_>) {
        self.free_cancelled();
        self.owners.sort_changes();
        if let Some(sum) = self.history.sum {
            // If a payload refuses, the next hash is made afresh and says so.
            let changes = self.sum_of(false, path_of).ok();
            self.history.sum = changes.map(|changes| sum.wrapping_add(changes));
        }
        self.note_pass_for_mirror(path_of);
        self.store.end_pass();
        self.owners.end_pass();
        self.learn_scope_keys(path_of);
    }

    /// A scope may have ended by the time that its timers leave the sum.
    fn learn_scope_keys(&mut self, path_of: PathOf<'_>) {
        let keys = &mut self.history.scope_keys;
        for (slot, scope) in self.owners.holders().enumerate() {
            let learn = || (scope, name_key(&path_of(scope)));
            match keys.get_mut(slot) {
                None => keys.push(learn()),
                Some(known) if known.0 != scope => *known = learn(),
                Some(_) => {}
            }
        }
    }

    fn sum_of(&self, is_afresh: bool, path_of: PathOf<'_>) -> Result<u64, StateError> {
        (0..)
            .zip(&self.kinds)
            .try_fold(0_u64, |sum, (index, kind)| {
                let summing = Summing {
                    store: &self.store,
                    owners: &self.owners,
                    scope_keys: if is_afresh {
                        &[]
                    } else {
                        &self.history.scope_keys
                    },
                    path_of,
                    kind: index,
                    kind_key: Digest::new(name_key(&kind.name)).finish(),
                    is_afresh,
                };
                let part = StateError::catch(|| Ok(kind.payloads.sum(&summing)?));
                Ok(sum.wrapping_add(part.map_err(|error| error.of("timer kind", &kind.name))?))
            })
    }

    /// Of the timers' digests. From here on it is kept up to date.
    pub(super) fn sum(&mut self, path_of: PathOf<'_>) -> Result<u64, StateError> {
        self.start_history();
        let sum = (self.history.sum).map_or_else(|| self.sum_of(true, path_of), Ok)?;
        Ok(*self.history.sum.insert(sum))
    }

    pub(crate) fn hash(&mut self, path_of: PathOf<'_>) -> Result<u64, StateError> {
        let sum = self.sum(path_of)?;
        self.hash_with(sum)
    }

    pub(crate) fn hash_afresh(&self, path_of: PathOf<'_>) -> Result<u64, StateError> {
        self.hash_with(self.sum_of(true, path_of)?)
    }

    fn hash_with(&self, sum: u64) -> Result<u64, StateError> {
        let mut hash = Digest::of(sum, &(self.next_order, &self.ended))?;
        for (name, lot) in &self.lots {
            hash = Digest::of(hash, &(name, lot.parked_at.get(..Clock::BUILT_IN.len())))?;
            // A lot keeps the handles of those that have been cancelled, and its stored form does not.
            for id in lot.timers.iter().filter(|&&id| self.is_pending(id)) {
                hash = Digest::of(hash, id)?;
            }
        }
        Ok(hash)
    }

    /// A clock that was added and keeps real time does not count.
    pub(crate) fn hash_of_clocks(&self) -> u64 {
        let real = &self.tracks[0].clock;
        let counts = |&(index, clock): &(usize, &Clock)| {
            index < Clock::BUILT_IN.len() || !clock.keeps_time_with(real)
        };
        (self.clocks().enumerate().filter(counts))
            .fold(0, |sum, (_, clock)| sum.wrapping_add(clock.digest()))
    }

    pub(crate) fn checkpoint(&mut self) {
        self.start_history();
        self.store.checkpoint();
        self.owners.checkpoint();
        let then = self.history.checkpoints.add();
        then.next_order = self.next_order;
        then.sum = self.history.sum;
        then.ended.clone_from(&self.ended);
        if then.lots != self.lots {
            then.lots = self.lots.clone();
        }
        for (index, track) in self.tracks.iter_mut().enumerate() {
            match then.clocks.get_mut(index) {
                Some(clock) => clock.copy_from(&track.clock),
                None => then.clocks.push(track.clock.clone()),
            }
            if track.wheel.is_in_use() {
                track.wheel.checkpoint();
            }
        }
    }

    /// The scopes that were open at the checkpoint are open.
    pub(crate) fn roll_back(
        &mut self,
        newer: usize,
        is_open: &dyn Fn(ScopeId) -> bool,
        path_of: PathOf<'_>,
    ) {
        let undone = self.list_undone_for_mirror(newer);
        let Some(then) = self.history.checkpoints.back_to(newer) else {
            return;
        };
        self.next_order = then.next_order;
        self.history.sum = then.sum;
        self.ended.clone_from(&then.ended);
        if self.lots != then.lots {
            self.lots = then.lots.clone();
        }
        for (index, track) in self.tracks.iter_mut().enumerate() {
            match then.clocks.get(index) {
                Some(clock) => track.clock.copy_from(clock),
                None => track.clock = Clock::new(track.clock.name.clone()),
            }
            track.horizon = track.clock.now;
            track.wheel.near.set_headers_near(&mut self.store, false);
        }
        let restored = self
            .by_object
            .takes_notes()
            .then_some(&mut self.history.restored);
        (self.store).roll_back(newer, restored);
        while let Some(key) = self.history.restored.pop() {
            self.note_objects(key);
        }
        self.owners.roll_back(newer, is_open);
        // A scope that is open again may have been met only after its end, with no path.
        self.history.scope_keys.clear();
        self.learn_scope_keys(path_of);
        let mut wheels = self.tracks.iter_mut().map(|track| &mut track.wheel);
        // A wheel that has been started since has no such checkpoint.
        if !wheels.all(|wheel| !wheel.is_in_use() || wheel.roll_back(newer, &mut self.store)) {
            self.rebuild_wheels();
        }
        self.tell_mirror_of_undone(undone, path_of);
    }

    /// So that a scope which a rollback ends runs no cleanup of its timers.
    pub(crate) fn disown(&mut self, scope: ScopeId) {
        self.owners.forget(scope);
        self.ended.clear();
    }

    pub(crate) fn keep_newest(&mut self, checkpoints: usize) {
        self.history.checkpoints.keep_newest(checkpoints);
        self.store.keep_newest(checkpoints);
        self.owners.keep_newest(checkpoints);
        (self.tracks.iter_mut()).for_each(|track| track.wheel.keep_newest(checkpoints));
    }

    pub(crate) fn forget_history(&mut self) {
        self.history = TimerHistory::default();
        // A mirror is told of the changes from these logs.
        if self.mirrored.is_none() {
            self.store.forget_history();
            self.owners.forget_history();
        }
        (self.tracks.iter_mut()).for_each(|track| track.wheel.forget_history());
    }

    pub(crate) fn history_bytes(&self) -> usize {
        let wheels = self.tracks.iter().map(|track| track.wheel.history_bytes());
        self.store.history_bytes() + self.owners.history_bytes() + wheels.sum::<usize>()
    }
}
