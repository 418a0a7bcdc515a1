//! Loads the timers that the wheel will need soon, a few at each expiry.
//!
//! Asked for in a burst, they fill the processor's miss queue and it stalls. Spread out, they arrive
//! while the callbacks run.

use super::timing::Store;
use crate::erased::Spot;

/// Fewer timers than this stay in the cache by themselves.
const MIN_TIMERS: usize = 32_768;
const MAX_SPOTS: usize = 2048;
const SPOTS_PER_EXPIRY: usize = 4;

/// A stack: the spots added last are needed first.
#[derive(Default)]
pub(super) struct Prefetcher(Vec<Spot>);

impl Prefetcher {
    #[inline]
    pub(super) fn expect<'a>(&mut self, chunks: impl Iterator<Item = &'a [Spot]>, timers: usize) {
        if timers < MIN_TIMERS {
            return;
        }
        self.0.reserve(MAX_SPOTS - self.0.len());
        for spots in chunks {
            if self.0.len() + spots.len() > MAX_SPOTS {
                return;
            }
            self.0.extend_from_slice(spots);
        }
    }

    #[inline(always)]
    pub(super) fn fetch_a_few(&mut self, store: &Store) {
        if let Some(spots) = self.0.last_chunk::<SPOTS_PER_EXPIRY>() {
            spots.iter().for_each(|&spot| store.prefetch(spot));
            self.0.truncate(self.0.len() - SPOTS_PER_EXPIRY);
        }
    }

    pub(super) fn clear(&mut self) {
        self.0.clear();
    }
}
