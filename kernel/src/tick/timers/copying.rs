//! The timers as a snapshot holds them: a copy of the store, with nothing encoded and so nothing to check.

use std::any::Any;

use super::TimerId;
use super::clocks::Clock;
use super::loading::LoadedTimers;
use super::payloads::{SCOPED, SHELVES_PER_KIND};
use super::table::{KindInfo, Timers};
use super::timing::Store;
use crate::base::codec::Values;
use crate::base::codec::bytes::{Cursor, StateError};
use crate::base::codec::purpose::Purpose;
use crate::base::recycler::Recycler;
use crate::event::stored::{ReadingAids, ScopeTable};

/// Empty stores that keep their pages.
pub(super) type SpareStores = Recycler<Store>;

pub(super) fn keep_spare(spares: &SpareStores, mut store: Store) {
    store.clear();
    spares.give(store);
}

pub(crate) struct TimersCopy {
    /// It has no wheels.
    timers: Box<Timers>,
    scopes: ScopeTable,
    home: SpareStores,
}

impl Drop for TimersCopy {
    fn drop(&mut self) {
        let store = std::mem::replace(&mut self.timers.store, Store::new());
        keep_spare(&self.home, store);
    }
}

impl Timers {
    fn spare_store(&self) -> Store {
        self.spare_stores.take().unwrap_or_else(Store::new)
    }

    /// Gives an empty store this kernel's kinds, and the entries of `original`. `None` if their payloads are of other types.
    fn copy_of_store(
        &self,
        mut store: Store,
        original: &Store,
    ) -> Result<Option<Store>, StateError> {
        for kind in &self.kinds[store.shelves() / SHELVES_PER_KIND as usize..] {
            kind.payloads.add_shelves(&mut store, kind.has_cleanup);
        }
        store.first_generation = self.store.first_generation;
        match store.copy_from(original) {
            Ok(is_copied) => Ok(is_copied.then_some(store)),
            Err((shelf, message)) => {
                let kind = &self.kinds[(shelf / SHELVES_PER_KIND) as usize];
                Err(StateError(message).of("timer kind", &kind.name))
            }
        }
    }

    pub(super) fn copy_without_wheels(&self, empty: Store) -> Result<Box<Self>, StateError> {
        let mut timers = Box::new(Self::new(self.max_timers, 0, Default::default()));
        timers.store = self
            .copy_of_store(empty, &self.store)?
            .ok_or("the timers do not fit their own kinds")?;
        timers.tracks.clear();
        (timers.tracks).extend(
            self.clocks()
                .map(|clock| super::table::Track::of(clock.clone())),
        );
        timers.kinds = self.kinds.iter().map(KindInfo::copy).collect();
        timers.owners = self.owners.copy();
        timers.next_order = self.next_order;
        timers.ended.clone_from(&self.ended);
        timers.lots.clone_from(&self.lots);
        Ok(timers)
    }

    pub(crate) fn copy(&self, scopes: ScopeTable) -> Result<TimersCopy, StateError> {
        Ok(TimersCopy {
            timers: self.copy_without_wheels(self.spare_store())?,
            scopes,
            home: self.spare_stores.clone(),
        })
    }

    pub(crate) fn read_copy(
        &self,
        copy: &TimersCopy,
        clocks: &[Clock],
        aids: &mut ReadingAids<'_>,
    ) -> Result<LoadedTimers, StateError> {
        let original = &*copy.timers;
        let store = self
            .is_set_up_like(original)
            .then(|| self.copy_of_store(self.spare_store(), &original.store));
        let Some(store) = store.transpose()?.flatten() else {
            return self.read_by_names(copy, clocks, aids);
        };
        let owned =
            (store.keys(|shelf| shelf % SHELVES_PER_KIND == SCOPED)).filter_map(|(key, _)| {
                let place = copy
                    .scopes
                    .place_of(original.owners.scope_of(key.index()))?;
                (place != 0).then_some((TimerId(key), place))
            });
        Ok(LoadedTimers {
            scoped: owned.collect(),
            store,
            next_order: original.next_order,
            ended: original.ended.clone(),
            lots: original.lots.clone(),
            is_a_copy: true,
        })
    }

    /// Whether each of the other's kinds and clocks has the same place here, and its timers fit.
    fn is_set_up_like(&self, other: &Self) -> bool {
        fn traits(kind: &KindInfo) -> (&str, usize, bool) {
            (&kind.name, kind.clock.index(), kind.has_cleanup)
        }
        let has_kinds = (self.kinds.iter().map(traits).take(other.kinds.len()))
            .eq(other.kinds.iter().map(traits));
        let [own, others] = [self, other].map(|timers| timers.clocks().map(|clock| &clock.name));
        has_kinds
            && own.take(other.tracks.len()).eq(others)
            && other.store.len() <= self.max_timers as usize
    }

    /// For a kernel that is set up otherwise, by way of the stored form.
    fn read_by_names(
        &self,
        copy: &TimersCopy,
        clocks: &[Clock],
        aids: &mut ReadingAids<'_>,
    ) -> Result<LoadedTimers, StateError> {
        let (mut payloads, mut bytes) = (Vec::<Box<dyn Any + Send>>::new(), Vec::new());
        let places = Vec::from_iter(0..copy.timers.tracks.len());
        let tables = (&copy.scopes, &places[..]);
        (copy.timers).write(
            Purpose::Snapshot,
            tables,
            &mut payloads,
            &mut Values::default(),
            &mut bytes,
        )?;
        let aids = ReadingAids {
            layouts: &mut *aids.layouts,
            payload_copies: &payloads,
            ..*aids
        };
        self.read(&mut Cursor::new(&bytes), Purpose::Snapshot, clocks, &aids)
    }
}
