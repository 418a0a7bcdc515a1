//! Reaching beyond the tick thread: the network, workers and other kernels.

macro_rules! messaging {
    () => {
        /// Like [`publish`](Self::publish), for the bytes of an event whose type was registered at
        /// run time.
        ///
        /// # Errors
        /// [`Refusal::WrongSize`], or [`Refusal::Full`] at the queue's limit.
        #[inline(always)]
        pub fn publish_raw(
            &mut self,
            event_type: RawEventType,
            bytes: &[u8],
        ) -> Result<(), Refusal> {
            let scope = self.here();
            self.core_unwatched().publish_raw(scope, event_type, bytes)
        }

        /// Publishes an event with a receiver.
        ///
        /// Listeners here get it if the receiver includes this [`side`](Self::side). If it includes
        /// any other and no listener stopped it, it goes to the [`Outbox`](crate::Outbox) at the
        /// end of the step.
        ///
        /// A listener can relay what it hears by sending it on. It does not hear its own copy of an event
        /// from another side, and an exact copy of one that is leaving already does not leave twice.
        ///
        /// # Errors
        /// Hands the event back at the queue's limit, or while the reader of the outbox or the tap is that far
        /// behind. A replay is refused at the same places.
        #[inline]
        pub fn send<E: Wire>(
            &mut self,
            receiver: impl Into<Receiver>,
            event: E,
        ) -> Result<(), Refused<E>> {
            (self.publish(Sent::to(receiver, event)))
                .map_err(|refused| refused.map(|sent| sent.event))
        }

        /// Which party of a networked game this kernel is.
        pub fn side(&self) -> Side {
            self.core().side
        }

        /// Asks a worker, or the kernel beyond a bridge. Exactly one [`Reply`](crate::Reply)
        /// follows, for the listeners of the scope that asks, or else of the engine. Only a request
        /// whose scope ends first, or whose kernel halts or is dropped, has none.
        ///
        /// The timeout is simulation time, and takes one timer. See [`Request`] for an example.
        ///
        /// # Errors
        /// [`Error::LimitReached`] at 65,536 open requests, or the limit of timers, of the queue or of the worker's mail;
        /// [`Error::NotBridged`]; [`Error::ShutDown`].
        pub fn ask<R: Request>(
            &mut self,
            worker: impl Into<Worker>,
            request: R,
            timeout: impl Into<Delay>,
        ) -> Result<RequestId, Error> {
            let (scope, core) = (self.here(), self.core_mut());
            (core.ask(scope, worker.into(), request, timeout.into()))
                .inspect_err(|_| core.counts.requests_refused += 1)
        }

        /// Ends a request with [`RequestError::Cancelled`](crate::RequestError::Cancelled). The
        /// worker is not told, and its answer is dropped. Returns false if the request had ended.
        pub fn cancel_request(&mut self, request: RequestId) -> bool {
            (self.core_mut()).fail_request(request, crate::event::request::RequestError::Cancelled)
        }

        /// Leaves an event for the worker's next job to [`receive`](crate::Job::receive), such as
        /// its start-up data.
        ///
        /// # Errors
        /// Hands the event back if the worker is gone, or `max_queue_bytes` behind.
        pub fn tell<E: Event>(&mut self, worker: WorkerId, event: E) -> Result<(), Refused<E>> {
            self.core_mut().tell(worker, event)
        }

        /// The worker with this name. In a [replay](crate::Replay) it is the one that was recorded,
        /// which this kernel need not have.
        pub fn find_worker(&self, name: &str) -> Option<WorkerId> {
            (self
                .core()
                .services
                .roster
                .names
                .iter()
                .position(|known| **known == *name))
            .map(WorkerId)
        }

        /// The tick of the view from which `worker` made its newest result, or `None` before the
        /// first. A result lands whole, one a step at most, so in a listener of a worker's events
        /// this is the view behind them.
        #[inline]
        pub fn view_tick(&self, worker: WorkerId) -> Option<Tick> {
            (self
                .core()
                .services
                .roster
                .view_ticks
                .get(worker.0)
                .copied())
            .filter(|&tick| tick > Tick(0))
        }
    };
}
pub(super) use messaging;
