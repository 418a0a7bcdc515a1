//! When each connection next needs attention, so that one peer's packet does not cost a visit to all.

use std::time::Duration;

/// By connection.
#[derive(Default)]
pub(super) struct Agenda(Vec<Duration>);

impl Agenda {
    /// Makes it due now, since something has happened to it.
    pub(super) fn stir(&mut self, number: usize) {
        self.0.resize(self.0.len().max(number + 1), Duration::ZERO);
        self.0[number] = Duration::ZERO;
    }

    pub(super) fn stir_all(&mut self) {
        self.0.fill(Duration::ZERO);
    }

    pub(super) fn set(&mut self, number: usize, due: Duration) {
        self.0[number] = due;
    }

    pub(super) fn is_due(&self, number: usize, now: Duration) -> bool {
        self.0[number] <= now
    }

    /// The items of a list by connection whose connections are due.
    pub(super) fn due_of<'a, T>(
        &self,
        list: &'a mut [Option<T>],
        now: Duration,
    ) -> impl Iterator<Item = &'a mut T> {
        (self.0.iter().zip(list))
            .filter_map(move |(&due, item)| item.as_mut().filter(|_| due <= now))
    }

    pub(super) fn soonest_after(&self, now: Duration) -> Duration {
        let later = self.0.iter().copied().filter(|&due| due > now);
        later.min().unwrap_or(Duration::MAX)
    }
}
