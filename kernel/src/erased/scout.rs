//! Looking at records before their turn.

use std::marker::PhantomData;
use std::mem::ManuallyDrop;

use super::header::{Form, Header};
use super::held::Place;
use super::letter::raw_words;
use super::reader::PREFETCH_WORDS;
use super::{Held, Kind, RawShape, Span, Word};
use crate::base::ids::ScopeId;
use crate::base::object_id::ObjectId;
use crate::base::platform::prefetch;

/// Runs ahead of a reader as far as the records lie side by side, which is up to where a ring wraps. It takes nothing.
///
/// It reads only what is `Copy`. Taking an event leaves such fields as they were, so a reader may overtake its scout.
#[derive(Clone, Copy)]
pub(crate) struct Scout<'a> {
    pub(super) next: *mut Word,
    /// A record starts at `next` if that is before this.
    stop: *mut Word,
    records: PhantomData<&'a Word>,
}

impl<'a> Scout<'a> {
    /// # Safety
    /// The words of `span` up to `end` are whole records, which stay in place for `'a` and belong to this thread.
    #[inline(always)]
    pub(super) unsafe fn new(span: Span, end: u64) -> Self {
        let words = (end - span.position).min(span.words_to_wrap());
        Self {
            next: span.record(),
            stop: span.record().wrapping_add(words as usize),
            records: PhantomData,
        }
    }

    /// Whether both end at the same record.
    #[inline(always)]
    pub(crate) fn has_the_way_of(&self, other: &Self) -> bool {
        self.stop == other.stop
    }

    /// Passes the next record.
    #[inline(always)]
    pub(crate) fn next(&mut self) -> Option<Sighting<'a>> {
        // SAFETY: `header` has just read it at `next`.
        (self.header()).map(|header| unsafe { self.pass(header) })
    }

    /// The same, if it is of that form.
    #[inline(always)]
    pub(super) fn next_of(&mut self, form: Form) -> Option<Sighting<'a>> {
        if let Some(header) = self.header()
            && header.is_of(form)
        {
            // SAFETY: it has just been read at `next`, and is of that form.
            return Some(unsafe { self.pass(header.assume(form)) });
        }
        std::hint::cold_path();
        None
    }

    #[inline(always)]
    fn header(&self) -> Option<Header> {
        // SAFETY: a record starts there, with its header.
        (self.next < self.stop).then(|| unsafe { self.next.cast::<Header>().read() })
    }

    /// # Safety
    /// It is the header of a record at `next`.
    #[inline(always)]
    unsafe fn pass(&mut self, header: Header) -> Sighting<'a> {
        prefetch(self.next.wrapping_add(PREFETCH_WORDS));
        // SAFETY: the caller vouches for the record.
        let sighting = unsafe { Sighting::with(header, self.next) };
        self.next = self.next.wrapping_add(sighting.words);
        sighting
    }
}

/// A record that has been reached. Its event may since have been taken.
#[derive(Clone, Copy)]
pub(crate) struct Sighting<'a> {
    pub(super) header: Header,
    /// What follows the envelope.
    body: *mut Word,
    words: usize,
    records: PhantomData<&'a Word>,
}

impl<'a> Sighting<'a> {
    /// # Safety
    /// `record` is the start of a record that stays in place, and belongs to this thread.
    #[inline(always)]
    pub(super) unsafe fn at(record: *mut Word) -> Self {
        // SAFETY: every record starts with its header.
        unsafe { Self::with(record.cast::<Header>().read(), record) }
    }

    /// # Safety
    /// That of `at`, and the record is of that form.
    #[inline(always)]
    pub(super) unsafe fn of_form(record: *mut Word, form: Form) -> Self {
        // SAFETY: every record starts with its header.
        unsafe { Self::with(record.cast::<Header>().read().assume(form), record) }
    }

    /// # Safety
    /// That of `at`, and the record has this header.
    #[inline(always)]
    unsafe fn with(header: Header, record: *mut Word) -> Self {
        let head_words = 1 + header.envelope_words();
        let mut sighting = Self {
            header,
            body: record.wrapping_add(head_words),
            words: head_words,
            records: PhantomData,
        };
        sighting.words += match sighting.raw_shape() {
            None => header.kind().event_words,
            Some(shape) => raw_words(shape),
        };
        sighting
    }

    #[inline(always)]
    pub(crate) fn kind(self) -> &'static Kind {
        self.header.kind()
    }

    /// The length of the record.
    #[inline(always)]
    pub(crate) fn words(self) -> usize {
        self.words
    }

    /// The narrowest that it is of, if any.
    #[inline(always)]
    pub(crate) fn form(self) -> Option<Form> {
        Form::ALL.into_iter().find(|&form| self.header.is_of(form))
    }

    /// # Safety
    /// The event has not been taken, nobody else uses it meanwhile, and the caller only looks at it.
    #[inline(always)]
    pub(crate) unsafe fn event(self) -> ManuallyDrop<Held<'a>> {
        // SAFETY: the handle is neither dropped nor taken from, so the record keeps its event.
        ManuallyDrop::new(unsafe { Held::new(self.place()) })
    }

    #[inline(always)]
    pub(crate) fn raw_shape(self) -> Option<RawShape> {
        // SAFETY: a raw record has this word after its envelope.
        (self.header.is_raw()).then(|| unsafe { self.body.cast::<RawShape>().read() })
    }

    #[inline(always)]
    pub(crate) fn scope(self) -> Option<ScopeId> {
        // SAFETY: the envelope ends where the body starts.
        unsafe { self.header.read_scope(self.body) }
    }

    /// The object that a typed event is aimed at, if its type says where that lies, and otherwise a null handle.
    #[inline(always)]
    pub(crate) fn shown_target(self) -> ObjectId {
        // SAFETY: a typed record's event is its body, and the raw kind shows no target.
        unsafe { self.kind().shown_target(self.body.cast()) }
    }

    /// Where the envelope starts.
    #[inline(always)]
    pub(super) fn envelope(self) -> *mut Word {
        self.body.wrapping_sub(self.header.envelope_words())
    }

    #[inline(always)]
    pub(super) fn place(self) -> Place {
        let raw = self.raw_shape();
        Place {
            kind: self.kind(),
            event: self.body.wrapping_add(raw.is_some().into()).cast(),
            raw,
        }
    }
}
