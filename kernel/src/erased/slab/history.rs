//! What a slab's entries were before they changed, for rolling back and for the running hash.
//!
//! While a slab has a history, each method that changes an entry first calls `keep`. That logs the entry once in a
//! *pass*, and a checkpoint ends a pass. So undoing the logs down to a checkpoint gives back each entry as it was then,
//! and with the shelves' own figures from then, the slab's invariants hold again. Only `peek_mut` goes unlogged, and
//! it reaches nothing but an `H`.

use std::any::{Any, TypeId};
use std::mem::MaybeUninit;

use fixedbitset::FixedBitSet;

use super::mirroring::ChangedEntries;
use super::{Header, Key, NONE, PAGE_ENTRIES, Page, Slab, SlabEntry};
use crate::base::fault::contain;
use crate::base::platform::{prefetch, prefetch_both_ends};
use crate::base::undo::{Checkpoints, DIGESTED_AHEAD, UndoLog, drop_copy, insert_bit};

/// The most entries that are logged together. They stay in the fastest cache until their turns.
pub(crate) const KEPT_AT_ONCE: usize = 64;

/// What a slab keeps before each value.
pub(crate) trait EntryMeta: Copy + Default + Send + 'static {
    /// Without what `peek_mut` may have changed.
    fn as_rolled_back(self) -> Self {
        self
    }
}

/// An entry that is in use.
pub(crate) struct EntryView<'a, H, T> {
    pub(crate) key: Key,
    /// That of its spot.
    pub(crate) generation: u32,
    pub(crate) meta: H,
    pub(crate) value: &'a T,
}

impl<H: Copy> Header<H> {
    #[inline(always)]
    fn view<'a, T>(&self, index: u32, value: &'a T) -> EntryView<'a, H, T> {
        EntryView {
            key: Key::new(index, self.link),
            generation: self.generation,
            meta: self.meta,
            value,
        }
    }
}

impl<H: Copy, T> SlabEntry<H, T> {
    #[inline(always)]
    fn value(&self) -> Option<&T> {
        // SAFETY: the header says that the value is there.
        (self.header.is_full()).then(|| unsafe { self.value.assume_init_ref() })
    }

    #[inline(always)]
    fn view(&self, index: u32) -> Option<EntryView<'_, H, T>> {
        Some(self.header.view(index, self.value()?))
    }
}

pub(super) struct LoggedEntry<H, T> {
    pub(super) index: u32,
    pub(super) header: Header<H>,
    /// There exactly if the header says so.
    pub(super) value: Option<T>,
}

impl<H: Copy, T: Clone> LoggedEntry<H, T> {
    /// # Safety
    /// The entry lies on a page of `T`, and nobody is changing it.
    #[inline(always)]
    unsafe fn of(pages: &[Page], index: u32) -> Self {
        let page = &pages[(index / PAGE_ENTRIES) as usize];
        // SAFETY: the entry is of `T`, and every header of a page is initialised.
        let entry = unsafe { &*page.typed_entry::<H, T>(index) };
        Self {
            // First, so that the header need not wait on the stack.
            value: entry.value().cloned(),
            index,
            header: entry.header,
        }
    }
}

/// A shelf of `T`, for reading.
pub(crate) struct ShelfView<'a, H, T> {
    shelf: u32,
    pages: &'a [Page],
    /// Those of this pass.
    formers: [&'a [LoggedEntry<H, T>]; 2],
}

impl<'a, H: Copy, T> ShelfView<'a, H, T> {
    /// Those in use.
    pub(crate) fn entries(self) -> impl Iterator<Item = EntryView<'a, H, T>> {
        let pages = (0..).zip(self.pages);
        (pages.filter(move |(_, page)| page.shelf == self.shelf)).flat_map(|(number, page)| {
            (number * PAGE_ENTRIES..(number + 1) * PAGE_ENTRIES)
                // SAFETY: the shelf's pages are of `T`, with initialised headers, and the slab is borrowed.
                .filter_map(|index| unsafe { &*page.typed_entry::<H, T>(index) }.view(index))
        })
    }

    /// Shows `visit` each entry that this pass has logged: as it was, with `true`, and as it is. It leaves out those not in use.
    #[inline(always)]
    pub(crate) fn each_change<E>(
        self,
        mut visit: impl FnMut(EntryView<'a, H, T>, bool) -> Result<(), E>,
    ) -> Result<(), E> {
        let entry_at =
            |index: u32| self.pages[(index / PAGE_ENTRIES) as usize].typed_entry::<H, T>(index);
        for run in self.formers {
            for (nth, former) in run.iter().enumerate() {
                if let Some(later) = run.get(nth + DIGESTED_AHEAD) {
                    prefetch(entry_at(later.index));
                }
                let (index, header) = (former.index, &former.header);
                if let Some(value) = &former.value {
                    visit(header.view(index, value), true)?;
                }
                // SAFETY: the entry was logged from a page of `T`, and no page goes before its records do.
                if let Some(now) = unsafe { &*entry_at(index) }.view(index) {
                    visit(now, false)?;
                }
            }
        }
        Ok(())
    }
}

struct TypedLog<H, T> {
    formers: UndoLog<LoggedEntry<H, T>>,
    /// Where the present pass began.
    pass_start: u64,
}

pub(super) trait ShelfLog<H>: Any + Send {
    /// False if a value's `clone` panicked.
    ///
    /// # Safety
    /// The entries lie on this log's shelf of the slab with these `pages`, and nobody else is using them.
    unsafe fn keep(&mut self, pages: &[Page], indexes: &[u32]) -> bool;

    /// Adds the entries that this pass has logged, as they are now. Runs the values' `clone`.
    ///
    /// # Safety
    /// `pages` are those of the slab that it has logged, and nobody is changing them.
    unsafe fn copy_changed(&self, pages: &[Page], to: &mut Option<Box<dyn ChangedEntries<H>>>);

    fn list_since(&self, place: u64, indexes: &mut Vec<u32>);

    /// Returns the place of the next record.
    fn end_pass(&mut self, kept: &mut FixedBitSet) -> u64;

    /// # Safety
    /// `pages` are those of the slab that it has logged, which is borrowed exclusively.
    unsafe fn undo_from(&mut self, place: u64, pages: &[Page], keys: Option<&mut Vec<Key>>);

    fn forget_before(&mut self, place: u64);

    fn bytes(&self) -> usize;
}

pub(super) type NewLog<H> = fn() -> Box<dyn ShelfLog<H>>;

pub(super) fn new_log<H: EntryMeta, T: Clone + Send + 'static>() -> Box<dyn ShelfLog<H>> {
    Box::new(TypedLog::<H, T> {
        formers: UndoLog::default(),
        pass_start: 0,
    })
}

impl<H: EntryMeta, T: Clone + Send + 'static> ShelfLog<H> for TypedLog<H, T> {
    unsafe fn keep(&mut self, pages: &[Page], indexes: &[u32]) -> bool {
        // SAFETY: the shelf's entries are of `T`.
        let formers = (indexes.iter()).map(|&index| unsafe { LoggedEntry::of(pages, index) });
        let is_kept = contain(|| self.formers.extend(formers)).is_ok();
        self.formers.prefetch_room(indexes.len());
        is_kept
    }

    unsafe fn copy_changed(&self, pages: &[Page], to: &mut Option<Box<dyn ChangedEntries<H>>>) {
        let to: &mut dyn Any =
            &mut **to.get_or_insert_with(|| Box::new(Vec::<LoggedEntry<H, T>>::new()));
        let to: &mut Vec<LoggedEntry<H, T>> = to.downcast_mut().expect("a shelf keeps its type");
        for run in self.formers.runs_since(self.pass_start) {
            // SAFETY: the entry was logged from a page of `T`, and no page goes before its records do.
            to.extend((run.iter()).map(|former| unsafe { LoggedEntry::of(pages, former.index) }));
        }
    }

    fn list_since(&self, place: u64, indexes: &mut Vec<u32>) {
        indexes.extend(self.formers.since(place).map(|former| former.index));
    }

    fn end_pass(&mut self, kept: &mut FixedBitSet) -> u64 {
        // Clearing all is quicker than finding a few in each line.
        match self.formers.end() - self.pass_start > (kept.len() / 128) as u64 {
            true => kept.clear(),
            false => (self.formers.since(self.pass_start))
                .for_each(|former| kept.remove(former.index as usize)),
        }
        self.pass_start = self.formers.end();
        self.pass_start
    }

    unsafe fn undo_from(&mut self, place: u64, pages: &[Page], mut keys: Option<&mut Vec<Key>>) {
        let entry_at =
            |index: u32| pages[(index / PAGE_ENTRIES) as usize].typed_entry::<H, T>(index);
        self.formers.undo_from(
            place,
            #[inline(always)]
            |former, later| {
                if let Some(later) = later {
                    prefetch_both_ends(entry_at(later.index));
                }
                let (index, header, value) = (former.index, former.header, former.value.take());
                // SAFETY: the entry was logged from a page of `T`, and no page goes before its records do.
                let entry = unsafe { &mut *entry_at(index) };
                // SAFETY: the header says that the value is there, and is replaced before anything can panic.
                let undone =
                    (entry.header.is_full()).then(|| unsafe { entry.value.assume_init_read() });
                entry.value = value.map_or(MaybeUninit::uninit(), MaybeUninit::new);
                entry.header = header;
                entry.header.meta = header.meta.as_rolled_back();
                drop_copy(undone);
                if let Some(keys) = keys.as_mut().filter(|_| header.is_full()) {
                    keys.push(Key::new(index, header.link));
                }
            },
        );
        self.pass_start = self.formers.end();
    }

    fn forget_before(&mut self, place: u64) {
        self.formers.forget_before(place.min(self.pass_start));
    }

    fn bytes(&self) -> usize {
        self.formers.bytes()
    }
}

#[derive(Clone, Copy)]
struct ShelfThen {
    free: u32,
    len: u32,
    place: u64,
}

#[derive(Default)]
struct SlabThen {
    pages: usize,
    len: usize,
    shelves: Vec<ShelfThen>,
}

pub(super) struct SlabHistory<H> {
    /// By shelf.
    pub(super) logs: Vec<Box<dyn ShelfLog<H>>>,
    /// The entries that this pass has logged.
    kept: FixedBitSet,
    checkpoints: Checkpoints<SlabThen>,
}

impl<H: EntryMeta> Slab<H> {
    /// Call it before an entry changes.
    #[inline(always)]
    pub(crate) fn keep(&mut self, index: u32) {
        if self.needs_keeping(index) {
            self.keep_one(index);
        }
    }

    #[inline(never)]
    fn keep_one(&mut self, index: u32) {
        let (Some(shelf), Some(history)) = (self.shelf_of(index), &mut self.history) else {
            return;
        };
        history.kept.grow(self.pages.len() * PAGE_ENTRIES as usize);
        history.kept.insert(index as usize);
        // SAFETY: the log is that of the entry's shelf, and `self` is borrowed exclusively.
        if !unsafe { history.logs[shelf as usize].keep(&self.pages, &[index]) } {
            self.forget_history();
        }
    }

    #[inline(always)]
    pub(crate) fn needs_keeping(&self, index: u32) -> bool {
        self.history.as_ref().is_some_and(|history| {
            std::hint::cold_path();
            !history.kept.contains(index as usize)
        })
    }

    /// Among many entries, that bit is a cache miss of its own.
    #[inline(always)]
    pub(super) fn prefetch_whether_kept(&self, index: u32) {
        if let Some(history) = &self.history {
            std::hint::cold_path();
            let words = history.kept.as_slice().as_ptr();
            prefetch(words.wrapping_add((index / usize::BITS) as usize));
        }
    }

    /// Like a `keep` for the first entry, and for those after it while they lie on its shelf, up to [`KEPT_AT_ONCE`]. It
    /// does no harm to an entry that then stays as it is.
    #[inline(never)]
    pub(crate) fn keep_some(&mut self, indexes: impl Iterator<Item = u32>) {
        let (pages, mut indexes) = (&self.pages[..], indexes.peekable());
        let shelf_of = |index: u32| Some(pages.get((index / PAGE_ENTRIES) as usize)?.shelf);
        let first_shelf = indexes.peek().and_then(|&first| shelf_of(first));
        let (Some(shelf), Some(history)) = (first_shelf, &mut self.history) else {
            return;
        };
        history.kept.grow(pages.len() * PAGE_ENTRIES as usize);
        let (mut unkept, mut len, kept) = ([0; KEPT_AT_ONCE], 0, history.kept.as_mut_slice());
        for index in indexes.take(KEPT_AT_ONCE) {
            match pages.get((index / PAGE_ENTRIES) as usize) {
                Some(page) if page.shelf == shelf => prefetch(page.entry::<H>(index)),
                _ => break,
            }
            unkept[len % KEPT_AT_ONCE] = index;
            if insert_bit(kept, index as usize) {
                len += 1;
            }
        }
        // SAFETY: the log is that of the entries' shelf, and `self` is borrowed exclusively.
        if !unsafe { history.logs[shelf as usize].keep(pages, &unkept[..len]) } {
            self.forget_history();
        }
    }

    /// A panic in a value's `clone` ends it.
    #[inline(always)]
    pub(crate) fn has_history(&self) -> bool {
        self.history.is_some()
    }

    pub(crate) fn start_history(&mut self) {
        if self.history.is_none() {
            self.history = Some(Box::new(SlabHistory {
                logs: self.new_logs.iter().map(|new_log| new_log()).collect(),
                kept: FixedBitSet::new(),
                checkpoints: Checkpoints::default(),
            }));
            self.end_pass();
        }
    }

    pub(crate) fn forget_history(&mut self) {
        self.shelves
            .iter_mut()
            .for_each(|shelf| shelf.unready = NONE);
        if let Some(history) = self.history.take() {
            history.logs.into_iter().for_each(drop_copy);
        }
    }

    /// Panics unless the shelf is of `T`.
    pub(crate) fn view<T: 'static>(&self, shelf: u32) -> ShelfView<'_, H, T> {
        assert!(self.shelves[shelf as usize].type_id == TypeId::of::<T>());
        let log = (self.history.as_ref()).map(|history| &*history.logs[shelf as usize] as &dyn Any);
        let log = log.and_then(|log| log.downcast_ref::<TypedLog<H, T>>());
        ShelfView {
            shelf,
            pages: &self.pages,
            formers: log.map_or([&[], &[]], |log| log.formers.runs_since(log.pass_start)),
        }
    }

    pub(crate) fn end_pass(&mut self) {
        if let Some(history) = &mut self.history {
            for (shelf, log) in self.shelves.iter_mut().zip(&mut history.logs) {
                log.end_pass(&mut history.kept);
                shelf.unready = shelf.free;
            }
        }
    }

    /// Also ends the pass.
    pub(crate) fn checkpoint(&mut self) {
        let Some(history) = &mut self.history else {
            return;
        };
        let then = history.checkpoints.add();
        then.pages = self.pages.len();
        then.len = self.len;
        then.shelves.clear();
        for (shelf, log) in self.shelves.iter_mut().zip(&mut history.logs) {
            shelf.unready = shelf.free;
            then.shelves.push(ShelfThen {
                free: shelf.free,
                len: shelf.len,
                place: log.end_pass(&mut history.kept),
            });
        }
    }

    /// Lists the entries that a rollback would undo. Returns false if it would take pages away too, or cannot be done.
    pub(crate) fn list_changed_since(&self, newer: usize, indexes: &mut Vec<u32>) -> bool {
        let then = (self.history.as_ref()).and_then(|it| it.checkpoints.before(newer));
        let Some((history, then)) = self.history.as_ref().zip(then) else {
            return false;
        };
        for (log, shelf) in history.logs.iter().zip(&then.shelves) {
            log.list_since(shelf.place, indexes);
        }
        then.pages == self.pages.len()
    }

    /// `keys` gets those of the entries that come back.
    pub(crate) fn roll_back(&mut self, newer: usize, mut keys: Option<&mut Vec<Key>>) {
        self.end_pass();
        let Some(history) = &mut self.history else {
            return;
        };
        let Some(then) = history.checkpoints.back_to(newer) else {
            return;
        };
        let added_since = ShelfThen {
            free: NONE,
            len: 0,
            place: 0,
        };
        for (number, (shelf, log)) in self.shelves.iter_mut().zip(&mut history.logs).enumerate() {
            let then = then.shelves.get(number).unwrap_or(&added_since);
            // SAFETY: the log is this slab's own.
            unsafe { log.undo_from(then.place, &self.pages, keys.as_deref_mut()) };
            shelf.free = then.free;
            shelf.unready = then.free;
            shelf.len = then.len;
        }
        self.len = then.len;
        // Their entries are blank again. The next pages get their numbers, and so give the keys that they would have.
        self.spare_pages.extend(self.pages.drain(then.pages..));
    }

    pub(crate) fn keep_newest(&mut self, checkpoints: usize) {
        let Some(history) = &mut self.history else {
            return;
        };
        let oldest = history.checkpoints.keep_newest(checkpoints);
        for (shelf, log) in history.logs.iter_mut().enumerate() {
            let place_in = |then: &SlabThen| then.shelves.get(shelf).map_or(0, |then| then.place);
            log.forget_before(oldest.map_or(u64::MAX, place_in));
        }
    }

    pub(crate) fn history_bytes(&self) -> usize {
        let logs = self.history.iter().flat_map(|history| &history.logs);
        logs.map(|log| log.bytes()).sum()
    }
}
