//! Timers: named kinds, typed payloads, and the phase in which they expire.

mod buckets;
mod expiry;
mod payloads;
mod wheel;

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};

pub(crate) use expiry::Callbacks;
pub use expiry::Expiry;

use crate::{Error, Time};
use payloads::Payloads;
use wheel::{Cargo, Wheel};

/// The handle of a pending timer. Once the timer has ended, the handle refers to nothing for ever.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Pod, Zeroable)]
#[repr(C)]
pub struct TimerId {
    index: u32,
    generation: u32,
}

impl TimerId {
    /// The handle of no timer: all zero.
    pub const NULL: Self = Self {
        index: 0,
        generation: 0,
    };
}

/// A named sort of timer, with payloads of type `P` and one callback; see
/// [`Kernel::timer_kind`](crate::Kernel::timer_kind). It belongs to the kernel that made it.
pub struct TimerKind<P> {
    index: u16,
    payload: PhantomData<fn(P) -> P>,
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
    kinds: Vec<Payloads>,
    max_timers: u32,
}

impl Timers {
    /// The most that 32-bit bucket positions are sure to address.
    pub(crate) const MAX_TIMERS: u32 = 1 << 31;
    /// The deadline of timers too far off to count to. The clock stops just short of it.
    pub(crate) const NEVER: u64 = u64::MAX;

    pub(crate) fn new(max_timers: u32) -> Self {
        Self {
            wheel: Wheel::new(),
            kinds: Vec::new(),
            max_timers,
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.wheel.len()
    }

    fn add_kind<P: Send + 'static>(&mut self, name: &str) -> Result<TimerKind<P>, Error> {
        if self.kinds.iter().any(|kind| *kind.name == *name) {
            return Err(Error::name_taken(name, "a timer kind"));
        }
        let (what, limit) = ("timer kinds", 1 << u16::BITS);
        let index = self.kinds.len().try_into();
        let index = index.map_err(|_| Error::LimitReached { what, limit })?;
        self.kinds.push(Payloads::new::<P>(Arc::from(name)));
        let payload = PhantomData;
        Ok(TimerKind { index, payload })
    }

    /// A `period_nanos` of zero makes a one-shot timer.
    #[inline]
    pub(crate) fn schedule<P: 'static>(
        &mut self,
        kind: TimerKind<P>,
        deadline: u64,
        period_nanos: u64,
        payload: P,
    ) -> Result<TimerId, Error> {
        if self.wheel.len() >= self.max_timers as usize {
            let (what, limit) = ("pending timers", self.max_timers.into());
            return Err(Error::LimitReached { what, limit });
        }
        let kind = kind.index;
        let payloads = self.kinds.get_mut(usize::from(kind));
        match payloads.and_then(|payloads| payloads.insert(payload, period_nanos)) {
            Some(index) => Ok(self.wheel.insert(deadline, Cargo { kind, index })),
            None => Err(Error::Foreign("timer kind")),
        }
    }

    #[inline]
    pub(crate) fn cancel(&mut self, id: TimerId) -> bool {
        let Some(cargo) = self.wheel.remove(id) else {
            return false;
        };
        self.payloads(cargo).remove(cargo.index);
        true
    }

    pub(crate) fn pending<P: 'static>(
        &self,
        kind: TimerKind<P>,
    ) -> impl Iterator<Item = PendingTimer<'_, P>> {
        let of_kind = (self.wheel.entries()).filter(move |entry| entry.cargo.kind == kind.index);
        of_kind.filter_map(|entry| {
            Some(PendingTimer {
                id: entry.id,
                due: Time(entry.deadline),
                payload: self.kinds[usize::from(entry.cargo.kind)].get(entry.cargo.index)?,
            })
        })
    }

    #[inline]
    fn payloads(&mut self, cargo: Cargo) -> &mut Payloads {
        &mut self.kinds[usize::from(cargo.kind)]
    }
}
