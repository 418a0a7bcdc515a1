//! Timers: named kinds on clocks, typed payloads, and the phase in which they expire.

mod batches;
mod buckets;
mod bursts;
mod by_object;
mod census;
mod cleanup;
pub(crate) mod clocks;
mod config;
mod control;
mod copying;
mod digests;
mod expiry;
mod exporting;
mod firing;
mod history;
mod lateness;
mod loading;
mod mirroring;
mod near;
mod object_rows;
mod owners;
mod parking;
mod payloads;
mod scheduling;
mod sorted_queue;
mod stored;
mod table;
mod timing;
mod wheel;

use std::fmt;
use std::marker::PhantomData;

use bytemuck::{Pod, Zeroable};

pub(crate) use cleanup::Cleanups;
pub use config::{EndReason, EndedTimer, ExpiredTimer, Expiries, Expiry, TimerConfig};
pub(crate) use copying::TimersCopy;
pub(crate) use expiry::Callbacks;
pub(crate) use exporting::ExportedTimer;
pub(crate) use firing::{Expirer, ExpiryCall};
pub(crate) use loading::LoadedTimers;
pub(crate) use mirroring::{TimerChanges, TimerMirror};
pub use parking::TimeAway;
pub(crate) use stored::ScheduledTimer;
pub(crate) use table::{Repeat, Timers};

use crate::base::brand::Brand;
use crate::base::time::Time;
use crate::erased::Key;
use clocks::ClockId;

/// The handle of a pending timer. Once the timer has ended, the handle refers to nothing for ever.
///
/// It is part of the state, so only [`identity`](crate::KernelBuilder::identity) tells it from another kernel's.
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

    /// The number that serde writes for it.
    pub(crate) fn to_bits(self) -> u64 {
        bytemuck::cast(self)
    }
}

/// A named sort of timer, with payloads of type `P`, one clock and one expiry callback; see
/// [`Kernel::add_timer_kind`](crate::Kernel::add_timer_kind). Only the kernel that made it takes it.
// It fits a register, so `schedule` need not copy it through memory.
#[repr(align(8))]
pub struct TimerKind<P> {
    index: u16,
    clock_index: u8,
    brand: Brand,
    payload: PhantomData<fn(P) -> P>,
}

impl<P> TimerKind<P> {
    /// The clock that its timers run on.
    #[inline(always)]
    pub fn clock(self) -> ClockId {
        ClockId::at(self.clock_index.into(), self.brand)
    }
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
    /// When it is next due on its clock; if it is held or parked, were it to go on now.
    pub due: Time,
    /// Its data.
    pub payload: &'a P,
}
