//! The phase in which due timers call back.

use super::wheel::{Entry, Horizon};
use super::{TimerId, TimerKind, Timers};
use crate::dispatch::Dispatcher;
use crate::fault::contain;
use crate::{Context, Culprit, Error, Time};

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

type Callback<W> = Box<dyn FnMut(&mut Context<'_, W>, &Entry) + Send>;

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
        self.callbacks.push(Box::new(move |cx, entry| {
            let Some((mut payload, repeats)) = cx.core.timers.check_out(entry) else {
                return;
            };
            let (id, due) = (entry.id, Time(entry.deadline));
            let called = contain(|| {
                if enabled {
                    let payload = &mut payload;
                    callback(
                        cx,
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
            let dropped = contain(|| match repeats {
                true => timers.check_in(entry, payload),
                false => drop(payload),
            });
            if let Err(message) = called.and(dropped) {
                let name = timers.payloads(entry.cargo).name.clone();
                enabled &= !cx.core.fault(Culprit::Timer(name), message);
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
        let now = cx.core.now.0;
        let horizon = cx.core.timers.wheel.horizon(now);
        let mut expired = 0;
        while expired < self.cap && !cx.core.halted && cx.core.timers.has_due(horizon) {
            if let Some(entry) = cx.core.timers.wheel.pop() {
                self.callbacks[usize::from(entry.cargo.kind)](cx, &entry);
                dispatcher.attend(cx.core);
                expired += 1;
            }
        }
        cx.core.counts.timers_expired += u64::from(expired);
        let timers = &mut cx.core.timers;
        let held_back = timers.has_due(horizon);
        let backlog = if held_back {
            timers.wheel.backlog(now)
        } else {
            0
        };
        timers.wheel.spread(step_nanos);
        backlog
    }
}

impl Timers {
    #[inline]
    fn has_due(&mut self, horizon: Horizon) -> bool {
        let kinds = &self.kinds;
        (self.wheel).has_due(horizon, |cargo| {
            kinds[usize::from(cargo.kind)].prefetch(cargo.index)
        })
    }

    /// Takes a popped timer's payload, and ends the timer or sets its next deadline. Doing both
    /// before the callback leaves nothing half done for that to see, or to panic out of.
    #[inline]
    fn check_out<P: 'static>(&mut self, entry: &Entry) -> Option<(P, bool)> {
        let payloads = self.payloads(entry.cargo);
        let payload = payloads.entry(entry.cargo.index)?.take()?;
        let period_nanos = payloads.period_nanos(entry.cargo.index);
        if period_nanos == 0 {
            payloads.remove(entry.cargo.index);
            self.wheel.release(entry.id);
        } else {
            (self.wheel).repeat(entry.id, entry.deadline.saturating_add(period_nanos));
        }
        Some((payload, period_nanos != 0))
    }

    /// Returns the payload to a repeating timer, unless its callback cancelled it.
    #[inline]
    fn check_in<P: 'static>(&mut self, entry: &Entry, payload: P) {
        if self.wheel.contains(entry.id)
            && let Some(place) = self.payloads(entry.cargo).entry(entry.cargo.index)
        {
            *place = Some(payload);
        }
    }
}
