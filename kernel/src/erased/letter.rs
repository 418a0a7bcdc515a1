//! Writing a record whose type is forgotten, or that has an envelope.

use super::header::Header;
use super::held::Place;
use super::records::copy_bytes;
use super::{Content, Raw, RawShape, Records, Span, WORD_BYTES};
use crate::event::envelope::Envelope;

/// An envelope and an event, whose bits are about to become a record.
pub(crate) struct Letter<'a> {
    envelope: Envelope<'a>,
    place: Place,
}

impl<'a> Letter<'a> {
    /// # Safety
    /// If this is disowned, the caller neither uses nor drops the event or the receiver again.
    #[inline(always)]
    pub(crate) unsafe fn new(envelope: Envelope<'a>, event: Content<'a>) -> Self {
        // SAFETY: the event is alive for `'a`, and the caller vouches for the rest.
        unsafe { Self::at(envelope, event.0) }
    }

    /// # Safety
    /// That of `new`, and the event is alive for `'a`.
    #[inline(always)]
    pub(super) unsafe fn at(envelope: Envelope<'a>, place: Place) -> Self {
        Self { envelope, place }
    }

    /// It leaves out any receiver.
    #[inline(always)]
    pub(crate) fn raw(envelope: Envelope<'a>, event: Raw<'a>) -> Self {
        let envelope = Envelope {
            receiver: None,
            ..envelope
        };
        // SAFETY: bytes may be copied, and there is no receiver.
        unsafe { Self::new(envelope, event.into()) }
    }

    #[inline(always)]
    fn header(&self) -> Header {
        Header::new(self.place.kind, &self.envelope, self.place.raw.is_some())
    }
}

/// The words after a raw record's envelope.
#[inline(always)]
pub(super) fn raw_words(shape: RawShape) -> usize {
    (shape.size_bytes() + 2 * WORD_BYTES - 1) / WORD_BYTES
}

// SAFETY: the header describes what follows it, by the same sizes that `words` adds up. Whoever made the letter
// gives up what was copied.
unsafe impl Records for Letter<'_> {
    #[inline(always)]
    fn words(&self) -> usize {
        let Place { kind, raw, .. } = self.place;
        1 + self.header().envelope_words() + raw.map_or(kind.event_words, raw_words)
    }

    #[inline(always)]
    fn owns_data(&self) -> bool {
        self.place.kind.owns_data() || self.envelope.owns_data()
    }

    #[inline(always)]
    unsafe fn copy_to(&self, span: &mut Span) {
        let (header, record) = (self.header(), span.pass(self.words()));
        // SAFETY: the caller made room for the header, the envelope and the event.
        unsafe {
            record.cast::<Header>().write(header);
            header.write_envelope(&self.envelope, record.add(1));
            let mut body = record.add(1 + header.envelope_words());
            if let Some(shape) = self.place.raw {
                body.cast::<RawShape>().write(shape);
                body = body.add(1);
            }
            copy_bytes(self.place.event, body.cast(), self.place.size_bytes());
        }
    }

    #[inline(always)]
    fn disown(&mut self) {}
}

// SAFETY: it is written as a letter with no envelope.
unsafe impl Records for Raw<'_> {
    #[inline(always)]
    fn words(&self) -> usize {
        Letter::raw(Envelope::NONE, *self).words()
    }

    #[inline(always)]
    fn owns_data(&self) -> bool {
        false
    }

    #[inline(always)]
    unsafe fn copy_to(&self, span: &mut Span) {
        // SAFETY: the caller made room for that letter's words.
        unsafe { Letter::raw(Envelope::NONE, *self).copy_to(span) };
    }

    #[inline(always)]
    fn disown(&mut self) {}
}
