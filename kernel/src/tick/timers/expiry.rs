//! The phase in which due timers call back.

use std::sync::Arc;
use std::time::Duration;

use super::config::AnyObject;
use super::lateness::{Backlog, BacklogVerdict, Stretch};
use super::near::Timer;
use super::payloads::{ONE_SHOT, REPEATING, SCOPED, SHELVES_PER_KIND, TimerData};
use super::table::{Repeat, Timers};
use super::timing::TimerStage;
use super::{EndReason, Expiry, TimerConfig, TimerId, TimerKind};
use crate::base::error::Error;
use crate::base::fault::{Culprit, contain};
use crate::base::time::{Tick, Time};
use crate::tick::context::Context;
use crate::tick::core::Core;
use crate::tick::dispatch::Dispatcher;
use crate::tick::events::TimerCapReached;
use crate::tick::meters::Meter;

/// Does `Expirer::run` for a shelf and a limit.
type ExpiryCall<W> = Box<dyn FnMut(&mut Context<'_, W>, u32, u32) -> ShelfProgress + Send>;

/// How many timers of one shelf expired, and the shelf of the next if that is known to be due.
struct ShelfProgress(u32, Option<u32>);

/// Stands for any form, in a kind that may have objects or a cleanup.
const ANY_FORM: u32 = SCOPED;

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
    cap: u32,
    /// There while the cap holds timers back.
    stretch: Option<Stretch>,
}

/// One kind's code.
struct Expirer<P, F> {
    kind: TimerKind<P>,
    callback: F,
    objects: Option<AnyObject<P>>,
    has_cleanup: bool,
    enabled: bool,
}

impl<P: 'static, F> Expirer<P, F> {
    /// Expires its clock's due timers while they lie on one shelf, `limit` at most. It stops early when the core
    /// needs attention.
    #[inline(never)]
    fn run<W: 'static, const FORM: u32>(
        &mut self,
        cx: &mut Context<'_, W>,
        shelf: u32,
        limit: u32,
    ) -> ShelfProgress
    where
        F: FnMut(&mut Context<'_, W>, Expiry<'_, P>),
    {
        // A context of its own, which the compiler can keep in registers.
        let (cx, mut expired) = (&mut Context::new(cx.world, cx.core), 0);
        while let Some(timer) = cx
            .core
            .timers
            .unwatched()
            .first_due(self.kind.clock().index())
        {
            let found = cx.core.timers.store.shelf_of(timer.spot.index());
            if found != Some(shelf) {
                return ShelfProgress(expired, found);
            }
            self.expire::<W, FORM>(cx, timer, shelf);
            expired += 1;
            if expired == limit || cx.core.attention {
                break;
            }
        }
        ShelfProgress(expired, None)
    }

    #[inline(always)]
    fn expire<W: 'static, const FORM: u32>(
        &mut self,
        cx: &mut Context<'_, W>,
        timer: Timer,
        shelf: u32,
    ) where
        F: FnMut(&mut Context<'_, W>, Expiry<'_, P>),
    {
        let careful = FORM == ANY_FORM;
        let form = if careful {
            shelf % SHELVES_PER_KIND
        } else {
            FORM
        };
        let (core, kind) = (&mut *cx.core, self.kind);
        let timers = core.timers.unwatched();
        let lent = TimerData::<P>::lend(&mut timers.store, timer.spot.index(), form);
        let Some((key, timing, mut data)) = lent else {
            return;
        };
        let id = TimerId(key);
        let is_gone = match self.objects.as_ref().filter(|_| careful) {
            Some(any) => {
                contain(|| any(&data.payload, &mut |object| !core.objects.is_alive(object)))
            }
            None => Ok(false),
        };
        let is_skipped = is_gone != Ok(false);

        // The timer ends or moves on before its callback, so the callback sees nothing half done.
        let track = &mut timers.tracks[kind.clock().index()];
        let (due, now, mut missed) = (Time(timer.timing.deadline), Time(track.horizon), 0);
        track.wheel.pop(timer);
        let ends = FORM != REPEATING && data.repeat == Repeat::NEVER || is_skipped;
        if !ends {
            let deadline;
            (missed, deadline) = data.repeat.next(due.0, now.0);
            *timing = timer.timing.moved(TimerStage::Running, deadline);
            track.wheel.place_again(timer.spot, timing);
        } else if careful && self.has_cleanup {
            let reason = if is_skipped {
                EndReason::Skipped
            } else {
                EndReason::Fired
            };
            timers.keep_for_cleanup(id, timer.timing, reason);
            core.attention = true;
        } else {
            timers.store.remove(id.0, |_| timers.len -= 1);
        }
        if is_skipped {
            core.counts.timers_skipped += 1;
        }

        let called = contain(|| {
            if self.enabled && !is_skipped {
                let payload = &mut data.payload;
                (self.callback)(
                    &mut cx.enter(data.scope),
                    Expiry {
                        id,
                        kind,
                        due,
                        now,
                        missed,
                        payload,
                    },
                );
            }
        });
        let timers = cx.core.timers.unwatched();
        if careful {
            data.scope = timers.adopted_by.take().unwrap_or(data.scope);
            if !ends && self.objects.is_some() {
                timers.by_object.note(id);
            }
        }
        let dropped = contain(
            #[inline(always)]
            || match FORM {
                ONE_SHOT => drop(data),
                REPEATING => data.give_back(&mut timers.store, id.0, REPEATING),
                _ => data.give_back(&mut timers.store, id.0, form),
            },
        );
        if let Err(message) = is_gone.and(called).and(dropped) {
            let name = timers.kinds[usize::from(kind.index)].name.clone();
            self.enabled &= !cx.core.fault(Culprit::Timer { name }, message);
        }
    }
}

impl<W: 'static> Callbacks<W> {
    pub(crate) fn new(cap: u32) -> Self {
        Self {
            callbacks: Vec::new(),
            cap,
            stretch: None,
        }
    }

    pub(crate) fn add<P: Clone + Send + 'static>(
        &mut self,
        timers: &mut Timers,
        dispatcher: &mut Dispatcher<W>,
        mut config: TimerConfig<W, P>,
        callback: impl FnMut(&mut Context<'_, W>, Expiry<'_, P>) + Send + 'static,
    ) -> Result<TimerKind<P>, Error> {
        let (kind, has_cleanup) = (timers.add_kind(&mut config)?, config.cleanup.is_some());
        dispatcher
            .timer_cleanups
            .add(config.name.into(), config.cleanup);
        let mut expirer = Expirer {
            kind,
            callback,
            objects: config.objects,
            has_cleanup,
            enabled: true,
        };
        let is_plain = !has_cleanup && expirer.objects.is_none();
        let call: ExpiryCall<W> =
            Box::new(move |cx, shelf, limit| match shelf % SHELVES_PER_KIND {
                ONE_SHOT if is_plain => expirer.run::<W, ONE_SHOT>(cx, shelf, limit),
                REPEATING if is_plain => expirer.run::<W, REPEATING>(cx, shelf, limit),
                _ => expirer.run::<W, ANY_FORM>(cx, shelf, limit),
            });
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
    /// The clocks that have any due share what is left of the cap equally, round after round.
    pub(crate) fn expire(
        &mut self,
        cx: &mut Context<'_, W>,
        dispatcher: &mut Dispatcher<W>,
    ) -> usize {
        cx.core.timers.begin_expiry();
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
                (0..clocks).filter(|&clock| cx.core.timers.first_due_shelf(clock).is_some());
            let waiting = waiting.count() as u32;
            if waiting == 0 {
                break 0;
            } else if left == 0 || cx.core.halted {
                break cx.core.timers.backlog();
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
            && let Some(shelf) = next.or_else(|| cx.core.timers.first_due_shelf(clock))
        {
            let callback = &mut self.callbacks[(shelf / SHELVES_PER_KIND) as usize];
            let sample = TIMED.then(|| cx.core.meters.sampler.begin(&mut callback.meter));
            let run;
            ShelfProgress(run, next) =
                (callback.call)(cx, shelf, if TIMED { 1 } else { limit - expired });
            callback.expired += u64::from(run);
            if let Some(sample) = sample.flatten() {
                cx.core.meters.sampler.end(&mut callback.meter, sample);
            }
            dispatcher.attend(cx);
            expired += run;
        }
        expired
    }
}

impl Timers {
    fn begin_expiry(&mut self) {
        self.is_expiring = true;
        (self.tracks.iter_mut()).for_each(|track| track.horizon = track.clock.now);
    }

    /// A clock's earliest timer, if that is due and the clock is not held.
    #[inline(always)]
    fn first_due(&mut self, clock: usize) -> Option<Timer> {
        loop {
            let track = self
                .tracks
                .get_mut(clock)
                .filter(|track| !track.clock.is_held)?;
            let timer = (track.wheel).first_due(
                &mut self.store,
                track.horizon,
                self.next_order,
                self.len,
            )?;
            if timer.spot.index() != self.cancelled.index()
                || self.cancelled == crate::erased::Key::NULL
            {
                return Some(timer);
            }
            self.free_cancelled();
        }
    }

    #[inline(never)]
    fn first_due_shelf(&mut self, clock: usize) -> Option<u32> {
        let timer = self.first_due(clock)?;
        self.store.shelf_of(timer.spot.index())
    }

    /// How overdue the oldest timer is.
    fn lateness(&mut self) -> Duration {
        let by_clock = (0..self.tracks.len()).filter_map(|clock| {
            let deadline = self.first_due(clock)?.timing.deadline;
            Some(self.tracks[clock].horizon.saturating_sub(deadline))
        });
        Duration::from_nanos(by_clock.max().unwrap_or(0))
    }

    fn backlog(&mut self) -> usize {
        self.free_cancelled();
        let running = self.tracks.iter_mut().filter(|track| !track.clock.is_held);
        (running.map(|track| {
            track
                .wheel
                .backlog(&mut self.store, track.horizon, self.next_order)
        }))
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
        (self.tracks.iter_mut()).for_each(|track| {
            track
                .wheel
                .spread(&mut self.store, track.step_nanos, self.len)
        });
        self.check_invariants_if_due();
    }
}
