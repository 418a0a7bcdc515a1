//! Limits on how much goes each way.

use std::time::Duration;

use super::SendRate;
use crate::protocol::transport::MAX_DATAGRAM_BYTES;

/// How much of its budget a connection may save up, beyond one round's.
const SAVINGS: Duration = Duration::from_millis(100);

/// Fills at a rate, up to a capacity. Spending may overdraw it.
pub(crate) struct Bucket {
    level: f64,
    per_second: f64,
    capacity: f64,
    filled: Duration,
}

impl Bucket {
    pub(crate) fn full(per_second: f64, capacity: f64, now: Duration) -> Self {
        Self {
            level: capacity,
            per_second,
            capacity,
            filled: now,
        }
    }

    pub(super) fn refill(&mut self, now: Duration) {
        let seconds = now
            .saturating_sub(std::mem::replace(&mut self.filled, now))
            .as_nanos() as u64 as f64
            * 1e-9;
        self.level = (self.level + seconds * self.per_second).min(self.capacity);
    }

    pub(super) fn spend(&mut self, amount: usize) {
        self.level -= amount as f64;
    }

    pub(super) fn level(&self) -> usize {
        self.level as usize
    }

    pub(super) fn is_overdrawn(&self) -> bool {
        self.level < 0.0
    }

    fn when_at(&self, level: f64) -> Duration {
        match self.level < level {
            true => self.filled + Duration::from_secs_f64((level - self.level) / self.per_second),
            false => Duration::ZERO,
        }
    }
}

pub(super) struct Throttle {
    pub(super) bytes: Bucket,
    /// A round starts only with this much, so that a short budget is not spent on headers.
    worthwhile_bytes: f64,
    period: Duration,
    next_round: Duration,
}

impl Throttle {
    pub(super) fn new(rate: SendRate, now: Duration) -> Self {
        let period = Duration::from_secs(1) / rate.hertz.max(1);
        let per_second = rate.bytes_per_second.max(1) as f64;
        let capacity = (per_second * (period + SAVINGS).as_secs_f64()).max(1.0);
        let worthwhile_bytes = (capacity / 2.0).clamp(1.0, MAX_DATAGRAM_BYTES as f64 / 4.0);
        Self {
            bytes: Bucket::full(per_second, capacity, now),
            worthwhile_bytes,
            period,
            next_round: now,
        }
    }

    /// What was spent stays spent.
    pub(super) fn change(&mut self, rate: SendRate, now: Duration) {
        self.bytes.refill(now);
        let old = std::mem::replace(self, Self::new(rate, now));
        self.bytes.level = self.bytes.level.min(old.bytes.level);
        self.next_round = old.next_round.min(now + self.period);
    }

    pub(super) fn round_due(&self) -> Duration {
        self.next_round
            .max(self.bytes.when_at(self.worthwhile_bytes))
    }

    /// A round may come half a period early, so that ticks at the very same rate lose none to jitter.
    pub(super) fn note_round(&mut self, now: Duration) {
        self.next_round = (self.next_round + self.period).max(now + self.period / 2);
    }
}
