//! Clocks and timers in their stored form.
//!
//! The store is kept entry for entry, with its free lists, so that old handles stay valid and new
//! timers get the handles that they would have had.

use std::any::Any;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::TimerId;
use super::clocks::Clock;
use super::payloads::SHELVES_PER_KIND;
use super::table::{KindInfo, Repeat, Timers};
use super::timing::{Store, TimerHeader, TimerStage};
use crate::base::codec::bytes::{Blob, StateError, put, put_sized};
use crate::base::codec::purpose::Purpose;
use crate::base::codec::{Layout, Values};
use crate::base::ids::ScopeId;
use crate::erased::{Key, PAGE_ENTRIES};
use crate::event::stored::ScopeTable;
use crate::tick::core::Core;

#[derive(Serialize, Deserialize)]
pub(super) struct StoredKind {
    pub(super) name: Arc<str>,
    /// `None` if it has no codec.
    pub(super) shape: Option<Arc<str>>,
    pub(super) clock: Arc<str>,
}

/// A stored timer. Its payload follows it.
#[derive(Serialize, Deserialize)]
pub(super) struct StoredTimer {
    /// How much older its handle's generation is than the entry's.
    pub(super) moves: u32,
    pub(super) stage: TimerStage,
    pub(super) deadline: u64,
    pub(super) order: u64,
    pub(super) repeat: Repeat,
    /// Its place in the table of scopes.
    pub(super) scope: u32,
}

/// A timer that the host scheduled between two steps.
#[derive(Serialize, Deserialize)]
pub(crate) struct ScheduledTimer {
    pub(super) kind: StoredKind,
    pub(super) scope: Arc<str>,
    pub(super) timer: StoredTimer,
    pub(super) payload: Blob,
}

/// The name, the times of the clocks by their names, and the timers.
pub(super) type StoredParkedTimers = (Box<str>, Vec<(Arc<str>, u64)>, Vec<TimerId>);

/// A free entry takes a byte in a file and its payload's size in memory, so a file's pages are rationed.
pub(super) struct PageAllowance {
    room_bytes: usize,
    /// The first page of each is not counted.
    shelves: BTreeSet<u32>,
}

impl PageAllowance {
    pub(super) fn new(purpose: Purpose, stored_bytes: usize) -> Self {
        let room_bytes = match purpose.is_for_a_file() {
            true => stored_bytes.saturating_mul(256).saturating_add(256 << 20),
            false => usize::MAX,
        };
        Self {
            room_bytes,
            shelves: BTreeSet::new(),
        }
    }

    pub(super) fn spend(&mut self, store: &Store, shelf: u32) -> Result<(), StateError> {
        let bytes = if self.shelves.insert(shelf) {
            0
        } else {
            store.page_bytes(shelf)
        };
        self.room_bytes = (self.room_bytes.checked_sub(bytes))
            .ok_or("the timers' free places take too much memory")?;
        Ok(())
    }
}

impl Timers {
    pub(crate) fn stored_clocks(&self) -> Vec<Clock> {
        self.clocks().map(Clock::tidied).collect()
    }

    fn describe_kind(&self, kind: &KindInfo, purpose: Purpose) -> StoredKind {
        let layout = kind.payloads.layout().filter(|_| purpose != Purpose::Hash);
        StoredKind {
            name: kind.name.clone(),
            shape: layout.map(|layout| layout.words.clone()),
            clock: self.tracks[kind.clock.index()].clock.name.clone(),
        }
    }

    #[inline]
    fn describe(
        &self,
        kind: &KindInfo,
        key: Key,
        timing: TimerHeader,
        moves: u32,
        place_of: impl Fn(ScopeId) -> u32,
    ) -> StoredTimer {
        StoredTimer {
            moves,
            stage: timing.stage(),
            deadline: timing.deadline,
            order: timing.order(),
            repeat: kind.payloads.repeat(&self.store, key),
            scope: place_of(self.owners.scope_of(key.index())),
        }
    }

    /// Those of the kinds' payloads.
    pub(crate) fn layouts(&self) -> impl Iterator<Item = &Layout> {
        self.kinds.iter().filter_map(|kind| kind.payloads.layout())
    }

    /// Refuses unless the timers of every kind can be written as bytes.
    pub(crate) fn check_codecs(&self) -> Result<(), StateError> {
        match self
            .kinds
            .iter()
            .find(|kind| kind.payloads.layout().is_none())
        {
            Some(kind) => Err(StateError::from("it has no codec").of("timer kind", &kind.name)),
            None => Ok(()),
        }
    }

    /// `clocks` are the places of those that the state holds.
    pub(crate) fn write(
        &self,
        purpose: Purpose,
        (scopes, clocks): (&ScopeTable, &[usize]),
        copies: &mut Vec<Box<dyn Any + Send>>,
        values: &mut Values,
        bytes: &mut Vec<u8>,
    ) -> Result<(), StateError> {
        // Kinds are numbered in the order of their first pages, which no build can change.
        let (mut numbers, mut kinds) = (BTreeMap::new(), Vec::new());
        for index in self.store.pages().map(|shelf| shelf / SHELVES_PER_KIND) {
            if let std::collections::btree_map::Entry::Vacant(entry) = numbers.entry(index) {
                entry.insert(kinds.len() as u32);
                kinds.push(self.describe_kind(&self.kinds[index as usize], purpose));
            }
        }
        put(&(self.next_order, &kinds, self.store.pages().len()), bytes)?;
        // By shelf, the entries that are free only in the save.
        let mut shelves = BTreeMap::<u32, (u32, Vec<u32>)>::new();
        for (page, shelf) in (0..).zip(self.store.pages()) {
            let (kind, number) = (
                &self.kinds[(shelf / SHELVES_PER_KIND) as usize],
                numbers[&(shelf / SHELVES_PER_KIND)],
            );
            let stored_shelf = number * SHELVES_PER_KIND + shelf % SHELVES_PER_KIND;
            let (_, left_out) = shelves.entry(stored_shelf).or_insert((shelf, Vec::new()));
            let lacks_codec = purpose != Purpose::Hash && kinds[number as usize].shape.is_none();
            put(&stored_shelf, bytes)?;
            for index in page * PAGE_ENTRIES..(page + 1) * PAGE_ENTRIES {
                match self.store.inspect(index).unwrap_or_default() {
                    (generation, None) => put(&generation, bytes)?,
                    (generation, Some(_)) if purpose == Purpose::Save && !kind.is_persistent => {
                        left_out.push(index);
                        put(&(generation.saturating_add(1) & !1), bytes)?;
                    }
                    (_, Some(_)) if lacks_codec && purpose.repeats_a_run() => {
                        return Err(
                            StateError::from("it has no codec").of("timer kind", &kind.name)
                        );
                    }
                    (generation, Some((key, timing))) => {
                        let place_of = |scope| scopes.place_of(scope).unwrap_or(0);
                        put(
                            &(
                                generation,
                                self.describe(
                                    kind,
                                    key,
                                    timing,
                                    generation - key.generation(),
                                    place_of,
                                ),
                            ),
                            bytes,
                        )?;
                        (put_sized(bytes, |bytes| {
                            kind.payloads.encode(&self.store, key, values, bytes)
                        }))
                        .map_err(|error| error.of("timer kind", &kind.name))?;
                        copies.extend(
                            lacks_codec
                                .then(|| kind.payloads.copy(&self.store, key))
                                .flatten(),
                        );
                    }
                }
            }
        }
        let free = shelves
            .into_values()
            .flat_map(|(shelf, left_out)| self.store.free_list(shelf).chain(left_out));
        let is_kept = |id: &TimerId| {
            purpose != Purpose::Save || self.kind_of(id.0).is_some_and(|kind| kind.is_persistent)
        };
        let lots = self.lots.iter().map(|(name, lot)| -> StoredParkedTimers {
            let times = (clocks.iter()).filter_map(|&place| {
                Some((
                    self.tracks[place].clock.name.clone(),
                    *lot.parked_at.get(place)?,
                ))
            });
            let timers = lot
                .timers
                .iter()
                .copied()
                .filter(|id| self.is_pending(*id) && is_kept(id));
            (name.clone(), times.collect(), timers.collect())
        });
        let ended = self.ended.iter().filter(|(id, _)| is_kept(id));
        put(
            &(
                Vec::from_iter(free),
                Vec::from_iter(ended),
                Vec::from_iter(lots),
            ),
            bytes,
        )?;
        let mut allowance = PageAllowance::new(purpose, bytes.len());
        (self.store.pages()).try_for_each(|shelf| allowance.spend(&self.store, shelf))
    }
}

impl<W> Core<W> {
    pub(super) fn describe_scheduled(&self, id: TimerId) -> Result<ScheduledTimer, StateError> {
        let timers = &self.timers;
        let (kind, timing) = timers
            .kind_of(id.0)
            .zip(timers.timing(id))
            .ok_or("a timer is gone")?;
        let (mut payload, stored) = (Vec::new(), timers.describe_kind(kind, Purpose::Save));
        StateError::catch(|| {
            (kind.payloads).encode(&timers.store, id.0, &mut Values::default(), &mut payload)
        })
        .map_err(|error| error.of("timer kind", &kind.name))?;
        let scope = self.scopes.get(timers.owners.scope_of(id.0.index()));
        Ok(ScheduledTimer {
            kind: stored,
            scope: scope.map(|entry| entry.path.clone()).unwrap_or_default(),
            timer: timers.describe(kind, id.0, timing, 0, |scope| {
                u32::from(scope != ScopeId::ROOT)
            }),
            payload: Blob(payload),
        })
    }
}
