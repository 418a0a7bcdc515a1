//! What a bad link does to the packets on their way to one peer.

use std::collections::BTreeMap;
use std::time::Duration;

use tickwright::Rng;

use crate::protocol::transport::LinkConditions;

const MAX_DELAYED_PACKETS: usize = 4096;

/// The packets that are on their way.
pub(super) struct BadPath<P> {
    /// Its own stream, so that one peer's traffic does not change another's luck.
    rng: Rng,
    /// By time of arrival, and then of sending.
    delayed: BTreeMap<(Duration, u64), P>,
    sent: u64,
    bottleneck_free_at: Duration,
}

impl<P> BadPath<P> {
    pub(super) fn new(rng: Rng) -> Self {
        Self {
            rng,
            delayed: BTreeMap::new(),
            sent: 0,
            bottleneck_free_at: Duration::ZERO,
        }
    }

    pub(super) fn len(&self) -> usize {
        self.delayed.len()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.delayed.is_empty()
    }

    pub(super) fn has_room(&self) -> bool {
        self.len() < MAX_DELAYED_PACKETS
    }

    pub(super) fn next_arrival(&self) -> Option<Duration> {
        self.delayed.first_key_value().map(|(&(due, _), _)| due)
    }

    /// Decides a packet's fate, and returns false if it is lost. One that is due at once is offered to
    /// `try_deliver`, so that a perfect link needs no `copy`.
    pub(super) fn carry(
        &mut self,
        conditions: LinkConditions,
        now: Duration,
        len_bytes: usize,
        mut try_deliver: impl FnMut() -> bool,
        copy: impl Fn() -> P,
    ) -> bool {
        if !self.has_room() || self.rng.chance(conditions.loss) {
            return false;
        }
        let Some(departure) = self.pass_bottleneck(conditions, now, len_bytes) else {
            return false;
        };
        for _ in 0..=u8::from(self.rng.chance(conditions.duplication)) {
            let jitter = (conditions.jitter / (1 << 16)).saturating_mul(self.rng.below(1 << 16));
            let due = (departure.saturating_add(conditions.latency)).saturating_add(jitter);
            if !(due <= now && self.is_empty() && try_deliver()) {
                self.sent += 1;
                self.delayed.insert((due, self.sent), copy());
            }
        }
        true
    }

    /// When the packet's last byte has passed, unless the queue is full.
    fn pass_bottleneck(
        &mut self,
        conditions: LinkConditions,
        now: Duration,
        len_bytes: usize,
    ) -> Option<Duration> {
        let Some((bytes_per_second, max_wait)) = conditions.bottleneck else {
            return Some(now);
        };
        let start = self.bottleneck_free_at.max(now);
        (start - now <= max_wait).then(|| {
            let passage = Duration::from_secs(len_bytes as u64) / bytes_per_second;
            self.bottleneck_free_at = start.saturating_add(passage);
            self.bottleneck_free_at
        })
    }

    /// Passes on what is due, until `try_deliver` refuses.
    pub(super) fn release(&mut self, now: Duration, mut try_deliver: impl FnMut(&P) -> bool) {
        while let Some(first) = self.delayed.first_entry().filter(|e| e.key().0 <= now)
            && try_deliver(first.get())
        {
            first.remove();
        }
    }
}
