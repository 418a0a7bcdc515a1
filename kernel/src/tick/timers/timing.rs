//! A timer's header: its place in the order of expiry, its clock, and where it is.

use serde::{Deserialize, Serialize};

use super::clocks::ClockId;
use super::wheel::GRANULE_BITS;
use crate::erased::{EntryMeta, Slab};

/// Each timer's timing and payload.
pub(crate) type Store = Slab<TimerHeader>;

const IS_NEAR: u64 = 1;
const STAGE_SHIFT: u32 = 1;
const CLOCK_SHIFT: u32 = 3;
const ORDER_SHIFT: u32 = 9;
/// Far beyond what any run reaches, and with as much room again before the bits run out.
pub(super) const MAX_STORED_ORDER: u64 = u64::MAX >> (ORDER_SHIFT + 1);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum TimerStage {
    /// In its clock's wheel.
    Running,
    /// Parked, or its scope is loading. The deadline is the time left, as a signed number.
    Held,
    /// Due, but scheduled during expiry. It joins the wheel when that phase is over.
    Deferred,
    /// Ended, and kept only for its cleanup.
    Ended,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct TimerHeader {
    pub(super) deadline: u64,
    /// `| 63 ... order of creation ... 9 | 8 ... clock ... 3 | 2 stage 1 | is near: 0 |`
    bits: u64,
}

impl EntryMeta for TimerHeader {
    #[inline(always)]
    fn as_rolled_back(mut self) -> Self {
        self.set_near(false);
        self
    }
}

impl TimerHeader {
    #[inline(always)]
    pub(super) fn new(deadline: u64, order: u64, clock: ClockId) -> Self {
        let bits = order << ORDER_SHIFT | u64::from(clock.0) << CLOCK_SHIFT;
        Self { deadline, bits }
    }

    /// The same timer, no longer near, with another stage and deadline.
    #[inline(always)]
    pub(super) fn moved(self, stage: TimerStage, deadline: u64) -> Self {
        let bits = self.bits >> CLOCK_SHIFT << CLOCK_SHIFT | (stage as u64) << STAGE_SHIFT;
        Self { deadline, bits }
    }

    /// As one wide number, a comparison compiles to no branch.
    #[inline(always)]
    pub(super) fn rank(self) -> u128 {
        u128::from(self.deadline) << 64 | u128::from(self.bits)
    }

    #[inline(always)]
    pub(super) fn granule(self) -> u64 {
        self.deadline >> GRANULE_BITS
    }

    #[inline(always)]
    pub(super) fn order(self) -> u64 {
        self.bits >> ORDER_SHIFT
    }

    /// Both in one number.
    #[inline(always)]
    pub(super) fn order_and_stage(self) -> u64 {
        self.bits & (u64::MAX << ORDER_SHIFT | 3 << STAGE_SHIFT)
    }

    #[inline(always)]
    pub(super) fn clock(self) -> ClockId {
        ClockId(
            (self.bits >> CLOCK_SHIFT) as u8 % (1 << (ORDER_SHIFT - CLOCK_SHIFT)),
            0,
        )
    }

    #[inline(always)]
    pub(super) fn stage(self) -> TimerStage {
        match self.bits >> STAGE_SHIFT & 3 {
            0 => TimerStage::Running,
            1 => TimerStage::Held,
            2 => TimerStage::Deferred,
            _ => TimerStage::Ended,
        }
    }

    /// It has left the wheel's buckets, and counts among the near timers.
    #[inline(always)]
    pub(super) fn is_near(self) -> bool {
        self.bits & IS_NEAR != 0
    }

    #[inline(always)]
    pub(super) fn mark_near_if(&mut self, is_near: bool) {
        self.bits |= u64::from(is_near) * IS_NEAR;
    }

    #[inline(always)]
    pub(super) fn set_near(&mut self, is_near: bool) {
        self.bits &= !IS_NEAR;
        self.mark_near_if(is_near);
    }

    /// The time left at `now`, which is negative for a timer that is overdue.
    pub(super) fn nanos_left(self, now: u64) -> i128 {
        match self.stage() {
            TimerStage::Held => self.deadline.cast_signed().into(),
            _ => i128::from(self.deadline) - i128::from(now),
        }
    }

    /// The same timer, running or held, with this much time left at `now`.
    pub(super) fn with_nanos_left(self, stage: TimerStage, left: i128, now: u64) -> Self {
        let deadline = match stage {
            TimerStage::Held => left.clamp(i64::MIN.into(), i64::MAX.into()),
            _ => (left + i128::from(now)).clamp(0, u64::MAX.into()),
        };
        self.moved(stage, deadline as u64)
    }
}
