//! A `Vec<E>` whose `E` is forgotten, so that filling it takes no call that depends on the type.

use std::any::TypeId;
use std::mem::{self, ManuallyDrop};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;

use super::reader::PREFETCH_WORDS;
use super::records::copy_bytes;
use super::{Kind, Reader};
use crate::base::platform::prefetch;
use crate::event::Event;

/// The raw parts of a `Vec`, counted in elements.
struct VecParts {
    start: *mut u8,
    len: usize,
    capacity: usize,
}

impl VecParts {
    fn of<T>(vec: Vec<T>) -> Self {
        let mut vec = ManuallyDrop::new(vec);
        Self {
            start: vec.as_mut_ptr().cast(),
            len: vec.len(),
            capacity: vec.capacity(),
        }
    }

    /// Puts `with` in place of the vector, and returns the old vector.
    ///
    /// # Safety
    /// These are the parts of a `Vec<T>`.
    unsafe fn replace<T>(&mut self, with: Vec<T>) -> Vec<T> {
        let old = mem::replace(self, Self::of(with));
        // SAFETY: the caller vouches for the type, and `self` no longer refers to these parts.
        unsafe { Vec::from_raw_parts(old.start.cast(), old.len, old.capacity) }
    }

    /// # Safety
    /// These are the parts of a `Vec<T>`.
    unsafe fn grow<T>(&mut self) {
        // SAFETY: the caller vouches for the type.
        let mut vec = unsafe { self.replace(Vec::<T>::new()) };
        // Not by doubling: columns of a power-of-two size, filled side by side, fight over the same
        // few cache sets.
        vec.reserve_exact(vec.len() / 2 + 10);
        *self = Self::of(vec);
    }

    /// # Safety
    /// These are the parts of a `Vec<T>`.
    unsafe fn free<T>(&mut self) {
        // SAFETY: the caller vouches for the type.
        let events = unsafe { self.replace(Vec::<T>::new()) };
        // One by one, since a second panic in one drop would abort. Each has been printed.
        (events.into_iter()).for_each(|event| _ = catch_unwind(AssertUnwindSafe(|| drop(event))));
    }
}

/// [`VecParts::grow`] and [`VecParts::free`], for one type.
struct Resizing {
    grow: unsafe fn(&mut VecParts),
    free: unsafe fn(&mut VecParts),
}

/// The events of one batched type that wait for delivery.
pub(crate) struct Column {
    kind: &'static Kind,
    /// A copy of `kind.type_id`, which saves a load.
    type_id: TypeId,
    /// Always the parts of a `Vec` of the type that `kind` describes.
    parts: VecParts,
    /// For that type too.
    resizing: &'static Resizing,
}

// SAFETY: a column is a `Vec` of events, and events are `Send`.
unsafe impl Send for Column {}

impl Column {
    pub(crate) fn new<E: Event>() -> Self {
        Self {
            kind: Kind::of::<E>(),
            type_id: TypeId::of::<E>(),
            parts: VecParts::of(Vec::<E>::new()),
            resizing: &Resizing {
                grow: VecParts::grow::<E>,
                free: VecParts::free::<E>,
            },
        }
    }

    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        self.parts.len
    }

    #[inline(always)]
    fn holds<E: Event>(&self) -> bool {
        self.type_id == TypeId::of::<E>()
    }

    /// Adds an event, or hands it back if the column is of another type.
    #[inline(always)]
    pub(crate) fn push<E: Event>(&mut self, event: E) -> Result<(), E> {
        if !self.holds::<E>() {
            return Err(event);
        }
        let index = self.append();
        // SAFETY: this is a `Vec<E>`, and `append` made room at `index`.
        unsafe { self.parts.start.cast::<E>().add(index).write(event) };
        Ok(())
    }

    /// Like `push`, but also hands the event back if the column would have to grow.
    #[inline(always)]
    pub(crate) fn push_in_place<E: Event>(&mut self, event: E) -> Result<(), E> {
        match self.parts.len == self.parts.capacity {
            true => Err(event),
            false => self.push(event),
        }
    }

    /// Moves the reader's leading events, `limit` at most, each into the column that `column_of`
    /// picks from `columns`, until it picks none. Returns how many.
    #[inline(always)]
    pub(crate) fn gather<C: ?Sized>(
        reader: &mut Reader<'_>,
        limit: u64,
        columns: &mut C,
        column_of: impl for<'c> Fn(&'c mut C, &Kind) -> Option<&'c mut Column>,
    ) -> u64 {
        let mut moved = 0;
        reader.with_local(|reader| {
            while moved < limit
                && let Some(kind) = reader.peek()
                && let Some(column) = column_of(columns, kind)
                && (ptr::eq(column.kind, kind) || column.adopt(kind))
            {
                let index = column.append();
                // Constant sizes for the usual events, so that the next record's address does not
                // have to wait for this one's size to load.
                let mut copy = |bytes: usize, words| {
                    let (record, place) = (
                        reader.pass(words),
                        column.parts.start.wrapping_add(index * bytes),
                    );
                    prefetch(record.wrapping_add(PREFETCH_WORDS));
                    prefetch(place.wrapping_add(64));
                    // SAFETY: the record holds an event of the column's type, which passing it made
                    // ours, and `append` made room at `index`.
                    unsafe { copy_bytes(record.add(1).cast(), place, bytes) };
                };
                // Tested first, since the `match` compiles to an indirect jump.
                if kind.size_bytes == 16 {
                    copy(16, 3);
                } else {
                    match kind.size_bytes {
                        8 => copy(8, 2),
                        24 => copy(24, 4),
                        32 => copy(32, 5),
                        bytes => copy(bytes, kind.record_words),
                    }
                }
                moved += 1;
            }
        });
        moved
    }

    /// One type's `Kind` may stand at several addresses. This switches to the one in use.
    #[cold]
    fn adopt(&mut self, kind: &'static Kind) -> bool {
        let is_same_type = self.type_id == kind.type_id;
        if is_same_type {
            self.kind = kind;
        }
        is_same_type
    }

    /// Swaps the events with those in `vec`. Does nothing if the column is of another type.
    pub(crate) fn swap<E: Event>(&mut self, vec: &mut Vec<E>) {
        if self.holds::<E>() {
            // SAFETY: this is a `Vec<E>`.
            *vec = unsafe { self.parts.replace(mem::take(vec)) };
        }
    }

    /// Counts one more element and returns its index, which the caller fills before anything else.
    #[inline(always)]
    fn append(&mut self) -> usize {
        let index = self.parts.len;
        if index == self.parts.capacity {
            self.grow();
        }
        self.parts.len = index + 1;
        index
    }

    #[cold]
    #[inline(never)]
    fn grow(&mut self) {
        // SAFETY: `resizing` is for the vector's type.
        unsafe { (self.resizing.grow)(&mut self.parts) };
    }
}

impl Drop for Column {
    fn drop(&mut self) {
        // SAFETY: `resizing` is for the vector's type.
        unsafe { (self.resizing.free)(&mut self.parts) };
    }
}
