//! Time, random numbers and timers.

macro_rules! timing {
    () => {
        /// The number of the step that is running, or else of the last one.
        #[inline]
        pub fn tick(&self) -> Tick {
            self.core().tick
        }

        /// The simulation time, which is the same in all phases of a step.
        #[inline]
        pub fn now(&self) -> Time {
            self.core().now
        }

        /// The length of one step at the tick rate, rounded up to a nanosecond.
        #[inline]
        pub fn period(&self) -> std::time::Duration {
            self.core().rate.period()
        }

        /// A random stream made from the kernel's seed. Each module has its own; listeners, timers
        /// and calls between steps share another.
        #[inline]
        pub fn rng(&mut self) -> &mut Rng {
            &mut self.core_mut().rng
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
            let scope = self.here();
            (self.core_mut()).schedule(scope, kind, delay.into(), None, payload)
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
            let (scope, period) = (self.here(), Some(period.into()));
            (self.core_mut()).schedule(scope, kind, first.into(), period, payload)
        }

        /// Ends a timer, even one that is already due, and drops its payload. Constant time,
        /// amortised. Returns false if it had ended; ignoring that saves waiting for a cache miss.
        #[inline(always)]
        pub fn cancel(&mut self, timer: TimerId) -> bool {
            self.core_mut().timers.cancel(timer)
        }
    };
}
pub(super) use timing;
