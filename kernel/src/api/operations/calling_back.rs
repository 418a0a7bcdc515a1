//! What only a running callback can do.

macro_rules! calling_back {
    () => {
        /// Raises an event, which within a scope only that scope hears. It is delivered before this phase
        /// ends, after those raised earlier, or in the next step once the cascade budget is spent.
        ///
        /// # Errors
        /// Hands the event back at the queue's limit.
        #[inline]
        pub fn publish<E: Event>(&mut self, event: E) -> Result<(), Refused<E>> {
            self.core.publish_in(self.scope, event)
        }

        /// Keeps the current event from its remaining listeners, the outbox and the bridges. Does nothing
        /// to a batched event, or outside a listener.
        #[inline]
        pub fn stop_event(&mut self) {
            self.core.event_stopped = true;
            self.core.attention = true;
        }

        /// Where the current event, or all of the current slice, came from.
        #[inline]
        pub fn origin(&self) -> Origin {
            self.core.origin
        }

        /// Does what [`Kernel::end_scope`] does, as soon as the current event, batch, timer or module is
        /// done. That is before any event that waits in the queue, so build what replaces the scope from
        /// one of those, such as [`ScopeEnded`](crate::events::ScopeEnded).
        ///
        /// Returns false if the scope has ended or is about to.
        pub fn end_scope(&mut self, scope: impl Into<ScopeId>) -> bool {
            self.core.attention = true;
            self.core.scopes.doom(scope.into())
        }
    };
}

pub(super) use calling_back;
