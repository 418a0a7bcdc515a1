//! What a worker's function is given.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::{fmt, iter, mem};

use crossbeam_utils::CachePadded;
use rayon::ThreadPool;
use rayon::iter::plumbing::{Producer, ProducerCallback};
use rayon::prelude::*;

use super::WorkerMeter;
use super::mail::Inbox;
use crate::base::error::Refusal;
use crate::base::fault::contain;
use crate::base::rng::Rng;
use crate::base::time::Tick;
use crate::base::zones::{Zones, zone};
use crate::erased::{Queue, Records};
use crate::event::Event;
use crate::event::envelope::Outgoing;
use crate::lockfree::ring;

/// Collects the events of one part of a [`Job::fan_out`].
pub struct JobOutput {
    events: Queue,
    rng: Rng,
    max_words: usize,
    has_overflowed: bool,
}

impl JobOutput {
    fn new(max_words: usize) -> Self {
        Self {
            events: Queue::default(),
            rng: Rng::new(0),
            max_words,
            has_overflowed: false,
        }
    }

    /// Adds an event to the result; see [`Job::emit`].
    #[inline(always)]
    pub fn emit<E: Event>(&mut self, event: E) {
        if !self.events.push(&mut Outgoing::new(event), self.max_words) {
            self.has_overflowed = true;
        }
    }

    /// This part's random stream. It depends on the seed, the worker's name, the view's tick and
    /// the part's place, and never on the thread that runs it.
    #[inline]
    pub fn rng(&mut self) -> &mut Rng {
        &mut self.rng
    }

    fn restart(&mut self, rng: Rng) {
        self.events.clear();
        self.rng = rng;
        self.has_overflowed = false;
    }
}

/// One run of a worker on one view. What it emits lands in a single step, in order.
///
/// ```
/// # use tickwright::{Event, Kernel, WorkerConfig};
/// #[derive(Event)]
/// #[event(name = "ai.decided")]
/// struct Decided { squad: u32 }
///
/// let (mut kernel, mut squads) = (Kernel::<Vec<u32>>::builder().build()?, Vec::new());
/// kernel.on(|cx, decided: &Decided| cx.world.push(decided.squad));
/// let views = kernel.add_views(1, |_, (): &mut (), _| {})?;
/// kernel.spawn_worker(WorkerConfig::new("ai").lockstep(true), &views, |job, ()| {
///     job.fan_out(0..3_u32, |squad, output| output.emit(Decided { squad }));
/// })?;
///
/// (0..2).for_each(|_| drop(kernel.step(&mut squads, kernel.period())));
/// assert_eq!(squads, [0, 1, 2]);
/// # Ok::<(), tickwright::Error>(())
/// ```
pub struct Job {
    output: JobOutput,
    /// Kept from job to job for their buffers.
    parts: Vec<CachePadded<JobOutput>>,
    /// How many of `parts` follow `output`. Unless more is emitted, they go to the lane from where they
    /// are.
    trailing_parts: usize,
    view_tick: Tick,
    meter: Arc<WorkerMeter>,
    worker_rng: Rng,
    fan_outs: u64,
    pool: Option<Arc<ThreadPool>>,
    zones: Zones,
    pub(super) inbox: Inbox,
}

impl Job {
    pub(super) fn new(
        meter: Arc<WorkerMeter>,
        pool: Option<Arc<ThreadPool>>,
        zones: Zones,
        inbox: Inbox,
        max_words: usize,
    ) -> Self {
        Self {
            output: JobOutput::new(max_words),
            parts: Vec::new(),
            trailing_parts: 0,
            view_tick: Tick(0),
            meter,
            worker_rng: Rng::new(0),
            fan_outs: 0,
            pool,
            zones,
            inbox,
        }
    }

    /// The step at whose end the view was made.
    pub fn view_tick(&self) -> Tick {
        self.view_tick
    }

    /// Adds an event to the result.
    ///
    /// A result is delivered whole or not at all. If it is larger than the
    /// [queue's limit](crate::KernelBuilder::max_queue_bytes), or the job
    /// panics, the step gets a [`Fault`](crate::Fault) instead.
    #[inline]
    pub fn emit<E: Event>(&mut self, event: E) {
        if self.trailing_parts > 0 {
            self.join_parts();
        }
        self.output.emit(event);
    }

    /// Takes the events of one type that the worker was [told](crate::Context::tell), or with
    /// [`Question`](crate::Question) was asked, since its last job began, in order.
    ///
    /// What a job leaves unread is dropped, and counted as unheard.
    pub fn receive<E: Event>(&mut self, mut each: impl FnMut(&mut Self, E)) {
        while let Some(event) = self.inbox.next() {
            each(self, event);
        }
    }

    /// Makes this the worker's last job. Its result lands, and then
    /// [`WorkerExited`](crate::events::WorkerExited).
    pub fn exit(&mut self) {
        self.inbox.receipt.exits = true;
    }

    /// This job's random stream, which depends on the seed, the worker's name and the view's tick.
    #[inline]
    pub fn rng(&mut self) -> &mut Rng {
        self.output.rng()
    }

    /// Runs `work` on each item in parallel, and adds what they emit in the order of the items.
    /// Blocks the worker until all are done. A single item runs on the worker's own thread.
    ///
    /// Each item gets a buffer of its own, so make them sizeable, such as the `par_chunks` of a
    /// slice. For the same result at any thread count, cut them without regard to that count.
    pub fn fan_out<I>(&mut self, items: I, work: impl Fn(I::Item, &mut JobOutput) + Send + Sync)
    where
        I: IntoParallelIterator<Iter: IndexedParallelIterator>,
    {
        self.join_parts();
        let items = items.into_par_iter();
        let count = items.len();
        let max_words = self.output.max_words;
        if self.parts.len() < count {
            (self.parts).resize_with(count, || JobOutput::new(max_words).into());
        }
        self.fan_outs += 1;
        let rng = self.worker_rng.fork(self.view_tick.0).fork(self.fan_outs);
        let (parts, zones, name, tick) = (
            &mut self.parts[..count],
            &self.zones,
            &self.meter.name,
            self.view_tick,
        );
        let run = |(item, (index, part)): (I::Item, (usize, &mut CachePadded<JobOutput>))| {
            zone!(zones, Part, tick, "part", *name);
            part.restart(rng.fork(index as u64));
            work(item, part);
        };
        let items = items.zip(parts.par_iter_mut().enumerate());
        self.meter.is_fanning_out.store(count > 1, Relaxed);
        match &self.pool {
            _ if count <= 1 => items.with_producer(OnThisThread(run)),
            Some(pool) => pool.install(|| items.for_each(run)),
            None => items.for_each(run),
        }
        self.meter.is_fanning_out.store(false, Relaxed);
        self.trailing_parts = count;
    }

    fn join_parts(&mut self) {
        let output = &mut self.output;
        for part in &mut self.parts[..mem::take(&mut self.trailing_parts)] {
            let fits = output.events.push(&mut part.events, output.max_words);
            output.has_overflowed |= part.has_overflowed || !fits;
        }
    }

    pub(super) fn run(&mut self, view_tick: Tick, seed: &Rng, work: impl FnOnce(&mut Self)) {
        zone!(self.zones, Job, view_tick, "job", self.meter.name);
        self.begin(view_tick, seed);
        self.inbox.receipt.failure = contain(|| work(self)).err();
    }

    fn begin(&mut self, view_tick: Tick, seed: &Rng) {
        self.worker_rng = seed.fork_named("worker", &self.meter.name);
        self.view_tick = view_tick;
        self.fan_outs = 0;
        self.trailing_parts = 0;
        self.inbox.open(&mut self.output.events);
        (self.output).restart(self.worker_rng.fork(view_tick.0).fork(0));
    }

    /// Passes the result to the tick, and never waits: the lane is empty, since one job is in flight, and
    /// a result that is too large for it goes in its own buffer.
    pub(super) fn hand_in(&mut self, lane: &mut ring::Producer) -> Result<(), Refusal> {
        let words = self
            .result()
            .map(|piece| piece.events.words())
            .sum::<usize>();
        if words > self.output.max_words || self.result().any(|piece| piece.has_overflowed) {
            let cause = || "its result is larger than max_queue_bytes".to_owned();
            self.inbox.receipt.failure.get_or_insert_with(cause);
        }
        if self.inbox.receipt.failure.is_some() {
            // The events are dropped now, since somebody may be waiting for what they own.
            self.parts.iter_mut().for_each(|part| part.events.clear());
            self.output.events.clear();
        } else if words > lane.capacity_words() {
            self.join_parts();
            self.inbox.receipt.result = Some(mem::take(&mut self.output.events));
        }
        self.inbox.close();
        self.result()
            .try_for_each(|piece| lane.push(&mut piece.events))
    }

    /// In order.
    fn result(&mut self) -> impl Iterator<Item = &mut JobOutput> {
        let parts = self.parts[..self.trailing_parts].iter_mut();
        iter::once(&mut self.output).chain(parts.map(|part| &mut **part))
    }
}

impl fmt::Debug for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Job").field("view_tick", &self.view_tick)).finish_non_exhaustive()
    }
}

impl fmt::Debug for JobOutput {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JobOutput").finish_non_exhaustive()
    }
}

/// Runs a parallel iterator without waking a pool.
struct OnThisThread<F>(F);

impl<T, F: FnMut(T)> ProducerCallback<T> for OnThisThread<F> {
    type Output = ();

    fn callback<P: Producer<Item = T>>(self, producer: P) {
        producer.into_iter().for_each(self.0);
    }
}
