//! Fetching the objects of due timers ahead, in bursts.
//!
//! In a large table a fetch also misses the TLB, and the processor cannot run far past it until that is settled. So
//! fetches overlap only if few instructions lie between them.

use crate::base::object_id::ObjectId;
use crate::erased::Spot;
use crate::tick::objects::Objects;

const BURST: usize = 64;

/// How far the objects of a queue's timers have been fetched. It is only a hint, so the queue may change as it likes.
#[derive(Default)]
pub(super) struct FetchedEnd(usize);

impl FetchedEnd {
    /// The timers whose objects are to be fetched now, if `timers[next]` has its turn.
    #[inline(always)]
    pub(super) fn advance<T>(
        &mut self,
        timers: &[T],
        next: usize,
        spot_of: impl Fn(&T) -> Spot,
    ) -> Option<Burst> {
        // More than two bursts ahead, it is of timers that have been dropped since.
        let start = match self.0.wrapping_sub(next) {
            ahead if ahead > 2 * BURST => next,
            ahead if ahead < BURST / 2 => self.0,
            _ => return None,
        };
        let timers = timers.get(start..).filter(|rest| !rest.is_empty())?;
        let mut burst = Burst {
            spots: [Spot::NULL; BURST],
            len: timers.len().min(BURST),
        };
        for (spot, timer) in burst.spots.iter_mut().zip(timers) {
            *spot = spot_of(timer);
        }
        self.0 = start + burst.len;
        Some(burst)
    }
}

pub(super) struct Burst {
    spots: [Spot; BURST],
    len: usize,
}

impl Burst {
    #[inline(always)]
    pub(super) fn spots(&self) -> &[Spot] {
        &self.spots[..self.len]
    }
}

/// Finds the objects first, and then fetches them in a loop that does nothing else.
#[inline(always)]
pub(super) fn fetch_together(found: impl Iterator<Item = ObjectId>, objects: &Objects) {
    let (mut burst, mut len) = ([ObjectId::NULL; BURST], 0);
    found.for_each(|object| {
        burst[len % BURST] = object;
        len += 1;
        if len % BURST == 0 {
            objects.fetch_all(&burst);
        }
    });
    objects.fetch_all(&burst[..len % BURST]);
}
