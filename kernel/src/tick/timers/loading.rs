//! Reading stored clocks and timers, without trusting them, and putting them in place.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use super::clocks::Clock;
use super::parking::ParkedTimers;
use super::payloads::{
    PayloadSource, REPEATING, SCOPED, SHELVES_PER_KIND, StorePlace, TimerData, form_of,
};
use super::stored::{PageAllowance, ScheduledTimer, StoredKind, StoredParkedTimers, StoredTimer};
use super::table::{Repeat, Timers};
use super::timing::{MAX_STORED_ORDER, Store, TimerHeader, TimerStage};
use super::{EndReason, TimerId};
use crate::base::codec::bytes::{Cursor, StateError};
use crate::base::codec::evolution::Upgrade;
use crate::base::codec::purpose::Purpose;
use crate::base::fault::{Culprit, contain};
use crate::base::ids::ScopeId;
use crate::erased::{Key, PAGE_ENTRIES};
use crate::event::stored::ReadingAids;
use crate::tick::core::Core;

pub(crate) struct LoadedTimers {
    pub(super) store: Store,
    pub(super) next_order: u64,
    /// The timers that scopes own, each with its scope's place in the stored table.
    pub(super) scoped: Vec<(TimerId, u32)>,
    pub(super) ended: VecDeque<(TimerId, EndReason)>,
    pub(super) lots: BTreeMap<Box<str>, Arc<ParkedTimers>>,
    /// It is of a snapshot, so the host is likely to want another store soon.
    pub(super) is_a_copy: bool,
}

impl LoadedTimers {
    pub(crate) fn scopes(&self) -> impl Iterator<Item = u32> {
        self.scoped.iter().map(|&(_, place)| place)
    }
}

/// A stored kind as this build knows it.
struct KindMatch {
    index: Option<usize>,
    /// Why its timers cannot be read matters only if it has any.
    upgrade: Result<Option<Upgrade>, String>,
    is_obsolete: bool,
    /// The time of the clock that the kind had when stored, and of the clock that it has now.
    times: (u64, u64),
}

impl Timers {
    pub(crate) fn read_clocks(
        &self,
        cursor: &mut Cursor<'_>,
        aids: &ReadingAids<'_>,
    ) -> Result<Vec<Clock>, StateError> {
        let clocks = Vec::from_iter(cursor.take::<Vec<Clock>>()?.iter().map(Clock::tidied));
        let is_lost = |clock: &&Clock| {
            self.find_clock(&clock.name).is_none() && !aids.obsolete.contains(&*clock.name)
        };
        if let Some(clock) = clocks.iter().find(is_lost) {
            return Err(
                StateError::from("this build has none of that name").of("clock", &clock.name)
            );
        }
        let is_bent = |clock: &Clock| {
            *clock.name == *"real"
                && (clock.is_held || clock.speed != crate::tick::timers::clocks::Speed::NORMAL)
        };
        match clocks
            .iter()
            .find(|clock| !clock.is_sound() || is_bent(clock))
        {
            Some(clock) => Err(StateError::from("it is out of range").of("clock", &clock.name)),
            None => Ok(clocks),
        }
    }

    /// A clock that was not stored starts at zero. When a run is repeated, it keeps real time instead.
    pub(crate) fn install_clocks(&mut self, mut stored: Vec<Clock>, purpose: Purpose) {
        let real_nanos =
            (stored.first().filter(|_| purpose.repeats_a_run())).map_or(0, |real| real.now);
        for track in &mut self.tracks {
            let place = stored
                .iter()
                .position(|clock| clock.name == track.clock.name);
            track.clock = place.map_or_else(
                || Clock::new(track.clock.name.clone()),
                |place| stored.swap_remove(place),
            );
            track.clock.skip(place.map_or(real_nanos, |_| 0));
            track.horizon = track.clock.now;
        }
    }

    /// Repeats a call that steered a clock. A clock that was only just added comes with the sections that follow.
    pub(crate) fn set_clock(&mut self, stored: &Clock) -> Result<(), StateError> {
        if !stored.is_sound() {
            return Err(StateError::from("it is out of range").of("clock", &stored.name));
        }
        if let Some(clock) = self.find_clock(&stored.name) {
            *self.adjustable_clock(clock)? = stored.tidied();
        }
        Ok(())
    }

    fn match_kind(
        &self,
        stored: &StoredKind,
        clocks: &[Clock],
        aids: &ReadingAids<'_>,
    ) -> KindMatch {
        let index = self.find_kind(&stored.name);
        let time_of = |name: &str| {
            (clocks.iter().find(|clock| *clock.name == *name)).map_or(0, |clock| clock.now)
        };
        let kind = index.map(|index| &self.kinds[index]);
        let upgrade = match (kind.map(|kind| kind.payloads.layout()), &stored.shape) {
            (None, _) => Err(StateError::from("this build has none of that name")),
            (_, None) => Ok(None),
            (Some(None), _) => Err(
                "its timers were stored, and it is now transient with no codec to read them".into(),
            ),
            (Some(Some(wanted)), Some(shape)) => aids.plan(&stored.name, shape, wanted).map(Some),
        };
        KindMatch {
            index,
            upgrade: upgrade.map_err(|error| error.0),
            is_obsolete: index.is_none() && aids.obsolete.contains(&*stored.name),
            times: (
                time_of(&stored.clock),
                kind.map_or(0, |kind| {
                    time_of(&self.tracks[kind.clock.index()].clock.name)
                }),
            ),
        }
    }

    /// Puts one timer into `store`. It keeps the time that it had left, even if its kind has changed clocks.
    fn revive(
        &self,
        store: &mut Store,
        matched: &KindMatch,
        place: StorePlace,
        timer: &StoredTimer,
        source: PayloadSource<'_>,
    ) -> Result<Key, StateError> {
        let upgrade = matched
            .upgrade
            .as_ref()
            .map_err(|cause| StateError(cause.clone()))?;
        let kind = &self.kinds[matched.index.unwrap_or_default()];
        let timing =
            TimerHeader::new(0, timer.order, kind.clock).moved(timer.stage, timer.deadline);
        let timing = match timer.stage {
            TimerStage::Running => timing.with_nanos_left(
                TimerStage::Running,
                timing.nanos_left(matched.times.0),
                matched.times.1,
            ),
            TimerStage::Deferred => return Err("a timer is out of range".into()),
            TimerStage::Held | TimerStage::Ended => timing,
        };
        let upgraded;
        let payload = match (upgrade, source) {
            (Some(upgrade), PayloadSource::Bytes(bytes)) => {
                upgraded = upgrade.apply(bytes)?;
                PayloadSource::Bytes(&upgraded)
            }
            (_, source) => source,
        };
        let repeat = timer.repeat;
        (kind.payloads).revive(store, place, timing, TimerData { repeat, payload })
    }

    pub(crate) fn read(
        &self,
        cursor: &mut Cursor<'_>,
        purpose: Purpose,
        clocks: &[Clock],
        aids: &ReadingAids<'_>,
    ) -> Result<LoadedTimers, StateError> {
        let mut allowance = PageAllowance::new(purpose, cursor.rest().len());
        let (next_order, kinds, pages): (u64, Vec<StoredKind>, usize) = cursor.take()?;
        if next_order > MAX_STORED_ORDER || kinds.len() > 1 << u16::BITS {
            return Err("the timers are out of range".into());
        }
        let matches = Vec::from_iter(kinds.iter().map(|kind| self.match_kind(kind, clocks, aids)));
        let (mut store, mut copies) = (Store::new(), aids.payload_copies.iter());
        store.first_generation = self.store.first_generation;
        (self.kinds.iter())
            .for_each(|kind| kind.payloads.add_shelves(&mut store, kind.has_cleanup));
        // By index, the generations of the entries that can be used again.
        let (mut vacant, mut scoped, mut ended) = (Vec::new(), Vec::new(), BTreeSet::new());
        let mut spare = Vec::new();
        for _ in 0..pages {
            let stored_shelf: u32 = cursor.take()?;
            let (number, form) = (
                (stored_shelf / SHELVES_PER_KIND) as usize,
                stored_shelf % SHELVES_PER_KIND,
            );
            let matched = matches.get(number).ok_or("a page of timers has no kind")?;
            // The page of a kind that is gone only keeps the later ones in their places.
            let shelf = matched
                .index
                .map_or(0, |index| index as u32 * SHELVES_PER_KIND + form);
            allowance.spend(&store, shelf)?;
            let first = store
                .add_blank_page(shelf)
                .ok_or("there are too many timers")?;
            for index in first..first + PAGE_ENTRIES {
                let generation: u32 = cursor.take()?;
                vacant.push(
                    Some(generation)
                        .filter(|generation| generation % 2 == 0 && matched.index.is_some()),
                );
                if generation.is_multiple_of(2) {
                    continue;
                }
                let (timer, bytes): (StoredTimer, &[u8]) = cursor.take()?;
                let source = match kinds[number].shape {
                    Some(_) => PayloadSource::Bytes(bytes),
                    None => PayloadSource::Copy(&**copies.next().ok_or("a timer has no payload")?),
                };
                let has_cleanup = matched
                    .index
                    .is_some_and(|index| self.kinds[index].has_cleanup);
                if matched.is_obsolete || timer.stage == TimerStage::Ended && !has_cleanup {
                    spare.extend(
                        matched
                            .index
                            .map(|_| (index, generation.saturating_add(1) & !1)),
                    );
                    continue;
                }
                if timer.order >= next_order
                    || timer.scope != 0 && form != SCOPED
                    || form == REPEATING && timer.repeat == Repeat::NEVER
                {
                    return Err("a timer is out of range".into());
                }
                let (key, spot) = (
                    Key::new(index, generation.wrapping_sub(timer.moves)),
                    Key::new(index, generation).first_spot(),
                );
                (self.revive(
                    &mut store,
                    matched,
                    StorePlace::Exactly(key, spot),
                    &timer,
                    source,
                ))
                .map_err(|error| error.of("timer kind", &kinds[number].name))?;
                scoped.extend((timer.scope != 0).then_some((TimerId(key), timer.scope)));
                ended.extend((timer.stage == TimerStage::Ended).then_some(index));
            }
        }
        let len = store.len();
        if len - ended.len() > self.max_timers as usize {
            return Err(StateError(format!(
                "it has {len} timers, and the limit is {}",
                self.max_timers
            )));
        }
        let (free, mut cleanups, lots): (
            Vec<u32>,
            VecDeque<(TimerId, EndReason)>,
            Vec<StoredParkedTimers>,
        ) = cursor.take()?;
        let free = free
            .into_iter()
            .rev()
            .filter_map(|index| Some((index, (*vacant.get(index as usize)?)?)));
        for (index, generation) in spare.into_iter().chain(free) {
            store
                .vacate(index, generation)
                .ok_or("a free timer is listed twice")?;
        }
        cleanups.retain(|(id, _)| store.meta(id.0).is_some() && ended.remove(&id.0.index()));
        if !ended.is_empty() {
            return Err("a timer has ended for no reason".into());
        }
        let lots = lots.into_iter().map(|(name, times, timers)| {
            let time_of = |clock: &Clock| {
                times
                    .iter()
                    .find(|(name, _)| *name == clock.name)
                    .map_or(0, |&(_, time)| time)
            };
            (
                name,
                Arc::new(ParkedTimers {
                    parked_at: self.clocks().map(time_of).collect(),
                    timers,
                }),
            )
        });
        Ok(LoadedTimers {
            store,
            next_order,
            scoped,
            ended: cleanups,
            lots: lots.collect(),
            is_a_copy: false,
        })
    }
}

impl<W> Core<W> {
    pub(crate) fn install_timers(&mut self, loaded: LoadedTimers, scopes: &[ScopeId]) {
        let timers = &mut self.timers;
        let mut old = std::mem::replace(&mut timers.store, loaded.store);
        timers.next_order = loaded.next_order;
        timers.cancelled = Key::NULL;
        timers.ended = loaded.ended;
        timers.lots = loaded.lots;
        timers.by_object = Default::default();
        timers.owners = Default::default();
        timers.rebuild_wheels();
        for (id, place) in loaded.scoped {
            if let Some(&scope) = scopes.get(place as usize)
                && self.scopes.get(scope).is_some()
            {
                self.timers.owners.give(id.0.index(), scope);
            }
        }
        for (key, _) in Vec::from_iter(old.keys(|shelf| old.shelf_needs_care(shelf))) {
            // A payload is dropped by the host's code. It is no part of the new state, so no policy applies.
            if let Err(message) = contain(|| old.remove(key, drop)) {
                let kind = old
                    .shelf_of(key.index())
                    .map(|shelf| &self.timers.kinds[(shelf / SHELVES_PER_KIND) as usize]);
                let name = kind.map(|kind| kind.name.clone()).unwrap_or_default();
                self.report(Culprit::Timer { name }, message);
            }
        }
        if loaded.is_a_copy {
            super::copying::keep_spare(&self.timers.spare_stores, old);
        }
    }

    /// Takes the present timers from their scopes, so that a scope which a rollback ends runs no cleanup of
    /// theirs.
    pub(crate) fn disown_timers(&mut self) {
        self.timers.owners = Default::default();
        self.timers.ended.clear();
    }

    pub(crate) fn schedule_again(
        &mut self,
        scheduled: ScheduledTimer,
        aids: &ReadingAids<'_>,
    ) -> Result<(), StateError> {
        let ScheduledTimer {
            kind,
            scope,
            mut timer,
            payload,
        } = scheduled;
        let scope = self
            .scopes
            .by_path(&scope)
            .ok_or("a timer's scope is not open")?;
        let timers = &mut self.timers;
        if timer.stage == TimerStage::Ended || (timer.scope == 0) != (scope == ScopeId::ROOT) {
            return Err("a timer is out of range".into());
        }
        timer.order = timers.next_order;
        let (matched, mut store) = (
            timers.match_kind(&kind, &[], aids),
            std::mem::replace(&mut timers.store, Store::new()),
        );
        let index = matched.index.unwrap_or_default() as u16;
        let place = StorePlace::Next(index, form_of(timer.scope != 0, timer.repeat));
        let revived = timers.revive(
            &mut store,
            &matched,
            place,
            &timer,
            PayloadSource::Bytes(&payload.0),
        );
        timers.store = store;
        let key = revived.map_err(|error| error.of("timer kind", &kind.name))?;
        timers.next_order += 1;
        timers
            .store
            .meta(key)
            .into_iter()
            .for_each(|timing| timers.put(key, timing));
        timers.note_objects(key);
        timers.owners.give(key.index(), scope);
        Ok(())
    }
}
