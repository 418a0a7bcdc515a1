//! The tick thread's share: asking the host about each changed object, and encoding the answer into a frame.

use std::any::{Any, TypeId};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::{fmt, mem};

use seq_macro::seq;
use tickwright::__private::net::Departure;
use tickwright::{DirtyMask, ObjectId, Side};

use super::class::{Class, parts_where};
use super::frame::{Entry, Frame, NO_CLASS};
use super::scope::{Place, Placement};
use super::{Ghost, look_ahead};
use crate::protocol::bits::{BitWriter, Blob, max_large_bytes};
use crate::protocol::error::NetError;

/// How many changes ahead memory is prefetched.
pub(super) const LOOK_AHEAD: usize = 16;
/// How many entries may wait, beyond two for each slot, for objects that came and went between two frames.
const MAX_FLEETING_ENTRIES: usize = 1 << 17;

/// What the other thread has been told of a slot.
#[derive(Clone, Copy)]
struct Known {
    object: ObjectId,
    class: u16,
    /// The frame in which it was last new.
    renewed_in: u32,
}

/// What a `Description` needs besides the frame.
struct PartWriter {
    /// By class. `None` for one that this side may not send.
    types: Vec<Option<TypeId>>,
    writer: BitWriter,
    /// The class that the other thread has all of the object's parts of.
    known_class: u16,
    mask: DirtyMask,
    limit_bytes: usize,
}

pub(super) struct Encoder {
    part_writer: PartWriter,
    known: Vec<Known>,
    frames_made: u32,
    /// The last panic of the host's function, for the feed to raise once the frame is handed over.
    pub(super) panic: Option<Box<dyn Any + Send>>,
}

/// Takes what peers are to see of one object; see [`EndpointBuilder::server`](crate::EndpointBuilder::server).
/// An object that it is not used for is not replicated, or no longer.
pub struct Description<'a> {
    // No more than two words, so that it is passed in registers. It fills the frame's last entry.
    frame: &'a mut Frame,
    part_writer: &'a mut PartWriter,
}

impl<'a> Description<'a> {
    /// Encodes the parts of `ghost` that were marked, or the first time all of them.
    #[inline(always)]
    pub fn ghost<G: Ghost>(self, ghost: &G) -> Placement<'a> {
        let Self { frame, part_writer } = self;
        let is_known = part_writer.types.get(usize::from(part_writer.known_class))
            == Some(&Some(TypeId::of::<G>()));
        let mut class = if is_known {
            part_writer.known_class
        } else {
            class_of(&part_writer.types, TypeId::of::<G>(), G::NAME, frame)
        };
        let mut parts = parts_where(G::PARTS, |part| {
            !is_known || part.mask.intersects(part_writer.mask)
        });
        let (writer, limit_bytes) = (&mut part_writer.writer, part_writer.limit_bytes);
        // Unrolled, and cleared where the compiler sees it, so that a part's writes turn into a few shifts.
        seq!(PART in 0..32 {
            if const { has_part::<G>(PART) } && parts & 1 << PART != 0 {
                writer.truncate(0);
                ghost.pack_part(PART, writer);
                if let Err(size_bytes) = Blob::append(writer, &mut frame.words, limit_bytes) {
                    frame.report(NetError::TooLarge { name: G::NAME.into(), size_bytes, limit_bytes });
                    parts &= !(1 << PART);
                    // With no earlier value of the part to keep, the object waits for its next mark.
                    class = if is_known { class } else { NO_CLASS };
                }
            }
        });
        if writer.take_clamped() {
            frame.report(NetError::Clamped {
                name: G::NAME.into(),
            });
        }
        let entry =
            (frame.entries.last_mut()).expect("an object's entry comes before its description");
        entry.class = class;
        entry.parts = parts;
        Placement {
            place: &mut entry.place,
            words: &mut frame.words,
        }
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

impl Encoder {
    pub(super) fn new(classes: &[Class], side: Side) -> Self {
        let sendable = |class: &Class| class.direction.allows(side).then_some(class.type_id);
        Self {
            part_writer: PartWriter {
                types: classes.iter().map(sendable).collect(),
                writer: BitWriter::new(),
                known_class: NO_CLASS,
                mask: DirtyMask::default(),
                limit_bytes: max_large_bytes(side),
            },
            known: Vec::new(),
            frames_made: 1,
            panic: None,
        }
    }

    #[inline]
    pub(super) fn begin_frame(&mut self) {
        self.frames_made = self.frames_made.wrapping_add(1).max(1);
    }

    #[inline(always)]
    pub(super) fn look_ahead(&self, object: ObjectId) {
        look_ahead(&self.known, object.index());
    }

    /// `mask` is `None` for a slot that has been renewed.
    #[inline(always)]
    pub(super) fn encode(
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
            has_unknown_end: false,
            is_gone: object.is_none(),
            parts: 0,
            start: frame.words.len() as u32,
            place: Place::EVERYWHERE,
        });
        if let Some(object) = object {
            let (part_writer, is_same) = (&mut self.part_writer, !is_new && known.object == object);
            part_writer.known_class = if is_same { known.class } else { NO_CLASS };
            part_writer.mask = mask.unwrap_or_default();
            let description = Description { frame, part_writer };
            // One object's panic must not cost the others their changes. It is withdrawn until it is marked again.
            if let Err(panic) = catch_unwind(AssertUnwindSafe(|| describe(object, description))) {
                self.panic = Some(panic);
                frame.last_entry().class = NO_CLASS;
                self.part_writer.writer.clear();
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
    pub(super) fn encode_last(
        &mut self,
        frame: &mut Frame,
        departure: Departure,
        describe: &mut impl FnMut(ObjectId, Description<'_>),
    ) {
        let object = departure.object;
        let index = departure.object.index();
        let before = frame.entries.len();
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
        last.has_unknown_end = last.class == NO_CLASS;
        if !last.has_unknown_end {
            let end = Entry {
                class: NO_CLASS,
                ..*last
            };
            frame.entries.push(end);
        }
    }
}

impl fmt::Debug for Description<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Description").finish_non_exhaustive()
    }
}
