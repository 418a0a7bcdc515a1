//! Writing records: the memory that holds them, and the things that can become them.

use std::mem::{MaybeUninit, needs_drop};
use std::ptr::{self, NonNull};

use super::Kind;
use super::header::Header;
use crate::base::platform::prefetch_for_writing;
use crate::event::Event;

/// The unit of storage. It may hold padding or part of a pointer, so it is never read as a number.
#[derive(Clone, Copy)]
#[repr(C, align(8))]
pub(crate) struct Word(MaybeUninit<[u8; WORD_BYTES]>);

pub(crate) const WORD_BYTES: usize = 8;

/// Up to this many bytes are copied with no call.
pub(crate) const SMALL_BYTES: usize = 32;

/// An allocation of words, reached only through raw pointers.
pub(crate) struct Words(NonNull<[MaybeUninit<Word>]>);

// SAFETY: this only owns memory. The records put in it are all `Send`, as `Event` demands.
unsafe impl Send for Words {}
// SAFETY: `&Words` gives out nothing but a raw pointer.
unsafe impl Sync for Words {}

impl Words {
    pub(crate) fn new(len: usize) -> Self {
        Self(NonNull::from(Box::leak(Box::new_uninit_slice(len))))
    }

    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    /// The words from `position` on, where positions map to indexes through `mask`.
    #[inline(always)]
    pub(crate) fn span(&self, mask: u64, position: u64) -> Span {
        Span {
            base: self.0.as_ptr().cast(),
            mask,
            position,
        }
    }

    /// The words as the positions from `start` on.
    #[inline(always)]
    pub(crate) fn lap(&self, start: u64) -> Lap {
        Lap(self.0.as_ptr().cast::<Word>().wrapping_sub(start as usize))
    }
}

/// Where position zero would lie, for positions that do not wrap.
#[derive(Clone, Copy)]
pub(crate) struct Lap(*mut Word);

// SAFETY: it is only an address, and whoever writes through it vouches for the room.
unsafe impl Send for Lap {}
// SAFETY: as for `Send`.
unsafe impl Sync for Lap {}

impl Lap {
    #[inline(always)]
    pub(crate) fn span(self, position: u64) -> Span {
        Span {
            base: self.0,
            mask: u64::MAX,
            position,
        }
    }
}

impl Drop for Words {
    fn drop(&mut self) {
        // SAFETY: the pointer came from the box that `new` leaked.
        drop(unsafe { Box::from_raw(self.0.as_ptr()) });
    }
}

/// A place in a ring or a queue. A record starts at `position & mask` and is always contiguous.
#[derive(Clone, Copy)]
pub(crate) struct Span {
    base: *mut Word,
    mask: u64,
    pub(super) position: u64,
}

impl Span {
    #[inline(always)]
    pub(super) fn record(&self) -> *mut Word {
        self.base.wrapping_add((self.position & self.mask) as usize)
    }

    /// How many words lie before the point where positions wrap.
    #[inline]
    pub(super) fn words_to_wrap(&self) -> u64 {
        (self.mask - (self.position & self.mask)).saturating_add(1)
    }

    /// Starts to take over the cache line of this place, which is about to be written.
    #[inline(always)]
    pub(crate) fn fetch_for_writing(&self) {
        prefetch_for_writing(self.record());
    }

    /// Whether the next `words` words lie before the point where positions wrap.
    #[inline]
    pub(super) fn is_straight(&self, words: usize) -> bool {
        (self.position & self.mask) + words as u64 <= self.mask
    }

    /// Passes over the next record and returns where it starts.
    #[inline(always)]
    pub(super) fn pass(&mut self, words: usize) -> *mut Word {
        let record = self.record();
        self.position += words as u64;
        record
    }

    /// # Safety
    /// The span has room for an `E` record.
    #[inline(always)]
    unsafe fn put<E: Event>(&mut self, event: &E) {
        let record = self.pass(Kind::of::<E>().record_words());
        // SAFETY: the caller vouches for the room; a copy of bytes needs no alignment.
        unsafe {
            record.cast::<Header>().write(Header::bare(Kind::of::<E>()));
            let bytes = ptr::from_ref(event).cast::<u8>();
            ptr::copy_nonoverlapping(bytes, record.add(1).cast(), size_of::<E>());
        }
    }
}

/// Events that can move into a ring or a queue, all or none.
///
/// A move has two halves, so that a push can still be refused after the bytes are copied.
///
/// # Safety
/// `copy_to` writes exactly `words` words, which are whole, valid records unless the value came from the unsafe
/// [`Alike::headless`](super::Alike::headless); `owns_data` is true if any
/// of them needs dropping; after `disown` the source neither uses nor drops what was copied.
pub(crate) unsafe trait Records {
    fn words(&self) -> usize;

    fn owns_data(&self) -> bool;

    /// # Safety
    /// `span` has room for `words` words that nobody else touches. The copies may be used only if
    /// `disown` is the next call.
    unsafe fn copy_to(&self, span: &mut Span);

    fn disown(&mut self);
}

/// A single event as it is, even if it is a wrapper. It is empty once that has moved.
pub(crate) struct One<E>(Option<E>);

impl<E> One<E> {
    #[inline(always)]
    pub(crate) fn new(event: E) -> Self {
        Self(Some(event))
    }

    #[inline(always)]
    pub(crate) fn get_mut(&mut self) -> Option<&mut E> {
        self.0.as_mut()
    }

    #[inline(always)]
    pub(crate) fn get(&self) -> Option<&E> {
        self.0.as_ref()
    }

    /// The event, after a refusal.
    #[inline(always)]
    pub(crate) fn into_refused(self) -> E {
        self.0.expect("a refused event stays with its sender")
    }
}

// SAFETY: one `E` record is written while there is an event, and `disown` forgets that event.
unsafe impl<E: Event> Records for One<E> {
    #[inline(always)]
    fn words(&self) -> usize {
        self.0
            .as_ref()
            .map_or(0, |_| Kind::of::<E>().record_words())
    }

    #[inline(always)]
    fn owns_data(&self) -> bool {
        needs_drop::<E>()
    }

    #[inline(always)]
    unsafe fn copy_to(&self, span: &mut Span) {
        if let Some(event) = &self.0 {
            // SAFETY: the caller made room for `words`.
            unsafe { span.put(event) };
        }
    }

    #[inline(always)]
    fn disown(&mut self) {
        // SAFETY: `self.0` is a valid place. The old value is overwritten unread, since the other
        // side may already have freed what it points to.
        unsafe { ptr::write(&mut self.0, None) };
    }
}

/// Calling `memcpy` would cost more than a small event's whole push.
///
/// # Safety
/// That of [`ptr::copy_nonoverlapping`].
#[inline(always)]
pub(super) unsafe fn copy_bytes(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: each copy lies within the first `len` bytes of both. Those of a pair may overlap.
    unsafe {
        let copy = |at: usize, bytes| ptr::copy_nonoverlapping(from.add(at), to.add(at), bytes);
        if let 8..=16 = len {
            return (copy(0, 8), copy(len - 8, 8)).0;
        }
        // Not that they are rare, but the commonest sizes then take no jump.
        std::hint::cold_path();
        match len {
            17..=SMALL_BYTES => (copy(0, 16), copy(len - 16, 16)).0,
            4..8 => (copy(0, 4), copy(len - 4, 4)).0,
            1..4 => (copy(0, 1), copy(len / 2, 1), copy(len - 1, 1)).0,
            0 => {}
            _ => copy(0, len),
        }
    }
}

/// Records whose push stops for a call between copying and publishing.
#[cfg(test)]
pub(crate) struct PausedPush<R, F>(pub(crate) R, pub(crate) F);

#[cfg(test)]
// SAFETY: everything is passed on to records that keep the contract.
unsafe impl<R: Records, T, F: Fn() -> T> Records for PausedPush<R, F> {
    fn words(&self) -> usize {
        self.0.words()
    }

    fn owns_data(&self) -> bool {
        self.0.owns_data()
    }

    unsafe fn copy_to(&self, span: &mut Span) {
        // SAFETY: the caller made room for these very records.
        unsafe { self.0.copy_to(span) };
        self.1();
    }

    fn disown(&mut self) {
        self.0.disown();
    }
}
