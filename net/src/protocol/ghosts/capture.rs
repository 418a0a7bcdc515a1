//! The tick thread's share: encode what changed into a frame, and hand that over without waiting.
//!
//! A few frames circle between the two threads in two wait-free rings. While the other thread has them
//! all, or more entries than the host allows, marks gather by slot, so a stalled network costs no more memory than the objects' number.

use std::any::{Any, TypeId};
use std::cell::LazyCell;
use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::task::Waker;
use std::{fmt, mem};

use rtrb::{Consumer, Producer, RingBuffer};
use seq_macro::seq;
use tickwright::__private::{Departure, Doorbell, Ringer, Tap};
use tickwright::{ClientId, DirtyMask, Kernel, ObjectId, SentEvents, Side, StepOutput, Tick};

use super::class::{Class, parts_where};
use super::place::{Place, Placement};
use super::{Ghost, look_ahead};
use crate::protocol::bits::{BitWriter, Blob};
use crate::protocol::error::NetError;

const FRAMES: usize = 16;
/// Only a load takes these, since what waits cannot be joined with what follows that.
const RESERVED_FRAMES: usize = 12;
/// In changes.
const LOOK_AHEAD: usize = 16;
/// How many entries may wait, beyond two for each slot, for objects that came and went between two frames.
const MAX_FLEETING_ENTRIES: usize = 1 << 17;
pub(super) const NO_CLASS: u16 = u16::MAX;

/// How the host's function answered. All but the first are for an object that was destroyed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Answer {
    /// It was asked while the object lived.
    Current,
    /// It was asked as the object was destroyed, and left it undescribed.
    Declined,
    /// It was asked later, after the host's code had run.
    Late,
    /// Late, and what a cleared record would give: the default ghost, and no owner but perhaps the id zero.
    Blank,
    /// Late and undescribed, or not asked because the slot had a new object.
    Lost,
}

/// What has become of one object.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub(super) object: ObjectId,
    /// `NO_CLASS` if it is no longer replicated.
    pub(super) class: u16,
    /// It was created, or put back by a restore.
    pub(super) is_new: bool,
    pub(super) answer: Answer,
    /// It has been destroyed.
    pub(super) is_gone: bool,
    pub(super) parts: u32,
    /// Where the blobs of those start.
    pub(super) start: usize,
    pub(super) place: Place,
}

/// One or more steps' changes and events.
#[derive(Default)]
pub(crate) struct Frame {
    pub(crate) tick: Tick,
    pub(crate) events: SentEvents,
    pub(crate) errors: Vec<NetError>,
    /// The kernel had no room for some of the events that it sent.
    pub(crate) lacks_events: bool,
    pub(super) entries: Vec<Entry>,
    pub(super) words: Vec<u64>,
}

/// What the other thread has been told of a slot.
#[derive(Clone, Copy)]
struct Known {
    object: ObjectId,
    class: u16,
    /// The frame in which it was last new.
    renewed_in: u32,
}

/// What a `Description` needs besides the frame.
struct Pen {
    /// By class. `None` for one that this side may not send.
    types: Vec<Option<TypeId>>,
    writer: BitWriter,
    /// The class that the other thread has all of the object's parts of.
    known_class: u16,
    mask: DirtyMask,
}

struct Encoder {
    pen: Pen,
    known: Vec<Known>,
    frames_made: u32,
    panic: Option<Box<dyn Any + Send>>,
    /// By class, the blobs of its default ghost.
    defaults: Vec<LazyCell<Vec<u64>>>,
    /// For descriptions that are only compared with those.
    scratch: Frame,
}

/// Takes what peers are to see of one object; see [`EndpointBuilder::server`](crate::EndpointBuilder::server).
/// An object that it is not used for is not replicated, or no longer.
pub struct Description<'a> {
    // No more than two words, so that it is passed in registers. It fills the frame's last entry.
    frame: &'a mut Frame,
    pen: &'a mut Pen,
}

impl<'a> Description<'a> {
    /// Encodes the parts of `ghost` that were marked, or the first time all of them.
    #[inline(always)]
    pub fn ghost<G: Ghost>(self, ghost: &G) -> Placement<'a> {
        let Self { frame, pen } = self;
        let is_known =
            pen.types.get(usize::from(pen.known_class)) == Some(&Some(TypeId::of::<G>()));
        let class = if is_known {
            pen.known_class
        } else {
            class_of(&pen.types, TypeId::of::<G>(), G::NAME, frame)
        };
        let parts = parts_where(G::PARTS, |part| !is_known || part.mask.intersects(pen.mask));
        let writer = &mut pen.writer;
        // Unrolled, and cleared where the compiler sees it, so that a part's writes turn into a few shifts.
        seq!(PART in 0..32 {
            if const { has_part::<G>(PART) } && parts & 1 << PART != 0 {
                writer.clear();
                ghost.pack_part(PART, writer);
                Blob::append(writer, &mut frame.words);
            }
        });
        if writer.take_clamped() {
            frame.report(NetError::Clamped {
                name: G::NAME.into(),
            });
        }
        let entry = frame.last_entry();
        (entry.class, entry.parts) = (class, parts);
        Placement(&mut entry.place)
    }
}

const fn has_part<G: Ghost>(part: usize) -> bool {
    part < G::PARTS.len()
}

fn class_of(
    types: &[Option<TypeId>],
    wanted: TypeId,
    name: &'static str,
    frame: &mut Frame,
) -> u16 {
    let class = types.iter().position(|&known| known == Some(wanted));
    if class.is_none() {
        frame.report(NetError::Undeclared { name: name.into() });
    }
    class.map_or(NO_CLASS, |class| class as u16)
}

impl Frame {
    #[inline(always)]
    fn last_entry(&mut self) -> &mut Entry {
        (self.entries.last_mut()).expect("an object's entry comes before its description")
    }

    #[cold]
    fn report(&mut self, error: NetError) {
        if !self.errors.contains(&error) {
            self.errors.push(error);
        }
    }
}

impl Encoder {
    /// `mask` is `None` for a slot that has been renewed.
    #[inline(always)]
    fn encode(
        &mut self,
        frame: &mut Frame,
        index: usize,
        object: Option<ObjectId>,
        mask: Option<DirtyMask>,
        describe: &mut impl FnMut(ObjectId, Description<'_>),
    ) {
        if index >= self.known.len() {
            self.known.resize(
                index + 1,
                Known {
                    object: ObjectId::NULL,
                    class: NO_CLASS,
                    renewed_in: 0,
                },
            );
        }
        let (known, is_new) = (&mut self.known[index], mask.is_none());
        if known.renewed_in == self.frames_made {
            return;
        }
        let subject = object.unwrap_or(known.object);
        look_ahead(&frame.entries, frame.entries.len() + LOOK_AHEAD);
        // Filled where it lies: copying it just after its fields were written one by one would stall.
        frame.entries.push(Entry {
            object: subject,
            class: NO_CLASS,
            is_new,
            answer: Answer::Current,
            is_gone: object.is_none(),
            parts: 0,
            start: frame.words.len(),
            place: Place::EVERYWHERE,
        });
        if let Some(object) = object {
            let (pen, is_same) = (&mut self.pen, !is_new && known.object == object);
            pen.known_class = if is_same { known.class } else { NO_CLASS };
            pen.mask = mask.unwrap_or_default();
            let description = Description { frame, pen };
            // One object's panic must not cost the others their changes. It is withdrawn until it is marked again.
            if let Err(panic) = catch_unwind(AssertUnwindSafe(|| describe(object, description))) {
                (self.panic, frame.last_entry().class) = (Some(panic), NO_CLASS);
                self.pen.writer.clear();
            }
        }
        let class = frame.last_entry().class;
        let was_replicated = mem::replace(&mut known.class, class) != NO_CLASS;
        // After a load, an object that has gone can come again with the same id.
        known.object = object.unwrap_or(ObjectId::NULL);
        known.renewed_in = if is_new { self.frames_made } else { 0 };
        if !was_replicated && class == NO_CLASS {
            frame.entries.pop();
        }
    }

    /// Adds an object's last state and its end, unless the other thread has that state.
    fn encode_last(
        &mut self,
        frame: &mut Frame,
        departure: Departure,
        describe: &mut impl FnMut(ObjectId, Description<'_>),
    ) {
        let (object, index, before) = (
            departure.object,
            departure.object.index(),
            frame.entries.len(),
        );
        let known = self.known.get(index).copied();
        let is_needless = match known.is_some_and(|known| known.object == object) {
            true => departure.mask == Some(DirtyMask(0)),
            false => before >= 2 * self.known.len() + MAX_FLEETING_ENTRIES,
        };
        if is_needless {
            return;
        }
        (self.known.get_mut(index).into_iter()).for_each(|known| known.renewed_in = 0);
        self.encode(frame, index, Some(object), departure.mask, describe);
        // The host may have forgotten the object already, which is no fault.
        self.panic = None;
        self.known[index].class = NO_CLASS;
        let Some(last) = frame.entries.get_mut(before) else {
            return;
        };
        last.is_gone = true;
        last.is_new |= known.is_none_or(|known| known.object != object || known.class == NO_CLASS);
        let end = Entry {
            class: NO_CLASS,
            ..*last
        };
        let is_described = last.class != NO_CLASS;
        last.answer = match (is_described, departure.is_late) {
            (true, false) => Answer::Current,
            (false, false) => Answer::Declined,
            (false, true) => Answer::Lost,
            (true, true) if self.is_blank(last, describe) => Answer::Blank,
            (true, true) => Answer::Late,
        };
        if is_described {
            frame.entries.push(end);
        }
    }

    /// Only for a new object or a private one. Any other is compared with what it was.
    fn is_blank(
        &mut self,
        entry: &Entry,
        describe: &mut impl FnMut(ObjectId, Description<'_>),
    ) -> bool {
        let has_named_owner = entry
            .place
            .owner()
            .is_some_and(|owner| owner != ClientId(0));
        if has_named_owner || !(entry.is_new || entry.place.is_private) {
            return false;
        }
        // The entry may have only the marked parts, so it is described again, whole.
        let (frame, pen) = (&mut self.scratch, &mut self.pen);
        frame.entries.clear();
        frame.entries.push(*entry);
        frame.words.clear();
        pen.known_class = NO_CLASS;
        let default = &self.defaults[usize::from(entry.class)];
        let is_default = catch_unwind(AssertUnwindSafe(|| {
            describe(entry.object, Description { frame, pen });
            frame.words == **default
        }));
        self.pen.writer.clear();
        is_default.unwrap_or(true)
    }
}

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

/// That become faults.
const MAX_ERRORS_PER_STEP: usize = 64;

struct Feed {
    encoder: Encoder,
    backlog: Backlog,
    /// The last states of the objects that were destroyed since the last frame, with which the next begins.
    departed: Frame,
    events_dropped: u64,
    /// The last is the likeliest to be in the cache.
    spare: Vec<Frame>,
    /// In the frames that have not come back.
    entries_out: usize,
    max_entries_out: usize,
    full: Producer<Frame>,
    emptied: Consumer<Frame>,
    errors: Consumer<NetError>,
    /// Last, so that the thread which it wakes finds the ring abandoned.
    ringer: Ringer,
}

impl Feed {
    fn capture(
        &mut self,
        mut step: StepOutput<'_>,
        mut describe: impl FnMut(ObjectId, Description<'_>),
    ) {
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
        encoder.frames_made = encoder.frames_made.wrapping_add(1).max(1);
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
                    look_ahead(&encoder.known, later.object.index());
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
            if !departure.is_slot_reused {
                describe(world, object, description);
            }
        });
    }
}

/// The other thread's end.
pub(crate) struct Frames {
    full: Consumer<Frame>,
    emptied: Producer<Frame>,
    errors: Producer<NetError>,
    doorbell: Arc<Doorbell>,
}

impl Frames {
    pub(crate) fn wake_on_next(&self, waker: &Waker) {
        // The caller looks for frames next, whether it was rung or not.
        self.doorbell.was_rung_or_wakes(waker);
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
    let doorbell = Arc::<Doorbell>::default();
    let sendable = |class: &Class| class.direction.allows(side).then_some(class.type_id);
    let feed = Feed {
        encoder: Encoder {
            pen: Pen {
                types: classes.iter().map(sendable).collect(),
                writer: BitWriter::new(),
                known_class: NO_CLASS,
                mask: DirtyMask::default(),
            },
            known: Vec::new(),
            frames_made: 1,
            panic: None,
            defaults: (classes.iter())
                .map(|class| LazyCell::new(class.pack_default))
                .collect(),
            scratch: Frame::default(),
        },
        backlog: Backlog::default(),
        departed: Frame::default(),
        events_dropped: 0,
        spare: (0..FRAMES).map(|_| Frame::default()).collect(),
        entries_out: 0,
        max_entries_out,
        full,
        emptied,
        errors,
        ringer: Ringer(doorbell.clone()),
    };
    kernel.attach_tap(Describer { feed, describe })?;
    Ok(Frames {
        full: their_full,
        emptied: their_emptied,
        errors: their_errors,
        doorbell,
    })
}

impl fmt::Debug for Description<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Description").finish_non_exhaustive()
    }
}
