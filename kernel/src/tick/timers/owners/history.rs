//! Who held the store's entries before they changed hands.

use super::Owners;
use crate::base::ids::ScopeId;
use crate::base::undo::{Checkpoints, UndoLog};

#[derive(Default)]
pub(super) struct OwnerHistory {
    /// An entry and the scope that held it.
    pub(super) log: UndoLog<(u32, ScopeId)>,
    /// Their places in the log.
    checkpoints: Checkpoints<u64>,
    pass_start: u64,
    /// This pass's records by entry, each with its turn.
    sorted: Vec<(u32, u32, ScopeId)>,
}

impl Owners {
    pub(in crate::tick::timers) fn start_history(&mut self) {
        self.history.get_or_insert_default();
    }

    pub(in crate::tick::timers) fn forget_history(&mut self) {
        self.history = None;
    }

    pub(in crate::tick::timers) fn has_history(&self) -> bool {
        self.history.is_some()
    }

    /// The entries that have changed hands in this pass.
    pub(in crate::tick::timers) fn handed_over(&self) -> impl Iterator<Item = u32> {
        let records = (self.history.iter()).flat_map(|it| it.log.since(it.pass_start));
        records.map(|&(index, _)| index)
    }

    /// The same since the checkpoint that has so many newer ones.
    pub(in crate::tick::timers) fn handed_over_since(
        &self,
        newer: usize,
    ) -> impl Iterator<Item = u32> {
        let records = self.history.iter().flat_map(move |it| {
            let place = it.checkpoints.before(newer);
            it.log.since(place.copied().unwrap_or(u64::MAX))
        });
        records.map(|&(index, _)| index)
    }

    /// By their slots. A slot keeps the last scope that held anything.
    pub(in crate::tick::timers) fn holders(&self) -> impl Iterator<Item = ScopeId> {
        self.holdings.iter().map(|holding| holding.scope)
    }

    /// Call it before `former_scope_of`.
    pub(in crate::tick::timers) fn sort_changes(&mut self) {
        if let Some(history) = &mut self.history {
            let changes = history.log.since(history.pass_start).zip(0..);
            (history.sorted).extend(changes.map(|(&(index, scope), turn)| (index, turn, scope)));
            history.sorted.sort_unstable();
        }
    }

    /// Who held an entry as this pass began, if it has changed hands.
    pub(in crate::tick::timers) fn former_scope_of(&self, index: u32) -> Option<ScopeId> {
        let sorted = &self.history.as_ref()?.sorted;
        let first = sorted.get(sorted.partition_point(|&(other, ..)| other < index))?;
        (first.0 == index).then_some(first.2)
    }

    pub(in crate::tick::timers) fn end_pass(&mut self) {
        if let Some(history) = &mut self.history {
            history.pass_start = history.log.end();
            history.sorted.clear();
        }
    }

    pub(in crate::tick::timers) fn checkpoint(&mut self) {
        if let Some(history) = &mut self.history {
            *history.checkpoints.add() = history.log.end();
        }
    }

    pub(in crate::tick::timers) fn roll_back(
        &mut self,
        newer: usize,
        is_open: &dyn Fn(ScopeId) -> bool,
    ) {
        let Some(mut history) = self.history.take() else {
            return;
        };
        let place = history
            .checkpoints
            .back_to(newer)
            .map_or(u64::MAX, |place| *place);
        while let Some((index, scope)) = history.log.pop_from(place) {
            // One that is not open came and went since the checkpoint, so an earlier record follows.
            self.give(index, if is_open(scope) { scope } else { ScopeId::ROOT });
        }
        history.pass_start = history.log.end();
        self.history = Some(history);
    }

    pub(in crate::tick::timers) fn keep_newest(&mut self, checkpoints: usize) {
        if let Some(history) = &mut self.history {
            let oldest = history.checkpoints.keep_newest(checkpoints).copied();
            (history.log).forget_before(oldest.unwrap_or(history.pass_start));
        }
    }

    pub(in crate::tick::timers) fn history_bytes(&self) -> usize {
        (self.history.as_ref()).map_or(0, |history| history.log.bytes())
    }
}
