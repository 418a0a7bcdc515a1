//! Opening the outbox or the tap.

use std::ops::ControlFlow;

use crate::base::error::Error;
use crate::erased::Queue;
use crate::kernel::Kernel;
use crate::services::threads::client_ids::ClientIds;
use crate::services::threads::outbox::{Destination, Outbox};
use crate::services::threads::tap::{Showing, StepOutput, Tap};
use crate::tick::lanes::{LaneConfig, conduit};

impl<W: 'static> Kernel<W> {
    /// Opens the outbound lane, for the events that are [sent](Self::send) to other sides.
    ///
    /// What finds it full waits in the kernel, in order. Once that is
    /// [`max_queue_bytes`](crate::KernelBuilder::max_queue_bytes), `send` refuses until half has gone.
    ///
    /// # Errors
    /// [`Error::OutOfRange`] for its size; [`Error::LimitReached`] while another or a
    /// [tap](Self::open_tap) is open;
    /// [`Error::ShutDown`].
    pub fn open_outbox(&mut self, config: impl Into<LaneConfig>) -> Result<Outbox, Error> {
        let (outlet, intake) = conduit(self.lanes.capacity_words(&config.into())?);
        self.core.open_outbound(Destination::Lane(outlet))?;
        Ok(Outbox::new(intake))
    }

    /// Has each step end by showing `tap` its changes and the events that it sent, until `tap` breaks.
    /// This is the outbox in another form, for a reader that must keep the two in order.
    ///
    /// Events that it leaves wait as those for a full [outbox](Self::open_outbox) do. If a paused step
    /// follows any change, it shows all the changes since the last whole step, as the next whole step will.
    /// Like a view, it is an output.
    ///
    /// It runs after free-running workers have been given the step's views, and before lockstep ones are.
    /// So only a lockstep job can count on finding what the same step's tap has handed over.
    ///
    /// # Errors
    /// [`Error::LimitReached`] while another tap or an outbox is open; [`Error::ShutDown`].
    pub fn open_tap(
        &mut self,
        tap: impl FnMut(&W, StepOutput<'_>) -> ControlFlow<()> + Send + 'static,
    ) -> Result<(), Error> {
        self.attach_tap(tap)
    }

    #[doc(hidden)]
    pub fn attach_tap(&mut self, tap: impl Tap<W> + 'static) -> Result<(), Error> {
        self.core.open_outbound(Destination::Tap {
            sent: Queue::default(),
            dropped: 0,
        })?;
        self.core.objects.unwatched().track_renewed();
        self.core.drop_tap();
        self.core.services.tapping.tap = Some(Box::new(tap));
        self.core.services.tapping.start_afresh();
        Ok(())
    }

    /// Calls the tap between two steps, with no changes, so that one which had fallen behind can catch up
    /// though no step follows.
    pub fn flush_tap(&mut self, world: &W) {
        self.core.feed_tap(world, Showing::Nothing);
    }

    /// The record of the ids in use, for whatever numbers this kernel's clients. An endpoint of `tickwright-net` keeps it.
    pub fn client_ids(&self) -> ClientIds {
        self.core.services.outbound.run.client_ids.clone()
    }
}
