//! Hands the newest of a series of values to several readers. All of it is wait-free.
//!
//! ```text
//! current  | 63 ... times it was taken ... 8 | 7 ... buffer index ... 0 |
//! ```
//!
//! A reader learns the current buffer and counts itself in with one addition, and counts itself out
//! on the buffer. Replacing `current` tells the writer how often the old buffer was taken; it is free
//! again when it has been returned as often. The writer touches free buffers only, and readers only
//! those they have taken.
//!
//! Each reader holds one buffer at most, and one is current. With two buffers more than readers,
//! one is always free, however long a reader sleeps.

use crossbeam_utils::CachePadded;

use crate::base::shim::Ordering::{AcqRel, Acquire, Release};
use crate::base::shim::{Arc, AtomicU64, UnsafeCell};

const INDEX_BITS: u32 = 8;
const INDEX: u64 = (1 << INDEX_BITS) - 1;
/// The count in `current` wraps at this mask, so counts are compared through it.
const COUNT: u64 = u64::MAX >> INDEX_BITS;

/// The most readers that the index bits allow.
pub(crate) const MAX_READERS: usize = INDEX as usize - 1;

struct Buffer<T> {
    returned: AtomicU64,
    value: UnsafeCell<T>,
}

struct Exchange<T> {
    current: CachePadded<AtomicU64>,
    buffers: Box<[CachePadded<Buffer<T>>]>,
}

// SAFETY: readers share a value, which needs `Sync`; the writer has it alone, which needs `Send`.
unsafe impl<T: Send + Sync> Sync for Exchange<T> {}

/// Makes the writer and `readers` readers, up to `MAX_READERS`. The first value made is current.
pub(crate) fn exchange<T>(
    readers: usize,
    mut make: impl FnMut() -> T,
) -> (ExchangeWriter<T>, Vec<ExchangeReader<T>>) {
    let readers = readers.min(MAX_READERS);
    let buffer = |_| {
        CachePadded::new(Buffer {
            returned: AtomicU64::new(0),
            value: UnsafeCell::new(make()),
        })
    };
    let exchange = Arc::new(Exchange {
        current: CachePadded::new(AtomicU64::new(0)),
        buffers: (0..readers + 2).map(buffer).collect(),
    });
    let writer = ExchangeWriter {
        exchange: exchange.clone(),
        taken: vec![0; readers + 2].into(),
        current: 0,
    };
    let readers = (0..readers)
        .map(|_| ExchangeReader(exchange.clone()))
        .collect();
    (writer, readers)
}

pub(crate) struct ExchangeWriter<T> {
    exchange: Arc<Exchange<T>>,
    /// How often each buffer had been taken when it last stopped being current.
    taken: Box<[u64]>,
    current: usize,
}

impl<T> ExchangeWriter<T> {
    pub(crate) fn buffers(&self) -> usize {
        self.taken.len()
    }

    /// Has `fill` update the free buffer whose index ranks highest, and makes it current if `fill`
    /// returns true.
    pub(crate) fn publish<K: Ord>(
        &mut self,
        rank: impl Fn(usize) -> K,
        fill: impl FnOnce(usize, &mut T) -> bool,
    ) {
        let exchange = &*self.exchange;
        let is_free = |&index: &usize| {
            // Acquire: pairs with `BufferLoan::drop`, whose reads must precede our writes.
            let returned = exchange.buffers[index].returned.load(Acquire);
            index != self.current && (returned ^ self.taken[index]) & COUNT == 0
        };
        let index = ((0..self.taken.len()).filter(is_free))
            .max_by_key(|&index| rank(index))
            .expect("there are two buffers more than readers");
        let value = &exchange.buffers[index].value;
        // SAFETY: the buffer is not current, so nobody can take it, and all who did have returned it.
        if value.with_mut(|value| fill(index, unsafe { &mut *value })) {
            // Release: pairs with `ExchangeReader::read`, and shows it the value.
            // Acquire: pairs with it too. A reader counted here has returned its earlier buffer,
            // and we must see that, or each reader could seem to hold two.
            let replaced = exchange.current.swap(index as u64, AcqRel);
            self.taken[self.current] =
                self.taken[self.current].wrapping_add(replaced >> INDEX_BITS);
            self.current = index;
        }
    }
}

pub(crate) struct ExchangeReader<T>(Arc<Exchange<T>>);

impl<T> ExchangeReader<T> {
    /// Lends the newest value to `read`.
    pub(crate) fn read<R>(&mut self, read: impl FnOnce(&T) -> R) -> R {
        // Acquire and Release: both pair with the swap in `ExchangeWriter::publish`; see there.
        let current = self.0.current.fetch_add(1 << INDEX_BITS, AcqRel);
        let buffer = &self.0.buffers[(current & INDEX) as usize];
        let _loan = BufferLoan(&buffer.returned);
        // SAFETY: the writer leaves a taken buffer alone until `_loan` is dropped.
        buffer.value.with(|value| read(unsafe { &*value }))
    }
}

/// Returns a buffer, also when its reader panics.
struct BufferLoan<'a>(&'a AtomicU64);

impl Drop for BufferLoan<'_> {
    fn drop(&mut self) {
        // Release: pairs with the load in `ExchangeWriter::publish`.
        self.0.fetch_add(1, Release);
    }
}
