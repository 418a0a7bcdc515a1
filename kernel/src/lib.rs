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
//!   frozen inside a push. Lockstep is the one exception. Any operation that may block says so.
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
//! | do something later | [`Kernel::add_timer_kind`], [`Kernel::schedule`], [`TimerConfig`], [`ClockId`] |
//! | save, roll back, record and replay | [`Save`], [`Sections`], [`Kernel::snapshot`], [`Kernel::record`], [`Replay`] |
//! | learn what changed | [`Kernel::mark_dirty`], [`Marker`], [`Kernel::changes`] |
//! | work in parallel | [`Kernel::add_views`], [`Kernel::spawn_worker`], [`Job`] |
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

// Lets `#[derive(Event)]` work inside this crate.
extern crate self as tickwright;

mod brand;
mod bridges;
mod builder;
mod catalogue;
mod client_ids;
mod clocks;
mod console;
mod context;
mod controls;
mod core_state;
mod cvars;
mod dispatch;
mod envelope;
mod erased;
mod error;
mod event;
pub mod events;
mod fault;
mod files;
mod foreign;
mod handlers;
mod journal;
mod kernel;
mod lanes;
mod lockfree;
mod modules;
mod names;
mod objects;
mod observing;
mod offline;
mod operations;
mod outbox;
mod overload;
mod pacing;
mod platform;
mod profile;
mod raw_event;
mod registry;
mod requests;
mod rng;
mod scopes;
mod shim;
mod state;
mod stats;
mod stats_reader;
mod step;
mod stopping;
mod tables;
mod tap;
#[cfg(feature = "toml")]
mod text_files;
mod time;
mod timers;
mod views;
mod wait;
mod workers;

pub use bridges::{BridgeEnd, BridgeId};
pub use builder::KernelBuilder;
pub use catalogue::{
    AnyEvent, Catalogue, Declaration, Decoded, EventKey, EventSet, Family, Field, Member, Opcode,
    Wire,
};
pub use client_ids::ClientIds;
pub use clocks::{ClockId, Speed};
pub use console::CommandReply;
pub use context::Context;
pub use controls::Controls;
#[cfg(feature = "toml")]
pub use cvars::RefusedSetting;
pub use cvars::{Cvar, CvarConfig, CvarInfo, CvarType, CvarValue};
pub use dispatch::{Priority, Subscription, Topics};
pub use envelope::{ClientId, Origin, Received, Receiver, Sent, Side, Sides};
pub use error::{Error, Refusal, Refused};
pub use event::{Batched, Delivery, Event, Ordered};
pub use fault::{Culprit, Fault, FaultPolicy};
pub use handlers::{
    Args, CacheChange, CacheStats, Call, Execution, Handler, HandlerCensus, HandlerSettings,
    Handlers, Outcome, RowInfo, ServingRow, Status, TagId, Telemetry,
};
pub use journal::{Divergence, JournalConfig, JournalSummary, Replay, ReplayReport};
pub use kernel::Kernel;
pub use lanes::{Batch, Lane, LaneConfig, LaneId, Lanes, Sender};
pub use objects::{Change, DirtyMask, Marker, ObjectId};
pub use observing::{
    Census, ClockStats, EventStats, ListenerStats, ModuleStats, Observation, TimerKindStats, Timing,
};
pub use offline::RunReport;
pub use outbox::Outbox;
pub use pacing::{
    Beat, EndedMatch, FixedStep, PaceReport, Pacer, Scheduler, StepsDue, SystemClock, TimeSource,
    Turn,
};
pub use profile::{OpenZone, Profiler, Trace, TraceConfig, TraceSummary, Zone, ZoneKind, Zones};
pub use raw_event::{RawEventConfig, RawEventType};
pub use registry::{Data, DataChange, Registry};
pub use requests::{Answer, Question, Reply, Request, RequestError, RequestId};
pub use rng::Rng;
pub use scopes::{Audience, Engine, Hears, InScope, Scope, ScopeConfig, ScopeId};
pub use state::{FileProblem, PendingSave, Save, Sections, Snapshot, StateHash};
pub use stats::{
    Counts, Deferred, LaneStats, LaneTotals, PhaseTimes, Stats, StepReport, WorkerStats,
};
pub use stats_reader::StatsReader;
pub use tables::{Lifecycle, Problem, Row, Table};
pub use tap::{SentEvents, StepOutput};
pub use tickwright_derive::{Event, Sections};
pub use time::{Delay, Tick, Ticks, Time};
pub use timers::{
    EndReason, EndedTimer, Expiry, PendingTimer, TimeAway, TimerConfig, TimerId, TimerKind,
};
pub use views::{Missing, MissingSlot, ViewConfig, ViewReader, Views};
pub use workers::{Job, JobOutput, Worker, WorkerConfig, WorkerId, WorkerTask};

/// For the derive macros, `tickwright-net` and `tickwright-capi` only.
#[doc(hidden)]
pub mod __private {
    #[cfg(feature = "json")]
    pub use crate::bridges::{BrokerEnd, Incoming, Outgoing};
    pub use crate::catalogue::{
        Codec, Derived, Details, IsCopy, Otherwise, Probe, decode, encode, field,
    };
    pub use crate::dispatch::Caller;
    pub use crate::event::fingerprint;
    pub use crate::files::create_private;
    pub use crate::foreign::{Bits, Publisher, ask_for_attention, set_scope, without_audience};
    pub use crate::names::checked;
    pub use crate::platform::prefetch;
    pub use crate::requests::{ReplyDetails, RequestParts};
    pub use crate::scopes::GrantedTo;
    pub use crate::state::Layout;
    pub use crate::tap::{Departure, Tap};
    #[cfg(feature = "toml")]
    pub use crate::text_files::read_text;
}
