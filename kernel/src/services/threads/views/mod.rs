//! Views: copies of the world that other threads read while the tick goes on.

mod config;
mod slot_set;

use std::any::type_name;
use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;

pub use config::ViewConfig;

use crate::base::error::Error;
use crate::base::fault::{Culprit, contain};
use crate::base::object_id::ObjectId;
use crate::base::rng::Rng;
use crate::base::time::Tick;
use crate::lockfree::exchange;
use crate::lockfree::exchange::{ExchangeReader, ExchangeWriter, MAX_READERS};
use crate::tick::context::Context;
use crate::tick::lanes::Lanes;
use crate::tick::objects::Objects;
use slot_set::{Group, SlotSet, Slots, gather};

pub(crate) struct Stamped<V> {
    /// Zero until the buffer is first filled. Unlike the tick it never goes back.
    pub(crate) stamp: u64,
    pub(crate) tick: Tick,
    /// The kernel's seed, which a load may have changed.
    pub(crate) seed: Rng,
    pub(crate) view: V,
}

/// A series of views, by default one at the end of each step; see
/// [`Kernel::add_views`](crate::Kernel::add_views). It hands out the readers.
///
/// ```
/// # use tickwright::{Kernel, Tick};
/// let mut kernel = Kernel::<Vec<f32>>::builder().build()?;
/// let views = kernel.add_views(1, |heights, view: &mut Vec<f32>, missing| {
///     view.resize(heights.len(), 0.0);
///     missing.for_each(|slot| view[slot.index] = heights[slot.index]);
/// })?;
/// let (balloon, mut reader) = (kernel.create_object()?, views.reader()?);
///
/// kernel.step(&mut vec![12.5], kernel.period());
/// let drawn = std::thread::spawn(move || reader.read(|view, tick| (view[balloon.index()], tick)));
/// assert_eq!(drawn.join().unwrap(), Some((12.5, Tick(1))));
/// # Ok::<(), tickwright::Error>(())
/// ```
pub struct Views<V> {
    pub(crate) index: usize,
    /// Tells which kernel this belongs to.
    pub(crate) lanes: Lanes,
    readers: usize,
    idle: Arc<Mutex<Vec<ExchangeReader<Stamped<V>>>>>,
}

impl<V> Views<V> {
    /// Takes one of the readers, until it is dropped. May block for a moment.
    ///
    /// # Errors
    /// [`Error::LimitReached`] if all are taken, by the host or by workers.
    pub fn reader(&self) -> Result<ViewReader<V>, Error> {
        let (what, limit) = ("view readers", self.readers as u64);
        let reader = self.idle.lock().pop();
        Ok(ViewReader {
            reader: Some(reader.ok_or(Error::LimitReached { what, limit })?),
            home: self.idle.clone(),
        })
    }
}

/// One thread's access to the newest view.
pub struct ViewReader<V> {
    /// `None` only while dropping.
    reader: Option<ExchangeReader<Stamped<V>>>,
    home: Arc<Mutex<Vec<ExchangeReader<Stamped<V>>>>>,
}

impl<V> ViewReader<V> {
    /// Lends the newest view and its tick to `read`, or returns `None` before the first is published.
    /// Wait-free. However long `read` takes, the view stays as it is and no step is held up.
    pub fn read<R>(&mut self, read: impl FnOnce(&V, Tick) -> R) -> Option<R> {
        self.read_stamped(|newest| read(&newest.view, newest.tick))
    }

    pub(crate) fn read_stamped<R>(&mut self, read: impl FnOnce(&Stamped<V>) -> R) -> Option<R> {
        (self.reader.as_mut()?).read(|newest| (newest.stamp > 0).then(|| read(newest)))
    }
}

impl<V> Drop for ViewReader<V> {
    fn drop(&mut self) {
        self.home.lock().extend(self.reader.take());
    }
}

/// The object slots that a recycled view is out of date on, in rising order: those whose objects
/// were created, destroyed or given a [mark that it follows](ViewConfig::marks) since that buffer was last filled.
///
/// After a load, a restore, a reset or a replay they are all up to the last that has an object. A view that
/// held any beyond that starts again as its `Default`. After a [rollback](crate::Kernel::roll_back) they include the slots
/// of the objects that it ended, which the world's own arrays may no longer reach.
#[derive(Clone)]
pub struct Missing<'a> {
    slots: Slots<'a>,
    objects: &'a Objects,
}

/// A slot that a view or a tap is out of date on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MissingSlot {
    /// The slot, as in [`ObjectId::index`].
    pub index: usize,
    /// Its present owner, or `None` if it is free.
    pub object: Option<ObjectId>,
}

impl Iterator for Missing<'_> {
    type Item = MissingSlot;

    #[inline]
    fn next(&mut self) -> Option<MissingSlot> {
        let index = self.slots.next()?;
        let object = self.objects.owner_of(index);
        Some(MissingSlot { index, object })
    }
}

/// The tick's side of a series of views.
pub(crate) trait ViewPublisher<W>: Send {
    /// `starts_a_job` says that one of the series' workers is idle.
    fn publish(&mut self, cx: &mut Context<'_, W>, starts_a_job: bool);

    /// Whether the step with that stamp has a view.
    fn has_published(&self, stamp: u64) -> bool;
}

/// What the tick knows about a buffer, kept outside it since a reader may hold it.
#[derive(Clone)]
struct Ledger {
    /// The stamp of the step that last filled it.
    filled: u64,
    missing: SlotSet,
    /// It holds no slot from here on.
    slots_held: usize,
    /// It holds slots that the world no longer has.
    must_start_again: bool,
}

struct ViewFiller<V, F> {
    writer: ExchangeWriter<Stamped<V>>,
    ledgers: Vec<Ledger>,
    config: ViewConfig,
    fill: F,
    enabled: bool,
}

pub(crate) fn add<W, V: Default + Send + Sync + 'static>(
    publishers: &mut Vec<Box<dyn ViewPublisher<W>>>,
    lanes: Lanes,
    config: ViewConfig,
    objects: &mut Objects,
    fill: impl FnMut(&W, &mut V, Missing<'_>) + Send + 'static,
) -> Result<Views<V>, Error> {
    let readers = config.readers;
    Error::check("the number of view readers", readers, 1, MAX_READERS as u64)?;
    let (writer, idle) = exchange::exchange(readers, || Stamped {
        stamp: 0,
        tick: Tick(0),
        seed: Rng::new(0),
        view: V::default(),
    });
    objects.track_renewed();
    let mut missing = SlotSet::default();
    missing.insert_all_below(objects.used_slots());
    let ledger = Ledger {
        filled: 0,
        missing,
        slots_held: 0,
        must_start_again: false,
    };
    let ledgers = vec![ledger; writer.buffers()];
    let idle = Arc::new(Mutex::new(idle));
    let index = publishers.len();
    publishers.push(Box::new(ViewFiller {
        writer,
        ledgers,
        config,
        fill,
        enabled: true,
    }));
    Ok(Views {
        index,
        lanes,
        readers,
        idle,
    })
}

impl<V, F> ViewFiller<V, F> {
    fn note_changes(&mut self, objects: &Objects) {
        (self.ledgers.iter_mut()).for_each(|ledger| ledger.missing.grow(objects.most_slots()));
        let mut note = |group: Group| {
            (self.ledgers.iter_mut()).for_each(|ledger| ledger.missing.insert(group))
        };
        let marks = self.config.marks;
        let followed = (objects.changes().iter()).filter(|change| change.mask.intersects(marks));
        gather(followed.map(|change| change.object.index()), &mut note);
        gather(objects.renewed().iter().map(|&index| index as usize), note);
    }

    fn note_new_world(&mut self, objects: &Objects) {
        let slots = objects.living_slots();
        for ledger in &mut self.ledgers {
            ledger.must_start_again |= ledger.slots_held > slots;
            ledger.missing.clear();
            ledger.missing.insert_all_below(slots);
        }
    }
}

impl<W, V, F> ViewPublisher<W> for ViewFiller<V, F>
where
    V: Default + Send + Sync,
    F: FnMut(&W, &mut V, Missing<'_>) + Send,
{
    fn publish(&mut self, cx: &mut Context<'_, W>, starts_a_job: bool) {
        if !self.enabled {
            return;
        }
        let (objects, tick, stamp) = (&cx.core.objects, cx.core.tick, cx.core.stamp());
        match cx.core.services.views_are_outdated {
            true => self.note_new_world(objects),
            false => self.note_changes(objects),
        }
        if self.config.is_on_demand && !starts_a_job {
            return;
        }
        // Unused buffers first, so that all are warm before a slow reader needs them; then the
        // freshest, which has the least to catch up on.
        let ledgers = &self.ledgers;
        let rank = |buffer: usize| (ledgers[buffer].filled == 0, ledgers[buffer].filled);
        let mut attempt = None;
        self.writer.publish(rank, |buffer, stamped| {
            let slots = ledgers[buffer].missing.iter();
            let outcome = contain(|| {
                if ledgers[buffer].must_start_again {
                    stamped.view = V::default();
                }
                (self.fill)(cx.world, &mut stamped.view, Missing { slots, objects })
            });
            stamped.stamp = stamp;
            stamped.tick = tick;
            stamped.seed = cx.core.seed.clone();
            attempt.insert((buffer, outcome)).1.is_ok()
        });
        let Some((buffer, outcome)) = attempt else {
            return;
        };
        let ledger = &mut self.ledgers[buffer];
        ledger.slots_held = objects.used_slots();
        match outcome {
            Ok(()) => {
                ledger.filled = stamp;
                ledger.must_start_again = false;
                ledger.missing.clear();
            }
            Err(message) => {
                self.enabled = !cx.core.fault(
                    Culprit::View {
                        name: type_name::<V>().into(),
                    },
                    message,
                );
            }
        }
    }

    fn has_published(&self, stamp: u64) -> bool {
        self.ledgers.iter().any(|ledger| ledger.filled == stamp)
    }
}

impl<V> fmt::Debug for Views<V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Views").field("readers", &self.readers)).finish_non_exhaustive()
    }
}

impl<V> fmt::Debug for ViewReader<V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ViewReader").finish_non_exhaustive()
    }
}

impl fmt::Debug for Missing<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Missing").finish_non_exhaustive()
    }
}
