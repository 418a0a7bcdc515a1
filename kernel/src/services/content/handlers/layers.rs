//! Tables on top of one another, and what becomes of instances when the top row changes.
//!
//! An instance belongs to a handler, its args and a lifecycle. It lasts as long as any layer has a row
//! for its tag with those three, so a singleton that a later table hides comes back as it was.

use std::any::Any;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::handler::State;
use super::{CacheChange, Handlers, RowPlan, wildcard_of};
use crate::base::error::Error;
use crate::base::ids::TagId;
use crate::base::names;
use crate::base::outcome::Outcome;
use crate::base::problem::Problem;
use crate::event::catalogue::Declaration;
use crate::services::content::events::TableChanged;
use crate::services::content::tables::{Checker, Lifecycle, Problems, Row, Table, TableColumn};
use crate::tick::core::Core;

/// A row that has been checked, with all that it names looked up.
#[derive(Clone)]
pub(crate) struct CheckedRow {
    pub(crate) row: Arc<Row>,
    pub(crate) table: Arc<str>,
    pub(crate) tag: TagId,
    pub(crate) kind: u16,
    pub(crate) parsed: Arc<dyn Any + Send + Sync>,
    /// Each with the outcome for when it does not hold.
    pub(crate) conditions: Vec<(TagId, Outcome)>,
    pub(crate) payload: Option<Declaration>,
    /// The tags that it may execute.
    pub(crate) mentions: Vec<(TableColumn, String)>,
}

impl CheckedRow {
    fn has_the_instance_of(&self, other: &Self) -> bool {
        (self.kind, self.row.lifecycle, &self.row.args)
            == (other.kind, other.row.lifecycle, &other.row.args)
    }

    fn could_wake(&self, dormant: &Dormant) -> bool {
        self.kind == dormant.kind && self.row.lifecycle == Lifecycle::Singleton
    }

    fn owns(&self, dormant: &Dormant) -> bool {
        self.could_wake(dormant) && self.row.args == dormant.args
    }
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum LayerName {
    Table(Arc<str>),
    /// A row by itself, by its tag.
    Single(Arc<str>),
}

/// Higher ones hide lower ones. A config file's tables share the first number.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct LayerRank(pub(crate) u64, pub(crate) u32);

pub(super) struct Layer {
    pub(super) rank: LayerRank,
    pub(super) entries: Vec<Arc<CheckedRow>>,
}

/// What a layer is to be. `None` removes it.
pub(crate) type LayerEdit<'a> = (LayerName, Option<(LayerRank, &'a Table)>);
pub(super) type Prepared = Vec<(LayerName, Option<Layer>)>;

/// A singleton's state while its row does not serve.
pub(super) struct Dormant {
    pub(super) kind: u16,
    pub(super) args: String,
    pub(super) state: State,
    /// The table of the row that last had this state.
    pub(super) table: Arc<str>,
    /// The state came from a save, and waits for its table to have a row with its handler.
    pub(super) is_stray: bool,
}

/// One tag's rows.
#[derive(Default)]
pub(super) struct Stack {
    /// Lowest first.
    pub(super) rows: Vec<(LayerRank, Arc<CheckedRow>)>,
    /// The row that its seat and its runner are set up for.
    bound: Option<Arc<CheckedRow>>,
    pub(super) dormant: Vec<Dormant>,
    /// A fault has disabled it.
    pub(super) is_faulty: bool,
}

impl Stack {
    pub(super) fn top(&self) -> Option<&Arc<CheckedRow>> {
        self.bound.as_ref()
    }
}

impl Handlers {
    pub(crate) fn next_rank(&mut self) -> LayerRank {
        self.ranks_given += 1;
        LayerRank(self.ranks_given, 0)
    }

    pub(crate) fn rank_of(&self, name: &LayerName) -> Option<LayerRank> {
        self.layers.get(name).map(|layer| layer.rank)
    }

    /// Warns of the rows that a table hides, and of the tags that it mentions and no row serves.
    fn warnings_of(&self, name: &LayerName, table: &Table) -> Vec<Problem> {
        let (mut warnings, layer) = (
            Problems::from(table.warnings().to_vec()),
            &self.layers[name],
        );
        for (index, entry) in layer.entries.iter().enumerate() {
            let mut rows = self.stacks[entry.tag.index()].rows.iter();
            if let Some((_, hidden)) = rows.rfind(|(rank, _)| *rank < layer.rank) {
                let cause = || format!("{} overrides the row in {:?}", entry.row.tag, hidden.table);
                warnings.add(|| table.problem(index, TableColumn::Tag, cause()));
            }
            for (column, tag) in entry
                .mentions
                .iter()
                .filter(|(_, tag)| !self.is_served(tag))
            {
                // With no search for what was meant, which could make the step late.
                warnings.add(|| table.problem(index, *column, self.unserved(tag, [])));
            }
        }
        warnings.sorted()
    }
}

impl<W: 'static> Core<W> {
    /// Makes all the edits or none, and returns the warnings.
    pub(crate) fn edit_layers(&mut self, edits: &[LayerEdit<'_>]) -> Result<Vec<Problem>, Error> {
        let prepared = self.prepare_layers(edits)?;
        self.install_layers(prepared);
        let mut all = Vec::new();
        for (name, edit) in edits {
            let warnings = edit.map_or_else(Vec::new, |(_, table)| {
                self.services.handlers.book.warnings_of(name, table)
            });
            if let LayerName::Table(name) = name {
                self.announce(TableChanged {
                    name: name.clone(),
                    rows: edit.map(|(_, table)| table.rows().len() as u32),
                    warnings: warnings.iter().map(Problem::to_string).collect(),
                });
            }
            all.extend(warnings);
        }
        Ok(all)
    }

    /// Changes nothing but to give ids to tags. A row that its layer has already is not parsed again.
    pub(super) fn prepare_layers(&mut self, edits: &[LayerEdit<'_>]) -> Result<Prepared, Error> {
        let (book, mut problems, mut prepared) = (
            &mut self.services.handlers.book,
            Problems::default(),
            Vec::new(),
        );
        let kinds = book.kinds.clone();
        let checker = Checker {
            kinds: &kinds,
            catalogue: &self.catalogue,
        };
        for (name, edit) in edits {
            let old = book
                .layers
                .get(name)
                .map(|layer| layer.entries.clone())
                .unwrap_or_default();
            let known = HashMap::from_iter(old.iter().map(|entry| (&*entry.row.tag, entry)));
            let layer = edit.map(|(rank, table)| Layer {
                rank,
                entries: checker.entries(table, &known, &mut |tag| book.intern(tag), &mut problems),
            });
            prepared.push((name.clone(), layer));
        }
        problems.into_result().map(|()| prepared)
    }

    pub(super) fn install_layers(&mut self, prepared: Prepared) {
        let (book, mut touched, mut replaced) = (
            &mut self.services.handlers.book,
            BTreeSet::new(),
            Vec::new(),
        );
        for (name, _) in &prepared {
            let Some(old) = book.layers.remove(name) else {
                continue;
            };
            for entry in &old.entries {
                book.stacks[entry.tag.index()]
                    .rows
                    .retain(|(_, row)| !Arc::ptr_eq(row, entry));
                touched.insert(entry.tag.0);
            }
            replaced.push(old);
        }
        for (name, layer) in prepared
            .into_iter()
            .filter_map(|(name, layer)| Some((name, layer?)))
        {
            for entry in &layer.entries {
                let rows = &mut book.stacks[entry.tag.index()].rows;
                rows.insert(
                    rows.partition_point(|(rank, _)| *rank <= layer.rank),
                    (layer.rank, entry.clone()),
                );
                touched.insert(entry.tag.0);
            }
            book.layers.insert(name, layer);
        }
        // By name, since the events that this raises must not depend on the ids.
        let mut touched = Vec::from_iter(touched.into_iter().map(TagId::at));
        book.tags.sort_by_name(&mut touched);
        touched.retain(|&tag| self.bind(tag));
        let book = &mut self.services.handlers.book;
        if touched
            .iter()
            .any(|&tag| wildcard_of(book.tags.name(tag)).is_some())
        {
            touched = book.tags.all().collect();
        }
        for tag in touched {
            book.seats[tag.index()].server = book.server_of(book.tags.name(tag));
        }
        self.drop_handlers(TagId::NONE, replaced);
    }

    pub(crate) fn set_row_enabled(&mut self, tag: &str, enabled: bool) -> Result<(), Error> {
        let (book, name) = (&mut self.services.handlers.book, names::lower(tag.trim()));
        let top = book.stacks[book.server_by_name(&name).index()].top();
        let Some(old) = top.filter(|entry| entry.row.tag == name).cloned() else {
            return Err(names::unknown("row", &name, book.served()));
        };
        let new = Arc::new(CheckedRow {
            row: Arc::new(Row::clone(&old.row).enabled(enabled)),
            ..CheckedRow::clone(&old)
        });
        let stack = &mut book.stacks[old.tag.index()];
        stack.is_faulty &= !enabled;
        let in_layers = book
            .layers
            .values_mut()
            .flat_map(|layer| &mut layer.entries);
        (in_layers.chain(stack.rows.iter_mut().map(|(_, entry)| entry)))
            .filter(|entry| Arc::ptr_eq(entry, &old))
            .for_each(|entry| *entry = new.clone());
        self.bind(old.tag);
        Ok(())
    }

    /// Sets a tag up for its top row. Returns whether it has got its first row or lost its last.
    pub(super) fn bind(&mut self, tag: TagId) -> bool {
        let stack = &self.services.handlers.book.stacks[tag.index()];
        let (old, new) = (
            stack.bound.clone(),
            stack.rows.last().map(|(_, entry)| entry.clone()),
        );
        let same = old
            .as_ref()
            .zip(new.as_ref())
            .filter(|(old, new)| old.has_the_instance_of(new));
        if same.is_none_or(|(old, new)| old.row.category != new.row.category) {
            self.remove_from_cache(tag, CacheChange::Removed);
        }
        let super::HandlerRuntime { book, runners, .. } = &mut *self.services.handlers;
        let (seat, stack) = (&mut book.seats[tag.index()], &mut book.stacks[tag.index()]);
        let mut displaced = None;
        if same.is_none() {
            seat.epoch = seat.epoch.wrapping_add(1);
            seat.is_running = false;
            stack.is_faulty = false;
            displaced = runners.get_mut(tag.index()).and_then(Option::take);
        }
        seat.plan = new.as_ref().map_or_else(RowPlan::default, |entry| RowPlan {
            kind: entry.kind,
            lifecycle: entry.row.lifecycle,
            is_enabled: entry.row.enabled && !stack.is_faulty,
            is_picky: entry.payload.is_some() || !entry.conditions.is_empty(),
            has_state: book.kinds[usize::from(entry.kind)].has_state,
        });
        stack.bound.clone_from(&new);
        book.serving_rows.take();
        if !book.cache.contains(tag) {
            book.assign_budget(tag);
        }
        let state = displaced.as_mut().and_then(|runner| runner.take_state());
        self.settle_dormant(tag, old.as_deref().zip(state));
        let has_changed = old.is_some() != new.is_some();
        self.drop_handlers(tag, (old, displaced));
        has_changed
    }

    /// Puts the state of a displaced row to sleep, wakes the state of the row that now serves, and drops
    /// any state that no row owns.
    pub(super) fn settle_dormant(&mut self, tag: TagId, displaced: Option<(&CheckedRow, State)>) {
        let is_vacant = self.services.handlers.state_of(tag).is_none()
            && !self.services.handlers.book.seats[tag.index()].is_running;
        let stack = &mut self.services.handlers.book.stacks[tag.index()];
        let mut gone = None;
        match displaced {
            Some((entry, state)) if entry.row.lifecycle == Lifecycle::Singleton => {
                stack.dormant.push(Dormant {
                    kind: entry.kind,
                    args: entry.row.args.clone(),
                    state,
                    table: entry.table.clone(),
                    is_stray: false,
                });
            }
            other => gone = other.map(|(_, state)| state),
        }
        let Stack {
            rows,
            dormant,
            bound,
            ..
        } = stack;
        let is_owned = |state: &Dormant| rows.iter().any(|(_, entry)| entry.owns(state));
        dormant
            .iter_mut()
            .for_each(|state| state.is_stray &= !is_owned(state));
        let lost =
            Vec::from_iter(dormant.extract_if(.., |state| !state.is_stray && !is_owned(state)));
        let place = bound.as_ref().filter(|_| is_vacant).and_then(|top| {
            let stray = || {
                dormant.iter().position(|state| {
                    state.is_stray && top.could_wake(state) && top.table == state.table
                })
            };
            dormant
                .iter()
                .position(|state| top.owns(state))
                .or_else(stray)
        });
        let woken = place.map(|place| dormant.remove(place).state);
        woken
            .into_iter()
            .for_each(|state| self.services.handlers.set_state(tag, state));
        self.drop_handlers(tag, (gone, lost));
    }
}
