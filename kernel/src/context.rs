//! What a callback is given.

use crate::core_state::Core;
use crate::{Event, Refused};

/// The world and the kernel, as a listener, a timer's callback or a module sees them.
pub struct Context<'a, W> {
    /// The host's own data, as passed to [`Kernel::step`](crate::Kernel::step).
    pub world: &'a mut W,
    pub(crate) core: &'a mut Core<W>,
}

impl<W: 'static> Context<'_, W> {
    /// Raises an event. It is delivered before this phase ends, after those raised earlier, or in
    /// the next step once the cascade budget is spent. Never waits.
    ///
    /// # Errors
    /// Hands the event back at the queue's limit.
    #[inline]
    pub fn publish<E: Event>(&mut self, event: E) -> Result<(), Refused<E>> {
        self.core.publish(event)
    }

    /// Keeps the current event from its remaining listeners. Does nothing to a batched event, or
    /// outside a listener.
    #[inline]
    pub fn stop_event(&mut self) {
        (self.core.event_stopped, self.core.attention) = (true, true);
    }

    /// The dispatcher catches up by itself when the callback returns.
    #[inline]
    pub(crate) fn listeners_changed(&mut self) {}
}

impl<W> std::fmt::Debug for Context<'_, W> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        (f.debug_struct("Context").field("tick", &self.core.tick)).finish_non_exhaustive()
    }
}
