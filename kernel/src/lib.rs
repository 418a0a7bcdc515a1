//! A lock-free, multithreaded simulation kernel for game servers and engines.
//!
//! Network, AI and physics threads push events into [`Lane`]s. One tick thread calls
//! [`Kernel::step`], which dispatches them, expires timers, runs the host's modules and reports
//! which objects changed. The host keeps its own data, in its own layout.
//!
//! ```
//! use tickwright::{DirtyMask, Event, Kernel, ObjectId};
//!
//! #[derive(Event)]
//! #[event(name = "combat.hit")]
//! struct Hit {
//!     #[event(target)]
//!     victim: ObjectId,
//!     damage: u32,
//! }
//!
//! const HEALTH: DirtyMask = DirtyMask(1);
//!
//! let mut kernel = Kernel::<Vec<u32>>::builder().tick_rate(128).build()?;
//! kernel.on(|cx, hit: &Hit| {
//!     cx.world[hit.victim.index()] -= hit.damage;
//!     cx.mark_dirty(hit.victim, HEALTH);
//! });
//!
//! let (victim, mut health) = (kernel.create_object()?, vec![100]);
//! let mut physics = kernel.lane("physics")?;
//! std::thread::spawn(move || physics.push(Hit { victim, damage: 10 })).join().unwrap()?;
//!
//! kernel.step(&mut health, kernel.period());
//! assert_eq!((health[0], kernel.changes()[0].object), (90, victim));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # The contract
//!
//! - **Nobody waits.** A step takes no lock of the kernel's and never waits for a producer, even one
//!   frozen inside a push. Lockstep and parallel modules are the exceptions. Any operation that may block says so.
//! - **No allocation.** Once warm, a step and a push of plain data neither allocate nor free.
//! - **Same inputs, same world.** Nothing depends on hash order, addresses, wall time or which thread
//!   ran a job.
//! - **A good guest.** No global state of its own; no thread or output unless asked. A panic in the
//!   host's callbacks becomes a [`Fault`], provided that the program unwinds, and by default halts the kernel.
//! - **Bounded and counted.** Each queue and table has a [limit](KernelBuilder). Beyond it, the call
//!   is refused, the event is handed back, and [`Stats`] counts it.
//!
//! A step also runs code that is not the kernel's, and waits if that does: callbacks, destructors, the
//! allocator, the wakers of async tasks, a `tracing` subscriber and the panic hook. In particular it
//! drops each event, and glibc's `free` can wait for the thread that allocated. Where a frozen producer
//! must not hold up the tick, do one of these:
//!
//! - Push plain data, which owns no `String`, `Vec` or `Box`.
//! - Push an `Arc` and keep a clone in the producer, which reuses or frees it later.
//! - Use a global allocator that frees across threads without a lock, such as mimalloc.
//!
//! # Where to look
//!
//! | to | use |
//! |---|---|
//! | send from another thread | [`Lane`], [`Sender`], [`Batch`] |
//! | declare and receive events | [`Event`], [`Kernel::on`], [`Kernel::on_batch`], [`Context`] |
//! | list events, or publish and hear them by name | [`Catalogue`], [`Topics`], [`Member`], [`events`] |
//! | tie listeners and timers to a map or a mod | [`Scope`], [`Audience`] |
//! | reach the network or another kernel | [`Context::send`], [`Outbox`], [`Kernel::open_tap`], [`Received`], [`BridgeEnd`] |
//! | ask a worker | [`Request`] |
//! | let designers say what happens | [`Table`], [`Handler`], [`Context::execute`], [`Handlers`], [`Registry`] |
//! | take commands | [`Kernel::enable_console`] |
//! | keep settings | [`Cvar`] |
//! | do something later | [`Kernel::add_timer_kind`], [`Kernel::add_batched_timer_kind`], [`Kernel::schedule`], [`TimerConfig`], [`ClockId`] |
//! | save, roll back, record and replay | [`Save`], [`Sections`], [`Kernel::snapshot`], [`Kernel::record`], [`Replay`], [`Kernel::recover`] |
//! | take an object to another kernel or a later run | [`Kernel::export_object`], [`Kernel::enable_moves`], [`Kernel::move_object`] |
//! | roll back and hash in every step | [`Tracked`], [`Kernel::checkpoint`], [`Kernel::running_hash`] |
//! | learn what changed | [`Tracked`], [`Kernel::mark_dirty`], [`Marker`], [`Kernel::changes`] |
//! | work in parallel | [`Kernel::add_parallel_module`], [`Kernel::add_views`], [`Kernel::spawn_worker`], [`Job`] |
//! | keep the beat | [`FixedStep`], [`Pacer`], [`Scheduler`] |
//! | see how it is going | [`StepReport`], [`StatsReader`], [`Kernel::observe`], [`Kernel::trace`] |
//!
//! # Features
//!
//! All are off by default.
//!
//! | feature | adds |
//! |---|---|
//! | `json` | Payloads as JSON |
//! | `toml` | Console variables in files |
//! | `tables` | Those two, tables of handlers in files, and the config file |
//! | `watch` | Those three, and reloading the files when they change |
//! | `ggrs` | Peer-to-peer rollback through GGRS |

// Lets `#[derive(Event)]` work inside this crate.
extern crate self as tickwright;

mod api;
mod base;
mod builder;
mod erased;
mod event;
mod kernel;
mod lockfree;
mod services;
mod step;
mod tick;

#[cfg(feature = "json")]
pub use api::broker::{BrokerEnd, FromBroker, ToBroker};
#[cfg(feature = "ggrs")]
pub use api::ggrs::PlayerInput;
pub use api::in_scope::InScope;
pub use api::observing::Observation;
pub use api::offline::RunReport;
pub use api::pacer::{Beat, Pacer};
pub use api::parallel::{ObjectContext, ParallelConfig};
pub use api::replay::recovery::{Recovery, RunEnding};
pub use api::replay::{Replay, ReplayReport};
pub use api::sections::Sections;
pub use api::tracking::TrackedConfig;
pub use base::divergence::Divergence;
pub use base::error::{Error, Refusal};
pub use base::execution::{Execution, Status};
pub use base::fault::{Culprit, Fault, FaultPolicy};
pub use base::files::problem::FileProblem;
pub use base::files::setting_aside::highest_kept_number;
#[cfg(feature = "toml")]
pub use base::files::text::read_text;
pub use base::ids::TagId;
pub use base::ids::{BridgeId, LaneId, Opcode, RequestId, ScopeId, Subscription, Worker, WorkerId};
pub use base::object_id::ObjectId;
pub use base::outcome::Outcome;
pub use base::problem::Problem;
pub use base::rng::Rng;
pub use base::stats::CommandReply;
pub use base::stats::{
    Counts, Deferred, LaneStats, LaneTotals, PhaseTimes, Stats, StepReport, WorkerStats,
};
pub use base::time::{Delay, Tick, Ticks, Time};
pub use base::zones::{OpenZone, Profiler, Zone, ZoneKind, Zones};
pub use builder::KernelBuilder;
pub use event::audience::{Audience, Engine, Hears};
pub use event::catalogue::{
    AnyEvent, Catalogue, Declaration, Decoded, EventKey, EventSet, Family, Field, Member, Wire,
};
pub use event::envelope::{ClientId, Origin, Received, Receiver, Sent, Side, Sides};
pub use event::raw::{RawEventConfig, RawEventType};
pub use event::refused::Refused;
pub use event::request::{Answer, Question, Reply, Request, RequestError};
pub use event::{Batched, Delivery, Event, Ordered};
/// The version that [`Kernel::serve_ggrs`] is for.
#[cfg(feature = "ggrs")]
pub use ggrs;
pub use kernel::Kernel;
#[cfg(feature = "toml")]
pub use services::content::cvars::RefusedSetting;
pub use services::content::cvars::{Cvar, CvarConfig, CvarInfo, CvarType, CvarValue};
pub use services::content::handlers::{
    Args, CacheChange, CacheStats, Call, Handler, HandlerCensus, HandlerSettings, Handlers,
    RowInfo, ServingRow, Telemetry,
};
pub use services::content::registry::{Data, DataChange, Registry};
pub use services::content::tables::{Lifecycle, Row, Table};
pub use services::observe::census::Census;
pub use services::observe::stats_reader::StatsReader;
pub use services::observe::trace::{Trace, TraceConfig, TraceSummary};
pub use services::own_events as events;
pub use services::pacing::{
    EndedMatch, FixedStep, PaceReport, Scheduler, StepsDue, SystemClock, TimeSource, Turn,
};
pub use services::persist::history::{Checkpoint, Rollback, RunningHash};
pub use services::persist::journal::{JournalConfig, JournalSeries, JournalSummary};
pub use services::persist::moving::ExportedObject;
pub use services::persist::{
    PendingSave, Save, Snapshot, StateDifference, StateHash, UncheckedSave,
};
pub use services::threads::bridges::BridgeEnd;
pub use services::threads::client_ids::ClientIds;
pub use services::threads::outbox::Outbox;
pub use services::threads::tap::{SentEvents, StepOutput};
pub use services::threads::views::{Missing, MissingSlot, ViewConfig, ViewReader, Views};
pub use services::threads::workers::{Job, JobOutput, WorkerConfig, WorkerTask};
pub use tick::census::{
    ClockStats, EventStats, ListenerStats, ModuleStats, TimerKindStats, Timing,
};
pub use tick::context::Context;
pub use tick::controls::Controls;
pub use tick::dispatch::{Priority, Topics};
pub use tick::lanes::{Batch, Lane, LaneConfig, Lanes, Sender};
pub use tick::objects::{Change, DirtyMask, Marker};
pub use tick::scopes::{Scope, ScopeConfig};
pub use tick::timers::clocks::{ClockId, Speed};
pub use tick::timers::{
    EndReason, EndedTimer, ExpiredTimer, Expiries, Expiry, PendingTimer, TimeAway, TimerConfig,
    TimerId, TimerKind,
};
pub use tick::tracked::{Marks, Tracked, TrackedMut};
pub use tickwright_derive::Sections;

#[doc(hidden)]
pub use api::private as __private;
