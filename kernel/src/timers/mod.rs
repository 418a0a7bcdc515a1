//! Timers: named kinds, typed payloads, and the phase in which they expire.

mod buckets;
mod expiry;
mod near;
mod prefetcher;
mod wheel;

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};

pub(crate) use expiry::Callbacks;
pub use expiry::Expiry;

use crate::erased::Key;
use crate::{Error, ScopeId, Time};
use wheel::Wheel;

const MAX_PAYLOAD_BYTES: u64 = 64 << 10;

/// The handle of a pending timer. Once the timer has ended, the handle refers to nothing for ever.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Hash,
    Pod,
    Zeroable,
    serde::Serialize,
    serde::Deserialize,
)]
#[repr(transparent)]
pub struct TimerId(Key);

impl TimerId {
    /// The handle of no timer: all zero.
    pub const NULL: Self = Self(Key::NULL);
}

/// The declaration of a [`TimerKind`]. A plain `&str` converts to one.
#[derive(Clone, Debug)]
#[must_use]
pub struct TimerConfig {
    pub(crate) name: String,
}

impl TimerConfig {
    /// A kind with a name that no other of its kernel has.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into() }
    }
}

impl From<&str> for TimerConfig {
    fn from(name: &str) -> Self {
        Self::new(name)
    }
}

/// A named sort of timer, with payloads of type `P` and one callback; see
/// [`Kernel::timer_kind`](crate::Kernel::timer_kind). It belongs to the kernel that made it.
pub struct TimerKind<P> {
    index: u16,
    payload: PhantomData<fn(P) -> P>,
}

/// A kind has several shelves in the store, so that a timer pays for no period or scope that it lacks.
const SHELVES_PER_KIND: u32 = 3;

impl<P> TimerKind<P> {
    #[inline(always)]
    fn one_shot_shelf(self) -> u32 {
        SHELVES_PER_KIND * u32::from(self.index)
    }

    #[inline(always)]
    fn repeating_shelf(self) -> u32 {
        self.one_shot_shelf() + 1
    }

    #[inline(always)]
    fn scoped_shelf(self) -> u32 {
        self.one_shot_shelf() + 2
    }
}

struct Repeating<P> {
    period_nanos: u64,
    payload: P,
}

struct Scoped<P> {
    scope: ScopeId,
    /// Zero for a one-shot.
    period_nanos: u64,
    payload: P,
}

impl<P> Clone for TimerKind<P> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<P> Copy for TimerKind<P> {}

impl<P> fmt::Debug for TimerKind<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("TimerKind").field(&self.index).finish()
    }
}

/// A timer that has yet to expire; see [`Kernel::pending_timers`](crate::Kernel::pending_timers).
#[derive(Debug)]
#[non_exhaustive]
pub struct PendingTimer<'a, P> {
    /// Its handle.
    pub id: TimerId,
    /// When it is next due.
    pub due: Time,
    /// Its data.
    pub payload: &'a P,
}

/// All pending timers. Their callbacks are apart, in [`Callbacks`], so that those can schedule.
pub(crate) struct Timers {
    wheel: Wheel,
    names: Vec<Arc<str>>,
    max_timers: u32,
}

impl Timers {
    /// The most that 32-bit bucket positions are sure to address.
    pub(crate) const MAX_TIMERS: u32 = 1 << 30;
    /// The deadline of timers too far off to count to. The clock stops just short of it.
    pub(crate) const NEVER: u64 = u64::MAX;

    pub(crate) fn new(max_timers: u32) -> Self {
        Self {
            wheel: Wheel::new(),
            names: Vec::new(),
            max_timers,
        }
    }

    pub(crate) fn len(&mut self) -> usize {
        self.wheel.len()
    }

    fn add_kind<P: Send + 'static>(&mut self, name: &str) -> Result<TimerKind<P>, Error> {
        if self.names.iter().any(|taken| **taken == *name) {
            return Err(Error::name_taken(name, "a timer kind"));
        }
        let (what, limit) = ("timer kinds", 1 << u16::BITS);
        let index = self.names.len().try_into();
        let index = index.map_err(|_| Error::LimitReached { what, limit })?;
        Error::check(
            "a timer payload's size",
            size_of::<P>().max(align_of::<P>()),
            0,
            MAX_PAYLOAD_BYTES,
        )?;
        self.wheel.store.add_shelf::<P>();
        self.wheel.store.add_shelf::<Repeating<P>>();
        self.wheel.store.add_shelf::<Scoped<P>>();
        self.names.push(name.into());
        let payload = PhantomData;
        Ok(TimerKind { index, payload })
    }

    /// `None` is explained by `refusal`. Keeping errors apart lets the handle stay in a register.
    #[inline(always)]
    pub(crate) fn schedule<P: 'static>(
        &mut self,
        kind: TimerKind<P>,
        deadline: u64,
        period_nanos: Option<u64>,
        scope: ScopeId,
        payload: P,
    ) -> Option<TimerId> {
        if self.is_full() {
            return None;
        }
        let key = match period_nanos {
            _ if scope != ScopeId::ROOT => {
                let period_nanos = period_nanos.unwrap_or(0);
                self.insert_scoped(
                    kind,
                    deadline,
                    Scoped {
                        scope,
                        period_nanos,
                        payload,
                    },
                )
            }
            None => self.wheel.insert(kind.one_shot_shelf(), deadline, payload),
            Some(period_nanos) => (self.wheel).insert(
                kind.repeating_shelf(),
                deadline,
                Repeating {
                    period_nanos,
                    payload,
                },
            ),
        };
        key.map(TimerId)
    }

    #[inline(never)]
    fn insert_scoped<P: 'static>(
        &mut self,
        kind: TimerKind<P>,
        deadline: u64,
        timer: Scoped<P>,
    ) -> Option<Key> {
        self.wheel.insert(kind.scoped_shelf(), deadline, timer)
    }

    pub(crate) fn is_pending(&self, id: TimerId) -> bool {
        self.wheel.is_pending(id.0)
    }

    #[cold]
    pub(crate) fn refusal(&mut self) -> Error {
        let (what, limit) = ("pending timers", self.max_timers.into());
        match self.is_full() {
            true => Error::LimitReached { what, limit },
            false => Error::Foreign { what: "timer kind" },
        }
    }

    #[inline(always)]
    pub(crate) fn cancel(&mut self, id: TimerId) -> bool {
        self.wheel.cancel(id.0)
    }

    pub(crate) fn pending<P: 'static>(
        &self,
        kind: TimerKind<P>,
    ) -> impl Iterator<Item = PendingTimer<'_, P>> {
        let one_shots = self.wheel.store.iter::<P>(kind.one_shot_shelf());
        let repeating = (self
            .wheel
            .store
            .iter::<Repeating<P>>(kind.repeating_shelf()))
        .map(|(key, timing, held)| (key, timing, &held.payload));
        let scoped = (self.wheel.store.iter::<Scoped<P>>(kind.scoped_shelf()))
            .map(|(key, timing, held)| (key, timing, &held.payload));
        one_shots
            .chain(repeating)
            .chain(scoped)
            .filter(|&(key, ..)| self.wheel.is_pending(key))
            .map(|(key, timing, payload)| PendingTimer {
                id: TimerId(key),
                due: Time(timing.deadline),
                payload,
            })
    }

    #[inline(always)]
    fn is_full(&mut self) -> bool {
        self.wheel.holds_at_least(self.max_timers as usize)
    }
}
