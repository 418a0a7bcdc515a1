//! The tap: where all that a step has changed and sent leaves the kernel together, for replication.

use std::fmt;
use std::ops::ControlFlow;

use super::outbox::{Destination, show_sent};
use super::views::MissingSlot;
use crate::base::fault::{Culprit, contain};
use crate::base::object_id::ObjectId;
use crate::base::time::Tick;
use crate::erased::{Kind, Queue};
use crate::event::Event;
use crate::event::catalogue::AnyEvent;
use crate::event::envelope::Receiver;
use crate::tick::core::Core;
use crate::tick::objects::{Change, DirtyMask, Objects};

/// A tap that also hears of each object that is destroyed, while the world still holds its state.
pub trait Tap<W>: Send {
    /// See [`Kernel::open_tap`](crate::Kernel::open_tap).
    fn end_step(&mut self, world: &W, step: StepOutput<'_>) -> ControlFlow<()>;

    /// Comes before the `end_step` that has the object's slot as renewed.
    fn see_off(&mut self, _world: &W, _departure: Departure) {}
}

impl<W, F: FnMut(&W, StepOutput<'_>) -> ControlFlow<()> + Send> Tap<W> for F {
    fn end_step(&mut self, world: &W, step: StepOutput<'_>) -> ControlFlow<()> {
        self(world, step)
    }
}

/// An object that is destroyed.
#[derive(Clone, Copy, Debug)]
pub struct Departure {
    /// The object.
    pub object: ObjectId,
    /// Its marks, which no step will report. `None` if the tap has not been shown it since a load.
    pub mask: Option<DirtyMask>,
}

pub(crate) struct TapState<W> {
    pub(crate) tap: Option<Box<dyn Tap<W>>>,
    /// The tap must be shown every slot.
    is_all_new: bool,
    /// Only the slots that changed must be shown.
    is_rolled_back: bool,
}

impl<W> TapState<W> {
    pub(crate) fn new() -> Self {
        Self {
            tap: None,
            is_all_new: false,
            is_rolled_back: false,
        }
    }

    #[inline(always)]
    pub(crate) fn is_open(&self) -> bool {
        self.tap.is_some()
    }

    pub(crate) fn note_rollback(&mut self) {
        self.is_rolled_back = true;
    }

    pub(crate) fn start_afresh(&mut self) {
        self.is_all_new = true;
    }
}

/// Which changes a tap is shown beside the events.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Showing {
    Nothing,
    /// Those of the pass so far, in a step that only delivers events. The step that ends the pass shows them again.
    Pending,
    /// The same, just before the state is replaced.
    Last,
    Collapsed,
}

/// What a step has changed and sent; see [`Kernel::open_tap`](crate::Kernel::open_tap).
pub struct StepOutput<'a> {
    pub(crate) tick: Tick,
    pub(crate) objects: &'a Objects,
    showing: Showing,
    is_all_new: bool,
    is_rolled_back: bool,
    pub(crate) sent: &'a mut Queue,
    pub(crate) dropped: u64,
    pub(crate) unless_heard: &'a mut Vec<(&'static Kind, String)>,
}

impl<'a> StepOutput<'a> {
    /// The step that is ending.
    pub fn tick(&self) -> Tick {
        self.tick
    }

    /// The objects that were marked, as in [`Kernel::changes`](crate::Kernel::changes).
    #[inline]
    pub fn changes(&self) -> &'a [Change] {
        match self.showing {
            Showing::Nothing => &[],
            Showing::Pending | Showing::Last => self.objects.pending(),
            Showing::Collapsed => self.objects.changes(),
        }
    }

    /// The slots whose objects were created or destroyed, some perhaps twice. At first, and after a
    /// load or a restore, they are all that were ever used.
    pub fn renewed(&self) -> impl Iterator<Item = MissingSlot> + use<'a> {
        let (objects, (all, some)) = (
            self.objects,
            match (self.showing != Showing::Nothing, self.is_all_new) {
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

    /// Whether the tap has yet to be shown this state: it has just been opened, or a load, a restore, a rollback or a reset has replaced the state.
    pub fn is_first_of_state(&self) -> bool {
        self.is_all_new || self.is_rolled_back
    }

    /// Whether a load, a restore or a reset is about to replace the state. The events that wait belong to this one.
    pub fn is_last_of_state(&self) -> bool {
        self.showing == Showing::Last
    }

    /// The object in a slot, unless that is free.
    pub fn object_at(&self, index: usize) -> Option<ObjectId> {
        self.objects.owner_of(index)
    }

    /// Whether any event that was [sent](crate::Kernel::send) waits to be taken.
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

/// Events with their receivers, on the way from a [tap](crate::Kernel::open_tap) to another thread.
#[derive(Default)]
pub struct SentEvents(Queue);

impl SentEvents {
    /// Shows `each` the events, in the order of their delivery, and drops them.
    pub fn drain(&mut self, mut each: impl FnMut(&Receiver, AnyEvent<'_>)) {
        let mut reader = self.0.reader();
        while let Some(()) = reader.open(|envelope, event| show_sent(envelope, event, &mut each)) {}
        self.0.clear();
    }
}

impl<W> Core<W> {
    /// Hands over the sent events that wait, while the objects that they were sent on still exist.
    pub(crate) fn feed_tap_before_replacing(&mut self, world: &W) {
        if matches!(&self.services.outbound.destination, Destination::Tap { sent, .. } if !sent.is_empty())
        {
            self.feed_tap(world, Showing::Last);
        }
    }

    pub(crate) fn feed_tap(&mut self, world: &W, mut showing: Showing) {
        let (Some(tap), Destination::Tap { sent, dropped, .. }) = (
            &mut self.services.tapping.tap,
            &mut self.services.outbound.destination,
        ) else {
            return self.drop_tap();
        };
        let is_all_new = self.services.tapping.is_all_new;
        let is_rolled_back = self.services.tapping.is_rolled_back;
        if showing != Showing::Nothing {
            let has_news = self.objects.unwatched().take_news() || is_all_new;
            self.services.tapping.is_all_new = false;
            self.services.tapping.is_rolled_back = false;
            if showing == Showing::Pending && !has_news {
                showing = Showing::Nothing;
            }
        }
        let step = StepOutput {
            tick: self.tick,
            objects: &self.objects,
            showing,
            is_all_new,
            is_rolled_back,
            sent,
            dropped: *dropped,
            unless_heard: &mut self.warnings.unless_heard,
        };
        let ends = match contain(|| tap.end_step(world, step)) {
            Ok(flow) => flow.is_break(),
            Err(message) => self.fault(Culprit::Tap, message),
        };
        if ends {
            self.services.outbound.close(&mut self.counts);
            self.drop_tap();
        }
    }

    #[inline]
    pub(crate) fn drop_tap(&mut self) {
        if let Some(tap) = self.services.tapping.tap.take() {
            self.discard(|| Culprit::Tap, tap);
        }
    }

    /// For an object that is about to be destroyed.
    #[inline(never)]
    pub(crate) fn see_off(&mut self, world: &W, object: ObjectId) {
        let TapState {
            tap, is_all_new, ..
        } = &mut self.services.tapping;
        if let (Some(tap), Some(marks)) = (tap, self.objects.unwatched().marks_of(object)) {
            let mask = (!*is_all_new).then_some(marks);
            tap.see_off(world, Departure { object, mask });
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
