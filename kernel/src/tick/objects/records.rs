//! Where the host keeps its objects' records, so that they can be fetched before a listener needs them.

use crate::base::platform::prefetch;

/// Each costs a fetch for every event that has a target.
pub(crate) const MAX_RECORD_ARRAYS: usize = 4;

/// An array of the host's, by object index. It is only ever prefetched, so an address that has gone stale does no harm.
#[derive(Clone, Copy)]
pub(crate) struct RecordArray {
    address: usize,
    record_bytes: usize,
}

impl RecordArray {
    pub(crate) const NONE: Self = Self {
        address: 0,
        record_bytes: 0,
    };

    pub(crate) fn of<T>(records: &[T]) -> Self {
        Self {
            address: records.as_ptr().addr(),
            record_bytes: size_of::<T>(),
        }
    }

    #[inline(always)]
    pub(super) fn is_some(self) -> bool {
        self.address != 0
    }

    #[inline(always)]
    pub(super) fn fetch(self, index: usize) {
        let address = self
            .address
            .wrapping_add(index.wrapping_mul(self.record_bytes));
        prefetch(std::ptr::without_provenance::<u8>(address));
    }
}
