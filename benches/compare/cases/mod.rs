//! The workloads, each with our contender.

pub mod dirty;
pub mod dispatch;
pub mod handlers;
pub mod handoff;
pub mod inspector;
pub mod periodic;
pub mod replicate;
pub mod step;
pub mod timers;

use std::thread::{self, Scope, ScopedJoinHandle};

use tickwright::{Kernel, Lifecycle};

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
    case("step", "µs", step::contenders),
    case("handoff", "ns", |scale| {
        handoff::contenders(handoff::Manner::InTurn, scale)
    }),
    case("handoff-contended", "ns", |scale| {
        handoff::contenders(handoff::Manner::Streaming(3), scale)
    }),
    case("handoff-contended-1", "ns", |scale| {
        handoff::contenders(handoff::Manner::Streaming(1), scale)
    }),
    case("dispatch-ordered", "ns", dispatch::ordered),
    case("dispatch-batched", "ns", dispatch::batched),
    case("c-dispatch", "ns", |scale| {
        dispatch::from_cpp(dispatch::Interface::Plain, scale)
    }),
    case("c-dispatch-wrapped", "ns", |scale| {
        dispatch::from_cpp(dispatch::Interface::Wrapped, scale)
    }),
    case("timers-10k", "ns", |scale| {
        timers::per_expiry(10_000, scale)
    }),
    case("timers-1m", "ns", |scale| {
        timers::per_expiry(timers::many(scale), scale)
    }),
    Case {
        summary: Summary::Percentile999,
        ..case("timers-1m-tail", "µs", timers::per_step)
    },
    case("periodic", "ns", |scale| {
        periodic::contenders(periodic::Phases::Together, scale)
    }),
    case("periodic-staggered", "ns", |scale| {
        periodic::contenders(periodic::Phases::Staggered, scale)
    }),
    case("journal", "µs", step::recorded_and_not),
    case("inspector", "µs", |scale| {
        inspector::contenders("/data.json", scale)
    }),
    case("inspector-timing", "µs", |scale| {
        inspector::contenders("/data.json?timing", scale)
    }),
    case("state-hash", "µs", |scale| {
        step::capture(scale, |ours| {
            drop(ours.kernel.state_hash(&ours.world).expect("a hash"))
        })
    }),
    case("snapshot", "µs", |scale| {
        step::capture(scale, |ours| {
            drop(ours.kernel.snapshot(&ours.world).expect("a snapshot"))
        })
    }),
    case("handlers", "ns", |scale| {
        handlers::contenders(Lifecycle::Singleton, scale)
    }),
    case("handlers-cached", "ns", |scale| {
        handlers::contenders(Lifecycle::Cached, scale)
    }),
    case("replicate-scoped", "µs", |scale| {
        replicate::contenders(replicate::Case::Scoped, scale)
    }),
    case("replicate-all", "µs", |scale| {
        replicate::contenders(replicate::Case::All, scale)
    }),
    case("replicate-bytes", "B", |scale| {
        replicate::contenders(replicate::Case::Bytes, scale)
    }),
    case("dirty", "µs", |scale| {
        dirty::contenders(dirty::Marking::TickThread, scale)
    }),
    case("dirty-any-thread", "µs", |scale| {
        dirty::contenders(dirty::Marking::AnyThread, scale)
    }),
];

/// Every kernel that is timed has the default settings, but that of `periodic`.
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

/// Lists our contender, and the peers' if they are compiled in.
macro_rules! lineup {
    ($ours:expr, $($peer:expr),+ $(,)?) => {
        vec![$ours, $(#[cfg(feature = "peers")] { use crate::peers; $peer }),+]
    };
}
use lineup;
