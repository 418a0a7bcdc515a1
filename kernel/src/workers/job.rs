//! What a worker's function is given.

use std::sync::Arc;
use std::{fmt, iter, mem};

use crossbeam_utils::CachePadded;
use rayon::ThreadPool;
use rayon::iter::plumbing::{Producer, ProducerCallback};
use rayon::prelude::*;

use super::mail::Inbox;
use crate::erased::{Kind, One, Queue, Records};
use crate::fault::contain;
use crate::profile::zone;
use crate::{Event, Rng, Tick, Zones};

/// Why a result cannot be delivered.
#[derive(Clone, Copy)]
enum Overflow {
    Event(&'static str),
    Result,
}

/// Collects the events of one part of a [`Job::fan_out`].
pub struct JobOutput {
    events: Queue,
    rng: Rng,
    lane_words: usize,
    max_words: usize,
    overflow: Option<Overflow>,
}

impl JobOutput {
    fn new(lane_words: usize, max_words: usize) -> Self {
        Self {
            events: Queue::default(),
            rng: Rng::new(0),
            lane_words,
            max_words,
            overflow: None,
        }
    }

    /// Adds an event to the result; see [`Job::emit`].
    #[inline(always)]
    pub fn emit<E: Event>(&mut self, event: E) {
        if Kind::of::<E>().record_words() > self.lane_words {
            self.overflow = Some(Overflow::Event(E::NAME));
        } else if !self.events.push(&mut One::new(event), self.max_words) {
            self.overflow = Some(Overflow::Result);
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
        (self.rng, self.overflow) = (rng, None);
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
    /// That many of them follow `output`. Unless more is emitted, they go to the lane from where they are.
    trailing_parts: usize,
    view_tick: Tick,
    name: Arc<str>,
    worker_rng: Rng,
    fan_outs: u64,
    pool: Option<Arc<ThreadPool>>,
    zones: Zones,
    pub(super) inbox: Inbox,
}

impl Job {
    pub(super) fn new(
        name: Arc<str>,
        pool: Option<Arc<ThreadPool>>,
        zones: Zones,
        inbox: Inbox,
        lane_words: usize,
        max_words: usize,
    ) -> Self {
        Self {
            output: JobOutput::new(lane_words, max_words),
            parts: Vec::new(),
            trailing_parts: 0,
            view_tick: Tick(0),
            name,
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
    /// A result is delivered whole or not at all. If an event is larger than the worker's lane, or
    /// the result than the [queue's limit](crate::KernelBuilder::max_queue_bytes), or the job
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
        self.inbox.exits = true;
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
        let (lane_words, max_words) = (self.output.lane_words, self.output.max_words);
        if self.parts.len() < count {
            (self.parts).resize_with(count, || JobOutput::new(lane_words, max_words).into());
        }
        self.fan_outs += 1;
        let rng = self.worker_rng.fork(self.view_tick.0).fork(self.fan_outs);
        let (parts, zones, name, tick) = (
            &mut self.parts[..count],
            &self.zones,
            &self.name,
            self.view_tick,
        );
        let run = |(item, (index, part)): (I::Item, (usize, &mut CachePadded<JobOutput>))| {
            zone!(zones, Part, tick, "part", *name);
            part.restart(rng.fork(index as u64));
            work(item, part);
        };
        let items = items.zip(parts.par_iter_mut().enumerate());
        match &self.pool {
            _ if count <= 1 => items.with_producer(OnThisThread(run)),
            Some(pool) => pool.install(|| items.for_each(run)),
            None => items.for_each(run),
        }
        self.trailing_parts = count;
    }

    fn join_parts(&mut self) {
        let output = &mut self.output;
        for part in &mut self.parts[..mem::take(&mut self.trailing_parts)] {
            let fits = output.events.push(&mut part.events, output.max_words);
            let overflow = part.overflow.or((!fits).then_some(Overflow::Result));
            output.overflow = output.overflow.or(overflow);
        }
    }

    pub(super) fn run(
        &mut self,
        view_tick: Tick,
        seed: &Rng,
        work: impl FnOnce(&mut Self),
    ) -> Result<(), String> {
        zone!(self.zones, Job, view_tick, "job", self.name);
        self.begin(view_tick, seed);
        contain(|| work(self))
    }

    fn begin(&mut self, view_tick: Tick, seed: &Rng) {
        self.worker_rng = seed.fork_named("worker", &self.name);
        (self.view_tick, self.fan_outs, self.trailing_parts) = (view_tick, 0, 0);
        self.inbox.open();
        (self.output).restart(self.worker_rng.fork(view_tick.0).fork(0));
    }

    /// Says why the result cannot be delivered, if it cannot.
    pub(super) fn check(&mut self) -> Result<(), String> {
        let words = self.result().map(|piece| piece.words()).sum::<usize>();
        let parts = &self.parts[..self.trailing_parts];
        if words > self.output.lane_words.min(self.output.max_words)
            || parts.iter().any(|part| part.overflow.is_some())
        {
            self.join_parts();
        }
        match self.output.overflow {
            None => Ok(()),
            Some(Overflow::Event(name)) => Err(format!("{name} is larger than the worker's lane")),
            Some(Overflow::Result) => Err("its result is larger than max_queue_bytes".to_owned()),
        }
    }

    /// In order. After `check`, there are several only if all fit the lane together.
    pub(super) fn result(&mut self) -> impl Iterator<Item = &mut Queue> {
        let parts = self.parts[..self.trailing_parts].iter_mut();
        iter::once(&mut self.output.events).chain(parts.map(|part| &mut part.events))
    }

    /// Drops all that a failed job emitted, now, since somebody may wait on what it owns. `notice` takes its place.
    pub(super) fn abandon(&mut self, notice: impl Event) {
        self.parts.iter_mut().for_each(|part| part.events.clear());
        self.output.events.clear();
        self.output.events.push_unlimited(&mut One::new(notice));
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
