//! Handing each step's frame from the tick thread to the endpoint's, without waiting.
//!
//! A few frames circle between the two threads in two wait-free rings. While the endpoint has them all, or more
//! entries than the host allows, marks gather by slot. So a stalled network costs memory only by the number of objects.

use std::mem;
use std::ops::ControlFlow;
use std::panic::resume_unwind;
use std::sync::Arc;
use std::task::Waker;

use rtrb::{Consumer, Producer, RingBuffer};
use tickwright::__private::net::{Departure, Doorbell, Ringer, Tap};
use tickwright::{DirtyMask, Kernel, ObjectId, Side, StepOutput};

use super::capture::{Description, Encoder, LOOK_AHEAD};
use super::class::Class;
use super::frame::Frame;
use crate::protocol::error::NetError;

const FRAMES: usize = 16;
/// Only a load takes these frames, since steps before a load cannot be joined with steps after it.
const RESERVED_FRAMES: usize = 12;

/// The marks that found no frame.
#[derive(Default)]
struct Backlog {
    slots: Vec<usize>,
    /// By slot. `Some(None)` stands for a renewal.
    masks: Vec<Option<Option<DirtyMask>>>,
}

impl Backlog {
    #[inline]
    fn add(&mut self, index: usize, mask: Option<DirtyMask>) {
        if index >= self.masks.len() {
            self.masks.resize(index + 1, None);
        }
        self.masks[index] = Some(match self.masks[index] {
            Some(earlier) => earlier.zip(mask).map(|(earlier, mask)| earlier | mask),
            None => {
                self.slots.push(index);
                mask
            }
        });
    }
}

/// How many errors can wait to become faults of the next step.
const MAX_ERRORS_PER_STEP: usize = 64;

struct Feed {
    encoder: Encoder,
    backlog: Backlog,
    /// The last states of the objects that were destroyed since the last frame, with which the next begins.
    departed: Frame,
    events_dropped: u64,
    /// Empty frames. The last is the likeliest to be in the cache.
    spare: Vec<Frame>,
    /// In the frames that have not come back.
    entries_out: usize,
    max_entries_out: usize,
    full: Producer<Frame>,
    emptied: Consumer<Frame>,
    errors: Consumer<NetError>,
    has_begun: bool,
    /// Apart from the frames, which may have to wait.
    state_replaced: Arc<Doorbell>,
    /// Last, so that the thread which it wakes finds the ring abandoned.
    ringer: Ringer,
}

impl Feed {
    fn capture(
        &mut self,
        mut step: StepOutput<'_>,
        mut describe: impl FnMut(ObjectId, Description<'_>),
    ) {
        if step.is_first_of_state() && self.has_begun {
            self.state_replaced.ring();
        }
        self.has_begun = true;
        while let Ok(error) = self.errors.pop() {
            step.fault_unless_heard::<NetError>(error.to_string());
        }
        while let Ok(mut frame) = self.emptied.pop() {
            self.entries_out -= frame.entries.len();
            frame.entries.clear();
            self.spare.push(frame);
        }
        // A call without changes may be the last.
        let is_wanted = self.entries_out <= self.max_entries_out || step.changes().is_empty();
        let may_take = is_wanted && self.spare.len() > RESERVED_FRAMES || step.is_last_of_state();
        let frame = self.spare.last_mut().filter(|_| may_take);
        let is_behind = frame.is_none() || !self.backlog.slots.is_empty();
        if is_behind {
            step.renewed()
                .for_each(|slot| self.backlog.add(slot.index, None));
            (step.changes().iter())
                .for_each(|change| self.backlog.add(change.object.index(), Some(change.mask)));
        }
        let (Some(frame), encoder) = (frame, &mut self.encoder) else {
            return;
        };
        if !self.departed.entries.is_empty() {
            // The frame is empty, so the entries' starts hold.
            frame.entries.append(&mut self.departed.entries);
            frame.words.append(&mut self.departed.words);
            frame.errors.append(&mut self.departed.errors);
        }
        self.departed.words.clear();
        encoder.begin_frame();
        if is_behind {
            for index in self.backlog.slots.drain(..) {
                let mask = self.backlog.masks[index].take().flatten();
                encoder.encode(frame, index, step.object_at(index), mask, &mut describe);
            }
        } else {
            (step.renewed()).for_each(|slot| {
                encoder.encode(frame, slot.index, slot.object, None, &mut describe)
            });
            let changes = step.changes();
            for (place, change) in changes.iter().enumerate() {
                if let Some(later) = changes.get(place + LOOK_AHEAD) {
                    encoder.look_ahead(later.object);
                }
                encoder.encode(
                    frame,
                    change.object.index(),
                    Some(change.object),
                    Some(change.mask),
                    &mut describe,
                );
            }
        }
        if frame.entries.is_empty() && frame.errors.is_empty() && !step.has_sent() {
            return frame.words.clear();
        }
        frame.tick = step.tick();
        frame.lacks_events =
            mem::replace(&mut self.events_dropped, step.events_dropped()) != step.events_dropped();
        step.take_sent(&mut frame.events);
        self.entries_out += frame.entries.len();
        // The ring has room for all the frames.
        let _ = self.spare.pop().map(|frame| self.full.push(frame).is_ok());
        self.ringer.0.ring();
    }
}

/// A feed with the host's function.
struct Describer<D> {
    feed: Feed,
    describe: D,
}

impl<W, D: FnMut(&W, ObjectId, Description<'_>) + Send> Tap<W> for Describer<D> {
    fn end_step(&mut self, world: &W, step: StepOutput<'_>) -> ControlFlow<()> {
        let Self { feed, describe } = self;
        if feed.full.is_abandoned() {
            return ControlFlow::Break(());
        }
        feed.capture(step, |object, description| {
            describe(world, object, description)
        });
        (feed.encoder.panic.take()).map_or(ControlFlow::Continue(()), |panic| resume_unwind(panic))
    }

    fn see_off(&mut self, world: &W, mut departure: Departure) {
        let Self { feed, describe } = self;
        if let Some(&Some(waiting)) = feed.backlog.masks.get(departure.object.index()) {
            departure.mask = (departure.mask.zip(waiting)).map(|(mask, waiting)| mask | waiting);
        }
        (feed.encoder).encode_last(&mut feed.departed, departure, &mut |object, description| {
            describe(world, object, description)
        });
    }
}

/// The other thread's end.
pub(crate) struct Frames {
    full: Consumer<Frame>,
    emptied: Producer<Frame>,
    errors: Producer<NetError>,
    doorbell: Arc<Doorbell>,
    state_replaced: Arc<Doorbell>,
}

impl Frames {
    pub(crate) fn wake_on_next(&self, waker: &Waker) {
        // The caller looks for frames next, whether it was rung or not.
        self.doorbell.was_rung_or_wakes(waker);
    }

    /// Whether a load, a restore or a reset has come since the last call.
    pub(crate) fn was_state_replaced(&self, waker: &Waker) -> bool {
        self.state_replaced.was_rung_or_wakes(waker)
    }

    pub(crate) fn take(&mut self) -> Option<Frame> {
        self.full.pop().ok()
    }

    pub(crate) fn give_back(&mut self, mut frame: Frame) {
        frame.words.clear();
        let _ = self.emptied.push(frame);
    }

    /// Makes it a fault of the next step, unless the kernel listens to such errors.
    pub(crate) fn raise(&mut self, error: NetError) {
        // A step that finds the ring full has faults enough.
        let _ = self.errors.push(error);
    }

    /// Whether the kernel has gone or halted, and all its frames have been taken.
    pub(crate) fn is_finished(&self) -> bool {
        self.full.is_abandoned() && self.full.is_empty()
    }
}

pub(crate) fn open_feed<W: 'static>(
    kernel: &mut Kernel<W>,
    classes: &[Class],
    side: Side,
    max_entries_out: usize,
    describe: impl FnMut(&W, ObjectId, Description<'_>) + Send + 'static,
) -> Result<Frames, tickwright::Error> {
    let ((full, their_full), (their_emptied, emptied)) =
        (RingBuffer::new(FRAMES), RingBuffer::new(FRAMES));
    let (their_errors, errors) = RingBuffer::new(MAX_ERRORS_PER_STEP);
    let [doorbell, state_replaced] = <[Arc<Doorbell>; 2]>::default();
    let feed = Feed {
        encoder: Encoder::new(classes, side),
        backlog: Backlog::default(),
        departed: Frame::default(),
        events_dropped: 0,
        spare: (0..FRAMES).map(|_| Frame::default()).collect(),
        entries_out: 0,
        max_entries_out,
        full,
        emptied,
        errors,
        has_begun: false,
        state_replaced: state_replaced.clone(),
        ringer: Ringer(doorbell.clone()),
    };
    kernel.attach_tap(Describer { feed, describe })?;
    Ok(Frames {
        full: their_full,
        emptied: their_emptied,
        errors: their_errors,
        doorbell,
        state_replaced,
    })
}
