//! A copy of the timers for another thread, kept up to date from their history's passes.

use std::collections::{BTreeMap, VecDeque};
use std::mem;
use std::sync::Arc;

use super::history::PathOf;
use super::parking::ParkedTimers;
use super::payloads::SHELVES_PER_KIND;
use super::table::Timers;
use super::timing::{Store, TimerHeader};
use super::{EndReason, TimerId};
use crate::base::codec::bytes::StateError;
use crate::base::codec::{Digest, Layout};
use crate::base::fault::contain;
use crate::base::ids::ScopeId;
use crate::erased::SlabChanges;

type Lots = BTreeMap<Box<str>, Arc<ParkedTimers>>;

#[derive(Default)]
pub(crate) struct TimerChanges {
    /// In place of the changes to entries, if those are not known.
    whole: Option<Box<Timers>>,
    store: SlabChanges<TimerHeader>,
    /// What the payloads among those own.
    owned_bytes: usize,
    /// The entries that have changed hands, each with its new holder.
    owners: Vec<(u32, ScopeId)>,
    paths: Vec<(ScopeId, Arc<str>)>,
    next_order: u64,
    ended: VecDeque<(TimerId, EndReason)>,
    /// Only if they have changed.
    lots: Option<Lots>,
}

impl TimerChanges {
    pub(crate) fn bytes(&self) -> usize {
        let store = self.whole.as_ref().map(|timers| &timers.store);
        let pages = (store.iter()).flat_map(|store| store.pages().map(|it| store.page_bytes(it)));
        pages.sum::<usize>() + self.store.bytes() + self.owned_bytes
    }

    fn add_owner(&mut self, index: u32, scope: ScopeId, path_of: PathOf<'_>) {
        self.owners.push((index, scope));
        self.add_path(scope, path_of);
    }

    fn add_path(&mut self, scope: ScopeId, path_of: PathOf<'_>) {
        if scope != ScopeId::ROOT && self.paths.last().is_none_or(|&(last, _)| last != scope) {
            self.paths.push((scope, path_of(scope)));
        }
    }
}

/// What a mirror has been told, and what it has yet to be.
pub(super) struct Mirrored {
    untold: TimerChanges,
    pages: usize,
    kinds_and_clocks: (usize, usize),
    lots: Lots,
    spare_lists: UndoneEntries,
}

/// The entries that a rollback changes, and those of them that change hands.
#[derive(Default)]
pub(super) struct UndoneEntries {
    changed: Vec<u32>,
    handed_over: Vec<u32>,
}

impl Timers {
    /// Comes just before a rollback. `None` if no mirror follows that.
    pub(super) fn list_undone_for_mirror(&mut self, newer: usize) -> Option<UndoneEntries> {
        let mut undone = mem::take(&mut self.mirrored.as_mut()?.spare_lists);
        // A mirror cannot give a page back.
        if !self.store.list_changed_since(newer, &mut undone.changed) {
            self.stop_mirroring();
            return None;
        }
        (undone.handed_over).extend(self.owners.handed_over_since(newer));
        Some(undone)
    }

    pub(super) fn tell_mirror_of_undone(
        &mut self,
        undone: Option<UndoneEntries>,
        path_of: PathOf<'_>,
    ) {
        let Some((mut undone, mirrored)) = undone.zip(self.mirrored.as_mut()) else {
            return;
        };
        // Logging them as they are changes nothing, and has the end of this pass copy them.
        (undone.changed.drain(..)).for_each(|index| self.store.keep(index));
        for index in undone.handed_over.drain(..) {
            (mirrored.untold).add_owner(index, self.owners.scope_of(index), path_of);
        }
        mirrored.spare_lists = undone;
    }

    /// Comes just before the store and the owners end their pass.
    pub(super) fn note_pass_for_mirror(&mut self, path_of: PathOf<'_>) {
        let Some(mirrored) = &mut self.mirrored else {
            return;
        };
        let is_known = self.store.has_history()
            && self.owners.has_history()
            && mirrored.kinds_and_clocks == (self.kinds.len(), self.tracks.len())
            && contain(|| {
                let untold = &mut mirrored.untold;
                self.store.copy_changes(mirrored.pages, &mut untold.store);
                for (index, kind) in (0..).zip(&self.kinds) {
                    untold.owned_bytes += kind.payloads.changed_bytes(&self.store, index);
                }
            })
            .is_ok();
        if !is_known {
            return self.stop_mirroring();
        }
        mirrored.pages = self.store.pages().len();
        for index in self.owners.handed_over() {
            (mirrored.untold).add_owner(index, self.owners.scope_of(index), path_of);
        }
    }

    /// Fills empty `changes` with those since the last call, or with all timers. A pass has just ended.
    pub(crate) fn take_changes(
        &mut self,
        path_of: PathOf<'_>,
        changes: &mut TimerChanges,
    ) -> Result<(), StateError> {
        let Some(mirrored) = &mut self.mirrored else {
            return self.start_mirroring(path_of, changes);
        };
        mem::swap(changes, &mut mirrored.untold);
        changes.next_order = self.next_order;
        changes.ended.clone_from(&self.ended);
        if mirrored.lots != self.lots {
            mirrored.lots = self.lots.clone();
            changes.lots = Some(self.lots.clone());
        }
        Ok(())
    }

    fn start_mirroring(
        &mut self,
        path_of: PathOf<'_>,
        changes: &mut TimerChanges,
    ) -> Result<(), StateError> {
        changes.whole = Some(self.copy_without_wheels(Store::new())?);
        (self.owners.holders()).for_each(|scope| changes.add_path(scope, path_of));
        self.start_history();
        self.mirrored = Some(Box::new(Mirrored {
            untold: TimerChanges::default(),
            pages: self.store.pages().len(),
            kinds_and_clocks: (self.kinds.len(), self.tracks.len()),
            lots: self.lots.clone(),
            spare_lists: UndoneEntries::default(),
        }));
        Ok(())
    }

    /// The next changes that are taken will be all timers. The history goes on until it is forgotten.
    pub(crate) fn stop_mirroring(&mut self) {
        crate::base::undo::drop_copy(self.mirrored.take());
    }

    /// Those of the kinds that have timers now.
    pub(crate) fn layouts_in_use(&self) -> impl Iterator<Item = &Layout> {
        let is_in_use = |kind: u32| {
            (0..SHELVES_PER_KIND).any(|form| self.store.len_of(kind * SHELVES_PER_KIND + form) > 0)
        };
        ((0..).zip(&self.kinds))
            .filter_map(move |(index, kind)| kind.payloads.layout().filter(|_| is_in_use(index)))
    }
}

pub(crate) struct TimerMirror {
    /// They have no wheels, and their clocks stand still.
    pub(crate) timers: Box<Timers>,
    /// By the slots of the scopes.
    paths: Vec<Arc<str>>,
}

impl Default for TimerMirror {
    fn default() -> Self {
        Self {
            timers: Box::new(Timers::new(0, 0, Default::default())),
            paths: Vec::new(),
        }
    }
}

fn path_in(paths: &[Arc<str>], scope: ScopeId) -> Arc<str> {
    (paths.get(usize::from(scope.slot())).cloned()).unwrap_or_default()
}

impl TimerMirror {
    /// Leaves `changes` empty.
    pub(crate) fn apply(&mut self, changes: &mut TimerChanges) {
        for (scope, path) in changes.paths.drain(..) {
            let slot = usize::from(scope.slot());
            (self.paths).resize(self.paths.len().max(slot + 1), Arc::default());
            self.paths[slot] = path;
        }
        match changes.whole.take() {
            Some(whole) => self.timers = whole,
            None => self.apply_to_entries(changes),
        }
        if !self.timers.has_history() {
            // If a payload's `clone` has panicked, the sum has missed a change.
            self.timers.forget_history();
        }
        self.timers.end_pass(&|scope| path_in(&self.paths, scope));
        self.timers.keep_newest(0);
    }

    fn apply_to_entries(&mut self, changes: &mut TimerChanges) {
        let timers = &mut self.timers;
        // All leave their holders first, since a new scope may have the slot of one that has ended.
        for &(index, _) in &changes.owners {
            timers.store.keep(index);
            timers.owners.give(index, ScopeId::ROOT);
        }
        for (index, scope) in changes.owners.drain(..) {
            timers.owners.give(index, ScopeId::ROOT);
            timers.owners.give(index, scope);
        }
        timers.store.apply(&mut changes.store);
        changes.owned_bytes = 0;
        timers.next_order = changes.next_order;
        mem::swap(&mut timers.ended, &mut changes.ended);
        if let Some(lots) = changes.lots.take() {
            timers.lots = lots;
        }
    }

    /// Unlike the running hash, it does not go through the handles of parked timers.
    pub(crate) fn digest(&mut self) -> Result<u64, StateError> {
        let timers = &mut self.timers;
        let sum = timers.sum(&|scope| path_in(&self.paths, scope))?;
        let digest = Digest::of(sum, &(timers.next_order, &timers.ended))?;
        Ok((timers.lots.keys()).try_fold(digest, Digest::of)?)
    }
}
