//! The phase in which due timers call back.

use super::near::Timer;
use super::{Repeating, SHELVES_PER_KIND, Scoped, TimerId, TimerKind, Timers};
use crate::dispatch::Dispatcher;
use crate::fault::contain;
use crate::{Context, Culprit, Error, ScopeId, Time};

/// What a timer's callback is told.
#[derive(Debug)]
#[non_exhaustive]
pub struct Expiry<'a, P> {
    /// The timer's handle. A repeating timer can be cancelled with it; a one-shot has ended.
    pub id: TimerId,
    /// The timer's kind, for scheduling another.
    pub kind: TimerKind<P>,
    /// When it was due, which is no later than [`Context::now`].
    pub due: Time,
    /// Its data. A repeating timer keeps any change for its next expiry.
    pub payload: &'a mut P,
}

/// Expires the earliest timer, which is on the given shelf.
type Callback<W> = Box<dyn FnMut(&mut Context<'_, W>, &Timer, u32) + Send>;

/// The callback of each timer kind, by index.
pub(crate) struct Callbacks<W> {
    callbacks: Vec<Callback<W>>,
    cap: u32,
}

impl<W: 'static> Callbacks<W> {
    pub(crate) fn new(cap: u32) -> Self {
        let callbacks = Vec::new();
        Self { callbacks, cap }
    }

    pub(crate) fn add<P: Send + 'static>(
        &mut self,
        timers: &mut Timers,
        name: &str,
        mut callback: impl FnMut(&mut Context<'_, W>, Expiry<'_, P>) + Send + 'static,
    ) -> Result<TimerKind<P>, Error> {
        let kind = timers.add_kind(name)?;
        let mut enabled = true;
        self.callbacks.push(Box::new(move |cx, &timer, shelf| {
            // The timer ends or moves on before its callback, which so sees nothing half done.
            let Some(mut held) = cx.core.timers.check_out(kind, timer, shelf) else {
                return;
            };
            let (id, due) = (TimerId(timer.key), Time(timer.timing.deadline));
            let called = contain(|| {
                if enabled {
                    let payload = &mut held.payload;
                    callback(
                        &mut cx.enter(held.scope),
                        Expiry {
                            id,
                            kind,
                            due,
                            payload,
                        },
                    );
                }
            });
            let timers = &mut cx.core.timers;
            let dropped = contain(|| timers.check_in(timer, held));
            if let Err(message) = called.and(dropped) {
                let name = timers.names[usize::from(kind.index)].clone();
                enabled &= !cx.core.fault(Culprit::Timer { name }, message);
            }
        }));
        Ok(kind)
    }

    /// Expires due timers up to the cap. Returns how many the cap held back.
    pub(crate) fn expire(
        &mut self,
        cx: &mut Context<'_, W>,
        dispatcher: &mut Dispatcher<W>,
        step_nanos: u64,
    ) -> usize {
        let horizon = cx.core.timers.wheel.horizon(cx.core.now.0);
        let (mut expired, mut backlog) = (0, 0);
        while let Some(timer) = cx.core.timers.wheel.first_due(horizon)
            && let Some(shelf) = cx.core.timers.wheel.store.shelf_of(timer.key)
        {
            if expired == self.cap || cx.core.halted {
                backlog = cx.core.timers.wheel.backlog(horizon);
                break;
            }
            self.callbacks[(shelf / SHELVES_PER_KIND) as usize](cx, &timer, shelf);
            dispatcher.attend(cx);
            expired += 1;
        }
        cx.core.counts.timers_expired += u64::from(expired);
        cx.core.timers.wheel.spread(step_nanos);
        backlog
    }
}

impl Timers {
    /// Takes the earliest timer's data, and ends it or sets its next deadline.
    #[inline(always)]
    fn check_out<P: 'static>(
        &mut self,
        kind: TimerKind<P>,
        timer: Timer,
        shelf: u32,
    ) -> Option<Scoped<P>> {
        let store = &mut self.wheel.store;
        let unscoped = |period_nanos, payload| Scoped {
            scope: ScopeId::ROOT,
            period_nanos,
            payload,
        };
        let held = if shelf == kind.one_shot_shelf() {
            unscoped(0, store.lend(timer.key)?)
        } else if shelf == kind.repeating_shelf() {
            let held: Repeating<P> = store.lend(timer.key)?;
            unscoped(held.period_nanos, held.payload)
        } else {
            store.lend(timer.key)?
        };
        match held.period_nanos {
            0 => self.wheel.finish(timer),
            nanos => (self.wheel).repeat(timer, timer.timing.deadline.saturating_add(nanos)),
        }
        Some(held)
    }

    /// Puts a repeating timer's data back, and drops a one-shot's.
    #[inline(always)]
    fn check_in<P: 'static>(&mut self, timer: Timer, held: Scoped<P>) {
        match held {
            Scoped {
                period_nanos: 0, ..
            } => {}
            Scoped {
                scope: ScopeId::ROOT,
                period_nanos,
                payload,
            } => {
                (self.wheel.store).restore(
                    timer.key,
                    Repeating {
                        period_nanos,
                        payload,
                    },
                );
            }
            _ => self.wheel.store.restore(timer.key, held),
        }
    }
}
