//! The tick thread's side. It reads two flags and pushes into rings, and what finds one full is dropped.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::{Duration, Instant};

use rtrb::{Consumer, Producer, RingBuffer};
use tickwright::{Census, CommandReply, Fault, Observation, PhaseTimes, Tick};

use crate::panel::{Filled, Source};

/// Enough for 150,000 steps a second between two collections.
const MAX_WAITING_STEPS: usize = 4096;
const MAX_WAITING_MESSAGES: usize = 64;

pub(crate) struct Step {
    pub(crate) tick: Tick,
    pub(crate) ended: Instant,
    pub(crate) phases: PhaseTimes,
}

pub(crate) struct Snapshot {
    pub(crate) taken: Instant,
    /// What taking it cost the tick thread.
    pub(crate) cost: Duration,
    pub(crate) census: Census,
    pub(crate) panels: Vec<Filled>,
}

/// None of these guards other data, which goes through the rings, so all use is `Relaxed`.
#[derive(Default)]
pub(crate) struct Signals {
    pub(crate) wants_snapshot: AtomicBool,
    pub(crate) wants_timing: AtomicBool,
    pub(crate) is_halted: AtomicBool,
    pub(crate) steps_lost: AtomicU64,
}

pub(crate) struct Probe<W> {
    signals: Arc<Signals>,
    steps: Producer<Step>,
    snapshots: Producer<Arc<Snapshot>>,
    faults: Producer<Fault>,
    replies: Producer<CommandReply>,
    panels: Vec<Source<W>>,
}

/// The other ends.
pub(crate) struct Feed {
    pub(crate) signals: Arc<Signals>,
    pub(crate) steps: Consumer<Step>,
    pub(crate) snapshots: Consumer<Arc<Snapshot>>,
    pub(crate) faults: Consumer<Fault>,
    pub(crate) replies: Consumer<CommandReply>,
}

pub(crate) fn connect<W>(panels: Vec<Source<W>>) -> (Probe<W>, Feed) {
    let signals = Arc::<Signals>::default();
    let (steps, snapshots) = (RingBuffer::new(MAX_WAITING_STEPS), RingBuffer::new(1));
    let (faults, replies) = (
        RingBuffer::new(MAX_WAITING_MESSAGES),
        RingBuffer::new(MAX_WAITING_MESSAGES),
    );
    let probe = Probe {
        signals: signals.clone(),
        steps: steps.0,
        snapshots: snapshots.0,
        faults: faults.0,
        replies: replies.0,
        panels,
    };
    let feed = Feed {
        signals,
        steps: steps.1,
        snapshots: snapshots.1,
        faults: faults.1,
        replies: replies.1,
    };
    (probe, feed)
}

impl<W: 'static> Probe<W> {
    pub(crate) fn observe(&mut self, mut step: Observation<'_, W>) -> ControlFlow<()> {
        if self.steps.is_abandoned() {
            return ControlFlow::Break(());
        }
        let (report, signals, ended) = (step.report, &self.signals, Instant::now());
        if report.halted {
            signals.is_halted.store(true, Relaxed);
        }
        forward(&report.faults, &mut self.faults);
        forward(&report.replies, &mut self.replies);
        if signals.wants_timing.load(Relaxed) {
            step.time_next_step();
        }
        // A step that halts may be the host's last, and is the one to look at.
        let is_wanted =
            signals.wants_snapshot.load(Relaxed) || report.halted && !report.faults.is_empty();
        if is_wanted && !self.snapshots.is_full() {
            signals.wants_snapshot.store(false, Relaxed);
            let census = step.kernel.census();
            let panels = self
                .panels
                .iter_mut()
                .map(|fill| fill(step.world))
                .collect();
            let snapshot = Snapshot {
                taken: ended,
                cost: ended.elapsed(),
                census,
                panels,
            };
            let _ = self.snapshots.push(Arc::new(snapshot));
        }
        let (tick, mut phases) = (report.tick, report.phases);
        phases.observers = ended.elapsed();
        let sample = Step {
            tick,
            ended,
            phases,
        };
        if !report.paused && !report.halted && self.steps.push(sample).is_err() {
            signals.steps_lost.fetch_add(1, Relaxed);
        }
        ControlFlow::Continue(())
    }
}

fn forward<T: Clone>(messages: &[T], ring: &mut Producer<T>) {
    for message in messages {
        if !ring.is_full() {
            let _ = ring.push(message.clone());
        }
    }
}
