//! Time, random numbers and timers.

macro_rules! timing {
    () => {
        /// The number of the step that is running, or else of the last one.
        #[inline]
        pub fn tick(&self) -> Tick {
            self.core().tick
        }

        /// Whether a [rollback](crate::Kernel::roll_back) has undone this step before, or a [recovery](crate::Kernel::recover)
        /// repeats it. A callback that plays a sound does so only if not. The state must not depend on it.
        #[inline]
        pub fn is_repeat(&self) -> bool {
            self.core().newest_tick > Tick(0) && self.core().tick <= self.core().newest_tick
        }

        /// The time on the real clock, which is the same in all phases of a step.
        #[inline]
        pub fn now(&self) -> Time {
            self.time(ClockId::REAL)
        }

        /// The length of one step at the tick rate, rounded up to a nanosecond.
        #[inline]
        pub fn period(&self) -> Duration {
            self.core().rate.period()
        }

        /// A random stream made from the kernel's seed. Each module has its own; listeners, timers
        /// and calls between steps share another.
        #[inline]
        pub fn rng(&mut self) -> &mut Rng {
            &mut self.core_mut().rng
        }

        /// Starts a timer that expires once, in the first step in which its clock is `delay` or more
        /// from now. Constant time.
        ///
        /// One that a timer's callback schedules waits for the next step at least, unless its delay
        /// is [`Delay::IMMEDIATE`]. In a scope that is [loading](ScopeConfig::loading), the delay
        /// counts from when that begins.
        ///
        /// # Errors
        /// [`Error::LimitReached`] at the limit of pending timers; [`Error::ScopeEnded`] from a
        /// scope's clean-up. The payload is dropped, with no cleanup.
        #[inline(always)]
        pub fn schedule<P: Send + 'static>(
            &mut self,
            kind: TimerKind<P>,
            delay: impl Into<Delay>,
            payload: P,
        ) -> Result<TimerId, Error> {
            self.start_timer(kind, delay.into(), Repeat::NEVER, payload)
        }

        /// Starts a timer that expires after `first` and then every `period`, without drift, until
        /// it is cancelled. If it falls behind, it expires once for each period.
        ///
        /// # Errors
        /// As for [`schedule`](Self::schedule), or [`Error::OutOfRange`] for a period of zero or of
        /// over 292 years.
        #[inline]
        pub fn schedule_repeating<P: Send + 'static>(
            &mut self,
            kind: TimerKind<P>,
            first: impl Into<Delay>,
            period: impl Into<Delay>,
            payload: P,
        ) -> Result<TimerId, Error> {
            let repeat = Repeat::every(period.into().nanos(self.core().rate), false)?;
            self.start_timer(kind, first.into(), repeat, payload)
        }

        /// Like [`schedule_repeating`](Self::schedule_repeating), but if it falls behind it expires
        /// once, and is told how many periods it [missed](crate::Expiry::missed).
        ///
        /// # Errors
        /// As there.
        pub fn schedule_coalescing<P: Send + 'static>(
            &mut self,
            kind: TimerKind<P>,
            first: impl Into<Delay>,
            period: impl Into<Delay>,
            payload: P,
        ) -> Result<TimerId, Error> {
            let repeat = Repeat::every(period.into().nanos(self.core().rate), true)?;
            self.start_timer(kind, first.into(), repeat, payload)
        }

        /// How much of its clock's time a timer has to go, which is zero if it is overdue. `None` if
        /// it has ended.
        pub fn remaining(&self, timer: TimerId) -> Option<Duration> {
            self.core().timers.remaining(timer)
        }

        /// Moves a timer's next expiry to `delay` from now. It keeps its handle, payload and period,
        /// and among equals counts as made now. Constant time, amortised. Returns false if it had ended.
        pub fn reschedule(&mut self, timer: TimerId, delay: impl Into<Delay>) -> bool {
            self.core_mut().reschedule(timer, delay.into())
        }

        /// Ends a timer, even one that is already due. Constant time, amortised. Returns false if it
        /// had ended; ignoring that saves waiting for a cache miss.
        #[inline(always)]
        pub fn cancel(&mut self, timer: TimerId) -> bool {
            let (is_idle, core) = (self.idle_kernel().is_some(), self.core_mut());
            match is_idle {
                true => core.cancel_now(timer),
                false => core.timers.unwatched().cancel(timer, &mut core.attention),
            }
        }

        /// Starts to load a timer into the processor's cache, and changes nothing. Among very many timers, a callback
        /// that knows which it will cancel or move next can so overlap their cache misses.
        #[inline(always)]
        pub fn prefetch_timer(&self, timer: TimerId) {
            self.core().timers.prefetch(timer);
        }

        /// Cancels all timers of a kind, in any scope, and returns how many. It visits each of them, and allocates.
        pub fn cancel_kind<P>(&mut self, kind: TimerKind<P>) -> usize {
            let timers = self.core().timers.all_of(kind);
            self.core_mut().end_timers(timers, EndReason::Cancelled)
        }

        /// Cancels all timers that have `object` among their [objects](crate::TimerConfig::objects),
        /// and returns how many. It allocates. A timer whose callback is running for it alone is left out. The
        /// repeating timers of a batched kind's slice are not.
        ///
        /// A rare call visits each timer that has objects. Frequent calls come to share an index, and then
        /// take constant time, amortised over the timers scheduled.
        pub fn cancel_for_object(&mut self, object: ObjectId) -> usize {
            let timers = self.core_mut().timers.unwatched().take_all_for(object);
            self.core_mut().end_timers(timers, EndReason::Cancelled)
        }

        /// Cancels those of a kind's [pending timers](Self::pending_timers) that pass a test, and
        /// returns how many. It allocates.
        pub fn cancel_where<P: 'static>(
            &mut self,
            kind: TimerKind<P>,
            mut is_cancelled: impl FnMut(&PendingTimer<'_, P>) -> bool,
        ) -> usize {
            let picked = self
                .pending_timers(kind)
                .filter(|timer| is_cancelled(timer));
            let timers = picked.map(|timer| timer.id).collect();
            self.core_mut().end_timers(timers, EndReason::Cancelled)
        }

        /// The timers of a kind, in an order that depends only on the calls made so far. Those whose payloads a running
        /// callback holds are left out, which for a batched kind is its whole slice.
        pub fn pending_timers<P: 'static>(
            &self,
            kind: TimerKind<P>,
        ) -> impl Iterator<Item = PendingTimer<'_, P>> {
            self.core().timers.pending(kind)
        }

        #[inline(always)]
        fn start_timer<P: 'static>(
            &mut self,
            kind: TimerKind<P>,
            delay: Delay,
            repeat: Repeat,
            payload: P,
        ) -> Result<TimerId, Error> {
            let (scope, is_idle) = (self.here(), self.idle_kernel().is_some());
            let core = self.core_mut();
            match is_idle {
                true => core.schedule_as_call(scope, kind, delay, repeat, payload),
                false => core.schedule(scope, kind, delay, repeat, payload),
            }
        }
    };
}
pub(super) use timing;
