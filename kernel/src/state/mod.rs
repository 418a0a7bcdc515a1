//! A kernel's state as named sections of bytes: for saves, snapshots, journals and hashes.

mod bytes;
mod capture;
mod coder;
mod events;
mod file;
mod migration;
mod restore;
mod saving;
mod sections;
mod shape;

use std::any::Any;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub(crate) use bytes::{Blob, Cursor, Damage, put, put_sized, whole};
pub(crate) use capture::Parts;
pub(crate) use coder::Coder;
pub(crate) use events::{END_OF_LIST, EventReader, EventWriter, StoredEnvelope, queue_of};
pub use file::FileProblem;
pub(crate) use file::check_start;
pub(crate) use migration::{Migrations, Shapes, Upgrade, readable};
pub use saving::PendingSave;
pub(crate) use saving::Savers;
pub use sections::Sections;
#[cfg(feature = "json")]
pub(crate) use shape::holds_objects;
pub use shape::shape_of;

use crate::{Decoded, ScopeId};

/// The names of the kernel's own sections.
pub(crate) mod name {
    pub(crate) const STEP: &str = "kernel.step";
    pub(crate) const RANDOM: &str = "kernel.random";
    pub(crate) const CLOCKS: &str = "kernel.clocks";
    pub(crate) const SCOPES: &str = "kernel.scopes";
    pub(crate) const OBJECTS: &str = "kernel.objects";
    pub(crate) const TIMERS: &str = "kernel.timers";
    pub(crate) const CVARS: &str = "kernel.cvars";
    pub(crate) const EVENTS: &str = "kernel.events";
    pub(crate) const REQUESTS: &str = "kernel.requests";
    pub(crate) const WORKERS: &str = "kernel.workers";
    pub(crate) const ROSTER: &str = "kernel.roster";
    /// These three are left out when there is nothing to put in them.
    pub(crate) const HANDLERS: &str = "kernel.handlers";
    pub(crate) const TABLES: &str = "kernel.tables";
    pub(crate) const DATA: &str = "kernel.data";
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// Leaves out the timers that are not persistent.
    Save,
    /// Copies the events, and the payloads that have no codec.
    Snapshot,
    /// Has who is connected, in place of what the workers hold.
    Journal,
    /// Is never read, so has no shapes, and leaves out the payloads that have no codec.
    Hash,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Section {
    pub(crate) name: String,
    /// Empty for the kernel's own, whose layout the file's version fixes.
    shape: String,
    pub(crate) bytes: Blob,
}

/// What is saved of a kernel and its world; see [`Kernel::save`](crate::Kernel::save).
///
/// ```
/// use tickwright::{Kernel, Save, Sections, Ticks, TimerConfig};
///
/// #[derive(Sections, Default)]
/// struct World {
///     gold: u32,
/// }
///
/// let build = || -> Result<_, tickwright::Error> {
///     let mut kernel = Kernel::<World>::builder().build()?;
///     kernel.add_sections()?;
///     let wages = TimerConfig::new("wages").persistent();
///     let wages = kernel.add_timer_kind(wages, |cx, timer| cx.world.gold += *timer.payload)?;
///     Ok((kernel, wages))
/// };
/// let (mut kernel, wages) = build()?;
/// kernel.schedule(wages, Ticks(1), 25_u32)?;
/// let bytes = kernel.save(&World { gold: 100 })?.to_bytes();
///
/// let ((mut later, _), mut world) = (build()?, World::default());
/// later.load(&mut world, &Save::from_bytes(&bytes)?)?;
/// later.step(&mut world, later.period());
/// assert_eq!(world.gold, 125);
/// # Ok::<(), tickwright::Error>(())
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Save(Vec<Section>);

/// All of a kernel's state and its world's sections, in memory, to roll back to any number of times;
/// see [`Kernel::snapshot`](crate::Kernel::snapshot).
///
/// ```
/// # use tickwright::{Kernel, Tick};
/// let (mut kernel, mut laps) = (Kernel::<u32>::builder().build()?, 0);
/// kernel.add_section("laps", |laps| laps, |laps| laps)?;
/// kernel.add_module("racing", |cx| *cx.world += 1)?;
///
/// let start = kernel.snapshot(&laps)?;
/// kernel.step(&mut laps, kernel.period());
/// kernel.restore(&mut laps, &start)?;
/// assert_eq!((kernel.tick(), laps), (Tick(0), 0));
/// # Ok::<(), tickwright::Error>(())
/// ```
#[derive(Default)]
pub struct Snapshot {
    pub(crate) sections: Vec<Section>,
    /// What has no codec, in the order in which the sections mention it.
    payload_copies: Vec<Box<dyn Any + Send>>,
    event_copies: Vec<Decoded>,
    data: Option<Arc<crate::registry::Index>>,
    #[cfg(feature = "tables")]
    files: crate::tables::Adopted,
}

/// One number for each section of a kernel's state; see [`Kernel::state_hash`](crate::Kernel::state_hash).
/// It displays as 16 hexadecimal digits.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StateHash(Vec<(String, u64)>);

impl StateHash {
    /// One number for all the sections.
    pub fn value(&self) -> u64 {
        self.0
            .iter()
            .fold(0, |all, &(_, hash)| crate::rng::mix(all, hash))
    }

    pub(crate) fn has(&self, section: &str) -> bool {
        self.0.iter().any(|(name, _)| name == section)
    }

    /// The names of the sections that differ from `other`'s, or that only one of the two has.
    pub fn differences(&self, other: &Self) -> Vec<String> {
        let (own, other) = (BTreeSet::from_iter(&self.0), BTreeSet::from_iter(&other.0));
        let mut names = Vec::from_iter(
            own.symmetric_difference(&other)
                .map(|(name, _)| name.clone()),
        );
        names.dedup();
        names
    }
}

impl fmt::Display for StateHash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.value())
    }
}

fn list_sections(f: &mut fmt::Formatter<'_>, sections: &[Section]) -> fmt::Result {
    let sizes = sections
        .iter()
        .map(|section| (&section.name, section.bytes.0.len()));
    f.debug_map().entries(sizes).finish()
}

/// Shows each section's size in bytes.
impl fmt::Debug for Save {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        list_sections(f, &self.0)
    }
}

/// Shows each section's size in bytes.
impl fmt::Debug for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        list_sections(f, &self.sections)
    }
}

/// What the host has said about its state.
pub(crate) struct Keeper<W> {
    /// By name.
    sections: Vec<sections::HostSection<W>>,
    migrations: Migrations,
    obsolete: BTreeSet<String>,
    shapes: Shapes,
    /// The host keeps its world by its own means.
    leaves_world_out: bool,
}

impl<W> Keeper<W> {
    pub(crate) fn new() -> Self {
        let (sections, migrations, obsolete, shapes) = Default::default();
        Self {
            sections,
            migrations,
            obsolete,
            shapes,
            leaves_world_out: false,
        }
    }

    pub(crate) fn library(&mut self) -> Library<'_> {
        Library {
            migrations: &self.migrations,
            obsolete: &self.obsolete,
            shapes: &mut self.shapes,
            payload_copies: &[],
            event_copies: &[],
        }
    }
}

/// What helps to read stored state.
pub(crate) struct Library<'a> {
    pub(crate) migrations: &'a Migrations,
    pub(crate) obsolete: &'a BTreeSet<String>,
    shapes: &'a mut Shapes,
    pub(crate) payload_copies: &'a [Box<dyn Any + Send>],
    event_copies: &'a [Decoded],
}

/// The open scopes in the order of their opening, after the root, by which other sections refer to them.
pub(crate) struct ScopeTable {
    /// Each with its audience, and whether it is loading.
    pub(crate) rows: Vec<(Arc<str>, String, bool)>,
    pub(crate) places: BTreeMap<ScopeId, u32>,
}

impl ScopeTable {
    /// The place of a scope that has ended.
    const ENDED: u32 = u32::MAX;

    pub(crate) fn place_of(&self, scope: ScopeId) -> Option<u32> {
        scope
            .unless_root()
            .map_or(Some(0), |scope| self.places.get(&scope).copied())
    }
}
