//! Buffers that have come back from the writer.

/// Those that were not needed in so many takings go. That is longer than from one snapshot to the next, for each of which
/// the writer falls behind.
const TAKINGS_PER_REVIEW: u32 = 1 << 14;

/// It keeps all that a backlog has needed, since touching fresh memory can cost a step milliseconds.
#[derive(Default)]
pub(super) struct Spares<T> {
    items: Vec<T>,
    /// Since the last review.
    takings: u32,
    fewest: usize,
    /// How many of those that come back are still to be dropped.
    surplus: usize,
}

impl<T: Default> Spares<T> {
    pub(super) fn take(&mut self) -> T {
        let item = self.items.pop().unwrap_or_default();
        self.fewest = self.fewest.min(self.items.len());
        self.takings += 1;
        if self.takings == TAKINGS_PER_REVIEW {
            self.surplus = self.fewest;
            self.fewest = usize::MAX;
            self.takings = 0;
        }
        item
    }

    pub(super) fn give(&mut self, item: T) {
        match self.surplus.checked_sub(1) {
            Some(fewer) => self.surplus = fewer,
            None => self.items.push(item),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spares_stay_while_backlogs_recur_and_go_once_they_do_not() {
        let mut spares = Spares::<u8>::default();
        let mut kept_after = |backlog: usize| {
            for number in 0..3 * TAKINGS_PER_REVIEW {
                let needed = if number % 3600 == 0 { backlog } else { 1 };
                let taken = Vec::from_iter((0..needed).map(|_| spares.take()));
                taken.into_iter().for_each(|item| spares.give(item));
            }
            spares.items.len()
        };
        assert_eq!([kept_after(30), kept_after(1)], [30, 1]);
    }
}
