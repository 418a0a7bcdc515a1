//! Zones: named stretches of one thread's time, for a profiler or a trace.

use std::fmt;
use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use arc_swap::ArcSwapOption;

use crate::base::fault::contain;
use crate::base::time::Tick;

/// Opens a zone until the end of the block, for the `profiling` crate and for the kernel's [`Profiler`].
macro_rules! zone {
    ($zones:expr, $kind:ident, $tick:expr, $name:literal) => {
        profiling::scope!($name);
        let _zone = $zones.open(|| {
            crate::base::zones::Zone::new(
                crate::base::zones::ZoneKind::$kind,
                crate::base::zones::Name::Fixed($name),
                $tick,
            )
        });
    };
    // puffin keeps one name for each place in the source, so there the name goes as data.
    ($zones:expr, $kind:ident, $tick:expr, $sort:literal, $name:expr) => {
        profiling::scope!($sort, &*$name);
        let _zone = $zones.open(|| {
            let name = crate::base::zones::Name::Shared(std::sync::Arc::clone(&$name));
            crate::base::zones::Zone::new(crate::base::zones::ZoneKind::$kind, name, $tick)
        });
    };
}
pub(crate) use zone;

/// Is told as each zone begins and ends, on the zone's own thread; see [`Zones::set_profiler`].
///
/// A step calls it, so it should not block. A panic in it is printed, and has no other effect.
///
/// ```
/// # use std::sync::Arc;
/// # use std::time::Instant;
/// # use tickwright::{Kernel, Profiler, Zone};
/// struct Printer(Instant);
///
/// impl Profiler for Printer {
///     fn begin(&self, _: &Zone) -> u64 {
///         self.0.elapsed().as_nanos() as u64
///     }
///
///     fn end(&self, zone: &Zone, begun: u64) {
///         println!("{}: {} ns", zone.name(), self.begin(zone) - begun);
///     }
/// }
///
/// let mut kernel = Kernel::<()>::builder().build()?;
/// kernel.zones().set_profiler(Some(Arc::new(Printer(Instant::now()))));
/// kernel.step(&mut (), kernel.period());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub trait Profiler: Send + Sync + 'static {
    /// Returns any number, which `end` gets back.
    fn begin(&self, zone: &Zone) -> u64;

    /// A thread's zones end in the reverse order of their beginning.
    fn end(&self, zone: &Zone, begun: u64);
}

/// What a thread spends a [`Zone`] on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ZoneKind {
    /// A whole step.
    Step,
    /// One of its [phases](crate::PhaseTimes).
    Phase,
    /// A module.
    Module,
    /// A worker's job.
    Job,
    /// One item of a job's [`fan_out`](crate::Job::fan_out). It has the worker's name.
    Part,
    /// What the host has [entered](Zones::enter).
    Host,
}

#[derive(Clone, Debug)]
pub(crate) enum Name {
    Fixed(&'static str),
    Shared(Arc<str>),
}

/// A stretch of one thread's time.
#[derive(Clone, Debug)]
pub struct Zone {
    kind: ZoneKind,
    name: Name,
    tick: Option<Tick>,
}

impl Zone {
    pub(crate) fn new(kind: ZoneKind, name: Name, tick: impl Into<Option<Tick>>) -> Self {
        let tick = tick.into();
        Self { kind, name, tick }
    }

    /// What it is spent on.
    pub fn kind(&self) -> ZoneKind {
        self.kind
    }

    /// The name of the phase, module or worker, or the host's own.
    pub fn name(&self) -> &str {
        match &self.name {
            Name::Fixed(name) => name,
            Name::Shared(name) => name,
        }
    }

    /// Its step, or for a job that of its view. The host's own have none.
    pub fn tick(&self) -> Option<Tick> {
        self.tick
    }
}

#[derive(Default)]
struct ProfilerSlot {
    /// Whether there has ever been a profiler. It only saves a look, so it orders nothing.
    was_filled: AtomicBool,
    profiler: ArcSwapOption<Arc<dyn Profiler>>,
}

/// Where a kernel's and its workers' zones go. Any thread can add zones of its own through a clone.
#[derive(Clone, Default)]
pub struct Zones(Arc<ProfilerSlot>);

struct Begun {
    profiler: Arc<Arc<dyn Profiler>>,
    zone: Zone,
    number: u64,
}

/// Ends its zone when it is dropped, which must be on the same thread.
#[must_use = "the zone ends when this is dropped"]
pub struct OpenZone {
    /// `end` takes it, so that dropping a zone that never began is one branch.
    open: ManuallyDrop<Option<Begun>>,
    thread_bound: std::marker::PhantomData<*const ()>,
}

impl Zones {
    /// Begins a zone on this thread. Until there is a profiler, that is one load and one branch.
    #[inline]
    pub fn enter(&self, name: &'static str) -> OpenZone {
        self.open(|| Zone::new(ZoneKind::Host, Name::Fixed(name), None))
    }

    /// Sends the zones that begin from now on to `profiler`, in place of any other or of a [`Trace`](crate::Trace).
    pub fn set_profiler(&self, profiler: Option<Arc<dyn Profiler>>) {
        self.0.was_filled.fetch_or(profiler.is_some(), Relaxed);
        self.0.profiler.store(profiler.map(Arc::new));
    }

    pub(crate) fn has_profiler(&self) -> bool {
        self.0.profiler.load().is_some()
    }

    /// Takes a profiler away, unless another has replaced it.
    pub(crate) fn remove_profiler(&self, profiler: &dyn Profiler) {
        let current = self.0.profiler.load();
        if (current.as_deref()).is_some_and(|it| std::ptr::addr_eq(Arc::as_ptr(it), profiler)) {
            self.0.profiler.compare_and_swap(current, None);
        }
    }

    #[inline(always)]
    pub(crate) fn open(&self, zone: impl FnOnce() -> Zone) -> OpenZone {
        OpenZone {
            open: ManuallyDrop::new(
                (self.0.was_filled.load(Relaxed).then(|| self.begin(zone()))).flatten(),
            ),
            thread_bound: std::marker::PhantomData,
        }
    }

    #[inline(never)]
    fn begin(&self, zone: Zone) -> Option<Begun> {
        let profiler = self.0.profiler.load_full()?;
        let number = contain(|| profiler.begin(&zone)).ok()?;
        Some(Begun {
            profiler,
            zone,
            number,
        })
    }
}

impl OpenZone {
    #[inline(never)]
    fn end(&mut self) {
        if let Some(begun) = self.open.take() {
            let _ = contain(move || begun.profiler.end(&begun.zone, begun.number));
        }
    }
}

impl Drop for OpenZone {
    #[inline(always)]
    fn drop(&mut self) {
        if self.open.is_some() {
            self.end();
        }
    }
}

impl fmt::Debug for Zones {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Zones").finish_non_exhaustive()
    }
}

impl fmt::Debug for OpenZone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OpenZone").finish_non_exhaustive()
    }
}
