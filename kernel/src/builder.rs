//! A kernel's settings and their limits.

use std::marker::PhantomData;
use std::time::Duration;

use crate::base::error::Error;
use crate::base::fault::FaultPolicy;
use crate::base::settings::{HistoryLimits, Rules, Settings};
use crate::base::time::Ticks;
use crate::kernel::Kernel;
use crate::lockfree::dirty::DirtyList;
use crate::tick::lanes::check_capacity;
use crate::tick::timers::Timers;

/// The settings of a [`Kernel`]. Start with [`Kernel::builder`].
///
/// ```
/// # use tickwright::{FaultPolicy, Kernel};
/// let builder = Kernel::<()>::builder().tick_rate(128).seed(7).fault_policy(FaultPolicy::Disable);
/// assert_eq!(builder.build()?.period().as_micros(), 7812);
/// assert!(Kernel::<()>::builder().tick_rate(0).build().is_err());
/// # Ok::<(), tickwright::Error>(())
/// ```
#[must_use]
pub struct KernelBuilder<W> {
    settings: Settings,
    world: PhantomData<fn(&mut W)>,
}

impl<W: 'static> KernelBuilder<W> {
    pub(crate) fn new() -> Self {
        Self::with_rules(Rules {
            tick_rate_hz: 60,
            max_elapsed: Duration::from_millis(250),
            timer_cap: 500,
            cascade_budget: 100_000,
            fault_policy: FaultPolicy::default(),
            max_queue_bytes: 16 << 20,
            max_objects: 1 << 20,
            max_timers: 1 << 24,
        })
    }

    pub(crate) fn with_rules(rules: Rules) -> Self {
        let settings = Settings {
            rules,
            seed: 0,
            identity: 0,
            lane_capacity_bytes: 256 << 10,
            max_lanes: 256,
            history: HistoryLimits {
                max_steps: Ticks(64),
                max_bytes: 256 << 20,
            },
        };
        let world = PhantomData;
        Self { settings, world }
    }

    /// Steps per second, from 1 to 1,000,000. The default is 60.
    pub fn tick_rate(mut self, hertz: u32) -> Self {
        self.settings.rules.tick_rate_hz = hertz;
        self
    }

    /// The seed of all random streams. The default is 0.
    pub fn seed(mut self, seed: u64) -> Self {
        self.settings.seed = seed;
        self
    }

    /// Tells this kernel's objects and timers from those of other kernels. Their handles are part of the state, so two
    /// kernels of one identity give the same ones. The default is 0.
    ///
    /// Another identity's handle refers to nothing here until a place has been reused 8,192 times, and after that
    /// only by chance. A replay takes the identity of its journal, and so does a [recovery](Kernel::recover) if this is 0.
    pub fn identity(mut self, identity: u16) -> Self {
        self.settings.identity = identity;
        self
    }

    /// The most time that one step may pass; the rest is dropped and reported. The default is
    /// 250 ms. A step may always pass one period.
    pub fn max_elapsed(mut self, limit: Duration) -> Self {
        self.settings.rules.max_elapsed = limit;
        self
    }

    /// The most timers that expire in one step, over all clocks, at least 1. The default is 500.
    pub fn timer_cap(mut self, expiries: u32) -> Self {
        self.settings.rules.timer_cap = expiries;
        self
    }

    /// The most events raised by callbacks that one step delivers, at least 1. The default is
    /// 100,000.
    pub fn cascade_budget(mut self, events: u32) -> Self {
        self.settings.rules.cascade_budget = events;
        self
    }

    /// What happens after a contained panic. The default is to [halt](FaultPolicy::Halt).
    pub fn fault_policy(mut self, policy: FaultPolicy) -> Self {
        self.settings.rules.fault_policy = policy;
        self
    }

    /// The size of lanes that do not state their own; see
    /// [`LaneConfig::capacity_bytes`](crate::LaneConfig::capacity_bytes). The default is 256 KiB.
    pub fn lane_capacity_bytes(mut self, bytes: usize) -> Self {
        self.settings.lane_capacity_bytes = bytes;
        self
    }

    /// The most lanes, senders, workers and bridges at one time, from 1 to 65,536. The default is 256.
    pub fn max_lanes(mut self, lanes: usize) -> Self {
        self.settings.max_lanes = lanes;
        self
    }

    /// The limit, from 64 bytes to 1 GiB, on published events that wait for delivery, on one
    /// result of a worker, and on what waits for the outbox, a bridge or a worker. Nothing that was accepted
    /// is dropped for it, so a backlog may pass it by a step or two's events. These buffers
    /// grow only as needed. The default is 16 MiB.
    pub fn max_queue_bytes(mut self, bytes: usize) -> Self {
        self.settings.rules.max_queue_bytes = bytes;
        self
    }

    /// The most objects alive at one time, from 1 to 268,435,456. Each takes 16 bytes of address
    /// space at once, and memory when first used. The default is 1,048,576.
    pub fn max_objects(mut self, objects: u32) -> Self {
        self.settings.rules.max_objects = objects;
        self
    }

    /// The most pending timers, from 1 to 2³⁰. The default is 16,777,216.
    pub fn max_timers(mut self, timers: u32) -> Self {
        self.settings.rules.max_timers = timers;
        self
    }

    /// For how many steps a [checkpoint](Kernel::checkpoint) is kept. The default is 64.
    pub fn max_history_steps(mut self, steps: Ticks) -> Self {
        self.settings.history.max_steps = steps;
        self
    }

    /// How much the checkpoints and the changes since them may take. The default is 256 MiB. It is checked after each step
    /// and checkpoint, and does not count what values own elsewhere, such as the text of a `String`.
    pub fn max_history_bytes(mut self, bytes: usize) -> Self {
        self.settings.history.max_bytes = bytes;
        self
    }

    /// Makes the kernel. It starts no thread.
    ///
    /// # Errors
    /// [`Error::OutOfRange`], naming the setting.
    pub fn build(self) -> Result<Kernel<W>, Error> {
        let settings = self.settings;
        crate::base::time::Rate::checked(settings.rules.tick_rate_hz)?;
        Error::check("timer_cap", settings.rules.timer_cap, 1, u32::MAX.into())?;
        Error::check(
            "cascade_budget",
            settings.rules.cascade_budget,
            1,
            u32::MAX.into(),
        )?;
        Error::check("max_lanes", settings.max_lanes, 1, 1 << 16)?;
        Error::check(
            "max_queue_bytes",
            settings.rules.max_queue_bytes,
            64,
            1 << 30,
        )?;
        Error::check(
            "max_objects",
            settings.rules.max_objects,
            1,
            DirtyList::MAX_SLOTS.into(),
        )?;
        Error::check(
            "max_timers",
            settings.rules.max_timers,
            1,
            Timers::MAX_TIMERS.into(),
        )?;
        check_capacity(settings.lane_capacity_bytes)?;
        Kernel::new(&settings)
    }
}

impl<W> std::fmt::Debug for KernelBuilder<W> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.settings.fmt(f)
    }
}
