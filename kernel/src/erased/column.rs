//! A `Vec<E>` whose `E` is forgotten, so that filling it takes no call that depends on the type.

use std::alloc::{self, Layout};
use std::any::TypeId;
use std::{mem, ptr, slice};

use super::held::Place;
use super::records::copy_bytes;
use super::{Content, Held, Kind, Reader, Run};
use crate::base::fault::contain;
use crate::base::object_id::ObjectId;
use crate::base::platform::prefetch;
use crate::event::Event;

/// Owns events of one Rust type, side by side and aligned.
pub(crate) struct Column {
    /// A copy of `kind.type_id`, which saves a load.
    type_id: TypeId,
    /// An allocation for `capacity` events, unless that is no bytes. The first `len` are alive.
    start: *mut u8,
    len: usize,
    /// `push_in_room` fills the column up to this length, which is within the capacity.
    room: usize,
    capacity: usize,
    kind: &'static Kind,
}

// SAFETY: a column is a `Vec` of events, and events are `Send`.
unsafe impl Send for Column {}

impl Column {
    pub(crate) fn new(kind: &'static Kind) -> Self {
        Self {
            type_id: kind.type_id,
            start: ptr::without_provenance_mut(kind.layout.align()),
            len: 0,
            room: 0,
            capacity: 0,
            kind,
        }
    }

    #[inline(always)]
    pub(crate) fn kind(&self) -> &'static Kind {
        self.kind
    }

    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    fn holds<E: Event>(&self) -> bool {
        self.type_id == TypeId::of::<E>()
    }

    /// It is empty if the column is of another type.
    #[inline(always)]
    pub(crate) fn as_slice<E: Event>(&self) -> &[E] {
        match self.holds::<E>() {
            // SAFETY: so many living `E`s lie there.
            true => unsafe { slice::from_raw_parts(self.start.cast(), self.len) },
            false => &[],
        }
    }

    #[inline(always)]
    pub(crate) fn iter(&self) -> impl Iterator<Item = Content<'_>> {
        // SAFETY: each is alive and aligned, and borrowed with `self`.
        (0..self.len).map(|index| unsafe { self.place(index).content() })
    }

    /// Lets `push_in_room` fill the column up to `len`, as far as that needs no growing.
    pub(crate) fn set_room(&mut self, len: usize) {
        self.room = len.min(self.capacity);
    }

    /// Adds an event. Hands it back if the column is of another type, or has used up its room.
    #[inline(always)]
    pub(crate) fn push_in_room<E: Event>(&mut self, event: E) -> Result<(), E> {
        let index = self.len;
        if index >= self.room || !self.holds::<E>() {
            return Err(event);
        }
        // SAFETY: this is a column of `E`s, with room at `index`.
        unsafe { self.start.cast::<E>().add(index).write(event) };
        self.len = index + 1;
        Ok(())
    }

    /// Takes the event, and returns true, if it is of the column's type.
    #[inline(always)]
    pub(crate) fn push_held(&mut self, event: &mut Held<'_>) -> bool {
        let is_alike = event.kind().type_id == self.type_id && event.raw_shape().is_none();
        let place = is_alike.then(|| event.give_up()).flatten();
        // SAFETY: it is of the column's type, and has been given up.
        (place.map(|place| unsafe { self.append(place.event, place.size_bytes()) })).is_some()
    }

    /// Takes all the run's events, if they are of the column's type.
    pub(crate) fn extend(&mut self, run: &mut Run<'_>) {
        if run.kind().type_id != self.type_id {
            return;
        }
        let size_bytes = self.kind.layout.size();
        self.reserve(run.len);
        if run.stride_words * super::WORD_BYTES == size_bytes {
            let (to, len) = (self.place(self.len).event, mem::take(&mut run.len));
            // SAFETY: the events lie side by side, the run has given them up, and there is room.
            unsafe { ptr::copy_nonoverlapping(run.next.cast(), to, len * size_bytes) };
            self.len += len;
        }
        while let Some(event) = run.pass() {
            // SAFETY: it is of the column's type, and passing it gave it up.
            unsafe { self.append(event, size_bytes) };
        }
    }

    /// Moves the reader's leading events that have no envelope, `limit` at most, each into the column that
    /// `column_of` picks from `columns`, until it picks none. Returns how many. `fetch` gets each one's target, or a null
    /// handle.
    #[inline(always)]
    pub(crate) fn gather<C>(
        reader: &mut Reader<'_>,
        limit: u64,
        fetch: impl Fn(ObjectId),
        columns: &mut C,
        column_of: impl for<'c> Fn(&'c mut C, &Kind) -> Option<&'c mut Column>,
    ) -> u64 {
        let mut moved = 0;
        reader.with_local(|reader| {
            while moved < limit
                && let Some(kind) = reader.peek_bare()
                && let Some(column) = column_of(columns, kind)
                && (ptr::eq(column.kind, kind) || column.adopt(kind))
            {
                // Constant sizes for the usual events, so that the next record's address does not
                // have to wait for this one's size to load.
                let mut copy = |bytes, words| {
                    let event = reader.pass(words).wrapping_add(1);
                    // SAFETY: the record holds an event of the column's type, and passing it made that ours.
                    unsafe {
                        column.append(event.cast(), bytes);
                        fetch(kind.shown_target(event.cast()));
                    }
                };
                // Tested first, since the `match` compiles to an indirect jump.
                if kind.layout.size() == 16 {
                    copy(16, 3);
                } else {
                    match kind.layout.size() {
                        8 => copy(8, 2),
                        24 => copy(24, 4),
                        32 => copy(32, 5),
                        bytes => copy(bytes, kind.record_words()),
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

    #[inline]
    pub(crate) fn pop(&mut self) -> Option<Held<'_>> {
        self.len = self.len.checked_sub(1)?;
        // SAFETY: the column no longer counts this event, and the borrow keeps it from being written over.
        Some(unsafe { Held::new(self.place(self.len)) })
    }

    /// Removes all events. If they own anything, `dispose` gets each, in order.
    #[inline]
    pub(crate) fn clear(&mut self, mut dispose: impl FnMut(&mut Held<'_>)) {
        let len = mem::take(&mut self.len);
        if self.kind.owns_data() {
            // SAFETY: the column no longer counts these events, and each is given up once.
            (0..len).for_each(|index| dispose(&mut unsafe { Held::new(self.place(index)) }));
        }
    }

    /// Gives `dispose` each event that `is_removed`, and closes the gaps. If either panics, the later events are forgotten.
    #[inline(always)]
    pub(crate) fn remove_where<C>(
        &mut self,
        shared: &mut C,
        is_removed: impl Fn(&C, Content<'_>) -> bool,
        dispose: impl Fn(&mut C, &mut Held<'_>),
    ) {
        let (len, mut start) = (mem::take(&mut self.len), 0);
        while start < len {
            // SAFETY: the events from `start` on are alive, and the column does not count them. Those before `end` move to
            // the first places that it does not count, and the one at `end` is given up.
            unsafe {
                let end =
                    (start..len).find(|&index| is_removed(shared, self.place(index).content()));
                let kept = end.unwrap_or(len) - start;
                if start > self.len {
                    let (from, to) = (self.place(start), self.place(self.len));
                    ptr::copy(from.event, to.event, kept * from.size_bytes());
                }
                self.len += kept;
                if let Some(end) = end {
                    dispose(shared, &mut Held::new(self.place(end)));
                }
                start += kept + 1;
            }
        }
    }

    /// Empties the column, so that its events can be taken in any order. `is_left` is only scratch memory.
    pub(crate) fn loosen<'a>(&'a mut self, is_left: &'a mut Vec<bool>) -> Loose<'a> {
        is_left.clear();
        is_left.resize(mem::take(&mut self.len), true);
        Loose(self, is_left)
    }

    /// Makes room for so many more events.
    #[inline(always)]
    pub(crate) fn reserve(&mut self, more: usize) {
        if more > self.capacity - self.len {
            self.grow(more);
        }
    }

    #[inline(always)]
    fn place(&self, index: usize) -> Place {
        let event = self.start.wrapping_add(index * self.kind.layout.size());
        Place::typed(self.kind, event)
    }

    /// # Safety
    /// `event` holds one of the column's type, which has that size, and the caller gives it up.
    #[inline(always)]
    unsafe fn append(&mut self, event: *const u8, size_bytes: usize) {
        self.reserve(1);
        let to = self.start.wrapping_add(self.len * size_bytes);
        prefetch(to.wrapping_add(64));
        self.len += 1;
        // SAFETY: there is room for it now.
        unsafe { copy_bytes(event, to, size_bytes) };
    }

    fn layout(&self, capacity: usize) -> Layout {
        let (size, align) = (self.kind.layout.size(), self.kind.layout.align());
        Layout::from_size_align(size.saturating_mul(capacity), align)
            .expect("a column fits the address space")
    }

    #[cold]
    #[inline(never)]
    fn grow(&mut self, more: usize) {
        // Not by doubling: columns of a power-of-two size, filled side by side, fight over the same
        // few cache sets.
        let spare = if self.len == 0 { 0 } else { self.len / 2 + 9 };
        let capacity = (self
            .len
            .checked_add(more)
            .and_then(|len| len.checked_add(spare)))
        .expect("a column's length fits a word");
        let (old, new) = (self.layout(self.capacity), self.layout(capacity));
        // SAFETY: `start` has the layout `old` unless that is empty, and `new` is not empty where it is used.
        let start = unsafe {
            match (old.size(), new.size()) {
                (_, 0) => self.start,
                (0, _) => alloc::alloc(new),
                _ => alloc::realloc(self.start, old, new.size()),
            }
        };
        if start.is_null() {
            alloc::handle_alloc_error(new);
        }
        self.start = start;
        self.capacity = capacity;
    }
}

impl Drop for Column {
    fn drop(&mut self) {
        // One by one, since a second panic in one drop would abort. Each has been printed.
        self.clear(|event| {
            let _ = contain(|| event.clear());
        });
        let layout = self.layout(self.capacity);
        if layout.size() > 0 {
            // SAFETY: `grow` allocated it with this layout.
            unsafe { alloc::dealloc(self.start, layout) };
        }
    }
}

/// The events that a column held. Those that are not taken are forgotten.
pub(crate) struct Loose<'a>(&'a mut Column, &'a mut [bool]);

impl Loose<'_> {
    #[inline]
    pub(crate) fn take(&mut self, index: usize) -> Option<Held<'_>> {
        let is_left = mem::take(self.1.get_mut(index)?);
        // SAFETY: the column no longer counts this event, and the flag gives it up once.
        is_left.then(|| unsafe { Held::new(self.0.place(index)) })
    }
}
