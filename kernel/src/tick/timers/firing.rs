//! The code that is compiled for each kind of timer: taking a due timer from the store, and calling the host.

use std::hint::cold_path;

use super::config::{ExpiredTimer, Expiries, ObjectFinder};
use super::payloads::{ONE_SHOT, Once, Period, SCOPED, SHELVES_PER_KIND, TimerData};
use super::table::{Repeat, Timers};
use super::timing::TimerStage;
use super::{EndReason, Expiry, TimerId, TimerKind};
use crate::base::fault::{Culprit, contain};
use crate::base::ids::ScopeId;
use crate::base::time::Time;
use crate::erased::{Key, Spot};
use crate::tick::context::Context;
use crate::tick::core::Core;

/// Does `Expirer::expire_each` for a shelf and a limit.
type EachCall<W> = Box<dyn FnMut(&mut Context<'_, W>, u32, u32) -> (u32, Option<u32>) + Send>;
/// Does `Expirer::expire_batch` for a scope.
type BatchCall<W> = Box<dyn FnMut(&mut Context<'_, W>, ScopeId) -> u32 + Send>;

pub(crate) enum ExpiryCall<W> {
    Each(EachCall<W>),
    Batch(BatchCall<W>),
}

/// Why a timer's callback is not to be called.
enum Untaken {
    /// It is spent or cancelled, or is not yet known to be next, or kept for a rollback. Nothing has changed.
    NotThere,
    /// One of its objects is gone, and it has ended.
    Skipped,
}

pub(crate) struct Expirer<P> {
    pub(super) kind: TimerKind<P>,
    pub(super) objects: Option<ObjectFinder<P>>,
    pub(super) has_cleanup: bool,
    pub(super) is_enabled: bool,
}

impl<P: Send + 'static> Expirer<P> {
    pub(crate) fn calling_for_each<W: 'static>(
        mut self,
        mut callback: impl FnMut(&mut Context<'_, W>, Expiry<'_, P>) + Send + 'static,
    ) -> ExpiryCall<W> {
        ExpiryCall::Each(Box::new(move |cx, shelf, limit| {
            match shelf % SHELVES_PER_KIND {
                ONE_SHOT => self.expire_each::<W, Once>(cx, shelf, limit, &mut callback),
                _ => self.expire_each::<W, Repeat>(cx, shelf, limit, &mut callback),
            }
        }))
    }

    pub(crate) fn calling_with_batches<W: 'static>(
        mut self,
        mut callback: impl FnMut(&mut Context<'_, W>, Expiries<'_, P>) + Send + 'static,
    ) -> ExpiryCall<W> {
        let mut batch = Vec::new();
        ExpiryCall::Batch(Box::new(move |cx, scope| {
            self.expire_batch(cx, scope, &mut batch, &mut callback)
        }))
    }

    /// Expires its clock's due timers while they lie on one shelf, `limit` at most. It stops early when the core
    /// needs attention. Returns how many, and the shelf of the next due timer if that is known. It may be spent.
    #[inline(never)]
    fn expire_each<W: 'static, R: Period>(
        &mut self,
        cx: &mut Context<'_, W>,
        shelf: u32,
        limit: u32,
        callback: &mut impl FnMut(&mut Context<'_, W>, Expiry<'_, P>),
    ) -> (u32, Option<u32>) {
        // A context of its own, which the compiler can keep in registers.
        let cx = &mut Context::new(cx.world, cx.core);
        let clock = self.kind.clock().index();
        let is_scoped = R::MAY_REPEAT && shelf % SHELVES_PER_KIND == SCOPED;
        let now = Time(cx.core.timers.tracks[clock].horizon);
        let mut prepares = cx.core.timers.needs_preparing(clock);
        let mut count = 0;
        while count < limit {
            if prepares {
                cx.core.timers.unwatched().prepare(clock, &cx.core.objects);
            }
            let taken = match cx.core.timers.front(clock) {
                Some(spot) => match cx.core.timers.store.shelf_of(spot.index()) {
                    found if found != Some(shelf) => return (count, found),
                    _ => self.take::<W, R, true>(cx.core, clock, spot, shelf),
                },
                None => Err(Untaken::NotThere),
            };
            match taken {
                Ok(timer) => self.call_for_one::<W, R>(cx, timer, now, is_scoped, callback),
                Err(Untaken::Skipped) => {}
                Err(Untaken::NotThere) => match cx.core.timers.unwatched().find_next_due(clock) {
                    Some((_, found)) if found == shelf => {
                        prepares = cx.core.timers.needs_preparing(clock);
                        continue;
                    }
                    other => return (count, other.map(|(_, shelf)| shelf)),
                },
            }
            count += 1;
            if cx.core.attention {
                break;
            }
        }
        (count, None)
    }

    #[inline(always)]
    fn call_for_one<W, R: Period>(
        &mut self,
        cx: &mut Context<'_, W>,
        timer: ExpiredTimer<P>,
        now: Time,
        is_scoped: bool,
        callback: &mut impl FnMut(&mut Context<'_, W>, Expiry<'_, P>),
    ) {
        // Apart from the rest, which can then stay in registers.
        let mut payload = timer.payload;
        let scope = match is_scoped {
            true => cx.core.timers.owners.scope_of(timer.key.index()),
            false => ScopeId::ROOT,
        };
        let expiry = Expiry {
            id: timer.id,
            kind: self.kind,
            due: timer.due,
            now,
            missed: timer.missed,
            payload: &mut payload,
        };
        let called = contain(
            #[inline(always)]
            || {
                if self.is_enabled {
                    callback(&mut cx.enter(scope), expiry);
                }
            },
        );
        let timers = cx.core.timers.unwatched();
        let dropped = contain(
            #[inline(always)]
            || match timer.is_lent {
                true => give_back(timers, timer.key, R::of(timer.repeat), payload),
                false => drop(payload),
            },
        );
        if let Err(message) = called.and(dropped) {
            self.fault(cx.core, message);
        }
    }

    /// Expires the next timers that were set aside, while they are in one scope. Returns how many.
    fn expire_batch<W: 'static>(
        &mut self,
        cx: &mut Context<'_, W>,
        scope: ScopeId,
        batch: &mut Vec<ExpiredTimer<P>>,
        callback: &mut impl FnMut(&mut Context<'_, W>, Expiries<'_, P>),
    ) -> u32 {
        let (kind, clock, mut count) = (self.kind, self.kind.clock().index(), 0);
        let fetches_objects = cx.core.timers.tracks[clock].fetches_objects;
        while !cx.core.halted
            && let Timers { kinds, store, .. } = cx.core.timers.unwatched()
            && let set_aside = &mut kinds[usize::from(kind.index)].set_aside
            && let Some((spot, shelf)) = set_aside.pop(scope)
        {
            if let Some(finder) = self.objects.as_ref().filter(|_| fetches_objects)
                && let Some(burst) = set_aside.next_burst()
            {
                finder.fetch(store, burst.spots(), &cx.core.objects);
            }
            if store.needs_keeping(spot.index()) {
                set_aside.keep_from_last(store);
            }
            let taken = match shelf % SHELVES_PER_KIND {
                ONE_SHOT => self.take::<W, Once, false>(cx.core, clock, spot, shelf),
                _ => self.take::<W, Repeat, false>(cx.core, clock, spot, shelf),
            };
            match taken {
                Ok(timer) => batch.push(timer),
                Err(Untaken::Skipped) => {}
                Err(Untaken::NotThere) => {
                    // It may be the timer that was cancelled last, which no queue leads to any more.
                    cx.core.timers.unwatched().free_cancelled();
                    continue;
                }
            }
            count += 1;
        }
        if self.is_enabled && !batch.is_empty() && !cx.core.halted {
            let now = Time(cx.core.timers.tracks[clock].horizon);
            let called = contain(|| {
                self.list_objects(batch, cx.core.timers.unwatched());
                let timers = &mut batch[..];
                callback(&mut cx.enter(scope), Expiries { kind, now, timers });
            });
            cx.core.timers.unwatched().by_object.in_slice.clear();
            if let Err(message) = called {
                self.fault(cx.core, message);
            }
        }
        for timer in batch.drain(..) {
            let timers = cx.core.timers.unwatched();
            let (key, payload) = (timer.key, timer.payload);
            let dropped = contain(|| match timers.store.shelf_of(key.index()) {
                _ if !timer.is_lent => drop(payload),
                Some(shelf) if shelf % SHELVES_PER_KIND != ONE_SHOT => {
                    give_back(timers, key, timer.repeat, payload)
                }
                _ => give_back(timers, key, Once, payload),
            });
            if let Err(message) = dropped {
                self.fault(cx.core, message);
            }
        }
        count
    }

    /// Lets the callback cancel the repeating timers of its own slice by their objects.
    fn list_objects(&self, batch: &[ExpiredTimer<P>], timers: &mut Timers) {
        let Some(objects) = &self.objects else { return };
        let listed = &mut timers.by_object.in_slice;
        for timer in batch.iter().filter(|timer| timer.repeat != Repeat::NEVER) {
            objects.each(&timer.payload, &mut |object| {
                listed.push((object, timer.id))
            });
        }
    }

    /// Ends a due timer or moves it on, so that its callback sees nothing half done. It is at the front of its
    /// wheel, or else was set aside.
    #[inline(always)]
    fn take<W, R: Period, const IS_FRONT: bool>(
        &mut self,
        core: &mut Core<W>,
        clock: usize,
        spot: Spot,
        shelf: u32,
    ) -> Result<ExpiredTimer<P>, Untaken> {
        let timers = core.timers.unwatched();
        let entry = timers.store.full_if_kept::<TimerData<R, P>>(spot, shelf);
        let Some(mut entry) = entry.filter(|entry| entry.key() != timers.cancelled) else {
            cold_path();
            return Err(Untaken::NotThere);
        };
        let (key, timing, repeat) = (entry.key(), *entry.meta(), entry.value().repeat.get());
        let track = &mut timers.tracks[clock];
        if IS_FRONT {
            track.wheel.near.pop();
        }
        track.wheel.near.note_gone();
        if let Some(objects) = &self.objects {
            cold_path();
            match contain(|| objects.is_any_gone(&entry.value().payload, &core.objects)) {
                Ok(false) => {}
                is_gone => return Err(self.skip(core, key, is_gone.err())),
            }
        }
        let (id, due, mut missed) = (TimerId(key), Time(timing.deadline), 0);
        let (data, is_lent) = if repeat != Repeat::NEVER {
            let deadline;
            (missed, deadline) = repeat.next(timing.deadline, track.horizon);
            *entry.meta() = timing.moved(TimerStage::Running, deadline);
            let is_placed = track.wheel.continue_line(spot, entry.meta());
            let data = entry.lend();
            if !is_placed {
                cold_path();
                track.wheel.place_again(&mut timers.store, spot);
            }
            (data, true)
        } else if self.has_cleanup {
            cold_path();
            let data = entry.lend();
            timers.keep_for_cleanup(id, timing, EndReason::Fired);
            core.attention = true;
            (data, true)
        } else {
            (entry.take(), false)
        };
        Ok(ExpiredTimer {
            id,
            due,
            missed,
            payload: data.payload,
            repeat,
            key,
            is_lent,
        })
    }

    #[cold]
    fn skip<W>(&mut self, core: &mut Core<W>, key: Key, panic: Option<String>) -> Untaken {
        if let Some(message) = panic.or(core.skip_timer(key).err()) {
            self.fault(core, message);
        }
        Untaken::Skipped
    }

    #[cold]
    fn fault<W>(&mut self, core: &mut Core<W>, message: String) {
        let name = core.timers.kinds[usize::from(self.kind.index)].name.clone();
        self.is_enabled &= !core.fault(Culprit::Timer { name }, message);
    }
}

/// Puts an expired timer's payload back in the store, or drops it if the timer is gone.
#[inline(always)]
fn give_back<R: Period, P: 'static>(timers: &mut Timers, key: Key, repeat: R, payload: P) {
    timers.store.restore(key, TimerData { repeat, payload });
    if R::MAY_REPEAT {
        timers.note_objects(key);
    }
}

impl<W> Core<W> {
    /// Ends a due timer that has left the wheel. An error is a panic in its payload's destructor.
    #[inline(never)]
    fn skip_timer(&mut self, key: Key) -> Result<(), String> {
        self.counts.timers_skipped += 1;
        let timers = self.timers.unwatched();
        let has_cleanup = timers.kind_of(key).is_some_and(|kind| kind.has_cleanup);
        match timers.store.meta(key).filter(|_| has_cleanup) {
            Some(timing) => {
                timers.keep_for_cleanup(TimerId(key), timing, EndReason::Skipped);
                self.attention = true;
                Ok(())
            }
            None => contain(|| _ = timers.store.remove(key, drop)),
        }
    }
}
