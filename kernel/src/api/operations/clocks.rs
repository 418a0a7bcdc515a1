//! Reading and steering the clocks.

macro_rules! clocks {
    () => {
        /// What a clock shows. One that another kernel has added shows zero.
        #[inline]
        pub fn time(&self, clock: ClockId) -> Time {
            Time(self.core().timers.clock(clock).map_or(0, |clock| clock.now))
        }

        /// The clock with this name: `real`, `game`, `animation`, or one that was added.
        pub fn find_clock(&self, name: &str) -> Option<ClockId> {
            self.core().timers.find_clock(name)
        }

        /// How fast a clock runs while it is not held.
        pub fn speed(&self, clock: ClockId) -> Speed {
            (self.core().timers.clock(clock)).map_or(Speed::NORMAL, |clock| clock.speed)
        }

        /// Sets that, from the next step on.
        ///
        /// # Errors
        /// [`Error::RealClock`] or [`Error::Foreign`].
        pub fn set_speed(&mut self, clock: ClockId, speed: Speed) -> Result<(), Error> {
            self.core_mut().steer_clock(clock, |clock| {
                clock.set_speed(speed);
                Ok(())
            })
        }

        /// Stops a clock at once, until each hold on it is released as often as it was made. None of
        /// its timers expires meanwhile, not even one that is due.
        ///
        /// # Errors
        /// [`Error::RealClock`], [`Error::Foreign`], or [`Error::LimitReached`] at 256 names.
        pub fn hold(&mut self, clock: ClockId, name: &str) -> Result<(), Error> {
            self.core_mut().steer_clock(clock, |clock| clock.hold(name))
        }

        /// Undoes one [`hold`](Self::hold).
        ///
        /// # Errors
        /// [`Error::UnknownName`] if there is none of that name; [`Error::RealClock`];
        /// [`Error::Foreign`].
        pub fn release(&mut self, clock: ClockId, name: &str) -> Result<(), Error> {
            self.core_mut()
                .steer_clock(clock, |clock| clock.release(name))
        }

        /// Whether a clock has any hold on it.
        pub fn is_held(&self, clock: ClockId) -> bool {
            (self.core().timers.clock(clock)).is_some_and(|clock| clock.is_held)
        }

        /// The holds on a clock, by name, each with its count.
        pub fn holds(&self, clock: ClockId) -> impl Iterator<Item = (&str, u32)> {
            (self.core().timers.clock(clock).into_iter()).flat_map(|clock| clock.holds())
        }

        /// Moves a clock forward at once, held or not, in constant time. The timers that this makes
        /// due expire in order, under the cap, from the next phase of expiry on.
        ///
        /// # Errors
        /// [`Error::RealClock`] or [`Error::Foreign`].
        pub fn skip(&mut self, clock: ClockId, by: Duration) -> Result<(), Error> {
            let nanos = crate::base::time::saturating_nanos(by);
            self.core_mut().steer_clock(clock, |clock| {
                clock.skip(nanos);
                Ok(())
            })
        }

        /// Whether there are [parked](InScope::park_timers) timers under this name.
        pub fn has_parked_timers(&self, name: &str) -> bool {
            self.core().timers.has_lot(name)
        }

        /// Cancels the timers that were parked under this name, and returns how many.
        ///
        /// # Errors
        /// [`Error::UnknownName`].
        pub fn discard_parked_timers(&mut self, name: &str) -> Result<usize, Error> {
            let lot = self.core_mut().as_call(
                |core| core.timers.take_lot(name),
                |_, lot| Ok(lot.is_ok().then(|| HostCall::ForgetParked(name.into()))),
            );
            Ok(self
                .core_mut()
                .end_timers(lot?.timers, EndReason::Cancelled))
        }
    };
}
pub(super) use clocks;
