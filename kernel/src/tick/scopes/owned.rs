//! The handles of what a scope owns.

use std::collections::VecDeque;

const CHECKS_PER_ADDITION: usize = 2;

/// Things end without telling their scope, so each addition checks the two oldest handles. That keeps the
/// list within about twice the live handles, with no pause to sweep it.
pub(crate) struct Owned<T>(VecDeque<T>);

impl<T> Default for Owned<T> {
    fn default() -> Self {
        Self(VecDeque::new())
    }
}

impl<T: Copy> Owned<T> {
    pub(crate) fn add(&mut self, handle: T, is_live: impl Fn(T) -> bool) {
        for _ in 0..CHECKS_PER_ADDITION {
            let oldest = self.0.pop_front();
            self.0.extend(oldest.filter(|&other| is_live(other)));
        }
        self.0.push_back(handle);
    }

    pub(super) fn clear(&mut self) {
        self.0.clear();
    }

    pub(super) fn into_handles(self) -> VecDeque<T> {
        self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spent_handles_do_not_pile_up_and_live_ones_stay() {
        for live in [0, 1, 7, 1000] {
            let mut owned = Owned::default();
            for newest in 0..100_000_usize {
                owned.add(newest, |other| other + live >= newest);
                assert!(owned.0.len() <= 3 * live + 8, "{live} at {newest}");
            }
            assert!((100_000 - live..100_000).all(|handle| owned.0.contains(&handle)));
        }
    }
}
