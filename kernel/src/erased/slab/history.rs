//! What a slab's entries were before they changed, for rolling back and for the running hash.
//!
//! While a slab has a history, each method that changes an entry first calls `keep`. That logs the entry once in a
//! *pass*, and a checkpoint ends a pass. So undoing the logs down to a checkpoint gives back each entry as it was then,
//! and with the shelves' own figures from then, the slab's invariants hold again. Only `peek_mut` goes unlogged, and
//! it reaches nothing but an `H`.

use std::any::{Any, TypeId};
use std::mem::MaybeUninit;

use fixedbitset::FixedBitSet;

use super::{Header, Key, NONE, PAGE_ENTRIES, Page, Slab, SlabEntry};
use crate::base::fault::contain;
use crate::base::platform::prefetch_both_ends;
use crate::base::undo::{Checkpoints, UndoLog, drop_copy};

/// How many records before its turn a rollback fetches an entry.
const UNDONE_AHEAD: usize = 24;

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

struct FormerEntry<H, T> {
    index: u32,
    header: Header<H>,
    /// There exactly if the header says so.
    value: Option<T>,
}

struct TypedLog<H, T> {
    formers: UndoLog<FormerEntry<H, T>>,
    /// Where the present pass began.
    pass_start: u64,
}

pub(super) trait ShelfLog<H>: Any + Send {
    /// False if the value's `clone` panicked.
    ///
    /// # Safety
    /// `page` is one of this shelf's, and nobody else is using the entry.
    unsafe fn keep(&mut self, page: Page, index: u32) -> bool;

    /// Returns the place of the next record.
    fn end_pass(&mut self, kept: &mut FixedBitSet) -> u64;

    /// # Safety
    /// `pages` are those of the slab that it has logged, which is borrowed exclusively.
    unsafe fn undo_from(&mut self, place: u64, pages: &[Page], keys: Option<&mut Vec<Key>>);

    fn forget_before(&mut self, place: u64);

    fn bytes(&self) -> usize;
}

/// For a shelf that is logged, the id of a type that no shelf holds.
pub(super) fn unless_logged(type_id: TypeId, is_logged: bool) -> TypeId {
    enum Logged {}
    if is_logged {
        TypeId::of::<Logged>()
    } else {
        type_id
    }
}

pub(super) type NewLog<H> = fn() -> Box<dyn ShelfLog<H>>;

pub(super) fn new_log<H: EntryMeta, T: Clone + Send + 'static>() -> Box<dyn ShelfLog<H>> {
    Box::new(TypedLog::<H, T> {
        formers: UndoLog::default(),
        pass_start: 0,
    })
}

impl<H: EntryMeta, T: Clone + Send + 'static> ShelfLog<H> for TypedLog<H, T> {
    unsafe fn keep(&mut self, page: Page, index: u32) -> bool {
        // SAFETY: the shelf's entries are of `T`, and every header of a page is initialised.
        let SlabEntry { header, value } = unsafe { &*page.typed_entry::<H, T>(index) };
        // SAFETY: the header says that the value is there.
        let value = header.is_full().then(|| unsafe { value.assume_init_ref() });
        let header = *header;
        contain(|| value.cloned())
            .map(|value| {
                self.formers.push(FormerEntry {
                    index,
                    header,
                    value,
                })
            })
            .is_ok()
    }

    fn end_pass(&mut self, kept: &mut FixedBitSet) -> u64 {
        (self.formers.since(self.pass_start)).for_each(|former| kept.remove(former.index as usize));
        self.pass_start = self.formers.end();
        self.pass_start
    }

    unsafe fn undo_from(&mut self, place: u64, pages: &[Page], mut keys: Option<&mut Vec<Key>>) {
        let entry_at =
            |index: u32| pages[(index / PAGE_ENTRIES) as usize].typed_entry::<H, T>(index);
        while let Some(FormerEntry {
            index,
            header,
            value,
        }) = self.formers.pop_from(place)
        {
            if let Some(later) = self.formers.behind_newest(UNDONE_AHEAD) {
                prefetch_both_ends(entry_at(later.index));
            }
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
        }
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
            self.log_entry(index);
        }
    }

    #[inline(always)]
    pub(super) fn needs_keeping(&self, index: u32) -> bool {
        self.history.as_ref().is_some_and(|history| {
            std::hint::cold_path();
            !history.kept.contains(index as usize)
        })
    }

    #[inline(never)]
    fn log_entry(&mut self, index: u32) {
        let (Some(page), Some(history)) = (self.page(index).copied(), &mut self.history) else {
            return;
        };
        if index as usize >= history.kept.len() {
            history.kept.grow(self.pages.len() * PAGE_ENTRIES as usize);
        }
        history.kept.insert(index as usize);
        // SAFETY: the log is that of the page's shelf, and `self` is borrowed exclusively.
        if !unsafe { history.logs[page.shelf as usize].keep(page, index) } {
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
            self.set_history(Some(Box::new(SlabHistory {
                logs: self.new_logs.iter().map(|new_log| new_log()).collect(),
                kept: FixedBitSet::new(),
                checkpoints: Checkpoints::default(),
            })));
        }
    }

    /// Returns the one that it had.
    fn set_history(&mut self, history: Option<Box<SlabHistory<H>>>) -> Option<Box<SlabHistory<H>>> {
        for shelf in &mut self.shelves {
            shelf.unlogged_type_id = unless_logged(shelf.type_id, history.is_some());
        }
        std::mem::replace(&mut self.history, history)
    }

    pub(crate) fn forget_history(&mut self) {
        if let Some(history) = self.set_history(None) {
            history.logs.into_iter().for_each(drop_copy);
        }
    }

    /// Shows `visit` each entry of a shelf that this pass has changed, as it was and as it is.
    #[inline(always)]
    pub(crate) fn each_change<'a, T: 'static, E>(
        &'a self,
        shelf: u32,
        mut visit: impl FnMut(Option<EntryView<'a, H, T>>, Option<EntryView<'a, H, T>>) -> Result<(), E>,
    ) -> Result<(), E> {
        let log = (self.history.as_ref()).and_then(|history| history.logs.get(shelf as usize));
        let Some(log) = log.and_then(|log| (&**log as &dyn Any).downcast_ref::<TypedLog<H, T>>())
        else {
            return Ok(());
        };
        log.formers.since(log.pass_start).try_for_each(|former| {
            let before =
                (former.value.as_ref()).map(|value| former.header.view(former.index, value));
            visit(before, self.view(former.index))
        })
    }

    /// The entries in use on a shelf of `T`.
    pub(crate) fn views<T: 'static>(
        &self,
        shelf: u32,
    ) -> impl Iterator<Item = EntryView<'_, H, T>> {
        (self.keys(move |other| other == shelf)).filter_map(|(key, _)| self.view(key.index()))
    }

    #[inline(always)]
    fn view<T: 'static>(&self, index: u32) -> Option<EntryView<'_, H, T>> {
        // SAFETY: the entry is of `T`, and its header is initialised.
        let SlabEntry { header, value } = unsafe { &*self.entry::<T>(index)? };
        // SAFETY: the header says that the value is there.
        (header.is_full()).then(|| header.view(index, unsafe { value.assume_init_ref() }))
    }

    pub(crate) fn end_pass(&mut self) {
        if let Some(history) = &mut self.history {
            (history.logs.iter_mut()).for_each(|log| _ = log.end_pass(&mut history.kept));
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
        for (shelf, log) in self.shelves.iter().zip(&mut history.logs) {
            then.shelves.push(ShelfThen {
                free: shelf.free,
                len: shelf.len,
                place: log.end_pass(&mut history.kept),
            });
        }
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
