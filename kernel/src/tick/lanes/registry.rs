//! Opening, closing and listing lanes from any thread. It locks, so no step ever calls it.

use std::collections::{BTreeMap, VecDeque};
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::{Mutex, MutexGuard};

use super::inlets::{Inlet, InletSource, Inlets};
use super::{Lane, LaneConfig, Sender, TickThread, check_capacity};
use crate::base::brand::Brand;
use crate::base::error::{Error, Refusal};
use crate::base::ids::LaneId;
use crate::base::sorting::sort_by;
use crate::base::stats::{LaneStats, LaneTotals};
use crate::erased::{Kind, One, WORD_BYTES};
use crate::lockfree::pool::pool;
use crate::lockfree::ring::{Consumer, Producer, Remote, ring};
use crate::lockfree::streaks::streaking_ring;

/// How many finished lanes stay in the statistics.
const FINISHED_LANES_KEPT: usize = 64;
/// How many names have totals of their own. A host may give each connection's lane another.
const MAX_NAMES_COUNTED: usize = 1024;
const MAX_SENDER_LANES: u64 = 64;

/// A lane's counters. They are relaxed, since they guard no data.
pub(crate) struct LaneCounters {
    pub(crate) id: LaneId,
    events: AtomicU64,
    refused: AtomicU64,
}

impl LaneCounters {
    #[inline(always)]
    pub(super) fn count(&self, result: Result<(), Refusal>) -> Result<(), Refusal> {
        if result.is_err() {
            std::hint::cold_path();
            self.refused.fetch_add(1, Relaxed);
        }
        result
    }

    /// For the tick, the only writer of this counter.
    #[inline]
    pub(super) fn add_events(&self, events: u64) {
        self.events
            .store(self.events.load(Relaxed) + events, Relaxed);
    }
}

struct OpenLane {
    name: String,
    counters: Arc<LaneCounters>,
    rings: Vec<Remote>,
}

impl OpenLane {
    fn stats(&self) -> LaneStats {
        let bytes = |words: fn(&Remote) -> u64| {
            self.rings.iter().map(words).sum::<u64>() as usize * WORD_BYTES
        };
        LaneStats {
            id: self.counters.id,
            name: self.name.clone(),
            closed: self.rings.iter().any(Remote::is_closed),
            capacity_bytes: bytes(Remote::capacity_words),
            depth_bytes: bytes(Remote::depth_words),
            high_water_bytes: bytes(Remote::high_water_words),
            events: self.counters.events.load(Relaxed),
            refused: self.counters.refused.load(Relaxed),
        }
    }
}

/// A name that found no room is counted under the empty one.
fn add_to(totals: &mut BTreeMap<String, LaneTotals>, lane: &LaneStats) {
    let sums = match totals.get_mut(&lane.name) {
        Some(sums) => sums,
        None => totals.entry(String::new()).or_default(),
    };
    sums.events += lane.events;
    sums.refused += lane.refused;
}

struct LaneTable {
    /// Carries new inlets to the tick.
    arrivals: Producer,
    /// Brings them back when they have finished.
    departed: Consumer,
    open: Vec<OpenLane>,
    finished: VecDeque<LaneStats>,
    /// The sums of all lanes that have finished. A name is entered when its first lane opens, if there is room.
    totals: BTreeMap<String, LaneTotals>,
    next_id: u64,
    max_lanes: usize,
    default_capacity_bytes: usize,
    shut_down: bool,
}

/// Opens and closes a kernel's lanes from any thread, while it runs. Get one from
/// [`Kernel::lanes`](crate::Kernel::lanes).
///
/// Its calls allocate and may block each other for a moment, but never hold up a step or a push.
///
/// ```
/// # use tickwright::{Event, Kernel};
/// #[derive(Event)]
/// #[event(name = "player.joined")]
/// struct Joined;
///
/// let (mut kernel, mut players) = (Kernel::<u32>::builder().build()?, 0);
/// kernel.on(|cx, _: &Joined| *cx.world += 1);
///
/// let lanes = kernel.lanes();
/// let connection = std::thread::spawn(move || lanes.open("connection").unwrap().push(Joined).is_ok());
/// assert!(connection.join().unwrap());
///
/// kernel.step(&mut players, kernel.period());
/// assert_eq!(players, 1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Lanes {
    table: Arc<Mutex<LaneTable>>,
    brand: Brand,
    pub(crate) tick_thread: Arc<TickThread>,
}

impl Lanes {
    pub(crate) fn new(
        max_lanes: usize,
        default_capacity_bytes: usize,
        brand: Brand,
    ) -> (Self, Inlets) {
        let words = max_lanes * Kind::of::<Inlet>().record_words();
        let ((arrivals, arrived), (departures, departed)) = (ring(words), ring(words));
        let registry = LaneTable {
            arrivals,
            departed,
            open: Vec::new(),
            finished: VecDeque::new(),
            totals: BTreeMap::new(),
            next_id: 0,
            max_lanes,
            default_capacity_bytes,
            shut_down: false,
        };
        let lanes = Self {
            table: Arc::new(Mutex::new(registry)),
            brand,
            tick_thread: Arc::new(TickThread::new()),
        };
        (lanes, Inlets::new(arrived, departures, max_lanes))
    }

    /// Opens a lane. Steps drain lanes in the order of opening.
    ///
    /// # Errors
    /// [`Error::OutOfRange`] for its size, [`Error::LimitReached`] or [`Error::ShutDown`].
    pub fn open(&self, config: impl Into<LaneConfig>) -> Result<Lane, Error> {
        let config = config.into();
        let (producer, consumer) = streaking_ring(self.capacity_words(&config)?);
        let counters = self.add(config, vec![consumer.remote()], InletSource::Lane(consumer))?;
        let parker = Default::default();
        Ok(Lane {
            producer,
            counters,
            parker,
            brand: self.brand,
            tick_thread: self.tick_thread.clone(),
        })
    }

    /// Opens a cloneable sender over a pool of 1 to 64 `lanes`, each of the configured size. The
    /// pool counts as one lane, in statistics and in the order of draining.
    ///
    /// # Errors
    /// [`Error::OutOfRange`], [`Error::LimitReached`] or [`Error::ShutDown`].
    pub fn open_sender(
        &self,
        config: impl Into<LaneConfig>,
        lanes: usize,
    ) -> Result<Sender, Error> {
        let config = config.into();
        Error::check("a sender's number of lanes", lanes, 1, MAX_SENDER_LANES)?;
        let (pool, merger) = pool(lanes, self.capacity_words(&config)?);
        let counters = self.add(config, pool.remotes().to_vec(), InletSource::Pool(merger))?;
        Ok(Sender::new(
            pool,
            counters,
            self.brand,
            self.tick_thread.clone(),
        ))
    }

    /// Refuses further pushes into a lane and wakes a producer that waits for room. Everything
    /// accepted is still delivered. Returns false if the lane has finished, which it does when its
    /// producer is dropped and it is drained.
    pub fn close(&self, lane: LaneId) -> bool {
        let rings = (self.lock().open.iter())
            .find(|entry| entry.counters.id == lane)
            .map(|entry| entry.rings.clone());
        // Outside the lock, since closing calls wakers.
        rings.iter().flatten().for_each(Remote::close);
        rings.is_some()
    }

    pub(crate) fn new_ring(&self, config: &LaneConfig) -> Result<(Producer, Consumer), Error> {
        self.capacity_words(config).map(ring)
    }

    pub(crate) fn add(
        &self,
        config: LaneConfig,
        rings: Vec<Remote>,
        source: InletSource,
    ) -> Result<Arc<LaneCounters>, Error> {
        let mut registry = self.lock();
        if registry.shut_down {
            return Err(Error::ShutDown);
        }
        if registry.open.len() == registry.max_lanes {
            let (what, limit) = ("lanes", registry.max_lanes as u64);
            return Err(Error::LimitReached { what, limit });
        }
        let counters = Arc::new(LaneCounters {
            id: LaneId(registry.next_id),
            events: AtomicU64::new(0),
            refused: AtomicU64::new(0),
        });
        let mut inlet = One::new(Inlet {
            source,
            counters: counters.clone(),
        });
        // The ring has room for every lane there may be, so it refuses only when the kernel is gone.
        (registry.arrivals.push(&mut inlet)).map_err(|_| Error::ShutDown)?;
        registry.next_id += 1;
        let name = config.name;
        if registry.totals.len() < MAX_NAMES_COUNTED {
            registry.totals.entry(name.clone()).or_default();
        }
        registry.open.push(OpenLane {
            name,
            counters: counters.clone(),
            rings,
        });
        Ok(counters)
    }

    /// Closes every lane, and lets no more open.
    pub(crate) fn shut_down(&self) {
        let mut registry = self.lock();
        registry.shut_down = true;
        let rings: Vec<_> = registry.open.iter().flat_map(|e| e.rings.clone()).collect();
        drop(registry);
        rings.iter().for_each(Remote::close);
    }

    /// The lanes in the order of opening, and the totals of all there ever were.
    pub(crate) fn stats(&self) -> (Vec<LaneStats>, BTreeMap<String, LaneTotals>) {
        let registry = self.lock();
        let mut lanes: Vec<_> = registry.open.iter().map(OpenLane::stats).collect();
        let mut totals = registry.totals.clone();
        lanes.iter().for_each(|lane| add_to(&mut totals, lane));
        lanes.extend(registry.finished.iter().cloned());
        sort_by(&mut lanes, |a, b| a.id.cmp(&b.id));
        (lanes, totals)
    }

    pub(crate) fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.table, &other.table)
    }

    pub(crate) fn capacity_words(&self, config: &LaneConfig) -> Result<usize, Error> {
        let default = || self.table.lock().default_capacity_bytes;
        check_capacity(config.capacity_bytes.unwrap_or_else(default))
            .map(|bytes| bytes.div_ceil(WORD_BYTES))
    }

    /// Locks the registry, and first clears away the lanes that have finished.
    fn lock(&self) -> MutexGuard<'_, LaneTable> {
        let mut guard = self.table.lock();
        let registry = &mut *guard;
        registry.departed.refresh();
        while let Some(inlet) = registry.departed.reader().take::<Inlet>() {
            let is_it = |entry: &mut OpenLane| entry.counters.id == inlet.counters.id;
            let Some(entry) = registry.open.extract_if(.., is_it).next() else {
                continue;
            };
            let stats = LaneStats {
                closed: true,
                ..entry.stats()
            };
            add_to(&mut registry.totals, &stats);
            if registry.finished.len() == FINISHED_LANES_KEPT {
                registry.finished.pop_front();
            }
            registry.finished.push_back(stats);
        }
        registry.departed.release();
        guard
    }
}

impl fmt::Debug for Lanes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Lanes").finish_non_exhaustive()
    }
}
