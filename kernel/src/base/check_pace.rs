//! How often a debug build checks a structure's invariants.

/// On average, a step visits this many of a structure's entries, however large that is.
#[cfg(debug_assertions)]
const ENTRIES_PER_STEP: usize = 64;

/// Spaces checks out in proportion to their cost. In a release build it is empty, and no check is ever due.
#[derive(Default)]
pub(crate) struct CheckPace {
    #[cfg(debug_assertions)]
    steps_to_skip: usize,
}

impl CheckPace {
    /// Call it once a step, with the number of entries that a check would visit.
    #[cfg(debug_assertions)]
    pub(crate) fn is_due(&mut self, entries: usize) -> bool {
        let is_due = self.steps_to_skip == 0;
        self.steps_to_skip = match is_due {
            true => entries / ENTRIES_PER_STEP,
            false => self.steps_to_skip - 1,
        };
        is_due
    }

    #[cfg(not(debug_assertions))]
    #[inline(always)]
    pub(crate) fn is_due(&mut self, _entries: usize) -> bool {
        false
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_debug_build_checks_a_small_structure_always_and_a_large_one_seldom() {
        let checks = [10, 1_000_000].map(|entries| {
            let mut pace = CheckPace::default();
            (0..20_000).filter(|_| pace.is_due(entries)).count()
        });
        assert_eq!(
            checks,
            if cfg!(debug_assertions) {
                [20_000, 2]
            } else {
                [0, 0]
            }
        );
    }
}
