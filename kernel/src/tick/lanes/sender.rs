//! A cloneable way in, for more producers than can each own a lane.

use std::fmt;
use std::sync::Arc;

use super::lane::refused;
use super::{Batch, LaneCounters, TickThread};
use crate::base::brand::Brand;
use crate::base::error::Refusal;
use crate::base::ids::LaneId;
use crate::erased::Records;
use crate::event::Event;
use crate::event::envelope::{Copies, Outgoing};
use crate::event::raw::RawEventType;
use crate::event::refused::Refused;
use crate::lockfree::parker::Parker;
use crate::lockfree::pool::Pool;
use crate::lockfree::waiting_room::WaitingRoom;

/// How many producers wait for room independently.
const CHAIRS: usize = 32;

/// A bounded pool of lanes that any number of threads and tasks share.
///
/// **Order.** If one push returns before another begins, on any clone, it is delivered first.
///
/// A push is wait-free: it borrows whichever lane is free and has room, so give the pool as many
/// lanes as there are threads pushing at one instant, or some get [`Refusal::Busy`]. It costs one
/// atomic exchange more than a [`Lane`](crate::Lane)'s, and two if the push before it took another lane. Dropping the last clone closes
/// the pool; what it holds is still delivered.
///
/// Up to 32 producers wait for room independently. Further ones queue behind those, so a future that
/// is kept but no longer polled can hold them up.
///
/// ```
/// # use tickwright::{Event, Kernel};
/// #[derive(Event)]
/// #[event(name = "shop.paid")]
/// struct Paid(u32);
///
/// let (mut kernel, mut gold) = (Kernel::<u32>::builder().build()?, 0);
/// kernel.on(|cx, paid: &Paid| *cx.world += paid.0);
/// let sender = kernel.lanes().open_sender("shop", 4)?;
/// std::thread::scope(|scope| {
///     for _ in 0..4 {
///         scope.spawn(|| sender.push(Paid(5)).is_ok());
///     }
/// });
///
/// kernel.step(&mut gold, kernel.period());
/// assert_eq!(gold, 20);
/// # Ok::<(), tickwright::Error>(())
/// ```
#[derive(Clone)]
pub struct Sender(Arc<SharedPool>);

struct SharedPool {
    pool: Pool,
    counters: Arc<LaneCounters>,
    waiting_room: WaitingRoom<CHAIRS>,
    brand: Brand,
    tick_thread: Arc<TickThread>,
}

impl Sender {
    pub(super) fn new(
        pool: Pool,
        counters: Arc<LaneCounters>,
        brand: Brand,
        tick_thread: Arc<TickThread>,
    ) -> Self {
        let waiting_room = WaitingRoom::new();
        Self(Arc::new(SharedPool {
            pool,
            counters,
            waiting_room,
            brand,
            tick_thread,
        }))
    }

    /// The pool's id in statistics, and for [`Lanes::close`](crate::Lanes::close).
    pub fn id(&self) -> LaneId {
        self.0.counters.id
    }

    /// Pushes one event. Wait-free.
    ///
    /// # Errors
    /// Hands the event back if the lanes are full, busy, closed or smaller than the event.
    #[inline]
    pub fn push<E: Event>(&self, event: E) -> Result<(), Refused<E>> {
        let mut record = Outgoing::new(event);
        let result = self.push_records(&mut record);
        result.map_err(|reason| refused(reason, record))
    }

    /// Like [`push`](Self::push), for the bytes of an event whose type was registered at run time.
    ///
    /// # Errors
    /// As there, or [`Refusal::WrongSize`].
    #[inline]
    pub fn push_raw(&self, event_type: RawEventType, bytes: &[u8]) -> Result<(), Refusal> {
        self.push_records(&mut event_type.record_for(self.0.brand, bytes)?)
    }

    /// Pushes copies of all the events, which become visible together. Wait-free.
    ///
    /// # Errors
    /// Pushes none if the lanes are full, busy, closed or smaller than all of them.
    pub fn push_slice<E: Event + Copy>(&self, events: &[E]) -> Result<(), Refusal> {
        self.push_records(&mut Copies(events))
    }

    /// Pushes all the batch's events, which become visible together, and empties it. Wait-free.
    ///
    /// # Errors
    /// Leaves the batch whole if the lanes are full, busy, closed or smaller than the batch.
    pub fn push_batch(&self, batch: &mut Batch) -> Result<(), Refusal> {
        self.push_records(batch.records_for(self.0.brand)?)
    }

    /// Like [`push`](Self::push), but **blocks** while the lanes are full or busy, which allocates.
    /// Only a step makes room, so [the tick thread is refused](Refusal::TickThread) instead.
    ///
    /// # Errors
    /// Hands the event back if the pool is, or becomes, closed, or its lanes are too small.
    pub fn push_blocking<E: Event>(&self, event: E) -> Result<(), Refused<E>> {
        let mut record = Outgoing::new(event);
        let result = self.block(&mut record);
        result.map_err(|reason| refused(reason, record))
    }

    /// Like [`push_raw`](Self::push_raw), but **blocks** while there is no room.
    ///
    /// # Errors
    /// As for [`push_blocking`](Self::push_blocking), or [`Refusal::WrongSize`].
    pub fn push_raw_blocking(&self, event_type: RawEventType, bytes: &[u8]) -> Result<(), Refusal> {
        self.block(&mut event_type.record_for(self.0.brand, bytes)?)
    }

    /// Like [`push_batch`](Self::push_batch), but **blocks** while the lanes are full or busy.
    ///
    /// # Errors
    /// Leaves the batch whole if the pool is, or becomes, closed, or its lanes are too small.
    pub fn push_batch_blocking(&self, batch: &mut Batch) -> Result<(), Refusal> {
        self.block(batch.records_for(self.0.brand)?)
    }

    /// Like [`push`](Self::push), but waits for room, on any executor. The step that makes room
    /// calls the task's waker. Dropping the future before it ends drops the event.
    ///
    /// # Errors
    /// Hands the event back if the pool is, or becomes, closed, or its lanes are too small.
    pub async fn push_async<E: Event>(&self, event: E) -> Result<(), Refused<E>> {
        let mut record = Outgoing::new(event);
        let result = self.wait_and_push(&mut record).await;
        result.map_err(|reason| refused(reason, record))
    }

    /// Like [`push_batch`](Self::push_batch), but waits for room, on any executor.
    ///
    /// # Errors
    /// Leaves the batch whole if the pool is, or becomes, closed, or its lanes are too small.
    pub async fn push_batch_async(&self, batch: &mut Batch) -> Result<(), Refusal> {
        self.wait_and_push(batch.records_for(self.0.brand)?).await
    }

    #[inline]
    fn push_records(&self, records: &mut impl Records) -> Result<(), Refusal> {
        self.0.counters.count(self.0.pool.push(records))
    }

    fn block(&self, records: &mut impl Records) -> Result<(), Refusal> {
        let mut result = self.0.pool.push(records);
        if let Err(Refusal::Full | Refusal::Busy) = result {
            let push = self.0.waiting_room.push(&self.0.pool, records);
            result = self.0.tick_thread.wait_for(push, &mut Parker::default());
        }
        self.0.counters.count(result)
    }

    async fn wait_and_push(&self, records: &mut impl Records) -> Result<(), Refusal> {
        let mut result = self.0.pool.push(records);
        if let Err(Refusal::Full | Refusal::Busy) = result {
            result = self.0.waiting_room.push(&self.0.pool, records).await;
        }
        self.0.counters.count(result)
    }
}

impl fmt::Debug for Sender {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Sender").field(&self.id()).finish()
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;
    use std::thread;

    use super::*;
    use crate::erased::PausedPush;
    use crate::kernel::Kernel;

    #[derive(Event)]
    #[event(name = "test.letter")]
    struct Letter(char);

    #[test]
    fn a_clone_frozen_inside_a_push_costs_the_others_one_lane() {
        for (lanes, meanwhile, expected) in [(2, Ok(()), "ba"), (1, Err(Refusal::Busy), "a")] {
            let mut kernel = Kernel::<String>::builder().build().unwrap();
            kernel.on(|cx, letter: &Letter| cx.world.push(letter.0));
            let sender = kernel.lanes().open_sender("tasks", lanes).unwrap();
            let (barrier, mut seen) = (Barrier::new(2), String::new());
            let mut frozen = PausedPush(Outgoing::new(Letter('a')), || {
                (barrier.wait(), barrier.wait())
            });
            let pushed = thread::scope(|scope| {
                scope.spawn(|| sender.push_records(&mut frozen));
                barrier.wait();
                let pushed = sender.push(Letter('b')).map_err(|refused| refused.reason);
                kernel.step(&mut seen, kernel.period());
                barrier.wait();
                pushed
            });
            kernel.step(&mut seen, kernel.period());
            assert_eq!((pushed, seen.as_str()), (meanwhile, expected));
        }
    }
}
