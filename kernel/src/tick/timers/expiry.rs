//! The phase in which due timers call back.

use std::sync::Arc;
use std::time::Duration;

use super::firing::{Expirer, ExpiryCall};
use super::lateness::{Backlog, BacklogVerdict, Stretch};
use super::payloads::SHELVES_PER_KIND;
use super::table::{Timers, Track};
use super::timing::TimerStage;
use super::wheel::MIN_WORTH_FETCHING;
use super::{TimerConfig, TimerKind};
use crate::base::error::Error;
use crate::base::fault::Culprit;
use crate::base::time::Tick;
use crate::erased::Spot;
use crate::tick::context::Context;
use crate::tick::core::Core;
use crate::tick::dispatch::Dispatcher;
use crate::tick::events::TimerCapReached;
use crate::tick::meters::Meter;
use crate::tick::objects::Objects;

/// How many turns before its own a timer is fetched again.
const TIMERS_AHEAD: usize = 2;

pub(super) struct Callback<W> {
    call: ExpiryCall<W>,
    pub(super) expired: u64,
    /// How many had expired before this step. It is kept only if anybody listens for the cap.
    expired_earlier: u64,
    /// How many had expired when the present stretch of backlog began.
    expired_before_stretch: u64,
    pub(super) meter: Meter,
}

/// The expiry callback of each timer kind, by index.
pub(crate) struct Callbacks<W> {
    pub(super) callbacks: Vec<Callback<W>>,
    /// The indexes of the batched kinds.
    batched: Vec<usize>,
    /// How many of their timers have been set aside since they were last called.
    set_aside: u32,
    cap: u32,
    /// There while the cap holds timers back.
    stretch: Option<Stretch>,
}

impl<W: 'static> Callbacks<W> {
    pub(crate) fn new(cap: u32) -> Self {
        Self {
            callbacks: Vec::new(),
            batched: Vec::new(),
            set_aside: 0,
            cap,
            stretch: None,
        }
    }

    pub(crate) fn add<P: Clone + Send + 'static>(
        &mut self,
        timers: &mut Timers,
        dispatcher: &mut Dispatcher<W>,
        mut config: TimerConfig<W, P>,
        make_call: impl FnOnce(Expirer<P>) -> ExpiryCall<W>,
    ) -> Result<TimerKind<P>, Error> {
        let (kind, has_cleanup) = (timers.add_kind(&mut config)?, config.cleanup.is_some());
        dispatcher
            .timer_cleanups
            .add(config.name.into(), config.cleanup);
        let call = make_call(Expirer {
            kind,
            objects: config.objects,
            has_cleanup,
            is_enabled: true,
        });
        if let ExpiryCall::Batch(_) = call {
            self.batched.push(self.callbacks.len());
        }
        self.callbacks.push(Callback {
            call,
            expired: 0,
            expired_earlier: 0,
            expired_before_stretch: 0,
            meter: Meter::default(),
        });
        Ok(kind)
    }

    /// Expires due timers up to the cap. Returns how many the cap held back.
    ///
    /// The clocks that have any due share what is left of the cap equally, round after round. The batched kinds are
    /// called when that is over, and may make more timers due.
    pub(crate) fn expire(
        &mut self,
        cx: &mut Context<'_, W>,
        dispatcher: &mut Dispatcher<W>,
    ) -> usize {
        cx.core.timers.begin_expiry(cx.core.objects.used_slots());
        let is_heard = dispatcher.is_heard::<TimerCapReached>();
        if is_heard {
            (self.callbacks.iter_mut())
                .for_each(|callback| callback.expired_earlier = callback.expired);
        }
        let (clocks, mut left) = (cx.core.timers.tracks.len(), self.cap);
        // A cap too small to give each clock a turn goes round from step to step.
        let Tick(tick) = cx.core.tick;
        let first = if (self.cap as usize) < clocks {
            (tick % clocks as u64) as usize
        } else {
            0
        };
        let backlog = loop {
            let waiting =
                (0..clocks).filter(|&clock| cx.core.timers.find_next_due(clock).is_some());
            let waiting = waiting.count() as u32;
            if waiting == 0 || left == 0 || cx.core.halted {
                if self.set_aside > 0 {
                    left += self.expire_batches(cx, dispatcher);
                    continue;
                }
                break match waiting {
                    0 => 0,
                    _ => cx.core.timers.backlog(),
                };
            }
            let share = (left / waiting).max(1);
            for clock in (first..clocks).chain(0..first) {
                left -= match cx.core.meters.sampler.is_on {
                    false => self.expire_some::<false>(cx, dispatcher, clock, share.min(left)),
                    true => self.expire_some::<true>(cx, dispatcher, clock, share.min(left)),
                };
            }
        };
        cx.core.counts.timers_expired += u64::from(self.cap - left);
        match backlog {
            0 => self.stretch = None,
            _ => self.watch_backlog(cx.core, backlog),
        }
        cx.core.timers.end_expiry();
        if backlog > 0
            && is_heard
            && let Some(busiest) = self.busiest(&cx.core.timers, |kind| kind.expired_earlier)
        {
            let backlog = backlog as u64;
            cx.core.announce(TimerCapReached { backlog, busiest });
        }
        backlog
    }

    /// The name of the kind that has expired most often since its count was `earlier`.
    fn busiest(&self, timers: &Timers, earlier: fn(&Callback<W>) -> u64) -> Option<Arc<str>> {
        let tallies = self
            .callbacks
            .iter()
            .map(|kind| kind.expired - earlier(kind));
        let busiest = (tallies.zip(&timers.kinds).rev()).max_by_key(|&(tally, _)| tally);
        busiest.map(|(_, kind)| kind.name.clone())
    }

    #[inline(never)]
    fn watch_backlog(&mut self, core: &mut Core<W>, timers: usize) {
        let (lateness, cap) = (core.timers.lateness(), self.cap);
        let backlog = Backlog { timers, lateness };
        match (self.stretch.as_mut())
            .map(|stretch| stretch.add_step(core.rate.period(), cap, backlog))
        {
            None => self.stretch = Some(Stretch::new(backlog)),
            Some(BacklogVerdict::Open) => return,
            Some(BacklogVerdict::Harmless) => {}
            Some(BacklogVerdict::Growing) => {
                let name = self.busiest(&core.timers, |kind| kind.expired_before_stretch);
                let message = format!(
                    "more timers keep coming due than timer_cap, which is {cap} a step, lets expire: \
                     {timers} wait, and the oldest is {lateness:.1?} late"
                );
                let name = name.unwrap_or_default();
                core.warnings.add(Culprit::Timer { name }, message);
            }
        }
        (self.callbacks.iter_mut()).for_each(|kind| kind.expired_before_stretch = kind.expired);
    }

    #[inline(never)]
    fn expire_some<const TIMED: bool>(
        &mut self,
        cx: &mut Context<'_, W>,
        dispatcher: &mut Dispatcher<W>,
        clock: usize,
        limit: u32,
    ) -> u32 {
        let (mut expired, mut next) = (0, None);
        while expired < limit
            && !cx.core.halted
            && let Some(shelf) = next.or_else(|| Some(cx.core.timers.find_next_due(clock)?.1))
        {
            let kind = (shelf / SHELVES_PER_KIND) as usize;
            let callback = &mut self.callbacks[kind];
            let count;
            if let ExpiryCall::Each(call) = &mut callback.call {
                let sample = TIMED.then(|| cx.core.meters.sampler.begin(&mut callback.meter));
                (count, next) = call(cx, shelf, if TIMED { 1 } else { limit - expired });
                callback.expired += u64::from(count);
                if let Some(sample) = sample.flatten() {
                    cx.core.meters.sampler.end(&mut callback.meter, sample);
                }
                dispatcher.attend(cx);
            } else {
                (count, next) = cx.core.timers.set_aside(clock, kind, limit - expired);
                self.set_aside += count;
            }
            expired += count;
        }
        expired
    }

    /// Calls the batched kinds for the timers that were set aside. Returns how many of those did not expire after all.
    #[inline(never)]
    fn expire_batches(&mut self, cx: &mut Context<'_, W>, dispatcher: &mut Dispatcher<W>) -> u32 {
        let mut unexpired = std::mem::take(&mut self.set_aside);
        for &kind in &self.batched {
            let (callback, core) = (&mut self.callbacks[kind], &mut *cx.core);
            let info = &mut core.timers.unwatched().kinds[kind];
            let clock = info.clock.index();
            info.set_aside.group_by_scope(&core.scopes);
            while let Some(scope) = cx.core.timers.kinds[kind].set_aside.next_scope()
                && let ExpiryCall::Batch(call) = &mut callback.call
                && !cx.core.halted
                && !cx.core.timers.tracks[clock].clock.is_held
            {
                let sample = cx.core.meters.sampler.begin(&mut callback.meter);
                let count = call(cx, scope);
                callback.expired += u64::from(count);
                unexpired -= count;
                if let Some(sample) = sample {
                    cx.core.meters.sampler.end(&mut callback.meter, sample);
                }
                dispatcher.attend(cx);
            }
            cx.core.timers.put_back(kind);
        }
        unexpired
    }
}

impl Timers {
    fn begin_expiry(&mut self, object_slots: usize) {
        self.is_expiring = true;
        for track in &mut self.tracks {
            track.horizon = track.clock.now;
            track.fetches_objects = track.has_objects && object_slots >= MIN_WORTH_FETCHING;
            track.wheel.near.forget_bound();
        }
    }

    /// A clock's earliest timer, spent or not, if that is known to be due and the clock is not held.
    #[inline(always)]
    pub(super) fn front(&self, clock: usize) -> Option<Spot> {
        let track = self.tracks.get(clock).filter(|it| !it.clock.is_held)?;
        track.wheel.near.front().map(|timer| timer.spot)
    }

    /// Makes a clock's earliest pending timer the `front`, if that is due, and returns its spot and shelf. With a history,
    /// that timer is logged.
    #[inline(never)]
    pub(super) fn find_next_due(&mut self, clock: usize) -> Option<(Spot, u32)> {
        loop {
            let Track { wheel, horizon, .. } =
                self.tracks.get_mut(clock).filter(|it| it.is_running())?;
            if wheel.near.front().is_none() {
                wheel.bring_forward(&mut self.store, *horizon, self.next_order);
            }
            let spot = wheel.near.front()?.spot;
            match self.store.locate(spot) {
                None => wheel.near.pop(),
                Some((key, _)) if key == self.cancelled => self.free_cancelled(),
                Some((_, shelf)) => {
                    if self.store.needs_keeping(spot.index()) {
                        wheel.near.keep_due(&mut self.store);
                    }
                    return Some((spot, shelf));
                }
            }
        }
    }

    /// If not, `prepare` can be left out until the fronts are next compared.
    ///
    /// The line's timers were mostly started together, and so lie in a row that the processor fetches by itself. A history
    /// has just loaded the next few.
    #[inline(always)]
    pub(super) fn needs_preparing(&self, clock: usize) -> bool {
        let track = &self.tracks[clock];
        track.fetches_objects || !(track.wheel.near.reads_line() || self.store.has_history())
    }

    /// Starts to load what a clock's later timers will need.
    #[inline(always)]
    pub(super) fn prepare(&mut self, clock: usize, objects: &Objects) {
        let track = &self.tracks[clock];
        if track.fetches_objects {
            self.fetch_objects(clock, objects);
        } else if let Some(spot) = track.wheel.near.behind_front(TIMERS_AHEAD) {
            // One that was gathered with hundreds has left the fastest cache by now.
            self.store.prefetch(spot);
        }
    }

    #[inline(never)]
    fn fetch_objects(&mut self, clock: usize, objects: &Objects) {
        let Some(burst) = self.tracks[clock].wheel.near.next_burst() else {
            return;
        };
        let kind_of = |spot: &Spot| Some(self.store.shelf_of(spot.index())? / SHELVES_PER_KIND);
        for spots in burst
            .spots()
            .chunk_by(|one, next| kind_of(one) == kind_of(next))
        {
            if let Some(kind) = kind_of(&spots[0]) {
                let payloads = &self.kinds[kind as usize].payloads;
                payloads.fetch_objects(&self.store, spots, objects);
            }
        }
    }

    /// How overdue the oldest timer is.
    fn lateness(&mut self) -> Duration {
        let by_clock = (0..self.tracks.len()).filter_map(|clock| {
            let (spot, _) = self.find_next_due(clock)?;
            let (_, timing) = self.store.peek(spot);
            Some(self.tracks[clock].horizon.saturating_sub(timing.deadline))
        });
        Duration::from_nanos(by_clock.max().unwrap_or(0))
    }

    fn backlog(&mut self) -> usize {
        self.free_cancelled();
        let running = self.tracks.iter_mut().filter(|track| track.is_running());
        running
            .map(|track| (track.wheel).backlog(&mut self.store, track.horizon, self.next_order))
            .sum()
    }

    fn end_expiry(&mut self) {
        self.is_expiring = false;
        while let Some(key) = self.deferred.pop() {
            if let Some(timing) = self
                .store
                .meta(key)
                .filter(|timing| timing.stage() == TimerStage::Deferred)
            {
                self.put(key, timing.moved(TimerStage::Running, timing.deadline));
            }
        }
        for track in self.tracks.iter_mut().filter(|it| it.wheel.is_in_use()) {
            track.wheel.spread(&mut self.store, track.step_nanos);
        }
        self.check_invariants_if_due();
    }
}
