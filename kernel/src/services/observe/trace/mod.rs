//! Tracing: a profiler that hands each zone to a thread, which writes a timeline.

mod chrome;
mod writer;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Waker;
use std::thread::{self, JoinHandle, Thread};
use std::time::{Duration, Instant};

use crate::base::error::Error;
use crate::base::files;
use crate::base::zones::{Profiler, Zone, Zones};
use crate::erased::{Kind, One};
use crate::event::Event;
use crate::lockfree::flag::Flag;
use crate::lockfree::parker::Parker;
use crate::lockfree::pool::{Pool, pool};
use writer::TraceSink;

/// So many threads can hand over a zone at the very same moment.
const RINGS: usize = 8;
const SPANS_PER_RING: usize = 8192;

/// What a [`Trace`] keeps.
#[derive(Clone, Debug)]
#[must_use]
pub struct TraceConfig {
    pub(super) window: Option<Duration>,
    pub(crate) budget: Option<Duration>,
    pub(super) max_bytes: u64,
}

/// Every zone, up to 1 GiB.
impl Default for TraceConfig {
    fn default() -> Self {
        Self {
            window: None,
            budget: None,
            max_bytes: 1 << 30,
        }
    }
}

impl TraceConfig {
    /// Keeps only the last `window` of zones, a million at most, in memory. They are written when a step
    /// takes longer than its budget, at most once in half a window.
    ///
    /// For `trace.json`, the files are that, then `trace-2.json` up to `trace-16.json`, and then the
    /// first again.
    pub fn flight_recorder(mut self, window: Duration) -> Self {
        self.window = Some(window);
        self
    }

    /// The longest step that is no overrun. The default is the kernel's period.
    pub fn budget(mut self, budget: Duration) -> Self {
        self.budget = Some(budget);
        self
    }

    /// The size of a file beyond which zones are dropped.
    pub fn max_bytes(mut self, bytes: u64) -> Self {
        self.max_bytes = bytes;
        self
    }
}

/// What a [`Trace`] came to.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct TraceSummary {
    /// The files that it has written. A flight recorder has none without an overrun.
    pub files: Vec<PathBuf>,
    /// Steps that took longer than their budget.
    pub overruns: u64,
    /// Zones that found the writer too far behind, or the file at its limit.
    pub zones_dropped: u64,
}

/// A zone that has ended.
#[derive(Event)]
#[event(name = "tickwright.span")]
pub(super) struct EndedZone {
    pub(super) zone: Zone,
    pub(super) thread: Thread,
    /// Both since the trace began.
    pub(super) start_nanos: u64,
    pub(super) end_nanos: u64,
}

struct Collector {
    spans: Pool,
    origin: Instant,
    /// A statistic, so it orders nothing.
    dropped: AtomicU64,
    stop: Flag,
    /// Wakes the writer.
    waker: Waker,
}

impl Profiler for Collector {
    fn begin(&self, _: &Zone) -> u64 {
        self.origin.elapsed().as_nanos() as u64
    }

    fn end(&self, zone: &Zone, start_nanos: u64) {
        let span = EndedZone {
            end_nanos: self.begin(zone),
            zone: zone.clone(),
            thread: thread::current(),
            start_nanos,
        };
        if self.spans.push(&mut One::new(span)).is_err() {
            self.dropped.fetch_add(1, Relaxed);
        }
    }
}

/// A timeline that is being written; see [`Kernel::trace`](crate::Kernel::trace). Dropping it finishes it too.
#[must_use = "the trace ends when this is dropped"]
pub struct Trace {
    zones: Zones,
    collector: Arc<Collector>,
    /// `None` once joined.
    writer: Option<JoinHandle<Result<TraceSummary, Error>>>,
}

impl Trace {
    pub(crate) fn start(zones: Zones, path: &Path, config: TraceConfig) -> Result<Self, Error> {
        let sink = TraceSink::open(path, &config).map_err(files::failure(path))?;
        let (spans, merger) = pool(
            RINGS,
            SPANS_PER_RING * Kind::of::<EndedZone>().record_words(),
        );
        let parker = Parker::default();
        let collector = Arc::new(Collector {
            spans,
            origin: Instant::now(),
            dropped: AtomicU64::new(0),
            stop: Flag::default(),
            waker: parker.waker().clone(),
        });
        let (path, shared) = (path.to_owned(), collector.clone());
        let write = move || {
            writer::run(merger, &shared.stop, parker, sink, &config).map_err(files::failure(&path))
        };
        let writer = thread::Builder::new().name("trace".into()).spawn(write);
        let writer = Some(writer.map_err(Error::Spawn)?);
        let trace = Self {
            zones,
            collector,
            writer,
        };
        trace.zones.set_profiler(Some(trace.collector.clone()));
        Ok(trace)
    }

    /// Ends the trace, and **blocks** until it is written. Zones that are still open are left out.
    ///
    /// # Errors
    /// [`Error::File`], if writing has failed now or earlier. A flight recorder logs that, and goes on.
    pub fn finish(mut self) -> Result<TraceSummary, Error> {
        self.stop()
    }

    fn stop(&mut self) -> Result<TraceSummary, Error> {
        let Some(writer) = self.writer.take() else {
            return Ok(TraceSummary::default());
        };
        self.zones.remove_profiler(&*self.collector);
        self.collector.stop.raise();
        self.collector.waker.wake_by_ref();
        let mut summary =
            (writer.join()).unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        summary.zones_dropped += self.collector.dropped.load(Relaxed);
        Ok(summary)
    }
}

impl Drop for Trace {
    fn drop(&mut self) {
        // Whoever wants to know how it ended calls `finish`.
        let _ = self.stop();
    }
}

impl fmt::Debug for Trace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Trace").finish_non_exhaustive()
    }
}
