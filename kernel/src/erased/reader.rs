//! Reading records, each exactly once.

use std::mem::ManuallyDrop;
use std::ptr;

use super::header::{Form, Header};
use super::{Content, Held, Kind, Records, Run, Scout, Sighting, Span, Word};
use crate::base::fault::contain;
use crate::base::platform::prefetch;
use crate::event::Event;
use crate::event::envelope::{Envelope, Receiver};

/// How far ahead to fetch records, which are usually in another core's cache.
pub(super) const PREFETCH_WORDS: usize = 128;

/// Takes records off the front of a ring or a queue.
pub(crate) struct Reader<'a> {
    span: Span,
    end: u64,
    /// The owner's read position. It follows every move, so leaking the reader is harmless.
    position: &'a mut u64,
}

impl<'a> Reader<'a> {
    /// # Safety
    /// For `'a`, the words of `span` up to `end` are whole records that only this reader touches.
    /// The owner treats those before `position` as gone, and `span` starts at `position`.
    #[inline]
    pub(crate) unsafe fn new(span: Span, position: &'a mut u64, end: u64) -> Self {
        Self {
            span,
            end,
            position,
        }
    }

    /// The kind of the next record.
    #[inline(always)]
    pub(crate) fn peek(&self) -> Option<&'static Kind> {
        self.header().map(Header::kind)
    }

    /// The same, if it is typed and has no envelope.
    #[inline(always)]
    pub(crate) fn peek_bare(&self) -> Option<&'static Kind> {
        self.header().filter(|it| it.is_bare()).map(Header::kind)
    }

    #[inline(always)]
    fn header(&self) -> Option<Header> {
        // SAFETY: a record lies at any position before `end`.
        (self.span.position != self.end).then(|| unsafe { header_of(self.span.record()) })
    }

    /// A scout that starts at the next record.
    #[inline(always)]
    pub(crate) fn scout(&self) -> Scout<'a> {
        // SAFETY: for `'a` only this reader touches the records, and it moves none.
        unsafe { Scout::new(self.span, self.end) }
    }

    /// A copy of the next event, if it is an `E` with no envelope.
    #[inline]
    pub(crate) fn peek_copy<E: Event + Copy>(&self) -> Option<E> {
        // SAFETY: the record holds an `E`, and `E` may be copied.
        (self.peek_bare()?.is::<E>()).then(|| unsafe { event_of(self.span.record()) })
    }

    /// The next event, if it is an `E` with no envelope.
    #[inline(always)]
    pub(crate) fn take<E: Event>(&mut self) -> Option<E> {
        self.peek_bare()?.is::<E>().then(|| {
            let record = self.pass(Kind::of::<E>().record_words());
            // SAFETY: the record holds an `E`, and passing it made that ours.
            unsafe { event_of(record) }
        })
    }

    /// Hands the next event to `work`, and drops whatever is then left of it.
    #[inline(always)]
    pub(crate) fn open<R>(
        &mut self,
        work: impl FnOnce(&Envelope<'_>, &mut Held<'_>) -> R,
    ) -> Option<R> {
        let record = self.scout().next()?;
        self.pass(record.words());
        // SAFETY: passing the record made it ours, and it stays in place while the reader is borrowed.
        Some(unsafe { open_record(record, |envelope, mut event| work(envelope, &mut event)) })
    }

    /// Hands events to `each` until it returns false, a record is of another form, or a ring wraps. Unless the form is
    /// `Addressed`, it also stops before a record for which `prepare` returns `None`.
    ///
    /// `prepare` sees each record before the one in front of it is handed over, and its result goes with that record. What
    /// `each` leaves of an event is forgotten, not dropped.
    #[inline(always)]
    pub(crate) fn take_prepared<P>(
        &mut self,
        form: Form,
        prepare: impl Fn(Sighting<'a>) -> Option<P>,
        mut each: impl FnMut(Option<P>, &Envelope<'_>, &mut Held<'_>) -> bool,
    ) {
        /// Moves the reader once, as the loop ends or unwinds.
        struct Passed<'r, 'a>(&'r mut Reader<'a>, *mut Word);

        impl Drop for Passed<'_, '_> {
            #[inline(always)]
            fn drop(&mut self) {
                self.0
                    .pass((self.1.addr() - self.0.span.record().addr()) / size_of::<Word>());
            }
        }

        let mut scout = self.scout();
        let mut passed = Passed(self, scout.next);
        // Not `and_then`, which would keep `prepare` from being inlined twice.
        macro_rules! prepare_next {
            () => {
                match scout.next_of(form) {
                    Some(record) => prepare(record),
                    None => None,
                }
            };
        }
        let mut next = prepare_next!();
        while next.is_some() || form == Form::Addressed && scout.next != passed.1 {
            let prepared = next;
            // SAFETY: the scout has found a record of that form there. Reading it again is quicker than keeping it.
            let record = unsafe { Sighting::of_form(passed.1, form) };
            passed.1 = scout.next;
            next = prepare_next!();
            // SAFETY: passing the record made it ours, and it stays in place while the reader is borrowed.
            let wants_more = unsafe {
                open_record(
                    record,
                    #[inline(always)]
                    |envelope, event| each(prepared, envelope, &mut ManuallyDrop::new(event)),
                )
            };
            if !wants_more {
                return;
            }
        }
    }

    /// Whether the next so many records have one header.
    #[inline]
    pub(crate) fn starts_with_streak(&self, records: u64) -> bool {
        let (mut scout, first) = (self.scout(), self.header());
        (0..records).all(|_| {
            scout
                .next()
                .is_some_and(|record| Some(record.header) == first)
        })
    }

    /// Lends `work` the leading events as a run, `limit` at most, if they need no dropping and have no envelope.
    /// What it leaves stays in the reader. Returns what `work` does, or zero.
    ///
    /// This compares headers, not types. One type's `Kind` may stand at several addresses, so a run can end early.
    #[inline]
    pub(crate) fn lend_run(&mut self, limit: u64, work: impl FnOnce(&mut Run<'_>) -> u64) -> u64 {
        let Some(kind) = self.peek_bare().filter(|kind| !kind.owns_data()) else {
            return 0;
        };
        let (first, stride, start) = (self.span.record(), kind.record_words(), self.span.position);
        let reach = (self.end - start).min(self.span.words_to_wrap()) as usize;
        let (reach, mut words) = (reach.min((limit as usize).saturating_mul(stride)), 0);
        // SAFETY: only records of this length have been passed, so one starts here, before `end` and the wrap.
        while words < reach && unsafe { header_of(first.add(words)) } == Header::bare(kind) {
            prefetch(first.wrapping_add(words + PREFETCH_WORDS));
            words += stride;
        }
        self.pass(words);
        // SAFETY: so many such records have been passed, which made their events ours.
        let mut run = unsafe { Run::new(kind, first.wrapping_add(1), stride, words / stride) };
        let outcome = work(&mut run);
        self.move_to(start + (words - run.extent_words()) as u64);
        outcome
    }

    /// Shows the events in order until `look` returns false, and takes none.
    pub(crate) fn look_ahead(&mut self, mut look: impl FnMut(Envelope<'_>, Content<'_>) -> bool) {
        let mut span = self.span;
        while span.position != self.end {
            // SAFETY: a record lies at any position before `end`. It has not been passed, and the borrow keeps it so.
            let wants_more = unsafe {
                let record = Sighting::at(span.record());
                span.pass(record.words());
                let mut envelope = Envelope::NONE;
                record
                    .header
                    .read_envelope(record.envelope(), &mut envelope);
                record.place().lend(|event| look(envelope, event))
            };
            if !wants_more {
                return;
            }
        }
    }

    /// Drops the next record. Returns whether there was one.
    pub(crate) fn discard(&mut self) -> bool {
        self.open(|_, _| ()).is_some()
    }

    /// The next record, ready to be moved elsewhere.
    pub(crate) fn first(&mut self) -> Front<'_, 'a> {
        let words = self.scout().next().map_or(0, Sighting::words);
        Front {
            reader: self,
            words,
        }
    }

    /// Drops every record, also those after one whose destructor panics.
    pub(crate) fn discard_all(&mut self) {
        while contain(|| while self.discard() {}).is_err() {}
    }

    /// The leading records that fit in `max_words` together, ready to be moved elsewhere.
    pub(crate) fn front(&mut self, max_words: usize) -> Front<'_, 'a> {
        let words = if self.end - self.span.position <= max_words as u64 {
            (self.end - self.span.position) as usize
        } else {
            let (mut span, mut words) = (self.span, 0);
            loop {
                // SAFETY: the records do not all fit, so one that does not is met before `end`.
                let next = unsafe { length_of(span.record()) };
                if words + next > max_words {
                    break words;
                }
                words += next;
                span.pass(next);
            }
        };
        Front {
            reader: self,
            words,
        }
    }

    /// The leading records that are plain data, ready to be copied elsewhere and still be read here.
    #[inline]
    pub(crate) fn plain_front(&self) -> Plain<'_> {
        let (mut span, mut count) = (self.span, 0);
        let plain_words = |span: &Span| {
            // SAFETY: a record lies at any position before `end`.
            let header =
                (span.position != self.end).then(|| unsafe { header_of(span.record()) })?;
            (header.kind().is_plain && !header.has_errand())
                .then(|| header.kind().record_words() + header.envelope_words())
        };
        while let Some(words) = plain_words(&span) {
            // While the lengths are equal, the next record's address waits for no load.
            while plain_words(&span) == Some(words) {
                prefetch(span.pass(words).wrapping_add(PREFETCH_WORDS));
                count += 1;
            }
        }
        Plain {
            start: &self.span,
            words: (span.position - self.span.position) as usize,
            count,
        }
    }

    /// Lends `work` a reader that the compiler can keep in registers, and catches up with it after,
    /// also when `work` panics.
    #[inline(always)]
    pub(super) fn with_local(&mut self, work: impl FnOnce(&mut Reader<'_>)) {
        struct CatchUp<'r, 'a> {
            reader: &'r mut Reader<'a>,
            position: u64,
        }

        impl Drop for CatchUp<'_, '_> {
            #[inline(always)]
            fn drop(&mut self) {
                self.reader.move_to(self.position);
            }
        }

        let (span, end) = (self.span, self.end);
        let mut catch_up = CatchUp {
            reader: self,
            position: span.position,
        };
        work(&mut Reader {
            span,
            end,
            position: &mut catch_up.position,
        });
    }

    #[inline(always)]
    fn move_to(&mut self, position: u64) {
        self.span.position = position;
        *self.position = position;
    }

    #[inline(always)]
    pub(super) fn pass(&mut self, words: usize) -> *mut Word {
        let record = self.span.pass(words);
        prefetch(record.wrapping_add(PREFETCH_WORDS));
        *self.position = self.span.position;
        record
    }
}

impl Span {
    /// Where the first record that reaches `position` ends.
    ///
    /// # Safety
    /// The span starts at a record, and records that nobody changes follow up to `position` at least.
    pub(crate) unsafe fn end_of_records(mut self, position: u64) -> u64 {
        while self.position < position {
            // SAFETY: a record lies here, since whole records were passed.
            self.pass(unsafe { length_of(self.record()) });
        }
        self.position
    }
}

/// Records of `Copy` types at the front of a reader.
pub(crate) struct Plain<'r> {
    start: &'r Span,
    words: usize,
    count: u64,
}

impl Plain<'_> {
    pub(crate) fn count(&self) -> u64 {
        self.count
    }
}

// SAFETY: `words` ends between two records, which the borrow keeps in place, and `Copy` types have
// nothing to give up.
unsafe impl Records for Plain<'_> {
    fn words(&self) -> usize {
        self.words
    }

    fn owns_data(&self) -> bool {
        false
    }

    unsafe fn copy_to(&self, span: &mut Span) {
        // SAFETY: the source is whole records, and the caller made room for them.
        unsafe { copy_records(*self.start, span, self.words) };
    }

    fn disown(&mut self) {}
}

/// Whole records at the front of a reader.
pub(crate) struct Front<'r, 'a> {
    reader: &'r mut Reader<'a>,
    words: usize,
}

// SAFETY: `words` ends between two of the reader's records, and `disown` passes exactly those.
unsafe impl Records for Front<'_, '_> {
    fn words(&self) -> usize {
        self.words
    }

    fn owns_data(&self) -> bool {
        true
    }

    unsafe fn copy_to(&self, span: &mut Span) {
        // SAFETY: the source is whole records, and the caller made room for them.
        unsafe { copy_records(self.reader.span, span, self.words) };
    }

    fn disown(&mut self) {
        self.reader.pass(std::mem::take(&mut self.words));
    }
}

/// Hands `work` a record's envelope and event, and then drops the envelope.
///
/// # Safety
/// The caller gives up the record, which stays in place meanwhile.
#[inline(always)]
unsafe fn open_record<R>(
    record: Sighting<'_>,
    work: impl FnOnce(&Envelope<'_>, Held<'_>) -> R,
) -> R {
    struct OwnReceiver(*mut Receiver);

    impl Drop for OwnReceiver {
        #[inline(always)]
        fn drop(&mut self) {
            // SAFETY: its record has been given up, and the envelope that borrowed it is gone.
            unsafe { self.0.drop_in_place() };
        }
    }

    let _receiver = record
        .header
        .has_receiver()
        .then(|| OwnReceiver(record.envelope().cast()));
    let mut envelope = Envelope::NONE;
    // SAFETY: the record is ours, and its header describes it.
    let event = unsafe {
        record
            .header
            .read_envelope(record.envelope(), &mut envelope);
        Held::new(record.place())
    };
    work(&envelope, event)
}

/// # Safety
/// `from` holds whole records of `words` words, and `to` has room for them elsewhere.
pub(super) unsafe fn copy_records(mut from: Span, to: &mut Span, words: usize) {
    let end = from.position + words as u64;
    while from.position != end {
        let left = (end - from.position) as usize;
        let to_wrap = from.words_to_wrap().min(to.words_to_wrap());
        // SAFETY: `from` is at a record, and the records that start before a wrap are contiguous on both sides.
        unsafe {
            let mut run = if left as u64 <= to_wrap { left } else { 0 };
            while run < left && (run as u64) < to_wrap {
                run += length_of(from.record().add(run));
            }
            ptr::copy_nonoverlapping(from.pass(run), to.pass(run), run);
        }
    }
}

/// # Safety
/// `record` is the start of a record.
#[inline(always)]
unsafe fn header_of(record: *const Word) -> Header {
    // SAFETY: every record starts with its header.
    unsafe { record.cast::<Header>().read() }
}

/// # Safety
/// `record` is the start of a record.
#[inline]
unsafe fn length_of(record: *mut Word) -> usize {
    // SAFETY: the caller vouches for the record.
    unsafe { Sighting::at(record) }.words()
}

/// # Safety
/// `record` holds an `E` and no envelope, and the caller owns it or may copy it.
#[inline(always)]
unsafe fn event_of<E>(record: *const Word) -> E {
    // SAFETY: the event follows the header.
    unsafe { record.add(1).cast::<E>().read_unaligned() }
}
