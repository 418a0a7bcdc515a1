//! Loads the timers that the wheel will need soon, a few at each expiry.
//!
//! Asked for in a burst, they fill the processor's miss queue and it stalls. Spread out, they arrive
//! while the callbacks run.

use super::wheel::Store;
use crate::erased::Key;

/// Fewer timers than this stay in the cache by themselves.
const MIN_TIMERS: usize = 32_768;
const MAX_KEYS: usize = 2048;
const KEYS_PER_EXPIRY: usize = 4;

/// A stack: the keys added last are needed first.
#[derive(Default)]
pub(super) struct Prefetcher(Vec<Key>);

impl Prefetcher {
    #[inline]
    pub(super) fn expect<'a>(&mut self, chunks: impl Iterator<Item = &'a [Key]>, timers: usize) {
        if timers < MIN_TIMERS {
            return;
        }
        self.0.reserve(MAX_KEYS - self.0.len());
        for keys in chunks {
            if self.0.len() + keys.len() > MAX_KEYS {
                return;
            }
            self.0.extend_from_slice(keys);
        }
    }

    #[inline(always)]
    pub(super) fn fetch_a_few(&mut self, store: &Store) {
        if let Some(keys) = self.0.last_chunk::<KEYS_PER_EXPIRY>() {
            keys.iter().for_each(|&key| store.prefetch(key));
            self.0.truncate(self.0.len() - KEYS_PER_EXPIRY);
        }
    }

    pub(super) fn clear(&mut self) {
        self.0.clear();
    }
}
