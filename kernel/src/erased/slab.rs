//! A generational slab for values of many types, each stored inline behind a header of type `H`.
//!
//! Values of one type share a *shelf*, which grows by pages that never move. A key's upper bits pick
//! the page, so the header is found without knowing the type, and shares its cache line with the
//! value.
//!
//! ```text
//! entry  | H | generation: odd while in use | link: FULL, LENT or the next free index | value |
//! ```
//!
//! Every header of a page is initialised, and a value is there exactly when its link is `FULL`.

use std::alloc::{Layout, alloc, dealloc, handle_alloc_error};
use std::any::TypeId;
use std::mem::{MaybeUninit, needs_drop};
use std::ptr::NonNull;

use bytemuck::{Pod, Zeroable};

use crate::platform::prefetch;

const PAGE_ENTRIES: u32 = 512;
/// Keeps all indexes below the three special links.
const MAX_PAGES: usize = (u32::MAX / PAGE_ENTRIES) as usize;
const CACHE_LINE_BYTES: usize = 64;

const FULL: u32 = u32::MAX;
const LENT: u32 = u32::MAX - 1;
const NONE: u32 = u32::MAX - 2;

/// `| 63 ... generation ... 32 | 31 ... index ... 0 |`, as one number so that it moves as one.
#[derive(
    Clone, Copy, Default, PartialEq, Eq, Hash, Pod, Zeroable, serde::Serialize, serde::Deserialize,
)]
#[repr(C, packed(4))]
pub(crate) struct Key(u64);

impl Key {
    pub(crate) const NULL: Self = Self(0);

    #[inline(always)]
    fn new(index: u32, generation: u32) -> Self {
        Self(u64::from(generation) << 32 | u64::from(index))
    }

    #[inline(always)]
    fn index(self) -> u32 {
        self.0 as u32
    }

    #[inline(always)]
    fn generation(self) -> u32 {
        (self.0 >> 32) as u32
    }
}

impl std::fmt::Debug for Key {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}v{}", self.index(), self.generation())
    }
}

#[derive(Clone, Copy)]
struct Header<H> {
    meta: H,
    generation: u32,
    link: u32,
}

impl<H> Header<H> {
    #[inline(always)]
    fn matches(&self, key: Key) -> bool {
        (self.generation == key.generation()) & (key.generation() % 2 == 1)
    }
}

#[repr(C)]
struct Entry<H, T> {
    header: Header<H>,
    value: MaybeUninit<T>,
}

struct Shelf {
    type_id: TypeId,
    free: u32,
    /// Drops the value of the entry at an address.
    drop: Option<unsafe fn(*mut u8)>,
    page_layout: Layout,
}

#[derive(Clone, Copy)]
struct Page {
    start: NonNull<u8>,
    stride_bytes: u32,
    shelf: u32,
}

impl Page {
    #[inline(always)]
    fn entry<H>(self, index: u32) -> *mut Header<H> {
        let offset = (index % PAGE_ENTRIES) as usize * self.stride_bytes as usize;
        self.start.as_ptr().wrapping_add(offset).cast()
    }
}

pub(crate) struct Slab<H> {
    pages: Vec<Page>,
    shelves: Vec<Shelf>,
    header: std::marker::PhantomData<H>,
}

// SAFETY: the slab owns its pages, and `add_shelf` admits only values that are `Send`.
unsafe impl<H: Send> Send for Slab<H> {}

impl<H: Copy + Default> Slab<H> {
    pub(crate) fn new() -> Self {
        let (pages, shelves, header) = Default::default();
        Self {
            pages,
            shelves,
            header,
        }
    }

    /// Adds a shelf, numbered from zero. The caller limits the size of `T`.
    pub(crate) fn add_shelf<T: Send + 'static>(&mut self) {
        let page_layout = Layout::array::<Entry<H, T>>(PAGE_ENTRIES as usize)
            .and_then(|layout| layout.align_to(CACHE_LINE_BYTES))
            .ok()
            .filter(|page| u32::try_from(page.size()).is_ok())
            .expect("a page is smaller than 4 GiB");
        self.shelves.push(Shelf {
            type_id: TypeId::of::<T>(),
            free: NONE,
            drop: needs_drop::<T>().then_some(drop_value::<H, T>),
            page_layout,
        });
    }

    /// Returns `None` if there is no such shelf of `T`, or the indexes have run out.
    #[inline(always)]
    pub(crate) fn insert<T: 'static>(&mut self, shelf: u32, meta: H, value: T) -> Option<Key> {
        let held = self.shelves.get(shelf as usize)?;
        let index = match held.free {
            _ if held.type_id != TypeId::of::<T>() => return None,
            NONE => self.add_page(shelf)?,
            index => index,
        };
        let entry = self.page(index)?.entry::<H>(index).cast::<Entry<H, T>>();
        // SAFETY: a shelf's free list holds only empty entries of its own pages, and so of `T`.
        let entry = unsafe { &mut *entry };
        self.shelves[shelf as usize].free = entry.header.link;
        let generation = entry.header.generation + 1;
        entry.header = Header {
            meta,
            generation,
            link: FULL,
        };
        entry.value.write(value);
        Some(Key::new(index, generation))
    }

    /// Whether the key is current, and its entry's header, which is stale if not. It has no branch
    /// that depends on the answer.
    #[inline(always)]
    pub(crate) fn peek(&self, key: Key) -> (bool, H) {
        self.page(key.index())
            .map_or((false, H::default()), |page| {
                // SAFETY: every header of a page is initialised.
                let header = unsafe { &*page.entry::<H>(key.index()) };
                (header.matches(key), header.meta)
            })
    }

    #[inline(always)]
    pub(crate) fn meta_mut(&mut self, key: Key) -> Option<&mut H> {
        self.find(key).map(|(header, _)| &mut header.meta)
    }

    #[inline(always)]
    pub(crate) fn shelf_of(&self, key: Key) -> Option<u32> {
        self.page(key.index()).map(|page| page.shelf)
    }

    /// Whether the values on the key's shelf need dropping. It does not touch the entry.
    #[inline(always)]
    pub(crate) fn owns_data(&self, key: Key) -> bool {
        let shelf = self
            .shelf_of(key)
            .and_then(|shelf| self.shelves.get(shelf as usize));
        shelf.is_some_and(|shelf| shelf.drop.is_some())
    }

    #[inline(always)]
    pub(crate) fn prefetch(&self, key: Key) {
        if let Some(page) = self.page(key.index()) {
            prefetch(page.entry::<H>(key.index()));
        }
    }

    /// Takes the value out, and keeps the key current.
    #[inline(always)]
    pub(crate) fn lend<T: 'static>(&mut self, key: Key) -> Option<T> {
        let entry = self
            .typed::<T>(key)
            .filter(|entry| entry.header.link == FULL)?;
        entry.header.link = LENT;
        // SAFETY: the link was `FULL`, and now says that the value is gone.
        Some(unsafe { entry.value.assume_init_read() })
    }

    /// Puts a lent value back, or drops it if the key was removed meanwhile.
    #[inline(always)]
    pub(crate) fn restore<T: 'static>(&mut self, key: Key, value: T) {
        if let Some(entry) = self
            .typed::<T>(key)
            .filter(|entry| entry.header.link == LENT)
        {
            entry.value.write(value);
            entry.header.link = FULL;
        }
    }

    /// Frees the entry, shows `removed` its header, and then drops the value unless it is lent.
    #[inline(always)]
    pub(crate) fn remove(&mut self, key: Key, removed: impl FnOnce(H)) -> bool {
        let Some((header, shelf)) = self.find(key) else {
            return false;
        };
        let link = std::mem::replace(&mut header.link, shelf.free);
        header.generation = header.generation.wrapping_add(1);
        // An entry whose generations are used up is retired, so no key ever comes back to life.
        if header.generation != 0 {
            shelf.free = key.index();
        }
        removed(header.meta);
        if let (Some(drop), FULL) = (shelf.drop, link)
            && let Some(page) = self.page(key.index())
        {
            // SAFETY: the link was `FULL` and is no longer, and `drop` is for this page's type.
            unsafe { drop(page.entry::<H>(key.index()).cast()) };
        }
        true
    }

    /// The values on a shelf, if they are `T`s, in the order of their indexes.
    pub(crate) fn iter<T: 'static>(&self, shelf: u32) -> impl Iterator<Item = (Key, H, &T)> {
        let is_typed =
            (self.shelves.get(shelf as usize)).is_some_and(|s| s.type_id == TypeId::of::<T>());
        let pages = (0..)
            .zip(&self.pages)
            .filter(move |(_, page)| is_typed && page.shelf == shelf);
        pages.flat_map(|(number, page)| {
            (number * PAGE_ENTRIES..(number + 1) * PAGE_ENTRIES).filter_map(|index| {
                // SAFETY: the page is of `T`, and its headers are initialised.
                let entry = unsafe { &*page.entry::<H>(index).cast::<Entry<H, T>>() };
                let Header {
                    meta,
                    generation,
                    link,
                } = entry.header;
                // SAFETY: the value is there, since the link is `FULL`.
                let value = (link == FULL).then(|| unsafe { entry.value.assume_init_ref() })?;
                Some((Key::new(index, generation), meta, value))
            })
        })
    }

    #[inline(always)]
    fn page(&self, index: u32) -> Option<Page> {
        self.pages.get((index / PAGE_ENTRIES) as usize).copied()
    }

    #[inline(always)]
    fn find(&mut self, key: Key) -> Option<(&mut Header<H>, &mut Shelf)> {
        let page = self.page(key.index())?;
        // SAFETY: every header of a page is initialised, and `self` is borrowed exclusively.
        let header = unsafe { &mut *page.entry::<H>(key.index()) };
        let shelf = self.shelves.get_mut(page.shelf as usize)?;
        header.matches(key).then_some((header, shelf))
    }

    #[inline(always)]
    fn typed<T: 'static>(&mut self, key: Key) -> Option<&mut Entry<H, T>> {
        let entry = self
            .page(key.index())?
            .entry::<H>(key.index())
            .cast::<Entry<H, T>>();
        let is_typed = self.find(key)?.1.type_id == TypeId::of::<T>();
        // SAFETY: the entry's page is of `T`, and `self` is borrowed exclusively.
        is_typed.then(|| unsafe { &mut *entry })
    }

    /// Returns the first index of a new page of free entries, for a shelf that has none.
    #[cold]
    fn add_page(&mut self, shelf: u32) -> Option<u32> {
        if self.pages.len() == MAX_PAGES {
            return None;
        }
        let layout = self.shelves[shelf as usize].page_layout;
        // SAFETY: a page has headers, so its size is not zero.
        let start = NonNull::new(unsafe { alloc(layout) });
        let page = Page {
            start: start.unwrap_or_else(|| handle_alloc_error(layout)),
            stride_bytes: layout.size() as u32 / PAGE_ENTRIES,
            shelf,
        };
        let first = self.pages.len() as u32 * PAGE_ENTRIES;
        for index in first..first + PAGE_ENTRIES {
            let link = if index + 1 < first + PAGE_ENTRIES {
                index + 1
            } else {
                NONE
            };
            let header = Header {
                meta: H::default(),
                generation: 0,
                link,
            };
            // SAFETY: the entry lies in the new page, and starts with its header.
            unsafe { page.entry::<H>(index).write(header) };
        }
        self.pages.push(page);
        Some(first)
    }
}

impl<H> Drop for Slab<H> {
    fn drop(&mut self) {
        for page in &self.pages {
            let shelf = &self.shelves[page.shelf as usize];
            // SAFETY: `drop` is for this page's type and meets only values that are there; the page
            // was allocated with this layout.
            unsafe {
                if let Some(drop) = shelf.drop {
                    let entries = (0..PAGE_ENTRIES).map(|index| page.entry::<H>(index));
                    (entries.filter(|&entry| (*entry).link == FULL))
                        .for_each(|entry| drop(entry.cast()));
                }
                dealloc(page.start.as_ptr(), shelf.page_layout);
            }
        }
    }
}

/// # Safety
/// `entry` is an `Entry<H, T>` whose value is there, and is not used afterwards.
unsafe fn drop_value<H, T>(entry: *mut u8) {
    // SAFETY: the caller gives up the value.
    unsafe { (*entry.cast::<Entry<H, T>>()).value.assume_init_drop() };
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_is_retired_when_its_generations_run_out() {
        let mut slab = Slab::<()>::new();
        slab.add_shelf::<u8>();
        let first = slab.insert(0, (), 1_u8).unwrap();
        slab.find(first).unwrap().0.generation = u32::MAX;
        assert!(slab.remove(Key::new(first.index(), u32::MAX), drop));
        assert_ne!(slab.insert(0, (), 2_u8).unwrap().index(), first.index());
        assert!(!slab.peek(first).0 && !slab.peek(Key::NULL).0);
    }

    #[test]
    fn a_value_cannot_be_reached_as_another_type_or_twice() {
        let mut slab = Slab::<()>::new();
        slab.add_shelf::<String>();
        assert_eq!(slab.insert(0, (), 1_u64), None);
        let key = slab.insert(0, (), String::from("kept")).unwrap();
        assert_eq!(
            (slab.lend::<u64>(key), slab.iter::<u64>(0).count()),
            (None, 0)
        );
        assert_eq!(slab.lend::<String>(key).as_deref(), Some("kept"));
        assert_eq!(slab.lend::<String>(key), None);
    }
}
