//! The workloads, each with our contender. A feature of this crate selects each group of cases.

pub mod dirty;
pub mod dispatch;
pub mod handlers;
pub mod handoff;
pub mod idle;
#[cfg(feature = "inspector")]
pub mod inspector;
pub mod journal;
pub mod parallel;
pub mod periodic;
#[cfg(feature = "replicate")]
pub mod replicate;
pub mod rollback;
pub mod step;
pub mod step_ordered;
pub mod timers;

use std::thread::{self, Scope, ScopedJoinHandle};

use tickwright::Kernel;
#[cfg(feature = "replicate")]
use {
    replicate::Mover,
    replicate::moving::{self, Measure::*, QuantisedMover, Scene},
    tickwright_net::Direction,
};

use crate::contest::{Contender, Scale, Summary};

pub struct Case {
    pub name: &'static str,
    pub unit: &'static str,
    pub summary: Summary,
    pub contenders: fn(Scale) -> Vec<Contender>,
}

const fn case(
    name: &'static str,
    unit: &'static str,
    contenders: fn(Scale) -> Vec<Contender>,
) -> Case {
    let summary = Summary::Median;
    Case {
        name,
        unit,
        summary,
        contenders,
    }
}

pub const CASES: &[Case] = &[
    #[cfg(feature = "step")]
    case(
        "step",
        "µs",
        step::contenders::<timers::Batched<timers::Plain>>,
    ),
    #[cfg(feature = "step")]
    case("step-each", "µs", step::contenders::<timers::Plain>),
    #[cfg(feature = "step")]
    case("step-ordered", "µs", step_ordered::contenders),
    #[cfg(feature = "step")]
    case("step-network", "µs", step_ordered::networked),
    #[cfg(feature = "step")]
    case("step-tracked", "µs", step_ordered::tracked),
    #[cfg(feature = "handoff")]
    case("handoff", "ns", |scale| {
        handoff::contenders(handoff::Manner::InTurn, scale)
    }),
    #[cfg(feature = "handoff")]
    case("sender", "ns", handoff::through_a_sender),
    #[cfg(feature = "handoff")]
    case("handoff-contended", "ns", |scale| {
        handoff::contenders(handoff::Manner::Streaming(3), scale)
    }),
    #[cfg(feature = "handoff")]
    case("handoff-contended-1", "ns", |scale| {
        handoff::contenders(handoff::Manner::Streaming(1), scale)
    }),
    #[cfg(feature = "dispatch")]
    case("dispatch-ordered", "ns", dispatch::ordered),
    #[cfg(feature = "dispatch")]
    case("dispatch-batched", "ns", dispatch::batched),
    #[cfg(feature = "c-dispatch")]
    case("c-dispatch", "ns", |scale| {
        dispatch::from_cpp(dispatch::Interface::Plain, scale)
    }),
    #[cfg(feature = "c-dispatch")]
    case("c-dispatch-wrapped", "ns", |scale| {
        dispatch::from_cpp(dispatch::Interface::Wrapped, scale)
    }),
    #[cfg(feature = "timers")]
    case("timers-10k", "ns", |scale| {
        timers::per_expiry::<timers::Plain>(10_000, scale)
    }),
    #[cfg(feature = "timers")]
    case("timers-1m", "ns", |scale| {
        timers::per_expiry::<timers::Batched<timers::Plain>>(timers::many(scale), scale)
    }),
    #[cfg(feature = "timers")]
    case("timers-1m-each", "ns", |scale| {
        timers::per_expiry::<timers::Plain>(timers::many(scale), scale)
    }),
    #[cfg(feature = "timers")]
    Case {
        summary: Summary::Percentile999,
        ..case("timers-1m-tail", "µs", timers::per_step)
    },
    #[cfg(feature = "timers")]
    case(
        "timers-scoped",
        "ns",
        timers::beside_plain::<timers::Scoped>,
    ),
    #[cfg(feature = "timers")]
    case(
        "timers-objects",
        "ns",
        timers::beside_plain::<timers::OfObjects>,
    ),
    #[cfg(feature = "timers")]
    case(
        "timers-reschedule",
        "ns",
        timers::beside_plain::<timers::Rescheduled>,
    ),
    #[cfg(feature = "timers")]
    case("periodic", "ns", |scale| {
        periodic::contenders(periodic::Phases::Together, scale)
    }),
    #[cfg(feature = "timers")]
    case("periodic-staggered", "ns", |scale| {
        periodic::contenders(periodic::Phases::Staggered, scale)
    }),
    #[cfg(feature = "rollback")]
    case("rollback", "µs", |scale| {
        rollback::contenders(100_000, 1000, scale)
    }),
    #[cfg(feature = "rollback")]
    case("rollback-1m", "µs", |scale| {
        rollback::contenders(1_000_000, 1000, scale)
    }),
    #[cfg(feature = "rollback")]
    case("rollback-small", "µs", |scale| {
        rollback::contenders(1000, 1000, scale)
    }),
    #[cfg(feature = "rollback")]
    case("snapshot-plain", "µs", rollback::by_snapshot),
    #[cfg(feature = "rollback")]
    case("parallel", "µs", parallel::contenders),
    #[cfg(feature = "state")]
    Case {
        summary: Summary::Mean,
        ..case("journal", "µs", journal::tracked)
    },
    #[cfg(feature = "state")]
    Case {
        summary: Summary::Worst,
        ..case("journal-worst", "µs", journal::tracked)
    },
    #[cfg(feature = "state")]
    Case {
        summary: Summary::Worst,
        ..case("journal-worst-plain", "µs", journal::plain)
    },
    #[cfg(feature = "inspector")]
    case("inspector", "µs", |scale| {
        inspector::contenders("/data.json", scale)
    }),
    #[cfg(feature = "inspector")]
    case("inspector-timing", "µs", |scale| {
        inspector::contenders("/data.json?timing", scale)
    }),
    #[cfg(feature = "state")]
    case("state-hash", "µs", |scale| {
        step::capture(scale, |ours| {
            drop(ours.kernel.state_hash(&ours.world).expect("a hash"))
        })
    }),
    #[cfg(feature = "state")]
    case("snapshot", "µs", |scale| {
        step::capture(scale, |ours| {
            drop(ours.kernel.snapshot(&ours.world).expect("a snapshot"))
        })
    }),
    #[cfg(feature = "handlers")]
    case("handlers", "ns", |scale| {
        handlers::contenders(tickwright::Lifecycle::Singleton, scale)
    }),
    #[cfg(feature = "handlers")]
    case("handlers-cached", "ns", |scale| {
        handlers::contenders(tickwright::Lifecycle::Cached, scale)
    }),
    #[cfg(feature = "replicate")]
    case("replicate-scoped", "µs", |scale| {
        replicate::contenders(replicate::Case::Scoped, scale)
    }),
    #[cfg(feature = "replicate")]
    case("replicate-all", "µs", |scale| {
        replicate::contenders(replicate::Case::All, scale)
    }),
    #[cfg(feature = "replicate")]
    case("replicate-bytes", "B", |scale| {
        replicate::contenders(replicate::Case::Bytes, scale)
    }),
    #[cfg(feature = "replicate")]
    case("replicate-moving", "µs", |scale| {
        moving::alone::<Mover>(Scene::moving(scale), ServersTick, scale)
    }),
    #[cfg(feature = "replicate")]
    case("replicate-quantised", "µs", |scale| {
        moving::alone::<QuantisedMover>(Scene::moving(scale), ServersTick, scale)
    }),
    #[cfg(feature = "replicate")]
    case("replicate-1000", "µs", |scale| {
        moving::alone::<Mover>(Scene::thousand(scale), ServersTick, scale)
    }),
    #[cfg(feature = "replicate")]
    case("replicate-budget", "µs", moving::under_a_budget),
    #[cfg(feature = "replicate")]
    case("replicate-crowd", "µs", |scale| {
        moving::alone::<Mover>(Scene::crowd(scale), ServersTick, scale)
    }),
    #[cfg(feature = "replicate")]
    case("replicate-deltas", "B", replicate::deltas::contenders),
    #[cfg(feature = "replicate")]
    case("replicate-client", "ns", |scale| {
        moving::alone::<Mover>(Scene::moving(scale), ClientsUpdate, scale)
    }),
    #[cfg(feature = "replicate")]
    case("rpc-out", "ns", |scale| {
        replicate::rpc::contenders(Direction::ToClients, scale)
    }),
    #[cfg(feature = "replicate")]
    case("rpc-in", "ns", |scale| {
        replicate::rpc::contenders(Direction::ToServer, scale)
    }),
    #[cfg(feature = "replicate")]
    case("quic", "µs", replicate::quic::contenders),
    #[cfg(feature = "dirty")]
    case("dirty", "µs", |scale| {
        dirty::contenders(dirty::Marking::TickThread, scale)
    }),
    #[cfg(feature = "dirty")]
    case("dirty-any-thread", "µs", |scale| {
        dirty::contenders(dirty::Marking::AnyThread, scale)
    }),
    #[cfg(feature = "idle")]
    case("idle", "ns", idle::empty_step),
    #[cfg(feature = "idle")]
    case("idle-build", "µs", idle::building),
];

/// Every kernel that is timed has the default settings, but those of `periodic` and `rollback`.
fn kernel<W: 'static>() -> Kernel<W> {
    Kernel::builder().build().expect("the defaults are valid")
}

/// A producer's thread, with a name for flamegraphs.
pub fn spawn_worker<'scope, T: Send + 'scope>(
    scope: &'scope Scope<'scope, '_>,
    work: impl FnOnce() -> T + Send + 'scope,
) -> ScopedJoinHandle<'scope, T> {
    let spawned = thread::Builder::new()
        .name("worker".into())
        .spawn_scoped(scope, work);
    spawned.expect("a few threads")
}
