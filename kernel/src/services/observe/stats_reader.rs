//! Getting statistics from the tick to any thread, without a lock on the tick's side.

use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::base::stats::{Counts, PhaseTimes, Stats, StepReport};
use crate::lockfree::exchange::{ExchangeReader, ExchangeWriter, exchange};
use crate::services::threads::workers::WorkerMeter;
use crate::tick::lanes::Lanes;

struct StatsSources {
    steps: ExchangeReader<Stats>,
    workers: Vec<Arc<WorkerMeter>>,
}

/// Reads a kernel's [`Stats`] from any thread, also after the kernel is gone. Get one from
/// [`Kernel::stats_reader`](crate::Kernel::stats_reader).
///
/// ```
/// # use tickwright::{Kernel, Tick};
/// let mut kernel = Kernel::<()>::builder().build()?;
/// let reader = kernel.stats_reader();
/// kernel.step(&mut (), kernel.period());
/// assert_eq!(std::thread::spawn(move || reader.read().tick).join().unwrap(), Tick(1));
/// # Ok::<(), tickwright::Error>(())
/// ```
#[derive(Clone)]
pub struct StatsReader {
    sources: Arc<Mutex<StatsSources>>,
    lanes: Lanes,
}

impl StatsReader {
    pub(crate) fn new(lanes: Lanes) -> (Self, StatsWriter) {
        let (writer, mut readers) = exchange(1, Stats::default);
        let sources = StatsSources {
            steps: readers.remove(0),
            workers: Vec::new(),
        };
        let sources = Arc::new(Mutex::new(sources));
        let writer = StatsWriter {
            writer,
            counts: Counts::default(),
            total_phases: PhaseTimes::default(),
            timer_backlog: 0,
        };
        (Self { sources, lanes }, writer)
    }

    /// The statistics now. Allocates, and may block on another reader, but never holds up a step.
    pub fn read(&self) -> Stats {
        let mut sources = self.sources.lock();
        let mut stats = sources.steps.read(Stats::clone);
        stats.workers = sources.workers.iter().map(|meter| meter.stats()).collect();
        (stats.lanes, stats.lane_totals) = self.lanes.stats();
        stats.pushes_refused = stats.lane_totals.values().map(|sums| sums.refused).sum();
        stats
    }

    pub(crate) fn add_worker(&self, meter: Arc<WorkerMeter>) {
        self.sources.lock().workers.push(meter);
    }
}

impl fmt::Debug for StatsReader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StatsReader").finish_non_exhaustive()
    }
}

pub(crate) struct StatsWriter {
    writer: ExchangeWriter<Stats>,
    counts: Counts,
    pub(crate) total_phases: PhaseTimes,
    /// That of the last step.
    pub(crate) timer_backlog: usize,
}

impl StatsWriter {
    /// Adds a step. `fill` writes how much there is of each thing, and leaves the lists to the readers.
    #[inline]
    pub(crate) fn publish(&mut self, report: &StepReport, fill: impl FnOnce(&mut Stats)) {
        self.timer_backlog = report.timer_backlog;
        self.counts += report.counts;
        self.total_phases += report.phases;
        self.writer.publish(
            |buffer| buffer,
            |_, stats| {
                stats.tick = report.tick;
                stats.counts = self.counts;
                stats.last_phases = report.phases;
                stats.total_phases = self.total_phases;
                stats.timer_backlog = report.timer_backlog;
                fill(stats);
                true
            },
        );
    }
}
