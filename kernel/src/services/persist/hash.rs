//! Hashing the state, and keeping how a kernel was set up out of that.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::{Extent, Section};
use crate::base::codec::purpose::Purpose;
use crate::base::error::Error;
use crate::base::rng::Rng;
use crate::base::sorting::sort_by;
use crate::event::stored::layout_of;
use crate::services::content::cvars::{CvarInfo, CvarValue};
use crate::services::persist::KernelState;
use crate::tick::timers::clocks::Clock;

/// One number for each section of a kernel's state; see [`Kernel::state_hash`](crate::Kernel::state_hash).
/// It displays as 16 hexadecimal digits.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StateHash(pub(super) Vec<(String, u64)>);

impl StateHash {
    pub(crate) fn of(sections: &[Section]) -> Self {
        Self(Vec::from_iter(sections.iter().map(|section| {
            (section.name.clone(), xxh3_64(&section.bytes.0))
        })))
    }

    /// One number for all the sections.
    pub fn value(&self) -> u64 {
        (self.0.iter()).fold(0, |all, &(_, hash)| crate::base::rng::mix(all, hash))
    }

    pub(crate) fn has(&self, section: &str) -> bool {
        self.0.iter().any(|(name, _)| name == section)
    }

    /// The names of the sections that differ from `other`'s, or that only one of the two has.
    pub fn differences(&self, other: &Self) -> Vec<String> {
        let [own, other] = [self, other].map(|hash| HashSet::<_>::from_iter(&hash.0));
        let mut names = Vec::from_iter(
            own.symmetric_difference(&other)
                .map(|(name, _)| name.clone()),
        );
        sort_by(&mut names, Ord::cmp);
        names.dedup();
        names
    }
}

impl fmt::Display for StateHash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.value())
    }
}

impl<W: 'static> KernelState<'_, W> {
    pub(crate) fn state_hash(&mut self, world: &W) -> Result<StateHash, Error> {
        self.check_sections()?;
        (self.hashed_sections(world, SetUpFilter::InUse)).map(|sections| StateHash::of(&sections))
    }

    /// The names and the shapes of the host's values that the kernel's own sections may hold.
    pub(super) fn hashed_shapes(&mut self) -> Vec<(String, String)> {
        let events = self
            .core
            .catalogue
            .iter()
            .flat_map(|event| match event.request_parts() {
                Some(parts) => vec![parts.request, parts.answer, parts.reply],
                None => vec![event],
            });
        let events =
            Vec::from_iter(events.filter_map(|event| layout_of(event, &mut self.schema.layouts)));
        let layouts = (events.iter().map(|layout| &**layout))
            .chain(self.core.timers.layouts())
            .chain(self.core.services.handlers.layouts());
        Vec::from_iter(layouts.map(|layout| (layout.name().to_owned(), layout.to_string())))
    }

    pub(crate) fn hashed_sections(
        &mut self,
        world: &W,
        lens: SetUpFilter<'_>,
    ) -> Result<Vec<Section>, Error> {
        Ok(self
            .capture(world, Purpose::Hash, Extent::All, lens)?
            .sections)
    }
}

/// Which of a kernel's modules, clocks and variables a capture holds.
#[derive(Clone, Copy)]
pub(crate) enum SetUpFilter<'a> {
    All,
    InUse,
    /// Those that a journal's kernel had.
    AsRecorded(&'a Drift),
}

/// How a replaying kernel's modules, clocks and variables differ from those of the journal's.
#[derive(Default)]
pub(crate) struct Drift {
    pub(crate) modules: Difference<Arc<str>, Rng>,
    pub(crate) cvars: Difference<String, CvarValue>,
    /// The journal's, in its order.
    pub(crate) clocks: Vec<Arc<str>>,
}

pub(crate) struct Difference<K, V> {
    added: HashSet<K>,
    /// Nothing can change these any more.
    dropped: Vec<(K, V)>,
}

impl<K, V> Default for Difference<K, V> {
    fn default() -> Self {
        Self {
            added: HashSet::new(),
            dropped: Vec::new(),
        }
    }
}

impl<K: Ord + std::hash::Hash + Clone, V: Clone> Difference<K, V> {
    pub(crate) fn between(recorded: Vec<(K, V)>, own: impl IntoIterator<Item = K>) -> Self {
        let mut added = HashSet::from_iter(own);
        let dropped = Vec::from_iter(recorded.into_iter().filter(|(name, _)| !added.remove(name)));
        Self { added, dropped }
    }

    /// The values by name, as the journal's kernel would have them.
    fn undo(&self, mut own: Vec<(K, V)>) -> Vec<(K, V)> {
        own.retain(|(name, _)| !self.added.contains(name));
        own.extend(self.dropped.iter().cloned());
        sort_by(&mut own, |a, b| a.0.cmp(&b.0));
        own
    }
}

impl SetUpFilter<'_> {
    pub(crate) fn streams(
        self,
        seed: &Rng,
        mut streams: Vec<(Arc<str>, Rng)>,
    ) -> Vec<(Arc<str>, Rng)> {
        match self {
            Self::All => {}
            Self::InUse => streams.retain(|(name, rng)| *rng != seed.fork_named("module", name)),
            Self::AsRecorded(drift) => return drift.modules.undo(streams),
        }
        streams
    }

    pub(crate) fn cvars<'a>(
        self,
        all: impl Iterator<Item = &'a CvarInfo>,
    ) -> Vec<(String, CvarValue)> {
        let shown =
            all.filter(|info| !matches!(self, Self::InUse) || info.value() != info.default());
        let values =
            Vec::from_iter(shown.map(|info| (info.name().to_owned(), info.value().clone())));
        match self {
            Self::All | Self::InUse => values,
            Self::AsRecorded(drift) => drift.cvars.undo(values),
        }
    }

    /// The places of those of `all` that it holds, in their order.
    pub(super) fn clocks(self, all: &[Clock]) -> Vec<usize> {
        let mut places = Vec::from_iter(0..all.len());
        match self {
            Self::All => {}
            Self::InUse => {
                let mut added = places.split_off(Clock::BUILT_IN.len());
                added.retain(|&place| !all[place].keeps_time_with(&all[0]));
                sort_by(&mut added, |&a, &b| all[a].name.cmp(&all[b].name));
                places.extend(added);
            }
            Self::AsRecorded(drift) => {
                let place_of = |name| all.iter().position(|clock| clock.name == name);
                places = drift.clocks.iter().cloned().filter_map(place_of).collect();
            }
        }
        places
    }
}
