//! All clocks and pending timers. Their callbacks are apart, so that those can schedule.
//!
//! A timer's state is its entry in the store and its scope in `owners`. The wheels and the index by object can be
//! made anew from those. Short of a load, an entry changes only here, in `schedule`, `put`, `withdraw` and `free`; at
//! its expiry, in [`firing`](super::firing); and at its [cleanup](super::cleanup).

use std::collections::{BTreeMap, VecDeque};
use std::marker::PhantomData;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::batches::DueList;
use super::by_object::ByObject;
use super::clocks::{Clock, ClockId, MAX_CLOCKS};
use super::digests::ShelfSums;
use super::history::TimerHistory;
use super::owners::Owners;
use super::parking::ParkedTimers;
use super::payloads::{Payloads, PayloadsOf, SHELVES_PER_KIND, TimerData, form_of};
use super::timing::{Store, TimerHeader, TimerStage};
use super::wheel::Wheel;
use super::{EndReason, TimerConfig, TimerId, TimerKind};
use crate::base::brand::Brand;
use crate::base::check_pace::CheckPace;
use crate::base::error::Error;
use crate::base::time::ExpiryPlan;
use crate::erased::Key;

const MAX_PAYLOAD_BYTES: u64 = 64 << 10;

/// `| coalesces: 63 | 62 ... the period in nanoseconds, or zero for none ... 0 |`
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Repeat(u64);

impl Repeat {
    pub(crate) const NEVER: Self = Self(0);
    const COALESCES: u64 = 1 << 63;

    #[inline]
    pub(crate) fn every(period_nanos: u64, coalesces: bool) -> Result<Self, Error> {
        Error::check(
            "a timer's period in nanoseconds",
            period_nanos,
            1,
            Self::COALESCES - 1,
        )?;
        Ok(Self(period_nanos | u64::from(coalesces) << 63))
    }

    #[inline(always)]
    pub(super) fn bits(self) -> u64 {
        self.0
    }

    /// The periods that an expiry at `now` passes over, and the deadline after it.
    #[inline(always)]
    pub(super) fn next(self, due: u64, now: u64) -> (u64, u64) {
        if self.0 < Self::COALESCES {
            return (0, due.saturating_add(self.0));
        }
        std::hint::cold_path();
        let period_nanos = (self.0 - Self::COALESCES).max(1);
        let missed = now.saturating_sub(due) / period_nanos;
        (
            missed,
            (due + missed * period_nanos).saturating_add(period_nanos),
        )
    }
}

pub(super) struct KindInfo {
    pub(super) name: Arc<str>,
    pub(super) clock: ClockId,
    pub(super) is_persistent: bool,
    pub(super) has_cleanup: bool,
    pub(super) has_objects: bool,
    pub(super) payloads: Arc<dyn Payloads>,
    /// Empty but for a batched kind, while timers expire.
    pub(super) set_aside: DueList,
}

impl KindInfo {
    pub(super) fn copy(&self) -> Self {
        Self {
            name: self.name.clone(),
            payloads: self.payloads.clone(),
            set_aside: DueList::default(),
            ..*self
        }
    }
}

/// A clock with its timers.
pub(super) struct Track {
    pub(super) clock: Clock,
    /// The clock's time when this step's expiries began.
    pub(super) horizon: u64,
    pub(super) step_nanos: u64,
    /// One of its kinds has objects.
    pub(super) has_objects: bool,
    /// And in this step there are too many of those to stay in the cache.
    pub(super) fetches_objects: bool,
    pub(super) wheel: Wheel,
}

pub(crate) struct Timers {
    brand: Brand,
    pub(super) store: Store,
    pub(super) tracks: Vec<Track>,
    pub(super) kinds: Vec<KindInfo>,
    pub(crate) owners: Owners,
    /// A timer that is cancelled but still in the store; see `cancel`.
    pub(super) cancelled: Key,
    pub(super) next_order: u64,
    pub(super) max_timers: u32,
    pub(super) is_expiring: bool,
    pub(super) deferred: Vec<Key>,
    /// The ended timers whose cleanups are due.
    pub(super) ended: VecDeque<(TimerId, EndReason)>,
    pub(super) lots: BTreeMap<Box<str>, Arc<ParkedTimers>>,
    pub(super) history: TimerHistory,
    /// There while a mirror follows them.
    pub(super) mirrored: Option<Box<super::mirroring::Mirrored>>,
    pub(super) spare_stores: super::copying::SpareStores,
    pub(super) by_object: ByObject,
    check_pace: CheckPace,
}

impl Timers {
    /// The most that 32-bit bucket positions are sure to address.
    pub(crate) const MAX_TIMERS: u32 = 1 << 30;

    pub(crate) fn new(max_timers: u32, identity: u16, brand: Brand) -> Self {
        let mut timers = Self {
            brand,
            store: Store::new(),
            tracks: Clock::BUILT_IN.map(Track::new).into(),
            kinds: Vec::new(),
            owners: Owners::default(),
            cancelled: Key::NULL,
            next_order: 0,
            max_timers,
            is_expiring: false,
            deferred: Vec::new(),
            ended: VecDeque::new(),
            lots: BTreeMap::new(),
            history: TimerHistory::default(),
            mirrored: None,
            spare_stores: Default::default(),
            by_object: ByObject::default(),
            check_pace: CheckPace::default(),
        };
        timers.set_identity(identity);
        timers
    }

    /// Starts the generations of new slots at a number that only this identity uses. At least half of the
    /// generations are left.
    pub(crate) fn set_identity(&mut self, identity: u16) {
        self.store.first_generation = u32::from(identity) << 14;
    }

    /// Unlike `len`, it frees nothing.
    pub(crate) fn may_have_any(&self) -> bool {
        self.store.len() > 0
    }

    /// This frees a cancelled timer's entry. When that happens decides the handles of later timers, and a journal's hashes
    /// hold those, so a step must not call it at a new place.
    pub(crate) fn len(&mut self) -> usize {
        self.free_cancelled();
        self.store.len() - self.ended.len()
    }

    /// How many have ever been scheduled.
    pub(crate) fn scheduled(&self) -> u64 {
        self.next_order
    }

    pub(crate) fn add_clock(&mut self, name: &str) -> Result<ClockId, Error> {
        if self.find_clock(name).is_some() {
            return Err(Error::name_taken(name, "a clock"));
        }
        Error::check_room("clocks", self.tracks.len(), MAX_CLOCKS)?;
        self.tracks.push(Track::new(name));
        Ok(self.clock_id(self.tracks.len() - 1))
    }

    #[inline]
    fn clock_id(&self, index: usize) -> ClockId {
        ClockId::at(index, self.brand)
    }

    #[inline(always)]
    pub(super) fn has_kind<P>(&self, kind: TimerKind<P>) -> bool {
        self.brand.bits() == kind.brand.bits()
    }

    pub(crate) fn find_clock(&self, name: &str) -> Option<ClockId> {
        (self.clocks().position(|clock| *clock.name == *name)).map(|index| self.clock_id(index))
    }

    pub(crate) fn clocks(&self) -> impl Iterator<Item = &Clock> {
        self.tracks.iter().map(|track| &track.clock)
    }

    #[inline]
    pub(crate) fn clock(&self, clock: ClockId) -> Option<&Clock> {
        let track = self.tracks.get(clock.index());
        (track.filter(|_| clock == self.clock_id(clock.index()))).map(|track| &track.clock)
    }

    /// A clock that may be steered, which is any but the real one.
    pub(crate) fn adjustable_clock(&mut self, clock: ClockId) -> Result<&mut Clock, Error> {
        match self.clock(clock) {
            _ if clock == ClockId::REAL => Err(Error::RealClock),
            Some(_) => Ok(&mut self.tracks[clock.index()].clock),
            None => Err(Error::Foreign { what: "clock" }),
        }
    }

    pub(crate) fn run_clocks(&mut self, real_nanos: u64) {
        (self.tracks.iter_mut()).for_each(|track| track.step_nanos = track.clock.run(real_nanos));
    }

    pub(super) fn add_kind<W, P: Clone + Send + 'static>(
        &mut self,
        config: &mut TimerConfig<W, P>,
    ) -> Result<TimerKind<P>, Error> {
        if self.find_kind(&config.name).is_some() {
            return Err(Error::name_taken(&config.name, "a timer kind"));
        }
        Error::check_room("timer kinds", self.kinds.len(), 1 << u16::BITS)?;
        let size_bytes = size_of::<P>().max(align_of::<P>());
        Error::check("a timer payload's size", size_bytes, 0, MAX_PAYLOAD_BYTES)?;
        let (clock, has_cleanup) = (config.clock, config.cleanup.is_some());
        self.clock(clock).ok_or(Error::Foreign { what: "clock" })?;
        let track = &mut self.tracks[clock.index()];
        track.has_objects |= config.objects.is_some();
        if !track.wheel.is_in_use() {
            track.restart_wheel();
        }
        let payloads = PayloadsOf {
            coder: config.coder.take(),
            sums: (config.sums.take()).unwrap_or_else(ShelfSums::without_payloads),
            objects: config.objects.clone(),
        };
        payloads.add_shelves(&mut self.store, has_cleanup);
        let index = self.kinds.len() as u16;
        self.kinds.push(KindInfo {
            name: config.name.as_str().into(),
            clock,
            is_persistent: config.is_persistent == Some(true),
            has_cleanup,
            has_objects: config.objects.is_some(),
            payloads: Arc::new(payloads),
            set_aside: DueList::default(),
        });
        Ok(TimerKind {
            index,
            clock_index: clock.0,
            brand: self.brand,
            payload: PhantomData,
        })
    }

    pub(super) fn find_kind(&self, name: &str) -> Option<usize> {
        self.kinds.iter().position(|kind| *kind.name == *name)
    }

    pub(super) fn kind_of(&self, key: Key) -> Option<&KindInfo> {
        self.kinds
            .get((self.store.shelf_of(key.index())? / SHELVES_PER_KIND) as usize)
    }

    /// If this returns `None`, `refusal` says why. An `Option` lets the handle stay in a register.
    #[inline(always)]
    pub(crate) fn schedule<P: 'static>(
        &mut self,
        kind: TimerKind<P>,
        plan: ExpiryPlan,
        repeat: Repeat,
        is_scoped: bool,
        payload: P,
    ) -> Option<TimerId> {
        if self.is_full() || !self.has_kind(kind) {
            return None;
        }
        let track = self.tracks.get_mut(kind.clock().index())?;
        let deadline = track.clock.now.saturating_add(plan.delay_nanos);
        let timing = TimerHeader::new(deadline, self.next_order, kind.clock());
        let form = form_of(is_scoped, repeat);
        let key =
            TimerData { repeat, payload }.insert(&mut self.store, kind.index, form, timing)?;
        if key == self.cancelled {
            // It was cancelled before it existed, with a made-up handle.
            std::hint::cold_path();
            self.cancelled = Key::NULL;
        }
        self.next_order += 1;
        if plan.delay_nanos == 0 || plan.is_held {
            self.start(key, timing, plan);
        } else {
            track
                .wheel
                .place(&mut self.store, key.first_spot(), deadline);
        }
        self.note_objects(key);
        Some(TimerId(key))
    }

    /// Starts a timer that is not in its wheel, by any plan.
    #[inline(never)]
    pub(super) fn start(&mut self, key: Key, timing: TimerHeader, plan: ExpiryPlan) {
        let Track { clock, horizon, .. } = &self.tracks[timing.clock().index()];
        let timing = match plan {
            ExpiryPlan { is_held: true, .. } => {
                timing.with_nanos_left(TimerStage::Held, plan.delay_nanos.into(), clock.now)
            }
            ExpiryPlan {
                is_immediate: true, ..
            } if self.is_expiring => timing.moved(TimerStage::Running, *horizon),
            ExpiryPlan { delay_nanos: 0, .. } if self.is_expiring => {
                self.deferred.push(key);
                timing.moved(TimerStage::Deferred, clock.now)
            }
            _ => timing.with_nanos_left(TimerStage::Running, plan.delay_nanos.into(), clock.now),
        };
        self.put(key, timing);
    }

    /// Gives a timer that is not in its wheel a timing, and puts it there if that is running.
    #[inline]
    pub(super) fn put(&mut self, key: Key, timing: TimerHeader) {
        if let Some(spot) = self
            .store
            .set_meta(key, timing)
            .filter(|_| timing.stage() == TimerStage::Running)
        {
            (self.tracks[timing.clock().index()].wheel).place(
                &mut self.store,
                spot,
                timing.deadline,
            );
        }
    }

    /// Takes a pending timer out of its wheel. It keeps its handle, and must be `put` next.
    #[inline]
    pub(super) fn withdraw(&mut self, key: Key) -> Option<TimerHeader> {
        let timing = self.timing(TimerId(key))?;
        if timing.stage() == TimerStage::Running {
            if timing.is_near() {
                self.tracks[timing.clock().index()].wheel.note_gone(timing);
            }
            if !self.store.renew_spot(key) {
                let withdrawn = timing.moved(TimerStage::Deferred, timing.deadline);
                self.store.set_meta(key, withdrawn);
                self.rebuild_wheels();
            }
        }
        Some(timing)
    }

    /// Forgets every spot, and places the running timers anew.
    #[cold]
    pub(super) fn rebuild_wheels(&mut self) {
        (self.tracks.iter_mut().filter(|it| it.wheel.is_in_use())).for_each(Track::restart_wheel);
        (self.kinds.iter_mut()).for_each(|kind| kind.set_aside.clear());
        let running = self
            .store
            .keys(|_| true)
            .filter(|(_, timing)| timing.stage() == TimerStage::Running);
        for (key, timing) in Vec::from_iter(running) {
            self.put(key, timing.moved(TimerStage::Running, timing.deadline));
        }
    }

    #[cold]
    pub(crate) fn refusal(&mut self) -> Error {
        let (what, limit) = ("pending timers", self.max_timers.into());
        match self.is_full() {
            true => Error::LimitReached { what, limit },
            false => Error::Foreign { what: "timer kind" },
        }
    }

    /// `None` unless it is pending.
    #[inline(always)]
    pub(super) fn timing(&self, id: TimerId) -> Option<TimerHeader> {
        (self.store.meta(id.0))
            .filter(|timing| timing.stage() != TimerStage::Ended && id.0 != self.cancelled)
    }

    #[inline(always)]
    pub(crate) fn is_pending(&self, id: TimerId) -> bool {
        self.timing(id).is_some()
    }

    /// Among many timers, the one to cancel is a cache miss. So this only starts loading it, and frees
    /// it at the next cancel; a caller that ignores the answer never waits for memory.
    #[inline(always)]
    pub(crate) fn cancel(&mut self, id: TimerId, attention: &mut bool) -> bool {
        if self.store.needs_care(id.0) {
            *attention = true;
            return self.end(id, EndReason::Cancelled);
        }
        let was_pending = self.is_pending(id);
        self.prefetch(id);
        self.free_cancelled();
        self.cancelled = id.0;
        was_pending
    }

    /// Ends a timer now, and lines up its cleanup or drops its payload.
    #[inline(never)]
    pub(crate) fn end(&mut self, id: TimerId, reason: EndReason) -> bool {
        if !self.kind_of(id.0).is_some_and(|kind| kind.has_cleanup) {
            return self.is_pending(id) && self.free(id.0);
        }
        (self.withdraw(id.0))
            .map(|timing| self.keep_for_cleanup(id, timing, reason))
            .is_some()
    }

    pub(super) fn keep_for_cleanup(&mut self, id: TimerId, timing: TimerHeader, reason: EndReason) {
        self.put(id.0, timing.moved(TimerStage::Ended, 0));
        self.ended.push_back((id, reason));
    }

    #[inline(always)]
    pub(crate) fn free_cancelled(&mut self) {
        let cancelled = std::mem::take(&mut self.cancelled);
        self.free(cancelled);
    }

    #[inline]
    pub(super) fn free(&mut self, key: Key) -> bool {
        // The wheel is told before the payload is dropped, since that may panic.
        self.store.remove(key, |timing| {
            if timing.is_near() {
                self.tracks[timing.clock().index()].wheel.note_gone(timing);
            }
        })
    }

    /// Call it once a step. It does nothing in a release build.
    #[inline(always)]
    pub(super) fn check_invariants_if_due(&mut self) {
        if cfg!(debug_assertions) {
            let wheels: usize = self
                .tracks
                .iter()
                .map(|track| track.wheel.check_cost())
                .sum();
            if (self.check_pace).is_due(self.store.check_cost() + self.owners.check_cost() + wheels)
            {
                self.check_invariants();
            }
        }
    }

    /// Panics unless the store and each wheel are sound, and the wheels hold just the running timers.
    pub(crate) fn check_invariants(&self) {
        self.store.check_invariants();
        self.owners.check_invariants();
        let in_wheels = (self.tracks.iter().enumerate())
            .map(|(clock, track)| track.wheel.check_invariants(&self.store, clock))
            .sum::<usize>();
        let timings = self.store.keys(|_| true).map(|(_, timing)| timing);
        let running = timings
            .filter(|it| it.stage() == TimerStage::Running)
            .count();
        assert_eq!(
            in_wheels, running,
            "a running timer is in no wheel, or in one twice"
        );
    }

    #[inline(always)]
    fn is_full(&mut self) -> bool {
        self.store.len() >= self.max_timers as usize && self.len() >= self.max_timers as usize
    }
}

impl Track {
    fn new(name: &str) -> Self {
        Self::of(Clock::new(name.into()))
    }

    pub(super) fn of(clock: Clock) -> Self {
        Self {
            clock,
            horizon: 0,
            step_nanos: 0,
            has_objects: false,
            fetches_objects: false,
            wheel: Wheel::default(),
        }
    }

    /// Whether its timers can expire.
    #[inline]
    pub(super) fn is_running(&self) -> bool {
        self.wheel.is_in_use() && !self.clock.is_held
    }

    fn restart_wheel(&mut self) {
        self.wheel = Wheel::starting_at(self.horizon.min(self.clock.now));
    }
}
