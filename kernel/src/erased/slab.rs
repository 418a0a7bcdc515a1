//! A generational slab for values of many types, each stored inline behind a header of type `H`.
//!
//! Values of one type share a *shelf*, which grows by pages that never move. A key's upper bits pick
//! the page, so the header is found without knowing the type, and shares its cache line with the
//! value.
//!
//! ```text
//! entry  | H | generation: odd while in use | link | value |
//! link   in use: the generation of its key, less one while the value is lent
//!        free: the next free index, NONE, or BLANK if it is on no list
//! ```
//!
//! An entry's [`Key`] lasts as long as it does. Its [`Spot`], which holds the present generation, can
//! be renewed, which spends all copies of it without finding them.
//!
//! Every header of a page is initialised, and a value is there exactly when its generation and link are both odd.

mod copying;
mod history;
mod mirroring;

use std::alloc::Layout;
use std::any::TypeId;
use std::mem::{MaybeUninit, needs_drop};
use std::ptr::NonNull;

pub(crate) use history::{EntryMeta, EntryView, KEPT_AT_ONCE, ShelfView};
use history::{NewLog, SlabHistory};
pub(crate) use mirroring::SlabChanges;

use super::key::{Key, Spot};
use crate::base::fault::contain;
use crate::base::platform::{Blocks, prefetch};

pub(crate) const PAGE_ENTRIES: u32 = 512;
/// Keeps all indexes below the two special links.
const MAX_PAGES: usize = (u32::MAX / PAGE_ENTRIES) as usize;
const CACHE_LINE_BYTES: usize = 64;
const MAX_LINES_FETCHED: usize = 8;

const BLANK: u32 = u32::MAX;
const NONE: u32 = u32::MAX - 1;
/// An entry is retired at this generation, so that no key comes back to life. Only renewed spots go higher.
const LAST_GENERATION: u32 = 1 << 31;

#[derive(Clone, Copy)]
struct Header<H> {
    meta: H,
    generation: u32,
    link: u32,
}

impl<H> Header<H> {
    #[inline(always)]
    fn is_used(&self) -> bool {
        self.generation % 2 == 1
    }

    /// Not in use, and neither blank nor retired.
    fn is_free(&self) -> bool {
        !self.is_used() && self.generation < LAST_GENERATION
    }

    fn is_blank(&self) -> bool {
        !self.is_used() && self.link == BLANK
    }

    #[inline(always)]
    fn is_full(&self) -> bool {
        self.generation & self.link & 1 == 1
    }

    #[inline(always)]
    fn is_full_at(&self, Spot(spot): Spot) -> bool {
        self.generation == spot.generation() && self.is_full()
    }

    #[inline(always)]
    fn has_key(&self, key: Key) -> bool {
        (self.link | 1 == key.generation()) & self.is_used()
    }

    #[inline(always)]
    fn has_lent(&self, key: Key) -> bool {
        // Only while the value is lent is an entry in use with an even link.
        (self.link ^ key.generation() == 1) & (self.generation & key.generation() & 1 == 1)
    }

    #[inline(always)]
    fn has_spot(&self, Spot(spot): Spot) -> bool {
        (self.generation == spot.generation()) & (spot.generation() % 2 == 1)
    }
}

#[repr(C)]
struct SlabEntry<H, T> {
    header: Header<H>,
    value: MaybeUninit<T>,
}

struct Shelf {
    type_id: TypeId,
    free: u32,
    /// Where on the free list an insertion needs preparing: at its end, or with a history at the first entry that this pass
    /// may not have logged. Those before that were freed in this pass.
    unready: u32,
    /// In a mirror, the original's `free`.
    mirrored_free: Option<u32>,
    /// Its entries in use.
    len: u32,
    /// Drops the value of the entry at an address.
    drop: Option<unsafe fn(*mut u8)>,
    clone_page: unsafe fn(Page, Page),
    needs_care: bool,
    page_layout: Layout,
}

#[derive(Clone, Copy)]
struct Page {
    start: NonNull<u8>,
    stride_bytes: u32,
    shelf: u32,
    /// Its shelf's, at hand for each access to a value.
    type_id: TypeId,
}

impl Page {
    #[inline(always)]
    fn entry<H>(self, index: u32) -> *mut Header<H> {
        let offset = (index % PAGE_ENTRIES) as usize * self.stride_bytes as usize;
        self.start.as_ptr().wrapping_add(offset).cast()
    }

    /// The same for a page of `T`, whose stride is then a constant.
    #[inline(always)]
    fn typed_entry<H, T>(self, index: u32) -> *mut SlabEntry<H, T> {
        let start = self.start.as_ptr().cast::<SlabEntry<H, T>>();
        start.wrapping_add((index % PAGE_ENTRIES) as usize)
    }
}

pub(crate) struct Slab<H> {
    pages: Vec<Page>,
    /// Where the pages lie.
    memory: Blocks,
    shelves: Vec<Shelf>,
    /// The entries in use.
    len: usize,
    /// The generation of a new page's entries.
    pub(crate) first_generation: u32,
    /// There while changes are logged.
    history: Option<Box<SlabHistory<H>>>,
    /// By shelf.
    new_logs: Vec<NewLog<H>>,
    /// Those that a rollback has taken back.
    spare_pages: Vec<Page>,
}

// SAFETY: the slab owns its pages, and `add_shelf` admits only values that are `Send`.
unsafe impl<H: Send> Send for Slab<H> {}

impl<H: EntryMeta> Slab<H> {
    pub(crate) fn new() -> Self {
        let (pages, shelves) = Default::default();
        Self {
            pages,
            shelves,
            memory: Blocks::default(),
            len: 0,
            first_generation: 0,
            history: None,
            new_logs: Vec::new(),
            spare_pages: Vec::new(),
        }
    }

    /// Adds a shelf, numbered from zero. The caller limits the size of `T`.
    pub(crate) fn add_shelf<T: Clone + Send + 'static>(&mut self, needs_care: bool) {
        let page_layout = Layout::array::<SlabEntry<H, T>>(PAGE_ENTRIES as usize)
            .and_then(|layout| layout.align_to(CACHE_LINE_BYTES))
            .ok()
            .filter(|page| u32::try_from(page.size()).is_ok())
            .expect("a page is smaller than 4 GiB");
        self.shelves.push(Shelf {
            type_id: TypeId::of::<T>(),
            free: NONE,
            unready: NONE,
            mirrored_free: None,
            len: 0,
            drop: needs_drop::<T>().then_some(drop_value::<H, T>),
            clone_page: copying::clone_page::<H, T>,
            needs_care: needs_care || needs_drop::<T>(),
            page_layout,
        });
        self.new_logs.push(history::new_log::<H, T>);
        if let Some(history) = &mut self.history {
            history.logs.push(history::new_log::<H, T>());
        }
    }

    /// Returns `None` if there is no such shelf of `T`, or the indexes have run out.
    #[inline(always)]
    pub(crate) fn insert<T: 'static>(&mut self, shelf: u32, meta: H, value: T) -> Option<Key> {
        let mut held =
            (self.shelves.get_mut(shelf as usize)).filter(|it| it.type_id == TypeId::of::<T>())?;
        if held.free == held.unready {
            std::hint::cold_path();
            self.prepare_insert(shelf)?;
            held = &mut self.shelves[shelf as usize];
        }
        let index = held.free;
        let page = self.pages.get((index / PAGE_ENTRIES) as usize)?;
        let entry = page.typed_entry::<H, T>(index);
        // SAFETY: a shelf's free list holds only empty entries of its own pages, and so of `T`.
        let entry = unsafe { &mut *entry };
        let next_free = entry.header.link;
        held.free = next_free;
        held.len += 1;
        self.len += 1;
        let generation = entry.header.generation + 1;
        entry.header = Header {
            meta,
            generation,
            link: generation,
        };
        entry.value.write(value);
        if size_of::<T>() > CACHE_LINE_BYTES {
            // Freeing an entry has touched only its header.
            self.prefetch(Key::new(next_free, 0).first_spot());
        }
        Some(Key::new(index, generation))
    }

    /// Whether the spot is current, and its entry's header, which is stale if not. It has no branch
    /// that depends on the answer.
    #[inline(always)]
    pub(crate) fn peek(&self, spot: Spot) -> (bool, H) {
        (self.header(spot.index())).map_or((false, H::default()), |header| {
            (header.has_spot(spot), header.meta)
        })
    }

    #[inline(always)]
    pub(crate) fn peek_mut(&mut self, spot: Spot) -> Option<(bool, &mut H)> {
        // SAFETY: every header of a page is initialised, and `self` is borrowed exclusively.
        let header = unsafe { &mut *self.page(spot.index())?.entry::<H>(spot.index()) };
        Some((header.has_spot(spot), &mut header.meta))
    }

    #[inline]
    pub(crate) fn spot_of(&self, key: Key) -> Option<Spot> {
        let header = self.header(key.index()).filter(|it| it.has_key(key))?;
        Some(Spot(Key::new(key.index(), header.generation)))
    }

    /// The key and the shelf of a spot that is current, unless its value is lent.
    #[inline(always)]
    pub(crate) fn locate(&self, spot: Spot) -> Option<(Key, u32)> {
        let header = self.header(spot.index()).filter(|it| it.is_full_at(spot))?;
        let key = Key::new(spot.index(), header.link);
        Some((key, self.shelf_of(spot.index())?))
    }

    #[inline(always)]
    pub(crate) fn meta(&self, key: Key) -> Option<H> {
        (self
            .header(key.index())
            .filter(|header| header.has_key(key)))
        .map(|header| header.meta)
    }

    /// Returns the entry's spot.
    #[inline(always)]
    pub(crate) fn set_meta(&mut self, key: Key, meta: H) -> Option<Spot> {
        let (header, _) = self.find(key)?;
        header.meta = meta;
        Some(Spot(Key::new(key.index(), header.generation)))
    }

    /// Spends the entry's spot. False if the generation has wrapped, so that old spots may be current.
    #[inline]
    pub(crate) fn renew_spot(&mut self, key: Key) -> bool {
        let Some((header, _)) = self.find(key) else {
            return true;
        };
        let next = header.generation.checked_add(2);
        header.generation = next.unwrap_or(key.generation());
        next.is_some()
    }

    #[inline(always)]
    pub(crate) fn shelf_of(&self, index: u32) -> Option<u32> {
        self.page(index).map(|page| page.shelf)
    }

    /// Whether the key's shelf was added with `needs_care`, or its values need dropping. The entry is not read.
    #[inline(always)]
    pub(crate) fn needs_care(&self, key: Key) -> bool {
        (self.shelf_of(key.index())).is_some_and(|shelf| self.shelf_needs_care(shelf))
    }

    #[inline(always)]
    pub(crate) fn shelf_needs_care(&self, shelf: u32) -> bool {
        (self.shelves.get(shelf as usize)).is_some_and(|shelf| shelf.needs_care)
    }

    /// Starts to load an entry, or the first lines and the last of a very large one.
    #[inline(always)]
    pub(crate) fn prefetch(&self, spot: Spot) {
        self.prefetch_whether_kept(spot.index());
        if let Some(page) = self.page(spot.index()) {
            let start = page.entry::<H>(spot.index());
            prefetch(start);
            if page.stride_bytes as usize == CACHE_LINE_BYTES / 2 {
                // A page starts with a line, so no such entry lies in two.
                return;
            }
            let last_byte = page.stride_bytes as usize - 1;
            prefetch(start.wrapping_byte_add(last_byte));
            if last_byte >= CACHE_LINE_BYTES {
                prefetch_middle(start.cast(), last_byte);
            }
        }
    }

    #[inline(always)]
    pub(crate) fn prefetch_header(&self, spot: Spot) {
        if let Some(page) = self.page(spot.index()) {
            let start = page.entry::<H>(spot.index());
            prefetch(start);
            prefetch(start.wrapping_byte_add(size_of::<Header<H>>() - 1));
        }
    }

    #[inline]
    pub(crate) fn value<T: 'static>(&self, key: Key) -> Option<&T> {
        self.value_at(self.spot_of(key)?)
    }

    #[inline(always)]
    pub(crate) fn value_at<T: 'static>(&self, spot: Spot) -> Option<&T> {
        // SAFETY: the entry is of `T`, and its header is initialised.
        let entry = unsafe { &*self.entry::<T>(spot.index())? };
        // SAFETY: the header says that the value is there.
        (entry.header.is_full_at(spot)).then(|| unsafe { entry.value.assume_init_ref() })
    }

    /// The entry, if the spot is current and on that shelf, and holds a `T` that is not lent.
    #[inline(always)]
    pub(crate) fn full<T: 'static>(
        &mut self,
        spot: Spot,
        shelf: u32,
    ) -> Option<FullEntry<'_, H, T>> {
        self.keep(spot.index());
        self.full_if_kept(spot, shelf)
    }

    /// Like `full`, but `None` if the entry needs a `keep` first. It calls nothing, so a loop need not load again
    /// what it has just seen.
    #[inline(always)]
    pub(crate) fn full_if_kept<T: 'static>(
        &mut self,
        spot: Spot,
        shelf: u32,
    ) -> Option<FullEntry<'_, H, T>> {
        let index = spot.index();
        if self.needs_keeping(index) {
            return None;
        }
        let page = self.page(index).filter(|page| page.shelf == shelf)?;
        // SAFETY: the entry is of `T`, and `self` is borrowed exclusively.
        let entry = (page.type_id == TypeId::of::<T>())
            .then(|| unsafe { &mut *page.typed_entry::<H, T>(index) })?;
        entry.header.is_full_at(spot).then_some(FullEntry {
            index,
            entry,
            shelf,
            slab: self,
        })
    }

    /// Puts a lent value back, or drops it if the key was removed meanwhile.
    #[inline(always)]
    pub(crate) fn restore<T: 'static>(&mut self, key: Key, value: T) {
        // Lending it has logged the entry.
        let Some(entry) = self.entry::<T>(key.index()) else {
            return;
        };
        // SAFETY: the entry is of `T`, and `self` is borrowed exclusively.
        let entry = unsafe { &mut *entry };
        if entry.header.has_lent(key) {
            entry.value.write(value);
            entry.header.link += 1;
        }
    }

    /// Frees the entry, shows `removed` its header, and then drops the value unless it is lent.
    #[inline(always)]
    pub(crate) fn remove(&mut self, key: Key, removed: impl FnOnce(H)) -> bool {
        let Some((header, shelf)) = self.find(key) else {
            return false;
        };
        let was_full = header.is_full();
        header.end_use(key.index(), shelf);
        let (meta, drop) = (header.meta, shelf.drop);
        self.len -= 1;
        removed(meta);
        if let (Some(drop), true) = (drop, was_full)
            && let Some(page) = self.page(key.index())
        {
            // SAFETY: the header said that the value is there and no longer does, and `drop` is for
            // this page's type.
            unsafe { drop(page.entry::<H>(key.index()).cast()) };
        }
        true
    }

    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    pub(crate) fn len_of(&self, shelf: u32) -> usize {
        self.shelves
            .get(shelf as usize)
            .map_or(0, |shelf| shelf.len as usize)
    }

    /// The entries in use on the shelves that pass a test, in the order of their indexes.
    pub(crate) fn keys(&self, is_wanted: impl Fn(u32) -> bool) -> impl Iterator<Item = (Key, H)> {
        let pages = (0..)
            .zip(&self.pages)
            .filter(move |(_, page)| is_wanted(page.shelf));
        (pages.flat_map(|(number, _)| number * PAGE_ENTRIES..(number + 1) * PAGE_ENTRIES))
            .filter_map(|index| self.inspect(index)?.1)
    }

    #[inline(always)]
    fn page(&self, index: u32) -> Option<&Page> {
        self.pages.get((index / PAGE_ENTRIES) as usize)
    }

    #[inline(always)]
    fn header(&self, index: u32) -> Option<&Header<H>> {
        // SAFETY: every header of a page is initialised.
        self.page(index)
            .map(|page| unsafe { &*page.entry::<H>(index) })
    }

    /// The caller has logged the entry.
    #[inline(always)]
    fn header_mut(&mut self, index: u32) -> Option<(&mut Header<H>, &mut Shelf)> {
        let page = self.pages.get((index / PAGE_ENTRIES) as usize)?;
        // SAFETY: every header of a page is initialised, and `self` is borrowed exclusively.
        let header = unsafe { &mut *page.entry::<H>(index) };
        Some((header, self.shelves.get_mut(page.shelf as usize)?))
    }

    #[inline(always)]
    fn find(&mut self, key: Key) -> Option<(&mut Header<H>, &mut Shelf)> {
        if self.history.is_some() {
            std::hint::cold_path();
            self.meta(key)?;
            self.keep(key.index());
        }
        self.header_mut(key.index())
            .filter(|(header, _)| header.has_key(key))
    }

    /// The entry, if its page is of `T`.
    #[inline(always)]
    fn entry<T: 'static>(&self, index: u32) -> Option<*mut SlabEntry<H, T>> {
        let page = self.page(index)?;
        (page.type_id == TypeId::of::<T>()).then(|| page.typed_entry(index))
    }

    /// Sees to it that a shelf has a free entry, which is logged.
    #[inline(never)]
    fn prepare_insert(&mut self, shelf: u32) -> Option<()> {
        let first = self.shelves.get(shelf as usize)?.free;
        if first == NONE {
            return self.add_page(shelf);
        }
        // If this ends the history, the whole list is ready.
        self.shelves[shelf as usize].unready = self.header(first)?.link;
        self.keep(first);
        Some(())
    }

    /// Adds a page of free entries to a shelf that has none.
    #[cold]
    fn add_page(&mut self, shelf: u32) -> Option<()> {
        let first = self.add_blank_page(shelf)?;
        // Even and below the last, so that each entry joins the free list whatever `first_generation` is.
        let generation = (self.first_generation % LAST_GENERATION) & !1;
        (first..first + PAGE_ENTRIES)
            .rev()
            .for_each(|index| _ = self.vacate(index, generation));
        Some(())
    }
}

/// An entry whose value is there, as long as this lasts.
pub(crate) struct FullEntry<'a, H, T> {
    index: u32,
    entry: &'a mut SlabEntry<H, T>,
    shelf: u32,
    slab: &'a mut Slab<H>,
}

impl<H, T> FullEntry<'_, H, T> {
    #[inline(always)]
    pub(crate) fn key(&self) -> Key {
        Key::new(self.index, self.entry.header.link)
    }

    #[inline(always)]
    pub(crate) fn meta(&mut self) -> &mut H {
        &mut self.entry.header.meta
    }

    #[inline(always)]
    pub(crate) fn value(&self) -> &T {
        // SAFETY: the value is there.
        unsafe { self.entry.value.assume_init_ref() }
    }

    /// Takes the value out until it is restored. The key stays current.
    #[inline(always)]
    pub(crate) fn lend(self) -> T {
        self.entry.header.link -= 1;
        // SAFETY: the value is there, and the header now says that it is gone.
        unsafe { self.entry.value.assume_init_read() }
    }

    /// Frees the entry.
    #[inline(always)]
    pub(crate) fn take(self) -> T {
        let shelf = &mut self.slab.shelves[self.shelf as usize];
        self.entry.header.end_use(self.index, shelf);
        self.slab.len -= 1;
        // SAFETY: the value is there, and the header now says that it is gone.
        unsafe { self.entry.value.assume_init_read() }
    }
}

impl<H> Header<H> {
    #[inline(always)]
    fn end_use(&mut self, index: u32, shelf: &mut Shelf) {
        shelf.len -= 1;
        if self.generation < LAST_GENERATION - 1 {
            // It is odd.
            self.release(index, self.generation + 1, shelf);
        } else {
            std::hint::cold_path();
            self.release(index, self.generation.saturating_add(1) & !1, shelf);
        }
    }

    /// Puts an entry that holds no value on its shelf's free list, or retires it.
    #[inline(always)]
    fn release(&mut self, index: u32, even_generation: u32, shelf: &mut Shelf) {
        self.generation = even_generation;
        self.link = match even_generation < LAST_GENERATION {
            true => std::mem::replace(&mut shelf.free, index),
            false => NONE,
        };
    }
}

/// For making a slab that will hand out the same keys as this one. Whatever these are given, a free
/// list holds only empty entries of its own shelf, each once.
impl<H: EntryMeta> Slab<H> {
    /// Each page's shelf.
    pub(crate) fn pages(&self) -> impl ExactSizeIterator<Item = u32> {
        self.pages.iter().map(|page| page.shelf)
    }

    pub(crate) fn page_bytes(&self, shelf: u32) -> usize {
        (self.shelves.get(shelf as usize)).map_or(0, |shelf| shelf.page_layout.size())
    }

    /// An entry's generation, and its key and header if it is in use.
    #[inline(always)]
    pub(crate) fn inspect(&self, index: u32) -> Option<(u32, Option<(Key, H)>)> {
        let header = self.header(index)?;
        Some((
            header.generation,
            header
                .is_used()
                .then(|| (Key::new(index, header.link | 1), header.meta)),
        ))
    }

    /// A shelf's free entries, in the order in which they will be used.
    pub(crate) fn free_list(&self, shelf: u32) -> impl Iterator<Item = u32> {
        let first = self.shelves.get(shelf as usize);
        let first = first.map(|shelf| shelf.mirrored_free.unwrap_or(shelf.free));
        std::iter::successors(first, |&index| Some(self.header(index)?.link))
            .take_while(|&index| index != NONE)
    }

    /// Returns the first index of a new page, whose entries are neither used nor on the free list.
    pub(crate) fn add_blank_page(&mut self, shelf: u32) -> Option<u32> {
        let held = (self.shelves.get(shelf as usize)).filter(|_| self.pages.len() < MAX_PAGES)?;
        let layout = held.page_layout;
        let spare = self
            .spare_pages
            .iter()
            .rposition(|page| page.shelf == shelf);
        let page = Page {
            start: match spare {
                Some(place) => self.spare_pages.swap_remove(place).start,
                None => self.memory.add(layout, PAGE_ENTRIES as usize),
            },
            stride_bytes: layout.size() as u32 / PAGE_ENTRIES,
            shelf,
            type_id: held.type_id,
        };
        let first = self.pages.len() as u32 * PAGE_ENTRIES;
        for index in first..first + PAGE_ENTRIES {
            let header = Header {
                meta: H::default(),
                generation: LAST_GENERATION,
                link: BLANK,
            };
            // SAFETY: the entry lies in the new page, and starts with its header.
            unsafe { page.entry::<H>(index).write(header) };
        }
        self.pages.push(page);
        Some(first)
    }

    /// Makes a blank entry the next to be used on its shelf.
    pub(crate) fn vacate(&mut self, index: u32, generation: u32) -> Option<()> {
        self.keep(index);
        let (header, shelf) = self.header_mut(index)?;
        (header.is_blank() && generation.is_multiple_of(2))
            .then(|| header.release(index, generation, shelf))
    }

    /// Fills a blank entry.
    pub(crate) fn occupy<T: 'static>(
        &mut self,
        key: Key,
        Spot(spot): Spot,
        meta: H,
        value: T,
    ) -> Option<Key> {
        let (link, generation) = (key.generation(), spot.generation());
        self.keep(key.index());
        // SAFETY: the entry is of `T`, and `self` is borrowed exclusively.
        let entry = unsafe { &mut *self.entry::<T>(key.index())? };
        let header = Header {
            meta,
            generation,
            link,
        };
        (entry.header.is_blank()
            && header.is_full()
            && link < LAST_GENERATION
            && link <= generation)
            .then(|| {
                entry.value.write(value);
                entry.header = header;
            })?;
        self.header_mut(key.index())?.1.len += 1;
        self.len += 1;
        Some(key)
    }
}

impl<H: EntryMeta> Slab<H> {
    /// How many entries and shelves `check_invariants` visits.
    pub(crate) fn check_cost(&self) -> usize {
        self.pages.len() * PAGE_ENTRIES as usize + self.shelves.len()
    }

    /// Panics unless the shelves count the entries in use, and their lists hold each free entry once.
    pub(crate) fn check_invariants(&self) {
        // Each entry in use adds its shelf's number plus one. That compares all the counts with no table.
        let (mut weight, mut free) = (0, 0);
        for (number, page) in (0..).zip(&self.pages) {
            for index in number * PAGE_ENTRIES..(number + 1) * PAGE_ENTRIES {
                let header = self.header(index).expect("the page is there");
                if header.is_used() {
                    let is_sound =
                        header.link < LAST_GENERATION && header.link <= header.generation;
                    assert!(is_sound, "slab entry {index} has a key newer than its spot");
                    weight += u64::from(page.shelf + 1);
                }
                free += usize::from(header.is_free());
            }
        }
        let (mut counted_weight, mut listed) = (0, 0);
        for (number, shelf) in (0..).zip(&self.shelves) {
            counted_weight += u64::from(shelf.len) * u64::from(number + 1);
            for index in self.free_list(number) {
                let belongs = self.shelf_of(index) == Some(number)
                    && self.header(index).is_some_and(Header::is_free);
                assert!(
                    belongs,
                    "slab entry {index} is not a free entry of shelf {number}"
                );
                listed += 1;
                assert!(listed <= free, "a slab's free list runs in a circle");
            }
        }
        assert_eq!(listed, free, "a free slab entry is on no list");
        assert_eq!(counted_weight, weight, "a shelf miscounts its entries");
        let len: usize = self.shelves.iter().map(|shelf| shelf.len as usize).sum();
        assert_eq!(self.len, len, "a slab miscounts its entries");
    }
}

impl<H> Drop for Slab<H> {
    fn drop(&mut self) {
        self.drop_values();
    }
}

impl<H> Slab<H> {
    /// The headers stay as they are, so the pages must go next.
    fn drop_values(&mut self) {
        for page in &self.pages {
            let shelf = &self.shelves[page.shelf as usize];
            for entry in (0..PAGE_ENTRIES).map(|index| page.entry::<H>(index)) {
                let Some(drop) = shelf.drop else { break };
                // SAFETY: `drop` is for this page's type, and meets only a value that is there, once.
                let drop_if_full = || unsafe { (*entry).is_full().then(|| drop(entry.cast())) };
                // A destructor's panic has been printed, and must not cost the other values theirs.
                let _ = contain(drop_if_full);
            }
        }
    }
}

#[cold]
fn prefetch_middle(entry: *const u8, last_byte: usize) {
    for line in 1..=(last_byte / CACHE_LINE_BYTES).min(MAX_LINES_FETCHED) {
        prefetch(entry.wrapping_add(line * CACHE_LINE_BYTES));
    }
}

/// # Safety
/// `entry` is an `SlabEntry<H, T>` whose value is there, and is not used afterwards.
unsafe fn drop_value<H, T>(entry: *mut u8) {
    // SAFETY: the caller gives up the value.
    unsafe { (*entry.cast::<SlabEntry<H, T>>()).value.assume_init_drop() };
}

#[cfg(test)]
#[path = "slab_tests.rs"]
mod tests;
