//! Packets that have overtaken others, waiting for those a little.
//!
//! The wait is as long as late packets have lately been late, so on a link that never reorders it is
//! zero, and on one that does, reordering is not taken for loss.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::Duration;

use crate::protocol::bits::words_from_bytes;

const MAX_PATIENCE: Duration = Duration::from_millis(50);
const MAX_WAITING: usize = 64;

pub(crate) struct Arrival {
    pub(super) number: u64,
    pub(super) time: Duration,
    pub(crate) words: Vec<u64>,
    /// In bits. `None` for a bare header, which says that all packets up to its number were sent.
    pub(crate) body: Option<Range<usize>>,
}

#[derive(Default)]
pub(super) struct WaitingRoom {
    /// By rising number.
    waiting: VecDeque<Arrival>,
    patience: Duration,
    spare: Vec<Vec<u64>>,
}

impl WaitingRoom {
    pub(super) fn words_of(&mut self, bytes: &[u8]) -> Vec<u64> {
        let mut words = self.spare.pop().unwrap_or_else(|| {
            Vec::with_capacity(crate::protocol::transport::MAX_DATAGRAM_BYTES.div_ceil(8))
        });
        words_from_bytes(bytes, &mut words);
        words
    }

    pub(super) fn recycle(&mut self, words: Vec<u64>) {
        self.spare.extend((words.capacity() > 0).then_some(words));
    }

    pub(super) fn add(&mut self, mut arrival: Arrival, resolved: u64) {
        let found = self
            .waiting
            .binary_search_by_key(&arrival.number, |waiting| waiting.number);
        let (Ok(place) | Err(place)) = found;
        let is_new = found.is_err() || self.waiting[place].body.is_none();
        if let Some(overtaker) = self
            .waiting
            .get(place)
            .filter(|_| is_new && arrival.body.is_some())
        {
            self.learn(arrival.time.saturating_sub(overtaker.time));
        }
        match found {
            // Only while nothing is being read is there no room, but for the packet that is next.
            Err(_) if self.waiting.len() <= MAX_WAITING || arrival.number == resolved + 1 => {
                return self.waiting.insert(place, arrival);
            }
            Ok(_) if is_new && arrival.body.is_some() => {
                std::mem::swap(&mut self.waiting[place], &mut arrival)
            }
            _ => {}
        }
        self.recycle(arrival.words);
    }

    pub(super) fn learn(&mut self, lateness: Duration) {
        self.patience = self.patience.max(lateness + lateness / 4).min(MAX_PATIENCE);
    }

    pub(super) fn deadline(&self) -> Duration {
        self.first_missed()
            .map_or(Duration::MAX, |missed| missed + self.patience)
    }

    fn first_missed(&self) -> Option<Duration> {
        self.waiting.iter().map(|arrival| arrival.time).min()
    }

    /// With it comes when the packets before it were first missed.
    pub(super) fn take_next(
        &mut self,
        resolved: u64,
        now: Duration,
        may_give_up: bool,
    ) -> Option<(Arrival, Duration)> {
        let first = self.waiting.front()?;
        if first.number == resolved + 1 && first.body.is_some() {
            return Some((self.waiting.pop_front()?, now));
        }
        let missed = self.first_missed()?;
        if (!may_give_up || now < missed + self.patience) && self.waiting.len() <= MAX_WAITING {
            return None;
        }
        self.patience -= self.patience / 64;
        Some((self.waiting.pop_front()?, missed))
    }
}
