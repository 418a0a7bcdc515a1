//! The producer's end of a lane.

use std::fmt;
use std::future::poll_fn;
use std::sync::Arc;

use super::{Batch, LaneCounters, TickThread};
use crate::base::brand::Brand;
use crate::base::error::Refusal;
use crate::base::ids::LaneId;
use crate::erased::{One, Records};
use crate::event::Event;
use crate::event::envelope::{Copies, Outgoing, is_wrapper};
use crate::event::raw::RawEventType;
use crate::event::refused::Refused;
use crate::lockfree::parker::Parker;
use crate::lockfree::streaks::StreakProducer;

/// One thread's way into the kernel: a bounded ring that holds events of any type inline.
///
/// Pushing is wait-free and allocates nothing. A push is visible at once, and the next step to reach
/// the lane delivers it, in order. When the lane is full or closed the event is handed back, and the
/// refusal is counted. Dropping the lane closes it; what it holds is still delivered.
///
/// ```
/// # use tickwright::{Event, Kernel};
/// #[derive(Event)]
/// #[event(name = "chat.line")]
/// struct Line(String);
///
/// let mut kernel = Kernel::<Vec<String>>::builder().build()?;
/// kernel.on(|cx, line: &Line| cx.world.push(line.0.clone()));
/// let mut lane = kernel.lane("network")?;
/// std::thread::spawn(move || lane.push(Line("hello".into()))).join().unwrap()?;
///
/// let mut log = Vec::new();
/// kernel.step(&mut log, kernel.period());
/// assert_eq!(log, ["hello"]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Lane {
    pub(super) producer: StreakProducer,
    pub(super) counters: Arc<LaneCounters>,
    pub(super) parker: Parker,
    pub(super) brand: Brand,
    pub(super) tick_thread: Arc<TickThread>,
}

impl Lane {
    /// The lane's id in statistics, and for [`Lanes::close`](crate::Lanes::close).
    pub fn id(&self) -> LaneId {
        self.counters.id
    }

    /// Pushes one event. Wait-free.
    ///
    /// # Errors
    /// Hands the event back if the lane is full, closed or smaller than the event.
    #[inline]
    pub fn push<E: Event>(&mut self, event: E) -> Result<(), Refused<E>> {
        (self.push_uncounted(event))
            .inspect_err(|refused| _ = self.counters.count(Err(refused.reason)))
    }

    #[inline(always)]
    fn push_uncounted<E: Event>(&mut self, event: E) -> Result<(), Refused<E>> {
        if const { is_wrapper::<E>() } {
            let mut record = Outgoing::new(event);
            let result = self.producer.for_records().push(&mut record);
            return result.map_err(|reason| refused(reason, record));
        }
        let mut one = One::new(event);
        (self.producer.push_one(&mut one)).map_err(|reason| Refused {
            reason,
            event: one.into_refused(),
        })
    }

    /// Like [`push`](Self::push), for the bytes of an event whose type was registered at run time.
    ///
    /// # Errors
    /// As there, or [`Refusal::WrongSize`].
    #[inline]
    pub fn push_raw(&mut self, event_type: RawEventType, bytes: &[u8]) -> Result<(), Refusal> {
        self.push_records(&mut event_type.record_for(self.brand, bytes)?)
    }

    /// Pushes copies of all the events, which become visible together. Wait-free.
    ///
    /// # Errors
    /// Pushes none if the lane is full, closed or smaller than all of them.
    #[inline]
    pub fn push_slice<E: Event + Copy>(&mut self, events: &[E]) -> Result<(), Refusal> {
        match self.producer.push_copies(events) {
            Some(result) => self.counters.count(result),
            None => self.push_records(&mut Copies(events)),
        }
    }

    /// Pushes all the batch's events, which become visible together, and empties it. Wait-free.
    ///
    /// # Errors
    /// Leaves the batch whole if the lane is full, closed or smaller than the batch.
    pub fn push_batch(&mut self, batch: &mut Batch) -> Result<(), Refusal> {
        self.push_records(batch.records_for(self.brand)?)
    }

    /// Pushes as many of the batch's first events as there is room for, and leaves the rest in it.
    /// Wait-free.
    ///
    /// # Errors
    /// Leaves the batch whole if the lane is closed, or smaller than its first event.
    pub fn push_what_fits(&mut self, batch: &mut Batch) -> Result<(), Refusal> {
        let ring = self.producer.for_records();
        let (room, capacity) = (ring.room_words(), ring.capacity_words());
        let mut reader = batch.records_for(self.brand)?.reader();
        if reader.peek().is_some() && reader.front(capacity).words() == 0 {
            return self.counters.count(Err(Refusal::TooLarge));
        }
        let pushed = self.push_records(&mut reader.front(room));
        if batch.is_empty() {
            batch.clear();
        }
        pushed
    }

    /// Like [`push`](Self::push), but **blocks** while the lane is full. Only a step makes room, so
    /// [the tick thread is refused](Refusal::TickThread) instead.
    ///
    /// # Errors
    /// Hands the event back if the lane is, or becomes, closed, or is smaller than the event.
    pub fn push_blocking<E: Event>(&mut self, event: E) -> Result<(), Refused<E>> {
        let Err(Refused { event, .. }) = self.push_uncounted(event) else {
            return Ok(());
        };
        let mut record = Outgoing::new(event);
        let result = self.block(&mut record);
        result.map_err(|reason| refused(reason, record))
    }

    /// Like [`push_raw`](Self::push_raw), but **blocks** while there is no room.
    ///
    /// # Errors
    /// As for [`push_blocking`](Self::push_blocking), or [`Refusal::WrongSize`].
    pub fn push_raw_blocking(
        &mut self,
        event_type: RawEventType,
        bytes: &[u8],
    ) -> Result<(), Refusal> {
        self.block(&mut event_type.record_for(self.brand, bytes)?)
    }

    /// Like [`push_batch`](Self::push_batch), but **blocks** while the lane is full.
    ///
    /// # Errors
    /// Leaves the batch whole if the lane is, or becomes, closed, or is smaller than the batch.
    pub fn push_batch_blocking(&mut self, batch: &mut Batch) -> Result<(), Refusal> {
        self.block(batch.records_for(self.brand)?)
    }

    /// Like [`push`](Self::push), but waits for room, on any executor. The step that makes room
    /// calls the task's waker. Dropping the future before it ends drops the event.
    ///
    /// # Errors
    /// Hands the event back if the lane is, or becomes, closed, or is smaller than the event.
    pub async fn push_async<E: Event>(&mut self, event: E) -> Result<(), Refused<E>> {
        let Err(Refused { event, .. }) = self.push_uncounted(event) else {
            return Ok(());
        };
        let mut record = Outgoing::new(event);
        let result = self.wait_and_push(&mut record).await;
        result.map_err(|reason| refused(reason, record))
    }

    /// Like [`push_batch`](Self::push_batch), but waits for room, on any executor. Dropping the
    /// future before it ends leaves the batch whole.
    ///
    /// # Errors
    /// Leaves the batch whole if the lane is, or becomes, closed, or is smaller than the batch.
    pub async fn push_batch_async(&mut self, batch: &mut Batch) -> Result<(), Refusal> {
        self.wait_and_push(batch.records_for(self.brand)?).await
    }

    #[inline(always)]
    fn push_records(&mut self, records: &mut impl Records) -> Result<(), Refusal> {
        self.counters
            .count(self.producer.for_records().push(records))
    }

    fn block(&mut self, records: &mut impl Records) -> Result<(), Refusal> {
        let ring = self.producer.for_records();
        let mut result = ring.push(records);
        if result == Err(Refusal::Full) {
            let push = poll_fn(|cx| ring.poll_push(cx, records));
            result = self.tick_thread.wait_for(push, &mut self.parker);
        }
        self.counters.count(result)
    }
    async fn wait_and_push(&mut self, records: &mut impl Records) -> Result<(), Refusal> {
        let ring = self.producer.for_records();
        self.counters
            .count(poll_fn(|cx| ring.poll_push(cx, records)).await)
    }
}

#[inline(always)]
pub(super) fn refused<E: Event>(reason: Refusal, record: Outgoing<E>) -> Refused<E> {
    let event = record.into_refused();
    Refused { reason, event }
}

impl fmt::Debug for Lane {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Lane").field(&self.id()).finish()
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
    #[event(name = "test.number")]
    struct Number(u32);

    /// No host code runs inside a push, so only a test in this crate can stop one half way.
    #[test]
    fn a_producer_frozen_inside_a_push_holds_up_nobody() {
        let mut kernel = Kernel::<Vec<u32>>::builder().build().unwrap();
        kernel.on(|cx, number: &Number| cx.world.push(number.0));
        let (mut frozen, mut lively) = (kernel.lane("a").unwrap(), kernel.lane("b").unwrap());
        let (barrier, mut seen) = (Barrier::new(2), Vec::new());
        let freeze = || (barrier.wait(), barrier.wait());
        thread::scope(|scope| {
            scope.spawn(|| frozen.push_records(&mut PausedPush(One::new(Number(1000)), freeze)));
            barrier.wait();
            (0..100).for_each(|number| lively.push(Number(number)).unwrap());
            kernel.step(&mut seen, kernel.period());
            barrier.wait();
        });
        assert_eq!(seen, Vec::from_iter(0..100));
        kernel.step(&mut seen, kernel.period());
        kernel.step(&mut seen, kernel.period());
        assert_eq!(seen[100..], [1000]);
    }

    #[test]
    fn a_push_that_stalls_until_after_shutdown_is_refused() {
        let mut kernel = Kernel::<Vec<u32>>::builder().build().unwrap();
        kernel.on(|cx, number: &Number| cx.world.push(number.0));
        let mut lane = kernel.lane("network").unwrap();
        lane.push(Number(1)).unwrap();
        let (barrier, mut seen) = (Barrier::new(2), Vec::new());
        let mut stalled = PausedPush(One::new(Number(2)), || (barrier.wait(), barrier.wait()));
        let pushed = thread::scope(|scope| {
            let pushing = scope.spawn(|| lane.push_records(&mut stalled));
            barrier.wait();
            kernel.shutdown(&mut seen);
            barrier.wait();
            pushing.join().unwrap()
        });
        assert_eq!((pushed, seen), (Err(Refusal::Closed), vec![1]));
    }
}
