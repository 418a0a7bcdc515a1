//! Events of one type that lie at equal distances.

use std::marker::PhantomData;
use std::mem::needs_drop;
use std::{ptr, slice};

use super::held::Place;
use super::reader::PREFETCH_WORDS;
use super::{Content, Held, Kind, Letter, One, Records, Span, WORD_BYTES, Word};
use crate::base::object_id::ObjectId;
use crate::base::platform::{prefetch, prefetch_for_writing};
use crate::event::Event;
use crate::event::envelope::Envelope;

/// Owns events of one type that needs no dropping. They have no envelopes.
pub(crate) struct Run<'a> {
    kind: &'static Kind,
    pub(super) next: *mut Word,
    pub(super) stride_words: usize,
    pub(super) len: usize,
    memory: PhantomData<&'a mut Word>,
}

impl<'a> Run<'a> {
    /// # Safety
    /// For `'a`, so many events of that kind lie at that stride from `next` on, and are this run's.
    #[inline(always)]
    pub(super) unsafe fn new(
        kind: &'static Kind,
        next: *mut Word,
        stride_words: usize,
        len: usize,
    ) -> Self {
        Self {
            kind,
            next,
            stride_words,
            len,
            memory: PhantomData,
        }
    }

    /// The events that lie [headless](Alike::headless) from `span` on, up to `end` or to where positions wrap.
    ///
    /// # Safety
    /// For `'a` those words are such events of that kind, and are this run's.
    pub(crate) unsafe fn headless(kind: &'static Kind, span: Span, end: u64) -> Self {
        // The last event before the wrap runs on beyond it.
        let words = (end - span.position).min(span.words_to_wrap()) as usize;
        let len = words.div_ceil(kind.event_words);
        // SAFETY: the events that start before the wrap are contiguous.
        unsafe { Self::new(kind, span.record(), kind.event_words, len) }
    }

    #[inline(always)]
    pub(crate) fn kind(&self) -> &'static Kind {
        self.kind
    }

    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// The room that the events take where they lie.
    #[inline(always)]
    pub(crate) fn extent_words(&self) -> usize {
        self.len * self.stride_words
    }

    #[inline(always)]
    pub(crate) fn pop(&mut self) -> Option<Held<'a>> {
        // SAFETY: the event has just been passed, so it is given up once.
        (self.pass()).map(|event| unsafe { Held::new(Place::typed(self.kind, event)) })
    }

    /// Hands over the events' addresses while `each` wants more, if they are of type `E`. With each comes the target of the one that is
    /// `ahead` places later, if there is such an event and the type shows it.
    #[inline(always)]
    pub(crate) fn take_while<E: Event>(
        &mut self,
        ahead: usize,
        mut each: impl FnMut(*mut u8, Option<ObjectId>) -> bool,
    ) {
        // A copy that the compiler can keep in registers. If `each` unwinds, the rest is forgotten.
        let mut rest = Self {
            kind: Kind::of::<E>(),
            len: 0,
            ..*self
        };
        if self.kind.is::<E>() {
            std::mem::swap(&mut rest.len, &mut self.len);
            while let (later, Some(event)) = (rest.shown_target(ahead), rest.pass())
                && each(event, later)
            {}
            self.next = rest.next;
            self.len = rest.len;
        }
    }

    /// The target of the `nth` event, if there is one and its type says where that lies.
    #[inline(always)]
    pub(crate) fn shown_target(&self, nth: usize) -> Option<ObjectId> {
        // SAFETY: an event of that kind lies there.
        (self.kind.shows_target() && nth < self.len)
            .then(|| unsafe { self.kind.shown_target(self.event(nth)) })
    }

    /// Shows each event, and takes none.
    pub(crate) fn look(&mut self, mut look: impl FnMut(Content<'_>)) {
        for nth in 0..self.len {
            // SAFETY: the event is alive, and this run alone has it.
            unsafe { Place::typed(self.kind, self.event(nth)).lend(&mut look) };
        }
    }

    /// Copies of the events as records, if they are plain data.
    pub(crate) fn plain(&self) -> Option<impl Records> {
        self.kind.is_plain.then_some(PlainRun(self))
    }

    #[inline(always)]
    fn event(&self, nth: usize) -> *mut u8 {
        self.next.wrapping_add(nth * self.stride_words).cast()
    }

    #[inline(always)]
    pub(super) fn pass(&mut self) -> Option<*mut u8> {
        self.len = self.len.checked_sub(1)?;
        let event = self.next;
        self.next = event.wrapping_add(self.stride_words);
        prefetch(event.wrapping_add(PREFETCH_WORDS));
        Some(event.cast())
    }
}

struct PlainRun<'r, 'a>(&'r Run<'a>);

// SAFETY: a record is written for each event, and `Copy` types have nothing to give up.
unsafe impl Records for PlainRun<'_, '_> {
    fn words(&self) -> usize {
        self.0.len * self.0.kind.record_words()
    }

    fn owns_data(&self) -> bool {
        false
    }

    unsafe fn copy_to(&self, span: &mut Span) {
        for nth in 0..self.0.len {
            let place = Place::typed(self.0.kind, self.0.event(nth));
            // SAFETY: the event is alive and may be copied, and the caller made room for its record.
            unsafe { Letter::at(Envelope::NONE, place).copy_to(span) };
        }
    }

    fn disown(&mut self) {}
}

/// Events of one type that are about to be pushed, and may do without headers.
pub(crate) trait Alike {
    /// `None` if the type needs its headers.
    const KIND: Option<&'static Kind>;

    /// # Safety
    /// There is a `KIND`, and whoever reads these words takes them for a run of it, not for records. If the result is
    /// disowned, the caller does not use the events again, unless they are `Copy`.
    unsafe fn headless(&self) -> impl Records;
}

impl<E: Event> Alike for [E] {
    const KIND: Option<&'static Kind> =
        match needs_drop::<E>() || size_of::<E>() == 0 || E::DETAILS.opener.is_some() {
            true => None,
            false => Some(Kind::of::<E>()),
        };

    #[inline(always)]
    unsafe fn headless(&self) -> impl Records {
        Headless(self)
    }
}

impl<E: Event> Alike for One<E> {
    const KIND: Option<&'static Kind> = <[E]>::KIND;

    #[inline(always)]
    unsafe fn headless(&self) -> impl Records {
        Headless(self.get().map_or(&[][..], slice::from_ref))
    }
}

struct Headless<'a, E>(&'a [E]);

// SAFETY: exactly `words` words are written. They are no records, which whoever made this has vouched for.
unsafe impl<E: Event> Records for Headless<'_, E> {
    #[inline(always)]
    fn words(&self) -> usize {
        self.0.len() * Kind::of::<E>().event_words
    }

    #[inline(always)]
    fn owns_data(&self) -> bool {
        false
    }

    #[inline(always)]
    unsafe fn copy_to(&self, span: &mut Span) {
        let has_no_padding = size_of::<E>().is_multiple_of(WORD_BYTES);
        let at_once = match self.0.len() > 1 && has_no_padding && span.is_straight(self.words()) {
            true => self.0.len(),
            false => 1,
        };
        for events in self.0.chunks(at_once) {
            let to = span.pass(at_once * Kind::of::<E>().event_words);
            if self.0.len() > 1 {
                // That line is likely to be in the consumer's cache. For one event, asking costs more than it saves.
                prefetch_for_writing(to.wrapping_add(PREFETCH_WORDS));
            }
            // SAFETY: the caller made room, and these words are contiguous.
            unsafe {
                ptr::copy_nonoverlapping(
                    events.as_ptr().cast::<u8>(),
                    to.cast(),
                    size_of_val(events),
                );
            }
        }
    }

    #[inline(always)]
    fn disown(&mut self) {}
}
