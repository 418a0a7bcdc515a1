//! Modules that go through a tracked column on several threads.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use rayon::ThreadPool;
use smallbox::space::S8;
use smallbox::{SmallBox, smallbox};

use crate::base::error::Error;
use crate::base::fault::Culprit;
use crate::base::object_id::ObjectId;
use crate::base::rng::Rng;
use crate::base::time::{Delay, Tick};
use crate::event::Event;
use crate::kernel::Kernel;
use crate::tick::context::Context;
use crate::tick::timers::TimerKind;
use crate::tick::tracked::{Tracked, TrackedMut};

/// The name of a [parallel module](Kernel::add_parallel_module), and where it runs. A plain `&str` converts to one.
#[derive(Clone, Debug)]
#[must_use]
pub struct ParallelConfig {
    name: Arc<str>,
    pool: Option<Arc<ThreadPool>>,
}

impl ParallelConfig {
    /// One that runs on rayon's global pool, or on the pool whose thread steps the kernel.
    pub fn new(name: &str) -> Self {
        Self {
            name: name.into(),
            pool: None,
        }
    }

    /// The pool that it runs on instead.
    pub fn pool(mut self, pool: Arc<ThreadPool>) -> Self {
        self.pool = Some(pool);
        self
    }
}

impl From<&str> for ParallelConfig {
    fn from(name: &str) -> Self {
        Self::new(name)
    }
}

/// Is called once. An error says what the kernel has refused.
type LaterWork<W> = SmallBox<dyn FnMut(&mut Context<'_, W>) -> Result<(), String> + Send, S8>;

/// What is the same for all objects in a step.
struct StepFacts {
    rng: Rng,
    tick: Tick,
    period: Duration,
    is_repeat: bool,
}

/// The kernel as one object's turn in a [parallel module](Kernel::add_parallel_module) sees it.
pub struct ObjectContext<'a, W, S> {
    /// Whose turn it is.
    pub object: ObjectId,
    /// The part of the world that all turns may read.
    pub shared: &'a S,
    step: &'a StepFacts,
    rng: Option<Rng>,
    later: &'a mut Vec<LaterWork<W>>,
}

impl<W: 'static, S> ObjectContext<'_, W, S> {
    /// This object's stream for this step, which depends on the module's stream and the object's handle alone.
    #[inline]
    pub fn rng(&mut self) -> &mut Rng {
        (self.rng).get_or_insert_with(|| self.step.rng.fork(self.object.to_bits()))
    }

    /// As [`Context::tick`].
    #[inline]
    pub fn tick(&self) -> Tick {
        self.step.tick
    }

    /// As [`Context::period`].
    #[inline]
    pub fn period(&self) -> Duration {
        self.step.period
    }

    /// As [`Context::is_repeat`].
    #[inline]
    pub fn is_repeat(&self) -> bool {
        self.step.is_repeat
    }

    /// Publishes an event [`later`](Self::later). A refusal then is a [`Fault`](crate::Fault), to which no policy applies.
    #[inline]
    pub fn publish<E: Event>(&mut self, event: E) {
        self.attempt_later(|cx| {
            (cx.publish(event)).map_err(|refused| format!("{:?}: {}", E::NAME, refused.reason))
        });
    }

    /// Schedules a timer [`later`](Self::later). A refusal then is such a fault too.
    #[inline]
    pub fn schedule<P: Send + 'static>(
        &mut self,
        kind: TimerKind<P>,
        delay: impl Into<Delay>,
        payload: P,
    ) {
        let delay = delay.into();
        self.attempt_later(move |cx| match cx.schedule(kind, delay, payload) {
            Ok(_) => Ok(()),
            Err(error) => Err(format!("a timer: {error}")),
        });
    }

    /// Runs `work` on the tick thread once all objects have had their turns, in the order of their slots. It can do all that a
    /// module can, such as destroying the object. This allocates if `work` holds more than about 56 bytes.
    #[inline]
    pub fn later(&mut self, work: impl FnOnce(&mut Context<'_, W>) + Send + 'static) {
        self.attempt_later(|cx| {
            work(cx);
            Ok(())
        });
    }

    #[inline]
    fn attempt_later(
        &mut self,
        work: impl FnOnce(&mut Context<'_, W>) -> Result<(), String> + Send + 'static,
    ) {
        let mut work = Some(work);
        let once = move |cx: &mut Context<'_, W>| work.take().map_or(Ok(()), |work| work(cx));
        self.later.push(smallbox!(once));
    }
}

impl<W, S> fmt::Debug for ObjectContext<'_, W, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ObjectContext")
            .field("object", &self.object)
            .finish_non_exhaustive()
    }
}

impl<W: 'static> Kernel<W> {
    /// Adds a [module](Self::add_module) that gives each value of a [`Tracked`] column a turn, on the threads of a rayon pool.
    /// The result is the same on any number of threads.
    ///
    /// `split` gives the column, and a part of the world that all turns may read. The step **blocks** until all turns are over, and
    /// rayon may allocate. A column of up to 512 slots stays on the tick thread. After a panic, nothing that was left for
    /// [`later`](ObjectContext::later) is done.
    ///
    /// ```
    /// # use tickwright::{Kernel, Sections, Tracked};
    /// #[derive(Sections)]
    /// struct World { heights: Tracked<u32>, gravity: u32 }
    ///
    /// let mut kernel = Kernel::<World>::builder().build()?;
    /// kernel.add_sections()?;
    /// kernel.add_parallel_module("falling", |world| (&mut world.heights, &world.gravity), |cx, mut height| {
    ///     let object = cx.object;
    ///     match height.checked_sub(*cx.shared) {
    ///         Some(lower) => *height = lower,
    ///         None => cx.later(move |cx| _ = cx.destroy_object(object)),
    ///     }
    /// })?;
    ///
    /// let [low, high] = [kernel.create_object()?, kernel.create_object()?];
    /// let mut world = World { heights: Tracked::from_iter([(low, 5), (high, 50)]), gravity: 10 };
    /// kernel.step(&mut world, kernel.period());
    /// assert_eq!(Vec::from_iter(world.heights.iter()), [(high, &40)]);
    /// # Ok::<(), tickwright::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::NameTaken`].
    pub fn add_parallel_module<T: Send + 'static, S: Sync + 'static>(
        &mut self,
        config: impl Into<ParallelConfig>,
        split: fn(&mut W) -> (&mut Tracked<T>, &S),
        turn: impl Fn(&mut ObjectContext<'_, W, S>, TrackedMut<'_, T>) + Send + Sync + 'static,
    ) -> Result<(), Error> {
        let (ParallelConfig { name, pool }, mut parts) = (config.into(), Vec::new());
        self.add_module(&name.clone(), move |cx| {
            let step = &StepFacts {
                rng: Rng::new(cx.rng().next_u64()),
                tick: cx.tick(),
                period: cx.period(),
                is_repeat: cx.is_repeat(),
            };
            let (column, shared) = split(cx.world);
            let visit = |later: &mut Vec<LaterWork<W>>, object, value: TrackedMut<'_, T>| {
                turn(
                    &mut ObjectContext {
                        object,
                        shared,
                        step,
                        rng: None,
                        later,
                    },
                    value,
                );
            };
            let visited = column.visit_in_parallel(&mut parts, pool.as_deref(), visit);
            let done = visited.and_then(|()| {
                crate::base::fault::contain(|| {
                    do_later_work(
                        cx,
                        &name,
                        &mut parts.iter_mut().map(|part| &mut part.output),
                    )
                })
            });
            if let Err(message) = done {
                parts.clear();
                // It has been printed once, and is now the module's.
                std::panic::resume_unwind(Box::new(message));
            }
        })
    }
}

fn do_later_work<W>(
    cx: &mut Context<'_, W>,
    name: &Arc<str>,
    parts: &mut dyn Iterator<Item = &mut Vec<LaterWork<W>>>,
) {
    let (mut first, mut refusals) = (None, 0);
    for mut work in parts.flat_map(|part| part.drain(..)) {
        if !cx.core.halted
            && let Err(refusal) = work(cx)
        {
            first.get_or_insert(refusal);
            refusals += 1;
        }
    }
    if let Some(first) = first {
        let message =
            format!("{refusals} of its events and timers were refused, the first being {first}");
        cx.core
            .report(Culprit::Module { name: name.clone() }, message);
    }
}
