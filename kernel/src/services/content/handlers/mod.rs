//! Handlers: a table maps each tag to the one piece of code that serves it.
//!
//! All that does not depend on the world's type is in [`Handlers`], in arrays by tag. A row's own tag,
//! `audio.*` included, is a tag like any other, and holds the row's instance.

mod blackbox;
mod built_in;
mod cache;
mod call;
mod census;
mod copies;
mod execute;
mod handler;
mod hosting;
mod instances;
mod layers;
mod own_tables;
mod queries;
mod recording;
mod report;
mod settings;
mod stored;
mod tags;
mod telemetry;

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::sync::Arc;

pub use cache::{CacheChange, CacheStats};
pub use call::Call;
pub use census::{HandlerCensus, ServingRow};
pub(crate) use copies::{HandlersCopy, ReadHandlers};
pub(crate) use handler::HandlerKind;
pub use handler::{Args, Handler};
pub(crate) use layers::{CheckedRow, LayerName, LayerRank};
pub(crate) use own_tables::OwnTables;
pub use queries::RowInfo;
pub(crate) use report::Style;
pub use settings::HandlerSettings;
pub(crate) use stored::{LoadedInstances, LoadedTables};
pub(crate) use tags::{normal_tag, wildcard_of};
pub use telemetry::Telemetry;

use super::tables::Lifecycle;
use crate::base::ids::TagId;
use crate::base::outcome::Outcome;
use crate::base::platform::CycleCounter;
use blackbox::Blackbox;
use cache::Cache;
use handler::{HandlerRunner, Maker};
use layers::{Layer, Stack};
use tags::Tags;
use telemetry::TagCounts;

const MAX_DEPTH: usize = 64;

/// A kernel's rows, cache, telemetry and blackbox, to read; see [`Kernel::handlers`](crate::Kernel::handlers).
///
/// The times and counts are outputs. Simulation code that reads them is no longer reproducible.
///
/// ```
/// # use tickwright::{Kernel, Outcome, Table};
/// let mut kernel = Kernel::<()>::builder().build()?;
/// kernel.add_handler_fn("open_portal", |_cx, _call| Outcome::SUCCESS)?;
/// kernel.add_table(&Table::parse("rules", b"tag,handler\nboss.died,open_portal")?)?;
///
/// assert_eq!(kernel.handlers().tags(), ["boss.died"]);
/// assert_eq!(kernel.handlers().row("boss.died").unwrap().table, "rules");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Handlers {
    pub(crate) seats: Vec<TagSlot>,
    /// The tags that are being executed, outermost first.
    chain: [TagId; MAX_DEPTH],
    depth: usize,
    /// How many more executions the outermost one may cause.
    allowance: u32,
    pub(crate) interest: Interest,
    /// The outcome of the execution that has just ended, unless that was a plain success.
    outcome: Outcome,
    /// The message of its panic, if it panicked.
    panic: Option<String>,
    /// Counts panics and wrong payloads, so that a condition which errs is not taken for a no.
    errors: u64,
    clock: CycleCounter,
    blackbox: Blackbox,
    cache: Cache,
    pub(crate) settings: HandlerSettings,
    pub(crate) kinds: Vec<Arc<HandlerKind>>,
    tags: Tags,
    stacks: Vec<Stack>,
    /// Kept from census to census, and emptied by any change to the stacks.
    serving_rows: OnceCell<Arc<[ServingRow]>>,
    layers: BTreeMap<LayerName, Layer>,
    ranks_given: u64,
    /// How many saves the host's events have begun and not finished.
    saves_under_way: u32,
    is_loading: bool,
}

/// What an execution needs of a tag.
#[derive(Default)]
pub(crate) struct TagSlot {
    /// The tag whose row serves this one.
    pub(crate) server: TagId,
    /// This field and the next two describe the tag's own row.
    plan: RowPlan,
    is_running: bool,
    /// Rises whenever the tag gets another instance, so that a running instance can tell that it was
    /// replaced.
    epoch: u32,
    tally: TagCounts,
}

#[derive(Clone, Copy, Default)]
struct RowPlan {
    kind: u16,
    lifecycle: Lifecycle,
    is_enabled: bool,
    /// It has conditions or expects a payload.
    is_picky: bool,
    has_state: bool,
}

/// Which of the handlers' events have listeners.
#[derive(Clone, Copy, Default)]
pub(crate) struct Interest {
    pub(crate) executed: bool,
    pub(crate) not_found: bool,
    pub(crate) cache_changed: bool,
    pub(crate) save_requested: bool,
    pub(crate) flush_requested: bool,
}

/// The handlers with their code.
pub(crate) struct HandlerRuntime<W> {
    pub(crate) book: Handlers,
    /// By tag. `None` before the first use, and while it runs.
    runners: Vec<Option<Box<dyn HandlerRunner<W>>>>,
    /// By kind.
    makers: Vec<Maker<W>>,
}

impl<W> HandlerRuntime<W> {
    pub(crate) fn new() -> Self {
        let book = Handlers {
            seats: vec![TagSlot::default()],
            chain: [TagId::NONE; MAX_DEPTH],
            depth: 0,
            allowance: 0,
            interest: Interest::default(),
            outcome: Outcome::SUCCESS,
            panic: None,
            errors: 0,
            clock: CycleCounter::new(),
            blackbox: Blackbox::default(),
            cache: Cache::default(),
            settings: HandlerSettings::default(),
            kinds: Vec::new(),
            tags: Tags::new(),
            stacks: vec![Stack::default()],
            serving_rows: OnceCell::new(),
            layers: BTreeMap::new(),
            ranks_given: 0,
            saves_under_way: 0,
            is_loading: false,
        };
        Self {
            book,
            runners: Vec::new(),
            makers: Vec::new(),
        }
    }
}

impl std::fmt::Debug for Handlers {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.tables()).finish()
    }
}
