//! Looking at records before their turn.

use std::marker::PhantomData;

use super::kind::HeadingAt;
use super::reader::{PREFETCH_WORDS, kind_of};
use super::{Kind, Span, Word};
use crate::base::ids::ScopeId;
use crate::base::object_id::ObjectId;
use crate::base::platform::prefetch;
use crate::event::envelope::Side;

/// What a record says about its event, beside the event itself.
#[derive(Clone, Copy)]
pub(crate) enum Heading {
    None,
    From(Side),
    Within(ScopeId),
}

/// Runs ahead of a reader, and takes nothing.
///
/// It reads only kinds and fields that are `Copy`. A reader leaves the words that it has passed as they were, so
/// it may overtake its scout.
#[derive(Clone, Copy)]
pub(crate) struct Scout<'a> {
    span: Span,
    end: u64,
    records: PhantomData<&'a Word>,
}

/// A typed record that a scout has reached.
#[derive(Clone, Copy)]
pub(crate) struct Sighting<'a> {
    pub(crate) kind: &'static Kind,
    event: *const u8,
    records: PhantomData<&'a Word>,
}

impl<'a> Scout<'a> {
    /// # Safety
    /// For `'a`, the words of `span` up to `end` are whole records that nobody writes to.
    #[inline(always)]
    pub(super) unsafe fn new(span: Span, end: u64) -> Self {
        Self {
            span,
            end,
            records: PhantomData,
        }
    }

    /// Moves to where another scout of the same reader is.
    #[inline(always)]
    pub(crate) fn join(&mut self, other: Self) {
        // Only the position can differ. Copying no more keeps the rest in the same registers.
        assert!(self.span.is_same_memory(other.span) && self.end == other.end);
        self.span.position = other.span.position;
    }

    /// Passes the next record, unless that is raw.
    #[inline(always)]
    pub(crate) fn next(&mut self) -> Option<Sighting<'a>> {
        // SAFETY: a record lies at any position before `end`.
        let kind =
            (self.span.position != self.end).then(|| unsafe { kind_of(self.span.record()) })?;
        if kind.record_words == 0 {
            return None;
        }
        let record = self.span.pass(kind.record_words);
        prefetch(record.wrapping_add(PREFETCH_WORDS));
        Some(Sighting {
            kind,
            event: record.wrapping_add(1).cast(),
            records: PhantomData,
        })
    }
}

impl Sighting<'_> {
    #[inline(always)]
    pub(crate) fn heading(self) -> Heading {
        // SAFETY: `kind` describes the event, and its anatomy says that such a field lies there.
        unsafe {
            match self.kind.heading {
                HeadingAt::None => Heading::None,
                HeadingAt::Sender(offset) => Heading::From(self.field(offset)),
                HeadingAt::Scope(offset) => Heading::Within(self.field(offset)),
            }
        }
    }

    /// The object that the event is aimed at, if its type says where that lies.
    #[inline(always)]
    pub(crate) fn target(self) -> Option<ObjectId> {
        // SAFETY: as above.
        (self.kind.target_offset).map(|offset| unsafe { self.field(offset) })
    }

    /// # Safety
    /// The event has a `T` at `offset`.
    #[inline(always)]
    unsafe fn field<T: Copy>(self, offset: u32) -> T {
        // SAFETY: the caller vouches for the field, and the record is unchanged for as long as `self` lives.
        unsafe { self.event.add(offset as usize).cast::<T>().read_unaligned() }
    }
}
