//! A kernel's state as named sections of bytes: for saves, snapshots, journals and hashes.

mod capture;
mod differences;
mod draft;
mod file;
pub(crate) mod former_lists;
mod hash;
pub(crate) mod history;
pub(crate) mod journal;
mod kernel_state;
pub(crate) mod listener_order;
pub(crate) mod mirror;
pub(crate) mod moving;
pub(crate) mod native;
mod parts;
mod reading;
mod restore;
pub(crate) mod saving;
pub(crate) mod sections;

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use differences::StateDifference;
pub use hash::StateHash;
pub(crate) use hash::{Difference, Drift, SetUpFilter};
pub(crate) use kernel_state::KernelState;
pub(crate) use parts::{Extent, Streams};
pub(crate) use saving::Savers;
pub use saving::{PendingSave, UncheckedSave};

use crate::base::codec::bytes::{Blob, StateError};
use crate::base::codec::evolution::Migrations;
use crate::base::codec::{Layouts, Values};
use crate::base::watched::Watched;
use crate::event::catalogue::Decoded;
use crate::event::stored::ReadingAids;

/// The names of the kernel's own sections.
pub(crate) mod name {
    pub(crate) const STEP: &str = "kernel.step";
    pub(crate) const RANDOM: &str = "kernel.random";
    pub(crate) const CLOCKS: &str = "kernel.clocks";
    pub(crate) const SCOPES: &str = "kernel.scopes";
    pub(crate) const LISTENERS: &str = "kernel.listeners";
    pub(crate) const OBJECTS: &str = "kernel.objects";
    pub(crate) const TIMERS: &str = "kernel.timers";
    pub(crate) const CVARS: &str = "kernel.cvars";
    pub(crate) const EVENTS: &str = "kernel.events";
    pub(crate) const REQUESTS: &str = "kernel.requests";
    pub(crate) const WORKERS: &str = "kernel.workers";
    pub(crate) const ROSTER: &str = "kernel.roster";
    pub(crate) const RUN: &str = "kernel.run";
    /// These four are left out when there is nothing to put in them.
    pub(crate) const HANDLERS: &str = "kernel.handlers";
    pub(crate) const TABLES: &str = "kernel.tables";
    pub(crate) const DATA: &str = "kernel.data";
    pub(crate) const MOVES: &str = "kernel.moves";

    /// Files and hashes have these first, in this order. Other sections follow in the order of their writing.
    const FIRST: [&str; 15] = [
        SCOPES, EVENTS, REQUESTS, WORKERS, RUN, ROSTER, STEP, RANDOM, CLOCKS, CVARS, HANDLERS,
        TABLES, DATA, TIMERS, OBJECTS,
    ];

    pub(super) fn rank(section: &str) -> usize {
        FIRST.iter().take_while(|&&name| name != section).count()
    }

    pub(crate) fn is_the_kernels(section: &str) -> bool {
        crate::base::names::below(section, "kernel").is_some()
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Section {
    pub(crate) name: String,
    /// Empty for the kernel's own, whose layout the file's version fixes.
    shape: String,
    pub(crate) bytes: Blob,
    /// The host's values in it, until they have been read back.
    #[serde(skip)]
    pub(crate) values: Values,
}

impl PartialEq for Section {
    fn eq(&self, other: &Self) -> bool {
        (&self.name, &self.shape, &self.bytes) == (&other.name, &other.shape, &other.bytes)
    }
}

impl Eq for Section {}

/// Refuses sections that have just been captured, if a value in them would not load.
pub(crate) fn read_back(sections: &mut [Section]) -> Result<(), StateError> {
    (sections.iter_mut())
        .try_for_each(|section| std::mem::take(&mut section.values).read_back(&section.bytes.0))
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
    event_copies: Vec<Decoded>,
    /// These three are copies, in place of sections.
    timers: Option<crate::tick::timers::TimersCopy>,
    objects: Option<Arc<crate::tick::objects::ObjectsCopy>>,
    native_sections: Vec<native::NativeSection>,
    listener_order: Option<Arc<listener_order::ListenerOrder>>,
    data: Option<Arc<crate::services::content::registry::DataIndex>>,
    #[cfg(feature = "tables")]
    files: crate::services::content::tables::Adopted,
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

/// Shows the size in bytes of each section that is encoded.
impl fmt::Debug for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        list_sections(f, &self.sections)
    }
}

/// What the host has said about its state.
pub(crate) struct StateSchema<W> {
    /// By name.
    pub(crate) sections: Watched<Vec<sections::HostSection<W>>>,
    pub(crate) migrations: Migrations,
    pub(crate) former_lists: Vec<former_lists::FormerList>,
    pub(crate) obsolete: BTreeSet<String>,
    pub(crate) layouts: Layouts,
    /// The host keeps its world by its own means.
    pub(crate) leaves_world_out: bool,
}

impl<W> StateSchema<W> {
    pub(crate) fn new() -> Self {
        let (sections, migrations, obsolete, layouts) = Default::default();
        Self {
            sections,
            migrations,
            obsolete,
            layouts,
            former_lists: Vec::new(),
            leaves_world_out: false,
        }
    }

    pub(crate) fn aids(&mut self) -> ReadingAids<'_> {
        self.sections_and_aids().1
    }

    fn sections_and_aids(&mut self) -> (&[sections::HostSection<W>], ReadingAids<'_>) {
        let aids = ReadingAids {
            migrations: &self.migrations,
            obsolete: &self.obsolete,
            layouts: &mut self.layouts,
            payload_copies: &[],
            event_copies: &[],
            is_from_a_file: true,
        };
        (&self.sections, aids)
    }
}
