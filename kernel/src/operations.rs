//! What the host can do both between steps and from a callback, written once for [`Kernel`] and
//! [`Context`].
//!
//! They are inherent methods of each, because `cx.mark_dirty(cx.world.player, ..)` would not borrow
//! through `Deref`, and a trait would have to be imported.

use crate::{
    Batched, Context, Delay, DirtyMask, Error, Event, Kernel, ObjectId, Priority, RawEventType,
    Refusal, Rng, Subscription, Tick, Time, TimerId, TimerKind, WorkerId,
};

macro_rules! operations {
    () => {
        /// The number of the step that is running, or else of the last one.
        #[inline]
        pub fn tick(&self) -> Tick {
            self.core.tick
        }

        /// The simulation time, which is the same in all phases of a step.
        #[inline]
        pub fn now(&self) -> Time {
            self.core.now
        }

        /// The length of one step at the tick rate, rounded up to a nanosecond.
        #[inline]
        pub fn period(&self) -> std::time::Duration {
            self.core.rate.period()
        }

        /// A random stream made from the kernel's seed. Each module has its own; listeners, timers
        /// and calls between steps share another.
        #[inline]
        pub fn rng(&mut self) -> &mut Rng {
            &mut self.core.rng
        }

        /// Adds a listener at the default priority, from the next event on. Allocates.
        ///
        /// This registers the type if need be. If another type has its name, both still work and
        /// the next step reports a fault; [`Kernel::register`] returns that as an error instead.
        /// Beyond 1,048,576 listeners it is a fault too, and the handle is spent.
        #[track_caller]
        pub fn on<E: Event>(
            &mut self,
            listener: impl FnMut(&mut Context<'_, W>, &E) + Send + 'static,
        ) -> Subscription {
            self.on_with_priority(Priority::default(), listener)
        }

        /// Like [`on`](Self::on), at the given priority.
        #[track_caller]
        pub fn on_with_priority<E: Event>(
            &mut self,
            priority: Priority,
            listener: impl FnMut(&mut Context<'_, W>, &E) + Send + 'static,
        ) -> Subscription {
            let subscription = self.core.on(priority, listener);
            self.listeners_changed();
            subscription
        }

        /// Adds a listener that gets a batched type's events as one slice, never an empty one.
        ///
        /// Events whose target is gone are taken out before each listener. One that destroys
        /// objects must therefore check the targets of the rest of its own slice.
        #[track_caller]
        pub fn on_batch<E: Event<Delivery = Batched>>(
            &mut self,
            listener: impl FnMut(&mut Context<'_, W>, &[E]) + Send + 'static,
        ) -> Subscription {
            self.on_batch_with_priority(Priority::default(), listener)
        }

        /// Like [`on_batch`](Self::on_batch), at the given priority.
        #[track_caller]
        pub fn on_batch_with_priority<E: Event<Delivery = Batched>>(
            &mut self,
            priority: Priority,
            listener: impl FnMut(&mut Context<'_, W>, &[E]) + Send + 'static,
        ) -> Subscription {
            let subscription = self.core.on_batch(priority, listener);
            self.listeners_changed();
            subscription
        }

        /// Removes a listener, which is not called again even for the current event. Returns false
        /// if it was gone already.
        pub fn off(&mut self, subscription: Subscription) -> bool {
            let removed = self.core.off(subscription);
            self.listeners_changed();
            removed
        }

        /// Publishes the bytes of an event whose type was registered at run time.
        ///
        /// # Errors
        /// [`Refusal::WrongSize`], or [`Refusal::Full`] at the queue's limit.
        pub fn publish_raw(
            &mut self,
            event_type: RawEventType,
            bytes: &[u8],
        ) -> Result<(), Refusal> {
            self.core.publish_raw(event_type, bytes)
        }

        /// Starts a timer that expires once, in the first step that is `delay` or more from now.
        /// Constant time. A timer scheduled by a timer's callback waits for the next step at least.
        ///
        /// # Errors
        /// [`Error::LimitReached`] at the limit of pending timers, which drops the payload.
        #[inline(always)]
        pub fn schedule<P: Send + 'static>(
            &mut self,
            kind: TimerKind<P>,
            delay: impl Into<Delay>,
            payload: P,
        ) -> Result<TimerId, Error> {
            self.core.schedule(kind, delay.into(), None, payload)
        }

        /// Starts a timer that expires after `first` and then every `period`, without drift, until
        /// it is cancelled. If it falls behind, it expires once for each period.
        ///
        /// # Errors
        /// [`Error::OutOfRange`] for a period of zero; [`Error::LimitReached`] at the limit of
        /// pending timers.
        #[inline]
        pub fn schedule_repeating<P: Send + 'static>(
            &mut self,
            kind: TimerKind<P>,
            first: impl Into<Delay>,
            period: impl Into<Delay>,
            payload: P,
        ) -> Result<TimerId, Error> {
            self.core
                .schedule(kind, first.into(), Some(period.into()), payload)
        }

        /// Ends a timer, even one that is already due, and drops its payload. Constant time,
        /// amortised. Returns false if it had ended; ignoring that saves waiting for a cache miss.
        #[inline(always)]
        pub fn cancel(&mut self, timer: TimerId) -> bool {
            self.core.timers.cancel(timer)
        }

        /// Makes an object, with nothing marked.
        ///
        /// # Errors
        /// [`Error::LimitReached`] at the limit of objects.
        #[inline]
        pub fn create_object(&mut self) -> Result<ObjectId, Error> {
            self.core.create_object()
        }

        /// Ends an object and forgets its unreported marks. Returns false if it was gone already.
        #[inline]
        pub fn destroy_object(&mut self, object: ObjectId) -> bool {
            self.core.objects.destroy(object)
        }

        /// Whether the object exists.
        #[inline]
        pub fn is_alive(&self, object: ObjectId) -> bool {
            self.core.objects.is_alive(object)
        }

        /// Marks `object`, unless it is gone. Wait-free, and cheaper than a
        /// [`Marker`](crate::Marker): it needs no atomic exchange.
        #[inline(always)]
        pub fn mark_dirty(&mut self, object: ObjectId, mask: DirtyMask) {
            self.core.objects.mark(object, mask);
        }

        /// The tick of the view from which `worker` made its newest result, or `None` before the
        /// first. A result lands whole, one a step at most, so in a listener of a worker's events
        /// this is the view behind them.
        #[inline]
        pub fn view_tick(&self, worker: WorkerId) -> Option<Tick> {
            self.core
                .view_ticks
                .get(worker.0)
                .copied()
                .filter(|&tick| tick > Tick(0))
        }
    };
}

/// These take no lock and never wait.
impl<W: 'static> Kernel<W> {
    operations!();
}

/// These take no lock and never wait.
impl<W: 'static> Context<'_, W> {
    operations!();
}
