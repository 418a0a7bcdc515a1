//! The tap: where all that a step has changed and sent leaves the kernel together, for replication.

use std::fmt;
use std::ops::ControlFlow;

use crate::erased::{Kind, Queue};
use crate::fault::contain;
use crate::objects::Objects;
use crate::outbox::{Destination, read_addressed};
use crate::{AnyEvent, Change, Culprit, Error, Event, Kernel, MissingSlot, Receiver, Tick};

pub(crate) type Tap<W> = Box<dyn FnMut(&W, StepOutput<'_>) -> ControlFlow<()> + Send>;

/// What a step has changed and sent; see [`Kernel::open_tap`].
pub struct StepOutput<'a> {
    tick: Tick,
    objects: &'a Objects,
    /// False in a step that only delivers events.
    has_collapsed: bool,
    is_all_new: bool,
    sent: &'a mut Queue,
    dropped: u64,
    unless_heard: &'a mut Vec<(&'static Kind, String)>,
}

impl<'a> StepOutput<'a> {
    /// The step that is ending.
    pub fn tick(&self) -> Tick {
        self.tick
    }

    /// The objects that were marked, as in [`Kernel::changes`].
    #[inline]
    pub fn changes(&self) -> &'a [Change] {
        if self.has_collapsed {
            self.objects.changes()
        } else {
            &[]
        }
    }

    /// The slots whose objects were created or destroyed, some perhaps twice. At first, and after a
    /// load or a restore, they are all that were ever used.
    pub fn renewed(&self) -> impl Iterator<Item = MissingSlot> + use<'a> {
        let (objects, (all, some)) = (
            self.objects,
            match (self.has_collapsed, self.is_all_new) {
                (false, _) => (0, &[][..]),
                (true, true) => (self.objects.most_slots(), &[][..]),
                (true, false) => (0, self.objects.renewed()),
            },
        );
        (0..all)
            .chain(some.iter().map(|&index| index as usize))
            .map(|index| MissingSlot {
                index,
                object: objects.owner_of(index),
            })
    }

    /// The object in a slot, unless that is free.
    pub fn object_at(&self, index: usize) -> Option<crate::ObjectId> {
        self.objects.owner_of(index)
    }

    /// Whether any event that was [sent](Kernel::send) waits to be taken.
    pub fn has_sent(&self) -> bool {
        !self.sent.is_empty()
    }

    /// How many [`Sent`](crate::Sent) events from lanes have found no room to wait, since the tap was opened.
    pub fn events_dropped(&self) -> u64 {
        self.dropped
    }

    /// For a failure that the reader tells of with an `E`: unless something listens to that, `message` is a
    /// [`Fault`](crate::Fault) of this step. No policy applies to it.
    pub fn fault_unless_heard<E: Event>(&mut self, message: String) {
        self.unless_heard.push((Kind::of::<E>(), message));
    }

    /// Moves the sent events to the back of `events`. If that is empty, it only trades buffers.
    pub fn take_sent(&mut self, events: &mut SentEvents) {
        match events.0.is_empty() {
            true => std::mem::swap(&mut events.0, self.sent),
            false => events.0.push_unlimited(self.sent),
        }
    }
}

/// Events with their receivers, on the way from a [tap](Kernel::open_tap) to another thread.
#[derive(Default)]
pub struct SentEvents(Queue);

impl SentEvents {
    /// Shows `each` the events, in the order of their delivery, and drops them.
    pub fn drain(&mut self, mut each: impl FnMut(&Receiver, AnyEvent<'_>)) {
        read_addressed(&mut self.0.reader(), &mut None, &mut each);
        self.0.clear();
    }
}

impl<W: 'static> Kernel<W> {
    /// Has each step end by showing `tap` its changes and the events that it sent, until `tap` breaks.
    /// This is the outbox in another form, for a reader that must keep the two in order.
    ///
    /// Events that it leaves wait as those for a full [outbox](Self::open_outbox) do. A paused step and
    /// [`shutdown`](Self::shutdown) show it events alone. Like a view, it is an output.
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
        self.core.open_outbound(Destination::Tap {
            sent: Queue::default(),
            dropped: 0,
        })?;
        self.core.objects.unwatched().track_renewed();
        self.drop_tap();
        self.tap = Some(Box::new(tap));
        self.is_tap_new = true;
        Ok(())
    }

    /// Calls the tap between two steps, with no changes, so that one which had fallen behind can catch up
    /// though no step follows.
    pub fn flush_tap(&mut self, world: &W) {
        self.feed_tap(world, false);
    }

    pub(crate) fn feed_tap(&mut self, world: &W, has_collapsed: bool) {
        let core = &mut *self.core;
        let (Some(tap), Destination::Tap { sent, dropped, .. }) =
            (&mut self.tap, &mut core.outbound.destination)
        else {
            return self.drop_tap();
        };
        let (tick, objects, is_all_new) = (
            core.tick,
            &core.objects,
            self.is_tap_new || core.views_are_outdated,
        );
        self.is_tap_new &= !has_collapsed;
        let ends = match contain(|| {
            tap(
                world,
                StepOutput {
                    tick,
                    objects,
                    has_collapsed,
                    is_all_new,
                    sent,
                    dropped: *dropped,
                    unless_heard: &mut core.warnings.unless_heard,
                },
            )
        }) {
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
        if let Some(tap) = self.tap.take() {
            self.core.discard(|| Culprit::Tap, tap);
        }
    }
}

impl fmt::Debug for StepOutput<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StepOutput")
            .field("tick", &self.tick)
            .finish_non_exhaustive()
    }
}

impl fmt::Debug for SentEvents {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SentEvents").finish_non_exhaustive()
    }
}
