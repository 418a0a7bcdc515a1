//! Opening the outbox or the tap.

use std::ops::ControlFlow;

use crate::base::error::Error;
use crate::base::fault::{Culprit, contain};
use crate::base::wait::Parker;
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
        Ok(Outbox {
            intake,
            receiver: None,
            is_finished: false,
            parker: Parker::default(),
        })
    }
}

impl<W: 'static> Kernel<W> {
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
        self.drop_tap();
        self.core.tapping.tap = Some(Box::new(tap));
        self.core.tapping.start_afresh();
        Ok(())
    }

    /// Calls the tap between two steps, with no changes, so that one which had fallen behind can catch up
    /// though no step follows.
    pub fn flush_tap(&mut self, world: &W) {
        self.feed_tap(world, Showing::Nothing);
    }

    /// Otherwise the events that wait would meet other objects than they were sent on.
    pub(crate) fn feed_tap_before_replacing(&mut self, world: &W) {
        if matches!(&self.core.outbound.destination, Destination::Tap { sent, .. } if !sent.is_empty())
        {
            self.feed_tap(world, Showing::Last);
        }
    }

    pub(crate) fn feed_tap(&mut self, world: &W, mut showing: Showing) {
        let core = &mut *self.core;
        if showing != Showing::Nothing {
            core.show_departures(world);
        }
        let (Some(tap), Destination::Tap { sent, dropped, .. }) =
            (&mut core.tapping.tap, &mut core.outbound.destination)
        else {
            return self.drop_tap();
        };
        let is_all_new = core.tapping.is_all_new;
        if showing != Showing::Nothing {
            let has_news = core.objects.unwatched().take_news() || is_all_new;
            core.tapping.is_all_new = false;
            if showing == Showing::Pending && !has_news {
                showing = Showing::Nothing;
            }
        }
        let step = StepOutput {
            tick: core.tick,
            objects: &core.objects,
            showing,
            is_all_new,
            sent,
            dropped: *dropped,
            unless_heard: &mut core.warnings.unless_heard,
        };
        let ends = match contain(|| tap.end_step(world, step)) {
            Ok(flow) => flow.is_break(),
            Err(message) => core.fault(Culprit::Tap, message),
        };
        if ends {
            core.outbound.close(&mut core.counts);
            self.drop_tap();
        }
    }

    #[inline]
    pub(crate) fn drop_tap(&mut self) {
        if let Some(tap) = self.core.unwatched().tapping.tap.take() {
            self.core.discard(|| Culprit::Tap, tap);
        }
    }
}

impl<W: 'static> Kernel<W> {
    /// The record of the ids in use, for whatever numbers this kernel's clients. An endpoint of `tickwright-net` keeps it.
    pub fn client_ids(&self) -> ClientIds {
        self.core.outbound.run.client_ids.clone()
    }
}
