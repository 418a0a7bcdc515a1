//! Reading records, each exactly once.

use std::any::TypeId;
use std::mem::MaybeUninit;
use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::{ptr, slice};

use super::{Kind, Raw, Records, Scout, Span, Word};
use crate::base::platform::prefetch;
use crate::event::Event;

/// How far ahead to fetch records, which are usually in another core's cache.
pub(super) const PREFETCH_WORDS: usize = 128;

/// How many raw records are prepared together. More would be wasted when a listener stops an event, and
/// fewer would not overlap their loads.
const RAW_ROUND: usize = 16;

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
        // SAFETY: a record lies at any position before `end`.
        (self.span.position != self.end).then(|| unsafe { kind_of(self.span.record()) })
    }

    /// A scout that starts at the next record.
    #[inline(always)]
    pub(crate) fn scout(&self) -> Scout<'a> {
        // SAFETY: for `'a` only this reader touches the records, and a reader never writes to them.
        unsafe { Scout::new(self.span, self.end) }
    }

    /// The next event without its heading, if it is an `E`.
    #[inline(always)]
    pub(crate) fn take_content<E: Event>(&mut self) -> Option<E> {
        let kind = self
            .peek()
            .filter(|kind| kind.content_type == TypeId::of::<E>())?;
        let record = self.pass(kind.record_words);
        // SAFETY: the record holds an `E` at that offset, and passing it made that ours. A heading needs no drop.
        Some(unsafe { event_of(record.byte_add(kind.content_offset)) })
    }

    /// A copy of the next event, if it is an `E`.
    #[inline]
    pub(crate) fn peek_copy<E: Event + Copy>(&self) -> Option<E> {
        // SAFETY: the record holds an `E`, and `E` may be copied.
        (self.peek()?.is::<E>()).then(|| unsafe { event_of(self.span.record()) })
    }

    /// The next event, if it is an `E`.
    #[inline(always)]
    pub(crate) fn take<E: Event>(&mut self) -> Option<E> {
        self.peek()?.is::<E>().then(|| {
            let record = self.pass(Kind::of::<E>().record_words);
            // SAFETY: the record holds an `E`, and passing it made that ours.
            unsafe { event_of(record) }
        })
    }

    /// Hands over events while they are of type `E` and `each` wants more.
    ///
    /// After the first it compares addresses, not types. One type's `Kind` may stand at several
    /// addresses, so the run can end early.
    #[inline(always)]
    pub(crate) fn take_run<E: Event>(&mut self, mut each: impl FnMut(E) -> ControlFlow<()>) {
        let Some(kind) = self.peek().filter(|kind| kind.is::<E>()) else {
            return;
        };
        self.with_local(
            #[inline(always)]
            |reader| loop {
                let record = reader.pass(Kind::of::<E>().record_words);
                prefetch(record.wrapping_add(PREFETCH_WORDS));
                // SAFETY: the record holds an `E`, and passing it made that ours.
                let flow = each(unsafe { event_of(record) });
                if flow.is_break() || !reader.peek().is_some_and(|next| ptr::eq(next, kind)) {
                    return;
                }
            },
        );
    }

    /// The next event, if it is raw.
    #[inline(always)]
    pub(crate) fn take_raw(&mut self) -> Option<Raw<'_>> {
        self.peek()?.is_raw().then(|| {
            // SAFETY: a raw record has this second word, and that many initialised bytes after it.
            // They stay in place while the reader is borrowed.
            unsafe {
                let [type_index, len] = raw_header(self.span.record());
                let record = self.pass(Raw::record_words(len as usize));
                prefetch(record.wrapping_add(PREFETCH_WORDS));
                Raw::parse(
                    type_index,
                    slice::from_raw_parts(record.add(2).cast(), len as usize),
                )
            }
        })
    }

    /// Takes up to `limit` raw records, a few in each round, and returns how many.
    ///
    /// First `prepare` sees the type index and bytes of each record of the round. A scoped record has the flag
    /// in its index. If `prepare` returns `None`, the run ends before that record. Then `each` gets the
    /// prepared records. If it returns false, the run ends after that record.
    #[inline(always)]
    pub(crate) fn take_raw_run<P: Copy>(
        &mut self,
        limit: u64,
        mut prepare: impl FnMut(usize, &[u8]) -> Option<P>,
        mut each: impl FnMut(P, &[u8]) -> bool,
    ) -> u64 {
        let (mut round, mut taken) = ([MaybeUninit::<(P, &[u8], u64)>::uninit(); RAW_ROUND], 0);
        loop {
            let (mut ahead, mut ready) = (self.span, 0);
            let room = (limit - taken).min(RAW_ROUND as u64) as usize;
            while ready < room && ahead.position != self.end {
                let record = ahead.record();
                // SAFETY: a record lies at any position before `end`, and the rest is as in `take_raw`.
                let (type_index, bytes) = unsafe {
                    if !kind_of(record).is_raw() {
                        break;
                    }
                    let [type_index, len] = raw_header(record);
                    (
                        type_index,
                        slice::from_raw_parts(record.add(2).cast(), len as usize),
                    )
                };
                let Some(prepared) = prepare(type_index as usize, bytes) else {
                    break;
                };
                prefetch(
                    ahead
                        .pass(Raw::record_words(bytes.len()))
                        .wrapping_add(PREFETCH_WORDS),
                );
                round[ready].write((prepared, bytes, ahead.position));
                ready += 1;
            }
            // SAFETY: that many have been written.
            let ready = unsafe { round[..ready].assume_init_ref() };
            // Bytes are never dropped, so passing them can wait.
            let last = ready
                .iter()
                .position(|&(prepared, bytes, _)| !each(prepared, bytes));
            let done = last.map_or(ready, |last| &ready[..=last]);
            if let Some(&(.., position)) = done.last() {
                self.move_to(position);
            }
            taken += done.len() as u64;
            if last.is_some() || done.len() < RAW_ROUND {
                return taken;
            }
        }
    }

    /// Drops the next record. Returns whether there was one.
    pub(crate) fn discard(&mut self) -> bool {
        let Some(kind) = self.peek() else {
            return false;
        };
        // SAFETY: there is a record, `kind` describes it, and passing it makes its event ours.
        unsafe {
            let record = self.pass(length_of(self.span.record()));
            if let Some(drop) = kind.drop {
                drop(record.add(1).cast());
            }
        }
        true
    }

    /// Drops every record, also those after one whose destructor panics.
    pub(crate) fn discard_all(&mut self) {
        while catch_unwind(AssertUnwindSafe(|| while self.discard() {})).is_err() {}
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
        let plain_at = |span: &Span| {
            // SAFETY: a record lies at any position before `end`.
            let kind = (span.position != self.end).then(|| unsafe { kind_of(span.record()) });
            kind.filter(|kind| kind.is_plain)
        };
        while let Some(&Kind { record_words, .. }) = plain_at(&span) {
            // While the lengths are equal, the next record's address waits for no load.
            while plain_at(&span).is_some_and(|kind| kind.record_words == record_words) {
                prefetch(span.pass(record_words).wrapping_add(PREFETCH_WORDS));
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

/// # Safety
/// `from` holds whole records of `words` words, and `to` has room for them elsewhere.
pub(super) unsafe fn copy_records(mut from: Span, to: &mut Span, words: usize) {
    let end = from.position + words as u64;
    // Record by record until neither side has a wrap ahead, then the rest at once.
    while from.position != end {
        let left = (end - from.position) as usize;
        // SAFETY: `from` is at a record, and both sides are contiguous for `run` words.
        unsafe {
            let straight = from.is_straight(left) && to.is_straight(left);
            let run = if straight {
                left
            } else {
                length_of(from.record())
            };
            ptr::copy_nonoverlapping(from.pass(run), to.pass(run), run);
        }
    }
}

/// # Safety
/// `record` is the start of a record.
#[inline(always)]
pub(super) unsafe fn kind_of(record: *const Word) -> &'static Kind {
    // SAFETY: every record starts with its kind.
    unsafe { record.cast::<&Kind>().read() }
}

/// # Safety
/// `record` is the start of a record.
#[inline]
unsafe fn length_of(record: *const Word) -> usize {
    // SAFETY: the caller vouches for the record, and a length of zero marks it as raw.
    unsafe {
        match kind_of(record).record_words {
            0 => Raw::record_words(raw_header(record)[1] as usize),
            words => words,
        }
    }
}

/// # Safety
/// `record` is the start of a raw record.
#[inline(always)]
unsafe fn raw_header(record: *const Word) -> [u32; 2] {
    // SAFETY: this is the second word of every raw record.
    unsafe { record.add(1).cast::<[u32; 2]>().read() }
}

/// # Safety
/// `record` holds an `E` that the caller owns or may copy.
#[inline(always)]
unsafe fn event_of<E>(record: *const Word) -> E {
    // SAFETY: the event follows the header.
    unsafe { record.add(1).cast::<E>().read_unaligned() }
}
