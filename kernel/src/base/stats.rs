//! What a kernel says about itself, as plain structs.
//!
//! These are outputs. They depend on wall time and on other threads, so simulation code that reads
//! them is no longer reproducible.

use std::collections::BTreeMap;
use std::ops::AddAssign;
use std::sync::Arc;
use std::time::Duration;

use crate::base::fault::Fault;
use crate::base::ids::{LaneId, WorkerId};
use crate::base::time::{Tick, Ticks, Time};

/// What one step did.
///
/// ```
/// # use tickwright::{Event, Kernel};
/// #[derive(Event)]
/// #[event(name = "door.opened")]
/// struct Opened;
///
/// let mut kernel = Kernel::<()>::builder().build()?;
/// kernel.on(|_, _: &Opened| panic!("it is locked"));
/// kernel.publish(Opened)?;
///
/// let report = kernel.step(&mut (), kernel.period());
/// assert_eq!((report.counts.events, report.faults.len()), (1, 1));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct StepReport {
    /// The step's number.
    pub tick: Tick,
    /// What happened in it, and in the host's calls since the step before.
    pub counts: Counts,
    /// How long its phases took.
    pub phases: PhaseTimes,
    /// Timers that the cap held back on clocks that are not held, counted up to a millisecond past the present. Zero if none.
    pub timer_backlog: usize,
    /// Events that the cascade budget held back.
    pub deferred: Option<Deferred>,
    /// The part of the elapsed time beyond [`max_elapsed`](crate::KernelBuilder::max_elapsed).
    pub dropped_time: Duration,
    /// The first 64 faults; [`Counts::faults`] counts all.
    pub faults: Vec<Fault>,
    /// Whether a fault has halted the kernel, in this step or before.
    pub halted: bool,
    /// The console's answers to the commands that were [entered](crate::events::CommandEntered), up to 1,024.
    pub replies: Vec<CommandReply>,
    /// Whether the step was [paused](crate::Kernel::pause), and only delivered events.
    pub paused: bool,
}

/// Events that wait for the next step because the cascade budget was spent.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Deferred {
    /// How many.
    pub events: u64,
    /// The name of the last event whose listeners raised more; if none did, of the first waiting.
    pub cause: Option<Arc<str>>,
}

/// Declares a struct whose fields all add up.
macro_rules! summable {
    ($(#[$doc:meta])* $name:ident of $ty:ty { $($(#[$field_doc:meta])* $field:ident,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        #[non_exhaustive]
        pub struct $name {
            $($(#[$field_doc])* pub $field: $ty,)*
        }

        impl $name {
            /// Each field's name and value.
            pub fn iter(&self) -> impl Iterator<Item = (&'static str, $ty)> + use<> {
                [$((stringify!($field), self.$field)),*].into_iter()
            }
        }

        impl AddAssign for $name {
            #[inline]
            fn add_assign(&mut self, other: Self) {
                $(self.$field += other.$field;)*
            }
        }
    };
}

summable! {
    /// Counters, for one step or for all.
    Counts of u64 {
        /// Events taken from lanes or published, including the skipped and the unheard.
        events,
        /// Times an event was skipped because its target or its scope was gone, or it was for nobody.
        events_skipped,
        /// Events that had no listener.
        events_unheard,
        /// Events handed back by `publish`, `send` or `tell`.
        publishes_refused,
        /// Events accepted for the outbox, a bridge or a worker.
        events_sent,
        /// Events for one of those that were dropped, because it was missing or gone. If it was `max_queue_bytes`
        /// behind instead, the step also has a fault.
        events_unsent,
        /// Answers to requests that had already ended.
        answers_late,
        /// Requests that could not be made.
        requests_refused,
        /// Expiries of timers, including the skipped.
        timers_expired,
        /// Timers that came due after one of their objects was destroyed.
        timers_skipped,
        /// Timers that could not be scheduled.
        timers_refused,
        /// Objects reported by the dirty list.
        objects_changed,
        /// Objects that could not be created.
        objects_refused,
        /// Contained faults.
        faults,
    }
}

summable! {
    /// Wall time by phase, for one step or for all. A phase that had nothing to do may count as zero.
    PhaseTimes of Duration {
        /// Adopting tables and config whose files have changed.
        reloads,
        /// Waiting for lockstep workers.
        lockstep_wait,
        /// Draining lanes and dispatching.
        events,
        /// Expiring timers, with the events they raise.
        timers,
        /// Running modules, with the events they raise.
        modules,
        /// Collapsing the dirty list.
        collapse,
        /// Flushing the outbox and the bridges, filling views and starting workers.
        views,
        /// Recording, other than the copying of events: the host's calls, hashes and snapshots.
        journal,
        /// Showing the step to its [observers](crate::Kernel::observe), for whom this is still zero.
        observers,
    }
}

impl PhaseTimes {
    /// All phases together.
    pub fn total(&self) -> Duration {
        self.iter().map(|(_, time)| time).sum()
    }
}

/// A kernel's state and history; see [`StatsReader`](crate::StatsReader).
///
/// Lanes and workers are read live. The rest is from the end of one step.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Stats {
    /// The last step.
    pub tick: Tick,
    /// Its time on the real clock.
    pub now: Time,
    /// Counters since the start.
    pub counts: Counts,
    /// The last step's phases.
    pub last_phases: PhaseTimes,
    /// All steps' phases.
    pub total_phases: PhaseTimes,
    /// Living objects.
    pub objects: usize,
    /// Listeners, in all scopes.
    pub listeners: usize,
    /// Scopes that have not ended.
    pub scopes: usize,
    /// Requests that have not ended.
    pub requests_open: usize,
    /// Events that wait for room in the outbox or a bridge.
    pub outbound_backlog_bytes: usize,
    /// Timers that have not ended.
    pub timers_pending: usize,
    /// See [`StepReport::timer_backlog`].
    pub timer_backlog: usize,
    /// Pushes refused by any lane there ever was.
    pub pushes_refused: u64,
    /// The lanes in use and the last 64 that finished, in the order of opening.
    pub lanes: Vec<LaneStats>,
    /// The counts of all lanes there ever were, by name. They never fall. Names after the first 1,024 share the
    /// empty name.
    pub lane_totals: BTreeMap<String, LaneTotals>,
    /// The workers, in the order of declaration.
    pub workers: Vec<WorkerStats>,
}

/// One lane. For a [`Sender`](crate::Sender), the sums over its pool.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LaneStats {
    /// Its id.
    pub id: LaneId,
    /// Its name.
    pub name: String,
    /// Whether it takes no more pushes.
    pub closed: bool,
    /// Its size.
    pub capacity_bytes: usize,
    /// What it holds now.
    pub depth_bytes: usize,
    /// The most that it has held.
    pub high_water_bytes: usize,
    /// Events that steps have taken from it.
    pub events: u64,
    /// Pushes that it refused; a batch counts once.
    pub refused: u64,
}

/// The sums over all lanes that have had one name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct LaneTotals {
    /// Events that steps have taken from them.
    pub events: u64,
    /// Pushes that they refused.
    pub refused: u64,
}

/// One worker.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct WorkerStats {
    /// Its id.
    pub id: WorkerId,
    /// Its name.
    pub name: String,
    /// Its lane.
    pub lane: LaneId,
    /// Whether steps wait for it.
    pub lockstep: bool,
    /// Results that have landed.
    pub results: u64,
    /// How many steps have gone without the result of its latest job. Zero while each result lands
    /// in the step after its view.
    pub ticks_behind: Ticks,
    /// The most that has been.
    pub max_ticks_behind: Ticks,
}

/// What the console has to say to a [`CommandEntered`](crate::events::CommandEntered). It may tell of wall time, so it is an output
/// in the step's [report](crate::StepReport::replies) and no event.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CommandReply {
    /// What was typed, or its first 200 characters.
    pub line: String,
    /// The answer or the error, with no control characters but tabs and line ends.
    pub outcome: Result<String, String>,
}
