//! Where a replay has left its journal.

use std::fmt;

use crate::base::fault::Fault;
use crate::base::object_id::ObjectId;
use crate::base::time::Tick;

/// Where a replay's state was first shown to differ from the recorded one.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Divergence {
    /// The number of the step in the journal, from 1.
    pub step: u64,
    /// The kernel's tick in it.
    pub tick: Tick,
    /// The last step after which all of the state was right, or was taken from the journal. The cause lies between the two.
    /// With a section that is [too large](crate::JournalSummary::large_sections) to hash, or is
    /// [unchecked](crate::Replay::unchecked_sections), that may be the journal's start.
    pub last_good_step: u64,
    /// The names of the sections that differ.
    pub sections: Vec<String>,
    /// Objects whose lives or [tracked](crate::Tracked) values this step has changed otherwise than the recorded one did,
    /// by the handles that their slots have or last had in the replay.
    ///
    /// An object that differs alone is always named. If several differ, some are named, or in at most one case of 27 none.
    /// None is named if the two builds hash different tracked sections, or a type has changed its bytes.
    pub objects: Vec<ObjectId>,
    /// The first fault since the last good step, which the recording may or may not have had too.
    pub fault: Option<Box<Fault>>,
}

impl fmt::Display for Divergence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            step,
            tick,
            last_good_step,
            sections,
            objects,
            fault,
        } = self;
        write!(f, "after step {step}, at tick {tick}, in {sections:?}")?;
        if !objects.is_empty() {
            write!(f, ", for {objects:?}")?;
        }
        write!(f, "; all was right after step {last_good_step}")?;
        fault
            .iter()
            .try_for_each(|fault| write!(f, "; since then {fault}"))
    }
}
