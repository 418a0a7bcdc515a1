//! How much of the state the checks at one place in a journal have compared.

use crate::services::persist::journal::StepHash;
use crate::services::persist::{StateHash, name};

/// The recorded hashes that the present state has matched.
#[derive(Default)]
pub(super) struct Coverage {
    pub(super) step_hash: Option<Matched<StepHash>>,
    pub(super) hash: Option<Matched<StateHash>>,
}

pub(super) struct Matched<H> {
    pub(super) recorded: H,
    /// The sections that differed, as they may, since their values now have other bytes.
    pub(super) excused: Vec<String>,
}

impl Coverage {
    pub(super) fn has(&self, section: &str) -> bool {
        let counts = |excused: &[String]| excused.iter().all(|name| name != section);
        (self.step_hash.iter()).any(|it| it.recorded.has(section) && counts(&it.excused))
            || (self.hash.iter()).any(|it| it.recorded.has(section) && counts(&it.excused))
    }

    /// Whether one hash alone has every section that the recording's build hashed.
    pub(super) fn has_a_whole_hash(&self) -> bool {
        // A partial hash leaves the timers to the step's.
        (self.step_hash.iter()).any(|it| it.recorded.is_whole)
            || (self.hash.iter()).any(|it| it.recorded.has(name::TIMERS))
    }

    /// Whether the hashes have all that the recording ever hashes during a run: all but the sections that are too large.
    pub(super) fn is_thorough(&self) -> bool {
        self.has_a_whole_hash() || self.step_hash.is_some() && self.hash.is_some()
    }

    /// Those that one hash has excused, and the other does not vouch for.
    pub(super) fn excused(&self) -> impl Iterator<Item = &str> {
        (self.step_hash.iter().flat_map(|it| &it.excused))
            .chain(self.hash.iter().flat_map(|it| &it.excused))
            .map(String::as_str)
            .filter(|section| !self.has(section))
    }
}
