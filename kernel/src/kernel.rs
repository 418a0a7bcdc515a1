//! The kernel, and how the host sets it up. Its step is in `step.rs`.

use std::fmt;
use std::time::Duration;

use crate::api::in_scope::InScope;
use crate::api::observing::Observer;
use crate::base::brand::Brand;
use crate::base::error::Error;
use crate::base::ids::{ScopeId, WorkerId};
use crate::base::settings::{Rules, Settings};
use crate::base::stats::Stats;
use crate::base::watched::Watched;
use crate::builder::KernelBuilder;
use crate::event::Event;
use crate::event::audience::Audience;
use crate::event::catalogue::{Catalogue, EventSet};
use crate::event::raw::{RawEventConfig, RawEventType};
use crate::event::refused::Refused;
use crate::lockfree::parker::Parker;
use crate::services::Services;
use crate::services::observe::stats_reader::{StatsReader, StatsWriter};
use crate::services::own_events::KernelEvents;
use crate::services::persist::KernelState;
use crate::services::persist::history::History;
use crate::services::persist::journal::WriterThread;
use crate::services::persist::{Savers, StateSchema};
use crate::services::threads::views;
use crate::services::threads::views::{Missing, ViewConfig, ViewPublisher, Views};
use crate::services::threads::workers::{Job, Threads, WorkerConfig, WorkerTask, Workers};
use crate::tick::context::Context;
use crate::tick::core::Core;
use crate::tick::dispatch::Dispatcher;
use crate::tick::lanes::{Inlets, Lane, LaneConfig, Lanes};
use crate::tick::modules::Modules;
use crate::tick::objects::{Change, Marker};
use crate::tick::objects::{MAX_RECORD_ARRAYS, RecordArray};
use crate::tick::scopes::Scope;
use crate::tick::timers::clocks::ClockId;
use crate::tick::timers::{
    Callbacks, Expirer, Expiries, Expiry, ExpiryCall, TimerConfig, TimerKind,
};

type RecordLocator<W> = Box<dyn Fn(&W) -> RecordArray + Send>;

/// The simulation's heartbeat, for a host whose own data is a `W`.
///
/// One thread at a time owns and [steps](Self::step) it; it is `Send`. Other threads reach it
/// through [`Lane`]s, [`Marker`]s, [`Views`] and a [`StatsReader`].
///
/// Dropping it closes all lanes, drops undelivered events, pending timers and scopes' clean-ups, and
/// **blocks** until the threads that it spawned have ended. [`shutdown`](Self::shutdown) delivers the
/// events and runs the clean-ups first.
///
/// What the kernel is to keep is *added*, what ends or closes is *opened*, and event types are *registered*.
///
/// ```
/// # use tickwright::{Kernel, Tick};
/// let (mut kernel, mut distance) = (Kernel::<f32>::builder().tick_rate(50).build()?, 0.0);
/// kernel.add_module("walking", |cx| *cx.world += 100.0 * cx.period().as_secs_f32())?;
///
/// let report = kernel.step(&mut distance, kernel.period());
/// assert_eq!((report.tick, distance.round()), (Tick(1), 2.0));
/// # Ok::<(), tickwright::Error>(())
/// ```
pub struct Kernel<W> {
    pub(crate) core: Watched<Core<W>>,
    pub(crate) inlets: Inlets,
    pub(crate) workers: Workers,
    pub(crate) dispatcher: Dispatcher<W>,
    pub(crate) timer_callbacks: Callbacks<W>,
    pub(crate) modules: Watched<Modules<W>>,
    pub(crate) publishers: Vec<Box<dyn ViewPublisher<W>>>,
    pub(crate) record_locators: Vec<RecordLocator<W>>,
    pub(crate) stats: StatsWriter,
    pub(crate) observers: Vec<Observer<W>>,
    pub(crate) max_elapsed: Duration,
    pub(crate) lanes: Lanes,
    stats_reader: StatsReader,
    pub(crate) rules: Rules,
    /// The last step left timers or events over.
    pub(crate) is_behind: bool,
    /// How many of this step's faults came of the host's calls before it.
    pub(crate) faults_before_step: usize,
    pub(crate) schema: StateSchema<W>,
    pub(crate) history: History,
    pub(crate) savers: Savers,
    #[cfg(feature = "tables")]
    pub(crate) sources: crate::services::content::tables::ContentFiles,
    /// It is dropped after the core, whose tape must end before the writer is joined.
    pub(crate) writer: WriterThread,
    /// Last, so that everything a job may be waiting on is dropped before its thread is joined.
    pub(crate) threads: Threads,
}

impl<W: 'static> Kernel<W> {
    /// Starts with the default settings.
    pub fn builder() -> KernelBuilder<W> {
        KernelBuilder::new()
    }

    pub(crate) fn new(settings: &Settings) -> Result<Self, Error> {
        let brand = Brand::new();
        let (lanes, inlets) = Lanes::new(settings.max_lanes, settings.lane_capacity_bytes, brand);
        let (stats_reader, stats) = StatsReader::new(lanes.clone());
        // Their routes are made when somebody listens, so a host compiles only those that it uses.
        let own_events = Catalogue::unchecked::<KernelEvents>();
        let core = Core::new(settings, brand, own_events, Services::new());
        let mut kernel = Self {
            max_elapsed: settings.rules.max_elapsed.max(core.rate.period()),
            core: Watched::new(core),
            inlets,
            workers: Workers::default(),
            dispatcher: Dispatcher::new(settings.rules.cascade_budget.into()),
            timer_callbacks: Callbacks::new(settings.rules.timer_cap),
            modules: Watched::new(Modules::new()),
            publishers: Vec::new(),
            record_locators: Vec::new(),
            stats,
            observers: Vec::new(),
            lanes,
            stats_reader,
            rules: settings.rules.clone(),
            is_behind: false,
            faults_before_step: 0,
            schema: StateSchema::new(),
            history: History::new(settings.history),
            savers: Savers::default(),
            #[cfg(feature = "tables")]
            sources: Default::default(),
            writer: WriterThread::default(),
            threads: Threads::default(),
        };
        kernel
            .core
            .allow_requests(&mut kernel.timer_callbacks, &mut kernel.dispatcher)?;
        Ok(kernel)
    }

    /// Adds an event type or a [set](EventSet) of them to the [catalogue](Self::catalogue), so that
    /// they can be published and heard by name. That also fixes their places among the batched types.
    /// Adding a listener registers its type; registering again does nothing.
    ///
    /// # Errors
    /// As for [`Catalogue::add`](crate::Catalogue::add).
    pub fn register<S: EventSet>(&mut self) -> Result<(), Error> {
        self.dispatcher.register::<S>(&mut self.core)
    }

    /// Registers an event type of plain bytes, for hosts that learn their types at run time. There
    /// may be 65,536. See [`RawEventConfig`] for an example.
    ///
    /// # Errors
    /// [`Error::InvalidName`], [`Error::NameTaken`], [`Error::OutOfRange`] or
    /// [`Error::LimitReached`].
    pub fn register_raw(&mut self, config: RawEventConfig) -> Result<RawEventType, Error> {
        self.dispatcher.register_raw(&mut self.core, &config)
    }

    /// Queues an event for the next step, which delivers it ahead of the lanes'. Never waits.
    ///
    /// # Errors
    /// Hands the event back at the queue's limit.
    #[inline]
    pub fn publish<E: Event>(&mut self, event: E) -> Result<(), Refused<E>> {
        self.dispatcher.post(self.core.unwatched(), event)
    }

    /// The kernel from inside `scope`, which owns what is added there.
    ///
    /// # Errors
    /// [`Error::ScopeEnded`], or [`Error::Foreign`].
    pub fn within<A: Audience>(&mut self, scope: Scope<A>) -> Result<InScope<'_, W, A>, Error> {
        self.core.scopes.check(scope.id(), A::NAME)?;
        Ok(InScope {
            kernel: self,
            scope,
        })
    }

    /// Ends a scope now. Returns false, and does nothing, if it has ended.
    ///
    /// 1. Its children end, newest first.
    /// 2. Its listeners get [`ScopeEnding`](crate::events::ScopeEnding).
    /// 3. Its clean-ups run, newest first.
    /// 4. Its timers end, with their cleanups, and its requests and listeners are dropped.
    ///
    /// If a step ends it, its listeners' closures live until no [checkpoint](Self::checkpoint) is older. So to unload their
    /// code, end it between two steps, as this does.
    ///
    /// What it has published and not yet heard is skipped, except that what has a receiver still goes out.
    ///
    /// Its callbacks may set console variables, so if there are any it **blocks** as
    /// [`set_cvar`](Self::set_cvar) does. A halted kernel calls nothing.
    pub fn end_scope(&mut self, world: &mut W, scope: impl Into<ScopeId>) -> bool {
        let scope = scope.into();
        if self.is_open(scope) {
            self.state().before_lending(world);
        }
        if !self.core.services.cvars.is_empty() {
            self.workers.wait_for_lockstep();
        }
        self.call_and_attend(world, |cx| cx.end_scope(scope))
    }

    /// Runs the host's code on the world between two steps.
    pub(crate) fn act<T>(
        &mut self,
        world: &mut W,
        work: impl FnOnce(&mut Context<'_, W>) -> T,
    ) -> T {
        self.state().before_lending(world);
        self.workers.wait_for_lockstep();
        self.call_and_attend(world, work)
    }

    /// Does at once what `work` leaves for a step to do, such as ending scopes.
    fn call_and_attend<T>(
        &mut self,
        world: &mut W,
        work: impl FnOnce(&mut Context<'_, W>) -> T,
    ) -> T {
        let cx = &mut Context::new(world, &mut self.core);
        let outcome = work(cx);
        self.dispatcher.renew_endings();
        self.dispatcher.attend(cx);
        self.core.timers.unwatched().free_cancelled();
        self.state().close_if_halted();
        outcome
    }

    /// Opens a lane; short for [`Lanes::open`].
    ///
    /// # Errors
    /// As there.
    pub fn lane(&self, config: impl Into<LaneConfig>) -> Result<Lane, Error> {
        self.lanes.open(config)
    }

    /// A handle with which any thread can open and close lanes and senders.
    pub fn lanes(&self) -> Lanes {
        self.lanes.clone()
    }

    /// Declares a kind of timer, whose timers each hold a `P` and call `on_expiry`. A payload is
    /// data and never a closure, hence `Clone`.
    ///
    /// A clock's timers expire in order of deadline and then of creation, up to the
    /// [cap](KernelBuilder::timer_cap) in a step; the rest keep their order and wait. A timer that
    /// is scheduled within a [`Scope`] ends with it, and its callback runs within it.
    ///
    /// ```
    /// # use tickwright::{Expiry, Kernel, Ticks};
    /// let mut kernel = Kernel::<u32>::builder().build()?;
    /// let heal = kernel.add_timer_kind("heal", |cx, timer: Expiry<u32>| *cx.world += *timer.payload)?;
    /// kernel.schedule(heal, Ticks(2), 25)?;
    ///
    /// let mut health = 50;
    /// kernel.step(&mut health, kernel.period());
    /// assert_eq!(health, 50);
    /// kernel.step(&mut health, kernel.period());
    /// assert_eq!(health, 75);
    /// # Ok::<(), tickwright::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::NameTaken`]; [`Error::Undeclared`] unless it is persistent or transient;
    /// [`Error::CannotStore`] for a payload that would not load as it was saved, or one with no codec while
    /// recording; [`Error::LimitReached`] at 65,535 kinds; [`Error::OutOfRange`] for a payload over 64 KiB.
    pub fn add_timer_kind<P: Clone + Send + 'static>(
        &mut self,
        config: impl Into<TimerConfig<W, P>>,
        on_expiry: impl FnMut(&mut Context<'_, W>, Expiry<'_, P>) + Send + 'static,
    ) -> Result<TimerKind<P>, Error> {
        self.declare_timer_kind(config.into(), |expirer| expirer.calling_for_each(on_expiry))
    }

    /// Declares a kind of timer whose callback gets a step's expiries as one slice, as a
    /// [batch listener](Self::on_batch) gets events. It can then work on them together, and fetch ahead what it needs.
    ///
    /// Its timers take their turns under the cap like any others. The batched kinds are called after the step's
    /// other expiries, in the order in which they were added. A timer that is cancelled or moved before that is left
    /// out, and so is one whose object is gone. A slice that the callback already holds does not change.
    ///
    /// Each [`Scope`]'s timers come in a slice of their own, within that scope. A repeating timer is in a slice only
    /// once, so one that is behind comes again in the same step. [Cleanups](TimerConfig::cleanup) follow the slice.
    ///
    /// ```
    /// # use tickwright::{Expiries, Kernel, Ticks};
    /// let mut kernel = Kernel::<Vec<u32>>::builder().build()?;
    /// let volley = kernel.add_batched_timer_kind("volley", |cx, arrows: Expiries<u32>| {
    ///     cx.world.push(arrows.timers.iter().map(|arrow| arrow.payload).sum());
    /// })?;
    /// for damage in [3, 4, 5] {
    ///     kernel.schedule(volley, Ticks(1), damage)?;
    /// }
    ///
    /// let mut hits = Vec::new();
    /// kernel.step(&mut hits, kernel.period());
    /// assert_eq!(hits, [12]);
    /// # Ok::<(), tickwright::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`add_timer_kind`](Self::add_timer_kind).
    pub fn add_batched_timer_kind<P: Clone + Send + 'static>(
        &mut self,
        config: impl Into<TimerConfig<W, P>>,
        on_expiries: impl FnMut(&mut Context<'_, W>, Expiries<'_, P>) + Send + 'static,
    ) -> Result<TimerKind<P>, Error> {
        self.declare_timer_kind(config.into(), |expirer| {
            expirer.calling_with_batches(on_expiries)
        })
    }

    fn declare_timer_kind<P: Clone + Send + 'static>(
        &mut self,
        config: TimerConfig<W, P>,
        make_call: impl FnOnce(Expirer<P>) -> ExpiryCall<W>,
    ) -> Result<TimerKind<P>, Error> {
        config.check(self.is_recording())?;
        let timers = self.core.timers.unwatched();
        (self.timer_callbacks).add(timers, &mut self.dispatcher, config, make_call)
    }

    /// Adds a clock beside the real, game and animation ones, at zero and at normal speed.
    ///
    /// # Errors
    /// [`Error::NameTaken`], or [`Error::LimitReached`] at 64 clocks.
    pub fn add_clock(&mut self, name: &str) -> Result<ClockId, Error> {
        // Clocks are among the small sections, which borrowing the core has marked.
        self.core.timers.unwatched().add_clock(name)
    }

    /// Adds a module: code that runs once in every step, after the timers and the modules added
    /// before it, with a random stream that depends on the seed and `name` alone.
    ///
    /// # Errors
    /// [`Error::NameTaken`].
    pub fn add_module(
        &mut self,
        name: &str,
        run: impl FnMut(&mut Context<'_, W>) + Send + 'static,
    ) -> Result<(), Error> {
        self.modules.add(name, &self.core.seed, Box::new(run))
    }

    /// What tells its objects and timers from other kernels'; see [`KernelBuilder::identity`].
    pub fn identity(&self) -> u16 {
        self.core.objects.identity()
    }

    /// Says where the world has a record for each object, by [`ObjectId::index`](crate::ObjectId::index).
    ///
    /// The kernel then fetches the record of an event's [target](Event::target) into the cache before the event's
    /// turn, which in a large world saves much of a listener's time. It changes nothing else. `records` is called
    /// as each step begins, so the array may move or grow. If it panics, that step fetches nothing, and that is no fault.
    ///
    /// ```
    /// # use tickwright::Kernel;
    /// struct World { health: Vec<u32> }
    ///
    /// let mut kernel = Kernel::<World>::builder().build()?;
    /// kernel.add_record_array(|world| &world.health)?;
    /// # Ok::<(), tickwright::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::LimitReached`] at four arrays.
    pub fn add_record_array<T: 'static>(&mut self, records: fn(&W) -> &[T]) -> Result<(), Error> {
        Error::check_room(
            "arrays of records",
            self.record_locators.len(),
            MAX_RECORD_ARRAYS,
        )?;
        (self.record_locators).push(Box::new(move |world| RecordArray::of(records(world))));
        Ok(())
    }

    /// A handle with which any thread can mark objects dirty.
    pub fn marker(&self) -> Marker {
        self.core.objects.marker()
    }

    /// The objects that the last step found dirty, each once, in no particular order.
    pub fn changes(&self) -> &[Change] {
        self.core.objects.changes()
    }

    /// Starts a series of views, for a number of readers or as a [`ViewConfig`] says.
    ///
    /// To publish one at the end of a step, `fill` brings a recycled `V` up to date, told which objects it is
    /// [`Missing`]. There are two buffers more than readers, so publishing never waits, and once
    /// all have been filled it allocates only if `fill` does.
    ///
    /// # Errors
    /// [`Error::OutOfRange`].
    pub fn add_views<V: Default + Send + Sync + 'static>(
        &mut self,
        config: impl Into<ViewConfig>,
        fill: impl FnMut(&W, &mut V, Missing<'_>) + Send + 'static,
    ) -> Result<Views<V>, Error> {
        let (lanes, objects) = (self.lanes.clone(), self.core.objects.unwatched());
        views::add(&mut self.publishers, lanes, config.into(), objects, fill)
    }

    /// Adds a worker on a thread of its own.
    ///
    /// A worker has one job in flight. When its last result has landed, the end of that step starts
    /// it on the newest view, which therefore shows what that result did.
    ///
    /// ```
    /// # use tickwright::{Event, Kernel, WorkerConfig};
    /// #[derive(Event)]
    /// #[event(name = "maths.doubled")]
    /// struct Doubled(u64);
    ///
    /// let mut kernel = Kernel::<u64>::builder().build()?;
    /// kernel.on(|cx, doubled: &Doubled| *cx.world = doubled.0);
    /// let views = kernel.add_views(1, |world, view: &mut u64, _missing| *view = *world)?;
    /// let config = WorkerConfig::new("doubler").lockstep(true);
    /// kernel.spawn_worker(config, &views, |job, view| job.emit(Doubled(view * 2)))?;
    ///
    /// let mut world = 1;
    /// for _ in 0..4 {
    ///     kernel.step(&mut world, kernel.period());
    /// }
    /// assert_eq!(world, 8);
    /// # Ok::<(), tickwright::Error>(())
    /// ```
    ///
    /// # Errors
    /// Those of [`add_worker`](Self::add_worker), or [`Error::Spawn`].
    pub fn spawn_worker<V: Send + Sync + 'static>(
        &mut self,
        config: impl Into<WorkerConfig>,
        views: &Views<V>,
        work: impl FnMut(&mut Job, &V) + Send + 'static,
    ) -> Result<WorkerId, Error> {
        let config = config.into();
        let name = config.name().to_owned();
        let task = self.add_worker(config, views, work)?;
        let id = task.id();
        self.workers.leave_to_its_thread(id);
        self.threads
            .spawn(&name, || Parker::default().block_on(task))?;
        Ok(id)
    }

    /// Like [`spawn_worker`](Self::spawn_worker), but returns a task for the host's own scheduler.
    ///
    /// # Errors
    /// [`Error::NameTaken`], [`Error::Foreign`] for another kernel's views, and those of
    /// [`Views::reader`] and [`Lanes::open`].
    pub fn add_worker<V: Send + Sync + 'static>(
        &mut self,
        config: impl Into<WorkerConfig>,
        views: &Views<V>,
        work: impl FnMut(&mut Job, &V) + Send + 'static,
    ) -> Result<WorkerTask, Error> {
        if !views.lanes.is_same(&self.lanes) {
            return Err(Error::Foreign {
                what: "series of views",
            });
        }
        let (task, meter) = (self.workers).add(&mut self.core, views, config.into(), work)?;
        self.stats_reader.add_worker(meter);
        Ok(task)
    }

    /// The statistics now; short for [`StatsReader::read`].
    pub fn stats(&self) -> Stats {
        self.stats_reader.read()
    }

    /// A handle with which any thread can read the statistics.
    pub fn stats_reader(&self) -> StatsReader {
        self.stats_reader.clone()
    }

    #[inline(always)]
    pub(crate) fn state(&mut self) -> KernelState<'_, W> {
        KernelState {
            core: &mut self.core,
            dispatcher: &mut self.dispatcher,
            modules: &mut self.modules,
            workers: &mut self.workers,
            inlets: &mut self.inlets,
            lanes: &self.lanes,
            rules: &self.rules,
            schema: &mut self.schema,
            history: &mut self.history,
            savers: &mut self.savers,
            writer: &mut self.writer,
            #[cfg(feature = "tables")]
            files: &mut self.sources.adopted,
        }
    }

    pub(crate) fn listeners_changed(&mut self) {
        if self.core.attention {
            self.dispatcher.apply_edits(&mut self.core);
        }
        self.state().close_if_halted();
    }
}

impl<W> fmt::Debug for Kernel<W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Kernel").field("tick", &self.core.tick)).finish_non_exhaustive()
    }
}
