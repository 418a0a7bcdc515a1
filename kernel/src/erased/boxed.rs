//! One event whose type is forgotten, in memory of its own.

use std::cell::UnsafeCell;
use std::mem::{ManuallyDrop, MaybeUninit};

use super::held::Place;
use super::records::copy_bytes;
use super::{Column, Content, Held, Kind, WORD_BYTES, Word};

const INLINE_WORDS: usize = 8;

/// Owns one typed event, which lies inline if it is small.
pub(crate) struct Boxed(Storage);

enum Storage {
    /// In a cell, since an event can change through a shared reference.
    Inline(&'static Kind, UnsafeCell<MaybeUninit<[Word; INLINE_WORDS]>>),
    Apart(Column),
    Empty,
}

impl Boxed {
    /// Takes the event. `None` if that is raw, or has gone.
    #[inline(always)]
    pub(crate) fn new(event: &mut Held<'_>) -> Option<Self> {
        let kind = event.raw_shape().is_none().then(|| event.kind())?;
        if kind.event_words > INLINE_WORDS || kind.layout.align() > WORD_BYTES {
            let mut column = Column::new(kind);
            column.reserve(1);
            return column
                .push_held(event)
                .then(|| Self(Storage::Apart(column)));
        }
        let (place, words) = (event.give_up()?, UnsafeCell::new(MaybeUninit::uninit()));
        // SAFETY: the event fits, and has been given up.
        unsafe { copy_bytes(place.event, words.get().cast(), kind.layout.size()) };
        Some(Self(Storage::Inline(kind, words)))
    }

    /// `None` once the event has gone.
    #[inline(always)]
    pub(crate) fn get(&self) -> Option<Content<'_>> {
        match &self.0 {
            Storage::Inline(kind, words) => {
                // SAFETY: the event is alive and aligned, and borrowed with `self`.
                Some(unsafe { Place::typed(kind, words.get().cast()).content() })
            }
            Storage::Apart(column) => column.iter().next(),
            Storage::Empty => None,
        }
    }

    /// Hands the event to `work`, and is empty afterwards.
    #[inline(always)]
    pub(crate) fn open<R>(&mut self, work: impl FnOnce(&mut Held<'_>) -> R) -> Option<R> {
        match std::mem::replace(&mut self.0, Storage::Empty) {
            Storage::Inline(kind, words) => {
                // SAFETY: the event has left `self`, and its words drop nothing.
                let mut event = unsafe { Held::new(Place::typed(kind, words.get().cast())) };
                Some(work(&mut event))
            }
            Storage::Apart(mut column) => column.pop().as_mut().map(work),
            Storage::Empty => None,
        }
    }

    /// Frees any memory, and does not drop the event.
    #[inline(always)]
    pub(crate) fn forget(&mut self) {
        if let Storage::Apart(column) = &mut self.0 {
            let _ = ManuallyDrop::new(column.pop());
        }
        self.0 = Storage::Empty;
    }
}

impl Drop for Boxed {
    #[inline]
    fn drop(&mut self) {
        self.open(|_| ());
    }
}
